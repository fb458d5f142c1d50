"""From the times of a table's rows to a sampling rate and each row's place on an even grid."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.units import DAY, MONTH, YEAR, seconds_in
from causalinfo.io.timing import are_years

_UNIX_TIMES = 1e9, 4e9  # seconds from 1970 to 2001 and to 2096
_DAY_NUMBERS = 10_000, 80_000  # 1927 and 2119, as spreadsheets count days
_LONGEST_HOLIDAY = 6  # working days, as at the Chinese New Year
_LONGEST_FILL = 1_000_000


class Clock(NamedTuple):
    """Each row's time in some `unit` of seconds, which is None where the rows are merely counted."""

    name: str
    ticks: np.ndarray  # NaN for a row to leave out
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

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The values in their places, with NaN in the gaps."""
        dtype = object if values.dtype.kind in "SU" else np.result_type(values, float)
        spread = np.full(sum(self.lengths), np.nan, dtype)
        spread[self.positions] = values[self.order]
        return spread


def clock_of(times: pd.Series, empty: np.ndarray | bool = False) -> Clock:
    """`times` holds numbers, durations or dates. `empty` marks the rows that hold no value."""
    name = str(times.name)
    if times.dtype.kind == "M":
        return _calendar(times, empty)
    if times.dtype.kind == "m":
        return Clock(name, times.dt.total_seconds().to_numpy(), 1.0)
    ticks, first, unit = times.to_numpy(float), times.min(), seconds_in(name)
    for row in times.index[np.isinf(ticks)]:
        raise DataError(f"The time {name!r} is infinite in row {row}. Correct or remove that row.")
    unix = [each for each in (1.0, 1e-3, 1e-6, 1e-9) if _UNIX_TIMES[0] < first * each < _UNIX_TIMES[1]]
    if unix:
        return Clock(name, ticks - first, unit or unix[0])
    timed = re.search("time|onset|^t$", name.lower())
    # A time from 1700 to 2100 may also be in seconds, if its steps are finer than months.
    may_be_seconds = timed and times.nunique() > 12 * (times.max() - first + 1)
    if unit == YEAR or (name and not unit and are_years(times) and not may_be_seconds):
        return Clock(name, ticks - first, YEAR)
    if (
        re.search("date|^day|^week|^month|^quarter|^period", name.lower())
        and _DAY_NUMBERS[0] < first < _DAY_NUMBERS[1]
    ):
        return _calendar(pd.to_datetime(times, unit="D", origin="1899-12-30").dt.round("ms"), empty)
    return Clock(name, ticks, unit or (1.0 if timed or (times % 1).any() else None))


def _calendar(dates: pd.Series, empty: np.ndarray | bool) -> Clock:
    """Months differ in length, and markets close for weekends and holidays. Neither makes a gap."""
    name, days = str(dates.name), dates.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    if len(distinct := np.unique(days[dates.notna()])) == dates.nunique() > 2:
        spacing = np.median(np.diff(distinct).astype(int))
        if spacing > 28 and len(np.unique(distinct.astype("datetime64[M]"))) == len(distinct):
            months = np.where(dates.notna(), days.astype("datetime64[M]").astype(float), np.nan)
            return Clock(name, months - np.nanmin(months), MONTH)
        by_weekday = np.bincount(pd.DatetimeIndex(distinct).day_of_week, minlength=7)
        is_open = 4 * by_weekday > by_weekday.max()
        if spacing == 1 and by_weekday.max() > 2 and not is_open.all():
            distinct = np.unique(days[dates.notna() & ~np.asarray(empty)])
            steps = np.busday_count(distinct[:-1], distinct[1:], weekmask=is_open.tolist())
            counted = np.cumsum(np.r_[0, np.where(steps > _LONGEST_HOLIDAY + 1, steps, 1)])
            note = f"{name!r} holds working days, which are taken to follow one another over weekends and holidays."
            return Clock(name, pd.Series(counted, distinct).reindex(days).to_numpy(float), DAY, (note,))
    return Clock(name, (dates - dates.min()).dt.total_seconds().to_numpy(), 1.0)


def grid_of(clock: Clock, trial: np.ndarray, rows: pd.Index, sfreq: float | None = None) -> Grid:
    """`trial` numbers each row's trial, and `rows` names the rows in messages. `sfreq` is a stated rate."""
    order = np.lexsort((clock.ticks, trial))
    order = order[~np.isnan(clock.ticks[order])]
    ticks, within = clock.ticks[order], np.diff(trial[order]) == 0
    if not within.any():
        return Grid(order, np.arange(len(order)), [1] * len(order))
    steps, strides = np.diff(ticks)[within], np.ones(len(ticks), dtype=int)
    # A counter skips often where rows were dropped. Times are jittered, so their smallest steps mislead.
    typical = np.quantile(steps, 0.5 if clock.unit else 0.1, method="lower")
    single = steps[steps <= 1.49 * typical]
    step = single.mean() or 1.0
    fault = _fault(clock, steps / step, step, rows[order[1:][within]])
    if sfreq and (fault or _come_in_packets(steps.mean(), step, sfreq * (clock.unit or 0))):
        return grid_of(_row_by_row(clock, steps), trial, rows)
    if fault:
        raise DataError(f"{fault} To take the rows as even, state their rate with sfreq=HERTZ.")
    strides[1:][within] = np.maximum(np.rint(steps / step), 1)
    notes = clock.notes + _remarks(clock, strides, reordered=(np.diff(order)[within] < 0).any())
    firsts = np.flatnonzero(np.r_[True, ~within])
    lasts = np.r_[firsts[1:], len(ticks)] - 1
    shared = ticks[firsts].max() < ticks[lasts].min()  # the trials are timed from a common event
    strides[firsts] += np.rint((ticks[firsts] - ticks.min()) / step).astype(int) * shared
    if strides.sum() > 10 * len(strides) + _LONGEST_FILL:
        strides = np.minimum(strides, 2)
        notes += ("The gaps are too long to keep, so the times after them are not those of the table.",)
    positions = np.cumsum(strides) - 1
    lengths = np.diff(positions[lasts], prepend=-1).tolist()
    if clock.unit is None:
        return Grid(order, positions, lengths, notes=notes)
    rate = _rate(single * clock.unit)
    return Grid(order, positions, lengths, rate, float(ticks.min() * clock.unit * shared), notes)


def _fault(clock: Clock, steps: np.ndarray, step: float, rows: pd.Index) -> str | None:
    """Why the times fit no even grid. Their `steps` are given in samples, each of `step` ticks."""
    name = clock.name
    if (steps == 0).any():
        return (
            f"The time {name!r} repeats in row {rows[steps.argmin()]}. Remove the repeat, or, if the table holds "
            "several trials or subjects, name their column with trial=NAME."
        )
    if clock.unit and step * clock.unit < 1e-3 and np.mean(steps > 200) > 0.02:
        return f"The times in {name!r} come in bursts, as when a recorder stamps each packet on its arrival."
    errors = np.where(steps < 4, steps - np.maximum(np.rint(steps), 1), 0)  # a pause may have any length
    # Errors of rounding and jitter cancel from step to step, where those of uneven steps add up.
    drift, errors = np.abs(np.convolve(errors, np.ones(8))), np.abs(errors)
    if np.mean(errors > 0.49) > 0.02 or np.median(errors) > 0.25 or np.mean(drift > 0.5) > 0.1:
        return (
            f"The times in {name!r} are not evenly spaced (see row {rows[errors.argmax()]}), so a lag would "
            "have no fixed length. Resample the data."
        )
    return None


def _come_in_packets(mean_step: float, usual_step: float, samples_a_tick: float) -> bool:
    """Whether the stamps keep the stated rate in the long run, but not from row to row."""
    return abs(mean_step * samples_a_tick - 1) < 0.1 < abs(usual_step * samples_a_tick - 1)


def _row_by_row(clock: Clock, steps: np.ndarray) -> Clock:
    """Counts the rows. The stamps only tell the direction of time, and where the recording paused."""
    jumps = np.nan_to_num(np.diff(clock.ticks, prepend=np.nan))
    pauses = np.abs(jumps) > max(5 * np.quantile(steps, 0.99), 1 / (clock.unit or 1))
    direction = -1 if (jumps < 0).sum() > (jumps > 0).sum() else 1
    note = f"The stated rate overrules the times in {clock.name!r}."
    return Clock(clock.name, direction * np.cumsum(1.0 + pauses), None, (note,))


def _rate(steps: np.ndarray) -> float:
    """In hertz. A whole number a second, day or year is meant if it fits as well as rounded times can tell."""
    for span in (1.0, DAY, YEAR):
        whole = round(span / steps.mean())
        if whole and abs(steps.sum() - len(steps) * span / whole) <= np.ptp(steps):
            return float(f"{whole / span:.10g}")
    return float(f"{1 / steps.mean():.10g}")


def _remarks(clock: Clock, strides: np.ndarray, reordered: bool) -> tuple[str, ...]:
    found = [f"The rows were sorted by {clock.name!r}."] if reordered else []
    if gaps := int((strides > 1).sum()):
        found.append(
            f"{repr(clock.name) if clock.name else 'The index'} skips {(strides - 1).sum():,} samples in "
            f"{gaps:,} gap{'s' * (gaps > 1)}. No lag window crosses a gap."
        )
    return tuple(found)
