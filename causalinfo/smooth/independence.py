"""A fast test of conditional independence with continuous p-values.

The target and each source column lose what a smooth function of the conditioning block predicts of them.
What is left of the target, and its size, are then tested for correlation with a few features of what is
left of the source. A false link needs both regressions to err in the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from causalinfo.smooth.basis import MAX_TERMS
from causalinfo.smooth.curves import TINY, cosines, half_wave, highest_order, normalise, squash, standardise
from causalinfo.smooth.regression import smooth_span
from causalinfo.smooth.scores import Score, Timeline
from causalinfo.smooth.spans import MIN_SLACK, by_column, leverage, linear_span, remove

SHARES = {"linear": 0.4, "square": 0.2, "wave": 0.1, "product": 0.1, "spread": 0.2}  # of the level
EXPLAINED = 1e-10  # a residual this small, relative to its column, is rounding error
SHARP_THRESHOLD = 5  # the χ² below which a coefficient counts as noise
TREND_DEGREE = 3
MAX_WAVE_ORDER = 7
_BATCH_CELLS = 40_000


class Response(NamedTuple):
    """The tests for a change in one target column's mean, and in its spread."""

    mean: Score
    spread: Score


class Split(NamedTuple):
    """Columns less their fit on the basis, and less only that part of the fit which stands out from noise.

    The first is free of the conditioning block. The second is not blurred by the fit's own noise, so its
    nonlinear features stay sharp.
    """

    exact: np.ndarray
    sharp: np.ndarray
    sharp_terms: np.ndarray  # (column,): the degrees of freedom that `sharp` has lost


class FeatureTest:
    """Tests many sources against one target, given one conditioning block.

    `target` is (row,) or (row, column); `given` is (row, column) and may have no columns. Rows are in
    time order, and `trial` labels each row's trial. `n_means` counts the means that were subtracted
    beforehand, such as one for each time of an evoked response. `max_terms` caps the smooth terms.
    """

    def __init__(
        self,
        target: np.ndarray,
        given: np.ndarray,
        *,
        trial: np.ndarray | None = None,
        n_means: float = 1,
        max_terms: int = MAX_TERMS,
    ) -> None:
        responses, conditions = by_column(target), by_column(given)
        n_rows = responses.shape[1]
        self._basis = smooth_span(responses, conditions, _trends(n_rows, len(conditions)), max_terms)
        self._discount = np.sqrt(np.clip(1 - (n_means - 1) / n_rows, 0, 1))
        self._inflation = np.maximum(1 - leverage(self._basis), MIN_SLACK) ** -0.5
        self._partners = _bounded(standardise(conditions))
        timeline = Timeline(self._basis, trial)
        # Whitened, so that a link to the small difference of two target columns shows.
        residuals = self._residuals(linear_span(self._residuals(responses)))
        self._responses = [self._response(each, timeline) for each in residuals if each.any()]

    def pvalues(self, sources: Sequence[np.ndarray]) -> np.ndarray:
        """One p-value for each source, a (row,) or (row, column) array."""
        return np.exp(self.log_pvalues(sources))

    def log_pvalues(self, sources: Sequence[np.ndarray], *, below: float = 0.0) -> np.ndarray:
        """The logarithms of `pvalues`, which still rank links that are too strong for a float.

        They are capped at `below`; a low cap saves work on the sources that do not reach it.
        """
        result = np.full(len(sources), below)
        widths = np.array([np.size(source) // len(source) for source in sources])
        for width in np.unique(widths[widths > 0]) if self._responses else ():
            members = np.flatnonzero(widths == width)
            size = max(1, _BATCH_CELLS // (width * self._basis.shape[1]))
            for batch in np.split(members, range(size, len(members), size)):
                result[batch] = self._test(np.stack([by_column(sources[index]) for index in batch]), below)
        return np.minimum(result, below)

    def explained_shares(self, columns: np.ndarray) -> np.ndarray:
        """The share of the target's remaining variance that each of (row, column) explains linearly."""
        residuals = normalise(self._residuals(by_column(columns)))
        targets = np.array([each.mean.residual for each in self._responses]).reshape(-1, residuals.shape[1])
        return np.square(residuals @ normalise(targets).T).max(axis=1, initial=0)

    def best_pair(self, columns: np.ndarray, rows: slice) -> tuple[int, int]:
        """The two columns, given at `rows`, whose product best predicts the target: a lead, and no test."""
        factors = _bounded(standardise(by_column(columns))).astype(np.float32)
        scores = np.zeros((len(factors),) * 2, np.float32)
        for response in self._responses:
            weighted = factors * response.mean.residual[rows].astype(np.float32)
            variance = np.square(weighted) @ np.square(factors).T + 1e-9
            scores = np.maximum(scores, np.square(weighted @ factors.T) / variance)
        np.fill_diagonal(scores, -1)
        return divmod(int(scores.argmax()), len(scores))

    def _residuals(self, columns: np.ndarray, coefficients: np.ndarray | None = None) -> np.ndarray:
        fitted = (columns @ self._basis.T if coefficients is None else coefficients) @ self._basis
        residuals, lengths = columns - fitted, np.linalg.norm(columns, axis=1)
        if (small := np.linalg.norm(residuals, axis=1) < 0.1 * lengths).any():
            residuals[small] = remove(residuals[small], self._basis)  # what rounding left of the fit
            residuals[np.linalg.norm(residuals, axis=1) <= EXPLAINED * lengths] = 0
        return residuals

    def _split(self, columns: np.ndarray) -> Split:
        n_terms, n_rows = self._basis.shape
        coefficients = columns @ self._basis.T
        exact = self._residuals(columns, coefficients)
        noise = np.einsum("ij,ij->i", exact, exact)[:, None] / max(n_rows - n_terms, 1)
        kept = np.maximum(1 - SHARP_THRESHOLD * noise / (np.square(coefficients) + TINY), 0)  # the garrote
        return Split(exact, exact + (coefficients * (1 - kept)) @ self._basis, np.count_nonzero(kept, axis=1))

    def _response(self, residual: np.ndarray, timeline: Timeline) -> Response:
        """The residual with its outliers tamed, and its size, both free of the conditioning block."""
        scaled = standardise(residual)
        size = np.square(squash(scaled * self._inflation, 2.0))
        mean, spread = remove(np.stack([squash(scaled, 6.0), size]), self._basis)
        # Leverage changes the shape of every residual alike, which is no link.
        slack = self._inflation**-2
        shapes = linear_span(self._residuals(np.stack([slack, slack**2, slack**4])))
        return Response(Score(mean, timeline), Score(remove(spread, shapes), timeline))

    def _test(self, blocks: np.ndarray, below: float) -> np.ndarray:
        """Log p-values of sources of one width, given as (source, column, row), by Bonferroni's bound."""
        n_sources, width, n_rows = blocks.shape
        columns = blocks.reshape(-1, n_rows)
        split = self._split(columns)
        linear = standardise(split.exact * self._inflation).reshape(blocks.shape)
        bounded = _bounded(standardise(split.sharp))
        curves = _curves(bounded, (columns - split.sharp) * (split.sharp_terms > 0)[:, None])
        result = np.full(n_sources, below)
        for mean, spread in self._responses:
            products = self._best_products(bounded.reshape(blocks.shape), mean.residual)
            n_products = width * max(1, len(self._partners) + width - 1)
            for kind, score, features, n_tries in (
                ("linear", mean, linear, 1),
                ("square", mean, curves[:, :2], width),
                ("wave", mean, curves[:, 2:], width),
                ("product", mean, products, n_products),
                ("spread", spread, curves[:, 1:3], width),
            ):
                # A feature that was itself fitted looks less variable than it is.
                fitted = len(self._basis) if kind == "linear" else split.sharp_terms[:, None]
                totals = features @ score.residual * self._discount * np.sqrt(1 - fitted / n_rows)
                toll = np.log(n_tries * len(self._responses) / SHARES[kind])
                found = score.log_pvalues(totals, features, below - toll) + toll
                result = np.minimum(result, found.reshape(n_sources, -1).min(axis=1))
        return result

    def _best_products(self, bounded: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Each source column times its most promising partner: a given column, or another of its own."""
        n_sources, width, n_rows = bounded.shape
        weighted = bounded * residual
        totals = np.concatenate([weighted @ self._partners.T, weighted @ bounded.mT * (1 - np.eye(width))], 2)
        best, products = np.abs(totals).argmax(axis=2), bounded.copy()
        for source, column in np.ndindex(n_sources, width):
            own = best[source, column] - len(self._partners)
            products[source, column] *= self._partners[own] if own < 0 else bounded[source, own]
        return (products - products.mean(axis=2, keepdims=True)).reshape(-1, 1, n_rows)


def _bounded(values: np.ndarray) -> np.ndarray:
    return standardise(squash(values, 2.0))


def _curves(bounded: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """(column, feature, row): a residual times its column's fit, its square, itself, and its waves.

    A column is its fit plus its residual, so the first two make up the column's square.
    """
    top_order = min(highest_order(bounded.shape[1]) // 2, MAX_WAVE_ORDER)
    waves = cosines(half_wave(bounded, bound=np.inf), top_order)[2:]
    curves = np.stack(
        [bounded * squash(standardise(fitted), 2.0), np.square(bounded), bounded, *waves], axis=1
    )
    curves -= curves.mean(axis=2, keepdims=True)
    return curves


def _trends(n_rows: int, n_columns: int) -> np.ndarray:
    """Slow drifts, which two channels can share without any link."""
    degree = int(np.clip((n_rows - n_columns) // 20, 0, TREND_DEGREE))
    return legvander(np.linspace(-1, 1, n_rows), degree).T[1:]
