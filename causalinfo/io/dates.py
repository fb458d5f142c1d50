"""Dates and times of day, as tables spell them."""

import datetime
import re
import warnings
from itertools import product

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?")
_QUARTER = re.compile(r"\d{4}[- ]?Q[1-4]", re.IGNORECASE)
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d{{4}}[-/M]\d\d?"
    rf"|(\d\d?[-. ]+)?{_MONTH}[-. ]+(\d\d?,? )?\d\d(\d\d)?)([T ]+\d\d?:.*)?",
    re.IGNORECASE,
)
_COMPACT_FORMATS = {(1800_01_01, 2200_12_31): "%Y%m%d", (1800_01, 2200_12): "%Y%m"}
_SECONDS_A_DAY = 86_400


def spells_time(cell: object) -> bool:
    if isinstance(cell, str):
        return any(pattern.fullmatch(cell.strip()) for pattern in (_DATE, _TIME_OF_DAY, _QUARTER))
    return isinstance(cell, datetime.date | datetime.time | datetime.timedelta | pd.Period)


def parse_times(column: pd.Series, date_format: str | None) -> pd.Series:
    """Dates or durations. Numbers stay numbers unless they spell dates, as 20240131 does."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in "mM":
        return column
    if column.dtype.kind in "iuf":
        return _compact_dates(column) if "date" in str(column.name).lower() else column
    text = column.dropna().astype(str).str.strip()
    if date_format:
        parsed = _dates(text, date_format)
    elif _TIME_OF_DAY.fullmatch(text.iloc[0]):
        parsed = _times_of_day(text)
    elif text.str.fullmatch(_QUARTER).all():
        parsed = pd.Series(pd.PeriodIndex(text.str.replace(" ", ""), freq="Q").to_timestamp(), text.index)
    else:
        parsed = _unambiguous_dates(text)
    for row, cell in text[parsed.isna()].items():
        raise DataError(
            f"The time column {column.name!r} holds {cell!r} in row {row}, which cannot be read as a time. "
            "Remove that row, or state the spelling, as in date_format='%d/%m/%Y'."
        )
    return parsed.reindex(column.index).rename(column.name)


def _dates(text: pd.Series, date_format: str) -> pd.Series:
    """Times of day are compared in UTC. A plain date keeps its day whatever its offset."""
    if text.iloc[:2].str.contains(r"[T ]00:00:00[+-]").all():
        text, date_format = text.str[:10], date_format.replace(" %H:%M:%S%z", "")
    return pd.to_datetime(text, format=date_format, errors="coerce", utc=True)


def _compact_dates(column: pd.Series) -> pd.Series:
    for bounds, date_format in _COMPACT_FORMATS.items():
        if (numbers := column.dropna()).between(*bounds).all():
            dates = _dates(numbers.astype(int).astype(str), date_format)
            if dates.notna().all():
                return dates.reindex(column.index)
    return column


def _times_of_day(text: pd.Series) -> pd.Series:
    complete = text.where(text.str.count(":") == 2, text + ":00").str.replace(",", ".")
    seconds = pd.to_timedelta(complete, errors="coerce").dt.total_seconds().dropna()
    past_midnight = pd.Series(np.unwrap(seconds, period=_SECONDS_A_DAY), seconds.index)
    return pd.to_timedelta(past_midnight, unit="s").reindex(text.index)


def _unambiguous_dates(text: pd.Series) -> pd.Series:
    if re.match(r"\d{4}\D", text.iloc[0]):
        return _dates(text.str.replace("M", "-", n=1), "ISO8601")  # which also takes 2024/01/31
    samples = product(text.iloc[:: len(text) // 7 + 1], (False, True))
    with warnings.catch_warnings(action="ignore"):  # pandas warns when a date overrules `dayfirst`
        guesses = {pd.tseries.api.guess_datetime_format(cell, dayfirst=order) for cell, order in samples}
    formats = sorted(filter(None, guesses)) or ["%b %Y", "%B %Y"]
    readings = sorted((_dates(text, each) for each in formats), key=pd.Series.count)
    best = readings.pop()
    if readings and readings[-1].notna().all() and not readings[-1].diff().equals(best.diff()):
        raise DataError(
            f"The dates in {text.name!r}, such as {text.iloc[len(text) // 2]!r}, may have the day or the "
            f"month first. State which: {' or '.join(f'date_format={each!r}' for each in formats)}."
        )
    return best
