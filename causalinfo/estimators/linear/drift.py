"""Slow movement of a channel's level: trends, steps, and roots near 1."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from causalinfo.core.design import Design
from causalinfo.core.query import lagged
from causalinfo.numerics.gram import invert_triangle

_HIGHEST_DEGREE = 5
_ROWS_FOR_EACH_TERM = 25
_STEPS_IN_A_CHANNEL = 4
_MOST_STEPS = 24
_OWN_LAGS = 10
_WANDERING_SPAN = 40
_DRIFT_EVIDENCE = 7  # a squared t statistic of the mean change
_ROWS_FOR_CORRELATION = 2000


class Habit(NamedTuple):
    """What one channel's regression on its own past and on time shows."""

    degree: int
    steps: list[int]
    spans: np.ndarray
    innovations: np.ndarray  # of some of the rows, with norm 1


class Drift(NamedTuple):
    degree: int  # of the polynomial trend that some channel needs
    steps: tuple[int, ...]  # the rows at which some channel's mean jumps
    spans: np.ndarray  # (channel, 2): the data's length over the memory of the two roots nearest to 1
    correlation: np.ndarray  # (channel, channel): of the innovations

    @classmethod
    def of(cls, design: Design) -> "Drift":
        affordable = max(int(design.n_rows - design.n_means) // _ROWS_FOR_EACH_TERM, 1)
        trends = polynomials(design, min(affordable, _HIGHEST_DEGREE))
        habits = [_habit(design, channel, trends) for channel in range(design.series.n_channels)]
        degrees, steps, spans, innovations = zip(*habits, strict=True)
        distinct = tuple(dict.fromkeys(chain(*steps)))[: min(affordable, _MOST_STEPS)]
        return cls(max(degrees), distinct, np.array(spans), np.inner(innovations, innovations))

    def terms(self, design: Design) -> np.ndarray:
        """(row, term): the trends and the steps."""
        return np.hstack([polynomials(design, self.degree), np.arange(design.n_rows)[:, None] >= self.steps])

    def excess_variance(self, source: int, targets: np.ndarray, among: list[int]) -> np.ndarray:
        """(target, 2): what each of the source's two slowest roots adds to the variance of a t statistic.

        Least squares underestimates such roots. The error reaches the source's coefficient through the
        channels that happen to move with it, and through correlated innovations (Stambaugh's bias). The
        forms follow the first-order bias; their constants were fitted to simulated nulls of 2 to 25
        channels, from random walks to roots of 0.8.
        """
        span = self.spans[source]
        crowd = 4 + np.minimum((span + 1) / (self.spans[among, :1] + 1), 1).sum(axis=0)
        chance = 1.3 * crowd / (span + crowd)
        # This bias is largest when the estimated root is lowest, so it allows for a higher one.
        shared = (1.9 + self.degree) * 5 / (np.maximum(span - 14, 0) + 5)
        shared = np.outer(self.correlation[source, targets] ** 2, shared)
        return np.maximum(np.hypot(chance, shared) - 0.2, 0)


def polynomials(design: Design, degree: int) -> np.ndarray:
    """(row, degree): Legendre polynomials, from the first, of each row's place in the recording."""
    rows = design.rows
    return legvander(2 * (rows - rows[0]) / (rows[-1] - rows[0]) - 1, degree)[:, 1:]


def _habit(design: Design, channel: int, trends: np.ndarray) -> Habit:
    free_rows = design.n_rows - design.n_means
    n_lags = int(min(design.depth, _OWN_LAGS, free_rows // 4))
    own = design.columns(lagged([channel], range(n_lags + 1))).T
    values = np.concatenate([own[1:], trends.T, own[:1]])
    values -= values.mean(axis=1, keepdims=True)
    root = _root(values)
    threshold = 6 + np.log(design.n_rows) + 2 * np.log(design.series.n_channels)
    degree = _degree(own[0], free_rows * (root[n_lags:-1, -1] / root[-1, -1]) ** 2, threshold)
    whitening = invert_triangle(root)
    innovations = whitening[:, -1] @ values[:, :: -(-design.n_rows // _ROWS_FOR_CORRELATION)]
    weights = whitening[:n_lags, : n_lags + degree] @ root[: n_lags + degree, -1]
    spans = design.n_rows * _distances_from_one(weights) - (4 + 7 * degree)  # less the bias at a unit root
    steps = _steps(values, threshold + 8) if degree else []
    return Habit(degree, steps, np.maximum(spans, 0), innovations / max(np.linalg.norm(innovations), 1e-300))


def _degree(signal: np.ndarray, evidence: np.ndarray, threshold: float) -> int:
    """The highest whose F statistic, in `evidence`, passes the threshold."""
    degree = int(np.flatnonzero(evidence > threshold).max(initial=-1)) + 1
    squared_changes = np.sum(np.diff(signal) ** 2)
    if squared_changes > 2 * _WANDERING_SPAN * signal.var():
        return degree
    # A wandering channel often seems to have a trend, while its lags can hide a steady drift.
    if (signal[-1] - signal[0]) ** 2 > _DRIFT_EVIDENCE * squared_changes:
        return max(degree, 1)
    return degree if evidence.sum() > 2 * threshold else 0


def _root(values: np.ndarray) -> np.ndarray:
    """Of columns given as (column, row). A faint ridge allows for filtered data."""
    ridge = 1e-10 * values.shape[1] * np.eye(len(values))
    return np.linalg.cholesky(values @ values.T + ridge, upper=True)


def _distances_from_one(weights: np.ndarray) -> np.ndarray:
    """Of an autoregression's two nearest roots, over their sizes. An explosive root counts as 1."""
    companion = np.eye(len(weights), k=-1)
    companion[:1] = weights
    roots = np.linalg.eigvals(companion)
    sizes = np.maximum(np.abs(roots), 1e-3)
    return np.sort(np.append(np.abs(1 - roots / np.maximum(sizes, 1)) / sizes, [1e3, 1e3]))[:2]


def _steps(values: np.ndarray, threshold: float) -> list[int]:
    """The rows at which a jump in the mean improves the last column's regression on the others, best first."""
    n_rows = values.shape[1]
    before, steps = np.arange(1, n_rows), []
    for _ in range(_STEPS_IN_A_CHANNEL):
        sums = np.cumsum(invert_triangle(_root(values)).T @ values, axis=1)[:, :-1]
        unexplained = before * (1 - before / n_rows) - np.sum(sums[:-1] ** 2, axis=0)
        evidence = (n_rows - len(values)) * sums[-1] ** 2 / np.maximum(unexplained, 1)
        if evidence.max() < threshold:
            break
        steps.append(int(before[evidence.argmax()]))
        step = np.arange(n_rows) >= steps[-1]
        values = np.vstack([step - step.mean(), values])
    return steps
