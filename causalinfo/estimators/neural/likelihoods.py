"""Likelihoods of a response given one output of a network. Rows lie along the last axis."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

TINY_VARIANCE = 1e-20
"""Of a z-scored target. It keeps an exact prediction finite."""
_LOG_RANGE = 30
_FREEDOMS = (2.0, 3.0, 4.0, 6.0, 10.0, 20.0, 1e6)
_EM_STEPS = 10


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


class RobustScale(Scale):
    """`Scale` under Student's t, so that no single row decides a fit. It is off by a constant factor."""

    _FREEDOM = 8

    def loss(self, output: Tensor, response: Tensor) -> Tensor:
        ratio = response / self.variance(output) / self._FREEDOM
        return output.clamp(min=-_LOG_RANGE) + (self._FREEDOM + 1) / 2 * ratio.log1p()

    def score(self, output: Tensor, response: Tensor) -> Tensor:
        return (self._FREEDOM + 1) * response / (self._FREEDOM * self.variance(output) + response) - 1

    def information(self, output: Tensor) -> Tensor:
        return torch.full_like(output, 2 * self._FREEDOM / (self._FREEDOM + 3))


class Student(NamedTuple):
    """A density for residuals whose tails may be heavy. With many degrees of freedom it is a Gaussian."""

    freedom: Tensor
    squared_scale: Tensor

    @classmethod
    def of(cls, squares: Tensor) -> "Student":
        """The likeliest of a few tails for squared residuals, each with its scale from the EM algorithm."""
        freedom, scale = squares.new_tensor(_FREEDOMS)[:, None], squares.mean().expand(len(_FREEDOMS), 1)
        for _ in range(_EM_STEPS):
            weights = 1 / (freedom * scale + squares)
            scale = ((weights * squares).sum(1, keepdim=True) / weights.sum(1, keepdim=True)).clamp(min=1e-6)
        best = cls(freedom, scale).surprise(squares).sum(1).argmin()
        return cls(freedom[best], scale[best])

    def surprise(self, squares: Tensor) -> Tensor:
        half, spread = self.freedom / 2, self.freedom * self.squared_scale
        constant = half.lgamma() - (half + 0.5).lgamma() + (math.pi * spread).log() / 2
        return constant + (half + 0.5) * (squares / spread).log1p()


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


NORMAL, SCALE, ROBUST_SCALE = Normal(), Scale(), RobustScale()
OF_THE_MEAN: dict[str, Likelihood] = {
    "gaussian": NORMAL,
    "heteroscedastic": NORMAL,
    "bernoulli": Bernoulli(),
    "poisson": Poisson(),
}
