"""The distributions whose parameters the estimator's networks give.

A linear model comes first, and the network corrects it. `anchor` holds what a row's likelihood needs besides
the network: the linear model's output, and the response. Arrays are (network, output, row).
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from causalinfo.estimators.neural.likelihoods import NORMAL, OF_THE_MEAN, Likelihood

_FREEDOM = 30.0  # at the start, which makes a Student's t all but Gaussian
_LOG_RANGE = 12
_COMPONENTS = 3


class Family(ABC):
    linear: Likelihood
    """That of the linear model."""
    start: tuple[float, ...]
    """The network's outputs before it has learned anything."""
    n_shapes = 0
    """How many parameters are the same in all rows."""

    def responses(self, response: Tensor) -> Tensor:
        """(output, row): what the linear model predicts."""
        return response[None]

    def anchor(self, linear: Tensor, response: Tensor) -> Tensor:
        return torch.cat([linear, response.expand_as(linear[..., :1, :])], -2)

    @abstractmethod
    def surprise(self, outputs: Tensor, shapes: Tensor, anchor: Tensor) -> Tensor:
        """(network, row): the negative log-likelihood."""

    @abstractmethod
    def traits(self, outputs: Tensor, shapes: Tensor, linear: Tensor) -> Tensor:
        """(network, trait, row): a few numbers that sum the distribution up. The first is its mean."""


class Mixture(Family):
    """Student's t distributions for the linear model's residual, with learned weights, centres and scales."""

    linear = NORMAL

    def __init__(self, components: int, *, learns_scale: bool = True) -> None:
        self.n_shapes, self._learns_scale = 2 * components, learns_scale
        centres = [0.3 * (k - (components - 1) / 2) for k in range(components)]
        self.start = (*[0.0] * components, *centres, *[-0.03 * components] * components)

    def anchor(self, linear: Tensor, response: Tensor) -> Tensor:
        return response - linear

    def parts(self, outputs: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each component's log weight, centre and log scale."""
        logits, centres, varying = outputs.chunk(3, -2)
        steady = shapes[:, 1::2]
        scales = (varying + steady).clamp(-_LOG_RANGE, _LOG_RANGE) if self._learns_scale else steady
        return logits.log_softmax(-2), centres, scales

    def surprise(self, outputs: Tensor, shapes: Tensor, anchor: Tensor) -> Tensor:
        weights, centres, scales = self.parts(outputs, shapes)
        half = _FREEDOM / 2 * (2 * shapes[:, ::2]).clamp(max=3).exp()
        squares = ((anchor - centres) * (-scales).exp()).square()
        constant = (half + 0.5).lgamma() - half.lgamma() - (2 * math.pi * half).log() / 2
        return -(weights - scales + constant - (half + 0.5) * (squares / (2 * half)).log1p()).logsumexp(-2)

    def traits(self, outputs: Tensor, shapes: Tensor, linear: Tensor) -> Tensor:
        weights, centres, scales = self.parts(outputs, shapes)
        return torch.stack([(weights.exp() * each).sum(-2) for each in (linear + centres, scales)], -2)


class Counts(Family):
    """A Bernoulli or a Poisson distribution."""

    start = (0.0,)

    def __init__(self, name: str) -> None:
        self.linear = OF_THE_MEAN[name]

    def surprise(self, outputs: Tensor, shapes: Tensor, anchor: Tensor) -> Tensor:
        return self.linear.surprise(outputs[:, 0] + anchor[:, 0], anchor[:, 1], shapes)

    def traits(self, outputs: Tensor, shapes: Tensor, linear: Tensor) -> Tensor:
        return -self.linear.score(outputs + linear, torch.zeros_like(outputs))


class Classes(Family):
    """One of several symbols. The linear model gives the log-odds of each against all the others."""

    linear = OF_THE_MEAN["bernoulli"]

    def __init__(self, count: int) -> None:
        self.start = (0.0,) * count

    def responses(self, response: Tensor) -> Tensor:
        return (response == torch.arange(len(self.start), device=response.device)[:, None]).double()

    def surprise(self, outputs: Tensor, shapes: Tensor, anchor: Tensor) -> Tensor:
        chances = (outputs + logsigmoid(anchor[:, :-1])).log_softmax(-2)
        return -chances.gather(-2, anchor[:, -1:].long())[:, 0]

    def traits(self, outputs: Tensor, shapes: Tensor, linear: Tensor) -> Tensor:
        return (outputs + logsigmoid(linear)).softmax(-2)


def family_of(likelihood: str, n_symbols: int) -> Family:
    if likelihood == "categorical":
        return Classes(max(n_symbols, 2))
    if likelihood in ("bernoulli", "poisson"):
        return Counts(likelihood)
    return Mixture(_COMPONENTS if likelihood == "mixture" else 1, learns_scale=likelihood != "gaussian")
