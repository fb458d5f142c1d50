"""The linear Gaussian estimator: half of Granger's log variance ratio at the given lags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.nulls import Null, Reordering
from causalinfo.core.protocol import Estimate, Estimator, Forecast, Outcome, Prepared, Test
from causalinfo.core.query import Column, Columns, Query, present
from causalinfo.core.signals import within_gaps
from causalinfo.estimators.linear import dumitrescu_hurlin, textbook
from causalinfo.estimators.linear.effects import Effects, columns_of, effects_of, ratios_of
from causalinfo.estimators.linear.intervals import index_interval, jackknife_interval
from causalinfo.estimators.linear.sparse import Selection, is_crowded, sparse_order_scores
from causalinfo.estimators.linear.surrogates import SurrogateProducts, surrogate_products
from causalinfo.execution.run import Run
from causalinfo.inference.jackknife import row_groups
from causalinfo.inference.linear_test import LinearTest
from causalinfo.numerics.gram import Gram, invert_triangle

_SPARSE_CEILING, _ORDER_WITHIN_REACH = 10, 5
_USUAL_LEVEL = 0.05
_REFITS = 16
_SPARSE = "The fit is sparse: each link is conditioned on the columns that a stepwise search kept."
_EXTREMES = {
    np.inf: Estimate(np.inf, ("The source predicts the target exactly, so the index is infinite.",)),
    0.0: Estimate(
        0.0, ("The target is predicted exactly without the source, so nothing is left to explain.",)
    ),
}


@dataclass(frozen=True, kw_only=True)
class Gaussian(Estimator):
    """Information under a linear model with Gaussian noise, fitted by least squares.

    Parameters
    ----------
    sparse
        Whether each link is conditioned only on the columns that a stepwise search finds to matter. By
        default a network does so where the regressors are too many for the rows, and a single link does not.
    """

    name: ClassVar[str] = "gaussian"
    joint: ClassVar[bool] = True
    linear: ClassVar[bool] = True

    sparse: bool | None = None

    def __post_init__(self) -> None:
        if self.sparse not in (True, False, None):
            raise ValueError(f"sparse is {self.sparse!r}. It must be True, False or None.")

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        if reason := symbols_among(design, columns_of(queries)):
            return reason
        widths = (3 * (len(q.source) + len(q.target)) if self.sparse else _width(q) for q in queries)
        if design.n_rows < (needed := int(np.ceil(max(widths, default=0) + design.n_means))):
            remedy = "lags" if self.sparse else "lags or channels, Gaussian(sparse=True),"
            return (
                f"Too few rows: the Gaussian estimator needs {needed}, and the data has {design.n_rows} at "
                f"lag {design.depth}. Use fewer {remedy} or longer data."
            )
        return None

    def for_network(self, design: Design, queries: Sequence[Query]) -> "Gaussian":
        widest = max((len(query.scope) for query in queries), default=0)
        crowded = self.sparse is None and is_crowded(widest, design.n_rows - design.n_means)
        return replace(self, sparse=True) if crowded else self

    def order_scores(
        self, design: Design, targets: Sequence[int], ceiling: int | None
    ) -> dict[int, float] | None:
        """In a network too wide for least squares to reach the usual orders, the sparse fit chooses."""
        n_channels, free_rows = design.series.n_channels, design.n_rows - design.n_means
        wide = 2 * len(targets) > n_channels > 10 and is_crowded(
            n_channels * (ceiling or _ORDER_WITHIN_REACH), free_rows
        )
        if not (wide if self.sparse is None else self.sparse):
            return None
        ceiling = ceiling or within_gaps(
            design.series, int(np.clip(design.series.lengths.max() // 10, 1, _SPARSE_CEILING))
        )
        deep = design.at_depth(ceiling)
        deep.require_rows(int(3 * (ceiling + 1) + deep.n_means), f"comparing orders up to {ceiling}")
        return sparse_order_scores(deep, targets)

    def prepare(self, design: Design, run: Run) -> Prepared:
        return (SparseFit if self.sparse else LeastSquares)(self, design, run)


class LeastSquares(Prepared):
    def __init__(self, estimator: Estimator, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._latest: tuple[list[Query], Gram, Effects] | None = None
        self._surrogates: tuple[object, SurrogateProducts] | None = None
        self._latest_gram: Gram | None = None

    def gram(self, queries: Sequence[Query]) -> Gram:
        return self._gram_of(columns_of(queries))

    def _gram_of(self, columns: Sequence[Column]) -> Gram:
        """The latest is kept: a network's directed and instantaneous edges have the same columns."""
        latest = self._latest_gram
        if latest is None or latest.columns != tuple(columns):
            latest = self._latest_gram = Gram(self.design, columns)
        return latest

    def fitted(self, queries: Sequence[Query]) -> tuple[Gram, Effects]:
        """Kept for the latest batch, since its test is asked for straight after its estimate."""
        latest = self._latest
        if latest is None or latest[0] != list(queries):
            gram = self.gram(queries)
            latest = self._latest = list(queries), gram, effects_of(gram, queries)
        return latest[1:]

    @staticmethod
    def nats(ratios: np.ndarray) -> np.ndarray:
        return np.log1p(ratios).sum(axis=-1) / 2

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        values = self.nats(self.fitted(queries)[1].ratios).tolist() if queries else []
        return [_EXTREMES.get(value) or Estimate(value) for value in values]

    def tests(self) -> Mapping[str, Test]:
        return {
            "auto": self._default,
            "f": self._f,
            "f-system": self._system_f,
            "lr": self._likelihood_ratio,
            "wald": self._wald,
            "toda-yamamoto": self._toda_yamamoto,
            dumitrescu_hurlin.NAME: partial(dumitrescu_hurlin.outcomes, self.design),
        }

    def observed(self, query: Query, null: Null) -> float:
        root = self._gram_for_draws(query).root(query.given + query.source + query.target)
        return float(self.nats(ratios_of(root, len(query.source), len(query.target))))

    def resampled(self, query: Query, null: Null, draws: range) -> np.ndarray:
        """Draws that are shared between queries are multiplied out once for all the targets of a source."""
        gram, latest = self._gram_for_draws(query), self._surrogates
        key = gram, null, draws, query.source if null.shared and isinstance(null, Reordering) else query
        if latest is None or latest[0] != key:
            latest = self._surrogates = (
                key,
                surrogate_products(self.design, gram, query, null, draws, self.run),
            )
        return self.nats(latest[1].ratios(gram, query))

    def _gram_for_draws(self, query: Query) -> Gram:
        columns = query.scope.union(query.target)
        if len(query.scope) >= self.design.series.n_channels:  # then every target costs little more
            columns |= set(present(range(self.design.series.n_channels)))
        return self._gram_of(sorted(columns))

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        columns, n_tested = query.given + query.source + query.target, len(query.source) * len(query.target)

        def index(root: np.ndarray) -> float:
            return float(2 * self.nats(ratios_of(root, len(query.source), len(query.target))))

        low, high = index_interval(self.design, self.gram([query]), columns, index, n_tested, level)
        return low / 2, high / 2

    def intervals(self, queries: Sequence[Query], level: float) -> list[tuple[float, float]]:
        """Each refit of the jackknife serves all the queries."""
        groups = row_groups(self.design, _REFITS)
        if self.design.n_rows - np.bincount(groups).max() < max(map(_width, queries)) + self.design.n_means:
            return [(0.0, np.inf)] * len(queries)  # without a group, too few rows are left to fit
        rests = (self.design.subset(groups != group) for group in range(groups.max() + 1))
        refits = [self.nats(effects_of(Gram(rest, columns_of(queries)), queries).ratios) for rest in rests]
        return [
            jackknife_interval(each.value, others, len(query.source) * len(query.target), level)
            for query, each, others in zip(queries, self.estimate(queries), np.transpose(refits), strict=True)
        ]

    def local(self, query: Query) -> np.ndarray:
        gram = self.gram([query])
        reduced, full = (self._surprise(gram, query.target, each) for each in (query.given, query.predictors))
        return reduced - full

    def forecast(self, query: Query) -> Forecast:
        gram, columns = self.gram([query]), query.given + query.source
        root, scale = gram.root(columns + query.target), self.design.scale
        weights = invert_triangle(root[:-1, :-1]) @ root[:-1, -1] * scale[query.target[0][0]]
        fitted = gram.centred(columns) @ weights + self.design.raw(query.target).mean()
        slopes = weights[len(query.given) :] / scale[[channel for channel, _ in query.source]]
        return lambda shift: fitted + shift @ slopes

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
    def _score_test(self) -> LinearTest:
        return LinearTest(self.design, self.run)

    @property
    def _n_rows(self) -> float:
        return self.design.n_rows - self.design.n_means + 1

    def _default(self, queries: Sequence[Query]) -> list[Outcome]:
        """Exact predictions need no test. The textbook's p-value is given where it tells another story."""
        effects, outcomes = self.fitted(queries)[1], self._score_test.outcomes(queries)
        plain, pvalues = textbook.f_test(effects).pvalue, np.array([each.pvalue for each in outcomes])
        for i in np.flatnonzero(np.isin(effects.log_ratio, (0, np.inf))).tolist():
            outcomes[i] = outcomes[i]._replace(pvalue=float(plain[i]))
        if not any(found.words for found in self.design.signals.found):
            for i in np.flatnonzero((plain <= _USUAL_LEVEL) != (pvalues <= _USUAL_LEVEL)).tolist():
                outcomes[i] = outcomes[i]._replace(textbook_pvalue=float(plain[i]))
        return outcomes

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


class SparseFit(Prepared):
    """Least squares on queries that are first narrowed."""

    def __init__(self, estimator: Estimator, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._dense = LeastSquares(estimator, design, run)
        self._narrowed: dict[Query, Query] = {}

    def narrowed(self, queries: Sequence[Query]) -> list[Query]:
        if new := [query for query in queries if query not in self._narrowed]:
            selection = Selection(self._dense.gram(new))
            self._narrowed.update((query, selection.narrowed(query)) for query in new)
        return [self._narrowed[query] for query in queries]

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        estimates = self._dense.estimate(self.narrowed(queries))
        return [each._replace(notes=(_SPARSE, *each.notes)) for each in estimates]

    def tests(self) -> Mapping[str, Test]:
        def narrowing(test: Test) -> Test:
            return lambda queries: test(self.narrowed(queries))

        return {name: narrowing(test) for name, test in self._dense.tests().items()}

    def resampled(self, query: Query, null: Null, draws: range) -> np.ndarray:
        return self._dense.resampled(self.narrowed([query])[0], null, draws)

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        return self._dense.interval(self.narrowed([query])[0], level)

    def intervals(self, queries: Sequence[Query], level: float) -> list[tuple[float, float]]:
        return self._dense.intervals(self.narrowed(queries), level)

    def local(self, query: Query) -> np.ndarray:
        return self._dense.local(self.narrowed([query])[0])

    def forecast(self, query: Query) -> Forecast:
        return self._dense.forecast(self.narrowed([query])[0])

    def entropy(self, target: Columns, given: Columns) -> float:
        selection, scope = Selection(Gram(self.design, given + target)), frozenset(given)
        parents = {parent for column in target for parent in selection.parents(scope, column, len(target))}
        return self._dense.entropy(target, tuple(sorted(parents)))


def symbols_among(design: Design, columns: Sequence[Column]) -> str | None:
    """Two labels are a dummy variable, which a linear model can take."""
    for channel, _ in columns:
        if design.series.kinds[channel] == "symbol" and len(design.series.labels[channel]) > 2:
            return (
                f"A linear model needs numbers, and {design.series.names[channel]!r} holds symbols. "
                "Use estimator='discrete', or declare the channel continuous."
            )
    return None


def _width(query: Query) -> int:
    return len(query.scope) + len(set(query.target) - query.scope)
