"""What runs of equal values show: gaps that were filled forward, and stimuli that switch between levels."""

import numpy as np

from causalinfo.background.search import LEVEL
from causalinfo.core.signals import Signals

_SHORTEST_FILL = 4
_RARE = 0.2  # of the samples
_FEW_SWITCHES = 12
_SHORTEST_BLOCK, _LONG_BLOCK = 3, 6
_STEADY = 0.2  # the deviation of the intervals between onsets, over their mean


def filled_forward(values: np.ndarray, signals: Signals) -> np.ndarray:
    """The samples of runs far longer than the channel's rounding, or its other runs of that value, explain."""
    if np.count_nonzero(values[1:] == values[:-1]) < _SHORTEST_FILL - 1:
        return np.empty(0, dtype=int)
    starts, lengths = _runs(values, signals)
    _, value = np.unique(values[starts], return_inverse=True)
    repeats, others = np.bincount(value, lengths - 1)[value] - (lengths - 1), np.bincount(value)[value] - 1
    usual = (np.count_nonzero(lengths > 1) + 1) / (len(lengths) + 1)
    # A value that never comes briefly, and is rare, is a code for an outage. A dry spell or a clipped peak is not.
    is_rare = np.bincount(value, lengths) < _RARE * len(values)
    is_code = is_rare & (np.bincount(value, lengths < _SHORTEST_FILL) == 0)
    staying = np.maximum(repeats / np.maximum(repeats + others, 1) * ~is_code[value], usual)
    # Real runs have heavier tails than a constant chance of staying gives, so only half of each counts.
    filled = (lengths >= _SHORTEST_FILL) & (staying ** (lengths / 2) * len(lengths) < LEVEL)
    if 2 * lengths[filled].sum() > len(values):  # then such runs are the signal
        return np.empty(0, dtype=int)
    real = starts[~(is_code[value] & (others > 0))]  # a run that is filled forward starts with a true sample
    return np.setdiff1d(np.flatnonzero(np.repeat(filled, lengths)), real)


def is_switch(values: np.ndarray, signals: Signals) -> bool:
    """Whether a channel switches as a design does: seldom, in blocks, or regularly between two levels."""
    seen = values[signals.valid]
    if len(np.unique(seen[:64])) > 64 // _LONG_BLOCK + 2:
        return False
    starts, lengths = _runs(values, signals)
    inner = signals.valid[starts] & (signals.history[starts] > 0)
    starts, whole = starts[inner], lengths[:-1][inner[:-1] & inner[1:]]
    if not ((seen == seen.min()) | (seen == seen.max())).all():
        return _are_blocks(values[starts], whole)
    if len(starts) <= _FEW_SWITCHES:
        return True
    intervals = np.diff(starts[values[starts] == seen.max()])
    return bool(
        whole.min(initial=_SHORTEST_BLOCK) >= _SHORTEST_BLOCK or intervals.std() < _STEADY * intervals.mean()
    )


def _are_blocks(levels: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether levels are held for long and jump about. Those of a series at a lower rate drift, and need a trend."""
    if not len(lengths) or np.quantile(lengths, 0.25) < _SHORTEST_BLOCK or np.median(lengths) < _LONG_BLOCK:
        return False
    return bool(np.square(np.diff(levels)).sum() > len(levels) * levels.var())


def _runs(values: np.ndarray, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
    """Where each starts, and its length."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]) | (signals.history <= 0))
    return starts, np.diff(starts, append=len(values))
