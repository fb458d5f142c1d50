"""Tables that do not have a row for each time and a column for each channel: wide ones and long ones."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.io.dates import MONTH, looks_like_time
from causalinfo.io.options import Options
from causalinfo.io.timing import are_years, calendar_part, is_time, rank

Columns = dict[str, pd.Series]

_YEAR = r"^[A-Za-z_]*((?:1[89]|20)\d\d)(?:\.0| \[YR\d{4}\])?$"  # also as R, Stata and the World Bank write it
_DATE = re.compile(rf"([\d\W]|{MONTH}|[qmwt])+", re.IGNORECASE)


def stacked(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """A table whose times run across the header, with a row for each time. Any other comes back as it is."""
    if options.dims and list(options.dims) == ["time", "channel"]:
        return table, options
    if options.dims and list(options.dims) != ["channel", "time"]:
        raise DataError(f"A table has the axes 'time' and 'channel', and not {list(options.dims)}.")
    part, across = _times_across(table)
    counted = table.shape[1] > max(3 * len(table), 24) and all(
        name[:1].isdigit() for name in table.columns[1:]
    )
    plainly_months = part == "month" and not across[0].isdigit()
    if not options.dims and not plainly_months and (across or counted):
        first, *_, last = across or table.columns[1:]
        raise DataError(
            f"The table is wide, so it looks transposed: time seems to run across its columns, from {first!r} to "
            f"{last!r}. Read it so with dims='channel,time', or keep those as channels with dims='time,channel'."
        )
    if not across:
        return (_transposed(table) if options.dims else table), options
    stated = [*(options.trial or ()), *options.series]
    labels = [name for name in table if name not in across and table[name].dtype.kind == "O"]
    clocks = [name for name in table if name not in across and part != "date" and is_time(table[name])]
    table = table.dropna(how="all", subset=across)
    if part == "date" and not options.series:
        free = [name for name in labels if name not in stated]
        key = _key({name: table[name] for name in free}, table[stated].assign(_=0))
        table = table if key else table.assign(row=range(len(table)))
        options = options._replace(series=key or ["row"])
    kept = list(dict.fromkeys([*labels, *clocks, *stated, *options.series]))
    long = table.rename(columns={"": "year"} if part != "date" else {})
    kept = [name or "year" for name in kept] if part != "date" else kept
    long = long.melt(kept, across, var_name=part).astype({part: object})
    if part == "date" and (years := long[part].str.extract(_YEAR)[0]).notna().all():
        long[part] = years.astype(float)
    return long, options


def _times_across(table: pd.DataFrame) -> tuple[str, list[str]]:
    """What the times in the header are, and the columns that they head."""
    names = list(table.columns)
    if any(calendar_part(name) == "year" or (not name and are_years(table[name])) for name in names):
        for part, pattern, count in (
            ("month", rf"{MONTH}\.?|m?(0?[1-9]|1[0-2])", 12),
            ("quarter", "q[1-9]", 4),
        ):
            if len(across := [name for name in names if re.fullmatch(pattern, name.lower())]) == count:
                return part, across
    if names == list(map(str, range(13))) and are_years(table["0"]):
        raise DataError("The table seems to have a year in each row and the months across. Give it a header.")
    across = [
        name for name in names if re.match(_YEAR, name) or (_DATE.fullmatch(name) and looks_like_time(name))
    ]
    if len(across) < max(4, len(names) / 2):
        return "", []
    if all(re.fullmatch(r"\d\d?:\d\d(:00)?", name) for name in across):
        return "time", across
    dated = any(is_time(table[name]) and rank(table[name]) for name in names if name not in across)
    return ("", []) if dated else ("date", across)


def _transposed(table: pd.DataFrame) -> pd.DataFrame:
    """A first column of text holds the names, and the header goes."""
    table = table.reset_index(drop=True)
    if table.columns[0] == "" or table.dtypes.iloc[0].kind == "O":
        table = table.iloc[:, 1:].set_axis(table.iloc[:, 0])
    return table.T.rename(columns=str).reset_index(drop=True)


def _key(labels: Mapping[str, pd.Series], rows: pd.DataFrame) -> list[str]:
    """The one or two label columns that tell equal `rows` apart, if there are such."""
    names = sorted(labels, key=lambda name: labels[name].dtype.kind != "O")[:12]
    for key in (*combinations(names, 1), *combinations(names, 2)):
        if (
            not pd.concat([rows, *(labels[name] for name in key)], axis=1, ignore_index=True)
            .duplicated()
            .any()
        ):
            return list(key)
    return []


def require_one_row_a_time(columns: Columns, times: pd.Series, trial: np.ndarray, restarts: bool) -> None:
    """Refuses a long table or a panel whose layout is not stated. Times that restart tell a panel's units."""
    rows = pd.DataFrame({"trial": trial, "time": times})
    if rows.duplicated().mean() < 0.25 or times.nunique() < 2:
        return
    most = 2 * rows.value_counts().max()
    key = _key({name: each for name, each in columns.items() if 1 < each.nunique() <= most}, rows)
    repeats, listed = (
        f"The time {times.name!r} repeats for each {' and '.join(map(repr, key))}",
        ",".join(key),
    )
    if key and len(_measured(columns, [columns[name] for name in key])) < 2:
        other = " If one of them labels the units of a panel, give that one as trial=NAME." if key[1:] else ""
        raise DataError(
            f"{repeats}, so this is a long table. Give each a channel with series={listed!r}.{other}"
        )
    if key and not restarts:
        other = (
            f" If it counts within each time, as in a diary, state trial={times.name!r} and time={listed!r}."
        )
        raise DataError(
            f"{repeats}, so this is a panel. Give each a trial with trial={listed!r}, or channels of its own "
            f"with series={listed!r}.{other if columns[key[-1]].dtype.kind == 'f' else ''}"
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
    series = pd.concat(keys, axis=1).map(lambda cell: str(cell).removesuffix(".0")).agg(" ".join, axis=1)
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
