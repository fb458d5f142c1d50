"""Systems that strain a test built on regression, beyond those of `causalinfo.simulate`.

The tested link is x (channel 0) to y (channel 1). Right-hand sides are at the previous step.
"""

import numpy as np
from scipy.special import expit

from causalinfo.simulate import System
from causalinfo.simulate.signals import BURN_IN, autoregress, delay

HARDER_NULLS: dict[str, System] = {}
HARDER_LINKS: dict[str, System] = {}


def _system(group, *, lags=1, given=0, rows=500):
    def register(equations):
        def settled(rng, n):
            return [channel[BURN_IN:] for channel in equations(rng, n + BURN_IN)]

        name = equations.__name__
        group[name] = System(name, equations.__doc__, settled, lags, tuple(range(2, 2 + given)), rows)
        return equations

    return register


def _drivers(rng, count, n, memory=0.6):
    return autoregress(rng.standard_normal((count, n)), memory) * np.sqrt(1 - memory**2)


def _shared(rng, drive, noise):
    """x follows the drive at once and y a step later, so that x seems to lead."""
    e = noise * rng.standard_normal((2, len(drive)))
    return drive + e[0], autoregress(delay(drive) + e[1], 0.3)


@_system(HARDER_NULLS, given=2)
def product_driver(rng, n):
    """x and y follow z₁z₂"""
    z = _drivers(rng, 2, n)
    return [*_shared(rng, z[0] * z[1], 0.3), *z]


@_system(HARDER_NULLS, lags=2, given=2)
def curved_surface(rng, n):
    """x and y follow sin(z₁ + z₂) + z₁ tanh 2z₂"""
    z = _drivers(rng, 2, n)
    return [*_shared(rng, np.sin(z[0] + z[1]) + z[0] * np.tanh(2 * z[1]), 0.3), *z]


@_system(HARDER_NULLS, given=3)
def triple_product(rng, n):
    """x and y follow z₁z₂z₃"""
    z = _drivers(rng, 3, n)
    return [*_shared(rng, z.prod(axis=0), 0.5), *z]


@_system(HARDER_NULLS, given=5)
def saturated_sum(rng, n):
    """x and y follow 2 tanh Σz, over five z"""
    z = _drivers(rng, 5, n)
    return [*_shared(rng, 2 * np.tanh(z.sum(axis=0)), 0.3), *z]


@_system(HARDER_NULLS, given=2)
def bent_difference(rng, n):
    """x and y follow |z₁ − z₂|"""
    z = _drivers(rng, 2, n)
    return [*_shared(rng, np.abs(z[0] - z[1]), 0.3), *z]


@_system(HARDER_NULLS, given=1)
def threshold_driver(rng, n):
    """x and y follow the sign of z"""
    z = _drivers(rng, 1, n)
    return [*_shared(rng, np.sign(z[0]), 0.5), *z]


@_system(HARDER_NULLS, lags=2, given=20)
def wide_given(rng, n):
    """x and y follow z₁² + sin 2z₂ + z₃z₄, among twenty z"""
    z = _drivers(rng, 20, n)
    return [*_shared(rng, z[0] ** 2 + np.sin(2 * z[1]) + z[2] * z[3], 0.5), *z]


@_system(HARDER_NULLS, given=1)
def shared_spread(rng, n):
    """z sets the variance of both x and y"""
    z = _drivers(rng, 1, n)[0]
    e = rng.standard_normal((2, n))
    return e[0] * np.exp(0.7 * z), e[1] * np.exp(0.7 * delay(z)), z


@_system(HARDER_NULLS, lags=2, given=1)
def cauchy(rng, n):
    """a common driver, and Cauchy noise throughout"""
    e = rng.standard_cauchy((3, n))
    return 0.5 * e[2] + e[0], autoregress(0.5 * delay(e[2]) + e[1], 0.3), e[2]


@_system(HARDER_NULLS, lags=2)
def skewed(rng, n):
    """independent AR(1), 0.5, driven by log-normal noise"""
    return autoregress(rng.lognormal(0, 1.2, (2, n)), 0.5)


@_system(HARDER_NULLS, lags=2, given=1)
def binary(rng, n):
    """z sets the odds of two coins"""
    z = _drivers(rng, 1, n, 0.8)[0]
    return [*(rng.random((2, n)) < expit(2 * np.array([z, delay(z)]))).astype(float), z]


@_system(HARDER_NULLS, lags=3, given=1, rows=1000)
def sparse_spikes(rng, n):
    """z sets the rate of two neurons that fire in 3% of bins"""
    z = _drivers(rng, 1, n, 0.9)[0]
    return [*(rng.random((2, n)) < expit(np.array([z, delay(z)]) - 4)).astype(float), z]


@_system(HARDER_NULLS, lags=2, given=1)
def counts(rng, n):
    """z sets the rate of two Poisson counts"""
    z = _drivers(rng, 1, n, 0.8)[0]
    return [*rng.poisson(np.exp(0.8 * np.array([z, delay(z)]))).astype(float), z]


@_system(HARDER_NULLS, lags=2, given=1, rows=60)
def short(rng, n):
    """60 rows in which x and y follow z + .3z²"""
    z = _drivers(rng, 1, n)
    return [*_shared(rng, z[0] + 0.3 * z[0] ** 2, 0.5), *z]


@_system(HARDER_NULLS, lags=2)
def level_step(rng, n):
    """independent AR(1), 0.5, whose level jumps by 4 for the last 180 rows"""
    return autoregress(rng.standard_normal((2, n)), 0.5) + 4 * (np.arange(n) >= n - 180)


@_system(HARDER_NULLS, lags=2)
def driven_map(rng, n):
    """the noiseless logistic map y drives the logistic map x"""
    x, y = np.empty((2, n))
    x[0], y[0] = rng.uniform(0.1, 0.9, 2)
    for t in range(n - 1):
        x[t + 1], y[t + 1] = x[t] * (3.6 - 3.6 * x[t] - 0.2 * y[t]), 3.9 * y[t] * (1 - y[t])
    return x, y


@_system(HARDER_LINKS, lags=2)
def sine_link(rng, n):
    """x white; y = .5y + .6 sin 3x + e"""
    x, e = rng.standard_normal((2, n))
    return x, autoregress(0.6 * np.sin(3 * delay(x)) + e, 0.5)


@_system(HARDER_LINKS, lags=2, given=1)
def gated_link(rng, n):
    """y = .5y + .3xz + e"""
    x, z, e = rng.standard_normal((3, n))
    return x, autoregress(0.3 * delay(x * z) + e, 0.5), z


@_system(HARDER_LINKS, lags=2)
def slow_squared_link(rng, n):
    """x AR 0.9 with unit variance; y = .5y + .3x² + e"""
    x = _drivers(rng, 1, n, 0.9)[0]
    return x, autoregress(0.3 * delay(x) ** 2 + rng.standard_normal(n), 0.5)


def shaped(name, description, shape):
    """A null in which z sets the shape of x and, a step later, of y, which no regression removes."""

    def equations(rng, n):
        z = autoregress(rng.standard_normal(n), 0.8)
        return shape(z, *rng.standard_normal((2, n))), shape(delay(z), *rng.standard_normal((2, n))), z

    return name, System(name, description, equations, 1, (2,))


SHAPED_NULLS = dict(
    [
        shaped("rounded_driver", "z + .2e, rounded", lambda z, e, _: np.round(z + 0.2 * e)),
        shaped("rectified_driver", "max(z + .5e, 0)", lambda z, e, _: np.maximum(z + 0.5 * e, 0)),
        shaped("two_modes", "±z + .3e", lambda z, e, coin: np.sign(coin) * z + 0.3 * e),
        shaped("skewed_driver", "exp(z + .3e)", lambda z, e, _: np.exp(z + 0.3 * e)),
    ]
)
