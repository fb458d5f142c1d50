"""Which columns of a table tell the time."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.units import seconds_in
from causalinfo.io import dates

_UNIT = r"[\W_]*(s|secs?|seconds?|[muµμn]s|msec|min|minutes|h|hours|days|utc)?\W*"
_NUMBER = r"[\W_]*(id|no|nr|num|number|index|count|counter)?[\W_]*"
TIME = re.compile(rf"(date[\W_]?time|time[\W_]?stamps?|times?|dates?){_UNIT}", re.IGNORECASE)
_TRIAL = re.compile(rf"(trial|epoch)s?{_NUMBER}", re.IGNORECASE)
_PROMPT = re.compile(
    rf"(beep|prompt|ping|signal|occasion|assessment|notification|survey){_NUMBER}", re.IGNORECASE
)
_PERHAPS_TIME = re.compile(
    rf"(t|seconds?|ms|onset){_UNIT}|(sample|frame|index|packet|obs){_NUMBER}|.*(time|date|period).*",
    re.IGNORECASE,
)
_CALENDAR = {
    "year": "year|yr|yy|yyyy",
    "quarter": "quarter|qtr",
    "month": "month|mon|mo|mnth|mm",
    "week": "week|wk",
    "day": "day|dy|dd|study.?day|day.?(in|of).?study",
    "day of year": r"doy|yday|day.?of.?year",
    "weekday": r"weekday|dow|wday|day.?of.?week",
    "hour": "hour|hh|hr",
    "minute": "minute|mn",
    "second": "second",
}


@lru_cache(4096)
def calendar_part(name: str) -> str | None:
    fits = (part for part, words in _CALENDAR.items() if re.fullmatch(f"({words}){_NUMBER}", name.lower()))
    return "minute" if name == "mm" else next(fits, None)


def are_years(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and 1700 <= column.min() < column.max() <= 2100


def is_time(column: pd.Series) -> bool:
    """By its name and its values alone."""
    name = str(column.name)
    if column.dtype.kind in "mM" or TIME.fullmatch(name):
        return bool(column.notna().any())
    named = bool(_PERHAPS_TIME.fullmatch(name) or calendar_part(name) not in (None, "weekday"))
    if column.dtype.kind not in "iuf":
        cells = dates.sample(column, 50).astype(str)
        numbered = named and cells.nunique() > 12 and cells.str.contains(r"\d").all()
        dated = 2 * sum(map(dates.looks_like_time, cells)) > min(len(column), 25)
        return bool(numbered or (dated and column.nunique() > 1))  # 'GDP (2015 US$)' in every row is a label
    if name and not named and np.fmin.reduce(column.values) < 1700:  # most channels leave here
        return False
    if (not name and column.is_monotonic_increasing) or (named and are_years(column)):
        return True
    if column.nunique() > 12 and dates.compact_dates(column) is not None:
        return True
    # In a panel, time stands still from one unit to the next.
    steps = np.diff(column.dropna().to_numpy(float))
    return (named or are_years(column)) and _are_even(steps[steps != 0], 0.35)


def is_trial(column: pd.Series) -> bool:
    return bool(_TRIAL.fullmatch(str(column.name))) and 2 * column.nunique() <= len(column)


def day_and_prompt(columns: Mapping[str, pd.Series]) -> tuple[str, str] | None:
    """The columns of a diary: the day, and the number of the prompt, which counts through each day."""
    days = [name for name in columns if calendar_part(name) == "day" or name.lower() == "date"]
    prompts = [name for name in columns if _PROMPT.fullmatch(name) and columns[name].dtype.kind == "f"]
    for day, prompt in product(days, prompts):
        steps = columns[prompt].groupby(columns[day]).diff().dropna()
        if not (steps % 1).any() and max((steps > 0).mean(), (steps < 0).mean()) > 0.75:
            return day, prompt
    return None


def _are_even(steps: np.ndarray, tolerance: float) -> bool:
    """Whether most steps are the same, to within a relative tolerance."""
    if len(steps) < 4 or not np.isfinite(steps).all():
        return False
    typical = np.quantile(steps, 0.5, method="lower")
    return bool(np.mean(np.abs(steps - typical) < tolerance * abs(typical)) >= 0.75)


def is_counter(column: pd.Series, neighbours: np.ndarray) -> bool:
    """Whether a column steps evenly between the `neighbours` (2, pair), which are rows of one trial or series.

    Without a name to go by, it must never turn back: a sawtooth may be a stimulus.
    """
    if not column.name or column.dtype != float:
        return False
    values = column.values
    steps = values[neighbours[1]] - values[neighbours[0]]
    if len(steps) < 4 or not (steps.min() >= 0 or steps.max() <= 0):
        return False
    # Rounded times take steps of two sizes, and stay within one step of a line.
    size = abs(steps.mean())
    straight = len(steps) > 30 and np.ptp(np.cumsum(steps - steps.mean())) < size
    return (straight and len(np.unique((steps / size).round(3))) <= 2) or _are_even(steps, 1e-3)


def calendar_columns(columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """The columns that hold a part of a date, such as the month, by that part and with words as numbers."""
    parts = {}
    for name, column in columns.items():
        if not (part := calendar_part(name)) or column.isna().all():
            continue
        if column.dtype.kind == "O" and not is_time(column):
            text = column.astype(str).str.lower()
            months = text.str[:3].map({month: number for number, month in enumerate(dates.MONTHS, 1)})
            column = months.fillna(text.str.extract(r"(\d+)")[0].astype(float))
        if column.dtype.kind in "iuf" and not (column % 1).any() and (part != "hour" or column.max() <= 24):
            parts[part] = column
    # Without hours, "mm" is more likely rain.
    return {part: each for part, each in parts.items() if "hour" in parts or part not in ("minute", "second")}


def candidate_times(
    found: list[pd.Series], parts: Mapping[str, pd.Series], date_format: str | None
) -> list[pd.Series]:
    """The time columns and their combinations: dates first, then other named times, then counters."""
    times = [dates.parse_times(column, date_format) for column in found]
    times += [_from_parts(parts)] if "year" in parts and len(parts) > 1 and parts["year"].min() > 999 else []
    days = [each.dt.normalize() for each in times if each.dtype.kind == "M"]
    days += [pd.to_timedelta(parts["day"], unit="D")] if "day" in parts else []
    hours = [each % pd.Timedelta(days=1) for each in times if each.dtype.kind == "m"]
    if "hour" in parts:
        seconds = 3600 * parts["hour"] + 60 * parts.get("minute", 0) + parts.get("second", 0)
        hours.append(pd.to_timedelta(seconds, unit="s"))
    times += [(days[0] + hours[0]).rename(days[0].name)] if days and hours else []
    return sorted(
        times, key=lambda each: (rank(each), bool(seconds_in(str(each.name))), bool(each.name)), reverse=True
    )


def rank(times: pd.Series) -> int:
    """Above 0 for a clock, and 0 for what may only count the rows."""
    name = str(times.name)
    named = bool(TIME.fullmatch(name) or name == "t" or calendar_part(name) in ("day", "week"))
    return 2 * (times.dtype.kind in "mM") + (named or bool(name and are_years(times)))


def _from_parts(parts: Mapping[str, pd.Series]) -> pd.Series:
    year = parts["year"]
    if "week" in parts and not parts.keys() & {"day", "day of year"}:
        return dates.weeks(year, parts["week"]).rename("week")
    month, day = parts.get("month", 3 * parts.get("quarter", 1) - 2), parts.get("day", 1)
    if "month" not in parts:
        day = parts.get("day of year", day)
    days = dates.month_starts(year, month) + pd.to_timedelta(day - 1, unit="D")
    for row in year.index[year.notna() & days.isna()]:
        names = [each.name for each in parts.values()]
        raise DataError(f"The columns {names} give no date in row {row}. Correct or remove that row.")
    return days.rename("date")
