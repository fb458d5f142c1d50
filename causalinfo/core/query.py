"""The one question that every estimator answers."""

from collections.abc import Iterable
from typing import NamedTuple

Column = tuple[int, int]  # channel, lag
Columns = tuple[Column, ...]


class Query(NamedTuple):
    """I(source; target | given), in nats. The target's columns are all at lag 0.

    `scope` holds the source and the conditioning columns, and may hold the target too. The queries of a
    network share one scope object, so they take no room and grouping them by full model costs nothing.
    """

    source: Columns
    target: Columns
    scope: frozenset[Column]

    @classmethod
    def of(cls, source: Iterable[Column], target: Iterable[Column], given: Iterable[Column] = ()) -> "Query":
        source = tuple(source)
        return cls(source, tuple(target), frozenset((*source, *given)))

    @property
    def given(self) -> Columns:
        return tuple(sorted(self.scope.difference(self.source, self.target)))

    @property
    def predictors(self) -> Columns:
        """The inputs of the full model: source and given together."""
        return tuple(sorted(self.scope.difference(self.target)))

    def chain(self) -> list["Query"]:
        """Queries with one target column each, whose values add up to this one's (the chain rule)."""
        if len(self.target) == 1:
            return [self]
        given = self.given
        return [
            Query.of(self.source, [column], given + self.target[:i]) for i, column in enumerate(self.target)
        ]


def lagged(channels: Iterable[int], lags: Iterable[int]) -> Columns:
    """Each channel at each lag, channel by channel."""
    lags = tuple(lags)
    return tuple((channel, lag) for channel in channels for lag in lags)


def present(channels: Iterable[int]) -> Columns:
    return lagged(channels, [0])
