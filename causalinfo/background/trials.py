"""Finds what differs from trial to trial: each one's level, its drift and its season.

A term is there if what it learns from the earlier part of a trial predicts the next sample, beyond the latest lags.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.special import log_ndtr, ndtr, ndtri_exp

from causalinfo.background.hum import RHYTHMS, wandering_lines, windows_of
from causalinfo.background.locking import evoked_shapes
from causalinfo.background.model import least_squares
from causalinfo.background.search import LEVEL
from causalinfo.core.recursive import Recursive
from causalinfo.core.signals import Signals
from causalinfo.numerics.tails import log_chi2_tail

_SAMPLES_TO_INSPECT, _ENOUGH_ROWS = 2**17, 4096
_MOST_LAGS = 32
_LONGEST_PERIOD = 60
_BENDS_FROM = 50  # samples a trial
_SPOILT = 1.5  # times the variance
_SLIGHT = 0.1  # a p-value


class Trials:
    """`channels` and `stimuli` hold a number for each sample."""

    def __init__(self, channels: Sequence[np.ndarray], stimuli: np.ndarray, signals: Signals) -> None:
        self.channels, self.stimuli, self.signals = channels, stimuli, signals
        self.length = length = int(np.median(signals.series.lengths))
        self.order = int(np.clip(max(length // 8, min(length // 3, 3)), 1, _MOST_LAGS))

    def degree(self, cycles: Recursive, *, wary: bool = False) -> int:
        """Whether trials have levels (0), drifts (1) or bends (2) of their own, beside these `cycles`; or −1.

        Own lags mimic a drift well, so slight evidence counts, and trials that can afford a bend get one with it.
        If `wary`, levels need no evidence.
        """
        level, drift = (self._z_score(cycles, [cycles._replace(degree=degree)], 1) for degree in (0, 1))
        is_faint = ndtr(-max(level, drift)) > LEVEL / 2
        if (is_faint and not wary) or self._is_spoilt(cycles._replace(degree=0), cycles):
            return -1
        if 2 * drift < level or ndtr(-drift) > _SLIGHT:
            return 0
        return 2 if self.length >= _BENDS_FROM else 1

    def with_hum(self, known: Recursive) -> Recursive:
        """With the lines that stand out beside its season."""
        left, season = self.channels, Recursive(period=known.period)
        if season.size:
            left = [np.nan_to_num(self._less(each, season)) for each in left]
        found = known._replace(lines=wandering_lines(left, self.signals, known.lines))
        return known if found == known or self._is_spoilt(found, known) else found

    def with_gains(self, known: Recursive) -> Recursive:
        """With the shapes of the evoked responses, if their gains differ from trial to trial."""
        if not (shapes := evoked_shapes(self.signals, known)):
            return known
        found = known._replace(responses=shapes)
        shows = ndtr(-self._z_score(known, [found], 1)) < LEVEL
        return found if shows and not self._is_spoilt(found, known) else known

    def period(self, lines: tuple[float, ...]) -> int:
        """That of a season whose shape or phase differs from trial to trial, or 1.

        It must add to the `lines`, unless several cost half as much already. Then they are its strongest harmonics.
        """
        if (period := self._likeliest_period()) == 1:
            return 1
        known = () if len(lines) >= max(period / 4, 2) else lines
        rivals = [Recursive(0, known), Recursive(0, known, period)]
        shows = ndtr(-self._z_score(Recursive(-1, known), rivals, period)) < LEVEL
        return period if shows and not self._is_spoilt(rivals[1], Recursive(-1, known)) else 1

    def _is_spoilt(self, terms: Recursive, known: Recursive) -> bool:
        """Whether following them makes most channels much harder to predict, as it does to a filtered signal.

        There any longer past predicts a little, and the older samples that the terms mix in would pass for a link.
        """
        order = min(self.length // 3, _MOST_LAGS // 2) or 1
        rows = np.flatnonzero(self.signals.history >= order + terms.size)[:_ENOUGH_ROWS]

        def unpredicted(values: np.ndarray) -> float:
            block = values[rows - np.arange(order + 1)[:, None]]
            return float(np.square(_left(block[0], block[1:])).sum())

        ratios = [
            unpredicted(self._less(x, terms)) > _SPOILT * unpredicted(self._less(x, known))
            for x in self.channels
        ]
        return bool(np.mean(ratios) >= 0.5)

    def _less(self, values: np.ndarray, terms: Recursive) -> np.ndarray:
        return terms.residuals(values, self.signals.valid, self.signals.time) if terms.size else values

    def _likeliest_period(self) -> int:
        """Of those that no rhythm has, by the variance of a channel's steps between each trial's phases."""
        windows, sfreq = windows_of(self.signals), self.signals.series.sfreq or 0
        length = windows.shape[1]
        periods = np.arange(max(int(sfreq / RHYTHMS[0]) + 1, 2), min(length // 3, _LONGEST_PERIOD) + 1)
        if not (len(periods) and len(windows) and self.channels):
            return 1
        steps = np.diff([values[windows] for values in self.channels])
        echoes = fft.irfft(np.square(np.abs(fft.rfft(steps, 2 * length))).sum(axis=1))[:, :length]
        echoes /= echoes[:, :1] + 1e-300
        ratios = np.array([1 + 2 * echoes[:, period::period].sum(axis=1).max() for period in periods])
        df = len(windows) * (periods - 1)
        log_pvalues = log_chi2_tail(df * np.maximum(ratios, 1), df) + np.log(len(periods) * len(steps))
        return int(periods[log_pvalues.argmin()]) if log_pvalues.min() < np.log(LEVEL) else 1

    def _z_score(self, known: Recursive, rivals: Sequence[Recursive], back: int) -> float:
        """Of the last rival's forecast from `back` samples ago. One channel may show it, or all together.

        If they are few, all their lags compete, as do those of the stimuli.
        """
        signals, order = self.signals, max(self.order, back + (back > 1))
        most = max(_SAMPLES_TO_INSPECT // back // len(self.channels), _ENOUGH_ROWS)
        rows = np.flatnonzero(signals.history >= order)[:most]
        starts = [self._less(values, known) for values in self.channels]
        shared = [*self.stimuli, *(starts if len(starts) * order <= _MOST_LAGS else ())]

        def score(values: np.ndarray, start: np.ndarray) -> float:
            pasts = [start, *(each for each in shared if each is not start)]
            lags = [each[rows - lag] for each in pasts for lag in range(1, order + 1)]
            block = np.array(
                [start[rows], *lags, *((start - self._less(values, each))[rows - back] for each in rivals)]
            )
            block = block[:, np.isfinite(block).all(axis=0)]
            return _last_score(block) if block.shape[1] > 4 * len(block) else 0.0

        scores = np.array(list(map(score, self.channels, starts)))
        of_the_best = -ndtri_exp(min(log_ndtr(-scores.max()) + np.log(len(scores)), 0))
        return float(max(of_the_best, scores.sum() / np.sqrt(len(scores))))


def _left(response: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return response - least_squares(columns, response) @ columns


def _last_score(block: np.ndarray) -> float:
    """The z score of the last column on the first, given the others, under the larger of two variances."""
    block = block - block.mean(axis=1, keepdims=True)
    response, column = (_left(each, block[1:-1]) for each in block[[0, -1]])
    variance = max(np.square(response) @ np.square(column), response.var() * (column @ column), 1e-300)
    return float(response @ column / np.sqrt(variance))
