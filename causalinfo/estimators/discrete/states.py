"""The joint state of several columns, as one integer for each row."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.background.locking import Locking, may_be_locked
from causalinfo.compiling import compiled
from causalinfo.core.design import Design
from causalinfo.core.query import Column
from causalinfo.data.kinds import is_whole

Bins = int | tuple[float, ...] | None

_LARGEST_CODE = 2**62
_ROWS_PER_LABEL = 8


class States(NamedTuple):
    """Codes from 0 up to, but not including, `size`."""

    codes: np.ndarray
    size: int

    @classmethod
    def of(cls, codes: np.ndarray) -> "States":
        return cls(codes.astype(np.int64), int(codes.max()) + 1)

    def join(self, other: "States") -> "States":
        if self.size * other.size > _LARGEST_CODE:
            return self.tally().states.join(other.tally().states)
        return States(self.codes * other.size + other.codes, self.size * other.size)

    def take(self, rows: np.ndarray) -> "States":
        return States(self.codes[rows], self.size)

    def tally(self) -> "Tally":
        codes, size = self
        if size > max(4 * len(codes), 4096):
            import pandas as pd

            codes, distinct = pd.factorize(codes)
            size = len(distinct)
        renumbered, counts, firsts = _tally(codes, size)
        return Tally(States(renumbered, len(counts)), counts, firsts)


class Tally(NamedTuple):
    """The states that occur, numbered in order of appearance, so that nothing depends on the labels."""

    states: States
    counts: np.ndarray
    firsts: np.ndarray  # the row at which each appears


@compiled()
def _tally(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    number, most = np.full(size, -1, np.int32), min(size, len(codes))
    renumbered, counts, firsts = (
        np.empty(len(codes), np.int64),
        np.zeros(most, np.int64),
        np.empty(most, np.int64),
    )
    seen = 0
    for row, code in enumerate(codes):
        if number[code] < 0:
            number[code], firsts[seen] = seen, row
            seen += 1
        renumbered[row] = number[code]
        counts[number[code]] += 1
    return renumbered, counts[:seen], firsts[:seen]


class Alphabet:
    """A design's channels as symbols. `bins` is for continuous channels: a number of quantiles, or edges."""

    def __init__(self, design: Design, bins: Bins) -> None:
        self.design, self.bins = design, bins
        self._channels: dict[int, States] = {}
        self._locking = Locking(design.signals)

    def channel(self, channel: int) -> States:
        """(sample,), with 0 where a sample is not valid."""
        if channel not in self._channels:
            self._channels[channel] = self._encode(channel)
        return self._channels[channel]

    def _encode(self, channel: int) -> States:
        series, valid = self.design.series, self.design.signals.valid
        values = series.values[:, channel]
        if not valid.all():
            values = np.where(valid, values, values[valid.argmax()])
        if series.kinds[channel] == "continuous" and self.bins:
            if isinstance(self.bins, int):
                values = np.searchsorted(
                    np.quantile(values[valid], np.arange(1, self.bins) / self.bins), values
                )
            else:
                values = np.digitize(values, self.bins)
        low, high = values.min(), values.max()
        if high - low >= len(values) or not is_whole(values[:16]):
            distinct, codes = np.unique(values, return_inverse=True)
            return States(codes.astype(np.int32), len(distinct))
        return States((values - low if low else values).astype(np.int32), int(high - low) + 1)

    def states(self, columns: Sequence[Column]) -> States:
        """(row,)."""
        rows = self.design.rows
        joint = States(np.zeros(len(rows), np.int64), 1)
        for channel, lag in columns:
            codes, size = self.channel(channel)
            if joint.size * size > _LARGEST_CODE:
                joint = joint.tally().states
            _append(joint.codes, size, codes, rows, lag)
            joint = States(joint.codes, joint.size * size)
        return joint

    def phases(self, channels: Iterable[int]) -> States | None:
        """(row,): stretches of the trial so short that what trials share is constant in them, if they share any."""
        if not may_be_locked(self.design) or not (scale := self._locking.finest(channels)):
            return None
        phase = self.design.time // max(scale // 4, 1)
        return States.of(phase).join(States.of(self.design.condition))


@compiled()
def _append(joint: np.ndarray, size: int, codes: np.ndarray, rows: np.ndarray, lag: int) -> None:
    for row in range(len(joint)):
        joint[row] = joint[row] * size + codes[np.uint64(rows[row] - lag)]


def could_be_labels(values: np.ndarray) -> bool:
    """Whole numbers, of which each occurs often enough not to be a measurement stored as an integer."""
    if not is_whole(values):
        return False
    most = max(len(values) // _ROWS_PER_LABEL, 32)
    return bool(np.nanmax(values) - np.nanmin(values) < most or len(np.unique(values)) <= most)
