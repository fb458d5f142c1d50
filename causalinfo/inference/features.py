"""The features of a source through which the test looks for a link."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from causalinfo.numerics.smooth.curves import (
    TINY,
    cosines,
    half_wave,
    highest_order,
    normalise,
    squash,
    standardise,
)
from causalinfo.numerics.smooth.spans import MIN_SLACK, extend_span, leverage, linear_span, remove
from causalinfo.numerics.smooth.structure import SEARCH_ROWS

EXPLAINED = 1e-10  # a residual this small, relative to its column, is rounding error
SHARP_THRESHOLD = 5  # the χ² below which a coefficient counts as noise
MAX_WAVE_ORDER = 7
_RIPPLE_LEVEL = 0.01


def bounded(columns: np.ndarray) -> np.ndarray:
    """Standardised columns whose tails are drawn in."""
    return standardise(squash(standardise(columns), 2.0))


def with_ripple(basis: np.ndarray, responses: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """The basis with all the fine curves of one condition, if the residuals or their sizes still show them.

    Rounding leaves such a ripple in both ends of a link, and it is finer than the search for curves looks.
    """
    some = slice(None, None, -(-basis.shape[1] // SEARCH_ROWS))
    if not len(conditions) or 3 * len(basis) > basis.shape[1]:
        return basis
    residuals = squash(standardise(remove(responses, basis)), 4.0)
    guides = normalise(remove(np.vstack([residuals, np.square(residuals)]), basis)[:, some])
    waves, n_rows = half_wave(standardise(conditions)), guides.shape[1]

    def curves(wave: np.ndarray) -> np.ndarray:
        return normalise(cosines(wave, 2 * highest_order(n_rows))[2:])

    wave = max(waves, key=lambda wave: np.square(curves(wave[some]) @ guides.T).sum(axis=0).max())
    known = basis if n_rows == len(wave) else linear_span(basis[:, some])
    new = extend_span(known, curves(wave[some]))[len(known) :]
    chi_square = (n_rows - len(known)) * np.square(new @ guides.T).sum(axis=0).max()
    shows = len(new) and chdtrc(len(new), chi_square) * len(waves) * len(responses) < _RIPPLE_LEVEL
    return extend_span(basis, curves(wave)) if shows else basis


class Fit:
    """Least squares on an orthonormal basis of the conditioning block."""

    def __init__(self, basis: np.ndarray) -> None:
        self.basis = basis
        self.slack = np.maximum(1 - leverage(basis), MIN_SLACK)

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """Exactly 0 for a column that the basis explains."""
        residuals, lengths = remove(columns, self.basis), np.linalg.norm(columns, axis=1)
        if (small := np.linalg.norm(residuals, axis=1) < 0.1 * lengths).any():
            residuals[small] = remove(residuals[small], self.basis)  # what rounding left of the fit
            residuals[np.linalg.norm(residuals, axis=1) <= EXPLAINED * lengths] = 0
        return residuals

    def sharp_residuals(self, columns: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns less only the terms that stand out (the garrote), and each one's number of those.

        The noise of a whole fit would blur a residual's nonlinear features.
        """
        n_terms, n_rows = self.basis.shape
        coefficients = columns @ self.basis.T
        noise = np.einsum("ij,ij->i", residuals, residuals)[:, None] / max(n_rows - n_terms, 1)
        restored = np.minimum(SHARP_THRESHOLD * noise / np.maximum(np.square(coefficients), noise + TINY), 1)
        return residuals + (coefficients * restored) @ self.basis, np.count_nonzero(restored < 1, axis=1)


class Look(NamedTuple):
    """One way to look for a link: a χ² test of each group of features against the target's mean or spread."""

    features: np.ndarray  # (group, feature, row)
    discount: np.ndarray  # (group, 1): on the scores, since a fitted feature looks less variable than it is
    share: float  # of the level, for all of a source's groups together
    n_rivals: int = 1  # the features that each was picked from
    at_spread: bool = False


class Sources:
    """Sources of one width, given as (source, column, row)."""

    def __init__(self, blocks: np.ndarray, fit: Fit, *, bends: bool = True) -> None:
        self._bends = bends
        columns = blocks.reshape(-1, blocks.shape[2])
        residuals = fit.residuals(columns)
        sharp, n_fitted = fit.sharp_residuals(columns, residuals)
        self._discount = np.sqrt(1 - n_fitted / blocks.shape[2])[:, None]
        self.linear: np.ndarray = residuals.reshape(blocks.shape)
        self._bounded: np.ndarray = bounded(sharp).reshape(blocks.shape)
        self._curves = _curves(
            self._bounded.reshape(columns.shape), (columns - sharp) * (n_fitted > 0)[:, None]
        )

    def looks(self, partners: np.ndarray, residual: np.ndarray) -> Iterator[Look]:
        """The shares of all add up to 1. `partners` are the bounded given columns, and `residual` the target's."""
        n_products = max(1, len(partners) + self.linear.shape[1] - 1)
        if self._bends:
            yield Look(self._curves[:, :2], self._discount, 1 / 3)
            yield Look(self._curves[:, 3:], self._discount, 1 / 6)
        yield Look(self._best_products(partners, residual), self._discount, 1 / 6, n_products)
        yield Look(self._curves[:, 1:3], self._discount, 1 / 3, at_spread=True)

    def _best_products(self, partners: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Each column times its most promising partner: a given column, or another of the same source."""
        n_sources, width, n_rows = self._bounded.shape
        weighted = self._bounded * residual
        totals = [weighted @ partners.T, weighted @ self._bounded.mT * (1 - np.eye(width))]
        best, products = np.abs(np.concatenate(totals, axis=2)).argmax(axis=2), self._bounded.copy()
        for source, column in np.ndindex(n_sources, width):
            own = best[source, column] - len(partners)
            products[source, column] *= partners[own] if own < 0 else self._bounded[source, own]
        return (products - products.mean(axis=2, keepdims=True)).reshape(-1, 1, n_rows)


def _curves(residuals: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """(column, feature, row): a bounded residual times its column's fit, its square, itself, and its waves.

    A column is its fit plus its residual, so the first two make up the column's square.
    """
    top_order = min(highest_order(residuals.shape[1]) // 2, MAX_WAVE_ORDER)
    waves = cosines(half_wave(residuals, bound=np.inf), top_order)[2:]
    cross = residuals * squash(standardise(fitted), 2.0)
    curves = np.stack([cross, np.square(residuals), residuals, *waves], axis=1)
    curves -= curves.mean(axis=2, keepdims=True)
    return curves
