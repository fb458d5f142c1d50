"""Products with the histories of sparse channels, at a cost set by the spikes and not by the bins.

A spike at sample s reaches the samples s, s + 1, ... s + span - 1, so every product is a sum of short
stretches of one vector. Nothing checks bounds: vectors must run `span` + PADDING samples past the last spike.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from causalinfo.compiling import compiled

LANES = 8
PADDING = 2 * LANES

_CACHED_SUMS = 2**18


class Events(NamedTuple):
    """The non-zero samples of some trains, merged in order of time."""

    time: np.ndarray
    train: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, times: Sequence[np.ndarray], sizes: Sequence[np.ndarray]) -> "Events":
        time = np.concatenate(times)
        train = np.repeat(np.arange(len(times), dtype=np.int32), [len(each) for each in times])
        order = np.argsort(time, kind="stable")
        return cls(time[order], train[order], np.concatenate(sizes)[order])


@intrinsic
def _add_lanes(typing: Any, into: Any, at: Any, values: Any, start: Any, factor: Any) -> Any:
    """into.flat[at : at + LANES] += factor * values.flat[start : start + LANES], as one vector operation.

    A compiled loop this short spends most of its time checking for overlap and for a remainder.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def pointer(position: int) -> Any:
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            return builder.bitcast(builder.gep(array.data, [arguments[position + 1]]), vector.as_pointer())

        factors = ir.Constant(vector, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        scaled = builder.fmul(factors, builder.load(pointer(2), align=8, typ=vector))
        builder.store(
            builder.fadd(builder.load(pointer(0), align=8, typ=vector), scaled), pointer(0), align=8
        )

    return numba.void(into, numba.int64, values, numba.int64, numba.float64), generate


@compiled()
def add_responses(events: Events, kernels: np.ndarray, total: np.ndarray) -> None:
    """Adds to `total` each train's convolution with its row of `kernels` (train, lag).

    It writes whole groups of LANES samples, since a read that overlaps the last write in part would stall.
    """
    n_trains, span = kernels.shape
    padded = np.zeros((n_trains, span + 3 * LANES))
    padded[:, LANES : LANES + span] = kernels
    for event in range(len(events.time)):
        time, size = events.time[event], events.size[event]
        early = time & (LANES - 1)
        first = events.train[event] * padded.shape[1] + LANES - early
        for lag in range(0, span + LANES - 1, LANES):
            _add_lanes(total, time - early + lag, padded, first + lag, size)


@compiled()
def triggered_sums(events: Events, signal: np.ndarray, n_trains: int, span: int) -> np.ndarray:
    """(train, lag): the sum of `signal` at each lag after the train's spikes."""
    sums = _aligned_rows(n_trains, span)
    for event in range(len(events.time)):
        time, row, size = events.time[event], events.train[event] * sums.shape[1], events.size[event]
        for lag in range(0, span, LANES):
            _add_lanes(sums, row + lag, signal, time + lag, size)
    return sums[:, :span]


@compiled()
def _aligned_rows(n_rows: int, span: int) -> np.ndarray:
    """Zeros, with rows padded to whole vectors that do not straddle cache lines."""
    width = -(-span // LANES) * LANES
    room = np.zeros(n_rows * width + LANES)
    first = -np.int64(room.ctypes.data // 8) % LANES
    return room[first : first + n_rows * width].reshape(n_rows, width)


@compiled()
def triggered_columns(
    events: Events, weight: np.ndarray, rows: tuple[np.ndarray, np.ndarray, np.ndarray], sums: np.ndarray
) -> None:
    """Fills `sums` (train, column, lag) with `triggered_sums` of `weight` times each column of a CSR matrix."""
    starts, columns, values = rows
    for event in range(len(events.time)):
        for lag in range(sums.shape[2]):
            time = events.time[event] + lag
            for entry in range(starts[time], starts[time + 1]):
                sums[events.train[event], columns[entry], lag] += (
                    events.size[event] * weight[time] * values[entry]
                )


def half_gram(events: Events, basis: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(train, regressor, train, regressor): with its transpose added, the weighted Gram matrix.

    `basis` is (train, lag, regressor). Trains are taken in groups whose sums fit in the processor's cache.
    """
    n_trains, span, n_regressors = basis.shape
    half = np.zeros((n_trains, n_regressors, n_trains, n_regressors))
    group = min(max(_CACHED_SUMS // (n_trains * span * (span + LANES)), 1), n_trains)
    by_lags = np.zeros((n_trains, span, span))
    for first in range(0, n_trains, group):  # not compiled, so that Ctrl-C is heard
        _fill_group(events, first, group, basis, weight, by_lags, half)
    return half


@compiled()
def _fill_group(
    events: Events,
    first: int,
    group: int,
    basis: np.ndarray,
    weight: np.ndarray,
    by_lags: np.ndarray,
    half: np.ndarray,
) -> None:
    n_trains, span, n_regressors = basis.shape
    sums = _pair_sums(events, first, group, weight, n_trains, span)
    for later in range(first, min(first + group, n_trains)):
        for earlier in range(n_trains):
            for gap in range(span):
                for lag in range(span - gap):
                    by_lags[earlier, lag + gap, lag] = sums[later - first, earlier, gap, lag]
        reduced = (by_lags.reshape(-1, span) @ basis[later]).reshape(n_trains, span, n_regressors)
        for earlier in range(n_trains):
            half[later, :, earlier, :] = reduced[earlier].T @ basis[earlier]


@compiled()
def _pair_sums(
    events: Events, first: int, group: int, weight: np.ndarray, n_trains: int, span: int
) -> np.ndarray:
    """(later, earlier, gap, lag): `weight` at each lag after a spike that follows another by `gap`.

    The later spike is of one of the `group` trains from `first` on.
    """
    sums = _aligned_rows(group * n_trains * span, span)
    times, trains, sizes = events
    width = sums.shape[1]
    for event in np.flatnonzero((trains >= first) & (trains < first + group)):
        time, later = times[event], (trains[event] - first) * n_trains
        size = sizes[event] / 2  # a spike's pair with itself is in both halves
        for back in range(event + 1):
            other = np.uint64(event - back)
            gap = time - times[other]
            if gap >= span:
                break
            row = ((later + trains[other]) * span + gap) * width
            for lag in range(0, span - gap, LANES):
                _add_lanes(sums, row + lag, weight, time + lag, size * sizes[other])
            size = sizes[event]
    return sums.reshape(group, n_trains, span, width)
