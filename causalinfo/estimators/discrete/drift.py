"""Changes of frequency that a table has missed. If source and target both have them, they read as a link."""

from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
from scipy.special import fdtrc

from causalinfo.core.design import Design
from causalinfo.core.locking import may_be_locked
from causalinfo.estimators.discrete.states import States
from causalinfo.estimators.discrete.table import Table

_LEVEL = 0.05  # lenient, since source and target must both reach it at the same width
_STRICTER = 5  # over a recording, where any persistent source seems to change
_SYMBOLS_WATCHED = 4
_PIECES = 512  # of the recording
_SHORT, _LONG = 16, 1024  # rows of a stretch: never fewer, and so many that it costs no power
_FEW_STEPS = 8
_GROUPS_OF_TRIALS = 16
_FINER = 4  # than the finest change that shows

Changes = Callable[[np.ndarray], Iterator[tuple[int, float]]]
"""From a signal (row,) to widths, each with the p-value for no change between neighbours of that width."""


def stretches(design: Design, table: Table, *, in_time: bool) -> States | None:
    """(row,): parts of the recording, and of the trial, within which the frequencies hold still.

    `in_time` is False for a question without lags, whose rows may be in any order.
    """
    parts = []
    if in_time and (width := _shared_width(table, _over_recording)):
        parts.append(_cut(np.arange(table.n_rows), max(width // _FINER, _SHORT)))
    if may_be_locked(design) and (width := _shared_width(table, partial(_over_trial, design))):
        parts.append(_cut(design.time, max(width // _FINER, 1)))
    return reduce(States.join, parts) if parts else None


def _cut(position: np.ndarray, width: int) -> States:
    return States(position // width, int(position.max()) // width + 1)


def _shared_width(table: Table, changes: Changes) -> int | None:
    widths = _widths(table, table.target_states, changes)
    return min(widths & _widths(table, table.source_states, changes), default=None) if widths else None


def _widths(table: Table, states: States, changes: Changes) -> set[int]:
    """Those at which the frequency of one of the commonest states changes."""
    codes = np.argsort(-np.bincount(states.codes, table.counts), kind="stable")[:-1][:_SYMBOLS_WATCHED]
    signals = ((states.codes == code).astype(float)[table.cell_of_row] for code in codes)
    return {width for each in signals for width, pvalue in changes(each) if pvalue < _LEVEL / len(codes)}


def _over_recording(signal: np.ndarray) -> Iterator[tuple[int, float]]:
    """Wide steps are measured against narrower ones, so that mere persistence does not count."""
    size = max(len(signal) // _PIECES, 2)
    starts = np.arange(0, len(signal), size)
    steps = list(_steps(np.add.reduceat(signal, starts)[None], np.diff(starts, append=len(signal))[None]))
    for level, (width, energy, df) in enumerate(steps[3:], 3):
        if df <= _FEW_STEPS or size * width >= _FINER * _LONG:
            _, finer, finer_df = np.sum(steps[level - 3 : level - 1], axis=0)
            yield size * width, _STRICTER * _pvalue(energy, df, finer, finer_df)


def _over_trial(design: Design, signal: np.ndarray) -> Iterator[tuple[int, float]]:
    """Steps that trials share are measured against those that they do not. A few trials are enough."""
    shape = min(design.series.n_trials, _GROUPS_OF_TRIALS), int(design.time.max()) + 1
    place = design.trial % shape[0] * shape[1] + design.time
    sums, sizes = (np.bincount(place, each, shape[0] * shape[1]).reshape(shape) for each in (signal, None))
    pooled = _steps(sums.sum(axis=0)[None], sizes.sum(axis=0)[None])
    for (width, shared, df), (_, total, total_df) in zip(pooled, _steps(sums, sizes), strict=True):
        yield width, _pvalue(shared, df, total - shared, total_df - df)


def _pvalue(energy: float, df: float, noise: float, noise_df: float) -> float:
    if min(df, noise_df) < 1:
        return 1.0
    return float(fdtrc(df, noise_df, energy / df * noise_df / max(noise, 1e-6)))


def _steps(sums: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[int, float, int]]:
    """For widths 1, 2, 4, ... of (group, position): the sum of squares between neighbours, and its freedom."""
    width = 1
    while sums.shape[1] > 1:
        pairs = np.arange(0, sums.shape[1], 2)
        wider, wider_sizes = (np.add.reduceat(each, pairs, axis=1) for each in (sums, sizes))
        energy = (sums**2 / np.maximum(sizes, 1)).sum() - (wider**2 / np.maximum(wider_sizes, 1)).sum()
        yield width, max(float(energy), 0), int(np.count_nonzero(sizes) - np.count_nonzero(wider_sizes))
        sums, sizes, width = wider, wider_sizes, 2 * width
