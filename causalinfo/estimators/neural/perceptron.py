"""The estimator's network: two layers of gated units, and a few that pool squares, beside a direct path.

Weights are (model, fold, weight), and each model has a network for each fold.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu

from causalinfo.estimators.neural.families import Family

_POOLS = 4


class Layers(NamedTuple):
    """Views of the weights, each (network, output, input)."""

    first: Tensor
    """All weights that read the inputs: those of the pools, the gated units and the direct path."""
    second: Tensor
    bias: Tensor
    last: Tensor
    shapes: Tensor


class Perceptron(NamedTuple):
    """Its first input is the constant."""

    inputs: int
    units: int
    family: Family

    @property
    def pools(self) -> int:
        """Each is the logarithm of a weighted sum of the inputs' squares, which is how a spread tends to vary."""
        return _POOLS if self.units else 0

    @property
    def hidden(self) -> int:
        return self.pools + 2 * self.units

    def start(self, folds: int, generator: np.random.Generator) -> np.ndarray:
        """(1, fold, weight): networks that leave the linear model as it is."""
        first, second, *others = (np.zeros((folds, *size), np.float32) for size in self._sizes())
        first[:, : self.hidden] = generator.standard_normal((folds, self.hidden, self.inputs))
        first *= np.append(0.5, np.full(self.inputs - 1, self.inputs**-0.5))
        first[:, self.hidden :, 0] = self.family.start
        second[:] = generator.standard_normal(second.shape) / math.sqrt(max(self.hidden, 1))
        return np.hstack([layer.reshape(folds, -1) for layer in (first, second, *others)])[None]

    def layers(self, weights: Tensor) -> Layers:
        sizes = self._sizes()
        parts = weights.flatten(0, 1).split([math.prod(size) for size in sizes], -1)
        return Layers(*(part.unflatten(-1, size) for part, size in zip(parts, sizes, strict=True)))

    def outputs(self, layers: Layers, features: Tensor) -> Tensor:
        """(network, output, row), from (network, feature, row): the inputs, and then their squares."""
        inputs, squares = features.chunk(2, 1)
        pooling, plain = layers.first.tensor_split([self.pools], 1)
        sums, direct = torch.bmm(plain, inputs).tensor_split([2 * self.units], 1)
        hidden = torch.cat([*_gated(sums), (torch.bmm(pooling.square(), squares) + 1e-3).log() / 2], 1)
        deeper = torch.cat(_gated(torch.baddbmm(layers.bias, layers.second, hidden)), 1)
        return torch.baddbmm(direct, layers.last, hidden + deeper)

    def surprise(self, layers: Layers, features: Tensor, anchor: Tensor) -> Tensor:
        """(network, row)."""
        return self.family.surprise(self.outputs(layers, features), layers.shapes, anchor)

    def _sizes(self) -> list[tuple[int, int]]:
        hidden, outputs, shapes = self.hidden, len(self.family.start), self.family.n_shapes
        return [
            (hidden + outputs, self.inputs),
            (hidden, hidden),
            (hidden, 1),
            (outputs, hidden),
            (shapes, 1),
        ]


def _gated(sums: Tensor) -> list[Tensor]:
    """Half of the sums are gates, which pass on themselves and their products with the other half."""
    passed, gates = sums.tensor_split(2, 1)
    return [passed * gates.tanh(), silu(gates)]
