"""Short panels, whose units have levels of their own.

With many units of few samples, even recursive residuals leave a bias. So each row loses what the *later* rows
tell of its unit, and the past, which is free of those, serves as the instrument (Arellano and Bover, 1995).
"""

from collections.abc import Sequence

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Columns, Query
from causalinfo.core.signals import history_of
from causalinfo.inference.looks import Looks
from causalinfo.inference.reach import Reach
from causalinfo.inference.variances import Regression, Rows, inflation
from causalinfo.numerics.smooth.spans import linear_span, remove

_ROWS_A_COLUMN = 20


def has_short_units(design: Design) -> bool:
    """Whether there are more units than each has samples, and they differ in level.

    Forward deviations would leave a response's gain in the lags, which hold its shape at other times.
    """
    series, terms = design.series, design.signals.recursive
    return series.n_trials**2 > len(series.values) and terms.degree >= 0 and not terms.responses


def in_a_short_panel(design: Design, queries: Sequence[Query]) -> list[Query]:
    """Those that forward deviations can answer. They need all of a unit's rows, and enough for the instruments."""
    if not (design.depth and has_short_units(design)):
        return []
    if design.n_rows < np.count_nonzero(design.signals.history >= design.depth):
        return []
    return [q for q in queries if design.n_rows >= _ROWS_A_COLUMN * len(design.number_lags(tuple(q.scope)))]


def panel_scores(design: Design, query: Query, reach: Reach, looks: Looks) -> tuple[np.ndarray, float]:
    """The χ² of each feature of the source, summed over the target's columns, and the degrees of freedom."""
    rows, residuals, features = _instrumented(design, query, reach, reach.scanned(query.source))
    features = looks.features(features)
    df = len(rows) - design.n_means - len(design.number_lags(query.given + reach.older(query)))
    variances = inflation([Rows(features, residuals, features[:0])], Regression(len(rows)), timed=False)
    return (df * np.square(features @ residuals.T) / variances).sum(axis=1), df


def forward_residuals(design: Design, query: Query, reach: Reach) -> tuple[Design, np.ndarray]:
    """The rows that are not a unit's last, and there the target's noise (row, column), of which no past can tell."""
    rows, residuals, _ = _instrumented(design, query, reach, ())
    return Design(design.signals, design.depth, rows), residuals.T


def with_and_without_levels(design: Design, columns: Columns) -> np.ndarray:
    """(row, column). A curve may act on either. In a unit's first samples, the second is 0."""
    whole = (design.signals.with_background(channel)[design.rows - lag] for channel, lag in columns)
    return np.hstack([*whole, design.numbers(columns)])


def _instrumented(
    design: Design, query: Query, reach: Reach, source: Columns
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' samples, and as (column, row) what the conditions leave of the target and of the `source`."""
    signals, given = design.signals, query.given + reach.older(query)
    terms = max((signals.found[channel].recursive for channel, _ in query.target), key=lambda each: each.size)
    is_row = (history_of(signals.observed) >= design.depth) & (signals.time >= max(design.depth, *reach))
    rows = np.flatnonzero(is_row)

    def forward(columns: Columns) -> np.ndarray:
        lags = (np.roll(each, lag) for channel, lag in columns for each in signals.with_background(channel).T)
        return np.array([terms.residuals(each, is_row, signals.time, backwards=True)[rows] for each in lags])

    columns, n_given = forward(given + source + query.target), len(design.number_lags(given))
    kept = np.isfinite(columns[0])
    regressors, targets = np.split(_centred(columns[:, kept]), [-len(design.number_lags(query.target))])
    instruments = linear_span(_centred(_instruments(design, given + source, rows[kept])))
    known, features = np.split(regressors - remove(regressors, instruments), [n_given])
    residuals = _orthonormal(targets - np.linalg.lstsq(known.T, targets.T)[0].T @ regressors[:n_given])
    return rows[kept], residuals, remove(features, linear_span(known))


def _instruments(design: Design, columns: Columns, rows: np.ndarray) -> np.ndarray:
    """(column, row): the columns' recursive residuals, and their values. Those count apart in a unit's first row."""
    signals = design.signals
    residuals, values = (
        np.hstack([read(channel)[rows - lag] for channel, lag in columns]).T
        for read in (signals.numbers, signals.with_background)
    )
    first = np.append(True, np.diff(rows) > 1)
    return np.vstack([residuals, values * first, values * ~first])


def _centred(columns: np.ndarray) -> np.ndarray:
    return columns - columns.mean(axis=1, keepdims=True)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(columns.T).Q.T)
