"""From a design's columns to a model matrix."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from causalinfo.core.design import Design, Selection
from causalinfo.estimators.glm.events import PADDING, Events
from causalinfo.estimators.glm.matrix import Histories, Matrix
from causalinfo.execution.memory import require_memory

SPARSE_BELOW = 0.12  # the share of non-zero samples below which spike by spike beats writing columns out
_LONGEST_SPARSE_LAG = 512

BasisOf = Callable[[np.ndarray], np.ndarray]


class Term(NamedTuple):
    """Lags of one channel that enter or leave a model together."""

    channel: int
    lags: tuple[int, ...]


class Train(NamedTuple):
    """A channel, or for symbols the indicator of one of them."""

    channel: int
    symbol: int | None = None


class Timeline:
    """A design's rows and the samples that they look back on, end to end, then padding."""

    def __init__(self, design: Design) -> None:
        self.design = design
        steps = np.minimum(np.diff(design.rows, prepend=-1), design.depth + 1)
        self.rows = np.cumsum(steps) - 1
        self.size = int(self.rows[-1]) + 1 + design.depth + PADDING
        self._samples = np.repeat(design.rows - self.rows, steps) + np.arange(self.rows[-1] + 1)
        self.is_row = np.zeros(self.size, dtype=bool)
        self.is_row[self.rows] = True
        self.gaps = np.flatnonzero(~self.is_row)
        self._spikes: dict[Train, tuple[np.ndarray, np.ndarray] | None] = {}
        self._means: dict[Train, float] = {}

    def trains(self, channel: int) -> list[Train]:
        labels = self.design.series.labels[channel]
        return [Train(channel, symbol) for symbol in range(1, len(labels))] or [Train(channel)]

    def signal(self, train: Train) -> np.ndarray:
        """(sample,): counts as they are, and a continuous channel as the design hands it out."""
        return np.pad(self.at(train, slice(None)), (0, self.size - len(self._samples)))

    def at(self, train: Train, samples: Selection) -> np.ndarray:
        """The signal at some samples before the padding."""
        design = self.design
        values = design.values if design.series.kinds[train.channel] == "continuous" else design.series.values
        own = values[:, train.channel][self._samples[samples]]
        return own if train.symbol is None else (own == train.symbol).astype(float)

    def mean(self, train: Train) -> float:
        if train not in self._means:
            self._means[train] = float(self.at(train, self.rows).mean())
        return self._means[train]

    def along(self, values: np.ndarray) -> np.ndarray:
        """From the samples of the series to those of the timeline."""
        signal = np.zeros(self.size)
        signal[: len(self._samples)] = values[self._samples]
        return signal

    def response(self, channel: int) -> np.ndarray:
        response = self.signal(Train(channel))
        response[self.gaps] = 0
        return response

    def spikes(self, train: Train) -> tuple[np.ndarray, np.ndarray] | None:
        """The times and sizes of a sparse train's non-zero samples; None for any other."""
        if train not in self._spikes:
            signal = self.signal(train)
            times = np.flatnonzero(signal != 0)
            sparse = len(times) < SPARSE_BELOW * len(self._samples)
            counted = self.design.series.kinds[train.channel] != "continuous"
            self._spikes[train] = (times, signal[times]) if sparse and counted else None
        return self._spikes[train]

    def spread(self, columns: csr_array) -> csr_array:
        """From (row, column) to (sample, column)."""
        starts = columns.indptr[np.concatenate(([0], np.cumsum(self.is_row)))]
        return csr_array((columns.data, columns.indices, starts), (self.size, columns.shape[1]))


class Block(NamedTuple):
    """One train's regressors."""

    train: Train
    basis: np.ndarray  # (lag from 0, regressor)
    columns: np.ndarray  # (regressor,): their places in the matrix
    unit: float  # of the regressors, in the data's units
    sparse: bool


class Layout:
    """The matrix that holds some terms, and the place of each in it."""

    def __init__(
        self, timeline: Timeline, terms: Sequence[Term], basis_of: BasisOf, baseline: csr_array | None
    ) -> None:
        self.timeline = timeline
        self._bases, self._within = _channel_bases(terms, basis_of)
        trains = [train for channel in self._bases for train in timeline.trains(channel)]
        reach = min(_LONGEST_SPARSE_LAG, 32 + 4 * max(len(term.lags) for term in terms))
        sparse = [
            t for t in trains if len(self._bases[t.channel]) <= reach and timeline.spikes(t) is not None
        ]
        dense = [train for train in trains if train not in sparse]
        self.blocks: dict[int, list[Block]] = {channel: [] for channel in self._bases}
        self._require_memory(dense, sparse)
        written, units = self._written_out(dense)
        curves = None if baseline is None else timeline.spread(baseline)
        self.matrix = Matrix(timeline.is_row, written, curves, self._histories(sparse))
        self._place(dense, units, self.matrix.of_dense.start, sparse=False)
        self._place(sparse, [1.0] * len(sparse), self.matrix.of_histories.start, sparse=True)

    def _width(self, trains: Iterable[Train]) -> int:
        return sum(self._bases[train.channel].shape[1] for train in trains)

    def _require_memory(self, dense: list[Train], sparse: list[Train]) -> None:
        width = self._width(dense + sparse)
        n_bytes = 16 * self._width(dense) * self.timeline.size + 64 * width**2
        require_memory(n_bytes, f"A GLM of {width} regressors", "Use fewer channels or basis functions.")

    def _written_out(self, trains: list[Train]) -> tuple[np.ndarray, list[float]]:
        timeline = self.timeline
        written, units = np.zeros((self._width(trains), timeline.size)), []
        columns = iter(written)
        for train in trains:
            signal = timeline.signal(train)
            units.append(float(signal[timeline.rows].std()) or 1.0)
            signal = (signal - signal[timeline.rows].mean()) / units[-1]
            for weights in self._bases[train.channel].T:
                first, last = np.flatnonzero(weights)[[0, -1]]
                next(columns)[first:] = np.convolve(signal, weights[first : last + 1])[
                    : timeline.size - first
                ]
            if timeline.design.series.kinds[train.channel] == "continuous":
                units[-1] *= timeline.design.scale[train.channel]
        return written, units

    def _histories(self, trains: list[Train]) -> Histories | None:
        if not trains:
            return None
        times, sizes = zip(*filter(None, map(self.timeline.spikes, trains)), strict=True)
        return Histories(Events.of(times, sizes), [self._bases[train.channel] for train in trains])

    def _place(self, trains: list[Train], units: list[float], first: int, *, sparse: bool) -> None:
        for train, unit in zip(trains, units, strict=True):
            basis = self._bases[train.channel]
            self.blocks[train.channel].append(
                Block(train, basis, first + np.arange(basis.shape[1]), unit, sparse)
            )
            first += basis.shape[1]

    def mask(self, terms: Iterable[Term]) -> np.ndarray:
        """(column,): whether each belongs to one of these terms."""
        mask = np.zeros(self.matrix.n_columns, dtype=bool)
        for term in terms:
            for block in self.blocks[term.channel]:
                mask[block.columns[self._within[term]]] = True
        return mask

    def with_present(self, channels: frozenset[int]) -> np.ndarray:
        """(column,): all but the terms at lag 0 of the other channels."""
        wanted = np.zeros(self.timeline.design.series.n_channels + 1, dtype=bool)
        wanted[[*channels, -1]] = True
        return wanted[self._present_of]

    @cached_property
    def _present_of(self) -> np.ndarray:
        """(column,): the channel whose present each holds, or −1."""
        channels = np.full(self.matrix.n_columns, -1)
        for term in self._within:
            if term.lags == (0,):
                channels[self.mask([term])] = term.channel
        return channels


def _channel_bases(
    terms: Sequence[Term], basis_of: BasisOf
) -> tuple[dict[int, np.ndarray], dict[Term, slice]]:
    """Each channel's basis (lag from 0, regressor), and each term's regressors in it."""
    bases: dict[int, np.ndarray] = {}
    within = {}
    for term in terms:
        own, before = basis_of(np.array(term.lags)), bases.get(term.channel, np.zeros((0, 0)))
        within[term] = slice(before.shape[1], before.shape[1] + own.shape[1])
        joined = np.zeros((max(len(before), term.lags[-1] + 1), within[term].stop))
        joined[: len(before), : before.shape[1]] = before
        joined[list(term.lags), within[term]] = own
        bases[term.channel] = joined
    return bases, within
