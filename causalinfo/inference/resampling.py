"""P-values from surrogates: counted, stopped early where the answer is plain, and extended by a fitted tail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from causalinfo.core import nulls
from causalinfo.core.lags import require_positive_integer
from causalinfo.core.protocol import Outcome, Prepared
from causalinfo.core.query import Query
from causalinfo.execution.memory import require_memory
from causalinfo.inference.innovations import Innovations

_NULLS: Sequence[type[nulls.Null]] = (
    nulls.Shift,
    nulls.Blocks,
    nulls.TrialSwap,
    nulls.LocalPermutation,
    nulls.IAAFT,
    Innovations,
)
METHODS = {null.name: null for null in _NULLS}
_SIZED = ("block", "local", "innovations")

_FIRST_DRAWS, _DRAWS_AT_ONCE = 16, 4096
_EXCEEDANCES_TO_STOP = 20  # which leaves p uncertain by about a fifth of itself
_EXCEEDANCES_TO_STOP_IN_A_FAMILY = 6
_LEAST_DRAWS_FOR_A_TAIL = 40
_TAIL_SHARE = 0.25
_MOST_IN_THE_TAIL = 50
_CLEAR_LINK = 1e-4  # after correction for the family


@dataclass(frozen=True)
class Surrogates:
    """A test against surrogates of the source.

    Parameters
    ----------
    method
        "shift", "block", "trial", "local", "iaaft", "innovations", or a function `(source, rng)` that takes
        a (time, channel) stretch of the source and returns one of the same shape.
    n_resamples
        How many surrogates to draw; with `early_stop`, how many at most.
    early_stop
        Stop once enough surrogates have reached the observed value (Besag and Clifford).
    size
        The rows in a block of "block", or in a cell of "local" and "innovations".
    """

    method: str | Callable[[np.ndarray, Generator], np.ndarray] = "shift"
    _: KW_ONLY
    n_resamples: int = 200
    early_stop: bool = False
    size: int | None = None

    def __post_init__(self) -> None:
        if not callable(self.method) and self.method not in tuple(METHODS):
            raise ValueError(
                f"The surrogates are {self.method!r}. Use one of {tuple(METHODS)}, or a function."
            )
        require_positive_integer("n_resamples", self.n_resamples)
        if self.size is None:
            return
        if self.method not in _SIZED:
            raise ValueError(f"size applies to the surrogates {_SIZED}, and these are {self.method!r}.")
        if require_positive_integer("size", self.size) == 1 and self.method != "block":
            raise ValueError("size is 1, and a cell of one row has nothing to trade. Use 2 or more.")

    def require_room(self, n_tests: int) -> None:
        """Each test keeps its draws."""
        n_bytes = 0 if self.early_stop else 8 * (n_tests + 1) * self.n_resamples
        require_memory(
            n_bytes, f"{self.n_resamples:,} surrogates", "Lower n_resamples, or set early_stop=True."
        )

    def null(self) -> nulls.Null:
        sized: dict[str, Any] = {} if self.size is None else {"size": self.size}
        return nulls.Custom(function=self.method) if callable(self.method) else METHODS[self.method](**sized)


def resample(prepared: Prepared, query: Query, test: Surrogates, family: int) -> Outcome:
    """`family` is the number of tests that will be corrected together.

    There no count could be small enough, so a statistic that no surrogate reaches gets its p-value from a tail.
    """
    method, tail = test.null(), family > 1
    observed, null = prepared.observed(query, method), np.empty(0)
    enough = _EXCEEDANCES_TO_STOP if family == 1 else _EXCEEDANCES_TO_STOP_IN_A_FAMILY
    for draws in _rounds(test):
        null = np.concatenate([null, *_in_parts(prepared, query, method, draws)])
        reached = np.flatnonzero(_reaches(null, observed))
        if test.early_stop and len(reached) >= enough:  # Besag and Clifford's p-value
            pvalue = enough / (int(reached[enough - 1]) + 1)
            break
        pvalue = (1 + len(reached)) / (1 + len(null))
        if tail and not len(reached):
            pvalue = min(pvalue, tail_probability(observed, null))
        if tail and pvalue * family < _CLEAR_LINK:
            break
    return Outcome(pvalue, method.name, observed, null=null)


def tail_probability(observed: float, null: np.ndarray) -> float:
    """The chance that one more draw exceeds `observed`, if the largest draws have an exponential tail.

    The tail's scale is integrated out, so its uncertainty is paid for. The result is exact for an
    exponential tail and too large for lighter ones, such as the normal and χ² with over two degrees of freedom.
    """
    distinct = np.unique(null)  # a shift drawn twice says nothing new
    if len(distinct) < _LEAST_DRAWS_FOR_A_TAIL:
        return 1.0
    count = min(int(_TAIL_SHARE * len(distinct)), _MOST_IN_THE_TAIL)
    threshold = distinct[-count - 1]
    excess = (distinct[-count:] - threshold).sum()
    return float((count + 1) / (len(distinct) + 1) * (1 + max(observed - threshold, 0) / excess) ** -count)


def _reaches(null: np.ndarray, observed: float) -> np.ndarray:
    """Ties count, even through rounding, and so does a draw that failed."""
    return ~(null < observed - (1e-12 * abs(observed) if np.isfinite(observed) else 0))


def _in_parts(prepared: Prepared, query: Query, null: nulls.Null, draws: range) -> Iterator[np.ndarray]:
    """So that an estimator's memory does not grow with the draws."""
    for first in prepared.run.each(range(0, len(draws), _DRAWS_AT_ONCE), "surrogates"):
        yield prepared.resampled(query, null, draws[first : first + _DRAWS_AT_ONCE])


def _rounds(test: Surrogates) -> Iterator[range]:
    """The draws in doubling rounds, or all at once."""
    start, stop = 0, _FIRST_DRAWS if test.early_stop else test.n_resamples
    while start < test.n_resamples:
        yield range(start, min(stop, test.n_resamples))
        start, stop = stop, 2 * stop
