"""Nonlinear systems of many channels whose graph is known."""

from typing import NamedTuple

import numpy as np

from causalinfo.compiling import compiled

from .autoregression import random_links
from .signals import BURN_IN, Seed, autoregress, delay

_N_RESPONSES = 4
_LORENZ_STEP = 0.005


class Simulation(NamedTuple):
    """`data` is (time, channel). `delays` is (source, target): each link's lag, and 0 where there is none."""

    data: np.ndarray
    delays: np.ndarray

    @property
    def graph(self) -> np.ndarray:
        """(source, target): the links. The diagonal holds each channel's own past."""
        return self.delays > 0


def example(rows: int = 1000, *, rng: Seed = 0) -> dict[str, np.ndarray]:
    """Three channels: x drives `linear` in proportion, and `squared` through its square alone."""
    x, *noise = np.random.default_rng(rng).standard_normal((3, BURN_IN + rows))
    channels = {
        "x": x,
        "linear": autoregress(0.6 * delay(x) + noise[0], 0.5),
        "squared": autoregress(0.5 * delay(x) ** 2 + noise[1], 0.5),
    }
    return {name: values[BURN_IN:] for name, values in channels.items()}


def nonlinear_network(
    channels: int, rows: int = 2000, *, links: int | None = None, max_delay: int = 3, rng: Seed = None
) -> Simulation:
    """AR(1) channels joined by `links` random links, as many as there are channels unless stated.

    Each link has one delay, a strength of ±0.4 to ±0.7, and one of four responses: saturating, bell-shaped,
    sinusoidal or a softened square. The even ones are invisible to a linear model. All are bounded, so any
    graph is stable.
    """
    generator = np.random.default_rng(rng)
    links = channels if links is None else links
    source, target = random_links(channels, links, generator)
    lag = generator.integers(1, max_delay + 1, links)
    strength = generator.uniform(0.4, 0.7, links) * generator.choice([-1, 1], links)
    response = generator.integers(_N_RESPONSES, size=links)
    memory = generator.uniform(0.2, 0.6, channels)
    data = generator.standard_normal((BURN_IN + max_delay + rows, channels))
    _propagate(data, max_delay, memory, np.column_stack([source, target, lag, response]), strength)
    delays = np.eye(channels, dtype=int)
    delays[source, target] = lag
    return Simulation(data[BURN_IN + max_delay :], delays)


def lorenz96(
    channels: int = 10,
    rows: int = 500,
    *,
    forcing: float = 10.0,
    interval: float = 0.1,
    noise: float = 0.1,
    rng: Seed = None,
) -> Simulation:
    """dx_i/dt = (x_{i+1} − x_{i−2}) x_{i−1} − x_i + forcing, sampled every `interval` with sensor `noise`."""
    if channels < 4:
        raise ValueError(f"Lorenz-96 needs at least 4 channels; got {channels}.")
    generator = np.random.default_rng(rng)
    settling = int(100 / interval)
    substeps = int(np.ceil(interval / _LORENZ_STEP))
    start = 0.01 * generator.standard_normal(channels)
    data = _integrate(start, float(forcing), interval / substeps, substeps, settling + rows)[settling:]
    delays = sum(np.roll(np.eye(channels, dtype=int), offset, axis=0) for offset in (-2, -1, 0, 1))
    return Simulation(data + noise * generator.standard_normal(data.shape), np.asarray(delays))


@compiled()
def _respond(response: int, x: float) -> float:
    if response == 0:
        return 1.5 * np.tanh(x)
    if response == 1:
        return 3 * np.exp(-x * x / 2) - 2
    if response == 2:
        return 1.5 * np.sin(1.5 * x)
    return x * x / (1 + x * x / 8) - 1


@compiled()
def _propagate(
    data: np.ndarray, start: int, memory: np.ndarray, links: np.ndarray, strength: np.ndarray
) -> None:
    for t in range(start, len(data)):
        for channel in range(len(memory)):
            data[t, channel] += memory[channel] * data[t - 1, channel]
        for i, (source, target, lag, response) in enumerate(links):
            data[t, target] += strength[i] * _respond(response, data[t - lag, source])


@compiled()
def _lorenz_velocity(x: np.ndarray, forcing: float) -> np.ndarray:
    velocity = np.empty_like(x)
    for i in range(len(x)):
        velocity[i] = (x[(i + 1) % len(x)] - x[i - 2]) * x[i - 1] - x[i] + forcing
    return velocity


@compiled()
def _integrate(x: np.ndarray, forcing: float, step: float, substeps: int, rows: int) -> np.ndarray:
    """The classical Runge-Kutta method."""
    path = np.empty((rows, len(x)))
    for row in range(rows):
        for _ in range(substeps):
            k1 = _lorenz_velocity(x, forcing)
            k2 = _lorenz_velocity(x + step / 2 * k1, forcing)
            k3 = _lorenz_velocity(x + step / 2 * k2, forcing)
            k4 = _lorenz_velocity(x + step * k3, forcing)
            x = x + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[row] = x
    return path
