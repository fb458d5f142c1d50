"""Spectral lines, such as the hum of the mains: finding them, and taking them out of a regression."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import fdtri

from causalinfo.core.design import Design

_LONGEST_WINDOW = 512  # short enough to follow a line whose frequency wanders
_SHORTEST_WINDOW = 24
_WINDOWS_TO_INSPECT = 256
_PADDING = 4
_FALSE_ALARMS = 0.01
_RHYTHM_HALF_WIDTH = 0.1  # in radians a sample: that of a root of 0.9. A peak this broad is signal.


class LineFilter:
    """Within each window of a stretch, replaces what lies at the lines by what lies just beside them.

    Plain removal would bias the regression wherever channels are correlated at lag 0.
    """

    def __init__(self, frequencies: Sequence[float], time: np.ndarray) -> None:
        """`time` has axes (stretch, step)."""
        self.shape, width = time.shape, 2 * len(frequencies)
        n_windows = -(-time.shape[1] // _LONGEST_WINDOW)
        self.windows = []
        for first, last in pairwise(np.arange(n_windows + 1) * time.shape[1] // n_windows):
            if 0 < 3 * width <= last - first:
                lines, beside = np.split(
                    _orthonormal_waves(np.array(frequencies), time[:, first:last]), 2, axis=2
                )
                self.windows.append((slice(first, last), beside - lines, lines.mT.copy()))
        self.n_waves = len(self.windows) * len(time) * width

    def apply(self, values: np.ndarray) -> None:
        """In place, to (row, column) with contiguous columns."""
        by_stretch = values.T.reshape(-1, *self.shape).swapaxes(0, 1)
        for steps, exchange, lines in self.windows:
            by_stretch[..., steps] += by_stretch[..., steps] @ exchange @ lines


def find_lines(design: Design) -> list[float]:
    """The frequencies, in cycles a sample, at which some channel has a peak too narrow to be a rhythm."""
    windows = _windows(design)
    count, length = windows.shape
    if length < _SHORTEST_WINDOW:
        return []
    channels = range(design.series.n_channels)
    power = np.array([_periodogram(design, channel, windows, 1) for channel in channels])
    pooled = np.sum(power / (power.mean(axis=1, keepdims=True) + 1e-300), axis=0, keepdims=True)
    # A faint line in all channels stands out sooner in their sum, which is worth at least two of them.
    alone = _prominence(power, *_flank_and_bar(count, length, len(channels)))
    prominence = np.maximum(alone.max(axis=0), _prominence(pooled, *_flank_and_bar(2 * count, length, 1))[0])
    prominence[1:-1] *= (prominence[1:-1] >= prominence[:-2]) & (prominence[1:-1] > prominence[2:])
    found: list[float] = []
    while prominence.max() > 1 and len(found) < min(length // 12, 8):
        peak = int(prominence.argmax())
        tapered = _periodogram(design, int(alone[:, peak].argmax()), windows, np.hanning(length - 1))
        found.append(_summit(tapered, peak) / (_PADDING * length))
        prominence[max(peak - 3 * _PADDING, 0) : peak + 3 * _PADDING] = 0
    return sorted(found)


def _windows(design: Design) -> np.ndarray:
    """(window, step): runs of consecutive rows, all of a length that most of the data reaches."""
    edges = design.segments
    lengths = np.diff(edges)
    typical = int(np.median(np.repeat(lengths, lengths)))
    length = fft.prev_fast_len(typical // -(-typical // _LONGEST_WINDOW), real=True)
    offset = np.arange(design.n_rows) - np.repeat(edges[:-1], lengths)
    starts = np.flatnonzero((offset % length == 0) & (offset + length <= np.repeat(lengths, lengths)))
    return starts[:: -(-len(starts) // _WINDOWS_TO_INSPECT), None] + np.arange(length)


def _flank_and_bar(count: int, length: int, n_channels: int) -> tuple[int, float]:
    """How many bins a peak is compared with, and the ratio that neither chance nor a rhythm reaches.

    A wider flank is less noisy, but a rhythm stands further above it.
    """
    widths = np.arange(1, min(length // 8, 12) + 1)
    rhythm = widths / np.cumsum(1 / (1 + (2 * np.pi * widths / length / _RHYTHM_HALF_WIDTH) ** 2))
    bars = rhythm * fdtri(2 * count, 2 * count * widths, 1 - _FALSE_ALARMS / n_channels / length)
    return int(widths[bars.argmin()]), float(bars.min())


def _periodogram(design: Design, channel: int, windows: np.ndarray, taper: np.ndarray | float) -> np.ndarray:
    """Of the differences, whose slow drifts do not leak over the whole band."""
    steps = np.diff(design.columns([(channel, 0)], windows.ravel()).reshape(windows.shape)) * taper
    waves = fft.rfft(steps.astype(np.float32), _PADDING * windows.shape[1])
    return np.sum(np.abs(waves) ** 2, axis=0, dtype=float)


def _prominence(power: np.ndarray, flank: int, bar: float) -> np.ndarray:
    """The power over `bar` times the mean of its higher flank; 0 near the ends of the band."""
    reach, size = _PADDING * flank, power.shape[1]
    mirrored = np.pad(power, [(0, 0), (reach, reach)], mode="reflect")
    sums = sliding_window_view(mirrored, size + reach + _PADDING, axis=1)[:, ::_PADDING].sum(axis=1)
    higher = np.maximum(sums[:, :size], sums[:, -size:])
    ratio = power * flank / (bar * higher + 1e-12 * power.max() + 1e-300)
    ratio[:, : 2 * _PADDING] = ratio[:, -_PADDING:] = 0
    return ratio


def _summit(power: np.ndarray, near: int) -> float:
    """The top of the parabola through the highest point within half a bin and its neighbours."""
    first = near - _PADDING // 2
    peak = first + int(power[first : first + _PADDING + 1].argmax())
    before, top, after = np.log(power[peak - 1 : peak + 2] + 1e-300)
    bend = 2 * top - before - after
    return float(peak + np.clip((after - before) / (2 * bend), -1, 1)) if bend > 0 else float(near)


def _orthonormal_waves(frequencies: np.ndarray, time: np.ndarray) -> np.ndarray:
    """(window, step, wave): a sine and a cosine at each line, and then at two cycles a window from each."""
    beside = frequencies + np.where(frequencies < 0.25, 2, -2) / time.shape[1]
    angles = 2 * np.pi * time[..., None] * np.append(frequencies, beside)
    return np.linalg.qr(np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(*time.shape, -1)).Q
