"""Information from the frequencies of symbols (Amblard and Michel, Eq. 51)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from causalinfo.background.offers import strata
from causalinfo.core.design import Design
from causalinfo.core.lags import require_positive_integer
from causalinfo.core.nulls import Null
from causalinfo.core.protocol import Estimate, Estimator, Outcome, Prepared, Test
from causalinfo.core.query import Columns, Query
from causalinfo.core.signals import MANY_TRIALS
from causalinfo.data.series import TimeSeries
from causalinfo.estimators.discrete.orders import chain_scores
from causalinfo.estimators.discrete.significance import g_test, permutation_test, table_pvalue
from causalinfo.estimators.discrete.states import Alphabet, Bins, States, could_be_labels
from causalinfo.estimators.discrete.surrogates import with_other_sources
from causalinfo.estimators.discrete.table import Table, sum_of_n_log_n
from causalinfo.execution.run import Run
from causalinfo.inference.deviance import information_interval
from causalinfo.inference.flexible_test import FlexibleTest
from causalinfo.inference.looks import combined

CORRECTIONS = ("permutation", "miller-madow", None)

_FEWEST_ROWS = 8
_SPARSE_RATE = 0.25
_ROWS_PER_CELL = 5
_ROWS_AT_ONCE = 2**22
_UNDERSAMPLED = (
    "Most states occur only a few times, so the value may be far from the truth, though the default test holds. "
    "Use fewer lags or symbols."
)


@dataclass(frozen=True, kw_only=True)
class Discrete(Estimator):
    """Counts the states of symbols, which may have any labels, and assumes nothing of how they interact.

    Parameters
    ----------
    correction
        The bias that is subtracted. "permutation" is the exact mean under permutation of the target within
        each conditioning state, "miller-madow" the first-order term, and None gives the plug-in value.
    bins
        How to turn continuous channels into symbols: a number of equally full bins, or the edges between bins.
        Without it, continuous channels are refused.
    n_permutations
        The draws of `test="permutation"`, and the most that the default test takes.
    """

    name = "discrete"
    max_columns = 8

    correction: str | None = "permutation"
    bins: Bins = None
    n_permutations: int = 999

    def __post_init__(self) -> None:
        if self.correction not in CORRECTIONS:
            raise ValueError(f"correction is {self.correction!r}. It must be one of {CORRECTIONS}.")
        require_positive_integer("n_permutations", self.n_permutations)
        if self.bins is not None:
            object.__setattr__(self, "bins", _checked_bins(self.bins))

    @property
    def textbook(self) -> bool:
        return self.correction is None

    def view(self, series: TimeSeries) -> TimeSeries:
        """Whole numbers are mere labels here, so that relabelling changes nothing. Sparse spikes stay counts."""
        labelled = [
            name
            for name, kind, values in zip(series.names, series.kinds, series.values.T, strict=True)
            if (kind == "count" and np.nanmean(values) > _SPARSE_RATE and np.nanmax(values) > 1)
            or (kind == "continuous" and self.bins is None and could_be_labels(values))
        ]
        return TimeSeries(series, kinds=dict.fromkeys(labelled, "symbol")) if labelled else series

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        series = design.series
        for name, kind, values in zip(series.names, series.kinds, series.values.T, strict=True):
            if kind == "continuous" and self.bins is None and not could_be_labels(values):
                return (
                    f"The discrete estimator needs symbols or counts, and {name!r} is continuous. Bin it with "
                    f"Discrete(bins=4), or if it holds labels, pass TimeSeries(data, kinds={{{name!r}: 'symbol'}})."
                )
        return None

    def prepare(self, design: Design, run: Run) -> "PreparedDiscrete":
        design.require_rows(_FEWEST_ROWS, "counting states")
        return PreparedDiscrete(self, design, run)

    def order_scores(
        self, design: Design, targets: Sequence[int], ceiling: int | None
    ) -> dict[int, float] | None:
        return None if self.unsuitable(design, []) else chain_scores(design, self.bins, targets, ceiling)


def _checked_bins(bins: object) -> Bins:
    array = np.asarray(bins)
    if array.ndim == 0 and array.dtype.kind in "iu" and array >= 2:
        return int(array)
    if (
        array.ndim == 1
        and array.size
        and array.dtype.kind in "iuf"
        and (np.diff(array, prepend=-np.inf) > 0).all()
    ):
        return tuple(array.astype(float).tolist())
    raise ValueError(f"bins is {bins!r}. It must be a whole number of 2 or more, or a rising list of edges.")


class PreparedDiscrete(Prepared):
    estimator: Discrete

    @cached_property
    def _alphabet(self) -> Alphabet:
        return Alphabet(self.design, self.estimator.bins)

    @cached_property
    def _table(self) -> Callable[[Query], Table]:
        """A table is as large as the data, so only the last few are kept for the test that follows."""
        return lru_cache(2)(partial(_table, self._alphabet))

    def _bias(self, table: Table) -> float:
        if self.estimator.correction is None:
            return 0.0
        return table.null_mean if self.estimator.correction == "permutation" else table.miller_madow

    def _in_nats(self, table: Table, deviance: np.ndarray) -> np.ndarray:
        return (deviance - self._bias(table)) / (2 * table.n_rows)

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        return [self._estimate(query, self._table(query)) for query in queries]

    def _estimate(self, query: Query, table: Table) -> Estimate:
        value = float(self._in_nats(table, np.asarray(table.deviance)))
        diagnostics = {"plug_in": table.deviance / (2 * table.n_rows), "n_states": len(table.counts)}
        if rate := self._spike_rate(query):
            diagnostics["bits_per_spike"] = value / np.log(2) / rate
        return Estimate(
            value, (_UNDERSAMPLED,) * (_ROWS_PER_CELL * len(table.counts) > table.n_rows), diagnostics
        )

    def _spike_rate(self, query: Query) -> float | None:
        """The mean of a target that is a sparse count."""
        series, channel = self.design.series, query.target[0][0]
        if len(query.target) > 1 or series.kinds[channel] != "count":
            return None
        rate = series.values[:, channel].mean(where=self.design.signals.valid)
        return float(rate) if rate < _SPARSE_RATE else None

    def tests(self) -> Mapping[str, Test]:
        by_query = {"auto": self._default, "g": self._g, "lr": self._g, "permutation": self._permutation}
        return {name: partial(_each, test) for name, test in by_query.items()}

    def _g(self, query: Query) -> Outcome:
        return g_test(self._table(query))

    def _permutation(self, query: Query) -> Outcome:
        table = self._table(query)
        outcome = permutation_test(table, self._generator(query), self.estimator.n_permutations)
        value = float(self._in_nats(table, np.asarray(table.deviance)))
        return outcome._replace(statistic=value, null=self._in_nats(table, np.asarray(outcome.null)))

    def _generator(self, query: Query) -> np.random.Generator:
        return self.run.generator("permutation", self.design.key(query))

    @cached_property
    def _test(self) -> FlexibleTest:
        return FlexibleTest(self.design, self.run)

    def _default(self, query: Query) -> Outcome:
        """The score test, with the whole table as one more look. At given lags, a full table needs no others."""
        table = self._table(query)
        pvalue = (
            table_pvalue(table, self._generator(query), self.estimator.n_permutations)
            if self._holds_the_null(query)
            else None
        )
        if pvalue is not None and table.supports_chi_squared and not self.design.scan.source:
            return g_test(table)
        (outcome,) = self._test.outcomes([query])
        if pvalue is None:
            return outcome
        log_pvalues = np.log(np.maximum([outcome.pvalue, pvalue], 1e-320))
        return outcome._replace(pvalue=float(np.exp(combined(log_pvalues, np.array([0.5, 0.5])))))

    def _holds_the_null(self, query: Query) -> bool:
        """Whether the table's states hold all that predicts the target: it has no background, and no longer memory."""
        design, price = self._test.design, np.log(self.design.n_rows)
        if design.evoked_removed and design.series.n_trials < MANY_TRIALS:
            return False  # too few to tell how fine the strata of time must be
        for channel, _ in query.target:
            longest = max((lag for other, lag in query.scope if other == channel), default=0)
            if design.signals.found[channel].fitted is not None:
                return False
            if design.depth and self._test.reaches.memory(channel, price) > longest:
                return False
        return True

    def resampled(self, query: Query, null: Null, draws: range) -> np.ndarray:
        """Plug-in values, less the bias of the data's own table."""

        def read(design: Design, columns: Columns) -> np.ndarray:
            alphabet = self._alphabet if design is self.design else Alphabet(design, self.estimator.bins)
            return alphabet.states(columns).tally().states.codes[:, None]

        table, size, deviances = self._table(query), max(_ROWS_AT_ONCE // self.design.n_rows, 8), []
        for first in self.run.each(range(0, len(draws), size), "surrogates"):
            rngs = null.generators(self.run, self.design, query, draws[first : first + size])
            pool, index = null.sources(self.design, query, rngs, read)
            deviances.append(with_other_sources(table, pool[:, 0], index))
        return self._in_nats(table, np.concatenate(deviances))

    def local(self, query: Query) -> np.ndarray:
        table = self._table(query)
        return table.log_ratios[table.cell_of_row] - self._bias(table) / (2 * table.n_rows)

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        table = self._table(query)
        return information_interval(table.log_ratios[table.cell_of_row], table.null_mean, level)

    def entropy(self, target: Columns, given: Columns) -> float:
        """With Miller and Madow's correction, unless `correction` is None."""
        strata = _strata(self._alphabet, Query.of((), target, given))
        before, after = (each.tally().counts for each in (strata, strata.join(self._alphabet.states(target))))
        bias = (len(after) - len(before)) / 2 if self.estimator.correction else 0
        return (sum_of_n_log_n(before) - sum_of_n_log_n(after) + bias) / self.design.n_rows

    def held_out_losses(self, queries: Sequence[Query], values: Sequence[float]) -> list[float]:
        return [self._loss(q.target, q.given) + self._loss(q.target, q.predictors) for q in queries]

    def _loss(self, target: Columns, given: Columns) -> float:
        """Each row is predicted by the counts of the others, with half a count added to each symbol."""
        strata, symbols = _strata(self._alphabet, Query.of((), target, given)), self._alphabet.states(target)
        before, after = (each.tally().counts for each in (strata, strata.join(symbols)))
        prior = len(symbols.tally().counts) / 2
        return float(before @ np.log(before - 1 + prior) - after @ np.log(after - 0.5)) / self.design.n_rows


def _table(alphabet: Alphabet, query: Query) -> Table:
    return Table(alphabet.states(query.source), alphabet.states(query.target), _strata(alphabet, query))


def _strata(alphabet: Alphabet, query: Query) -> States:
    """The states of what is given, of the time within the trial, and of the target's background."""
    given = alphabet.states(query.given)
    if phases := alphabet.phases(channel for channel, _ in query.scope.union(query.target)):
        given = given.join(phases)
    levels = strata(alphabet.design, [channel for channel, _ in query.target])
    return given if levels is None else given.join(States.of(levels))


def _each(test: Callable[[Query], Outcome], queries: Sequence[Query]) -> list[Outcome]:
    return list(map(test, queries))
