"""What the two k-NN estimators share: surrogates in batches, the default test and intervals."""

import math
import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from causalinfo.core.design import Design
from causalinfo.core.nulls import Null
from causalinfo.core.protocol import Estimate, Forecast, Prepared, Test
from causalinfo.core.query import Columns, Query
from causalinfo.estimators.kernel.estimator import Kernel
from causalinfo.estimators.knn.estimator import Neighbours
from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.estimators.knn.neighbors.estimates import Rule
from causalinfo.estimators.ties import Reader
from causalinfo.execution.recent import RecentRows
from causalinfo.execution.run import Run
from causalinfo.inference.flexible_test import FlexibleTest

_MOST_PARTS, _LEAST_PARTS, _ROWS_A_PART = 10, 4, 100


class Nearest(Prepared):
    estimator: Neighbours

    def __init__(self, estimator: Neighbours, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._last: dict[int, tuple[Query, Batches]] = {}  # by thread
        self._locals: RecentRows[Query] = RecentRows()

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.design, self.run)

    def local(self, query: Query) -> np.ndarray:
        if (found := self._locals.get(query)) is None:
            found = self.counted(query)
            self._locals.put(query, found)
        return found.copy()

    @abstractmethod
    def counted(self, query: Query) -> np.ndarray:
        """The local values, afresh."""

    @abstractmethod
    def source_block(self, reader: Reader, columns: Columns) -> np.ndarray:
        """The source as named surrogates move it."""

    @abstractmethod
    def batches(self, query: Query) -> Batches:
        """The statistic of named surrogates, for any version of the source."""

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        return [
            Estimate(float(self.local(query).mean())) for query in self.run.each(queries, self.estimator.name)
        ]

    def tests(self) -> Mapping[str, Test]:
        return {"auto": lambda queries: self._test.outcomes(queries)}

    @cached_property
    def _test(self) -> FlexibleTest:
        return FlexibleTest(self.design, self.run)

    def forecast(self, query: Query) -> Forecast:
        """Neighbour counts predict nothing, so the kernel regression does it for them."""
        return Kernel().prepare(self.design, self.run).forecast(query)

    def observed(self, query: Query, null: Null) -> float:
        return self._batches(query).observed

    def resampled(self, query: Query, null: Null, draws: range) -> np.ndarray:
        batches = self._batches(query)
        size = batches.size(len(draws))

        def estimates(first: int) -> np.ndarray:
            rngs = null.generators(self.run, self.design, query, draws[first : first + size])
            return batches.estimates(*null.sources(self.design, query, rngs, self._read_source))

        firsts = range(0, len(draws), size)
        return np.concatenate([estimates(first) for first in self.run.each(firsts, "surrogates")])

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        """From estimates on disjoint parts, since a repeated row would be its own neighbour.

        Their spread gives the variance. Their mean drifts from the whole's estimate as bias grows in smaller
        samples, so the interval reaches that much further on the other side.
        """
        rows = self.design.n_rows
        least = 2 * self.estimator.rows_needed(self.design, len(query.scope))
        self.design.require_rows(_LEAST_PARTS * least, "a k-NN confidence interval")
        count = min(max(rows // max(_ROWS_A_PART, least), _LEAST_PARTS), _MOST_PARTS)
        parts = [self.design.subset(part) for part in np.array_split(np.arange(rows), count)]
        values = [self.estimator.prepare(part, self.run).estimate([query])[0].value for part in parts]
        value = self.estimate([query])[0].value
        if math.isinf(value):
            return value, value
        margin = stdtrit(count - 1, (1 + level) / 2) * np.std(values, ddof=1) / np.sqrt(count)
        drift = value - np.mean(values)
        return float(value - margin + min(drift, 0)), float(value + margin + max(drift, 0))

    def intervals(self, queries: Sequence[Query], level: float) -> list[tuple[float, float]]:
        """From the local values, as the parts of `interval` would double a network's cost."""
        return [Prepared.interval(self, query, level) for query in queries]

    def held_out_losses(self, queries: Sequence[Query], values: Sequence[float]) -> list[float]:
        """Neighbour counts predict nothing, and their entropies can lie below any model's loss."""
        return [np.inf] * len(queries)

    def _read_source(self, design: Design, columns: Columns) -> np.ndarray:
        return self.source_block(
            self.reader if design is self.design else Reader(design, self.run), columns
        ).T

    def _batches(self, query: Query) -> Batches:
        """A test asks about one query many times in a row, so each thread keeps its last."""
        thread = threading.get_ident()
        if thread not in self._last or self._last[thread][0] != query:
            self._last[thread] = query, self.batches(query)
        return self._last[thread][1]


def rule_for(design: Design, k: int, theiler: int, algorithm: int = 1) -> Rule:
    """Trials lie further apart on the clock than the window, which so never reaches from one to the next."""
    window = min(int(theiler), int(design.series.lengths.max()))
    return Rule(int(k), algorithm, window, design.rows + design.trial * window if window else None)
