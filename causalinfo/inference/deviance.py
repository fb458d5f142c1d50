"""Tails and intervals for a deviance: twice a log-likelihood ratio."""

import numpy as np
from scipy.special import chdtrc, chndtr, chndtrinc, ndtri, stdtrit

_NORMAL_BEYOND = 1e4


def matched_tail(deviance: float, mean: float, variance: float, third_moment: float) -> float:
    """The upper tail of the shifted and scaled χ² with these central moments (Pearson's approximation)."""
    df = 8 * variance**3 / third_moment**2
    return float(chdtrc(df, max(df + (deviance - mean) * np.sqrt(2 * df / variance), 0)))


def information_interval(local: np.ndarray, null_mean: float, level: float) -> tuple[float, float]:
    """An interval, in nats, for the limit of the mean of local log-likelihood ratios in order of time.

    It inverts a non-central χ² that has the deviance's `null_mean`, scaled to the variance seen between
    stretches of time. So it reaches 0 for a weak link, and is the normal interval for a strong one.
    """
    n_rows, deviance = len(local), max(2 * local.sum(), 1e-12)
    stretches = np.add.reduceat(local - local.mean(), np.arange(0, n_rows, int(np.sqrt(n_rows))))
    tail, freedom = (1 - level) / 2, max(len(stretches) - 1, 1)
    widening = (stdtrit(freedom, tail) / ndtri(tail)) ** 2  # for the error in the variance itself
    scale = max(widening * (stretches @ stretches) * len(stretches) / freedom / deviance, 1e-12)
    excess, df = (deviance - null_mean) / scale, max(null_mean, 1e-3)
    if excess + df > _NORMAL_BEYOND:
        margin = -ndtri(tail) * np.sqrt(2 * df + 4 * max(excess, 0))
        ends = [excess - margin, excess + margin]
    else:
        seen = max(excess + df, df)  # so that an unusually small deviance does not leave an empty interval
        ends = [
            chndtrinc(seen, df, below) if chndtr(seen, df, 0) > below else 0 for below in (1 - tail, tail)
        ]
    low, high = np.maximum(ends, 0) * scale / (2 * n_rows)
    return float(low), float(high)
