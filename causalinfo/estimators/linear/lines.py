"""Spectral lines, such as the hum of the mains: finding them, and taking them out of a regression."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import fdtri

from causalinfo.core.design import Design

_LONGEST_WINDOW = 512  # short enough to follow a line whose frequency wanders
_SHORTEST_WINDOW = 12
_RESOLVES_RHYTHMS = 64
_WHITENING_ORDER = 2
_IMPERFECT_WHITENING = 1.3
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
    """The frequencies, in cycles a sample, at which some channel has a peak too narrow to be a rhythm.

    The whole series is inspected, so that a short window of it gets the same lines.
    """
    windows = _windows(design)
    count, length = windows.shape
    if length < _SHORTEST_WINDOW or not count:
        return []
    valid, signals = design.signals.valid[windows], design.values.T
    # Differences keep slow drifts from leaking over the whole band.
    power = np.array([_periodogram(_filtered(each[windows], valid, [1]), length) for each in signals])
    by_channel, prominence = _evidence(power, count, length, _RHYTHM_HALF_WIDTH)
    if (
        length < _RESOLVES_RHYTHMS
    ):  # here a rhythm is as narrow as a line, but a short autoregression removes it
        left = [_filtered(each[windows], valid, _autoregression(each[windows])) for each in signals]
        whitened = np.array([_periodogram(each, length) for each in left])
        prominence = np.maximum(
            prominence, _evidence(whitened, count, length, np.inf)[1] / _IMPERFECT_WHITENING
        )
    prominence[1:-1] *= (prominence[1:-1] >= prominence[:-2]) & (prominence[1:-1] > prominence[2:])
    found: list[float] = []
    while prominence.max() > 1 and len(found) < min(length // 12, 8):
        peak = int(prominence.argmax())
        steps = _filtered(signals[by_channel[:, peak].argmax()][windows], valid, [1])
        found.append(
            _summit(_periodogram(steps * np.hanning(length - 1), length), peak) / (_PADDING * length)
        )
        prominence[max(peak - 3 * _PADDING, 0) : peak + 3 * _PADDING] = 0
    return sorted(found)


def _windows(design: Design) -> np.ndarray:
    """(window, step): consecutive samples of one trial, most of them valid, at a length that most trials reach."""
    signals, lengths = design.signals, np.repeat(design.series.lengths, design.series.lengths)
    typical = int(np.median(lengths))
    length = fft.prev_fast_len(typical // -(-typical // _LONGEST_WINDOW), real=True)
    starts = np.flatnonzero((signals.time % length == 0) & (signals.time + length <= lengths))
    n_valid = np.append(0, np.cumsum(signals.valid))
    starts = starts[3 * (n_valid[starts + length] - n_valid[starts]) > length]
    return starts[:: len(starts) // _WINDOWS_TO_INSPECT + 1, None] + np.arange(length)


def _filtered(values: np.ndarray, valid: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    """Each sample less these multiples of those before it; 0 where one of them is not valid."""
    order = len(weights)
    left, whole = values[:, order:], valid[:, order:]
    for lag, weight in enumerate(weights, 1):
        left, whole = left - weight * values[:, order - lag : -lag], whole & valid[:, order - lag : -lag]
    return left * whole


def _autoregression(values: np.ndarray) -> list[float]:
    rows = sliding_window_view(values, _WHITENING_ORDER + 1, axis=1).reshape(-1, _WHITENING_ORDER + 1)
    return np.linalg.lstsq(rows[:, -2::-1], rows[:, -1])[0].tolist()


def _periodogram(values: np.ndarray, length: int) -> np.ndarray:
    return np.sum(np.abs(fft.rfft(values.astype(np.float32), _PADDING * length)) ** 2, axis=0, dtype=float)


def _evidence(power: np.ndarray, count: int, length: int, half_width: float) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's prominence, and the greatest. A faint line in all stands out sooner in their sum."""
    by_channel = _prominence(power, *_flank_and_bar(count, length, len(power), half_width))
    pooled = np.sum(power / (power.mean(axis=1, keepdims=True) + 1e-300), axis=0, keepdims=True)
    together = _prominence(pooled, *_flank_and_bar(2 * count, length, 1, half_width))[0]
    return by_channel, np.maximum(by_channel.max(axis=0), together)


def _flank_and_bar(count: int, length: int, n_channels: int, half_width: float) -> tuple[int, float]:
    """How many bins a peak is compared with, and the ratio that neither chance nor a rhythm reaches.

    A wider flank is less noisy, but a rhythm stands further above it.
    """
    widths = np.arange(1, min(length // 8, 12) + 1)
    rhythm = widths / np.cumsum(1 / (1 + (2 * np.pi * widths / length / half_width) ** 2))
    bars = rhythm * fdtri(2 * count, 2 * count * widths, 1 - _FALSE_ALARMS / n_channels / length)
    return int(widths[bars.argmin()]), float(bars.min())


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
