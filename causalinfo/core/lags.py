"""Which lags an analysis uses, or how it is to choose them."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from operator import length_hint
from typing import Literal, NamedTuple

from causalinfo.execution.memory import require_memory

CRITERIA = ("auto", "aic", "bic", "hq")


@dataclass(frozen=True, kw_only=True)
class Lags:
    """Choose the order from the data, up to `max`; by default the rows per regressor set that ceiling.

    `criterion` is "aic", "bic" or "hq" for the linear criteria, or "auto" for one that suits the estimator.
    """

    max: int | None = None
    criterion: str = "auto"

    def __post_init__(self) -> None:
        if self.max is not None:
            require_positive_integer("Lags.max", self.max)
        if self.criterion not in CRITERIA:
            raise ValueError(f"The criterion is {self.criterion!r}. It must be one of {CRITERIA}.")


LagsLike = int | Lags | Literal["auto"]


def is_automatic(lags: LagsLike) -> bool:
    return isinstance(lags, Lags) or (isinstance(lags, str) and lags == "auto")


class Lagging(NamedTuple):
    """The exact lags of each role."""

    source: tuple[int, ...]
    target: tuple[int, ...]
    given: tuple[int, ...]

    @classmethod
    def of(
        cls, order: int, source_lags: Iterable[int] | None = None, target_lags: Iterable[int] | None = None
    ) -> "Lagging":
        every = tuple(range(1, order + 1))
        source = every if source_lags is None else exact_lags("source_lags", source_lags)
        target = every if target_lags is None else exact_lags("target_lags", target_lags)
        if not source:
            raise ValueError("source_lags is empty. Name at least one lag.")
        return cls(source, target, every)


def exact_lags(name: str, lags: Iterable[int]) -> tuple[int, ...]:
    if not isinstance(lags, Iterable):
        raise ValueError(
            f"{name} is {lags!r}. It must list exact lags, such as [{lags!r}]; `lags` sets an order."
        )
    require_memory(100 * length_hint(lags), f"The list of {name}", "List fewer.")
    return tuple(sorted({require_positive_integer(f"A lag in {name}", lag) for lag in lags}))


def require_positive_integer(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} is {value!r}. It must be a whole number of 1 or more.")
    return int(value)
