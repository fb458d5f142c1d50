"""A step in each trial, at a time of its own. One trial alone seldom shows it, but all share one autoregression."""

import numpy as np

from causalinfo.background.model import least_squares
from causalinfo.core.signals import MANY_TRIALS, Signals

_SHORTEST_TRIAL, _SHORTEST_LEVEL = 30, 4  # samples
_TURNS, _LAGS = 4, 3
_PROBED_SAMPLES, _MOST_PADDING = 4096, 8


def own_steps(signals: Signals, channel: int) -> np.ndarray | None:
    """(sample,): the steps, less what the evoked response has taken of them. None if the trials show none."""
    series, lengths = signals.series, signals.series.lengths
    is_even = np.median(lengths) >= max(_SHORTEST_TRIAL, lengths.max() / _MOST_PADDING)
    if series.kinds[channel] != "continuous" or not is_even:
        return None
    few = max(_PROBED_SAMPLES // lengths.max(), MANY_TRIALS)
    if few < series.n_trials and _steps(signals, channel, few) is None:
        return None
    steps = _steps(signals, channel, series.n_trials)
    return None if steps is None else steps[signals.trial, signals.time]


def _steps(signals: Signals, channel: int, n_trials: int) -> np.ndarray | None:
    """(trial, time), for the first trials."""
    series, ends = signals.series, np.cumsum(signals.series.lengths[:n_trials])
    valid = np.flatnonzero(signals.valid[: ends[-1]])
    if len(valid) < _SHORTEST_TRIAL:
        return None
    at = signals.trial[valid], signals.time[valid]
    seen, left, start = np.zeros((3, n_trials, series.lengths.max()))
    seen[at], left[at] = 1, signals.numbers(channel)[valid, 0]
    start[at] = series.values[valid, channel] / signals.standardized.scale[channel]
    members = np.eye(signals.condition.max() + 1)[signals.condition[ends - 1]]

    def shared(steps: np.ndarray) -> np.ndarray:
        means = members.T @ steps / np.maximum(members.T @ seen, 1)
        return members @ means * seen * signals.evoked_removed

    # The mean over trials has spread each step into the others, so the two are fitted by turns.
    steps = _best_steps(start, seen)
    for _ in range(_TURNS * signals.evoked_removed):
        steps = _best_steps(left + shared(steps), seen)
    steps -= shared(steps)
    level, bend, stepped = (_unpredicted(*each, seen) for each in ((left, 0), (left, 2), (left - steps, 0)))
    # By chance, the best of a trial's times gains less than twice the log of their number. Few trials need a margin.
    chance = 2 * np.log(series.lengths.max()) * (n_trials + 3) / len(valid)
    return steps if stepped < min(bend, level * np.exp(-chance)) else None


def _best_steps(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(trial, time): the one that best splits each trial in two, centred."""
    before, sums = seen.cumsum(axis=1), values.cumsum(axis=1)
    total = np.maximum(before[:, -1:], 1)
    excess, weight = sums - before * sums[:, -1:] / total, before * (total - before) / total
    weight[np.minimum(before, total - before) < _SHORTEST_LEVEL] = np.inf
    last = (np.square(excess) / weight).argmax(axis=1, keepdims=True)
    size, share = (np.take_along_axis(each, last, axis=1) for each in (excess / weight, before / total))
    return size * ((np.arange(values.shape[1]) <= last) - share) * seen


def _unpredicted(values: np.ndarray, degree: int, seen: np.ndarray) -> float:
    """What is left by a polynomial in each trial, and by one autoregression for all.

    It is measured by absolute values, so that the largest shock of a persistent trial does not pass for a step.
    """
    powers = np.linspace(-1, 1, seen.shape[1]) ** np.arange(degree + 1)[:, None]
    products = np.inner(seen, powers[:, None] * powers) + 1e-9 * np.eye(degree + 1)
    values = values - np.linalg.solve(products, (values @ powers.T)[..., None])[..., 0] @ powers
    lags = [slice(_LAGS - lag, seen.shape[1] - lag) for lag in range(_LAGS + 1)]
    whole = np.prod([seen[:, each] for each in lags], axis=0)
    block = np.array([(values[:, each] * whole).ravel() for each in lags])
    return float(np.abs(block[0] - least_squares(block[1:], block[0]) @ block[1:]).sum() ** 2)
