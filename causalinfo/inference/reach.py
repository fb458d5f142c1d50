"""How far back a test looks: into the target's own past, and over the source's lags."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from causalinfo.compiling import compiled
from causalinfo.core.design import Design
from causalinfo.core.query import Column, Columns, Query, lagged

_LONGEST_MEMORY = 256
_FIRST_TRY = 64
_MOST_COLUMNS = 2600  # of all channels together, which bounds the memory of a wide network
_ROWS_AN_OWN_LAG, _ROWS_A_SCANNED_LAG = 8, 10
_ROWS_SPENT = 1 / 6  # the share of the rows that short trials or gaps may lose
_ROWS_SPENT_IF_NEEDED, _NEEDED = 2 / 3, 0.01  # for own lags that each explain this share of the variance


class Reach(NamedTuple):
    """The longest lags: of the target, of the source and of the other channels. 0 means those of the query alone."""

    own: int
    source: int
    side: int

    def older(self, query: Query) -> Columns:
        """The conditions that the query lacks."""
        sources = {channel for channel, _ in query.source}
        side = sorted(self.widened(query.scope, query.target) - query.scope)
        return tuple(column for column in side if column[0] not in sources) + self.own_past(query)

    def own_past(self, query: Query) -> Columns:
        """The target's lags beyond those of the side, and beyond the query's."""
        own = lagged((channel for channel, _ in query.target), range(self.side + 1, self.own + 1))
        return tuple(column for column in own if column not in query.scope)

    def widened(self, scope: frozenset[Column], target: Columns) -> frozenset[Column]:
        """With all its channels, and the target's, out to the side's longest lag."""
        if not self.side:
            return scope
        return scope.union(lagged({channel for channel, _ in (*scope, *target)}, range(1, self.side + 1)))

    def scanned(self, source: Columns) -> Columns:
        """The source's columns and its further lags, in order of lag."""
        further = lagged({channel for channel, _ in source}, range(1, self.source + 1))
        return tuple(sorted({*source, *further}, key=lambda column: column[::-1]))


class Reaches:
    """Settles each query's reach from what its target remembers and what the rows allow."""

    def __init__(self, design: Design) -> None:
        self.design, self._memory = design, dict[tuple[int, float], int]()
        history, length = design.signals.history[design.rows], len(design.values)
        self._spared, dearly_spared = _lowest(history, _ROWS_SPENT, _ROWS_SPENT_IF_NEEDED)
        self._first = design.signals.time[
            design.signals.valid
        ].min()  # a background uses up the first samples
        briefly, at_most = _lowest(design.time - self._first, 1 / _ROWS_A_SCANNED_LAG, _ROWS_SPENT)
        affordable = _MOST_COLUMNS // design.series.n_channels
        widest = int(1.5 * np.sqrt(design.n_rows))  # each further lag costs a row, and a part of the level
        self._longest_own = min(dearly_spared, _LONGEST_MEMORY, affordable, length // _ROWS_AN_OWN_LAG)
        self._longest_scan = min(design.scan.source, affordable, widest, max(briefly, 2), at_most)

    def rows(self, reach: Reach) -> Design:
        """Any function of the source's past is fair evidence. So where gaps are many, they count as its mean."""
        design, whole = self.design, max(reach.own, reach.side, reach.source * (reach.source <= self._spared))
        design = design.deepened(whole) if whole > design.depth else design
        return (
            design.subset(design.time >= self._first + reach.source)
            if reach.source > design.depth
            else design
        )

    def applies(self, query: Query) -> bool:
        """Not to a question without lags, nor to a channel's link to itself."""
        return bool(self.design.depth) and query.source[0][0] != query.target[0][0]

    def of(self, query: Query) -> Reach:
        if not self.applies(query):
            return Reach(0, 0, 0)
        targets, sources = ({channel for channel, _ in block} for block in query[1::-1])
        width = self.design.signals.width
        spare = max(int(self.design.n_rows - self.design.n_means) - 2 * len(query.scope), 0) + 4
        scanned = min(
            self._longest_scan,
            spare
            // max(_ROWS_A_SCANNED_LAG * len(sources), _ROWS_A_SCANNED_LAG // 2 * sum(map(width, sources))),
        ) * any(lag for _, lag in query.source)
        # A source that echoes the target can hold what is too faint for the criterion to see.
        memory = max(map(self.memory, targets))
        wanted = memory + min(memory // 2, scanned)
        if wanted > self._spared:
            price = max(_NEEDED * self.design.n_rows, np.log(self.design.n_rows))
            wanted = max(self._spared, *(self.memory(channel, price) for channel in targets))
        own = min(wanted, self._longest_own, spare // (_ROWS_AN_OWN_LAG * sum(map(width, targets))))
        return Reach(own, scanned, min(self.design.scan.side, scanned))

    def memory(self, channel: int, price: float = 0) -> int:
        """The order of the channel's own autoregression, where a lag must earn its `price` in χ².

        By default, that is Hannan and Quinn's. Of many symbols, the one with the longest memory counts.
        """
        if (channel, price) not in self._memory:
            numbers = self.design.signals.numbers(channel)
            cost = (price or max(2 * np.log(np.log(len(numbers))), 2)) + 2 * np.log(numbers.shape[1])
            orders = (_burg_order(each, *self._stretches, self._longest_own, cost) for each in numbers.T)
            self._memory[channel, price] = max(orders)
        return self._memory[channel, price]

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each unbroken stretch of the whole series starts, and its length."""
        whole = self.design.at_depth(0)
        return whole.rows[whole.segments[:-1]], np.diff(whole.segments)


def _lowest(counts: np.ndarray, *shares: float) -> list[int]:
    return np.quantile(counts, shares, method="lower").tolist()


@compiled(fastmath={"reassoc", "contract"})
def _burg_order(
    values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, longest: int, price: float
) -> int:
    """Burg's recursion stays accurate on filtered data. It goes on while the latest half of the lags still help."""
    forward, backward = values.copy(), values.copy()
    best, gain, most, reflection = 0, 0.0, 0.0, 0.0
    for order in range(1, longest + 1):
        shared, total, count = 0.0, 1e-300, 0
        for start, length in zip(starts, lengths):  # noqa: B905 (numba has no `strict`)
            ahead, behind = forward[start + order - 1 : start + length], backward[start:]
            for i in range(len(ahead)):
                ahead[i], behind[i] = ahead[i] - reflection * behind[i], behind[i] - reflection * ahead[i]
            ahead = ahead[1:]
            for i in range(len(ahead)):
                shared += ahead[i] * behind[i]
                total += ahead[i] ** 2 + behind[i] ** 2
            count += len(ahead)
        reflection = 2 * shared / total
        gain -= count * np.log(max(1 - reflection**2, 1e-30)) + price
        if gain > most:
            best, most = order, gain
        if order >= max(_FIRST_TRY, 2 * best + 8):
            break
    return best
