"""Signs that a source's score varies more than the F test assumes.

A correction is made only on such a sign: otherwise its own noise costs more power than it gains in size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from causalinfo.estimators.linear.scores import Terms, lagged_products

_WHITENESS_LAGS = 10  # beyond the source's own
_WHITENESS_LEVEL = 0.02
_ROWS_AT_THAT_LEVEL = 1000  # with more, a departure that matters is seen at a stricter one
_NEGLIGIBLE = 0.06  # a shift of the χ² statistic by this many of its deviations adds a point to the size
_SAFE_IN_SINGLE_PRECISION = 1e3


class Signs(NamedTuple):
    """One flag for each pair."""

    uneven: np.ndarray  # the residual is large where the source is
    correlated: np.ndarray  # the residual is autocorrelated as the source is
    clustered: np.ndarray  # the score differs between trials or blocks of time
    coloured: np.ndarray  # the residual is plainly not white, so the other signs are unreliable


def screen(terms: Terms) -> Signs:
    """Each sign compares the statistic's excess mean with a number of its standard errors."""
    safe = np.abs(terms.weights).max() * np.sqrt(terms.n_rows) < _SAFE_IN_SINGLE_PRECISION
    weights = terms.weights.astype(np.float32) if safe else terms.weights
    totals = _sums(terms, terms.stretches[0], weights)
    for rows in terms.stretches[1:]:
        totals = [total + part for total, part in zip(totals, _sums(terms, rows, weights), strict=True)]
    with_size, size_spread, clustered, source_lags, residual_lags, n_lagged = totals
    (source, target), width = terms.pairs.T, terms.width
    gain = terms.n_rows / np.maximum(n_lagged, 1)
    with_lags = 2 * np.sum(source_lags[source] * residual_lags[target] * gain, axis=1)
    lag_spread = 4 * np.sum(source_lags**2 * gain, axis=1) / terms.n_rows
    free_rows = terms.n_rows - terms.gram.table.n_means
    whiteness = _whiteness(residual_lags**2 @ gain * free_rows, int(np.count_nonzero(n_lagged)), width)
    level = _WHITENESS_LEVEL * min(_ROWS_AT_THAT_LEVEL / terms.n_rows, 1) ** 2
    negligible = _NEGLIGIBLE * np.sqrt(2 * width)
    # Beside an overwhelming effect, a faint sign cannot matter, and would only puzzle the reader.
    strict = np.where(free_rows * np.sum(terms.effects**2, axis=1) > 8 * (width + 6), 2.5, 1)
    return Signs(
        uneven=with_size > np.maximum(1.4 * strict * np.sqrt(2 * size_spread[source]), negligible),
        correlated=with_lags > np.maximum(1.4 * strict * np.sqrt(lag_spread[source]), negligible),
        clustered=clustered - width
        > np.maximum(2.6 * strict * np.sqrt(2 * width / terms.cluster_df), negligible),
        coloured=whiteness[target] < level**strict,
    )


def _sums(terms: Terms, rows: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    (count, length), n_lags = rows.shape, terms.width + _WHITENESS_LAGS
    values = terms.read(rows, weights)
    directions, residuals = terms.split(values)
    sizes = np.einsum("scr,scr->sr", directions, directions) - terms.width / terms.n_rows
    hidden = (
        sizes / np.maximum(1 - 2 * np.maximum(sizes, 0), 0.1) ** 2
    )  # the fit shrinks an outlier's residual
    source_lags, residual_lags = terms.split(lagged_products(values, length, n_lags))
    return [
        terms.n_rows * (hidden @ np.square(residuals).T)[tuple(terms.pairs.T)].astype(float),
        np.einsum("sr,sr->s", sizes, sizes).astype(float),
        np.trace(terms.cluster_covariance(rows, directions, residuals), axis1=1, axis2=2),
        source_lags.sum(axis=1),
        residual_lags,
        count * np.maximum(length - np.arange(1, n_lags + 1), 0),
    ]


def _whiteness(statistic: np.ndarray, n_lags: int, n_fitted: int) -> np.ndarray:
    """Ljung and Box's p-value. The fit has used up some of its degrees of freedom."""
    return chdtrc(max(n_lags - n_fitted / 2, 1), statistic)
