"""P-values for cross-products of features with a residual, under three variances at once."""

import numpy as np
from scipy import fft

from causalinfo.numerics.tails import log_chi2_tail


class Timeline:
    """Lays rows on a ring, with gaps between trials so that a Fourier transform never mixes two."""

    def __init__(self, basis: np.ndarray, trial: np.ndarray | None, time: np.ndarray | None = None) -> None:
        n_rows = basis.shape[1]
        starts = np.empty(0, int) if trial is None else np.flatnonzero(np.diff(trial)) + 1
        steps = _steps(np.arange(n_rows) if time is None else time, starts)
        lengths = np.add.reduceat(steps, np.append(0, starts))
        gap = int(np.median(lengths)) if len(starts) else 0
        steps[starts] += gap
        self._position = np.cumsum(steps) - 1
        self.size = fft.next_fast_len(int(steps.sum()) + gap, real=True)
        lag = np.minimum(np.arange(self.size), self.size - np.arange(self.size))
        # Few pairs of rows lie far apart within a trial; the floor keeps their noise in bounds.
        pairs = np.maximum(
            fft.irfft(self._periodogram(np.ones(n_rows)), self.size), n_rows**2 / lengths.sum() / 3
        )
        self._lag_weights = (lag <= (gap or self.size)) / pairs
        # A fit on narrow-band or drifting columns takes more than its share of a residual at their frequencies.
        parts = np.array_split(basis, -(-basis.size // 2**20))
        leverage = self._density(np.sum([self._periodogram(part).sum(axis=0) for part in parts], axis=0))
        self._restoration = np.maximum((1 - len(basis) / n_rows) / np.maximum(1 - leverage, 0.01), 0.9)

    def transform(self, columns: np.ndarray) -> np.ndarray:
        """The Fourier transform along the last axis."""
        if self._position[-1] >= len(self._position):
            spread = np.zeros((*columns.shape[:-1], self.size), columns.dtype)
            spread[..., self._position] = columns
            columns = spread
        return fft.rfft(columns, self.size)

    def spectrum(self, residual: np.ndarray) -> np.ndarray:
        """Weights that turn a feature's squared transform into the variance of its cross-product."""
        power = self._density(self._periodogram(residual)) * self._restoration
        power[1 : (self.size + 1) // 2] *= 2
        return power / self.size

    def _periodogram(self, values: np.ndarray) -> np.ndarray:
        waves = self.transform(values)
        return np.square(waves.real) + np.square(waves.imag)

    def _density(self, periodogram: np.ndarray) -> np.ndarray:
        return np.maximum(fft.rfft(fft.irfft(periodogram, self.size) * self._lag_weights).real, 0)


def _steps(time: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The time from each row's predecessor. Missing rows keep their place, so that a hum keeps its phase."""
    steps = np.diff(time, prepend=time[0] - 1)
    steps[starts] = 1
    return np.clip(steps, 1, max(2, 8 * len(time) // max(int(np.count_nonzero(steps > 1)), 1)))


class Score:
    """Tests groups of features for correlation with one residual.

    The sandwich variance is right when the residual is unpredictable, whatever its spread does.
    Bartlett's, here the variance over all time shifts, is right when features and residual are
    independent, whatever their memory. The third applies both corrections. The largest p-value counts.
    Without a timeline there is only the sandwich.
    """

    def __init__(self, residual: np.ndarray, timeline: Timeline | None) -> None:
        self.residual = residual
        self._timeline = timeline
        self._amplitude = np.repeat(np.sqrt(timeline.spectrum(residual)), 2) if timeline else np.empty(0)

    def log_pvalues(self, totals: np.ndarray, features: np.ndarray, below: float) -> np.ndarray:
        """One log p-value a group, from cross-products (group, feature) and their (group, feature, row).

        A group stops at the first variance that takes it to `below`.
        """
        whitening, rank = _whitening(_gram(features) * np.mean(np.square(self.residual)))
        scores = whitening @ totals[..., None]
        by_sandwich = np.linalg.solve(_root(features * self.residual, whitening), scores)
        result = log_chi2_tail(np.square(by_sandwich).sum(axis=(1, 2)), rank)
        if self._timeline and (rest := result < below).any():
            waves = self._timeline.transform(features[rest]).view(np.float64) * self._amplitude
            by_others = np.linalg.solve(_root(waves, whitening[rest]), [scores[rest], by_sandwich[rest]])
            others = log_chi2_tail(np.square(by_others).sum(axis=(2, 3)).min(axis=0), rank[rest])
            result[rest] = np.maximum(result[rest], others)
        return result


def _gram(features: np.ndarray) -> np.ndarray:
    return features @ features.mT


def _root(weighted: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """The Cholesky factor of a variance, relative to the plain one."""
    return np.linalg.cholesky(_gram(whitening @ weighted) + 1e-9 * np.eye(weighted.shape[1]))


def _whitening(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that whiten each group and zero its redundant directions, and each group's rank."""
    spectrum, rotation = np.linalg.eigh(covariance)
    kept = spectrum > 1e-12 * spectrum[:, -1:] + 1e-200
    scale = np.where(kept, 1 / np.sqrt(np.where(kept, spectrum, 1)), 0)
    return scale[..., None] * rotation.mT, np.maximum(kept.sum(axis=1), 1)
