"""What runs of equal values show: gaps that were filled forward, and stimuli that switch between two levels."""

import numpy as np

from causalinfo.background.search import LEVEL
from causalinfo.core.signals import Signals

_SHORTEST_FILL = 4
_FEW_SWITCHES = 12
_SHORTEST_BLOCK = 3
_STEADY = 0.2  # the deviation of the intervals between onsets, over their mean


def filled_forward(values: np.ndarray, signals: Signals) -> np.ndarray:
    """The samples of runs far longer than the channel's rounding, or its other runs of that value, explain."""
    if np.count_nonzero(values[1:] == values[:-1]) < _SHORTEST_FILL - 1:
        return np.empty(0, dtype=int)
    starts, lengths = _runs(values, signals)
    _, value = np.unique(values[starts], return_inverse=True)
    repeats, others = np.bincount(value, lengths - 1)[value] - (lengths - 1), np.bincount(value)[value] - 1
    usual = (np.count_nonzero(lengths > 1) + 1) / (len(lengths) + 1)
    staying = np.maximum(repeats / np.maximum(repeats + others, 1), usual)
    # Real runs have heavier tails than a constant chance of staying gives, so only half of each counts.
    filled = (lengths >= _SHORTEST_FILL) & (staying ** (lengths / 2) * len(lengths) < LEVEL)
    if 2 * lengths[filled].sum() > len(values):  # then such runs are the signal
        return np.empty(0, dtype=int)
    return np.setdiff1d(np.flatnonzero(np.repeat(filled, lengths)), starts)


def is_switch(values: np.ndarray, signals: Signals) -> bool:
    """Whether a channel has two levels, and switches as a design does: seldom, in blocks, or regularly."""
    seen = values[signals.valid]
    if len(np.unique(seen[:64])) > 2 or not ((seen == seen.min()) | (seen == seen.max())).all():
        return False
    starts, lengths = _runs(values, signals)
    inner = signals.valid[starts] & (signals.history[starts] > 0)
    starts, whole = starts[inner], lengths[:-1][inner[:-1] & inner[1:]]
    if len(starts) <= _FEW_SWITCHES:
        return True
    intervals = np.diff(starts[values[starts] == seen.max()])
    return bool(
        whole.min(initial=_SHORTEST_BLOCK) >= _SHORTEST_BLOCK or intervals.std() < _STEADY * intervals.mean()
    )


def _runs(values: np.ndarray, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
    """Where each starts, and its length."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]) | (signals.history <= 0))
    return starts, np.diff(starts, append=len(values))
