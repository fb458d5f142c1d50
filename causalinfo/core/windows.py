"""Stretches of time within the trials."""

from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries


class Window(NamedTuple):
    """The rows of all trials whose present lies at first <= position < stop. Their past may lie before it."""

    first: int
    stop: int

    def cut(self, design: Design) -> Design:
        return design.subset((self.first <= design.time) & (design.time < self.stop))


def sliding_windows(design: Design, window: float, step: float | None) -> tuple[list[Window], np.ndarray]:
    """The windows that hold data, and the times of their centres. The step defaults to half a window."""
    width, stride = _in_samples(design.series, window, step)
    rows_before = np.concatenate(([0], np.cumsum(np.bincount(design.time))))
    firsts = np.arange(design.depth, len(rows_before) - width, stride)
    if not firsts.size:
        raise DataError(
            f"The window is {width} samples long, and the trials leave {len(rows_before) - 1 - design.depth} "
            f"after lag {design.depth}. Use a shorter window or fewer lags."
        )
    counts = rows_before[firsts + width] - rows_before[firsts]
    firsts = firsts[counts >= counts.max() / 4]  # masks or short trials have emptied the others
    times = design.series.times
    return [Window(first, first + width) for first in firsts.tolist()], (
        times[firsts] + times[firsts + width - 1]
    ) / 2


def count_windows(series: TimeSeries, window: float, step: float | None) -> int:
    """Roughly, since the lags are not yet known."""
    width, stride = _in_samples(series, window, step)
    return max(int(np.median(series.lengths) - width) // stride, 1)


def _in_samples(series: TimeSeries, window: float, step: float | None) -> tuple[int, int]:
    width = _samples(series.sfreq, "window", window)
    return width, max(width // 2, 1) if step is None else _samples(series.sfreq, "step", step)


def _samples(sfreq: float | None, name: str, span: float) -> int:
    if (samples := round(span * (sfreq or 1))) < 1:
        unit = f"seconds, at {sfreq:g} Hz" if sfreq else "samples, as the data has no sfreq"
        raise ValueError(f"{name} is {span}, which is less than one sample. It is in {unit}.")
    return samples
