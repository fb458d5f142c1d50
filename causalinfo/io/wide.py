"""Wide tables, whose times run across the header."""

import re

import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.io.dates import MONTH, MONTHS, looks_like_time
from causalinfo.io.long import Columns, key_of
from causalinfo.io.options import Options
from causalinfo.io.timing import are_years, calendar_part, is_time, rank

_YEAR = r"^[A-Za-z_]*((?:1[89]|20)\d\d)(?:\.0| \[YR\d{4}\])?$"  # also as R, Stata and the World Bank write it
_DATE = re.compile(rf"([\d\W]|{MONTH}|[qmwt])+", re.IGNORECASE)
_PARTS_OF_A_YEAR = (("month", rf"{MONTH}\.?|m?(0?[1-9]|1[0-2])", 12), ("quarter", "q[1-9]", 4))


def stacked(columns: Columns, options: Options) -> tuple[Columns, Options]:
    """A wide table with a row for each time. Any other table comes back as it is."""
    dims = list(options.dims or ())
    if dims == ["time", "channel"]:
        return columns, options
    if dims not in ([], ["channel", "time"]):
        raise DataError(f"A table has the axes 'time' and 'channel', and not {dims}.")
    part, across = _times_across(columns)
    plainly_months = part == "month" and not across[0].isdigit()
    if not dims and not plainly_months and (across or _has_numbered_samples(columns)):
        first, *_, last = across or list(columns)[1:]
        raise DataError(
            f"The table is wide, so it looks transposed: time seems to run across its columns, from {first!r} to "
            f"{last!r}. Read it so with dims='channel,time', or keep those as channels with dims='time,channel'."
        )
    if not across:
        return (dict(_transposed(pd.DataFrame(columns)).items()) if dims else columns), options
    table = pd.DataFrame(columns).dropna(how="all", subset=across)
    if part == "date":
        table, options = _rows_as_series(table, across, options)
    else:
        table = table.rename(columns={"": "year"})
        times = [name for name in table if name not in across and is_time(table[name])]
        table = table.melt(
            list(dict.fromkeys(_labels(table, across, options) + times)), across, var_name=part
        )
    return dict(table.items()), options


def _times_across(table: Columns) -> tuple[str, list[str]]:
    """What the times in the header are, and the columns that they head."""
    names = list(table)
    if any(calendar_part(name) == "year" or (not name and are_years(table[name])) for name in names):
        for part, pattern, count in _PARTS_OF_A_YEAR:
            if len(across := [name for name in names if re.fullmatch(pattern, name.lower())]) == count:
                return part, across
    _require_named_calendar(table)
    across = [
        name for name in names if re.match(_YEAR, name) or (_DATE.fullmatch(name) and looks_like_time(name))
    ]
    if len(across) < max(4, len(names) / 2):
        return "", []
    if all(re.fullmatch(r"\d\d?:\d\d(:00)?", name) for name in across):
        return "time", across
    dated = any(is_time(table[name]) and rank(table[name]) for name in names if name not in across)
    return ("", []) if dated else ("date", across)


def _require_named_calendar(table: Columns) -> None:
    """Without a header, years in the first column may be followed by twelve months, or by the month and day."""
    if list(table)[:2] != ["0", "1"] or table["0"].isin(range(1700, 2100)).mean() < 0.8:
        return
    if len(table) == 13 and table["0"].is_unique:
        layout, names = "a year in each row and the months across", ",".join(MONTHS)
    elif not table["0"].is_unique and table["1"].isin(range(1, 13)).all():
        layout, daily = "the date in its first columns", set(table.get("2", ())) == set(range(1, 32))
        names = "month,day" if daily else "quarter" if set(table["1"]) == {1, 2, 3, 4} else "month"
    else:
        return
    raise DataError(f"The table has no header, and seems to have {layout}. Say so with names='year,{names}'.")


def _has_numbered_samples(table: Columns) -> bool:
    first, *others = table
    return len(table) > max(3 * len(table[first]), 24) and all(name[:1].isdigit() for name in others)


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
    long = table.melt([*(options.trial or ()), *options.series], across, var_name="date")
    years = long["date"].str.extract(_YEAR)[0]
    return long.assign(date=years.astype(float) if years.notna().all() else long["date"]), options


def _transposed(table: pd.DataFrame) -> pd.DataFrame:
    """A first column of text holds the names, and the header goes."""
    table = table.reset_index(drop=True)
    if table.columns[0] == "" or table.dtypes.iloc[0].kind == "O":
        table = table.iloc[:, 1:].set_axis(table.iloc[:, 0])
    return table.T.rename(columns=str).reset_index(drop=True)
