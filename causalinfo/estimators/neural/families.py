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
        self.start = (*[0.0] * components, *_apart(components, 0.3), *[-0.03 * components] * components)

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
    """A mixture of Bernoulli or Poisson distributions. Without its source, a Poisson count spreads more widely."""

    def __init__(self, name: str, components: int) -> None:
        self.linear, self.start = OF_THE_MEAN[name], (*[0.0] * components, *_apart(components, 0.1))

    def surprise(self, outputs: Tensor, shapes: Tensor, anchor: Tensor) -> Tensor:
        (logits, offsets), (linear, response) = outputs.chunk(2, -2), anchor.chunk(2, -2)
        return -(logits.log_softmax(-2) - self.linear.surprise(linear + offsets, response, shapes)).logsumexp(
            -2
        )

    def traits(self, outputs: Tensor, shapes: Tensor, linear: Tensor) -> Tensor:
        logits, offsets = outputs.chunk(2, -2)
        means = -self.linear.score(linear + offsets, torch.zeros_like(offsets))
        return (logits.softmax(-2) * means).sum(-2, keepdim=True)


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


def family_of(likelihood: str, n_symbols: int, *, mixed: bool) -> Family:
    components = _COMPONENTS if mixed and likelihood != "bernoulli" else 1
    if likelihood == "categorical":
        return Classes(n_symbols)
    if likelihood in ("bernoulli", "poisson"):
        return Counts(likelihood, components)
    return Mixture(components, learns_scale=likelihood != "gaussian")


def _apart(components: int, step: float) -> list[float]:
    """Starting centres around 0. Components that began alike would stay alike."""
    return [step * (k - (components - 1) / 2) for k in range(components)]
