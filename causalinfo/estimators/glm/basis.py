"""Ways to sum a channel's lags into regressors. Each lag's weights add up to 1."""

import numpy as np
from scipy.optimize import brentq

BASES = ("auto", "lags", "windows", "cosines")

LONGEST_PLAIN_HISTORY = 8


def history_basis(lags: np.ndarray, kind: str, width: int, n_cosines: int | None) -> np.ndarray:
    """(lag, regressor), for lags in ascending order."""
    if kind == "windows":
        return windows((lags - lags[0]) // width)
    consecutive = lags[-1] - lags[0] + 1 == len(lags)
    if kind == "cosines" or (kind == "auto" and consecutive and len(lags) > LONGEST_PLAIN_HISTORY):
        return raised_cosines(len(lags), n_cosines or int(np.ceil(1.5 * np.log2(len(lags)))) + 1)
    return np.eye(len(lags))


def windows(window_of_lag: np.ndarray) -> np.ndarray:
    return (window_of_lag[:, None] == np.unique(window_of_lag)).astype(float)


def raised_cosines(n_lags: int, count: int) -> np.ndarray:
    """Bumps that are evenly spaced on a logarithmic axis, with the first two peaks one lag apart."""
    if count >= n_lags:
        return np.eye(n_lags)
    if count <= 2:
        position = np.linspace(0, count - 1, n_lags)
    else:
        offset = brentq(lambda c: np.log1p((n_lags - 1) / c) / np.log1p(1 / c) - (count - 1), 1e-30, 1e12)
        position = np.log1p(np.arange(n_lags) / offset) / np.log1p(1 / offset)
    distance = np.minimum(np.abs(position[:, None] - np.arange(count)), 1)
    return (1 + np.cos(np.pi * distance)) / 2
