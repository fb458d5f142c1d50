"""The linear Gaussian estimator: half of Granger's log variance ratio at the given lags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Analytic, Estimate, Estimator, Outcome, Prepared, Test
from causalinfo.core.query import Columns, Query
from causalinfo.core.run import Run
from causalinfo.var import textbook
from causalinfo.var.effects import Effects, columns_of, effects_of, ratios_of
from causalinfo.var.gram import Gram, invert_triangle
from causalinfo.var.intervals import index_interval

if TYPE_CHECKING:
    from causalinfo.var.robust import RobustTest

_EXACT = Estimate(np.inf, ("The source predicts the target exactly, so the index is infinite.",))


@dataclass(frozen=True, kw_only=True)
class Gaussian(Estimator):
    """Information under a linear model with Gaussian noise, fitted by least squares."""

    name: ClassVar[str] = "gaussian"
    joint: ClassVar[bool] = True
    linear: ClassVar[bool] = True

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        if reason := symbols_among(design, columns_of(queries)):
            return reason
        needed = int(np.ceil(max(map(_width, queries), default=0) + design.n_means))
        if design.n_rows < needed:
            return (
                f"Too few rows: the Gaussian estimator needs {needed}, and the data has {design.n_rows} at "
                f"lag {design.depth}. Use fewer lags or channels, longer data, or Gaussian(sparse=True)."
            )
        return None

    def prepare(self, design: Design, run: Run) -> Prepared:
        return LeastSquares(self, design, run)


class LeastSquares(Prepared):
    def __init__(self, estimator: Estimator, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._latest: tuple[list[Query], Gram, Effects] | None = None

    def fitted(self, queries: Sequence[Query]) -> tuple[Gram, Effects]:
        """Kept for the latest batch, since its test is asked for straight after its estimate."""
        latest = self._latest
        if latest is None or latest[0] != list(queries):
            gram = Gram(self.design, columns_of(queries))
            latest = self._latest = list(queries), gram, effects_of(gram, queries)
        return latest[1:]

    @staticmethod
    def nats(ratios: np.ndarray) -> np.ndarray:
        return np.log1p(ratios).sum(axis=-1) / 2

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        values = self.nats(self.fitted(queries)[1].ratios).tolist() if queries else []
        return [_EXACT if value == np.inf else Estimate(value) for value in values]

    def tests(self) -> Mapping[str, tuple[Test, ...]]:
        by_name = {
            "auto": self._default,
            "f": self._f,
            "f-system": self._system_f,
            "lr": self._likelihood_ratio,
            "wald": self._wald,
            "toda-yamamoto": self._toda_yamamoto,
        }
        return {name: (Analytic(test),) for name, test in by_name.items()}

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        columns, n_tested = query.given + query.source + query.target, len(query.source) * len(query.target)

        def index(root: np.ndarray) -> float:
            return float(2 * self.nats(ratios_of(root, len(query.source), len(query.target))))

        low, high = index_interval(self.fitted([query])[0], columns, index, n_tested, level)
        return low / 2, high / 2

    def local(self, query: Query) -> np.ndarray:
        gram = self.fitted([query])[0]
        reduced, full = (self._surprise(gram, query.target, each) for each in (query.given, query.predictors))
        return reduced - full

    def entropy(self, target: Columns, given: Columns) -> float:
        noise = np.diag(Gram(self.design, given + target).root(given + target))[len(given) :]
        deviations = noise * self.design.scale[[channel for channel, _ in target]]
        free_rows = self.design.n_rows - self.design.n_means - len(given)
        return float(np.log(2 * np.pi * np.e * deviations**2 / free_rows).sum() / 2)

    def _surprise(self, gram: Gram, target: Columns, given: Columns) -> np.ndarray:
        """Each row's negative log-likelihood, up to a constant."""
        root, columns = gram.root(given + target), given + target
        whitening = invert_triangle(root)[:, len(given) :]
        noise = np.vstack(
            [gram.centred(columns, rows) @ whitening for rows in self.design.chunks(len(columns))]
        )
        return len(noise) * np.sum(noise**2, axis=1) / 2 + np.log(np.diag(root)[len(given) :]).sum()

    @cached_property
    def _robust(self) -> "RobustTest":
        from causalinfo.var.robust import RobustTest  # its kernels load numba

        return RobustTest(self.design, self.run)

    @property
    def _n_rows(self) -> float:
        return self.design.n_rows - self.design.n_means + 1

    def _default(self, queries: Sequence[Query]) -> list[Outcome]:
        gram, effects = self.fitted(queries)
        return self._robust.outcomes(gram, queries, effects)

    def _f(self, queries: Sequence[Query]) -> list[Outcome]:
        return textbook.f_test(self.fitted(queries)[1]).outcomes("f")

    def _system_f(self, queries: Sequence[Query]) -> list[Outcome]:
        return textbook.system_f_test(self.fitted(queries)[1], queries).outcomes("f-system")

    def _likelihood_ratio(self, queries: Sequence[Query]) -> list[Outcome]:
        return textbook.likelihood_ratio_test(self.fitted(queries)[1], self._n_rows).outcomes("lr")

    def _wald(self, queries: Sequence[Query]) -> list[Outcome]:
        return textbook.wald_test(self.fitted(queries)[1], queries, self._n_rows).outcomes("wald")

    def _toda_yamamoto(self, queries: Sequence[Query]) -> list[Outcome]:
        design, longer = self.design.deepened(self.design.depth + 1), textbook.with_one_more_lag(queries)
        design.require_rows(
            int(np.ceil(max(map(_width, longer)) + design.n_means)), "Toda and Yamamoto's test"
        )
        outcomes = LeastSquares(self.estimator, design, self.run)._wald(longer)
        return [outcome._replace(test="toda-yamamoto") for outcome in outcomes]


def symbols_among(design: Design, columns: Sequence[tuple[int, int]]) -> str | None:
    for channel, _ in columns:
        if design.series.kinds[channel] == "symbol":
            return (
                f"A linear model needs numbers, and {design.series.names[channel]!r} holds symbols. "
                "Use estimator='discrete', or declare the channel continuous."
            )
    return None


def _width(query: Query) -> int:
    return len(query.scope) + sum(column not in query.scope for column in query.target)
