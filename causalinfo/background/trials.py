"""Finds what differs from trial to trial: each one's level, its drift, and the phase of a hum."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft
from scipy.special import fdtrc, ndtr

from causalinfo.background.model import least_squares
from causalinfo.background.search import LEVEL
from causalinfo.core.recursive import WINDOW, Recursive
from causalinfo.core.signals import Signals

_FEWEST_WINDOWS, _MOST_WINDOWS, _SHORTEST_WINDOW = 4, 128, 12
_ROWS_TO_INSPECT = 2**16
_MOST_LAGS = 32
_PADDING = 4
_LOWEST_LINE = 1 / 32  # cycles a sample; without a sampling rate, a slower peak is taken for a rhythm
_MOST_LINES = 6
_RHYTHMS = 0.5, 45  # Hz
_MAINS = 50, 60
_VARIANCE_OF_LOG_POWER = np.pi**2 / 6 - 1


def trial_degree(
    channels: Sequence[np.ndarray], stimuli: np.ndarray, signals: Signals, lines: tuple[float, ...]
) -> int:
    """Whether the earlier part of a trial tells of its level (0), and of its drift (1), beyond the latest lags.

    One channel may show it, or all together. If they are few, all their lags compete, as do those of the stimuli.
    """
    length = int(np.median(signals.series.lengths))
    order = int(np.clip(max(length // 8, min(length // 3, 3)), 1, _MOST_LAGS))
    rows = np.flatnonzero(signals.history >= order)[:_ROWS_TO_INSPECT]

    def less(values: np.ndarray, degree: int) -> np.ndarray:
        return Recursive(degree, lines).residuals(values, signals.valid, signals.time)

    starts = [less(values, -1) for values in channels] if lines else channels
    shared = [*stimuli, *(starts if len(starts) * order <= _MOST_LAGS else ())]

    def score(values: np.ndarray, start: np.ndarray, degree: int) -> float:
        known = [start, *(each for each in shared if each is not start)]
        forecasts = [(start - less(values, each))[rows - 1] for each in range(degree + 1)]
        block = np.array(
            [start[rows], *(each[rows - lag] for each in known for lag in range(1, order + 1)), *forecasts]
        )
        block = block[:, np.isfinite(block).all(axis=0)]
        return _last_score(block) if block.shape[1] > 4 * len(block) else 0.0

    for degree in (0, 1):
        scores = np.array(
            [score(values, start, degree) for values, start in zip(channels, starts, strict=True)]
        )
        if min(ndtr(-scores.max()) * len(scores), ndtr(-scores.sum() / np.sqrt(len(scores)))) > LEVEL:
            return degree - 1
    return 1


def _last_score(block: np.ndarray) -> float:
    """The z score of the last column on the first, given the others, under the larger of two variances."""
    block = block - block.mean(axis=1, keepdims=True)
    others = block[1:-1]
    response, column = (each - least_squares(others, each) @ others for each in block[[0, -1]])
    variance = max(np.square(response) @ np.square(column), response.var() * (column @ column), 1e-300)
    return float(response @ column / np.sqrt(variance))


def wandering_lines(
    channels: Sequence[np.ndarray], signals: Signals, declared: Sequence[float]
) -> tuple[float, ...]:
    """The `declared` frequencies, and those of any channel's hum, unless it keeps one phase throughout."""
    windows, lines = _windows(signals), list(declared)
    count, length = windows.shape
    if count < _FEWEST_WINDOWS or length < _SHORTEST_WINDOW:
        return tuple(lines)
    valid = signals.valid[windows]
    found = []
    for values in channels:
        steps = np.diff(values[windows]) * (
            valid[:, 1:] & valid[:, :-1]
        )  # so that drifts do not leak over the band
        found += [
            (prominence, line)
            for prominence, line in _hums(steps, signals.series.sfreq, LEVEL / len(channels))
            if signals.series.n_trials > 1 or not _in_phase(steps, windows[:, 1:], line)
        ]
    for _, line in sorted(found, reverse=True):
        if len(lines) < min(_MOST_LINES, length // _SHORTEST_WINDOW) and all(
            abs(line - each) * length > 1 for each in lines
        ):
            lines.append(line)
    return tuple(sorted(lines))


def _hums(steps: np.ndarray, sfreq: float | None, level: float) -> Iterator[tuple[float, float]]:
    """The prominence and frequency of narrow peaks that keep their size from window to window, as no rhythm does."""
    count, length = len(steps), steps.shape[1] + 1
    power = np.square(np.abs(fft.rfft(steps.astype(np.float32), _PADDING * length)))
    mean, reach = power.mean(axis=0), min(max(length // 8, 2), 8)
    mirrored = np.concatenate([mean[_PADDING * reach : 0 : -1], mean, mean[-2 : -2 - _PADDING * reach : -1]])
    span = len(mean) + _PADDING * (reach + 1)
    flanks = np.mean([mirrored[_PADDING * i :][:span] for i in range(reach)], axis=0)
    prominence = mean / (np.maximum(flanks[: len(mean)], flanks[-len(mean) :]) + 1e-30)
    prominence[: 2 * _PADDING] = prominence[-_PADDING:] = 0
    for _ in range(_MOST_LINES):
        peak = int(prominence.argmax())
        if fdtrc(2 * count, 2 * count * reach, prominence[peak]) * length > level:
            return
        frequency = _summit(steps, peak) / (_PADDING * length)
        if _is_hum(frequency, power[:, peak], sfreq, 0.5 / length):
            yield float(prominence[peak]), frequency
        prominence[max(peak - 3 * _PADDING, 0) : peak + 3 * _PADDING] = 0


def _is_hum(frequency: float, power: np.ndarray, sfreq: float | None, tolerance: float) -> bool:
    """The power of a rhythm is exponential over the windows, and its logarithm then has a known mean."""
    mains = np.outer(_MAINS, np.arange(1, 5)) / (sfreq or np.nan)
    matches = np.abs(np.abs(mains - np.rint(mains)) - frequency) < tolerance
    if matches[mains < 0.5].any():
        return True
    if not matches[:, 0].any() and (
        _RHYTHMS[0] < frequency * sfreq < _RHYTHMS[1] if sfreq else frequency < _LOWEST_LINE
    ):
        return False
    spread = -np.mean(np.log(power / power.mean() + 1e-30))
    steady = ndtr((spread - np.euler_gamma) * np.sqrt(len(power) / _VARIANCE_OF_LOG_POWER)) < 10 * LEVEL
    return bool(steady and spread < np.euler_gamma / 2)


def _summit(steps: np.ndarray, near: int) -> float:
    """The top of a parabola through the tapered spectrum's highest point within half a bin."""
    tapered = steps * np.hanning(steps.shape[1] + 2)[1:-1]
    power = np.square(np.abs(fft.rfft(tapered, _PADDING * (steps.shape[1] + 1)))).sum(axis=0)
    first = near - _PADDING // 2
    peak = first + int(power[first : first + _PADDING + 1].argmax())
    before, top, after = np.log(power[peak - 1 : peak + 2] + 1e-300)
    bend = 2 * top - before - after
    return float(peak + np.clip((after - before) / (2 * bend), -1, 1)) if bend > 0 else float(near)


def _windows(signals: Signals) -> np.ndarray:
    """(window, step): consecutive samples of one trial, most of them valid, at a length that most trials reach."""
    typical = int(np.median(signals.series.lengths))
    length = typical if typical <= WINDOW else WINDOW
    lengths = signals.series.lengths[signals.trial]
    starts = np.flatnonzero((signals.time % length == 0) & (signals.time + length <= lengths))
    n_valid = np.append(0, np.cumsum(signals.valid))
    starts = starts[2 * (n_valid[starts + length] - n_valid[starts]) > length]
    return starts[:: len(starts) // _MOST_WINDOWS + 1, None] + np.arange(length)


def _in_phase(steps: np.ndarray, samples: np.ndarray, line: float) -> bool:
    """Whether a line keeps one phase through a single recording, and so is an ordinary wave."""
    parts = (steps * np.exp(-2j * np.pi * line * samples)).sum(axis=1)
    return bool(
        np.abs(fft.fft(parts, 16 * len(parts))).max() ** 2 > 0.8 * len(parts) * np.vdot(parts, parts).real
    )
