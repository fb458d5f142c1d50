"""The lagged design: the only place where time is indexed."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from causalinfo.core.query import Column, Query
from causalinfo.core.signals import Signals, Standardized
from causalinfo.data.checks import require_one_rate
from causalinfo.data.errors import DataError

Selection = slice | np.ndarray
_ALL = slice(None)
_CHUNK_CELLS = 2**19


class Scan(NamedTuple):
    """The longest lags that the default test may add to a query's own. Both are 0 if the lags were given."""

    source: int = 0
    side: int = 0  # of the channels that it conditions on


_NO_SCAN = Scan()


class Design:
    """The rows of an analysis: samples whose `depth` predecessors are valid and in the same trial.

    `rows` holds their positions in the series, in ascending order. Columns are made on demand.
    """

    def __init__(
        self, signals: Signals, depth: int = 0, rows: np.ndarray | None = None, scan: Scan = _NO_SCAN
    ) -> None:
        self.scan = scan
        self.signals, self.series, self.depth = signals, signals.series, depth
        self.rows = np.flatnonzero(signals.history >= depth) if rows is None else rows

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_missing(self) -> int:
        """How many windows were left out for holding a masked or missing sample."""
        whole = np.maximum(self.series.lengths - self.depth, 0).sum()
        return int(whole - np.count_nonzero(self.signals.history >= self.depth))

    @property
    def evoked_removed(self) -> bool:
        return self.signals.evoked_removed

    @cached_property
    def n_means(self) -> float:
        """The degrees of freedom that centring has used: one for each time if the evoked response is removed."""
        return max(round(float(self.signals.leverage[self.rows].sum()), 6), 1) if self.evoked_removed else 1

    @cached_property
    def trial(self) -> np.ndarray:
        """(row,): each row's trial."""
        return self.signals.trial[self.rows]

    @cached_property
    def time(self) -> np.ndarray:
        """(row,): each row's position within its trial."""
        return self.signals.time[self.rows]

    @cached_property
    def condition(self) -> np.ndarray:
        """(row,): the number of each row's condition, among those that have an evoked response of their own."""
        return self.signals.condition[self.rows]

    @cached_property
    def segments(self) -> np.ndarray:
        """(segment + 1,): the edges, as row numbers, of the runs of consecutive samples of one trial."""
        breaks = np.flatnonzero((np.diff(self.rows) != 1) | (np.diff(self.trial) != 0)) + 1
        return np.concatenate(([0], breaks, [self.n_rows]))

    @property
    def values(self) -> np.ndarray:
        """(sample, channel): the whole series as `columns` hands it out, with 0 where it is not valid."""
        return self.signals.standardized.values

    @property
    def scale(self) -> np.ndarray:
        """(channel,): the size, in the data's units, of one unit of `columns`."""
        return self.signals.standardized.scale

    def columns(
        self, columns: Sequence[Column], rows: Selection = _ALL, dtype: DTypeLike = float
    ) -> np.ndarray:
        """(row, column), columns contiguous: each channel z-scored as a whole, less its background."""
        return _gather(self.values, columns, self.rows[rows], dtype)

    def raw(self, columns: Sequence[Column], rows: Selection = _ALL) -> np.ndarray:
        """(row, column), columns contiguous: the values as given, and symbols as codes from 0."""
        return _gather(self.series.values, columns, self.rows[rows])

    def numbers(self, columns: Sequence[Column], rows: Selection = _ALL) -> np.ndarray:
        """Like `columns`, with a channel of many symbols as the indicators of its commonest."""
        if all(len(self.series.labels[channel]) <= 2 for channel, _ in columns):
            return self.columns(columns, rows)
        return np.hstack([self.signals.numbers(channel)[self.rows[rows] - lag] for channel, lag in columns])

    def number_lags(self, columns: Sequence[Column]) -> tuple[int, ...]:
        """The lag of each of the `numbers`."""
        return tuple(lag for channel, lag in columns for _ in range(self.signals.width(channel)))

    def chunks(self, width: int) -> Iterator[slice]:
        """Slices of the rows, each small enough to hold `width` columns in a few megabytes."""
        size = max(_CHUNK_CELLS // max(width, 1), 1024)
        return (slice(first, first + size) for first in range(0, self.n_rows, size))

    def subset(self, rows: Selection) -> "Design":
        """Some of these rows, with the same standardisation."""
        return Design(self.signals, self.depth, self.rows[rows], self.scan)

    def at_depth(self, depth: int) -> "Design":
        """All the rows that the series has at another depth."""
        return Design(self.signals, depth, scan=self.scan)

    def deepened(self, depth: int) -> "Design":
        """Those of these rows that have a longer history."""
        return Design(self.signals, depth, self.rows[self.signals.history[self.rows] >= depth], self.scan)

    def for_test(self) -> "Design":
        """These rows as the default test sees them."""
        if (tested := self.signals.tested) is None:
            return self
        design = Design(tested, self.depth, self.rows, self.scan).deepened(self.depth)
        design.require_rows(2, "the default test, which takes out each trial's level,")
        return design

    def backwards(self) -> "Design":
        """The same windows with time running backwards, and so in the opposite order."""
        last = len(self.series.values) - 1
        signals = self.signals.taken(slice(None, None, -1), self.series.lengths[::-1])
        return Design(signals, self.depth, last - (self.rows[::-1] - self.depth), self.scan)

    def alone(self, trials: range) -> "Design":
        """The rows of these trials, in a series that holds no others."""
        lengths = self.series.lengths
        samples = slice(lengths[: trials.start].sum(), lengths[: trials.stop].sum())
        rows = self.rows[slice(*np.searchsorted(self.rows, [samples.start, samples.stop]))] - samples.start
        return Design(self.signals.taken(samples, lengths[trials]), self.depth, rows, self.scan)

    def extended(self, like: Sequence[int], raw: np.ndarray, values: np.ndarray) -> "Design":
        """These rows with surrogate channels appended, each of the kind and scale of a channel in `like`.

        `raw` and `values` are (sample, new channel), as `series.values` and `values` would hold them.
        """
        series, signals = self.series, self.signals.copy()
        signals.series = series.replace(
            values=np.concatenate([series.values.T, raw.T]).T,
            names=series.names + tuple(f"{series.names[c]} (surrogate {i})" for i, c in enumerate(like)),
            kinds=series.kinds + tuple(series.kinds[c] for c in like),
            labels=series.labels + tuple(series.labels[c] for c in like),
        )
        signals.found += tuple(signals.found[c] for c in like)
        joined = np.asfortranarray(np.concatenate([self.values.T, values.T]).T)
        signals.standardized = Standardized(joined, np.append(self.scale, self.scale[list(like)]))
        return Design(signals, self.depth, self.rows, self.scan)

    def names(self, columns: Iterable[Column]) -> tuple[str, ...]:
        """The names of the channels that these columns come from."""
        return tuple(dict.fromkeys(self.series.names[channel] for channel, _ in columns))

    def key(self, query: Query) -> tuple[object, ...]:
        """Stands for a query in the key of a random draw, whatever the order of the channels."""
        return tuple(sorted((self.series.names[c], lag) for c, lag in part) for part in query[:2])

    def require_rows(self, needed: int, purpose: str) -> None:
        if self.n_rows < needed:
            require_one_rate(self.series)
            missing = f", {self.n_missing} being masked or missing" if self.n_missing else ""
            raise DataError(
                f"Too few rows: {purpose} needs {needed}, and the data has {self.n_rows} at lag {self.depth}"
                f"{missing}. Use fewer lags or channels, or longer data."
            )


def _gather(
    values: np.ndarray, columns: Sequence[Column], rows: np.ndarray, dtype: DTypeLike = float
) -> np.ndarray:
    block = np.empty((len(rows), len(columns)), dtype, order="F")
    consecutive = len(rows) > 0 and bool((np.diff(rows) == 1).all())
    for position, (channel, lag) in enumerate(columns):
        block[:, position] = values[:, channel][
            slice(rows[0] - lag, rows[-1] + 1 - lag) if consecutive else rows - lag
        ]
    return block
