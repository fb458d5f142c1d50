"""Units of time."""

import re

DAY = 86_400.0
YEAR = 365.2425 * DAY
MONTH = YEAR / 12

_SECONDS = {
    r"ns|nanosec\w*": 1e-9,
    r"[uµμ]s|microsec\w*": 1e-6,
    r"ms|msec|millis\w*": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"d|days?": DAY,
    r"weeks?": 7 * DAY,
    r"months?": MONTH,
    r"quarters?": 3 * MONTH,
    r"yrs?|years?": YEAR,
}


def seconds_in(name: str) -> float | None:
    """The length of the unit that a name ends with, as 'Time (ms)' and 'year' do."""
    fits = (unit for word, unit in _SECONDS.items() if re.search(rf"(^|[\W_])({word})\W*$", name.lower()))
    return next(fits, None)


def rate_in_words(sfreq: float) -> str:
    if sfreq * 3600 > 1.001:
        return f"{sfreq:g} Hz"
    return f"{sfreq * DAY:.4g} a day" if sfreq * DAY > 0.999 else f"{sfreq * YEAR:.4g} a year"
