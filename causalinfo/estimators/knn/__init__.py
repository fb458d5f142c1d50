"""The k-nearest-neighbour estimators. Blocks here are C-contiguous (column, row)."""
