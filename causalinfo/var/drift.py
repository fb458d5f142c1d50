"""Slow movement of a channel's level: trends, and roots near 1."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from causalinfo.core.design import Design
from causalinfo.core.query import lagged

_HIGHEST_DEGREE = 5
_ROWS_FOR_EACH_DEGREE = 25
_OWN_LAGS = 10


class Drift(NamedTuple):
    degree: int  # of the polynomial trend that some channel needs
    memories: (
        np.ndarray
    )  # (channel,): rows × (1 − its largest root), or how many of its memories the data spans

    @classmethod
    def of(cls, design: Design) -> "Drift":
        """From each channel's regression on its own past and on polynomials of time."""
        n_channels, free_rows = design.series.n_channels, design.n_rows - design.n_means
        n_lags = int(min(design.depth, _OWN_LAGS, free_rows // 4))
        trends = polynomials(design, int(np.clip(free_rows // _ROWS_FOR_EACH_DEGREE, 1, _HIGHEST_DEGREE)))
        roots = np.array([_own_root(design, channel, n_lags, trends) for channel in range(n_channels)])
        evidence = free_rows * (roots[:, n_lags:-1, -1] / roots[:, -1:, -1]) ** 2
        needed = evidence > 4 + np.log(design.n_rows) + 2 * np.log(n_channels)
        degrees = np.max(needed * np.arange(1, needed.shape[1] + 1), axis=1)
        memories = [_memories(*each, n_lags, design.n_rows) for each in zip(roots, degrees, strict=True)]
        return cls(int(degrees.max()), np.array(memories))

    def excess_variance(self, channel: int, among: list[int]) -> float:
        """What a root near 1 adds to the variance of the t statistic of this source's level.

        Least squares underestimates such roots, and the error spills over to any regressor that happens to
        move with them. The form follows the first-order bias; its constants were fitted to simulated nulls
        of 2 to 25 channels, from random walks to roots of 0.8.
        """
        own = self.memories[channel] + 1
        scale = 4 + np.minimum(own / (self.memories[among] + 1), 1).sum()
        return max(1.3 * scale / (own + scale) - 0.13, 0)


def polynomials(design: Design, degree: int) -> np.ndarray:
    """(row, degree): Legendre polynomials, from the first, of each row's place in the recording."""
    rows = design.rows
    return legvander(2 * (rows - rows[0]) / (rows[-1] - rows[0]) - 1, degree)[:, 1:]


def _own_root(design: Design, channel: int, n_lags: int, trends: np.ndarray) -> np.ndarray:
    """The root of the channel's lags, the trends and its present. A faint ridge allows for filtered data."""
    own = design.columns(lagged([channel], range(n_lags + 1)))
    values = np.concatenate([own.T[1:], trends.T, own.T[:1]])
    values -= values.mean(axis=1, keepdims=True)
    return np.linalg.cholesky(values @ values.T + 1e-10 * design.n_rows * np.eye(len(values)), upper=True)


def _memories(root: np.ndarray, degree: int, n_lags: int, n_rows: int) -> float:
    size = n_lags + degree
    weights = np.linalg.solve(root[:size, :size], root[:size, -1])[:n_lags]
    slope = weights @ np.arange(1, n_lags + 1)
    distance = (1 - weights.sum()) / slope if slope > 1 - weights.sum() else 1  # a Newton step from 1
    bias = 4 + 7 * degree
    return float(max(n_rows * distance - bias, 0))
