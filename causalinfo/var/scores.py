"""Compiled sums over rows for the sandwich estimates.

`directions` has axes (source, column, row) and `residuals` (target, row). `pairs` lists (source, target).
"""

import numpy as np
from numba import njit

_TILE = 512  # rows that stay in the fastest cache
_compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@_compiled
def row_products(
    directions: np.ndarray, residuals: np.ndarray, gains: np.ndarray, pairs: np.ndarray, fitted: np.ndarray
) -> np.ndarray:
    """Σ s s' for each pair, where a row's score s is direction × (residual + fitted response) × gain."""
    _, width, n_rows = directions.shape
    products = np.zeros((len(pairs), width, width))
    scratch = np.empty(_TILE)
    for first in range(0, n_rows, _TILE):
        last = min(first + _TILE, n_rows)
        weights = scratch[: last - first]
        for pair, (source, target) in enumerate(pairs):
            residual, gain = residuals[target, first:last], gains[source, first:last]
            for row in range(len(weights)):
                weights[row] = residual[row]
            for a in range(width):
                column, effect = directions[source, a, first:last], fitted[pair, a]
                for row in range(len(weights)):
                    weights[row] += effect * column[row]
            for row in range(len(weights)):
                weights[row] = (weights[row] * gain[row]) ** 2
            for a in range(width):
                for b in range(a + 1):
                    left, right = directions[source, a, first:last], directions[source, b, first:last]
                    total = 0.0
                    for row in range(len(weights)):
                        total += weights[row] * left[row] * right[row]
                    products[pair, a, b] += total
                    products[pair, b, a] = products[pair, a, b]
    return products


@_compiled
def cluster_products(
    directions: np.ndarray, residuals: np.ndarray, edges: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """Σ s s' for each pair, where s sums direction × residual over the rows between two edges."""
    width = directions.shape[1]
    products = np.zeros((len(pairs), width, width))
    score = np.empty(width)
    for cluster in range(len(edges) - 1):
        first, last = edges[cluster], edges[cluster + 1]
        for pair, (source, target) in enumerate(pairs):
            for a in range(width):
                score[a] = _dot(directions[source, a, first:last], residuals[target, first:last])
                for b in range(a + 1):
                    products[pair, a, b] += score[a] * score[b]
                    products[pair, b, a] = products[pair, a, b]
    return products


@_compiled
def lagged_products(residuals: np.ndarray, length: int, n_lags: int) -> np.ndarray:
    """(target, lag − 1): each residual's products with its own past, within stretches of `length` rows."""
    products = np.zeros((len(residuals), n_lags))
    for target, residual in enumerate(residuals):
        for first in range(0, len(residual), length):
            stretch = residual[first : first + length]
            for lag in range(1, min(n_lags + 1, length)):
                products[target, lag - 1] += _dot(stretch[lag:], stretch[:-lag])
    return products


@_compiled
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for row in range(len(left)):
        total += left[row] * right[row]
    return total
