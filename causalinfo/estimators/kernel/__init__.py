"""The kernel estimator."""
