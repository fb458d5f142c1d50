"""How well a VAR describes its data."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from causalinfo.core.design import Design

_LAGS_BEYOND_THE_ORDER = 10


class Whiteness(NamedTuple):
    statistic: float
    df: int
    pvalue: float
    lags: int


def whiteness(design: Design, residuals: np.ndarray, order: int, n_coefficients: int) -> Whiteness:
    """Hosking's portmanteau test that no channel's residual, in (row, channel), predicts a later one."""
    sizes, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    kept = sizes > 1e-12 * sizes[-1]
    white, steps = residuals @ (axes[:, kept] / np.sqrt(sizes[kept])), _steps_into_run(design)
    n_lags = min(order + _LAGS_BEYOND_THE_ORDER, int(steps.max()))
    statistic = 0.0
    for lag in range(1, n_lags + 1):
        paired = steps[lag:] >= lag
        statistic += np.sum(((white[lag:] * paired[:, None]).T @ white[:-lag]) ** 2) / paired.sum()
    statistic *= 1 - (design.n_means - 1) / design.n_rows  # the trials' mean ties their residuals together
    df = white.shape[1] ** 2 * n_lags - n_coefficients
    return Whiteness(float(statistic), max(df, 0), float(chdtrc(df, statistic)) if df > 0 else np.nan, n_lags)


def durbin_watson(design: Design, residuals: np.ndarray) -> np.ndarray:
    """(channel,): 2 for white residuals, and less where neighbours are alike."""
    paired = _steps_into_run(design)[1:] > 0
    changes = np.diff(residuals, axis=0)
    share = paired.sum() / (len(residuals) - 1) or np.nan
    return (
        np.einsum("r,rc,rc->c", paired, changes, changes)
        / share
        / np.einsum("rc,rc->c", residuals, residuals)
    )


def _steps_into_run(design: Design) -> np.ndarray:
    return np.arange(design.n_rows) - np.repeat(design.segments[:-1], np.diff(design.segments))
