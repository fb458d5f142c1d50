"""Dates, periods and times of day, as tables spell them."""

import re

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ember|ober)?(?![a-z])"

_TIME_OF_DAY = r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?$"
_LOOKS_LIKE_TIME = re.compile(
    rf"(?<!\d)(1[89]|20)\d\d(?!\d)|\d([-/.])\d\d?\2\d\d|\d:\d\d|\b{MONTH}\W*\d|\d\W*{MONTH}|\bq[1-4]\W+\d\d|\dq\d"
)
_PERIODS = (
    r"^(?P<year>\d{4})\W*(?P<unit>[hsqmw])(?P<number>\d\d?)$",
    r"^(?P<unit>[hsqmw])(?P<number>\d\d?)\W+(?P<year>\d{4})$",
    r"^(?P<number>\d)(?P<unit>[hq])\W*(?P<year>\d{4})$",
)
_MONTHS_IN = {"h": 6, "s": 6, "q": 3, "m": 1}
_ORDERS = ("Ymd", "dmY", "mdY", "dmy", "mdy", "Ybd", "dbY", "bdY", "dby", "bdy", "Yb", "bY", "by", "Ym", "mY")
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def sample(column: pd.Series, size: int) -> pd.Series:
    """About so many cells, from all over the column."""
    return column.iloc[:: len(column) // size + 1].dropna()


def looks_like_time(cell: str) -> bool:
    return bool(_LOOKS_LIKE_TIME.search(cell.lower()))


def parse_times(column: pd.Series, date_format: str | None) -> pd.Series:
    """Dates or durations. Numbers stay numbers unless they spell dates, as 20240131 does."""
    if column.dtype.kind in "iuf":
        return column if (dates := compact_dates(column)) is None else dates
    if column.dtype.kind in "mM":
        return column
    text = column.dropna().astype(str).astype(object).str.strip()
    times = _read(text, date_format)
    if len(odd := text[times.isna()]):
        skip = (
            f"Leave out such rows with skip='{_ranges(odd.index)}'"
            if 2 * len(odd) < len(text)
            else "Correct it"
        )
        raise DataError(
            f"Column {column.name!r} looks like times, but {odd.iloc[0]!r} in row {odd.index[0]} cannot be read as "
            f"one, or is spelled unlike the others. {skip}, or state the spelling, as in date_format='%d/%m/%Y'. If "
            f"another column has the times, or the rows are even and run oldest first, ignore={column.name!r} will do."
        )
    return times.reindex(column.index).rename(column.name)


def _ranges(rows: pd.Index) -> str:
    runs = np.split(rows.to_numpy(), np.flatnonzero(np.diff(rows) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:10])


def compact_dates(column: pd.Series) -> pd.Series | None:
    """Times from numbers such as 20240131, 202401, 2024.01, 2024.4 for a quarter, and 202452 for a week."""
    numbers = column.dropna().astype(float)
    digits = len(f"{numbers.max():.0f}")
    year = numbers // 10 ** (digits - 4)
    if not year.between(1700, 2100).all():
        return None
    tenths, hundredths = ((scale * (numbers / 10 ** (digits - 4) - year)).round(6) for scale in (10, 100))
    if digits in (4, 5) and tenths.isin(range(1, 5)).all():
        times = month_starts(year, 3 * tenths - 2)
    elif digits in (4, 6) and hundredths.isin(range(1, 13)).all():
        times = month_starts(year, hundredths)
    elif digits == 6 and hundredths.isin(range(1, 54)).all() and year.nunique() > 1:
        times = weeks(year, hundredths)
    elif digits in _COMPACT and not (numbers % 1).any():
        times = pd.to_datetime(numbers.astype("int64").astype(str), format=_COMPACT[digits], errors="coerce")
    else:
        return None
    return times.reindex(column.index).rename(column.name) if times.notna().all() else None


def month_starts(year: pd.Series, month: pd.Series | int) -> pd.Series:
    return pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": 1}), errors="coerce")


def weeks(year: pd.Series, week: pd.Series) -> pd.Series:
    """Durations. The ways to count weeks differ in which years have a 53rd, so the table decides."""
    long_years = np.unique(year[week == 53])
    count = 52 * year + np.searchsorted(long_years, year) + week
    return pd.to_timedelta(7 * (count - count.min()), unit="D")


def _read(text: pd.Series, date_format: str | None) -> pd.Series:
    """NaT marks the cells that cannot be read."""
    if date_format and re.search("%[HI]", date_format):
        return pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    if not date_format and re.match(r"\d{4}-\d\d-\d\d", text.iloc[0]):
        # Times of day are compared in UTC, but daily data keeps its days whatever the offset.
        daily = text.str[10:19].nunique() == 1 and text.str[:10].nunique() > 1
        dates = pd.to_datetime(text.str[:10] if daily else text, format="ISO8601", errors="coerce", utc=True)
        if dates.notna().all():
            return dates
    text = text.str.lower()
    seconds, days = _seconds_of_day(text), text.str.replace(rf"[ t,]*{_TIME_OF_DAY}", "", regex=True)
    if not days.iloc[0]:
        past_midnight = np.unwrap(seconds.ffill(), period=86_400)
        return pd.to_timedelta(seconds.where(seconds.isna(), past_midnight), unit="s")
    distinct = days.drop_duplicates()
    dates = pd.to_datetime(distinct, format=date_format, errors="coerce") if date_format else _dates(distinct)
    midnights = dates.set_axis(distinct).reindex(days).set_axis(days.index)
    return midnights + pd.to_timedelta(seconds.fillna(0), unit="s")


def _seconds_of_day(text: pd.Series) -> pd.Series:
    hours, minutes, seconds, half = (part for _, part in text.str.extract(_TIME_OF_DAY).items())
    hours = hours.astype(float).where(half.isna(), hours.astype(float) % 12 + 12 * (half == "pm"))
    return 3600 * hours + 60 * minutes.astype(float) + seconds.fillna("0").str.replace(",", ".").astype(float)


def _dates(text: pd.Series) -> pd.Series:
    """By the one order of day, month and year that fits every cell."""
    for pattern in _PERIODS:
        if 2 * (parts := text.str.extract(pattern))["year"].count() > len(text):
            return _periods(parts)
    words = text.str.replace(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", regex=True)
    words = words.str.replace(MONTH, r" \1 ", regex=True).str.replace(r"\W+", " ", regex=True).str.strip()
    readings = {order: _reading(words, order) for order in _ORDERS}
    best, second = sorted(readings, key=lambda order: -readings[order].count())[:2]
    if readings[second].notna().all() and not readings[second].diff().equals(readings[best].diff()):
        mark = re.findall(r"\D+", text.iloc[0])[0]
        choices = (f"date_format='%{f'{mark}%'.join(order)}'" for order in (best, second))
        raise DataError(
            f"The dates in {text.name!r}, such as {text.iloc[len(text) // 2]!r}, may have the day or the "
            f"month first. State which: {' or '.join(choices)}."
        )
    return readings[best]


def _reading(words: pd.Series, order: str) -> pd.Series:
    dates = pd.to_datetime(words, format="%" + " %".join(order), errors="coerce")
    if "y" not in order or dates.isna().all():
        return dates
    year = dates.dt.year
    if ((year.diff() != 0) & (dates.dt.month.diff() == 0)).mean() > 0.5:
        return dates.mask(dates.notna())  # what counts up is more likely the day, as in 24-01-31 or Jan 05
    # pandas takes 68 for 2068 and 69 for 1969. The century should turn where the table has no years.
    years = np.unique(year.dropna())
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    return dates.mask(year > last, dates - pd.DateOffset(years=100))


def _periods(parts: pd.DataFrame) -> pd.Series:
    unit = parts["unit"].mode()[0]
    year, number = (parts[name].where(parts["unit"] == unit).astype(float) for name in ("year", "number"))
    if unit == "w":
        return weeks(year, number)
    return month_starts(year, (number - 1) * _MONTHS_IN[unit] + 1)
