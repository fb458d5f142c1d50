"""Finds hum whose phase wanders, or differs from trial to trial."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft
from scipy.special import fdtrc, ndtr

from causalinfo.background.search import LEVEL
from causalinfo.core.recursive import WINDOW
from causalinfo.core.signals import Signals

RHYTHMS = 0.5, 45  # Hz

_FEWEST_WINDOWS, _MOST_WINDOWS, _SHORTEST_WINDOW = 4, 128, 12
_PADDING = 4
_LOWEST_LINE = 1 / 32  # cycles a sample; without a sampling rate, a slower peak is taken for a rhythm
_MOST_LINES = 6
_MAINS = 50, 60
_VARIANCE_OF_LOG_POWER = np.pi**2 / 6 - 1


def wandering_lines(
    channels: Sequence[np.ndarray], signals: Signals, declared: Sequence[float]
) -> tuple[float, ...]:
    """The `declared` frequencies, and those of any channel's hum, unless it keeps one phase throughout."""
    windows, lines = windows_of(signals), list(declared)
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
        RHYTHMS[0] < frequency * sfreq < RHYTHMS[1] if sfreq else frequency < _LOWEST_LINE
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


def windows_of(signals: Signals) -> np.ndarray:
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
