"""A fixed pattern that repeats every so many samples, such as the months of a year."""

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from causalinfo.core.design import Design

_LONGEST_PERIOD = 100
_FEWEST_CYCLES = 4
_SAMPLES_TO_INSPECT = 2**14
_PADDING = 4
_BACKGROUND_BINS = 32
_FALSE_ALARMS = 0.01


def find_period(design: Design, *, beside_a_line: bool = False) -> int:
    """The period at whose harmonics, taken together, some channel has more power than chance allows; or 1.

    Trials have none: a pattern that they share is their evoked response. `beside_a_line` leaves out the
    strongest harmonic, which is then accounted for.
    """
    longest = min(design.n_rows // _FEWEST_CYCLES, _LONGEST_PERIOD)
    if len(design.series.lengths) > 1 or longest < 2:
        return 1
    power = _relative_power(design)
    bins, weights, starts = _harmonics(longest, 2 * (power.shape[1] - 1))
    terms = power[:, bins] * weights
    sums, df = np.add.reduceat(terms, starts, axis=1), np.arange(1, longest)
    if beside_a_line:
        sums -= np.maximum.reduceat(terms, starts, axis=1)
    # Wilson and Hilferty's normal score still ranks χ² statistics whose p-values underflow.
    scores = (np.cbrt(sums.max(axis=0) / df) - 1 + 2 / (9 * df)) * np.sqrt(4.5 * df)
    return int(scores.argmax()) + 2 if scores.max() > -ndtri(_FALSE_ALARMS / sums.size) else 1


def phase_indicators(design: Design, period: int) -> np.ndarray:
    """(row, period − 1): whether the row is at each phase but the first."""
    return design.time[:, None] % period == np.arange(1, period)


def _relative_power(design: Design) -> np.ndarray:
    """(channel, frequency): the periodogram of the changes over its local mean, so about 1 for any noise."""
    samples = slice(design.rows[0], min(design.rows[-1] + 1, design.rows[0] + _SAMPLES_TO_INSPECT))
    valid = design.signals.valid[samples]
    changes = np.diff(design.values[samples].T) * (valid[1:] & valid[:-1])
    changes -= changes.mean(axis=1, keepdims=True)
    size = _PADDING * fft.next_fast_len(len(valid), real=True)
    power = np.abs(fft.rfft(changes.astype(np.float32), size)) ** 2
    background = uniform_filter1d(power, _PADDING * _BACKGROUND_BINS, mode="mirror")
    return power / np.maximum(background, 1e-12)


@lru_cache(maxsize=8)
def _harmonics(longest: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each period from 2, end to end: its harmonics' bins, their degrees of freedom, and where it starts."""
    periods = np.arange(2, longest + 1)
    frequencies = np.concatenate([np.arange(1, period // 2 + 1) / period for period in periods])
    starts = np.cumsum(periods // 2) - periods // 2
    return np.rint(frequencies * size).astype(int), np.where(frequencies < 0.5, 2, 1), starts
