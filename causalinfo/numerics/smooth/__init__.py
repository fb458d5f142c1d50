"""Smooth regression on a conditioning block, on plain arrays."""
