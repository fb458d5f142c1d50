"""A table as a recording: which columns give the time and the trial, and which are channels.

Data frames and files both come this way.
"""

import re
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
    names = joined_names([frame.columns.get_level_values(i).map(str) for i in range(frame.columns.nlevels)])
    index, table = frame.index, frame.set_axis(names, axis=1).reset_index(drop=True)
    if index.name is None and index.equals(table.index):
        return from_table(table, options)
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
    """The index only names the rows in messages."""
    table, options = _with_names(table, options)
    table, options = wide.stacked(_typed(table, options), options)
    columns: Columns = dict(table.items())
    options = _with_trials(columns, options)
    labels, keys = _take(columns, options.trial), _take(columns, options.series)
    group = _numbered(labels + keys, len(table))
    candidates, notes = _take_times(columns, options, group)
    columns = {name: _blanked(column, options) for name, column in columns.items()}
    if keys:
        times = _finest(candidates, group) if candidates else keys[0].groupby(group).cumcount().rename("")
        columns, times, trial = long.pivoted(columns, keys, times, _numbered(labels, len(table)))
        grid = _place([times], trial, columns, options)
    else:
        grid = _place(candidates, _trials(group, candidates), columns, options)
    return _recording(columns, grid._replace(notes=notes + grid.notes), options)


def _with_names(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Without margins, spare columns and those to ignore. Only the first column may be nameless."""
    if table.empty:
        raise DataError(f"The table is empty: it has {len(table)} rows of {table.shape[1]} columns.")
    names = [re.sub(r"^Unnamed: \d+$", "", str(name).strip()) for name in table.columns]
    kept = [i for i, name in enumerate(names) if name or table.iloc[:, i].notna().any()]
    names = [name or ("" if [i] == kept[:1] else f"column {i + 1}") for i, name in enumerate(names)]
    trial, series, ignore = (
        listed_names(names, each) for each in (options.trial, options.series, options.ignore)
    )
    # Recorders fill the slots that they do not use with one name and one value. pandas numbers such names.
    stems = pd.Index([re.sub(r"(?<=\D)\.\d+$", "", name) for name in names]).duplicated(keep=False)
    kept = [i for i in kept if names[i] not in ignore and not (stems[i] and table.iloc[:, i].nunique() < 2)]
    table = table.set_axis(names, axis=1).iloc[:, kept]
    for name in table.columns[table.columns.duplicated()]:
        raise DataError(
            f"Several columns are named {name!r}. Rename them, or leave them out with ignore={name!r}."
        )
    return table, options._replace(trial=None if options.trial is None else trial, series=series)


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
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    if column.dtype.kind in "cmM" and not isinstance(column.dtype, pd.ArrowDtype):
        return column
    inferred = column.astype(object).infer_objects()
    return inferred if inferred.dtype.kind in "iufmM" else column.astype(object)


def _typed(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Numbers that are written as text become numbers. In labels and symbols the two may mix."""
    columns = {name: _plain(column) for name, column in table.items()}
    labels = [*(options.trial or ()), *options.series, *_symbols(table, options)]
    text = [name for name, column in columns.items() if column.dtype.kind == "O" and name not in labels]
    decimal = options.decimal or decimal_mark(cell for name in text for cell in sample(columns[name], 300))
    columns |= {name: parse_column(columns[name], decimal, options.missing) for name in text}
    return pd.DataFrame(columns, copy=False)


def _symbols(table: pd.DataFrame, options: Options) -> list[str]:
    """The columns that are declared symbols, or whose categories are all numbers or all text."""
    categories = {
        name: dtype.categories for name, dtype in table.dtypes.items() if hasattr(dtype, "categories")
    }
    coded = [name for name, each in categories.items() if "mixed" not in each.inferred_type]
    return [
        name for name in table if name in coded or "symbol" in (options.kinds, options.declared.get(name))
    ]


def _with_trials(columns: Columns, options: Options) -> Options:
    """With the trial columns that show by their names. A diary's days are trials, and its prompts the times."""
    free = {name: each for name, each in columns.items() if name not in (options.time, *options.declared)}
    named = (
        name for name in free if timing.TRIAL.fullmatch(name) and 2 * free[name].nunique() <= len(free[name])
    )
    trial = [*(named if options.trial is None else options.trial)]
    if options.time is None and (diary := timing.day_and_prompt(free)):
        return options._replace(trial=list(dict.fromkeys([*trial, diary[0]])), time=diary[1])
    return options._replace(trial=trial)


def _take_times(
    columns: Columns, options: Options, group: np.ndarray
) -> tuple[list[pd.Series], tuple[str, ...]]:
    """Takes all that tells the time out of `columns`. Returns what may serve as the table's clock, and notes."""
    stated = _take(columns, [] if options.time is None else [options.time])
    free = {name: each for name, each in columns.items() if name not in options.declared}
    found = [
        each
        for name, each in free.items()
        if timing.is_time(each) or (name and timing.is_counter(each, group))
    ]
    parts = timing.calendar_columns(free) if found or stated else {}
    taken = [
        columns.pop(name) for name in dict.fromkeys(str(each.name) for each in (*found, *parts.values()))
    ]
    numbers = [
        each.name
        for each in taken
        if each.name and each.dtype.kind == "f" and not timing.TIME.fullmatch(each.name)
    ]
    notes = (f"Taken for times or counters, and not for channels: {numbers}.",) if numbers else ()
    return timing.candidate_times(stated or found, {} if stated else parts, options.date_format), notes


def _blanked(column: pd.Series, options: Options) -> pd.Series:
    if options.missing and column.dtype.kind == "f":
        column = pd.Series(without_codes(column.to_numpy(), options.missing), column.index, name=column.name)
    return column if options.mask is None else column.mask(options.mask)


def _numbered(labels: list[pd.Series], n_rows: int) -> np.ndarray:
    for column in labels:
        for row in column.index[column.isna()]:
            raise DataError(f"The label column {column.name!r} is empty in row {row}. Label every row.")
    return pd.MultiIndex.from_arrays(labels).factorize()[0] if labels else np.zeros(n_rows, dtype=int)


def _trials(label: np.ndarray, candidates: list[pd.Series]) -> np.ndarray:
    """A label that comes back later begins another trial, unless the rows of the trials are mixed."""
    run = np.cumsum(np.r_[0, np.diff(label) != 0])
    mixed = any(
        not each.dropna().is_unique and _are_distinct(each, label) for each in candidates if label.any()
    )
    return label if mixed or 2 * run[-1] >= len(run) else run


def _are_distinct(times: pd.Series, trial: np.ndarray) -> bool:
    return not pd.DataFrame({"trial": trial, "time": times}).dropna().duplicated().any()


def _finest(candidates: list[pd.Series], trial: np.ndarray) -> pd.Series:
    """The first clock that tells the rows apart, or else the one that comes closest. Counters are a last resort."""
    clocks = [each for each in candidates if timing.rank(each)] or candidates
    return max(clocks, key=lambda each: len(each) if _are_distinct(each, trial) else each.nunique())


def _place(candidates: list[pd.Series], trial: np.ndarray, columns: Columns, options: Options) -> Grid:
    if not candidates:
        return Grid(np.argsort(trial, kind="stable"), np.arange(len(trial)), np.bincount(trial).tolist())
    times = _finest(candidates, trial)
    empty = np.all([each.isna() for each in columns.values() if each.dtype.kind != "O"] or [False], axis=0)
    empty = empty & (options.mask is None)
    clock = clock_of(times, empty)
    if not _are_distinct(times, trial):
        ticks = pd.Series(clock.ticks).dropna()
        starts = ticks.diff() <= 0
        restarts = not trial.any() and (ticks[starts] == ticks.iloc[0]).all() and (ticks.diff() != 0).all()
        long.require_one_row_a_time(columns, times, trial, restarts)
        if restarts:
            trial = starts.reindex(range(len(trial)), fill_value=False).cumsum().to_numpy()
            note = f"{clock.name!r} starts afresh, which makes {trial[-1] + 1} trials."
            clock = clock._replace(notes=(*clock.notes, note))
        elif counters := [each for each in candidates if each.name and _are_distinct(each, trial)]:
            clock = clock_of(counters[0])
    return grid_of(clock, trial, times.index, options.sfreq)


def _recording(columns: Columns, grid: Grid, options: Options) -> Recording:
    channels = {
        name: grid.spread(each.to_numpy(object if each.dtype.kind in "mM" else None))
        for name, each in columns.items()
    }
    unused = [name for name, values in channels.items() if not name or _only_describes(values, grid.lengths)]
    names = [name for name in channels if name not in unused or name in options.declared]
    for name in names:
        if name not in options.declared:
            require_no_codes(channels[name], name)
    notes = grid.notes
    if listed := [name for name in unused if name and name not in names]:
        notes += (f"Left out as empty, or as mere labels of rows or trials: {listed}.",)
    symbols = tuple(name for name in names if channels[name].dtype == object)
    values = [channels[name] for name in names]
    return Recording(values, grid.lengths, names, grid.sfreq, grid.start, notes, symbols=symbols)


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
