"""Nearest-neighbour searches and counts in the maximum norm, and the information estimates built on them."""
