"""How much more a source's score varies than the F test assumes.

The score is a sum of products of the source's innovation and the target's residual. Its terms may be taken
row by row, which allows for changing variance; frequency by frequency, which allows for residuals that are
not white; or cluster by cluster, which allows for both but is the noisiest. Each gives a covariance matrix
that is the identity where the F test is right.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import chdtrc

from causalinfo.var import scores
from causalinfo.var.effects import FullModel
from causalinfo.var.gram import Gram

_CLUSTERS = 16
_TRIALS_TO_CLUSTER = 8
_WHITENESS_LAGS = 10  # beyond the source's own
_WHITENESS_LEVEL = 0.02
_HIGHEST_LEVERAGE = 0.95
# By how many standard errors the variance must exceed the F test's before a correction is made. Below that,
# its noise would cost more power than it gains in size.
_EVIDENCE = {"rows": 1.4, "frequencies": 2.0, "clusters": 2.6}


class Spread(NamedTuple):
    """Sums over rows or over frequencies, with one entry for each pair of a source and a target column."""

    covariance: np.ndarray
    excess: np.ndarray  # of the score's variance over the F test's, from the full model's residuals
    chance: np.ndarray  # the variance of `excess` where the F test is right

    def is_raised(self, evidence: float) -> np.ndarray:
        return self.excess > evidence * np.sqrt(self.chance)


class Sandwich:
    """One pass over the rows, for all the queries of a full model."""

    def __init__(self, gram: Gram, model: FullModel, stretches: list[np.ndarray]) -> None:
        self.model, self.n_rows = model, gram.table.n_rows
        _, self.width, n_targets = model.effects.shape
        self.effects = np.ascontiguousarray(model.effects.mT.reshape(-1, self.width))
        columns = (model.target_of[:, None] * n_targets + np.arange(n_targets)).ravel()
        self.pairs = np.column_stack([np.repeat(model.source_of, n_targets), columns])
        # Under the null the fitted response is part of the residual. Dual vectors already hold it.
        self.fitted = self.effects * (not model.inside)
        self.n_stretches = sum(map(len, stretches))
        totals = self._sums(gram, stretches[0])
        for rows in stretches[1:]:
            totals = [total + part for total, part in zip(totals, self._sums(gram, rows), strict=True)]
        self.rows, self.frequencies = Spread(*totals[:3]), Spread(*totals[3:6])
        self.clusters, self.n_clusters, self.autocorrelation, self.n_lagged = totals[6:]

    def corrections(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """For each pair, a matrix that takes the score's covariance down to the identity, and the causes."""
        coloured = self._is_coloured()[self.pairs[:, 1]]
        uneven = self.rows.is_raised(_EVIDENCE["rows"])
        correlated = coloured | self.frequencies.is_raised(_EVIDENCE["frequencies"])
        shrink = np.tile(np.eye(self.width), (len(self.pairs), 1, 1))
        _cover(shrink, self.rows.covariance, uneven | coloured)
        _cover(shrink, self.frequencies.covariance, correlated)
        df = max(int(self.n_clusters) - 1, 1)
        clusters = self.clusters * self.n_rows * (df + 1) / df
        left = np.sum((shrink @ clusters) * shrink, axis=(1, 2))
        clustered = left > self.width + _EVIDENCE["clusters"] * np.sqrt(2 * self.width / df)
        _cover(shrink, clusters, clustered | coloured)
        return shrink, {"uneven": uneven, "correlated": correlated, "clustered": clustered}

    def _is_coloured(self) -> np.ndarray:
        """Box and Pierce's test of each residual. The fit has used up some of its degrees of freedom."""
        statistic = self.n_rows**2 * np.sum(self.autocorrelation**2 / np.maximum(self.n_lagged, 1), axis=1)
        df = max(np.count_nonzero(self.n_lagged) - self.width / 2, 1)
        return chdtrc(df, statistic) < _WHITENESS_LEVEL

    def _sums(self, gram: Gram, rows: np.ndarray) -> list[np.ndarray]:
        count, length = rows.shape
        values = self._orthonormal(gram, rows.ravel())
        directions, residuals = self._split(values)
        edges = self._cluster_edges(count, length)
        lags = np.arange(1, self.width + _WHITENESS_LAGS + 1)
        in_time = (
            scores.cluster_products(directions, residuals, edges, self.pairs),
            np.array(len(edges) - 1),
            scores.lagged_products(residuals, length, len(lags)),
            count * np.maximum(length - lags, 0),
        )
        by_row, padded = self._spread(values, 1), fft.next_fast_len(length, real=True)
        waves = fft.dct(values.reshape(-1, count, length), n=padded, norm="ortho", overwrite_x=True)
        return [*by_row, *self._spread(waves.reshape(len(waves), -1), padded / length), *in_time]

    def _orthonormal(self, gram: Gram, rows: np.ndarray) -> np.ndarray:
        """(column, row): the predictors made orthonormal, then the directions, then the residuals."""
        model = self.model
        blocks = (each.mT.reshape(-1, len(model.columns)) for each in (model.directions, model.residuals))
        whitened = model.whitening.T @ gram.centred(model.columns, rows).T
        return np.concatenate([whitened[: model.n_predictors], *(block @ whitened for block in blocks)])

    def _split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = self.model.n_predictors
        last = first + len(self.model.directions) * self.width
        return values[first:last].reshape(-1, self.width, values.shape[1]), values[last:]

    def _spread(self, values: np.ndarray, dilution: float) -> Spread:
        """The jackknife's form (HC3) under the null. Padding with zeros has diluted the values."""
        directions, residuals = self._split(values)
        predictors, scale = values[: self.model.n_predictors], self.n_rows * dilution
        own = np.einsum("scr,scr->sr", directions, directions)
        leverage = np.minimum(
            dilution * (np.einsum("cr,cr->r", predictors, predictors) - own), _HIGHEST_LEVERAGE
        )
        gains = (1 - (len(predictors) - self.width) / self.n_rows) / (1 - leverage)
        covariance = scores.row_products(directions, residuals, gains, self.pairs, self.fitted)
        covariance *= (scale / (1 + np.sum(self.fitted**2, axis=1)))[:, None, None]
        own -= self.width / scale
        source, target = self.pairs.T
        excess = scale * (own @ residuals.T**2)[source, target]
        return Spread(covariance, excess, 2 * np.einsum("sr,sr->s", own, own)[source])

    def _cluster_edges(self, count: int, length: int) -> np.ndarray:
        """Whole trials where there are enough of them, and otherwise blocks of time."""
        blocks = 1 if self.n_stretches >= _TRIALS_TO_CLUSTER else -(-_CLUSTERS * length // self.n_rows)
        return np.arange(count * blocks + 1) * length // blocks


def _cover(shrink: np.ndarray, covariance: np.ndarray, chosen: np.ndarray) -> None:
    """Shrinks further along each axis where `covariance`, as shrunk so far, still exceeds 1."""
    if chosen.any():
        before = shrink[chosen]
        variances, axes = np.linalg.eigh(before @ covariance[chosen] @ before.mT)
        shrink[chosen] = (axes / np.sqrt(np.maximum(variances, 1))[:, None]) @ axes.mT @ before
