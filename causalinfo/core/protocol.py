"""What an estimator provides. Measures, tests, networks and comparisons know nothing else of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtrit

from causalinfo.core.design import Design
from causalinfo.core.nulls import Null
from causalinfo.core.query import Columns, Query
from causalinfo.data.series import TimeSeries
from causalinfo.execution.run import Run

_STRETCHES = 10


class Estimate(NamedTuple):
    """A value in nats. Networks turn the diagnostics that are numbers into matrices."""

    value: float
    notes: tuple[str, ...] = ()
    diagnostics: Mapping[str, Any] = MappingProxyType({})


class Parts(NamedTuple):
    """The p-values of a flexible test's looks, by kind. The last two ask only about what a straight line leaves."""

    linear_pvalue: float
    curved_pvalue: float
    variance_pvalue: float


class Outcome(NamedTuple):
    """What one test found. Of a test with several looks, `statistic` and `df` are those of the best linear one."""

    pvalue: float
    test: str
    statistic: float | None = None
    df: int | tuple[int, int] | None = None
    null: np.ndarray | None = None
    textbook_pvalue: float | None = None
    notes: tuple[str, ...] = ()
    parts: Parts | None = None


Test = Callable[[Sequence[Query]], list[Outcome]]
Forecast = Callable[[np.ndarray], np.ndarray]
"""The target's expected value in each row, had the source's columns been moved by so much, as (row, column).

Both are in the data's own units.
"""


class Estimator(ABC):
    """Frozen settings: subclasses are frozen dataclasses, whose repr goes into results."""

    name: ClassVar[str]
    joint: ClassVar[bool] = False
    """Whether one fit serves all targets, so that a network is one task and not one for each target."""
    max_columns: ClassVar[int | None] = None
    """The widest scope that it handles well. A network that is wider conditions on each target's parents."""
    linear: ClassVar[bool] = False
    """Whether it sees linear dependence alone, so that linear criteria are enough to choose its lags."""

    @property
    def textbook(self) -> bool:
        """Whether its value reproduces other tools, and so takes no background unless one is passed."""
        return False

    def view(self, series: TimeSeries) -> TimeSeries:
        """The series with the kinds that this estimator takes its channels for."""
        return series

    @abstractmethod
    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        """Why it cannot answer these queries, as a sentence that names the channel and the remedy."""

    @abstractmethod
    def prepare(self, design: Design, run: Run) -> "Prepared":
        """Cheap: the work is done when a query needs it."""

    def for_network(self, design: Design, queries: Sequence[Query]) -> "Estimator":
        """The settings to use for a whole network, such as a sparse fit where regressors outnumber rows."""
        return self

    def order_scores(
        self, design: Design, targets: Sequence[int], ceiling: int | None
    ) -> dict[int, float] | None:
        """Its own criterion for each order, lowest best; None leaves the choice to the general selection.

        `design` has depth 0, and `ceiling` is the user's limit, if any.
        """
        return None


class Prepared(ABC):
    """An estimator bound to a design. It holds what queries share: Gram matrices, trees, fits.

    A query's answers must not depend on which queries came before. Threads may share one instance, and a
    fresh one can be pickled.
    """

    def __init__(self, estimator: Estimator, design: Design, run: Run) -> None:
        self.estimator, self.design, self.run = estimator, design, run

    @abstractmethod
    def estimate(self, queries: Sequence[Query]) -> list[Estimate]: ...

    @abstractmethod
    def tests(self) -> Mapping[str, Test]:
        """The tests by name, "auto" among them."""

    def observed(self, query: Query, null: Null) -> float:
        """The statistic that `resampled` is compared with."""
        return self.estimate([query])[0].value

    def resampled(self, query: Query, null: Null, draws: range) -> np.ndarray:
        """The statistic for each draw of the null. This refits; estimators override it where they can do better."""

        def refit(draw: int) -> float:
            design, moved = null.surrogate(
                self.design, query, null.generator(self.run, self.design, query, draw)
            )
            return self.estimator.prepare(design, self.run).estimate([moved])[0].value

        return np.array([refit(draw) for draw in self.run.each(draws, "surrogates")])

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        """A confidence interval, from how the local values vary between stretches of time.

        Without local values it takes the jackknife, which refits the model without each stretch in turn.
        """
        value = self.estimate([query])[0].value
        if np.isinf(value):
            return value, value
        stretch = np.arange(self.design.n_rows) * _STRETCHES // self.design.n_rows
        try:
            local = self.local(query)
            values = [local[stretch != left_out].mean() for left_out in range(_STRETCHES)]
        except ValueError:
            rests = (self.design.subset(stretch != left_out) for left_out in range(_STRETCHES))
            values = [self.estimator.prepare(rest, self.run).estimate([query])[0].value for rest in rests]
        reach = stdtrit(_STRETCHES - 1, (1 + level) / 2)
        margin = reach * np.sqrt((_STRETCHES - 1) * np.var(values))
        # Learning a link costs a fit about this much of it, and can take the value below zero, where no truth lies.
        unseen = 2 * reach**2 / self.design.n_rows
        return float(value - margin), float(max(value, 0) + margin + unseen)

    def intervals(self, queries: Sequence[Query], level: float) -> list[tuple[float, float]]:
        """For the links of a network, where an estimator may share the work."""
        return [self.interval(query, level) for query in self.run.each(queries, "intervals")]

    def local(self, query: Query) -> np.ndarray:
        """(row,): each row's share of the estimate, which is their mean."""
        raise ValueError(f"The {self.estimator.name} estimator gives no local values.")

    def forecast(self, query: Query) -> Forecast:
        """By the full model of a query with one target column."""
        raise ValueError(f"The {self.estimator.name} estimator makes no forecasts, so it gives no effects.")

    def entropy(self, target: Columns, given: Columns) -> float:
        """H(target | given) in nats, in the data's own units."""
        raise ValueError(f"The {self.estimator.name} estimator gives no entropies.")

    def held_out_losses(self, queries: Sequence[Query], values: Sequence[float]) -> list[float]:
        """The negative log-likelihood of a new row under each query's two models, by which estimators are ranked.

        The two are added, since a value errs by no more than they do together.
        """
        full = cache(self.entropy)
        return [2 * full(q.target, q.predictors) + value for q, value in zip(queries, values, strict=True)]
