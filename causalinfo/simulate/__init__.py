"""Systems with known graphs and exact answers.

Data is (time, channel), or (trial, time, channel). Matrices are (source, target), with a leading axis for
lags 1, 2, ... where there is one. `rng` is a seed or a `numpy.random.Generator`.
"""

from .autoregression import VARProcess, random_var
from .catalogue import LINEAR_NULLS, LINKS, NULLS, PAIR, SYSTEMS, System
from .markov import MARKOV_CHAINS, MarkovChain
from .networks import Simulation, example, lorenz96, nonlinear_network
from .spiking import SpikingNetwork, random_spiking_network

__all__ = [
    "LINEAR_NULLS",
    "LINKS",
    "MARKOV_CHAINS",
    "NULLS",
    "PAIR",
    "SYSTEMS",
    "MarkovChain",
    "Simulation",
    "SpikingNetwork",
    "System",
    "VARProcess",
    "example",
    "lorenz96",
    "nonlinear_network",
    "random_spiking_network",
    "random_var",
]
