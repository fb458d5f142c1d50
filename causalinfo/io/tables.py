"""A pandas table as a recording: which columns give the time and the trial, and which are channels."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.clock import Grid, clock_of, grid_of
from causalinfo.io.dates import parse_times, spells_time

Labels = str | Sequence[str] | None

_UNIT = r"[\W_]*(s|secs?|seconds?|[muµμn]s|msec|min|minutes|h|hours|days|utc)?\W*"
_TIME = re.compile(rf"(date[\W_]?time|time[\W_]?stamps?|times?|dates?){_UNIT}", re.IGNORECASE)
_PERHAPS_TIME = re.compile(
    rf"(t|sample|frame|index|year|month|week|day|hour|seconds?|ms|onset){_UNIT}|.*time.*|unnamed: 0",
    re.IGNORECASE,
)
_TRIAL = re.compile(r"(trial|epoch)s?[\W_]*(id|no|nr|num|number|index)?\W*", re.IGNORECASE)
_CALENDAR_PARTS = ("year", "quarter", "month", "day", "hour", "minute", "second")


def from_table(
    table: pd.DataFrame,
    *,
    time: str | None = None,
    trial: Labels = None,
    date_format: str | None = None,
    from_file: bool = False,
) -> Recording:
    """In a table `from_file`, the index numbers the file's rows, and any column that counts is a time."""
    if not from_file:
        table, time, trial = _index_as_columns(table)
    _require_shape(table)
    columns = {str(name): column for name, column in table.items()}
    labels = _take(columns, _trial_columns(columns) if trial is None else trial)
    trials = _trial_numbers(labels) if labels else np.zeros(len(table), dtype=int)
    stated = _take(columns, [] if time is None else [time])
    found = _take(columns, _time_columns(columns))
    counters = [name for name, column in columns.items() if from_file and _is_counter(column, trials)]
    found += _take(columns, counters)
    grid = _place([parse_times(column, date_format) for column in stated or found], trials)
    notes = tuple(f"{name!r} advances evenly, so it is a time and no channel." for name in counters)
    return _recording(columns, grid._replace(notes=notes + grid.notes))


def _require_shape(table: pd.DataFrame) -> None:
    size = f"{len(table)} rows of {table.shape[1]} columns"
    if table.empty:
        raise DataError(f"The table is empty: it has {size}.")
    if table.shape[1] > max(3 * len(table), 24) and all(
        str(name)[:1].isdigit() for name in table.columns[1:]
    ):
        raise DataError(
            f"The table has {size}, so it looks transposed. Give each channel a column, or read the file "
            "with dims='channel,time'."
        )
    for name in table.columns[table.columns.duplicated()]:
        raise DataError(f"Several columns are named {name!r}. Give each its own name.")


def _recording(columns: dict[str, pd.Series], grid: Grid) -> Recording:
    channels = {name: _spread(_values(column), grid) for name, column in columns.items()}
    unused = [name for name, values in channels.items() if _only_describes(values, grid.lengths)]
    notes = grid.notes + (f"Left out as empty, or as mere labels of rows or trials: {unused}.",) * bool(
        unused
    )
    names = [name for name in channels if name not in unused]
    return Recording([channels[name] for name in names], grid.lengths, names, grid.sfreq, grid.start, notes)


def _index_as_columns(table: pd.DataFrame) -> tuple[pd.DataFrame, str | None, list[str] | None]:
    """The table, and the columns for time and trial that its index gave."""
    index = table.index
    if index.nlevels > 1:
        names = [f"level {i}" if name is None else str(name) for i, name in enumerate(index.names)]
        levels = {name: pd.Series(index.get_level_values(i), name=name) for i, name in enumerate(names)}
        time = next((name for name in names if _is_time(levels[name])), names[-1])
        return table.reset_index(drop=True).assign(**levels), time, [name for name in names if name != time]
    if index.empty or (isinstance(index, pd.RangeIndex) and index.name is None):
        return table, None, None
    column = pd.Series(index, name="" if index.name is None else str(index.name))
    table = table.reset_index(drop=True)
    if _is_time(column) or _TRIAL.fullmatch(str(column.name)):
        return table.assign(**{str(column.name): column}), None, None
    # What is left of a plain index after rows were dropped shows where they were.
    if column.dtype.kind in "iuf" and column.is_monotonic_increasing and column.is_unique:
        return table.assign(**{"": column}), None, None
    return table, None, None


def require_columns(columns: Collection[str], names: Sequence[str]) -> None:
    for name in (name for name in names if name not in columns):
        raise DataError(f"There is no column {name!r}. The columns are {list(columns)}.")


def _take(columns: dict[str, pd.Series], names: str | Sequence[str]) -> list[pd.Series]:
    names = [names] if isinstance(names, str) else names
    require_columns(columns, names)
    return [columns.pop(name) for name in names]


def _trial_columns(columns: dict[str, pd.Series]) -> list[str]:
    return [
        name for name, each in columns.items() if _TRIAL.fullmatch(name) and 2 * each.nunique() <= len(each)
    ]


def _time_columns(columns: dict[str, pd.Series]) -> list[str]:
    parts = [name for name in columns if name.lower() in _CALENDAR_PARTS]
    dated = len(parts) > 1 and "year" in map(str.lower, parts)
    return [name for name, each in columns.items() if (dated and name in parts) or _is_time(each)]


def _is_time(column: pd.Series) -> bool:
    name = str(column.name)
    if column.dtype.kind in "iuf":
        if _TIME.fullmatch(name) or (not name and column.is_monotonic_increasing):
            return bool(column.notna().any())
        return bool(_PERHAPS_TIME.fullmatch(name)) and _advances_evenly(column, 0.35)
    first = column.iloc[:1000].dropna().iloc[:20]
    return len(first) > 0 and (bool(_TIME.fullmatch(name)) or 2 * sum(map(spells_time, first)) > len(first))


def _is_counter(column: pd.Series, trial: np.ndarray) -> bool:
    """Without a name to go by, a column must never turn back: a sawtooth may be a stimulus."""
    if column.dtype.kind not in "iuf":
        return False
    values = column.to_numpy(float)
    steps = np.diff(values)[np.diff(trial) == 0]
    if len(steps) < 4 or not ((steps >= 0).all() or (steps <= 0).all()):
        return False
    # Rounded times take steps of two sizes, and stay within one step of a line.
    size = abs(steps.mean())
    straight = len(steps) > 30 and np.ptp(np.cumsum(steps - steps.mean())) < size
    return (straight and len(np.unique((steps / size).round(3))) <= 2) or _advances_evenly(column, 1e-3)


def _advances_evenly(column: pd.Series, tolerance: float) -> bool:
    """Whether most steps are the same, to within a relative tolerance."""
    steps = np.diff(column.dropna().to_numpy(float))
    if len(steps) < 4 or not np.isfinite(steps).all():
        return False
    typical = np.quantile(steps, 0.5, method="lower")
    return bool(np.mean(np.abs(steps - typical) < tolerance * abs(typical)) >= 0.75)


def _place(times: list[pd.Series], trial: np.ndarray) -> Grid:
    if not times:
        return Grid(np.argsort(trial, kind="stable"), np.arange(len(trial)), np.bincount(trial).tolist())
    chosen = _finest(times, trial)
    timed = np.flatnonzero(chosen.notna())
    clock, trial = clock_of(chosen.iloc[timed]), trial[timed]
    restarts = np.r_[False, (clock.ticks[1:] == clock.ticks[0]) & (np.diff(clock.ticks) < 0)]
    if not trial.any() and restarts.any() and restarts.sum() == (np.diff(clock.ticks) <= 0).sum():
        trial = np.cumsum(restarts)
        clock = clock._replace(notes=(f"{clock.name!r} starts afresh, which makes {trial[-1] + 1} trials.",))
    grid = grid_of(clock, trial, chosen.index[timed])
    return grid._replace(order=timed[grid.order])


def _trial_numbers(labels: list[pd.Series]) -> np.ndarray:
    """A label that comes back later begins another trial, unless the trials are interleaved row by row."""
    for column in labels:
        for row in column.index[column.isna()]:
            raise DataError(f"The trial column {column.name!r} is empty in row {row}. Label every row.")
    label = pd.MultiIndex.from_arrays(labels).factorize()[0]
    run = np.cumsum(np.r_[0, np.diff(label) != 0])
    return run if 2 * run[-1] < len(run) else label


def _finest(times: list[pd.Series], trial: np.ndarray) -> pd.Series:
    """Of several time columns and their combinations, the one that best tells the rows apart."""
    if len(times) == 1:
        return times[0]
    candidates = [*times]
    dates, hours = ([each for each in times if each.dtype.kind == kind] for kind in "Mm")
    if dates and hours:
        candidates.append((dates[0].dt.normalize() + hours[0] % pd.Timedelta(days=1)).rename(dates[0].name))
    parts = {name: each for each in times if (name := str(each.name).lower()) in _CALENDAR_PARTS}
    if "year" in parts and len(parts) > 1 and all(each.dtype.kind in "iuf" for each in parts.values()):
        month = 3 * parts.pop("quarter") if "quarter" in parts else 1
        candidates.append(pd.to_datetime(pd.DataFrame({"month": month, "day": 1} | parts)).rename("date"))

    def merit(column: pd.Series) -> tuple[bool, bool]:
        distinct = not pd.MultiIndex.from_arrays([trial, column])[column.notna()].has_duplicates
        return distinct, column.dtype.kind in "Mm" or bool(_TIME.fullmatch(str(column.name)))

    return max(candidates, key=merit)


def _values(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(str).to_numpy(object)
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "biuf" else column.to_numpy()


def _spread(values: np.ndarray, grid: Grid) -> np.ndarray:
    """The values in their places, with NaN in the gaps."""
    spread = np.full(sum(grid.lengths), np.nan, dtype=np.result_type(values, float))
    spread[grid.positions] = values[grid.order]
    return spread


def _only_describes(values: np.ndarray, lengths: Sequence[int]) -> bool:
    """Whether a column is empty, or holds remarks, row names or each trial's condition, and is no signal."""
    present = ~pd.isna(values)
    known = values[present]
    if values.dtype == object and len(known) and isinstance(known[0], str):
        distinct = len(set(known))
        if distinct == 1 or distinct == len(known) > 20 or 10 * len(known) < len(values):
            return True
    changes = known[1:] != known[:-1]
    if len(lengths) == 1 or max(lengths) == 1 or not changes.any():
        return not len(known)
    trial = np.repeat(np.arange(len(lengths)), lengths)[present]
    return not changes[np.diff(trial) == 0].any()
