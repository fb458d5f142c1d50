"""Information in nats from the held-out likelihoods of neural networks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from causalinfo.core.design import Design
from causalinfo.core.protocol import Estimate, Estimator, Forecast, Outcome, Prepared, Test
from causalinfo.core.query import Column, Columns, Query
from causalinfo.estimators.neural.models import Grown, LikelihoodName, require_likelihood
from causalinfo.estimators.neural.responses import (
    MIN_ROWS,
    lag_ceiling,
    likelihood_for,
    objection,
    ordinary_rows,
)
from causalinfo.execution.run import Answer, Item, Run
from causalinfo.inference.flexible_test import FlexibleTest, scores_for
from causalinfo.inference.panels import has_short_units
from causalinfo.numerics.smooth.regression import loo_residuals

if TYPE_CHECKING:
    from causalinfo.estimators.neural.frame import Channel
    from causalinfo.estimators.neural.information import Models

_LEARNED_SHARE = 0.1  # of the level
_SETTLED = 1e-12  # a p-value that no second test could add to
_FEWEST_ROWS, _MOST_ROWS = 2000, 8000  # for the learned test
_PLAIN = 50  # nats over the rows, which are evidence enough
_NODES_FOR_OWN_ORDER = 4
_CLEARLY_WORSE, _BEYOND_OVERFITTING = -0.01, -30  # nats a row, and over all rows
_IMPRECISE = (
    "A network predicted clearly worse with a source than without. On these data the luck of fitting moves "
    "the neural values by as much as the negative ones; the p-values remain valid."
)


@dataclass(frozen=True, kw_only=True)
class Neural(Estimator):
    """How much better a network predicts held-out time with the source than without.

    Parameters
    ----------
    likelihood
        "auto" goes by each target's kind: a mixture of three Student's t or Poisson distributions, a Bernoulli or
        a multi-class one. "gaussian" is one bell of constant width, and "heteroscedastic" one whose width is
        learned; both may have heavy tails. The others are "bernoulli" and "poisson".
    units, folds
        The gated units in each of a network's two layers, and the number of folds that hold out each row once.
    """

    name: ClassVar[str] = "neural"
    joint: ClassVar[bool] = True
    max_columns: ClassVar[int | None] = 100

    likelihood: LikelihoodName = "auto"
    units: int = 8
    folds: int = 5

    def __post_init__(self) -> None:
        require_likelihood(self.likelihood)
        self.model()

    def model(self) -> Grown:
        return Grown(units=self.units, folds=self.folds)

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        targets = sorted({channel for query in queries for channel, _ in query.target})
        if reason := objection(design.series, targets, self.likelihood):
            return reason
        widest = max((len(query.scope) for query in queries), default=0)
        needed = max(MIN_ROWS, 2 * widest + 20) + int(design.n_means)
        if design.n_rows < needed:
            return (
                f"Too few rows: the neural estimator needs {needed}, and the data has {design.n_rows}. "
                "Use fewer lags or channels, or longer data."
            )
        return None

    def order_scores(
        self, design: Design, targets: Sequence[int], ceiling: int | None
    ) -> dict[int, float] | None:
        """For a network: how many targets need a longer order on held-out time, and a token cost.

        With few links, an order that was chosen for a source's sake would inflate that source's test.
        """
        deep = design.at_depth(ceiling or lag_ceiling(design.series))
        whole = len(targets) >= _NODES_FOR_OWN_ORDER and list(targets) == list(range(len(targets)))
        if not whole or deep.n_rows < MIN_ROWS or objection(design.series, targets, self.likelihood):
            return None
        from causalinfo.estimators.neural.ensemble import held_out_orders

        needed = held_out_orders(
            deep.subset(ordinary_rows(deep)), len(targets), self.model(), self.likelihood
        )
        return {
            order: float((needed > order).sum() + order / (deep.depth + 1))
            for order in range(1, deep.depth + 1)
        }

    def prepare(self, design: Design, run: Run) -> "PreparedNeural":
        return PreparedNeural(self, design, run)


class Prediction(NamedTuple):
    """`inputs` are sorted, so that equal predictions are fitted once."""

    target: Column
    inputs: Columns

    @classmethod
    def of(cls, query: Query) -> "Prediction":
        """The full model of a query with one target column."""
        return cls(query.target[0], query.predictors)


class PreparedNeural(Prepared):
    estimator: Neural

    def __init__(self, estimator: Neural, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._members: dict[Prediction, list[Models]] = {}
        self._entropies: dict[Prediction, float] = {}
        self._information: dict[Query, tuple[float, float, float]] = {}
        self._learned: dict[Query, float] = {}

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        chains = [query.chain() for query in queries]
        self._fit([part for chain in chains for part in chain])
        return [
            self._estimate(*np.sum([self._information[q] for q in chain], 0).tolist()) for chain in chains
        ]

    def tests(self) -> Mapping[str, Test]:
        return {"auto": self._outcomes, "features": self._test.outcomes, "learned": self._learned_outcomes}

    def local(self, query: Query) -> np.ndarray:
        from causalinfo.estimators.neural.information import FULL, mean_surprises

        self._fit(query.chain())
        pairs = (
            mean_surprises(self._members[Prediction.of(part)], [FULL, part.source]) for part in query.chain()
        )
        return np.sum([reduced - full for full, reduced in pairs], axis=0)

    def entropy(self, target: Columns, given: Columns) -> float:
        """The held-out cross-entropy, which bounds the true entropy from above.

        After `estimate` it is that of the query's own two models.
        """
        chain = [Prediction(column, tuple(sorted(given + target[:i]))) for i, column in enumerate(target)]
        self._fit([Query.of((), [each.target], each.inputs) for each in chain if each not in self._entropies])
        return sum(self._entropies[each] for each in chain)

    def forecast(self, query: Query) -> Forecast:
        design, target, sources = self.design, query.target[0][0], [channel for channel, _ in query.source]
        if many := [c for c in (target, *sources) if len(design.series.labels[c]) > 2]:
            raise ValueError(
                f"Channel {design.series.names[many[0]]!r} holds several symbols, so it has no slope."
            )
        self._fit([query])
        members = self._members[Prediction.of(query)]
        continuous = members[0].frame.continuous
        unit = design.scale[target] if continuous else 1
        level = (design.raw(query.target) - unit * design.columns(query.target))[:, 0] * continuous

        def forecast(shift: np.ndarray) -> np.ndarray:
            moved = np.broadcast_to(shift / design.scale[sources], (design.n_rows, len(sources)))
            return level + unit * np.mean([each.expected(query.source, moved.T) for each in members], axis=0)

        return forecast

    @cached_property
    def _test(self) -> FlexibleTest:
        return FlexibleTest(self.design, self.run)

    @cached_property
    def _channels(self) -> list["Channel"]:
        from causalinfo.estimators.neural.frame import Channel

        return [Channel(self.design, channel, self.run) for channel in range(self.design.series.n_channels)]

    def _spread(self, work: Callable[[Item], Answer], items: Sequence[Item], label: str = "") -> list[Answer]:
        from causalinfo.estimators.neural.runtime import spread

        return spread(self._placed, work, items, label)

    @cached_property
    def _placed(self) -> Run:
        """The run, with one device for all fits."""
        from causalinfo.estimators.neural.runtime import placed

        design = self.design
        return placed(self.run, design.n_rows * max(design.depth, 1) * design.series.n_channels**2)

    def _fit(self, queries: Sequence[Query]) -> None:
        """For queries with one target column. Those that share a full model are one task."""
        groups = defaultdict[Prediction, list[Query]](list)
        for query in dict.fromkeys(query for query in queries if query not in self._information):
            groups[Prediction.of(query)].append(query)
        for entropies in self._spread(self._fit_group, list(groups.values()), "fitting networks"):
            self._entropies = entropies | self._entropies

    def _fit_group(self, queries: Sequence[Query]) -> dict[Prediction, float]:
        """Returns the entropies of the models."""
        from causalinfo.estimators.neural.frame import Frame
        from causalinfo.estimators.neural.information import FULL, mean_surprises, members_of
        from causalinfo.estimators.neural.table import Table

        full, sources, settings = Prediction.of(queries[0]), [q.source for q in queries], self.estimator
        if full not in self._members:
            channel, series = full.target[0], self.design.series
            likelihood = likelihood_for(series, channel, settings.likelihood)
            # In order of name, so that the order of the channels changes no draw.
            inputs = tuple(sorted(full.inputs, key=lambda column: (series.names[column[0]], column[1])))
            table = Table(self.design, inputs, {channel: likelihood}, self._placed)
            frame = partial(Frame, table, self._channels, settings.folds, free=settings.likelihood == "auto")
            self._members[full] = members_of(frame, settings.units)
        members, models = self._members[full], self._members[full][0]
        for member in members:
            member.fit(sources)
        least, *losses = mean_surprises(members, [FULL, *sources]).mean(axis=1).tolist()
        entropies = {full: least}
        for query, loss, iggc in zip(queries, losses, models.iggc(sources), strict=True):
            value = 0.0 if models.exact(query.source) else np.inf if models.exact(FULL) else loss - least
            self._information[query], entropies[Prediction(full.target, query.given)] = (value, *iggc), loss
        return entropies

    def _estimate(self, value: float, iggc: float, iggc_nats: float) -> Estimate:
        notes = ("The source predicts the target exactly, so the value is infinite.",) * (value == np.inf)
        notes += (_IMPRECISE,) * (value < min(_CLEARLY_WORSE, _BEYOND_OVERFITTING / self.design.n_rows))
        return Estimate(value, notes, {"iggc": iggc, "iggc_nats": iggc_nats})

    def _outcomes(self, queries: Sequence[Query]) -> list[Outcome]:
        """Bonferroni's bound over the test of fixed features and that of the features a network has learned."""
        fixed = dict(zip(queries, self._test.outcomes(queries), strict=True))
        doubtful = [query for query in fixed if fixed[query].pvalue > _SETTLED]
        own = {q: each.pvalue for q, each in zip(doubtful, self._learned_outcomes(doubtful), strict=True)}
        bounds = (
            min(fixed[q].pvalue / (1 - _LEARNED_SHARE), own.get(q, 1) / _LEARNED_SHARE) for q in queries
        )
        return [fixed[q]._replace(pvalue=min(bound, 1.0)) for q, bound in zip(queries, bounds, strict=True)]

    def _learned_outcomes(self, queries: Sequence[Query]) -> list[Outcome]:
        chains = [query.chain() for query in queries]
        parts = list(dict.fromkeys(part for chain in chains for part in chain if part not in self._learned))
        self._fit(parts)
        self._learned.update(zip(parts, self._spread(self._learned_pvalue, parts), strict=True))
        return [
            Outcome(min(1.0, len(chain) * min(self._learned[part] for part in chain)), "learned features")
            for chain in chains
        ]

    def _learned_pvalue(self, query: Query) -> float:
        """Scores the target against the network's response to what the conditions do not predict of the source."""
        if has_short_units(self.design):  # their levels would bias it
            return 1.0
        reach = self._test.reaches.of(query)._replace(source=0, side=0)
        enough = _PLAIN / max(self._information[query][0], _PLAIN / _MOST_ROWS)
        design = self._test.reaches.rows(reach).subset(slice(max(round(enough), _FEWEST_ROWS)))
        rows = np.searchsorted(self.design.rows, design.rows)
        change, without, confirmed = self._members[Prediction.of(query)][0].contrast(query.source, rows)
        change = change[change.std(axis=1) > 1e-6]
        if not (confirmed and len(change)):
            return 1.0
        # Both sides lose what the conditions predict, so a false link needs both regressions to err alike.
        features = loo_residuals(change.T / change.std(axis=1), design.numbers(query.given)).T
        scores = scores_for(design, query, reach, without if query.given and without.std() > 1e-6 else None)
        two_sided = np.exp(scores.log_pvalues(list(features)).min())
        # Each fold's feature was learned from the other folds' targets, which at worst doubles the variance.
        return min(1.0, len(change) * float(ndtr(ndtri(two_sided / 2) / np.sqrt(2))))
