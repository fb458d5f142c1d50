"""A fast test of conditional independence with continuous p-values.

The target and each source column lose what a smooth function of the conditioning block predicts of them.
What is left of the target, and its size, are then tested for correlation with a few features of what is
left of the source. A false link needs both regressions to err in the same way.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander

from causalinfo.smooth.basis import MAX_TERMS, squash, standardise
from causalinfo.smooth.regression import smooth_span
from causalinfo.smooth.scores import Score, Timeline
from causalinfo.smooth.spans import MIN_SLACK, by_column, leverage, linear_span, remove

# The share of the level that each kind of link gets.
LINEAR, CURVED, JOINT, SPREAD = np.log([0.45, 0.25, 0.1, 0.2])
EXPLAINED = 1e-10  # a residual this small, relative to its column, is rounding error
TREND_DEGREE = 3
_BATCH_CELLS = 100_000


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
        n_means: int = 1,
        max_terms: int = MAX_TERMS,
    ) -> None:
        responses, conditions = by_column(target), by_column(given)
        n_rows = responses.shape[1]
        self._basis = smooth_span(responses, conditions, _trends(n_rows, len(conditions)), max_terms)
        self._discount = np.sqrt(max(1 - (n_means - 1) / n_rows, 0))
        self._inflation = np.maximum(1 - leverage(self._basis), MIN_SLACK) ** -0.5
        self._partners = standardise(squash(standardise(conditions), 2.0))
        timeline = Timeline(n_rows, trial)
        # Whitened, so that a link to the small difference of two target columns shows.
        residuals = self._residuals(linear_span(self._residuals(responses)))
        self._scores = [
            (Score(location, timeline), Score(spread, timeline))
            for location, spread in map(self._target_features, residuals[residuals.any(axis=1)])
        ]

    def pvalues(self, sources: Sequence[np.ndarray]) -> np.ndarray:
        """One p-value for each source, a (row,) or (row, column) array."""
        return np.exp(self.log_pvalues(sources))

    def log_pvalues(self, sources: Sequence[np.ndarray]) -> np.ndarray:
        """The logarithms of `pvalues`, which still rank links that are too strong for a float."""
        result = np.zeros(len(sources))
        widths = np.array([np.size(source) // len(source) for source in sources])
        for width in np.unique(widths) if self._scores else ():
            members = np.flatnonzero(widths == width)
            size = max(1, _BATCH_CELLS // (width * self._basis.shape[1]))
            for batch in np.split(members, range(size, len(members), size)):
                result[batch] = self._test(np.stack([by_column(sources[index]) for index in batch]))
        return np.minimum(result, 0)

    def _residuals(self, columns: np.ndarray) -> np.ndarray:
        residuals = remove(remove(columns, self._basis), self._basis)
        residuals[np.linalg.norm(residuals, axis=1) <= EXPLAINED * np.linalg.norm(columns, axis=1)] = 0
        return residuals

    def _target_features(self, residual: np.ndarray) -> np.ndarray:
        """The residual with its outliers tamed, and its size, both free of the conditioning block."""
        scaled = standardise(residual)
        size = np.square(squash(scaled * self._inflation, 2.0))
        location, spread = remove(np.stack([squash(scaled, 6.0), size]), self._basis)
        # Leverage changes the shape of every residual alike, which is no link.
        weight = self._inflation**-2
        shapes = linear_span(self._residuals(np.stack([weight, weight**2, weight**4])))
        return np.stack([location, remove(spread, shapes)])

    def _test(self, blocks: np.ndarray) -> np.ndarray:
        """Log p-values of sources of one width, given as (source, column, row)."""
        n_sources, width, n_rows = blocks.shape
        columns = blocks.reshape(-1, n_rows)
        residuals = self._residuals(columns)
        plain = standardise(residuals)
        bounded = standardise(squash(plain * self._inflation, 2.0))
        curves = self._curves(plain, bounded, columns - residuals)
        parts = []
        for location, spread in self._scores:
            joint, n_partners = self._best_products(bounded.reshape(blocks.shape), location.residual)
            by_column_ = [
                self._log_pvalues(location, plain[:, None], curves) - CURVED,
                self._log_pvalues(location, joint[:, :0], joint) - JOINT + np.log(n_partners),
                self._log_pvalues(spread, plain[:, None], curves[:, :1]) - SPREAD,
            ]
            parts.append(np.min(by_column_, axis=0).reshape(n_sources, width).min(axis=1) + np.log(width))
            linear = plain.reshape(blocks.shape)
            parts.append(self._log_pvalues(location, linear, linear[:, :0]) - LINEAR)
        return np.min(parts, axis=0) + np.log(len(self._scores))

    def _curves(self, plain: np.ndarray, bounded: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """Nonlinear features of each residual, orthogonal to it, as (column, feature, row).

        The last is the cross term in the square of fitted value plus residual.
        """
        even = np.square(bounded)
        curves = np.stack([even, even * bounded, even * even, bounded * squash(standardise(fitted), 2.0)], 1)
        curves -= curves.mean(axis=2, keepdims=True)
        slopes = (curves @ plain[..., None]) / (np.square(plain).sum(axis=1)[:, None, None] + 1e-300)
        curves -= slopes * plain[:, None]
        return curves

    def _best_products(self, bounded: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, int]:
        """Each source column times its most promising partner, and the number of partners tried.

        A partner is a conditioning column or another column of the same source.
        """
        n_sources, width, n_rows = bounded.shape
        weighted = bounded * residual
        shared = np.abs(weighted @ self._partners.T)
        own = np.abs(weighted @ bounded.mT) * (1 - np.eye(width))
        best = np.concatenate([shared, own], axis=2).argmax(axis=2)
        n_shared = len(self._partners)
        products = np.empty_like(bounded)
        for source, column in np.ndindex(n_sources, width):
            index = best[source, column]
            partner = self._partners[index] if index < n_shared else bounded[source, index - n_shared]
            products[source, column] = bounded[source, column] * partner
        products -= products.mean(axis=2, keepdims=True)
        return products.reshape(-1, 1, n_rows), max(1, n_shared + width - 1)

    def _log_pvalues(self, score: Score, projected: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Features that were themselves projected look less variable than they are, by the leverage."""
        totals = np.concatenate([projected @ score.residual, others @ score.residual], axis=1)
        features = np.concatenate([projected * self._inflation, others], axis=1)
        return score.log_pvalues(totals * self._discount, features)


def _trends(n_rows: int, n_columns: int) -> np.ndarray:
    """Slow drifts, which two channels can share without any link."""
    degree = int(np.clip((n_rows - n_columns) // 20, 0, TREND_DEGREE))
    return legvander(np.linspace(-1, 1, n_rows), degree).T[1:]
