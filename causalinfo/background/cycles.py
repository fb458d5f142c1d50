"""Candidates that repeat: a wave of any length, a mean for each phase of a period, and their growth."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import permutations

import numpy as np
from scipy import fft
from scipy.special import fdtrc, gammaincc

from causalinfo.background.model import Model, Term, least_squares

_PADDING = 2
_BAND = 32  # Fourier frequencies that share a noise floor
_LONGEST_PERIOD = 400  # among those tried blindly; a longer one is found from its first wave
_FEWEST_CYCLES = 3
_HARMONICS = 4
_LENIENT = 0.2  # the rivals of a term that those already found make likely
_NARROW = 8  # times the power beside it: a rhythm's peak has shoulders, and a line has none


def cyclic_terms(model: Model, level: float, suggested: Sequence[float]) -> Iterator[Term]:
    """The best of each family, if it might pass `level`. `suggested` periods need no search."""
    length = model.channel.length
    size = _PADDING * fft.next_fast_len(length, real=True)
    power = np.square(np.abs(fft.rfft(_evened(model).astype(np.float32), size)))
    relative = power / _floor(power)
    yield from _line(model, power, relative, level)
    yield from _season(model, relative, level)
    found = [term.at[0] for term in model.terms if term.kind == "wave" and len(term.columns) == 2]
    taken = [term.at[0] for term in model.terms if term.kind == "wave" and len(term.columns) > 2]
    for period in (*suggested, *found):
        if period < length / 1.5 and period not in taken:
            yield from _shapes(model, period, fundamental=period not in found)
    for long, short in permutations([*found, model.period], 2):  # a week of days, say
        whole = round(short) * round(long / max(short, 1))
        if long > 2 * short > 0 and _may_be_season(model, whole) and abs(whole - long) * length < long**2 / 2:
            yield _phase_means(whole, length)._replace(n_rivals=_LENIENT)
    if cyclic := [term for term in model.terms if term.kind in ("wave", "season")]:
        yield _growth(model, cyclic)


def declared_season(period: float, length: int) -> Term:
    if period % 1 == 0 and _FEWEST_CYCLES * period <= length:
        return _phase_means(int(period), length)
    return Term("wave", _harmonics(period, length, 1), (period,))


def wave(model: Model, frequency: float, n_rivals: float) -> Term:
    """The wave near a frequency, tuned by Gauss-Newton steps."""
    channel, signal = model.channel, _evened(model)
    time = np.arange(channel.length) - channel.length / 2
    for _ in range(2 if frequency < 0.5 - 1 / channel.length else 0):
        waves = _waves([frequency], time)
        columns = np.vstack([waves, waves * time, np.ones_like(time), time]) * channel.valid
        a, b, a_slope, b_slope = least_squares(columns, signal)[:4]
        change = (b * a_slope - a * b_slope) / (a**2 + b**2 + 1e-300) / (2 * np.pi)
        frequency += np.clip(change, -0.3 / channel.length, 0.3 / channel.length)
    return Term("wave", _waves([frequency], time), (1 / frequency,), n_rivals=n_rivals)


def _evened(model: Model) -> np.ndarray:
    """What is left, with its low frequencies turned down so that they do not leak over the whole band."""
    valid, (before, now) = model.channel.valid, model.windows[-2:]
    slope = np.clip(before @ now / (before @ before + 1e-300), 0, 0.95)
    evened = np.append(0, model.left[1:] - slope * model.left[:-1])
    if valid.all():
        return evened - evened.sum() / len(evened)
    kept = np.append(False, valid[1:] & valid[:-1])
    return (evened - evened.mean(where=kept)) * kept


def _floor(power: np.ndarray) -> np.ndarray:
    """The mean that noise has at each frequency, from medians, which lines do not raise."""
    width = min(_PADDING * _BAND, len(power) // 2)
    bands = np.sort(power[: len(power) // width * width].reshape(-1, width)[:, ::_PADDING])
    medians = bands[:, bands.shape[1] // 2] / np.log(2) + 1e-12 * power.max() + 1e-30
    smooth = np.convolve(np.r_[medians[0], medians, medians[-1]], [0.25, 0.5, 0.25], "valid")
    return np.interp(np.arange(len(power)), (np.arange(len(medians)) + 0.5) * width, smooth)


def _line(model: Model, power: np.ndarray, relative: np.ndarray, level: float) -> Iterator[Term]:
    """The highest peak that is narrow. Long waves are among the slow candidates."""
    lowest, n_rivals = 6 * _PADDING, model.channel.length
    left = np.where(np.arange(len(power)) >= lowest, relative, 0)
    for _ in range(3):
        peak = int(left.argmax())
        if left[peak] < np.log(n_rivals / level):
            return
        beside = peak + _PADDING * np.outer(np.arange(2, _BAND), [-1, 1])
        flanks = power[len(power) - 1 - np.abs(len(power) - 1 - np.abs(beside) % (2 * len(power) - 2))]
        narrow = power[peak] > _NARROW * flanks[:5].mean()
        if narrow and fdtrc(2, 2 * flanks.size, power[peak] / (flanks.mean() + 1e-30)) * n_rivals < level:
            yield wave(model, peak / (2 * len(power) - 2), n_rivals)
            return
        left[peak - lowest : peak + lowest] = 0


def _season(model: Model, relative: np.ndarray, level: float) -> Iterator[Term]:
    """The period whose harmonics, taken together, have the most power beyond chance."""
    longest = min(model.channel.length // _FEWEST_CYCLES, _LONGEST_PERIOD)
    periods = np.arange(2, longest + 1)
    bins, starts = _harmonic_bins(longest, 2 * len(relative) - 2)
    counts, known = periods // 2, model.period // 2
    sums = np.add.reduceat(relative.take(bins), starts)
    if model.period:  # only a multiple can take its place, and its own harmonics are spent
        counts = np.where((periods % model.period == 0) & (periods > model.period), counts - known, 0)
    excess = np.maximum(sums / np.maximum(counts, 1), 1)
    rivals = periods * np.log(longest)  # short periods are the likelier
    # Chernoff's bound ranks sums whose p-values underflow.
    best = int((counts * (excess - 1 - np.log(excess)) - np.log(rivals)).argmax())
    if counts[best] and gammaincc(counts[best], sums[best]) * rivals[best] < level:
        yield _phase_means(int(periods[best]), model.channel.length)._replace(n_rivals=rivals[best])


def _shapes(model: Model, period: float, *, fundamental: bool) -> Iterator[Term]:
    """A cycle is seldom a pure wave, so the rest of its shape needs little evidence."""
    length, whole = model.channel.length, round(period)
    if fundamental:
        yield Term("wave", _waves([1 / period], np.arange(length)), (period,))
    elif len(columns := _harmonics(period, length, 2)) > 2:
        yield Term("wave", columns, (period,), n_rivals=_LENIENT)
    in_step = abs(period - whole) * length / period**2 < 0.2  # cycles that the rounding loses in all
    if in_step and _may_be_season(model, whole):
        yield _phase_means(whole, length)._replace(n_rivals=1 if fundamental else _LENIENT)


def _may_be_season(model: Model, period: int) -> bool:
    """A channel has one season, whose place only a multiple can take."""
    return (
        model.period < period <= model.channel.length / _FEWEST_CYCLES and period % (model.period or 1) == 0
    )


def _growth(model: Model, cyclic: Sequence[Term]) -> Term:
    """The cycles found so far, changing steadily in size."""
    cycles = model.season - model.season.mean()
    if len(columns := np.vstack([term.columns for term in cyclic])):
        fitted = (model.channel.values - model.left - model.season) * model.channel.valid
        others = np.vstack(
            [term.columns for term in model.terms if term.kind not in ("wave", "season")]
            + [np.ones_like(fitted)]
        )
        cycles = (
            cycles
            + least_squares(np.vstack([columns, others]) * model.channel.valid, fitted)[: len(columns)]
            @ columns
        )
    time = np.linspace(-1, 1, model.channel.length)
    return Term("growth", cycles * np.array([time, time**2 - 1 / 3]))


def _phase_means(period: int, length: int) -> Term:
    return Term("season", np.empty((0, length)), (period,), period)


def _harmonics(period: float, length: int, first: int) -> np.ndarray:
    return _waves(
        [k / period for k in range(first, _HARMONICS + 1) if 2 * k <= period or k == 1], np.arange(length)
    )


def _waves(frequencies: Sequence[float], time: np.ndarray) -> np.ndarray:
    """(wave, sample): a cosine and a sine at each frequency."""
    angles = 2 * np.pi * np.outer(frequencies, time)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, len(time))


@lru_cache(maxsize=8)
def _harmonic_bins(longest: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each period from 2, end to end: the bins of its harmonics, and where they start."""
    periods = np.arange(2, longest + 1)
    frequencies = np.concatenate([np.arange(1, period // 2 + 1) / period for period in periods])
    return np.rint(frequencies * size).astype(int), np.cumsum(periods // 2) - periods // 2
