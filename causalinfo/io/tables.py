"""A table as a recording: which columns give the time and the trial, and which are channels.

Data frames and files both come this way.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.missing import require_no_codes, without_codes
from causalinfo.data.recording import Recording
from causalinfo.io import long, timing, wide
from causalinfo.io.cells import decimal_mark, parse_column
from causalinfo.io.clock import Grid, clock_of, grid_of
from causalinfo.io.dates import sample
from causalinfo.io.headers import joined_names
from causalinfo.io.long import Columns
from causalinfo.io.options import Options


def from_frame(frame: pd.DataFrame, options: Options) -> Recording:
    """The index counts as a column, as it does once the frame is saved."""
    index, rows = frame.index, pd.RangeIndex(len(frame))
    if frame.columns.nlevels > 1:
        names = joined_names([list(map(str, level)) for level in zip(*frame.columns, strict=True)])
        frame = frame.set_axis(names, axis=1)
    if index.name is None and index.equals(rows):
        return from_table(frame, options)
    table = frame.set_axis(rows).rename(columns=str)
    levels: list[str] = []
    for i, name in enumerate(index.names):
        name = str(name) if name is not None else f"level {i}" if index.nlevels > 1 else ""
        if name not in table:
            table.insert(len(levels), name, index.get_level_values(i))
            levels.append(name)
    if len(levels) > 1 and options.trial is None and not (options.series or options.dims):
        timed = [name for name in levels if timing.is_time(_plain(table[name])) or timing.calendar_part(name)]
        trial = [name for name in levels if name not in (timed or levels[-1:])]
        options = options._replace(trial=trial, time=options.time or (None if timed else levels[-1]))
    return from_table(table, options)


def from_table(table: pd.DataFrame, options: Options) -> Recording:
    """The index only numbers the rows, for messages and for `skip`."""
    if options.skip is not None:
        table = table[options.keeps(table.index.to_numpy())]
    columns, options = _named_columns(table, options)
    columns, options = wide.stacked(_typed(columns, options), options)
    n_rows = len(next(iter(columns.values())))
    options = _with_trials(columns, options)
    labels, keys = _take(columns, options.trial), _take(columns, options.series)
    group = _numbered(labels + keys, n_rows)
    candidates, notes = _take_times(columns, options, group)
    if options.mask is not None:
        columns = {name: column.mask(options.mask) for name, column in columns.items()}
    if keys:
        times = _finest(candidates, group) if candidates else keys[0].groupby(group).cumcount().rename("")
        columns, times, trial = long.pivoted(columns, keys, times, _numbered(labels, n_rows))
        grid = _place([times], trial, columns, options)
    else:
        grid = _place(candidates, _trials(group, candidates), columns, options)
    return _recording(columns, grid._replace(notes=notes + grid.notes), options)


def _named_columns(table: pd.DataFrame, options: Options) -> tuple[Columns, Options]:
    """Without margins, spare columns and those to ignore. Only the first column may be nameless."""
    found = [(re.sub(r"^Unnamed: \d+$", "", str(name).strip()), column) for name, column in table.items()]
    found = [(name, column) for name, column in found if name or column.notna().any()]
    if len(options.names) > len(found):
        raise DataError(f"Got {len(options.names)} names for {len(found)} columns. Give fewer.")
    names = [name or (f"column {i + 1}" if i else "") for i, (name, _) in enumerate(found)]
    names[: len(options.names)] = map(str.strip, options.names)
    ignore, series = listed_names(names, options.ignore), listed_names(names, options.series)
    trial = None if options.trial is None else listed_names(names, options.trial)
    # Recorders fill the slots that they do not use with one name and one value. pandas numbers such names.
    stems = [re.sub(r"(?<=\D)\.\d+$", "", name) for name in names]
    counts, columns = Counter(stems), {}
    for name, stem, (_, column) in zip(names, stems, found, strict=True):
        if name in ignore or (counts[stem] > 1 and column.nunique() < 2):
            continue
        if name in columns:
            raise DataError(
                f"Several columns are named {name!r}. Leave them out with ignore={name!r}, or name all columns "
                "afresh with names=."
            )
        columns[name] = column if column.name == name else column.rename(name)
    if not columns or not len(table):
        raise DataError(f"The table is empty: it has {len(table)} rows of {len(columns)} columns.")
    return columns, options._replace(trial=trial, series=series)


def listed_names(columns: Collection[str], stated: Sequence[str] | None) -> list[str]:
    """Names may be joined by commas, as on the command line."""
    names = [
        name
        for each in stated or ()
        for name in ([each] if each in columns else map(str.strip, str(each).split(",")))
    ]
    for name in (name for name in names if name not in columns):
        raise DataError(f"There is no column {name!r}. The columns are {list(columns)}.")
    return names


def _take(columns: Columns, names: Sequence[str] | None) -> list[pd.Series]:
    return [columns.pop(name) for name in listed_names(columns, names)]


def _plain(column: pd.Series) -> pd.Series:
    """With a NumPy dtype, unless it holds dates. Categories stay labels even if they are numbers."""
    if column.dtype == float:
        return column
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "biuf":
        return column.cat.rename_categories(str).astype(object)
    if column.dtype.kind in "biuf":
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name, copy=False)
    if column.dtype.kind in "cmM" and not isinstance(column.dtype, pd.ArrowDtype):
        return column
    inferred = column.astype(object).infer_objects()
    return inferred if inferred.dtype.kind in "iufmM" else column.astype(object)


def _typed(stored: Columns, options: Options) -> Columns:
    """Numbers that are written as text become numbers. In labels and symbols the two may mix."""
    columns = {name: _plain(column) for name, column in stored.items()}
    text = [
        name for name in columns if columns[name].dtype == object and not _is_label(stored[name], options)
    ]
    decimal = options.decimal or decimal_mark(cell for name in text for cell in sample(columns[name], 300))
    return columns | {name: parse_column(columns[name], decimal, options.missing) for name in text}


def _is_label(column: pd.Series, options: Options) -> bool:
    """Whether an option says so, or it has categories that are all numbers or all text."""
    stated = column.name in (*(options.trial or ()), *options.series)
    coded = column.dtype == "category" and "mixed" not in column.cat.categories.inferred_type
    return stated or coded or "symbol" in (options.kinds, options.declared.get(str(column.name)))


def _with_trials(columns: Columns, options: Options) -> Options:
    """With the trial columns that show by their names. A diary's days are trials, and its prompts the times."""
    free = {name: each for name, each in columns.items() if name not in (options.time, *options.declared)}
    named = [name for name in free if timing.is_trial(free[name])]
    trial = named if options.trial is None else options.trial
    if options.time is None and (diary := timing.day_and_prompt(free)):
        return options._replace(trial=list(dict.fromkeys([*trial, diary[0]])), time=diary[1])
    return options._replace(trial=trial)


def _take_times(
    columns: Columns, options: Options, group: np.ndarray
) -> tuple[list[pd.Series], tuple[str, ...]]:
    """Takes all that tells the time out of `columns`. Returns what may serve as the table's clock, and notes."""
    stated = _take(columns, [] if options.time is None else [options.time])
    free = {name: each for name, each in columns.items() if name not in options.declared}
    order = np.argsort(group, kind="stable")
    neighbours = np.array([order[:-1], order[1:]]).compress(np.diff(group[order]) == 0, axis=1)
    found = [each for each in free.values() if timing.is_time(each) or timing.is_counter(each, neighbours)]
    parts = timing.calendar_columns(free) if found or stated else {}
    taken = _take(columns, list(dict.fromkeys(str(each.name) for each in (*found, *parts.values()))))
    numbers = [str(each.name) for each in taken if each.name and each.dtype == float]
    numbers = [name for name in numbers if not timing.TIME.fullmatch(name)]
    notes = (f"Taken for times or counters, and not for channels: {numbers}.",) if numbers else ()
    return timing.candidate_times(stated or found, {} if stated else parts, options.date_format), notes


def _numbered(labels: list[pd.Series], n_rows: int) -> np.ndarray:
    for column in labels:
        for row in column.index[column.isna()]:
            raise DataError(f"The label column {column.name!r} is empty in row {row}. Label every row.")
    return pd.MultiIndex.from_arrays(labels).factorize()[0] if labels else np.zeros(n_rows, dtype=int)


def _trials(label: np.ndarray, candidates: list[pd.Series]) -> np.ndarray:
    """A label that comes back later begins another trial, unless the rows of the trials are mixed."""
    mixed = any(
        not each.dropna().is_unique and _are_distinct(each, label) for each in candidates if label.any()
    )
    run = np.cumsum(np.r_[0, np.diff(label) != 0])
    return label if mixed or 2 * run[-1] >= len(run) else run


def _are_distinct(times: pd.Series, trial: np.ndarray) -> bool:
    return times.is_unique or not pd.DataFrame({"trial": trial, "time": times}).dropna().duplicated().any()


def _finest(candidates: list[pd.Series], trial: np.ndarray) -> pd.Series:
    """The first clock that tells the rows apart, or else the one that comes closest. Counters are a last resort."""
    clocks = [each for each in candidates if timing.rank(each)] or candidates
    return max(clocks, key=lambda each: len(each) if _are_distinct(each, trial) else each.nunique())


def _place(candidates: list[pd.Series], trial: np.ndarray, columns: Columns, options: Options) -> Grid:
    if not candidates:
        return Grid(np.argsort(trial, kind="stable"), np.arange(len(trial)), np.bincount(trial).tolist())
    times = _finest(candidates, trial)
    numbers = [each.to_numpy() for each in columns.values() if each.dtype.kind == "f"]
    absent = [np.isnan(without_codes(values, options.missing)) for values in numbers]
    empty = np.all(absent, axis=0) if absent else np.zeros(len(times), dtype=bool)
    untimed = times.index[times.isna().to_numpy() & ~empty]
    if 2 * len(untimed) > np.sum(~empty):
        raise DataError(
            f"The time {times.name!r} is empty in most rows, such as row {untimed[0]}, as it is under merged "
            "cells. Fill it in every row, or name another column with time=NAME."
        )
    clock = clock_of(times, empty & (options.mask is None))
    if not _are_distinct(times, trial):
        ticks = pd.Series(clock.ticks).dropna()
        starts = ticks.diff() <= 0
        restarts = not trial.any() and (ticks[starts] == ticks.iloc[0]).all() and (ticks.diff() != 0).all()
        long.require_one_row_a_time(columns, times, trial, restarts)
        if restarts:
            trial = starts.reindex(range(len(trial)), fill_value=False).cumsum().to_numpy()
            note = f"{clock.name!r} starts afresh, which makes {trial[-1] + 1} trials."
            clock = clock._replace(notes=(*clock.notes, note))
    return grid_of(clock, trial, times.index, options.sfreq)


def _recording(columns: Columns, grid: Grid, options: Options) -> Recording:
    channels = {}
    for name, column in columns.items():
        values = column.to_numpy(object if column.dtype.kind in "mM" else None)
        values = grid.spread(without_codes(values, options.missing))
        if name in options.declared:
            channels[name] = values
        elif name and not _only_describes(values, grid):
            require_no_codes(values, name)
            channels[name] = values
    notes = grid.notes
    if unused := [name for name in columns if name and name not in channels]:
        notes += (f"Left out as empty, or as mere labels of rows or trials: {unused}.",)
    symbols = tuple(name for name, values in channels.items() if values.dtype == object)
    names, signals = list(channels), list(channels.values())
    return Recording(signals, grid.lengths, names, grid.sfreq, grid.start, notes, symbols=symbols)


def _only_describes(values: np.ndarray, grid: Grid) -> bool:
    """Whether a column is empty, or holds remarks, flags, row names or each trial's condition, and is no signal."""
    present, lengths = ~pd.isna(values), grid.lengths
    known = values[present]
    if values.dtype == object and len(known) and isinstance(known[0], str):
        distinct = len(set(known))
        if distinct == 1 or distinct == len(known) > 20 or 2 * len(known) < len(grid.order):
            return True
    if len(lengths) == 1 or max(lengths) == 1 or not (changes := known[1:] != known[:-1]).any():
        return not len(known)
    trial = np.repeat(np.arange(len(lengths)), lengths)[present]
    return not changes[np.diff(trial) == 0].any()
