"""Likelihoods of a response given one output of a network. Rows lie along the last axis."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

TINY_VARIANCE = 1e-20
"""Of a z-scored target. It keeps an exact prediction finite."""
_LOG_RANGE = 30


class Likelihood(ABC):
    fixed_information = False
    """Whether the information is the same at every output, so that a linear model's curvature is too."""
    least_dispersion = 1.0

    @abstractmethod
    def loss(self, output: Tensor, response: Tensor) -> Tensor:
        """The negative log-likelihood, up to terms without the output."""

    @abstractmethod
    def score(self, output: Tensor, response: Tensor) -> Tensor:
        """The derivative of the log-likelihood by the output."""

    @abstractmethod
    def information(self, output: Tensor) -> Tensor:
        """The expected squared score."""

    @abstractmethod
    def link(self, mean: Tensor) -> Tensor:
        """The output that predicts this mean response."""

    def surprise(self, output: Tensor, response: Tensor, dispersion: Tensor) -> Tensor:
        """The negative log-likelihood in nats."""
        return self.loss(output, response)

    def dispersion(self, output: Tensor, response: Tensor) -> Tensor:
        """What the score and the information are to be divided by."""
        return torch.ones_like(output[..., :1])


class Normal(Likelihood):
    """The output is the mean, and the dispersion is the variance."""

    fixed_information = True
    least_dispersion = TINY_VARIANCE

    def loss(self, output: Tensor, response: Tensor) -> Tensor:
        return (response - output).square() / 2

    def score(self, output: Tensor, response: Tensor) -> Tensor:
        return response - output

    def information(self, output: Tensor) -> Tensor:
        return torch.ones_like(output)

    def link(self, mean: Tensor) -> Tensor:
        return mean

    def surprise(self, output: Tensor, response: Tensor, dispersion: Tensor) -> Tensor:
        return self.loss(output, response) / dispersion + (2 * math.pi * dispersion).log() / 2

    def dispersion(self, output: Tensor, response: Tensor) -> Tensor:
        return (response - output).square().mean(-1, keepdim=True).clamp(min=TINY_VARIANCE)


class Scale(Likelihood):
    """The output is the logarithm of a Gaussian's deviation, and the response is its squared residual."""

    fixed_information = True

    def loss(self, output: Tensor, response: Tensor) -> Tensor:
        return output.clamp(min=-_LOG_RANGE) + response / self.variance(output) / 2

    def score(self, output: Tensor, response: Tensor) -> Tensor:
        return response / self.variance(output) - 1

    def information(self, output: Tensor) -> Tensor:
        return torch.full_like(output, 2.0)

    def link(self, mean: Tensor) -> Tensor:
        return mean.clamp(min=TINY_VARIANCE).log() / 2

    @staticmethod
    def variance(output: Tensor) -> Tensor:
        return (2 * output.clamp(-_LOG_RANGE, _LOG_RANGE)).exp()


class Bernoulli(Likelihood):
    """The output is the log-odds of a 1."""

    def loss(self, output: Tensor, response: Tensor) -> Tensor:
        return torch.nn.functional.softplus(output) - response * output

    def score(self, output: Tensor, response: Tensor) -> Tensor:
        return response - output.sigmoid()

    def information(self, output: Tensor) -> Tensor:
        return output.sigmoid() * (-output).sigmoid()

    def link(self, mean: Tensor) -> Tensor:
        return mean.logit(eps=1e-6)


class Poisson(Likelihood):
    """The output is the logarithm of the rate."""

    def loss(self, output: Tensor, response: Tensor) -> Tensor:
        return self.information(output) - response * output.clamp(max=_LOG_RANGE)

    def score(self, output: Tensor, response: Tensor) -> Tensor:
        return response - self.information(output)

    def information(self, output: Tensor) -> Tensor:
        return output.clamp(max=_LOG_RANGE).exp()

    def link(self, mean: Tensor) -> Tensor:
        return mean.clamp(min=1e-6).log()

    def surprise(self, output: Tensor, response: Tensor, dispersion: Tensor) -> Tensor:
        return self.loss(output, response) + (response + 1).lgamma()


NORMAL, SCALE = Normal(), Scale()
OF_THE_MEAN: dict[str, Likelihood] = {
    "gaussian": NORMAL,
    "heteroscedastic": NORMAL,
    "bernoulli": Bernoulli(),
    "poisson": Poisson(),
}
