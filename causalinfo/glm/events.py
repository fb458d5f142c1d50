"""Products with the histories of sparse channels, at a cost set by the spikes and not by the bins.

A spike at sample s reaches the samples s, s + 1, ... s + width - 1, so every product is a sum of short
stretches of one vector. `width` is a multiple of LANES, and vectors end in `width` samples of padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

LANES = 8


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


@numba.njit(cache=True, nogil=True)
def add_responses(events: Events, kernels: np.ndarray, total: np.ndarray) -> None:
    """Adds to `total` each train's convolution with its row of `kernels` (train, lag)."""
    width = kernels.shape[1]
    for event in range(len(events.time)):
        time, row, size = events.time[event], events.train[event] * width, events.size[event]
        for lag in range(0, width, LANES):
            _add_lanes(total, time + lag, kernels, row + lag, size)


@numba.njit(cache=True, nogil=True)
def triggered_sums(events: Events, signal: np.ndarray, n_trains: int, width: int) -> np.ndarray:
    """(train, lag): the sum of `signal` at each lag after the train's spikes."""
    sums = np.zeros((n_trains, width))
    for event in range(len(events.time)):
        time, row, size = events.time[event], events.train[event] * width, events.size[event]
        for lag in range(0, width, LANES):
            _add_lanes(sums, row + lag, signal, time + lag, size)
    return sums


@numba.njit(cache=True, nogil=True)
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


@numba.njit(cache=True, nogil=True)
def half_gram(events: Events, by_train: np.ndarray, basis: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(train, regressor, train, regressor): with its transpose added, the weighted Gram matrix.

    `basis` is (train, lag, regressor), and `by_train` sorts the events by train and then by time.
    """
    n_trains, width, n_regressors = basis.shape
    half = np.zeros((n_trains, n_regressors, n_trains, n_regressors))
    edges = np.searchsorted(events.train[by_train], np.arange(n_trains + 1))
    by_lags = np.zeros((width, width))
    for later in range(n_trains):
        sums = _pair_sums(events, by_train[edges[later] : edges[later + 1]], weight, n_trains, width)
        for earlier in range(n_trains):
            for gap in range(width):
                for lag in range(width - gap):
                    by_lags[lag, lag + gap] = sums[earlier, gap, lag]
            half[later, :, earlier, :] = basis[later].T @ by_lags @ basis[earlier]
    return half


@numba.njit(cache=True, nogil=True)
def _pair_sums(
    events: Events, chosen: np.ndarray, weight: np.ndarray, n_trains: int, width: int
) -> np.ndarray:
    """(train, gap, lag): `weight` at each lag after a chosen event that follows one of `train` by `gap`."""
    sums = np.zeros((n_trains, width, width))
    for event in chosen:
        time, share = events.time[event], 0.5  # an event's pair with itself is in both halves
        for other in range(event, -1, -1):
            gap = time - events.time[other]
            if gap >= width:
                break
            row, size = (events.train[other] * width + gap) * width, events.size[event] * events.size[other]
            for lag in range(0, width - gap, LANES):
                _add_lanes(sums, row + lag, weight, time + lag, share * size)
            share = 1.0
    return sums
