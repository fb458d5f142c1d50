"""What the target remembers beyond the lags that are given.

Too few lags, a filter or a trend leave innovations that are not white. Two series of those are as good as a
few independent rows, and mimic a link. The default test therefore regresses the target on this memory too.
"""

from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from causalinfo.core.design import Design
from causalinfo.core.query import Query, lagged
from causalinfo.estimators.knn.columns import normal_scores

_MOST_LAGS = 24
_ROWS_A_LAG = 20
_TREND_DEGREE = 3


def unexplained_memory(
    design: Design, query: Query, residuals: np.ndarray, given: np.ndarray, clocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have the further regressors which the target's residuals call for, and those regressors."""
    history, channels = design.signals.history[design.rows], [channel for channel, _ in query.target]
    ceiling = min(_MOST_LAGS, design.n_rows // (_ROWS_A_LAG * len(channels)), int(np.median(history)) // 2)
    older = [c for lag in range(1, ceiling + 1) for c in lagged(channels, [lag]) if c not in query.scope]
    deep, scores = history >= ceiling, normal_scores(residuals)
    known, candidates = given[:, deep], design.columns(older, deep).T
    if count := _worth_adding(scores[:, deep], known, candidates):
        # In filtered data the residuals' own errors hide how far the memory goes; the target shows it.
        count = max(count, _worth_adding(design.columns(query.target, deep).T, known, candidates))
    older = older[:count]
    rows = np.flatnonzero(history >= max((lag for _, lag in older), default=0))
    trends = [each[:, rows] for each in map(_trends, clocks) if _worth_adding(scores, given, each)]
    return rows, np.concatenate([design.columns(older, rows).T, *trends])


def _trends(clock: np.ndarray) -> np.ndarray:
    return legvander(np.interp(clock, [clock.min(), clock.max() + 1], [-1, 1]), _TREND_DEGREE).T[1:]


def _worth_adding(responses: np.ndarray, known: np.ndarray, candidates: np.ndarray) -> int:
    """How many of the candidates, in their order, the Bayesian information criterion takes."""
    rows = responses.shape[1]
    if not len(candidates) or rows < 2 * (len(known) + len(candidates) + len(responses)) + 8:
        return 0
    triangle: Any = np.linalg.qr(np.vstack([np.ones(rows), known, candidates, responses]).T, mode="r")
    squares = np.square(triangle[1 + len(known) :, -len(responses) :])
    errors = np.cumsum(squares[::-1], axis=0)[::-1][: len(candidates) + 1]
    penalty = np.arange(len(errors)) * len(responses) * np.log(rows)
    return int(np.argmin(rows * np.log(errors + 1e-300).sum(axis=1) + penalty))
