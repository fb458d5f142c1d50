"""A target's conditional density under the default network, fitted in folds so that every row is held out."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from causalinfo.estimators.neural.likelihoods import SCALE, TINY_VARIANCE, Likelihood, Student
from causalinfo.estimators.neural.readouts import Derivatives
from causalinfo.estimators.neural.sparse import FIRST_INPUT, Network

_LARGEST_SQUARE = 25


class Block(NamedTuple):
    """Some rows of the table, and (fold, row) whether each fold held them out."""

    values: Tensor
    held_out: Tensor

    def output(self, network: Network) -> Tensor:
        return network.output(network.inputs(self.values))[0].masked_fill(~self.held_out, 0).sum(0)

    def slopes(self, network: Network, columns: Tensor) -> Tensor:
        """(column, row): the held-out output's derivative."""
        through = network.uses()[0][0].unsqueeze(1) == columns[:, None]
        return ((through.double() @ network.by_inputs(self.values)[0]) * self.held_out.unsqueeze(1)).sum(0)


@dataclass(frozen=True)
class Density:
    likelihood: Likelihood
    mean: Network
    strictness: float
    loss: float
    """The held-out negative log-likelihood of a row."""
    variance: float = 1.0
    scale: Network | None = None
    """Gives the logarithm of the deviation, relative to the root of `variance`."""

    @property
    def exact(self) -> bool:
        """Whether nothing but rounding error is left to predict."""
        return self.variance < 1e4 * TINY_VARIANCE

    def with_spread(self, block: Block, residual: Tensor, scale: Network | None) -> Self:
        """With this `scale` network, and the variance that suits the held-out `residual` under it.

        The loss is that of the likeliest Student's t, since a few residuals could swamp a Gaussian's.
        """
        relative = residual.new_tensor(1.0) if scale is None else SCALE.variance(block.output(scale))
        squares = residual.square() / (self.variance * relative)
        factor = 1.0 if scale is None else float(squares.clamp(max=_LARGEST_SQUARE).mean())
        tails, variance = Student.of(squares / factor), self.variance * factor
        loss = float((tails.surprise(squares / factor) + (variance * relative).log() / 2).mean())
        return replace(self, loss=loss, variance=variance, scale=scale)

    def derivatives(self, block: Block, response: Tensor, columns: Tensor) -> Derivatives:
        networks = [self.mean] if self.scale is None else [self.mean, self.scale]
        slopes = torch.stack([block.slopes(network, columns) for network in networks])
        return Derivatives.of(
            slopes, self.likelihood, block.output(self.mean), response, self._variance(block)
        )

    def used(self) -> Tensor:
        """The positions of the inputs that the density depends on."""
        uses = [network.uses() for network in (self.mean, self.scale) if network is not None]
        columns = torch.cat([columns[sizes > 0] for columns, sizes in uses]).unique()
        return columns[columns >= FIRST_INPUT]

    def _variance(self, block: Block) -> Tensor:
        variance = block.values.new_tensor(self.variance)
        return variance if self.scale is None else variance * SCALE.variance(block.output(self.scale))
