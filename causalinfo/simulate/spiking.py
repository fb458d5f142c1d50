"""Spike trains from point-process models."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from causalinfo.compiling import compiled

from .signals import Seed


class SpikingNetwork(NamedTuple):
    """`kernel` (lag, source, target) is what a spike adds to the log odds, and `rate` the chance of a spike at rest."""

    kernel: np.ndarray
    rate: float | np.ndarray = 0.02

    @property
    def signs(self) -> np.ndarray:
        """(source, target): +1 where it excites, −1 where it inhibits, and 0 where there is no link."""
        return np.sign(np.sum(self.kernel, axis=0)).astype(int)

    def sample(self, rows: int, *, trials: int | None = None, rng: Seed = None) -> np.ndarray:
        """Spikes (rows, neuron), or (trials, rows, neuron). `rate` may vary: it is broadcast to that shape."""
        kernel = np.ascontiguousarray(self.kernel, dtype=float)
        if kernel.ndim != 3 or kernel.shape[1] != kernel.shape[2]:
            raise ValueError(f"kernel has the shape {kernel.shape}. It must be (lag, source, target).")
        drive = np.broadcast_to(logit(self.rate), (trials or 1, rows, kernel.shape[1]))
        spikes = _fire(drive, kernel, np.random.default_rng(rng))
        return spikes if trials else spikes[0]


def random_spiking_network(
    n_neurons: int, *, inputs: int = 3, lags: int = 12, rate: float = 0.02, rng: Seed = None
) -> SpikingNetwork:
    """Refractory neurons that each take `inputs` links, every other one of them inhibitory."""
    generator, lag = np.random.default_rng(rng), np.arange(1, lags + 1)
    bump = np.sin(np.pi * np.sqrt(lag / (lags + 1))) ** 2
    kernel = np.zeros((lags, n_neurons, n_neurons))
    for target in range(n_neurons):
        kernel[:, target, target] = -4 * np.exp(-(lag - 1) / 1.5)
        sources = generator.choice(np.delete(np.arange(n_neurons), target), min(inputs, n_neurons - 1), False)
        kernel[:, sources, target] = np.outer(bump, np.resize([0.8, -1.2], len(sources)))
    return SpikingNetwork(kernel, rate)


@compiled()
def _fire(drive: np.ndarray, kernel: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_trials, n_rows, n_neurons = drive.shape
    spikes, n_slots = np.zeros(drive.shape, np.uint8), len(kernel) + 1
    for trial in range(n_trials):
        pending = np.zeros((n_slots, n_neurons))
        for row in range(n_rows):
            for neuron in range(n_neurons):
                if (
                    rng.random() * (1 + np.exp(-drive[trial, row, neuron] - pending[row % n_slots, neuron]))
                    < 1
                ):
                    spikes[trial, row, neuron] = 1
                    for lag in range(1, n_slots):
                        pending[(row + lag) % n_slots] += kernel[lag - 1, neuron]
            pending[row % n_slots] = 0
    return spikes
