"""Building blocks of the simulated systems. Time is the last axis."""

import numpy as np
from scipy import signal

from causalinfo.compiling import compiled

Seed = int | np.random.SeedSequence | np.random.Generator | None

BURN_IN = 500


def autoregress(drive: np.ndarray, *coefficients: float) -> np.ndarray:
    """x[t] = coefficients[0] x[t-1] + coefficients[1] x[t-2] + ... + drive[t]."""
    return signal.lfilter([1.0], [1.0, *(-c for c in coefficients)], drive)


def delay(series: np.ndarray, steps: int = 1) -> np.ndarray:
    delayed = np.zeros_like(series)
    delayed[..., steps:] = series[..., :-steps]
    return delayed


def band_pass(series: np.ndarray, low: float, high: float, sfreq: float) -> np.ndarray:
    """A fourth-order Butterworth filter run forwards and backwards, as is usual for EEG."""
    return signal.sosfiltfilt(signal.butter(4, [low, high], "bandpass", fs=sfreq, output="sos"), series)


@compiled()
def garch(noise: np.ndarray, shock: float, persistence: float) -> np.ndarray:
    """GARCH(1, 1) innovations of unit variance."""
    innovations = np.empty_like(noise)
    variance = 1.0
    for t in range(len(noise)):
        innovations[t] = np.sqrt(variance) * noise[t]
        variance = 1 - shock - persistence + shock * innovations[t] ** 2 + persistence * variance
    return innovations
