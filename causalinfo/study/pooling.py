"""The conditions or groups of a contrast, pooled into one series whose units can be permuted."""

from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.signals import Signals
from causalinfo.data.checks import remarks
from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries, as_series

Unit = Literal["trial", "subject"]

# Estimates are biased by an amount that depends on the rows, so what is compared must have about as many.
_ROWS_TOLERANCE = 1.05
_FEWEST_UNITS = 3


class Pool(NamedTuple):
    signals: Signals
    counts: tuple[int, ...]  # the units on each side
    pieces: list[list[range]]  # for each recording, the trials of each of its pieces
    n_first: int  # the recordings on the first side
    notes: tuple[str, ...]


def unit_of(data: Any) -> Unit:
    """A list is of trials if its items are plain (time, channel) tables, and otherwise of subjects."""
    is_list = isinstance(data, list | tuple) and len(data) > 0
    return "subject" if is_list and len(getattr(data[0], "shape", ())) != 2 else "trial"


def open_sides(sides: Sequence[Any], unit: Unit, paired: bool) -> list[list[TimeSeries]]:
    """Each side's recordings, with the channels of all in one order."""
    if unit not in ("trial", "subject"):
        raise ValueError(f"unit is {unit!r}. It must be 'trial' or 'subject'.")
    if unit == "trial" and len(sides) == 1:
        raise ValueError(
            "Trials are compared between two conditions. For one group, give a list of subjects."
        )
    opened = [[as_series(each) for each in (side if unit == "subject" else [side])] for side in sides]
    counts = [len(side) if unit == "subject" else side[0].n_trials for side in opened]
    if min(counts) < _FEWEST_UNITS:
        raise DataError(
            f"A contrast permutes {unit}s, and needs at least {_FEWEST_UNITS} on each side; got {counts}. "
            "Cut a continuous recording into epochs, or give a list with one recording for each subject."
        )
    if paired and len(set(counts)) > 1:
        raise DataError(f"paired=True needs as many {unit}s on each side, in the same order; got {counts}.")
    names = opened[0][0].names
    for series in (series for side in opened for series in side):
        if unshared := set(series.names) ^ set(names):
            raise DataError(
                f"Channel {min(unshared)!r} is not in every recording. Pick the channels that all share."
            )
    return [[series if series.names == names else series.pick(names) for series in side] for side in opened]


def pool_trials(first: TimeSeries, second: TimeSeries, cleaned: Callable[[TimeSeries], Signals]) -> Pool:
    signals = Signals.joined([cleaned(first), cleaned(second)])
    notes = remarks(first) + remarks(second)
    pieces = [[range(first.n_trials)], [range(first.n_trials, signals.series.n_trials)]]
    return Pool(signals, (first.n_trials, second.n_trials), pieces, 1, notes)


def with_equal_trials(design: Design, n_first: int) -> Design:
    """Where one condition's trials hold more rows than the other's, only the first part of each."""
    rows = np.bincount(design.trial, minlength=design.series.n_trials)
    typical = np.where(np.arange(len(rows)) < n_first, rows[:n_first].mean(), rows[n_first:].mean())
    if not typical.min():
        design.subset(slice(0)).require_rows(2, "each condition")
    if typical.max() <= _ROWS_TOLERANCE * typical.min():
        return design
    rank = np.arange(design.n_rows) - (np.cumsum(rows) - rows)[design.trial]
    return design.subset(rank < np.round(rows * typical.min() / typical)[design.trial])


def pool_subjects(sides: Sequence[Sequence[TimeSeries]], cleaned: Callable[[TimeSeries], Signals]) -> Pool:
    """Between two sides, each subject is cut into pieces as large as the smallest subject."""
    subjects = [subject for side in sides for subject in side]
    smallest = min(map(_size, subjects))
    pieces = [_pieces(subject, smallest) if len(sides) == 2 else [subject] for subject in subjects]
    flat = [piece for each in pieces for piece in each]
    spans = (
        range(*edges) for edges in pairwise(np.cumsum([0, *(piece.n_trials for piece in flat)]).tolist())
    )
    notes = [note for subject in subjects for note in remarks(subject)]
    if len(flat) > len(subjects):
        notes.append(
            "Recordings differ in size, so each one's value is a mean over pieces as large as the smallest."
        )
    signals = Signals.joined([cleaned(piece) for piece in flat])
    return Pool(
        signals,
        tuple(map(len, sides)),
        [list(islice(spans, len(each))) for each in pieces],
        len(sides[0]),
        tuple(notes),
    )


def _size(series: TimeSeries) -> int:
    return int(np.count_nonzero(~series.mask))


def _pieces(series: TimeSeries, size: int) -> list[TimeSeries]:
    """Evenly spaced and overlapping, so that all the data is used: runs of trials, or of samples in one trial."""
    if (ratio := _size(series) / max(size, 1)) <= _ROWS_TOLERANCE:
        return [series]
    whole = series.n_trials if series.n_trials > 1 else len(series.values)
    length = max(round(whole / ratio), 1)
    runs = [
        slice(first, first + length)
        for first in np.linspace(0, whole - length, int(np.ceil(ratio)), dtype=int)
    ]
    if series.n_trials > 1:
        return [series.trials(run) for run in runs]
    return [series.replace(values=series.values[run], lengths=np.array([length])) for run in runs]
