"""KSG on the columns as they are."""

import numpy as np

from causalinfo.core.query import Columns, Query
from causalinfo.estimators.knn.base import Nearest, rule_for
from causalinfo.estimators.knn.estimator import KSG
from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.estimators.knn.neighbors.estimates import Rule, local_entropy, local_information
from causalinfo.estimators.ties import Reader


class Textbook(Nearest):
    estimator: KSG

    def counted(self, query: Query) -> np.ndarray:
        return local_information(*self._blocks(query), self._rule(), self.run)

    def entropy(self, target: Columns, given: Columns) -> float:
        # Jitter would leave tied values a vanishing width, and so an entropy that measures only the jitter.
        noise = self.estimator.noise
        y, z = (
            self.reader.dithered(c) if noise is None else self.reader.noisy(c, noise) for c in (target, given)
        )
        return float(local_entropy(y, z, self._rule(), self.run).mean()) + self.reader.log_scale(target)

    def source_block(self, reader: Reader, columns: Columns) -> np.ndarray:
        noise = self.estimator.noise
        return reader.jittered(columns) if noise is None else reader.noisy(columns, noise)

    def batches(self, query: Query) -> Batches:
        x, y, z = self._blocks(query)
        return Batches(x, y, z, self._rule(), self.run)

    def _blocks(self, query: Query) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x, y, z = (self.source_block(self.reader, part) for part in (query.source, query.target, query.given))
        return x, y, z

    def _rule(self) -> Rule:
        return rule_for(self.design, self.estimator.k, self.estimator.theiler, self.estimator.algorithm)
