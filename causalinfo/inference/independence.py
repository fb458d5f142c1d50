"""A fast test of conditional independence with continuous p-values.

The target and each source column lose what a smooth function of the conditioning block predicts of them.
What is left of the target, and its size, are then tested for correlation with a few features of what is
left of the source. A false link needs both regressions to err in the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.inference.drifts import drifts
from causalinfo.inference.features import Fit, Sources, bounded
from causalinfo.inference.scores import Score, Timeline
from causalinfo.numerics.smooth.basis import MAX_TERMS
from causalinfo.numerics.smooth.curves import squash, standardise
from causalinfo.numerics.smooth.regression import smooth_span
from causalinfo.numerics.smooth.spans import by_column, linear_span, remove

SCREENING_TERMS = 64
_BATCH_CELLS = 40_000


class Response(NamedTuple):
    """The tests for a change in one target column's mean, and in its spread."""

    mean: Score
    spread: Score


class FeatureTest:
    """Tests many sources against one target, given one conditioning block.

    `target` is (row,) or (row, column); `given` is (row, column) and may have no columns. Rows are in
    time order, `trial` labels each row's trial, and `time` is its sample within that trial. `n_means` counts
    the means that were subtracted beforehand, such as one for each time of an evoked response.

    `screening` is for choosing predictors. It fits fewer terms, and takes the target's residual to have no
    memory. Until every predictor is in, the missing ones give it a memory that would hide them from the test.
    """

    def __init__(
        self,
        target: np.ndarray,
        given: np.ndarray,
        *,
        trial: np.ndarray | None = None,
        time: np.ndarray | None = None,
        n_means: float = 1,
        screening: bool = False,
    ) -> None:
        responses, conditions = by_column(target), by_column(given)
        self._n_rows = n_rows = responses.shape[1]
        max_terms = SCREENING_TERMS if screening else MAX_TERMS
        self._fit = Fit(smooth_span(responses, conditions, drifts(responses, conditions), max_terms))
        self._discount = np.sqrt(np.clip(1 - (n_means - 1) / n_rows, 0, 1))
        self._partners = bounded(conditions)
        timeline = None if screening else Timeline(self._fit.basis, trial, time)
        # Whitened, so that a link to the small difference of two target columns shows.
        residuals = self._fit.residuals(linear_span(self._fit.residuals(responses)))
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
            size = max(1, _BATCH_CELLS // (width * self._n_rows))
            for batch in np.split(members, range(size, len(members), size)):
                result[batch] = self._test(np.stack([by_column(sources[index]) for index in batch]), below)
        return np.minimum(result, below)

    def best_pair(self, columns: np.ndarray, rows: slice) -> tuple[int, int]:
        """The two columns, given at `rows`, whose product best predicts the target: a lead, and no test."""
        factors = bounded(by_column(columns)).astype(np.float32)
        scores = np.zeros((len(factors),) * 2, np.float32)
        for response in self._responses:
            weighted = factors * response.mean.residual[rows].astype(np.float32)
            variance = np.square(weighted) @ np.square(factors).T + 1e-9
            scores = np.maximum(scores, np.square(weighted @ factors.T) / variance)
        np.fill_diagonal(scores, -1)
        return divmod(int(scores.argmax()), len(scores))

    def _response(self, residual: np.ndarray, timeline: Timeline | None) -> Response:
        """The residual with its outliers tamed, and its size, both free of the conditioning block."""
        scaled, slack = standardise(residual), self._fit.slack
        size = np.square(squash(scaled / np.sqrt(slack), 2.0))
        mean, spread = remove(np.stack([squash(scaled, 6.0), size]), self._fit.basis)
        # Leverage changes the shape of every residual alike, which is no link.
        shapes = linear_span(self._fit.residuals(np.stack([slack, slack**2, slack**4])))
        return Response(Score(mean, timeline), Score(remove(spread, shapes), timeline))

    def _test(self, blocks: np.ndarray, below: float) -> np.ndarray:
        """Log p-values of (source, column, row): the best of all looks, by Bonferroni's bound."""
        sources, result = Sources(blocks, self._fit), np.full(len(blocks), below)
        for response in self._responses:
            for look in sources.looks(self._partners, response.mean.residual):
                score = response.spread if look.at_spread else response.mean
                totals = (
                    np.vecdot(look.features, (look.discount * score.residual)[..., None, :]) * self._discount
                )
                toll = np.log(len(self._responses) / look.share)
                found = score.log_pvalues(totals, look.features, below - toll) + toll
                result = np.minimum(result, found.reshape(len(blocks), -1).min(axis=1))
        return result
