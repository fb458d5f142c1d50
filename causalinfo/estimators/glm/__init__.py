"""Generalised linear models of spikes and counts."""
