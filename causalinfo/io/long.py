"""Long tables and panels, which have several rows for each time."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError

Columns = dict[str, pd.Series]


def key_of(labels: Columns, rows: pd.DataFrame) -> list[str]:
    """The one or two label columns that tell equal `rows` apart, if there are such."""
    names = sorted(labels, key=lambda name: (labels[name].dtype.kind != "O", labels[name].nunique()))[:12]
    for key in (*combinations(names, 1), *combinations(names, 2)):
        labelled = pd.concat([rows, *(labels[name] for name in key)], axis=1, ignore_index=True)
        if not labelled.duplicated().any():
            return [name for name in labels if name in key]
    return []


def require_one_row_a_time(columns: Columns, times: pd.Series, trial: np.ndarray, restarts: bool) -> None:
    """Refuses a long table or a panel whose layout is not stated. Times that restart tell a panel's units."""
    rows = pd.DataFrame({"trial": trial, "time": times})
    if rows.duplicated().mean() < 0.25 or times.nunique() < 2:
        return
    most = 2 * rows.value_counts().max()
    labels = {name: each for name, each in columns.items() if 1 < each.nunique() <= most}
    if not (key := key_of(labels, rows)):
        return
    cause = f"The time {times.name!r} repeats for each {' and '.join(map(repr, key))}"
    listed = repr(",".join(key))
    if len(_measured(columns, [columns[name] for name in key])) < 2:
        other = " If one of them labels the units of a panel, give that one as trial=NAME." if key[1:] else ""
        raise DataError(f"{cause}, so this is a long table. Give each a channel with series={listed}.{other}")
    if not restarts:
        diary = f" If it counts a diary's prompts, state trial={times.name!r} and time={listed}."
        raise DataError(
            f"{cause}, so this is a panel. Give each a trial with trial={listed}, or channels of its own "
            f"with series={listed}.{diary if columns[key[-1]].dtype.kind == 'f' else ''}"
        )


def _measured(columns: Columns, keys: Sequence[pd.Series]) -> list[str]:
    """The columns of numbers, or else of text, that change within a series and so do more than describe it."""
    changing = [
        name for name, each in columns.items() if name and each.groupby(list(keys)).nunique().max() > 1
    ]
    return [name for name in changing if columns[name].dtype.kind != "O"] or changing


def pivoted(
    columns: Columns, keys: Sequence[pd.Series], times: pd.Series, trial: np.ndarray
) -> tuple[Columns, pd.Series, np.ndarray]:
    """A long table's columns, times and trials, with a column for each series that the `keys` name."""
    first, *others = (key.map("{:.15g}".format) if key.dtype.kind == "f" else key.map(str) for key in keys)
    series = first.str.cat(others, sep=" ") if others else first
    measured = _measured(columns, keys) or list(columns)
    index = pd.MultiIndex.from_arrays([trial, times, series])
    for row in times.index[index.duplicated() & times.notna()]:
        raise DataError(
            f"The series {series[row]!r} has a second value for one time, in row {row}. Remove the repeat, or "
            "name the column that tells the two apart with trial=NAME."
        )
    long = pd.DataFrame({name: columns[name] for name in measured}).set_axis(index)
    wide = long[times.notna().to_numpy()].unstack()
    channels = {
        f"{each} {name}" if len(measured) > 1 else each: wide[name, each].reset_index(drop=True)
        for each in series[times.notna()].unique()
        for name in measured
    }
    return channels, pd.Series(wide.index.get_level_values(1)), wide.index.get_level_values(0).to_numpy()
