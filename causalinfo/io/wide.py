"""Wide tables, whose times run across the header."""

import re

import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.io.dates import MONTH, looks_like_time
from causalinfo.io.long import key_of
from causalinfo.io.options import Options
from causalinfo.io.timing import are_years, calendar_part, is_time, rank

_YEAR = r"^[A-Za-z_]*((?:1[89]|20)\d\d)(?:\.0| \[YR\d{4}\])?$"  # also as R, Stata and the World Bank write it
_DATE = re.compile(rf"([\d\W]|{MONTH}|[qmwt])+", re.IGNORECASE)
_PARTS_OF_A_YEAR = (("month", rf"{MONTH}\.?|m?(0?[1-9]|1[0-2])", 12), ("quarter", "q[1-9]", 4))


def stacked(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """A wide table with a row for each time. Any other table comes back as it is."""
    dims = list(options.dims or ())
    if dims == ["time", "channel"]:
        return table, options
    if dims not in ([], ["channel", "time"]):
        raise DataError(f"A table has the axes 'time' and 'channel', and not {dims}.")
    part, across = _times_across(table)
    plainly_months = part == "month" and not across[0].isdigit()
    if not dims and not plainly_months and (across or _has_numbered_samples(table)):
        first, *_, last = across or table.columns[1:]
        raise DataError(
            f"The table is wide, so it looks transposed: time seems to run across its columns, from {first!r} to "
            f"{last!r}. Read it so with dims='channel,time', or keep those as channels with dims='time,channel'."
        )
    if not across:
        return (_transposed(table) if dims else table), options
    table = table.dropna(how="all", subset=across)
    if part == "date":
        return _rows_as_series(table, across, options)
    table = table.rename(columns={"": "year"})
    kept = _labels(table, across, options) + [
        name for name in table if name not in across and is_time(table[name])
    ]
    return table.melt(list(dict.fromkeys(kept)), across, var_name=part), options


def _times_across(table: pd.DataFrame) -> tuple[str, list[str]]:
    """What the times in the header are, and the columns that they head."""
    names = list(table.columns)
    if any(calendar_part(name) == "year" or (not name and are_years(table[name])) for name in names):
        for part, pattern, count in _PARTS_OF_A_YEAR:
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


def _has_numbered_samples(table: pd.DataFrame) -> bool:
    return table.shape[1] > max(3 * len(table), 24) and all(name[:1].isdigit() for name in table.columns[1:])


def _labels(table: pd.DataFrame, across: list[str], options: Options) -> list[str]:
    """The columns that say what a row is. Other numbers, such as yearly totals, are no samples."""
    stated = [*(options.trial or ()), *options.series]
    return [
        name for name in table if name in stated or (name not in across and table[name].dtype.kind == "O")
    ]


def _rows_as_series(table: pd.DataFrame, across: list[str], options: Options) -> tuple[pd.DataFrame, Options]:
    """A long table. Unless stated, its series are named by the labels that tell the rows apart, or numbered."""
    if not options.series:
        trial = list(options.trial or ())
        labels = {name: table[name] for name in _labels(table, across, options) if name not in trial}
        key = key_of(labels, table[trial].assign(_=0))
        table = table if key else table.assign(row=range(len(table)))
        options = options._replace(series=key or ["row"])
    long = table.melt(_labels(table, across, options), across, var_name="date")
    years = long["date"].str.extract(_YEAR)[0]
    return long.assign(date=years.astype(float) if years.notna().all() else long["date"]), options


def _transposed(table: pd.DataFrame) -> pd.DataFrame:
    """A first column of text holds the names, and the header goes."""
    table = table.reset_index(drop=True)
    if table.columns[0] == "" or table.dtypes.iloc[0].kind == "O":
        table = table.iloc[:, 1:].set_axis(table.iloc[:, 0])
    return table.T.rename(columns=str).reset_index(drop=True)
