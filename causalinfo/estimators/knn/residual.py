"""KSG on innovations."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from causalinfo.core.protocol import Estimate
from causalinfo.core.query import Columns, Query
from causalinfo.estimators.knn.base import Nearest
from causalinfo.estimators.knn.columns import HEAVY_ATOM, Reader, normal_scores, rule_for
from causalinfo.estimators.knn.estimator import KSG
from causalinfo.estimators.knn.innovations import (
    NOISE_FLOOR,
    innovations,
    most_linear,
    rounded_out,
    shrunk,
)
from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.estimators.knn.neighbors.estimates import Rule, local_entropy, local_information

_MOST_NEIGHBOURS = 16
_WIDER = 2.5
_GIVEN_WEIGHT = 0.4
_WEAK, _STRONG = 0.08, 0.2  # nats; between them the estimate passes from the direct form to the other
_COARSE_STEP = 0.4  # of the innovations' deviation; dithering a finer grid loses about 1% of its variance
_EXACT = "The source predicts the target exactly, so the information is infinite."


class OnInnovations(Nearest):
    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        return [each._replace(notes=(_EXACT,) * math.isinf(each.value)) for each in super().estimate(queries)]

    def local(self, query: Query) -> np.ndarray:
        return np.sum([self._local(link) for link in query.chain()], axis=0)

    def _local(self, query: Query) -> np.ndarray:
        """For one target column."""
        rng = self._generator(query)
        x, y, z = most_linear(
            [*map(self.reader.dithered, (query.source, query.target)), self.reader.jittered(query.given)]
        )
        residuals = innovations(np.concatenate([x, y]), z, rng)
        if self._is_coarse(query.source + query.target, residuals):
            textbook = KSG(k=self.estimator.k or 4, theiler=self.estimator.theiler)
            return textbook.prepare(self.design, self.run).local(query)
        source, reduced, given = rounded_out(residuals[:-1]), residuals[-1:], shrunk(z, _GIVEN_WEIGHT)
        direct = self._information(source, normal_scores(reduced), given)
        strength = np.clip((direct.mean() - _WEAK) / (_STRONG - _WEAK), 0, 1)
        if not strength:
            return direct
        # A strong link is a thin ridge, which neighbourhoods overreach. Regressing on the source as well
        # moves most of it into two entropies of one dimension, at some cost in variance.
        full = innovations(y, np.concatenate([x, z]), rng)
        if full.std() < 2 * NOISE_FLOOR and reduced.std() > 100 * NOISE_FLOOR:
            return np.full_like(direct, np.inf)
        gain = self._entropy_given(reduced, given) - self._entropy_given(full, given)
        return (1 - strength) * direct + strength * (
            gain + self._information(source, normal_scores(full), given)
        )

    def entropy(self, target: Columns, given: Columns) -> float:
        total, rng = self.reader.log_scale(target), self.run.generator("innovations")
        for position in range(len(target)):
            y, z = (
                self.reader.dithered(target[position : position + 1]),
                self.reader.jittered(given + target[:position]),
            )
            total += self._entropy_given(innovations(y, z, rng), shrunk(z, _GIVEN_WEIGHT)).mean()
        return float(total)

    def source_block(self, reader: Reader, columns: Columns) -> np.ndarray:
        return normal_scores(reader.dithered(columns))

    def batches(self, query: Query) -> Batches:
        """The source as it is, which is what named surrogates imitate, against the target's innovations."""
        z = self.reader.jittered(query.given)
        target = rounded_out(innovations(self.reader.smoothed(query.target), z, self._generator(query)))
        source = self.source_block(self.reader, query.source)
        return Batches(source, target, shrunk(z, _GIVEN_WEIGHT), self._rule(), self.run)

    def _is_coarse(self, columns: Columns, residuals: np.ndarray) -> bool:
        """Whether a column is in effect discrete. Its residuals would then reveal what was subtracted."""
        return any(
            ties.step > _COARSE_STEP * deviation or ties.atom > HEAVY_ATOM
            for ties, deviation in zip(map(self.reader.ties, columns), residuals.std(axis=1), strict=True)
        )

    def _entropy_given(self, residual: np.ndarray, given: np.ndarray) -> np.ndarray:
        """H(residual) − I(residual; given). Both are smooth enough for more neighbours, and so less noise."""
        nothing, rule = given[:0], self._rule(_WIDER)
        local = local_entropy(residual, nothing, rule, self.run)
        if len(given):
            local -= local_information(given, normal_scores(residual), nothing, rule, self.run)
        return local

    def _information(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return local_information(x, y, z, self._rule(), self.run)

    def _rule(self, widening: float = 1) -> Rule:
        rows = max(self.design.n_rows - 2 * self.estimator.theiler, 0)
        k = self.estimator.k or min(max(round(rows**0.5 / 2.5), 2), _MOST_NEIGHBOURS)
        return rule_for(self.design, max(k, min(int(k * widening), rows // 16)), self.estimator.theiler)

    def _generator(self, query: Query) -> Generator:
        return self.run.generator("innovations", self.design.key(query))
