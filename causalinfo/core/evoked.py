"""The evoked response: what the trials of one condition share at each time."""

from collections import Counter

import numpy as np
from scipy.special import fdtrc

from causalinfo.data.series import TimeSeries

_FEWEST_IN_A_CONDITION = 3
_RESPONSE_LAGS = 32


def numbered_conditions(series: TimeSeries) -> np.ndarray:
    """(sample,): the number of each sample's condition. Conditions too rare for a mean count as one."""
    counts = Counter(series.conditions or ())
    common = [label for label, count in counts.items() if count >= _FEWEST_IN_A_CONDITION]
    number = {label: position for position, label in enumerate(common)}
    rare = len(common) if series.n_trials - sum(counts[label] for label in common) > 1 else 0
    conditions = np.array(
        [number.get(label, rare) for label in series.conditions or [None] * series.n_trials]
    )
    return conditions[series.trial_of_sample]


def cell_means(signal: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(sample,): the mean of each sample's cell."""
    return (np.bincount(cells, signal) / np.maximum(np.bincount(cells), 1))[cells]


def locked_pvalue(signal: np.ndarray, cells: np.ndarray, *, serial: bool = False) -> float:
    """One-way analysis of variance by cell. Autocorrelation makes it liberal, unless it is allowed for as `serial`."""
    signal = signal - signal.mean()
    n_cells = np.count_nonzero(np.bincount(cells))
    between_df, within_df = n_cells - 1, len(signal) - n_cells
    if min(between_df, within_df) < 1:
        return 1.0
    left = signal - cell_means(signal, cells)
    within = max(np.sum(left**2), 1e-30 * (signal @ signal))
    ratio = max(signal @ signal / within - 1, 0) * within_df / between_df
    root = left[1:] @ left[:-1] / within if serial else 0
    independent = (1 - root**2) / (1 + root**2)  # the share of the samples, in a sum of squares
    return float(fdtrc(between_df * independent, within_df * independent, ratio))


def response_span(stimuli: np.ndarray, lengths: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(valid sample, direction): an orthonormal basis of the lags of `stimuli`, which is (stimulus, sample)."""
    n_lags = min(_RESPONSE_LAGS, int(np.median(lengths)) // (2 * len(stimuli)))
    trials = np.split(stimuli, np.cumsum(lengths)[:-1], axis=1)
    lags = np.hstack([delayed(trial, n_lags) for trial in trials])[:, valid]
    directions, sizes, _ = np.linalg.svd(lags.T - lags.mean(axis=1), full_matrices=False)
    return directions[:, sizes > 1e-8 * sizes[0]]


def delayed(signals: np.ndarray, n_lags: int) -> np.ndarray:
    """(signal and lag, sample): lags 0 to `n_lags`, with each signal's first value before its start."""
    padded = np.pad(signals, [(0, 0), (n_lags, 0)], mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, signals.shape[1], axis=1).reshape(
        -1, signals.shape[1]
    )
