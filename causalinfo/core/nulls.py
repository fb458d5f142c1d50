"""Surrogates: the source as it might have been without the link."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from causalinfo.core.design import Design
from causalinfo.core.query import Columns, Query
from causalinfo.core.signals import Signals
from causalinfo.data.errors import DataError
from causalinfo.execution.run import Run

Reader = Callable[[Design, Columns], np.ndarray]
Shuffler = Callable[[Generator], np.ndarray]

_IAAFT_ROUNDS = 100


class Sources(NamedTuple):
    """The source block of several draws: that of one draw is `pool[picks[draw]]`."""

    pool: np.ndarray  # (entry, column)
    picks: np.ndarray  # (draw, row)


@dataclass(frozen=True, kw_only=True)
class Null(ABC):
    """With `shared`, a draw is the same for every query, as a maximum statistic needs."""

    name: ClassVar[str]
    shared: bool = False

    def generator(self, run: Run, design: Design, query: Query, draw: int) -> Generator:
        return self.generators(run, design, query, [draw])[0]

    def generators(self, run: Run, design: Design, query: Query, draws: Sequence[int]) -> list[Generator]:
        key = () if self.shared else design.key(query)
        return [run.generator(self.name, key, draw) for draw in draws]

    @abstractmethod
    def surrogate(self, design: Design, query: Query, rng: Generator) -> tuple[Design, Query]:
        """A design with the surrogate as further channels, and the query with them as its source."""

    def sources(
        self, design: Design, query: Query, rngs: Sequence[Generator], read: Reader = Design.columns
    ) -> Sources:
        """Just the source's columns, for estimators that keep the rest of their work between draws."""
        drawn = (self.surrogate(design, query, rng) for rng in rngs)
        pool = np.concatenate([read(extended, moved.source) for extended, moved in drawn])
        return Sources(pool, np.arange(len(pool)).reshape(len(rngs), -1))


class Reordering(Null):
    """A null that moves samples and changes none.

    `surrogate` moves the samples of the source's channels. `sources` moves whole rows by the same rule, which
    differs only in that no row's lags straddle a seam.
    """

    @abstractmethod
    def shuffler(self, trial: np.ndarray, time: np.ndarray) -> Shuffler:
        """A function that draws an order for samples with these trials and times."""

    def surrogate(self, design: Design, query: Query, rng: Generator) -> tuple[Design, Query]:
        signals, channels = design.signals, _channels(query)
        valid, taken = np.flatnonzero(signals.valid), np.arange(len(signals.valid))
        taken[valid] = valid[self.shuffler(signals.trial[valid], signals.time[valid])(rng)]
        cells = np.ix_(taken, np.array(channels))
        return _with_channels(design, query, design.series.values[cells], design.values[cells])

    def sources(
        self, design: Design, query: Query, rngs: Sequence[Generator], read: Reader = Design.columns
    ) -> Sources:
        return Sources(read(design, query.source), orders(self.shuffler(design.trial, design.time), rngs))


@dataclass(frozen=True, kw_only=True)
class Shift(Reordering):
    """The source, rotated in time by at least a twentieth of its length."""

    name = "shift"

    def shuffler(self, trial: np.ndarray, time: np.ndarray) -> Shuffler:
        size = len(time)
        twice = np.tile(np.arange(size, dtype=np.int32), 2)
        return lambda rng: twice[rng.integers(size // 20 + 1, size - size // 20) :][:size]


@dataclass(frozen=True, kw_only=True)
class Blocks(Reordering):
    """Blocks of `size` samples in random order; by default the size is the root of the number of rows."""

    name = "block"
    size: int | None = None

    def shuffler(self, trial: np.ndarray, time: np.ndarray) -> Shuffler:
        size = len(time)
        length = self.size or math.isqrt(size)
        if 3 * length > size:
            raise DataError(f"{size} rows hold fewer than three blocks of {length}. Use shorter blocks.")

        def shuffle(rng: Generator) -> np.ndarray:
            order = (rng.permutation(-(-size // length))[:, None] * length + np.arange(length)).ravel()
            return order[order < size]

        return shuffle


@dataclass(frozen=True, kw_only=True)
class TrialSwap(Reordering):
    """Each trial gets the source of a random trial, at the same times."""

    name = "trial"

    def shuffler(self, trial: np.ndarray, time: np.ndarray) -> Shuffler:
        if (trial == trial[0]).all():
            raise DataError("Trial surrogates need several trials, and there is one. Use 'shift'.")
        n_trials, by_time = trial.max() + 1, np.lexsort((trial, time))

        def shuffle(rng: Generator) -> np.ndarray:
            order = np.empty_like(by_time)  # at each time, among the trials that reach it
            order[by_time] = np.argsort(time * n_trials + rng.permutation(n_trials)[trial])
            return order

        return shuffle


@dataclass(frozen=True, kw_only=True)
class LocalPermutation(Null):
    """Rows trade sources within k-d cells of at most `size` rows that are alike in what is given."""

    name = "local"
    size: int = 8

    def surrogate(self, design: Design, query: Query, rng: Generator) -> tuple[Design, Query]:
        order = self.shuffler(design.columns(query.given))(rng)
        return with_columns(
            design, query, design.raw(query.source)[order], design.columns(query.source)[order]
        )

    def sources(
        self, design: Design, query: Query, rngs: Sequence[Generator], read: Reader = Design.columns
    ) -> Sources:
        return Sources(read(design, query.source), orders(self.shuffler(design.columns(query.given)), rngs))

    def shuffler(self, given: np.ndarray) -> Shuffler:
        """A function that draws an order for the rows of `given`, (row, column)."""
        cell = _cells(given, self.size)
        by_cell = np.argsort(cell, kind="stable")

        def shuffle(rng: Generator) -> np.ndarray:
            order = np.empty_like(by_cell)
            order[by_cell] = np.argsort(cell + rng.random(len(cell)))
            return order

        return shuffle


@dataclass(frozen=True, kw_only=True)
class IAAFT(Null):
    """The source's own values, reordered to have its spectra and cross-spectra with random phases."""

    name = "iaaft"

    def surrogate(self, design: Design, query: Query, rng: Generator) -> tuple[Design, Query]:
        raw, values = (each[:, _channels(query)] for each in (design.series.values, design.values))
        for stretch in _stretches(design):
            order = _iaaft_order(values[stretch], rng)
            raw[stretch], values[stretch] = (np.take_along_axis(a[stretch], order, 0) for a in (raw, values))
        return _with_channels(design, query, raw, values)


@dataclass(frozen=True, kw_only=True)
class Custom(Null):
    """`function(source, rng)`, called on each unbroken (time, channel) stretch of the source as given."""

    name = "custom surrogates"
    function: Callable[[np.ndarray, Generator], np.ndarray]

    def surrogate(self, design: Design, query: Query, rng: Generator) -> tuple[Design, Query]:
        source = design.series.take(_channels(query))
        raw = np.array(source.values)
        for stretch in _stretches(design):
            made, shape = np.asarray(self.function(raw[stretch].copy(), rng), dtype=float), raw[stretch].shape
            if made.shape != shape or not np.isfinite(made).all():
                raise ValueError(
                    f"The surrogate function returned an array of shape {made.shape}. It must return finite "
                    f"values in the (time, channel) shape of its input, {shape}."
                )
            raw[stretch] = made
        signals = Signals(source.replace(values=raw), "remove" if design.evoked_removed else "keep")
        return _with_channels(design, query, raw, signals.standardized.values)


def orders(shuffle: Shuffler, rngs: Sequence[Generator]) -> np.ndarray:
    """(draw, row): one order for each generator."""
    return np.array([shuffle(rng) for rng in rngs], dtype=np.int32)


def with_columns(design: Design, query: Query, raw: np.ndarray, values: np.ndarray) -> tuple[Design, Query]:
    """For surrogates that are no time series: each (row, column) of the source becomes its own channel."""
    channels = [channel for channel, _ in query.source]
    new_raw, new_values = design.series.values[:, channels], design.values[:, channels]
    for position, (_, lag) in enumerate(query.source):
        new_raw[design.rows - lag, position] = raw[:, position]
        new_values[design.rows - lag, position] = values[:, position]
    moved = [(design.series.n_channels + position, lag) for position, (_, lag) in enumerate(query.source)]
    return design.extended(channels, new_raw, new_values), Query.of(moved, query.target, query.given)


def _with_channels(design: Design, query: Query, raw: np.ndarray, values: np.ndarray) -> tuple[Design, Query]:
    channels = _channels(query)
    moved = [(design.series.n_channels + channels.index(channel), lag) for channel, lag in query.source]
    return design.extended(channels, raw, values), Query.of(moved, query.target, query.given)


def _channels(query: Query) -> list[int]:
    return list(dict.fromkeys(channel for channel, _ in query.source))


def _stretches(design: Design) -> Iterator[slice]:
    """The runs of valid samples within one trial."""
    whole = design.at_depth(0)
    for first, last in zip(whole.segments[:-1], whole.segments[1:] - 1, strict=True):
        yield slice(whole.rows[first], whole.rows[last] + 1)


def _cells(points: np.ndarray, size: int) -> np.ndarray:
    """(row,): each row's leaf in a k-d tree. Equal rows share one, however many they are."""
    from scipy.spatial import cKDTree

    cell = np.zeros(len(points), dtype=np.intp)
    nodes = [cKDTree(points, leafsize=size).tree] if points.shape[1] else []
    while nodes:
        if (node := nodes.pop()).lesser is None:
            cell[node.indices] = node.start_idx
        else:
            nodes += [node.lesser, node.greater]
    return cell


def _iaaft_order(values: np.ndarray, rng: Generator) -> np.ndarray:
    """Schreiber and Schmitz's iteration. All channels turn by one phase, which keeps their cross-spectra."""
    spectrum, ascending = np.fft.rfft(values, axis=0), np.argsort(values, axis=0)
    order = np.tile(rng.permutation(len(values))[:, None], values.shape[1])
    for _ in range(_IAAFT_ROUNDS):
        current = np.fft.rfft(np.take_along_axis(values, order, 0), axis=0)
        turn = np.exp(1j * np.angle((current * spectrum.conj()).sum(axis=1, keepdims=True)))
        ranking, previous = (
            np.argsort(np.fft.irfft(spectrum * turn, len(values), axis=0), axis=0),
            order.copy(),
        )
        np.put_along_axis(order, ranking, ascending, 0)
        if np.array_equal(order, previous):
            break
    return order
