"""The scores of many links in one linear model, from one factorisation of its Gram matrix.

The factor's columns are the data's, in coordinates where the model's predictors come first and the rest is what
they leave. A block's *duals* span what it alone adds to the predictors, so adding them takes it out of the model.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Columns
from causalinfo.inference.looks import Looks
from causalinfo.inference.variances import Regression, Rows, inflation
from causalinfo.numerics.gram import Gram, duals_of

_CHUNK_CELLS = 2**23
_BATCH_CELLS = 2**21
_SAFE_IN_SINGLE_PRECISION = 1e3
_MANY_SOURCES = 8


class Blocks(NamedTuple):
    """Blocks of columns, each made orthonormal given the predictors other than its own."""

    duals: np.ndarray  # (block, predictor, dual)
    inside: np.ndarray  # (block, predictor, column): the columns' coordinates among the predictors
    outside: np.ndarray  # (block, other coordinate, column)
    own: np.ndarray  # (block, dual, column): `inside` along the duals
    root: np.ndarray  # (block, column, column): from the orthonormal columns back to the data's

    def coordinates(self, mixtures: np.ndarray) -> np.ndarray:
        """(block and mixture, coordinate)."""
        return _flat(np.concatenate([self.duals @ (self.own @ mixtures), self.outside @ mixtures], axis=1))


class LinearScores:
    """`sources` are in order of lag. Each of the `targets` is its older past and then its `width` present columns."""

    def __init__(
        self,
        gram: Gram,
        scope: frozenset[Column],
        sources: Sequence[Columns],
        targets: Sequence[Columns],
        width: int,
        scans: bool,
    ) -> None:
        assert isinstance(gram.table, Design)
        self.gram, self.design, self.scope, self.width = gram, gram.table, scope, width
        older = sorted({column for target in targets for column in target[:-width]})
        self.n_predictors = len(scope) + len(older)
        self.columns = tuple(
            dict.fromkeys([*sorted(scope), *older, *sorted(set().union(*sources, *targets))])
        )
        self.root = gram.root(self.columns)
        self.sources = self._blocks([source[::-1] for source in sources])
        self.targets = self._blocks(targets)
        self.n_fitted = len(scope.union(sources[0], targets[0])) - width
        n_unfitted = len(sources[0]) - 1 if scans else 0
        self.df = max(gram.table.n_rows - gram.table.n_means - self.n_fitted + n_unfitted - (width - 1), 1)

    def _blocks(self, blocks: Sequence[Columns]) -> Blocks:
        position, size = {column: i for i, column in enumerate(self.columns)}, len(self.scope)
        index = np.array([[position[column] for column in block] for block in blocks])
        duals = duals_of(self.root[:size, :size], index[index < size].reshape(len(index), -1))
        inside, outside = np.split(self.root.T[index].mT, [size], axis=1)
        orthonormal, root = np.linalg.qr(np.concatenate([duals.mT @ inside, outside], axis=1))
        own, outside = np.split(orthonormal, [duals.shape[2]], axis=1)
        return Blocks(duals, inside @ np.linalg.inv(root), outside, own, root)

    def chi_squares(
        self, pairs: np.ndarray, looks: Looks, spent: np.ndarray, *, least: np.ndarray | None, timed: bool
    ) -> np.ndarray:
        """(pair, feature), summed over the target's columns, for `pairs` (source, target).

        `spent` counts the rows that each pair has lost to a background of both its ends. `least` is a floor on
        each one's variance over the usual one. Without it, there are no sandwiches.
        """
        mixtures = looks.mixtures(self.sources.root)
        step = max(_BATCH_CELLS // (self.sources.root.shape[1] + self.targets.root.shape[1]) ** 2, 1)
        batches = (pairs[first : first + step] for first in range(0, len(pairs), step))
        squares = np.concatenate([self._squares(batch, mixtures[0], looks.scans) for batch in batches])
        if least is not None:
            variances = self._inflation(np.concatenate(mixtures, axis=2), spent.min(), timed)
            squares /= np.maximum(variances[pairs[:, 0], :, pairs[:, 1]], least[:, None, None])
        return squares.sum(axis=2) * np.maximum(1 - spent / self.df, 0)[:, None]

    def _squares(self, pairs: np.ndarray, nested: np.ndarray, scans: bool) -> np.ndarray:
        """(pair, feature, target column), under the usual variance."""
        products, size = self._products(pairs), self.sources.root.shape[1] + self.width
        diagonal = np.einsum("pii->pi", products)
        diagonal *= 1 + 1e-14
        diagonal += 1e-13
        root = np.linalg.cholesky(products, upper=True)[:, -size:, -size:]
        source, effects = np.split(root[:, : -self.width], [-self.width], axis=2)
        # In a scan, the noise is what each feature alone leaves. So many columns would overfit its loudest rows.
        noise = (
            np.linalg.qr(root[..., -self.width :], mode="r")
            if scans
            else root[:, -self.width :, -self.width :]
        )
        scores = effects @ np.linalg.inv(noise)
        along = np.linalg.qr(source @ nested[pairs[:, 0]]).Q.mT @ scores
        if not scans:
            return self.df * np.square(along)
        shares = np.square(np.concatenate([along, scores[:, ::-1]], axis=1))
        return self.df * shares / np.maximum(1 - shares, 1e-15)

    def _products(self, pairs: np.ndarray) -> np.ndarray:
        """(pair, column, column) of the target's older past, the source and the target, given all else."""
        x, y, (source, target) = self.sources, self.targets, pairs.T

        def crossed(of_sources: np.ndarray, of_targets: np.ndarray) -> np.ndarray:
            used, place = np.unique(source, return_inverse=True)
            table = _flat(of_sources[used]) @ _flat(of_targets).T
            return table.reshape(len(used), of_sources.shape[2], *of_targets.shape[::2])[place, :, target]

        along = np.concatenate([x.own[source], crossed(x.duals, y.inside)], axis=2)
        if y.duals.shape[2]:  # the target is among the predictors, so its duals come back too
            cosines = crossed(x.duals, y.duals)
            of_target = np.concatenate([crossed(x.inside, y.duals).mT, y.own[target]], axis=2)
            sines = np.linalg.cholesky((1 + 1e-14) * np.eye(cosines.shape[1]) - cosines @ cosines.mT)
            along = np.concatenate([np.linalg.solve(sines, along - cosines @ of_target), of_target], axis=1)
        products, size = along.mT @ along, x.root.shape[1]
        between = crossed(x.outside, y.outside)
        products[:, :size, :size] += (x.outside.mT @ x.outside)[source]
        products[:, size:, size:] += (y.outside.mT @ y.outside)[target]
        products[:, :size, size:] += between
        products[:, size:, :size] += between.mT
        end = products.shape[1]
        order = np.r_[size : end - self.width, :size, end - self.width : end]
        return products[:, order[:, None], order]

    def _inflation(self, mixtures: np.ndarray, spent: int, timed: bool) -> np.ndarray:
        """(source, feature, target, target column)."""
        present = np.eye(self.targets.root.shape[1])[:, -self.width :]
        coordinates = np.concatenate([self.sources.coordinates(mixtures), self.targets.coordinates(present)])
        weights, n_rows = self._weights(coordinates), self.design.n_rows
        is_safe = np.abs(weights).max() * np.sqrt(n_rows) < _SAFE_IN_SINGLE_PRECISION
        # The model's leverage matters where that is small, on filtered data, and to a scan's many looks.
        # Elsewhere it would double the work.
        fitted = self.sources.duals.shape[2] == mixtures.shape[2]
        n_leveraged = self.n_predictors * (not fitted or len(mixtures) < _MANY_SOURCES or not is_safe)
        weights = (
            np.vstack([weights, self._weights(np.eye(n_leveraged, len(self.root)))])
            if n_leveraged
            else weights
        )
        chunks = self._chunks(
            weights.astype(np.float32) if is_safe else weights,
            len(mixtures) * mixtures.shape[2],
            len(coordinates),
        )
        n_further = max(len({channel for channel, _ in self.scope}) - 2, 0)
        free_share = 1 - (self.design.n_means + spent) / n_rows
        found = inflation(
            chunks,
            Regression(n_rows, self.n_fitted, n_further, free_share, fitted),
            len(mixtures),
            timed=timed,
        )
        return found.reshape(*mixtures.shape[::2], -1, self.width)

    def _weights(self, coordinates: np.ndarray) -> np.ndarray:
        """(mixture, column). On filtered data an explicit inverse would lose every digit, and a solve does not."""
        return lapack.dtrtrs(self.root, coordinates.T)[0].T

    def _chunks(self, weights: np.ndarray, *edges: int) -> Iterator[Rows]:
        design, means = self.design, weights @ self.gram.means[self.gram.positions(self.columns)]
        n_chunks = -(-design.n_rows * max(weights.shape) // _CHUNK_CELLS)
        for first, stop in pairwise(np.arange(n_chunks + 1) * design.n_rows // n_chunks):
            values = weights @ design.columns(self.columns, slice(first, stop), weights.dtype).T
            values -= means[:, None].astype(weights.dtype)
            features, residuals, predictors = np.split(values, edges)
            yield Rows(features, residuals, predictors)


def _flat(blocks: np.ndarray) -> np.ndarray:
    """From (block, coordinate, column) to (block and column, coordinate)."""
    return blocks.mT.reshape(len(blocks) * blocks.shape[2], blocks.shape[1])
