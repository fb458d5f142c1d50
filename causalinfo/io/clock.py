"""From the times of a table's rows to a sampling rate and each row's place on an even grid."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError

_DAY = 86_400.0
_MONTH = 365.2425 / 12 * _DAY
_UNITS = {
    r"ms|msec|millis\w*": 1e-3,
    r"[uµμ]s|micros\w*": 1e-6,
    r"ns": 1e-9,
    r"min\w*": 60.0,
    r"h|hours": 3600.0,
    r"days": _DAY,
}
_COUNTERS = re.compile(
    r"(unnamed|level|sample|frame|index|row|step|volume|scan|bin)s?([\W_].*)?|", re.IGNORECASE
)
_UNIX_TIMES = 1e9, 4e9  # seconds from 1970 to 2001 and to 2096
_MOST_IRREGULAR = 0.02
_LONGEST_FILL = 1_000_000


class Clock(NamedTuple):
    """Each row's time in some `unit` of seconds, which is None where the rows are merely counted."""

    name: str
    ticks: np.ndarray
    unit: float | None
    notes: tuple[str, ...] = ()


class Grid(NamedTuple):
    """The row `order[i]` of the table is the sample `positions[i]`, with the trials end to end."""

    order: np.ndarray
    positions: np.ndarray
    lengths: list[int]
    sfreq: float | None = None
    start: float = 0.0
    notes: tuple[str, ...] = ()


def clock_of(times: pd.Series) -> Clock:
    """`times` holds numbers, durations or dates, with none missing."""
    name = str(times.name)
    if times.dtype.kind == "M":
        return _calendar(times, name)
    if times.dtype.kind == "m":
        return Clock(name, times.dt.total_seconds().to_numpy(), 1.0)
    ticks = times.to_numpy(float)
    if _COUNTERS.fullmatch(name) and (ticks % 1 == 0).all():
        return Clock(name, ticks, None)
    stated = (unit for word, unit in _UNITS.items() if re.search(rf"(^|[\W_])({word})\W*$", name.lower()))
    unix = [unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if _UNIX_TIMES[0] < ticks.min() * unit < _UNIX_TIMES[1]]
    return Clock(name, ticks - ticks.min() * bool(unix), [*stated, *unix, 1.0][0])


def _calendar(dates: pd.Series, name: str) -> Clock:
    """Months differ in length, and markets close at weekends. Neither makes a gap."""
    days = dates.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    if len(distinct := np.unique(days)) == dates.nunique() > 2:
        spacing = np.diff(distinct).astype(int)
        if np.median(spacing) > 28 and len(np.unique(distinct.astype("datetime64[M]"))) == len(distinct):
            months = days.astype("datetime64[M]").astype(float)
            return Clock(name, months - months.min(), _MONTH)
        if np.median(spacing) == 1 and (spacing == 3).sum() > 1 and np.is_busday(distinct).all():
            note = f"{name!r} holds weekdays only, so Monday is taken to follow Friday."
            return Clock(name, np.busday_count(distinct[0], days).astype(float), _DAY, (note,))
    return Clock(name, (dates - dates.min()).dt.total_seconds().to_numpy(), 1.0)


def grid_of(clock: Clock, trial: np.ndarray, rows: pd.Index) -> Grid:
    """`trial` numbers each row's trial from 0, and `rows` names the rows in messages."""
    order = np.lexsort((clock.ticks, trial))
    ticks, within = clock.ticks[order], np.diff(trial[order]) == 0
    if not within.any():
        return Grid(order, np.arange(len(order)), [1] * len(order))
    strides = np.ones(len(ticks), dtype=int)
    strides[1:][within], step = _strides(clock, np.diff(ticks)[within], rows[order[1:][within]])
    notes = clock.notes + _remarks(clock, strides, reordered=(np.diff(order)[within] < 0).any())
    firsts = np.flatnonzero(np.r_[True, ~within])
    lasts = np.r_[firsts[1:], len(ticks)] - 1
    shared = ticks[firsts].max() < ticks[lasts].min()  # the trials are timed from a common event
    late = np.rint((ticks[firsts] - ticks.min()) / step).astype(int) * shared
    strides[firsts] += late
    if strides.sum() > 10 * len(strides) + _LONGEST_FILL:
        strides = np.minimum(strides, 2)
        notes += ("The gaps are too long to keep, so the times after them are not those of the table.",)
    positions = np.cumsum(strides) - 1
    lengths = np.diff(positions[lasts], prepend=-1).tolist()
    if clock.unit is None:
        return Grid(order, positions, lengths, notes=notes)
    sfreq = float(f"{1 / (step * clock.unit):.10g}")
    return Grid(order, positions, lengths, sfreq, float(ticks.min() * clock.unit * shared), notes)


def _strides(clock: Clock, steps: np.ndarray, rows: pd.Index) -> tuple[np.ndarray, float]:
    """How many samples each step spans, and a sample's length. Rounding and jitter are allowed for."""
    for row in rows[steps == 0]:
        raise DataError(
            f"The time {clock.name!r} repeats in row {row}. If the table holds several trials or subjects, "
            "name their column with trial=NAME; otherwise remove the repeat, or write the times more finely."
        )
    typical = np.quantile(steps, 0.5, method="lower")
    single = steps[steps < 1.5 * typical]
    strides = np.maximum(np.rint(steps / single.mean()), 1).astype(int)
    error = np.abs(steps / single.mean() - strides)
    if np.mean(error > 0.49) > _MOST_IRREGULAR:
        raise DataError(
            f"The times in {clock.name!r} are not evenly spaced (see row {rows[error.argmax()]}), so a lag "
            "would have no fixed length. Resample the data, or leave the times out to take the rows as even."
        )
    # A whole number of hertz is meant if it fits as well as the rounded times can tell.
    whole = max(round(1 / (single.mean() * (clock.unit or 1))), 1) * (clock.unit or 1)
    fits = abs(single.sum() - len(single) / whole) <= np.ptp(single) and clock.unit
    return strides, 1 / whole if fits else float(single.mean())


def _remarks(clock: Clock, strides: np.ndarray, reordered: bool) -> tuple[str, ...]:
    found = [f"The rows were sorted by {clock.name!r}."] * int(reordered)
    if gaps := int((strides > 1).sum()):
        found.append(
            f"{repr(clock.name) if clock.name else 'The index'} skips {(strides - 1).sum():,} samples in "
            f"{gaps:,} gap{'s' * (gaps > 1)}. No lag window crosses a gap."
        )
    return tuple(found)
