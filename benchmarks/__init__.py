"""Measurements of speed, size, power and accuracy. Run `python -m benchmarks --help`."""
