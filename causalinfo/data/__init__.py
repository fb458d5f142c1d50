"""Time series, the forms in which they arrive, and the checks on them."""
