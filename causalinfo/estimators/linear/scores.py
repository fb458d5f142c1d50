"""A source's score is a sum over rows of its direction times the target's residual. These are its terms.

`directions` has axes (source, column, row) and `residuals` (target, row). `pairs` lists (source, target).
"""

from functools import cached_property

import numpy as np
from numba import njit
from scipy.linalg import lapack

from causalinfo.estimators.linear.effects import FullModel, flat
from causalinfo.numerics.gram import Gram

_CLUSTERS = 16
_TRIALS_TO_CLUSTER = 8
_TILE = 512  # rows that stay in the fastest cache
_compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


class Terms:
    """Reads a full model's directions and residuals, one batch of stretches at a time.

    Each column of a block target counts as a target of its own.
    """

    def __init__(self, gram: Gram, model: FullModel, stretches: list[np.ndarray]) -> None:
        self.gram, self.model, self.stretches, self.n_rows = gram, model, stretches, gram.table.n_rows
        _, self.width, n_targets = model.effects.shape
        self.effects = np.ascontiguousarray(flat(model.effects))
        columns = (model.target_of[:, None] * n_targets + np.arange(n_targets)).ravel()
        self.pairs = np.column_stack([np.repeat(model.source_of, n_targets), columns])
        blocks = np.concatenate([flat(model.directions), flat(model.residuals)])
        self.weights = lapack.dtrtrs(model.root, blocks.T, overwrite_b=True)[0].T

    def read(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(combination, row), in the precision of `weights`."""
        values = self.gram.centred(self.model.columns, rows.ravel())
        return weights @ values.T.astype(weights.dtype, copy=False)

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The directions and the residuals."""
        edge = len(self.model.directions) * self.width
        return values[:edge].reshape(-1, self.width, values.shape[1]), values[edge:]

    def cluster_edges(self, rows: np.ndarray) -> np.ndarray:
        """Whole trials where there are enough of them, and otherwise blocks of time."""
        count, length = rows.shape
        whole = count >= _TRIALS_TO_CLUSTER or length * _TRIALS_TO_CLUSTER <= self.n_rows
        blocks = 1 if whole else -(-_CLUSTERS * length // self.n_rows)
        return np.arange(count * blocks + 1) * length // blocks

    @cached_property
    def cluster_df(self) -> int:
        return max(sum(len(self.cluster_edges(rows)) - 1 for rows in self.stretches) - 1, 1)

    def cluster_covariance(
        self, rows: np.ndarray, directions: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """These rows' part of it. The clusters' scores add up to zero, which costs a degree of freedom."""
        products = _cluster_products(directions, residuals, self.cluster_edges(rows), self.pairs)
        return products * self.n_rows * (1 + 1 / self.cluster_df)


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
def _cluster_products(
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
def lagged_products(values: np.ndarray, length: int, n_lags: int) -> np.ndarray:
    """(column, lag − 1): each column's products with its own past, within stretches of `length` rows."""
    products = np.zeros((len(values), n_lags))
    for column in range(len(values)):
        for first in range(0, values.shape[1], length):
            stretch = values[column, first : first + length]
            for lag in range(1, min(n_lags + 1, length)):
                products[column, lag - 1] += _dot(stretch[lag:], stretch[:-lag])
    return products


@_compiled
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = left.dtype.type(0)
    for row in range(len(left)):
        total += left[row] * right[row]
    return total
