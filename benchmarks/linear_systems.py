"""Further systems for the linear tests, beyond those of `causalinfo.simulate`."""

from functools import partial

import numpy as np
from scipy import signal

from causalinfo.simulate import System
from causalinfo.simulate.signals import BURN_IN, autoregress, delay


def _settled(rng, shape, *roots):
    return autoregress(rng.standard_normal((*shape[:-1], shape[-1] + BURN_IN)), *roots)[..., BURN_IN:]


def _filtered_with_edges(rng, n, band):
    sections = signal.butter(4, band, "band", fs=250, output="sos")
    return signal.sosfiltfilt(sections, rng.standard_normal((2, n)))


def _drifting_walks(rng, n):
    return (0.2 + rng.standard_normal((2, n))).cumsum(axis=1)


def _walks(rng, n, channels=2):
    return rng.standard_normal((channels, n)).cumsum(axis=1)


def _noisy_walks(rng, n):
    return 0.2 * _walks(rng, n) + rng.standard_normal((2, n))


def _predictive(rng, n):
    x, own = rng.standard_normal((2, n))
    return x.cumsum(), 0.9 * x + 0.44 * own


def _growth(rng, n):
    return _settled(rng, (2, n), 0.5) + np.outer([0.5, 1], np.exp(np.linspace(0, 3, n)))


def _level_step(rng, n):
    return _settled(rng, (2, n), 0.5) + 3 * (np.arange(n) > 0.6 * n)


def _hum(rng, n, trials, size):
    noise = rng.standard_normal((2, trials, n // trials + BURN_IN))
    noise[1] = 0.6 * noise[0] + 0.8 * noise[1]
    phase = rng.uniform(0, 2 * np.pi, (trials, 1)) + np.array([0, 0.7])[:, None, None]
    hum = size * np.sin(2 * np.pi * 60 / 250 * np.arange(n // trials) + phase)
    return (autoregress(noise, 0.5)[..., BURN_IN:] + hum).squeeze()


def _hum_with_gaps(rng, n):
    return np.where(rng.random(n) < 0.05, np.nan, _hum(rng, n, trials=1, size=1))


def _seasons(rng, n, period, size):
    return _settled(rng, (2, n), 0.5) + size * rng.standard_normal((2, period))[:, np.arange(n) % period]


def unlinked(rows, channels, root, correlation, rng):
    """(row, channel): autoregressions that share only this correlation between their innovations."""
    noise = _settled(np.random.default_rng(rng), (channels + 1, rows), root)
    return (np.sqrt(1 - correlation) * noise[1:] + np.sqrt(correlation) * noise[0]).T


def _outliers(rng, n):
    channels = _settled(rng, (2, n), 0.5)
    channels[:, rng.integers(n, size=3)] += 12 * rng.standard_normal((2, 3))
    return channels


def _varying_response(rng, n):
    time = np.arange(50)
    wave = 4 * np.exp(-(((time - 20) / 8) ** 2)) * np.sin(time / 2)
    return _settled(rng, (2, n // 50, 50), 0.5) + rng.normal(1, 0.5, (2, n // 50, 1)) * wave


def _trial_offsets(rng, n):
    return _settled(rng, (2, n // 50, 50), 0.5) + 2 * rng.standard_normal((2, n // 50, 1))


def _two_trials(rng, n):
    return _settled(rng, (2, 2, n // 2), 0.5) + 3 * np.sin(np.arange(n // 2) / 3)


def _weak_link(rng, n, root, lags, channels):
    """As strong as gives the F test a power near two thirds, where a loss shows most."""
    noise = rng.standard_normal((channels, n + BURN_IN))
    noise[1] += np.sqrt((5 + 1.2 * lags) * (1 - root**2) / n) * delay(autoregress(noise[0], root))
    return autoregress(noise, root)[:, BURN_IN:]


def _system(name, equations, *, lags=2, channels=2, rows=500):
    return System(name, name, equations, lags, tuple(range(2, channels)), rows)


NULLS = [
    _system(
        "8 to 12 Hz with the filter's edges, 10 lags", partial(_filtered_with_edges, band=(8, 12)), lags=10
    ),
    _system("1 to 40 Hz with the filter's edges", partial(_filtered_with_edges, band=(1, 40))),
    _system("random walks, 4 lags", _walks, lags=4),
    _system("twice-integrated noise", lambda rng, n: _walks(rng, n).cumsum(axis=1)),
    _system("random walks with drift", _drifting_walks, lags=1),
    _system("random walks in noise", _noisy_walks),
    _system("ten random walks", partial(_walks, channels=10), lags=1, channels=10),
    _system("a walk whose steps correlate with a white target", _predictive, lags=1),
    _system("exponential growth", _growth),
    _system("a shared step in the mean", _level_step),
    _system("one hum in both channels", partial(_hum, trials=1, size=2), lags=3, rows=2000),
    _system("one faint hum in both channels", partial(_hum, trials=1, size=0.4), lags=3, rows=2000),
    _system("one hum in both channels, 20 trials", partial(_hum, trials=20, size=2), lags=3, rows=2000),
    _system("one hum 50 times the noise, 20 trials", partial(_hum, trials=20, size=50), lags=5, rows=2500),
    _system("one hum in both channels, trials of 20", partial(_hum, trials=40, size=1), lags=3, rows=800),
    _system("one hum in both channels, 5% of rows missing", _hum_with_gaps, lags=3, rows=1000),
    _system("a monthly pattern in each channel", partial(_seasons, period=12, size=2), rows=300),
    _system("a faint monthly pattern in each channel", partial(_seasons, period=12, size=0.4), rows=300),
    _system("three outliers in both channels", _outliers),
    _system("an evoked response of varying size", _varying_response, rows=2000),
    _system("an offset in each trial", _trial_offsets, rows=1000),
    _system("two trials with an evoked response", _two_trials),
]
WEAK_LINKS = [
    _system(
        f"roots {root}, order {lags}, {channels} channels, {rows} rows",
        partial(_weak_link, root=root, lags=lags, channels=channels),
        lags=lags,
        channels=channels,
        rows=rows,
    )
    for root, lags, channels, rows in [
        (0.0, 1, 2, 500),
        (0.5, 2, 2, 500),
        (0.9, 1, 2, 500),
        (0.9, 4, 2, 500),
        (0.9, 2, 5, 500),
        (0.9, 2, 5, 2000),
        (0.5, 2, 2, 100),
        (0.9, 1, 2, 200),
    ]
]
