"""Stretches of time within the trials."""

from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.data.errors import DataError


class Window(NamedTuple):
    """The rows of all trials whose present lies at first <= position < stop. Their past may lie before it."""

    first: int
    stop: int

    def cut(self, design: Design) -> Design:
        return design.subset((self.first <= design.time) & (design.time < self.stop))


def sliding_windows(design: Design, window: float, step: float | None) -> tuple[list[Window], np.ndarray]:
    """The windows that hold data, and the times of their centres. The step defaults to half a window."""
    width = _samples(design, "window", window)
    stride = max(width // 2, 1) if step is None else _samples(design, "step", step)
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


def _samples(design: Design, name: str, span: float) -> int:
    sfreq = design.series.sfreq
    if (samples := round(span * (sfreq or 1))) < 1:
        unit = f"seconds, at {sfreq:g} Hz" if sfreq else "samples, as the data has no sfreq"
        raise ValueError(f"{name} is {span}, which is less than one sample. It is in {unit}.")
    return samples
