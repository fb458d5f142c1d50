"""Before the experiment: the power of the linear test, and the rows that an effect needs."""

import bisect
from numbers import Real

import numpy as np
from scipy.special import chdtri, fdtri, ncfdtr

from causalinfo.core.lags import require_positive_integer

_QUANTILES = (np.arange(64) + 0.5) / 64
_MOST_ROWS = 10**15
_SURE = 1e5  # a noncentrality this many times the critical value is never missed


def power(effect: float, rows: int, *, lags: int = 1, channels: int = 2, alpha: float = 0.05) -> float:
    """The chance that the F test finds a link of one channel to another.

    Parameters
    ----------
    effect
        The transfer entropy in nats at these lags, which is half of the regression form of Geweke's index.
    rows
        Those that the test uses: each trial gives its length less `lags`.
    channels
        All that are in the model: the source, the target and those that are given.
    alpha
        The level of this one test. For a network, divide the family's level by the number of links.
    """
    _require_between("effect", effect, np.inf)
    _require_between("alpha", alpha, 1)
    df = require_positive_integer("rows", rows) - _regressors(lags, channels)
    if df < 1:
        raise ValueError(
            f"rows is {rows}. A test of {channels} channels at order {lags} needs {rows - df + 1}."
        )
    # The source's own sum of squares is random, which matters when the rows are few.
    noncentrality = np.expm1(2 * min(effect, 100)) * chdtri(df + lags, _QUANTILES)
    critical = 1 / fdtri(df, lags, alpha)  # keeps its digits at the tiny levels of large networks
    misses = ncfdtr(lags, df, np.minimum(noncentrality, _SURE * lags * critical), critical)
    return float(1 - np.nan_to_num(misses).mean())  # SciPy gives NaN where the chance underflows


_power = power  # `rows_needed` has an option of that name


def rows_needed(
    effect: float, *, power: float = 0.8, lags: int = 1, channels: int = 2, alpha: float = 0.05
) -> int:
    """The fewest rows at which the F test reaches `power`. The other options are those of `causalinfo.power`.

    By Stein's lemma the chance of a miss falls exponentially, so the answer goes as one over the effect.
    """
    _require_between("power", power, 1)

    def suffice(rows: int) -> bool:
        return _power(effect, rows, lags=lags, channels=channels, alpha=alpha) >= power

    low = high = _regressors(lags, channels) + 1
    while not suffice(high):
        low, high = high, 2 * high
        if high > _MOST_ROWS:
            raise ValueError(f"An effect of {effect} nats needs more than {_MOST_ROWS:.0e} rows.")
    return bisect.bisect_left(range(high), True, low, key=suffice)


def _regressors(lags: int, channels: int) -> int:
    if require_positive_integer("channels", channels) < 2:
        raise ValueError("channels is 1. It counts the source and the target, so it must be 2 or more.")
    return require_positive_integer("lags", lags) * channels + 1


def _require_between(name: str, value: float, limit: float) -> None:
    if not (isinstance(value, Real) and 0 < value < limit):
        raise ValueError(f"{name} is {value!r}. It must be a number above 0 and below {limit}.")
