"""Short panels, whose units have levels of their own.

With many units of few samples, even recursive residuals leave a bias. So each row loses what the *later* rows
tell of its unit, and the past, which is free of those, serves as the instrument (Arellano and Bover, 1995).
"""

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Columns, Query
from causalinfo.core.signals import history_of
from causalinfo.inference.looks import Looks
from causalinfo.inference.reach import Reach
from causalinfo.inference.variances import inflation


def is_short_panel(design: Design, query: Query) -> bool:
    """Whether the design holds all the rows of more units than each has samples, and the target has levels."""
    signals, series = design.signals, design.series
    if series.n_trials <= len(series.values) / series.n_trials or not design.depth:
        return False
    followed = any(signals.found[channel].recursive.degree >= 0 for channel, _ in query.target)
    return followed and design.n_rows == np.count_nonzero(signals.history >= design.depth)


def panel_scores(design: Design, query: Query, reach: Reach, looks: Looks) -> tuple[np.ndarray, float]:
    """The χ² of each feature of the source, summed over the target's columns, and the degrees of freedom."""
    signals, given, source = design.signals, query.given + reach.older(query), reach.scanned(query.source)
    terms = max((signals.found[channel].recursive for channel, _ in query.target), key=lambda each: each.size)
    is_row = np.minimum(history_of(signals.observed), signals.time) >= max(design.depth, *reach)
    rows = np.flatnonzero(is_row)

    def forward(columns: Columns) -> np.ndarray:
        lags = (np.roll(each, lag) for channel, lag in columns for each in signals.with_background(channel).T)
        return np.array([terms.residuals(each, is_row, signals.time, backwards=True)[rows] for each in lags])

    regressors, n_given = forward(given + query.target), len(design.number_lags(given))
    kept = np.isfinite(regressors[0])
    design.subset(slice(np.count_nonzero(kept))).require_rows(
        len(given + source + query.target) + 4, "a panel's test"
    )
    regressors, targets = np.split(_centred(regressors[:, kept]), [n_given])
    instruments, features = np.split(_centred(_instruments(design, given + source, rows[kept])), [n_given])
    inverse = np.linalg.pinv(regressors @ instruments.T)
    residuals = _orthonormal(targets - targets @ instruments.T @ inverse @ regressors)
    features = features - features @ regressors.T @ inverse.T @ instruments
    features = np.vstack(
        [
            _orthonormal(features[: looks.n_nested]),
            _orthonormal(features[::-1])[: len(features) * looks.scans],
        ]
    )
    df = np.count_nonzero(kept) - design.n_means - n_given
    variances = inflation([(features, residuals)], features.shape[1], timed=False)
    return (df * np.square(features @ residuals.T) / variances).sum(axis=1), df


def _instruments(design: Design, columns: Columns, rows: np.ndarray) -> np.ndarray:
    """(column, row): the recursive residuals, and a unit's first samples, which have none, as they are."""
    signals = design.signals

    def instrument(channel: int) -> np.ndarray:
        whole = signals.with_background(channel)
        return np.where(
            signals.valid[:, None],
            signals.numbers(channel),
            whole / (whole[signals.observed].std(axis=0) + 1e-300),
        )

    return np.hstack([instrument(channel)[rows - lag] for channel, lag in columns]).T


def _centred(columns: np.ndarray) -> np.ndarray:
    return columns - columns.mean(axis=1, keepdims=True)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(columns.T).Q.T)
