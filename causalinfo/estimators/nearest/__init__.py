"""The workings of the k-nearest-neighbour estimators. Blocks here are C-contiguous (column, row)."""
