"""The Gaussian estimator, autoregressions and spectra."""
