"""Small systems on which the link from x (channel 0) to y (channel 1) is known to be absent or present.

In the descriptions, right-hand sides are at the previous step and e is unit white noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .autoregression import VARProcess
from .signals import BURN_IN, Seed, autoregress, band_pass, delay, garch

Channels = Sequence[np.ndarray] | np.ndarray
Equations = Callable[[Generator, int], Channels]

_SFREQ = 250.0
_TRIAL_LENGTH = 50


@dataclass(frozen=True)
class System:
    """A system with the `lags` and the `given` channels under which its link x → y is to be tested."""

    name: str
    description: str
    equations: Equations
    lags: int = 1
    given: tuple[int, ...] = ()
    rows: int = 500

    def __repr__(self) -> str:
        return f"System({self.name}: {self.description})"

    def sample(self, rows: int | None = None, *, rng: Seed = None) -> np.ndarray:
        """Draw (rows, channel). Systems of trials give (rows // 50, 50, channel)."""
        return np.stack(list(self.equations(np.random.default_rng(rng), rows or self.rows)), axis=-1)


NULLS: dict[str, System] = {}
"""Systems without the link, on which nonlinear tests go wrong."""
LINEAR_NULLS: dict[str, System] = {}
"""Systems without the link, on which the F test goes wrong."""
LINKS: dict[str, System] = {}
"""Systems with the link."""

PAIR = VARProcess([[0.0, 1.0], [0.0, 0.5]])
"""x white; y = .5y + x + e. Its transfer entropy is ln(2) / 2, and nothing flows back."""


def _system(
    *groups: dict[str, System], lags: int = 1, given: int = 0, rows: int = 500, burn_in: int = BURN_IN
) -> Callable[[Equations], Equations]:
    """Register equations under their name. The `given` channels follow x and y."""

    def register(equations: Equations) -> Equations:
        def settled(rng: Generator, n: int) -> Channels:
            return [channel[..., burn_in:] for channel in equations(rng, n + burn_in)]

        name = equations.__name__
        system = System(name, equations.__doc__ or name, settled, lags, tuple(range(2, 2 + given)), rows)
        for group in groups:
            group[name] = system
        return equations

    return register


def _noise(rng: Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape)


def _trials_of_noise(rng: Generator, n: int) -> np.ndarray:
    noise = _noise(rng, 2, max(n // _TRIAL_LENGTH, 1), 2 * _TRIAL_LENGTH)
    return autoregress(noise, 0.5)[..., _TRIAL_LENGTH:]


@_system(NULLS, LINEAR_NULLS)
def persistent(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.95"""
    return autoregress(_noise(rng, 2, n), 0.95)


@_system(NULLS, given=1)
def variance_driver(rng: Generator, n: int) -> Channels:
    """z AR 0.9; x = .5x + .8z + e; y = .3y + e·exp(.4z)"""
    e = _noise(rng, 3, n)
    z = autoregress(e[2], 0.9)
    return autoregress(0.8 * delay(z) + e[0], 0.5), autoregress(e[1] * np.exp(0.4 * delay(z)), 0.3), z


@_system(NULLS, given=1)
def squared_driver(rng: Generator, n: int) -> Channels:
    """z AR 0.8; x and y each .3·self + .5z² + .5e"""
    z = autoregress(_noise(rng, n), 0.8)
    return [*autoregress(0.5 * delay(z) ** 2 + 0.5 * _noise(rng, 2, n), 0.3), z]


@_system(NULLS, lags=2, given=1)
def tight_driver(rng: Generator, n: int) -> Channels:
    """z AR 0.9; x and y each .9z + .2e"""
    z = autoregress(_noise(rng, n), 0.9)
    return [*(0.9 * delay(z) + 0.2 * _noise(rng, 2, n)), z]


@_system(NULLS, lags=2)
def reverse(rng: Generator, n: int) -> Channels:
    """y AR(2) (1.6, −.9); x = .3x + y + .3e"""
    y = autoregress(_noise(rng, n), 1.6, -0.9)
    return autoregress(delay(y) + 0.3 * _noise(rng, n), 0.3), y


@_system(NULLS, lags=2, given=1)
def chain(rng: Generator, n: int) -> Channels:
    """x AR 0.7; z = x + .2e; y = .3y + z + sin 2z + .3e"""
    e = _noise(rng, 3, n)
    x = autoregress(e[0], 0.7)
    z = delay(x) + 0.2 * e[2]
    return x, autoregress(delay(z + np.sin(2 * z)) + 0.3 * e[1], 0.3), z


@_system(NULLS, LINEAR_NULLS)
def too_few_lags(rng: Generator, n: int) -> Channels:
    """independent AR(2) (1.6, −.9), tested at 1 lag"""
    return autoregress(_noise(rng, 2, n), 1.6, -0.9)


@_system(NULLS, lags=2)
def band_passed(rng: Generator, n: int) -> Channels:
    """independent noise, band-passed 8 to 12 Hz at 250 Hz"""
    return band_pass(_noise(rng, 2, n + BURN_IN), 8, 12, _SFREQ)[:, :n]


@_system(NULLS)
def rounded(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.7, rounded to integers"""
    return np.round(autoregress(_noise(rng, 2, n), 0.7))


@_system(NULLS, LINEAR_NULLS)
def heavy_tails(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.7, driven by Student's t with 3 degrees of freedom"""
    return autoregress(rng.standard_t(3, (2, n)), 0.7)


@_system(NULLS, given=5)
def five_drivers(rng: Generator, n: int) -> Channels:
    """five z, each AR 0.6; x = .4x + .4 Σz + e; y = .4y + .5 Σ tanh z + e"""
    z = autoregress(_noise(rng, 5, n), 0.6)
    drive = np.array([0.4 * z.sum(axis=0), 0.5 * np.tanh(z).sum(axis=0)])
    return [*autoregress(delay(drive) + _noise(rng, 2, n), 0.4), *z]


@_system(NULLS, LINEAR_NULLS, lags=2, burn_in=0)
def evoked(rng: Generator, n: int) -> Channels:
    """trials of independent AR(1), 0.5, plus one waveform that reaches y two samples after x"""
    time = np.arange(_TRIAL_LENGTH) - np.array([20, 22])[:, None, None]
    return _trials_of_noise(rng, n) + 4 * np.exp(-((time / 8) ** 2)) * np.sin(time / 2)


@_system(LINEAR_NULLS, burn_in=0)
def random_walks(rng: Generator, n: int) -> Channels:
    """independent random walks"""
    return _noise(rng, 2, n).cumsum(axis=1)


@_system(LINEAR_NULLS, burn_in=0)
def trends(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.5, on linear trends that rise by 10 and by 15"""
    return autoregress(_noise(rng, 2, n), 0.5) + np.outer([10, 15], np.linspace(0, 1, n))


@_system(LINEAR_NULLS, burn_in=0)
def quadratic_trends(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.5, on parabolas of height 10 and 15"""
    return autoregress(_noise(rng, 2, n), 0.5) + np.outer([10, 15], np.linspace(-1, 1, n) ** 2)


@_system(LINEAR_NULLS, lags=2, burn_in=0)
def variance_step(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.5, whose noise is four times as large in the last quarter"""
    return autoregress(_noise(rng, 2, n) * np.where(np.arange(n) < 0.75 * n, 1, 4), 0.5)


@_system(LINEAR_NULLS, lags=5)
def wide_band(rng: Generator, n: int) -> Channels:
    """independent noise, band-passed 1 to 40 Hz at 250 Hz"""
    return band_pass(_noise(rng, 2, n + BURN_IN), 1, 40, _SFREQ)[:, :n]


@_system(LINEAR_NULLS, lags=10)
def narrow_band(rng: Generator, n: int) -> Channels:
    """independent noise, band-passed 8 to 12 Hz at 250 Hz, tested at 10 lags"""
    return band_passed(rng, n)


@_system(LINEAR_NULLS, lags=2)
def garch_noise(rng: Generator, n: int) -> Channels:
    """independent AR(1), 0.5, driven by GARCH(1, 1) noise (.15, .8)"""
    return [autoregress(garch(e, 0.15, 0.8), 0.5) for e in _noise(rng, 2, n)]


@_system(LINEAR_NULLS, lags=2)
def shared_garch(rng: Generator, n: int) -> Channels:
    """AR(1), 0.5, driven by uncorrelated noises that share one GARCH(1, 1) volatility (.15, .8)"""
    e = _noise(rng, 2, n)
    return autoregress(e * garch(e[0], 0.15, 0.8) / e[0], 0.5)


@_system(LINEAR_NULLS, lags=3, rows=2000, burn_in=0)
def line_noise(rng: Generator, n: int) -> Channels:
    """trials of independent AR(1), 0.5, plus a 60 Hz hum at 250 Hz whose phases are independent"""
    noise = _trials_of_noise(rng, n)
    phase = rng.uniform(0, 2 * np.pi, (*noise.shape[:2], 1))
    return noise + 2 * np.sin(2 * np.pi * 60 / _SFREQ * np.arange(_TRIAL_LENGTH) + phase)


@_system(LINEAR_NULLS, lags=2, given=6, rows=30)
def few_rows(rng: Generator, n: int) -> Channels:
    """30 rows of 8 white channels"""
    return _noise(rng, 8, n)


@_system(LINKS, rows=2000)
def pair(rng: Generator, n: int) -> Channels:
    """x white; y = .5y + x + e"""
    return PAIR.sample(n, rng=rng).T


@_system(LINKS)
def linear_link(rng: Generator, n: int) -> Channels:
    """x AR 0.5; y = .5y + .25x + e"""
    x = autoregress(_noise(rng, n), 0.5)
    return x, autoregress(0.25 * delay(x) + _noise(rng, n), 0.5)


@_system(LINKS)
def squared_link(rng: Generator, n: int) -> Channels:
    """x white; y = .5y + .3x² + e"""
    x = _noise(rng, n)
    return x, autoregress(0.3 * delay(x) ** 2 + _noise(rng, n), 0.5)


@_system(LINKS)
def variance_link(rng: Generator, n: int) -> Channels:
    """x white; y = .5y + e·exp(.4x)"""
    x = _noise(rng, n)
    return x, autoregress(_noise(rng, n) * np.exp(0.4 * delay(x)), 0.5)


SYSTEMS = NULLS | LINEAR_NULLS | LINKS
"""Every system, by name."""
