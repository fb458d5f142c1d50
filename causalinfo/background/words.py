"""Backgrounds as a result prints them."""

from causalinfo.background.model import Term
from causalinfo.core.recursive import Recursive
from causalinfo.data.series import TimeSeries

LEVELS = "a level in each trial"
STEPS = "steps at times that differ from trial to trial"


def of_term(term: Term, series: TimeSeries) -> str:
    places = ", ".join(f"{each:.0f}" for each in term.at)
    match term.kind:
        case "trend" if term.at:
            return f"a trend with a kink near sample {places}"
        case "trend":
            return "a linear trend" if len(term.columns) == 1 else f"a trend of degree {len(term.columns)}"
        case "steps":
            return f"a step at sample {places}" if len(term.at) == 1 else f"steps at samples {places}"
        case "bump":
            return f"a bump near sample {places}"
        case "growth":
            return "cycles that change in size"
    return _cycle(term.at[0], series)


def of_recursive(terms: Recursive, series: TimeSeries) -> tuple[str, ...]:
    slow = [(), (LEVELS,), ("a level and a drift in each trial",), ("a curve in each trial",)][
        terms.degree + 1
    ]
    season = (f"{_cycle(terms.period, series)} in each trial",) if terms.period > 1 else ()
    gain = ("an evoked response whose gain varies",) if terms.responses else ()
    return (
        *slow,
        *season,
        *gain,
        *(f"{_cycle(1 / line, series)} whose phase varies" for line in terms.lines),
    )


def filled(n_samples: int) -> str:
    return f"{n_samples:,} samples filled forward, which are left out"


def _cycle(period: float, series: TimeSeries) -> str:
    """Mains and other machines hum above 45 Hz. Below, a fixed cycle may be anything."""
    if series.sfreq and series.sfreq > period:
        hertz = series.sfreq / period
        return f"{'hum' if hertz > 45 else 'a fixed cycle'} at {hertz:.4g} Hz"
    return f"a cycle of {period:.4g} samples"
