"""Information in nats from the held-out likelihoods of neural networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from causalinfo.core.design import Design
from causalinfo.core.protocol import Estimate, Estimator, Outcome, Prepared, Test
from causalinfo.core.query import Columns, Query
from causalinfo.estimators.neural.models import Grown, LikelihoodName, require_likelihood
from causalinfo.estimators.neural.responses import (
    GLITCH_NOTE,
    MIN_ROWS,
    lag_ceiling,
    objection,
    ordinary_rows,
)
from causalinfo.execution.run import Run
from causalinfo.inference.flexible_test import FlexibleTest, scores_for
from causalinfo.inference.panels import has_short_units
from causalinfo.numerics.smooth.regression import loo_residuals

if TYPE_CHECKING:
    from causalinfo.estimators.neural.information import Prediction, Predictions

_LEARNED_SHARE = 0.1  # of the level
_LEARNED_ROWS = 8000
_SETTLED = 1e-12
_NODES_FOR_OWN_ORDER = 4
_BEYOND_OVERFITTING = -30  # nats over all rows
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
        "gaussian", "heteroscedastic" (a Gaussian whose variance is learned, where that helps), "bernoulli"
        or "poisson". "auto" goes by each target's kind, and lets a continuous target's variance be learned.
    units, folds
        The most sigmoid units of a network, and the number of folds that hold out each row once.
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
        return Grown(units=self.units, folds=self.folds, eager=True)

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


class PreparedNeural(Prepared):
    estimator: Neural

    def __init__(self, estimator: Neural, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._fitted: dict[Prediction, Predictions] = {}
        self._ordinary = ordinary_rows(design)
        self._seen = design.subset(self._ordinary)

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        from causalinfo.estimators.neural.information import pair_of

        chains = [query.chain() for query in queries]
        parts = [part for chain in chains for part in chain]
        found = iter(
            self._fit([each for part in parts for each in pair_of(part)]).information(parts) if parts else ()
        )
        return [self._estimate(*np.sum([next(found) for _ in chain], axis=0).tolist()) for chain in chains]

    def tests(self) -> Mapping[str, Test]:
        return {"auto": self._outcomes, "features": self._test.outcomes}

    @cached_property
    def _test(self) -> FlexibleTest:
        return FlexibleTest(self.design, self.run)

    def local(self, query: Query) -> np.ndarray:
        values = np.zeros(self.design.n_rows)
        reduced, full = (self._surprise(query.target, inputs) for inputs in (query.given, query.predictors))
        values[self._ordinary] = (reduced - full) / self._ordinary.mean()
        return values

    def entropy(self, target: Columns, given: Columns) -> float:
        """The held-out cross-entropy, which bounds the true entropy from above."""
        return float(self._surprise(target, given).mean())

    def _outcomes(self, queries: Sequence[Query]) -> list[Outcome]:
        """Bonferroni's bound over the test of fixed features and that of the feature a network has learned."""
        from causalinfo.estimators.neural.information import pair_of

        fixed = dict(zip(queries, self._test.outcomes(queries), strict=True))
        full = {q: pair_of(q)[1] for q in queries if len(q.target) == 1 and fixed[q].pvalue > _SETTLED}
        if missing := [each for each in full.values() if each not in self._fitted]:
            self._fit(missing)
        learned = self.run.map(
            lambda query: self._learned_pvalue(query, self._fitted[full[query]]), list(full)
        )
        by_query = dict(zip(full, learned, strict=True))
        pvalues = (
            min(1.0, fixed[q].pvalue / (1 - _LEARNED_SHARE), by_query.get(q, 1) / _LEARNED_SHARE)
            for q in queries
        )
        return [fixed[q]._replace(pvalue=p) for q, p in zip(queries, pvalues, strict=True)]

    def _learned_pvalue(self, query: Query, fitted: "Predictions") -> float:
        """Tests the network's response to that part of the source which the conditioning does not predict."""
        if not fitted.uses_source(query) or has_short_units(self.design):  # their levels would bias it
            return 1.0
        design = self._seen.subset(slice(_LEARNED_ROWS))
        given = design.columns(query.given)
        effect = fitted.effect(query, loo_residuals(design.columns(query.source), given))
        if not (effect.confirmed and np.ptp(effect.change)):
            return 1.0
        reach = self._test.reaches.of(query)._replace(source=0, side=0)
        deep = design.signals.history[design.rows] >= reach.own
        expected = effect.expected[deep] if query.given and np.ptp(effect.expected) > 1e-9 else None
        scores = scores_for(design.subset(deep), query, reach, expected)
        (two_sided,) = np.exp(scores.log_pvalues([effect.change[deep] / effect.change.std()]))
        # Each fold's feature was learned from the other folds' targets, which at worst doubles the variance.
        return float(ndtr(ndtri(two_sided / 2) / np.sqrt(2)))

    def _surprise(self, target: Columns, given: Columns) -> np.ndarray:
        from causalinfo.estimators.neural.information import chain_of

        chain = chain_of(target, given)
        return np.sum(list(map(self._fit(chain).surprise, chain)), axis=0)

    def _fit(self, wanted: Sequence["Prediction"]) -> "Predictions":
        from causalinfo.estimators.neural.information import Predictions

        fitted = Predictions(self._seen, wanted, self.estimator.model(), self.estimator.likelihood, self.run)
        self._fitted.update(dict.fromkeys(wanted, fitted))
        return fitted

    def _estimate(self, value: float, iggc: float, iggc_nats: float) -> Estimate:
        notes = ("The source predicts the target exactly, so the value is infinite.",) * (value == np.inf)
        notes += (_IMPRECISE,) * (value * self._seen.n_rows < _BEYOND_OVERFITTING)
        notes += (GLITCH_NOTE,) * (self._seen.n_rows < self.design.n_rows)
        return Estimate(value, notes, {"iggc": iggc, "iggc_nats": iggc_nats})
