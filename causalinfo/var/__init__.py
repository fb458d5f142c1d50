"""Vector autoregressions: fits, tests, state-space forms and spectra."""
