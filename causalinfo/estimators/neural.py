"""Information in nats from the held-out likelihoods of neural networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Estimate, Estimator, Prepared, Test
from causalinfo.core.query import Columns, Query
from causalinfo.core.run import Run
from causalinfo.nets.models import Grown, LikelihoodName, require_likelihood
from causalinfo.nets.responses import MIN_ROWS, objection
from causalinfo.smooth.queries import feature_test

if TYPE_CHECKING:
    from causalinfo.nets.information import Prediction, Predictions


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
    max_columns: ClassVar[int | None] = 32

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

    def prepare(self, design: Design, run: Run) -> "PreparedNeural":
        return PreparedNeural(self, design, run)


class PreparedNeural(Prepared):
    estimator: Neural

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        from causalinfo.nets.information import pair_of

        chains = [query.chain() for query in queries]
        parts = [part for chain in chains for part in chain]
        found = iter(
            self._fit([each for part in parts for each in pair_of(part)]).information(parts) if parts else ()
        )
        return [_estimate(*np.sum([next(found) for _ in chain], axis=0).tolist()) for chain in chains]

    def tests(self) -> Mapping[str, tuple[Test, ...]]:
        return dict.fromkeys(("auto", "features"), (feature_test(self.design, self.run),))

    def local(self, query: Query) -> np.ndarray:
        return self._surprise(query.target, query.given) - self._surprise(query.target, query.predictors)

    def entropy(self, target: Columns, given: Columns) -> float:
        """The held-out cross-entropy, which bounds the true entropy from above."""
        return float(self._surprise(target, given).mean())

    def _surprise(self, target: Columns, given: Columns) -> np.ndarray:
        from causalinfo.nets.information import chain_of

        chain = chain_of(target, given)
        return np.sum(list(map(self._fit(chain).surprise, chain)), axis=0)

    def _fit(self, wanted: Sequence["Prediction"]) -> "Predictions":
        from causalinfo.nets.information import Predictions

        return Predictions(self.design, wanted, self.estimator.model(), self.estimator.likelihood, self.run)


def _estimate(value: float, iggc: float, iggc_nats: float) -> Estimate:
    notes = ("The source predicts the target exactly, so the value is infinite.",) * (value == np.inf)
    return Estimate(value, notes, {"iggc": iggc, "iggc_nats": iggc_nats})
