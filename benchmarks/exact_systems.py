"""Systems whose transfer entropy from x (channel 0) to y (channel 1) is known exactly.

Right-hand sides are at the previous step. Outside the Gaussian systems x is white and Gaussian, so the
answer is h(drive + spread · e) − h(spread · e | x), which is found by quadrature.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from causalinfo.simulate import PAIR, VARProcess

BURN_IN = 200


class Exact(NamedTuple):
    name: str
    sample: Callable[[int, int], np.ndarray]  # (rows, seed) -> (row, channel)
    truth: float
    lags: int
    given: tuple[int, ...] = ()


def gaussian(name, process, lags, given=(), warp=lambda values: values):
    """A monotone `warp` of each channel changes no information."""
    truth = process.transfer_entropy(0, 1, given=list(given), lags=lags)
    return Exact(name, lambda rows, seed: warp(process.sample(rows, rng=seed)), truth, lags, given)


def driven(name, lags, drive=np.zeros_like, spread=np.ones_like, noise=stats.norm, memory=lambda y: 0.5 * y):
    def sample(rows, seed):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal(rows + BURN_IN)
        push = drive(x) + spread(x) * noise.rvs(size=len(x), random_state=rng)
        y = np.zeros(len(x))
        for t in range(1, len(x)):
            y[t] = memory(y[t - 1]) + push[t - 1]
        return np.column_stack([x, y])[BURN_IN:]

    x = special.ndtri((np.arange(1000) + 0.5) / 1000)
    edges = np.sinh(np.linspace(-6, 6, 2001))
    mass = np.diff(noise.cdf((edges[:, None] - drive(x)) / spread(x)).mean(axis=1))
    mixture_entropy = -special.xlogy(mass, mass / np.diff(edges)).sum()
    return Exact(name, sample, mixture_entropy - noise.entropy() - np.log(spread(x)).mean(), lags)


def pair(x, y, link, noise=1.0):
    """x and y are lists of autoregressive coefficients."""
    coefficients = np.zeros((2, 2, 2))
    coefficients[: len(x), 0, 0], coefficients[: len(y), 1, 1], coefficients[0, 0, 1] = x, y, link
    return VARProcess(coefficients, np.diag([1, noise**2]))


def exact_systems():
    side = np.diag([0.5, 0.4, 0.7, 0.7, 0.7])
    side[0, 1], side[2:, :2] = 0.5, 0.4
    return [
        gaussian("x AR .5; y = .5y + .4x + e", pair([0.5], [0.5], 0.4), 2),
        gaussian("x AR .95; y = .9y + .8x + e", pair([0.95], [0.9], 0.8), 2),
        gaussian("x AR(2) (1.6, −.9); y = .3y + x + .3e", pair([1.6, -0.9], [0.3], 1, 0.3), 2),
        gaussian("y = .5y + x + e", PAIR, 1),
        gaussian("y = .5y + x + e", PAIR, 4),
        gaussian("independent AR .9", pair([0.9], [0.9], 0), 1),
        gaussian("three common drivers, given", VARProcess(side), 1, (2, 3, 4)),
        gaussian("exp of x and of y = .5y + x + e", PAIR, 2, warp=np.exp),
        gaussian("cubes of x AR .5 and y = .5y + .4x + e", pair([0.5], [0.5], 0.4), 1, warp=lambda v: v**3),
        driven("y = .5y + .3x² + e", 1, lambda x: 0.3 * x**2),
        driven("y = .5y + x² + .5e", 2, np.square, noise=stats.norm(0, 0.5)),
        driven("y = .5y + sin 2x + .3e", 1, lambda x: np.sin(2 * x), noise=stats.norm(0, 0.3)),
        driven("y = .5y + sign x + .5e", 1, np.sign, noise=stats.norm(0, 0.5)),
        driven(
            "y = 2 cos y + tanh 2x + .5e",
            2,
            lambda x: np.tanh(2 * x),
            noise=stats.norm(0, 0.5),
            memory=lambda y: 2 * np.cos(y),
        ),
        driven("y = .5y + e·exp(.4x)", 1, spread=lambda x: np.exp(0.4 * x)),
        driven("y = .5y + e·exp(x)", 2, spread=np.exp),
        driven("y = .5y + x + uniform noise", 1, lambda x: x, noise=stats.uniform(-1, 2)),
        driven("y = .5y + x + Student's t (3)", 2, lambda x: x, noise=stats.t(3)),
        driven("y = .5y + .5x + exponential noise", 1, lambda x: x / 2, noise=stats.expon),
    ]
