"""Fixed cycles, such as the week. Two channels that each follow one foretell each other without any link."""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from scipy import fft

from causalinfo.core.design import Design
from causalinfo.estimators.glm.layout import Timeline

_PADDING = 2
_BAND = 128  # frequencies that share a noise floor
_LOBE = 4 * _PADDING
_MOST_LINES = 12
_CLOCK_VALUES, _CLOCK_NOISE = 8, 0.05


class Cycles:
    """For a single recording. Across trials, the baseline follows the time within the trial."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self._lines = cache(partial(_lines, timeline.design))

    def waves(self, sources: Iterable[int], target: int) -> np.ndarray | None:
        """(wave, sample): sines and cosines at the lines of the target and of the sources that share one."""
        design = self.timeline.design
        if design.series.n_trials > 1 or not len(own := self._lines(target)):
            return None
        lines, shared, resolution = own, False, 1 / np.ptp(design.rows)
        for theirs in map(self._lines, sorted(set(sources) - {target})):
            if (np.abs(theirs[:, None] - own) < resolution).any():
                new = np.abs(theirs[:, None] - lines).min(axis=1) > resolution
                shared, lines = True, np.append(lines, theirs[new])
        if not shared:
            return None
        angles = 2 * np.pi * lines[:, None] * self.timeline.along(np.arange(len(design.series.values)))
        return np.vstack([np.cos(angles), np.sin(angles)])


def _lines(design: Design, channel: int) -> np.ndarray:
    """The frequencies, in cycles a sample, that stand far above their neighbours over the whole recording.

    A stimulus has none, since its cycle is the cause: a continuous channel, or a few values without noise.
    """
    if design.series.kinds[channel] == "continuous":
        return np.empty(0)
    signal = design.values[:, channel].astype(np.float32)
    length = _PADDING * fft.next_fast_len(len(signal), real=True)
    power = np.abs(fft.rfft(signal, length)) ** 2
    bands = np.pad(power, (0, -len(power) % _BAND), mode="reflect").reshape(-1, _BAND)
    floor = np.sort(bands, axis=1)[:, _BAND // 2] / np.log(2)
    if floor.mean() < _CLOCK_NOISE * power.mean() and len(np.unique(signal)) <= _CLOCK_VALUES:
        return np.empty(0)
    return _peaks(power, np.repeat(floor, _BAND)[: len(power)] * (np.log(len(signal)) + 3)) / length


def _peaks(power: np.ndarray, bar: np.ndarray) -> np.ndarray:
    """The positions of the highest peaks above the bar, each at the top of a parabola."""
    left, heights, found = np.where(power > bar, power, 0), np.sqrt(np.append(power, power[-2])), []
    left[:_LOBE] = 0
    for _ in range(_MOST_LINES):
        if not left[peak := int(left.argmax())]:
            break
        before, top, after = heights[peak - 1 : peak + 2].tolist()
        if top > max(before, after):
            found.append(peak + (after - before) / (2 * (2 * top - before - after)))
        left[peak - _LOBE : peak + _LOBE] = 0
    return np.array(found)
