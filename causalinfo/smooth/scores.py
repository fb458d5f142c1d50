"""P-values for cross-products of features with a residual, under three variances at once."""

import numpy as np
from scipy import fft, special


class Timeline:
    """Lays rows on a ring, with gaps between trials so that a Fourier transform never mixes two."""

    def __init__(self, n_rows: int, trial: np.ndarray | None) -> None:
        starts = np.empty(0, int) if trial is None else np.flatnonzero(np.diff(trial)) + 1
        lengths = np.diff(starts, prepend=0, append=n_rows)
        gap = int(np.median(lengths)) if len(starts) else 0
        self._position = np.arange(n_rows) + gap * np.repeat(np.arange(len(lengths)), lengths)
        self.size = fft.next_fast_len(n_rows + gap * len(lengths), real=True)
        lag = np.minimum(np.arange(self.size), self.size - np.arange(self.size))
        # Few pairs of rows lie far apart within a trial; the floor keeps their noise in bounds.
        pairs = np.maximum(self._lagged_products(np.ones(n_rows)), n_rows / 3)
        self._lag_weights = (lag <= (gap or self.size)) / pairs

    def transform(self, columns: np.ndarray) -> np.ndarray:
        """The Fourier transform along the last axis."""
        if self._position[-1] >= len(self._position):
            spread = np.zeros((*columns.shape[:-1], self.size), columns.dtype)
            spread[..., self._position] = columns
            columns = spread
        return fft.rfft(columns, self.size)

    def spectrum(self, residual: np.ndarray) -> np.ndarray:
        """Weights that turn a feature's squared transform into the variance of its cross-product."""
        power = np.maximum(fft.rfft(self._lagged_products(residual) * self._lag_weights).real, 0)
        power[1 : (self.size + 1) // 2] *= 2
        return power / self.size

    def _lagged_products(self, values: np.ndarray) -> np.ndarray:
        return fft.irfft(np.square(np.abs(self.transform(values))), self.size)


class Score:
    """Tests groups of features for correlation with one residual.

    The sandwich variance is right when the residual is unpredictable, whatever its spread does.
    Bartlett's, here the variance over all time shifts, is right when features and residual are
    independent, whatever their memory. The third applies both corrections. The largest p-value counts.
    """

    def __init__(self, residual: np.ndarray, timeline: Timeline) -> None:
        self.residual = residual
        self._timeline = timeline
        self._amplitude = np.repeat(np.sqrt(timeline.spectrum(residual)), 2)

    def log_pvalues(self, totals: np.ndarray, features: np.ndarray) -> np.ndarray:
        """One log p-value a group, from cross-products (group, feature) and (group, feature, row)."""
        whitening, rank = _whitening(_gram(features) * np.mean(np.square(self.residual)))
        waves = self._timeline.transform(features).view(np.float64)
        sandwich, bartlett = (
            whitening @ _gram(weighted) @ whitening.mT + 1e-9 * np.eye(features.shape[1])
            for weighted in (features * self.residual, waves * self._amplitude)
        )
        scores = whitening @ totals[..., None]
        by_sandwich = np.linalg.solve(np.linalg.cholesky(sandwich), scores)
        by_bartlett = np.linalg.solve(np.linalg.cholesky(bartlett), scores)
        by_both = np.linalg.solve(np.linalg.cholesky(bartlett), by_sandwich)
        statistic = np.square([by_sandwich, by_bartlett, by_both]).sum(axis=(2, 3)).min(axis=0)
        return log_chi2_tail(statistic, np.maximum(rank, 1))


def log_chi2_tail(statistic: np.ndarray, freedom: np.ndarray | int) -> np.ndarray:
    """The log of the χ² tail, still ordered where the tail itself underflows."""
    tail = special.chdtrc(freedom, statistic)
    shape, half = np.divide(freedom, 2), np.maximum(statistic, 1) / 2
    leading_term = (shape - 1) * np.log(half) - half - special.gammaln(shape)
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), leading_term)


def _gram(features: np.ndarray) -> np.ndarray:
    return features @ features.mT


def _whitening(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that whiten each group and zero its redundant directions, and each group's rank."""
    spectrum, rotation = np.linalg.eigh(covariance)
    kept = spectrum > 1e-12 * spectrum[:, -1:] + 1e-200
    scale = np.where(kept, 1 / np.sqrt(np.where(kept, spectrum, 1)), 0)
    return scale[..., None] * rotation.mT, kept.sum(axis=1)
