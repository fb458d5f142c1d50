"""Fisher scoring for a batch of sparse networks, with penalties that adapt to what each weight is worth.

Each step is a damped Newton step with the Fisher information as curvature. After it, a group of weights w
gets the precision `strictness`·γ / |w|², where γ counts those of them that the data determine (MacKay's
rule at a strictness of 1). A lone weight then survives only if its squared t statistic exceeds `strictness`.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from causalinfo.estimators.neural.likelihoods import Likelihood
from causalinfo.estimators.neural.sparse import Inputs, Network

FREE, PRUNED = 1e-6, 1e24
"""The range of a precision."""
_CURVATURE_ROWS = 4096
_LEAST_FOR_UNITS = 0.1  # keeps sigmoid units from sharpening into steps around single rows
_INNER_UPDATES = 6
_UNDETERMINED = 1e-3


@dataclass(frozen=True)
class Task:
    """Responses (problem, 1, row) to predict from `table`. `training` (fold, row) is 1 or 0."""

    table: Tensor
    training: Tensor
    response: Tensor
    likelihood: Likelihood

    def __getitem__(self, problems: slice | Tensor) -> Self:
        return replace(self, response=self.response[problems])

    @property
    def rows(self) -> int:
        return self.table.shape[-1]

    def held_out(self, output: Tensor) -> Tensor:
        """Each row's output from the fold that never saw it: (problem, 1, row)."""
        return output.masked_fill(self.training > 0, 0).sum(-2, keepdim=True)

    def loss(self, output: Tensor) -> Tensor:
        """(problem,): the held-out negative log-likelihood of all rows. A fit that broke down gets infinity."""
        held_out = self.held_out(output)
        surprise = self.likelihood.surprise(
            held_out, self.response, self.likelihood.dispersion(held_out, self.response)
        )
        return surprise.sum((-2, -1)).nan_to_num(torch.inf, torch.inf)

    def score(self, output: Tensor) -> Tensor:
        return self.likelihood.score(output, self.response) * self.training


class Fit:
    """A network under training.

    If `projected`, each step ends by solving for the weights in which the output is linear (variable
    projection). That converges far sooner, which suits clean data and overfits noisy data.
    """

    def __init__(self, network: Network, task: Task, *, projected: bool = False) -> None:
        self.task, self._projected = task, projected
        self.network = network
        self.inputs: Inputs = network.inputs(task.table)
        self.output = network.output(self.inputs)
        self._damping = torch.full_like(network.weights[..., :1], 1e-2 if network.n_units else 1e-13)
        self._determined = torch.zeros_like(network.weights)
        self._curvature: Tensor | None = None
        self._stride = -(-task.rows // _CURVATURE_ROWS) | 1 if network.n_units else 1

    def train(self, steps: int, strictness: float | None) -> None:
        """Take `steps` steps. Without a `strictness` the penalties stay as they are."""
        for _ in range(steps):
            dispersion, curvature = self._dispersion(), self._linearise()
            gradient = self.network.backward(self.inputs, self.task.score(self.output))
            # Without sigmoid units the quadratic model is good, and can serve several updates.
            for _ in range(1 if self.network.n_units or strictness is None else _INNER_UPDATES):
                precision = self.network.precision
                weights, self._determined = self._newton(curvature, gradient, dispersion)
                if strictness is not None:
                    self._adapt(weights, strictness)
            self._accept(weights, precision * dispersion)

    def pruned(self) -> Network:
        """The network, with the weights that the penalty has all but removed set to zero."""
        network = self.network
        negligible = (self._determined < _UNDETERMINED) & (network.precision > self.task.rows)
        return replace(network, weights=network.weights.masked_fill(negligible, 0))

    def _dispersion(self) -> Tensor:
        """The scores' variance over what the likelihood expects: for a Gaussian, the residual variance."""
        task, rows = self.task, self.task.training.sum(-1, keepdim=True)
        expected = (task.likelihood.information(self.output) * task.training).sum(-1, keepdim=True)
        observed = task.score(self.output).square().sum(-1, keepdim=True)
        ratio = observed / expected * rows / (rows - self._determined.sum(-1, keepdim=True)).clamp(min=1)
        return ratio.clamp(min=task.likelihood.least_dispersion)

    def _linearise(self) -> Tensor:
        network, likelihood = self.network, self.task.likelihood
        if self._curvature is None or network.n_units or not likelihood.fixed_information:
            self._curvature = self._information(
                network.by_weights(self.inputs.every(self._stride)), self.output
            )
        return self._curvature

    def _newton(self, curvature: Tensor, gradient: Tensor, dispersion: Tensor) -> tuple[Tensor, Tensor]:
        """The weights after one step, and how far the data determine each of them (0 to 1)."""
        penalty = self.network.precision * dispersion
        ridge = penalty + self._damping * curvature[..., 0, :1]
        factor, _ = torch.linalg.cholesky_ex(curvature + torch.diag_embed(ridge))
        identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        step = root.mT @ (root @ (gradient - penalty * self.network.weights).unsqueeze(-1))
        determined = 1 - ridge * root.square().sum(-2)
        return self.network.weights + step.squeeze(-1), determined.nan_to_num(0).clamp(0, 1)

    def _adapt(self, weights: Tensor, strictness: float) -> None:
        network = self.network
        size = network.group_sums(weights.square())
        precision = strictness * (network.group_sums(self._determined) + 1e-12) / size
        precision = torch.where(precision.isnan(), network.precision, precision).clamp(FREE, PRUNED)
        precision[..., 0] = FREE
        precision[..., network.n_terms :].clamp_(min=_LEAST_FOR_UNITS)
        self.network = replace(network, precision=precision)

    def _accept(self, weights: Tensor, penalty: Tensor) -> None:
        """Move the members whose objective improves, and damp the others more."""
        moved = replace(self.network, weights=weights)
        output = moved.output(self.inputs)
        if self._projected:
            moved = self._with_best_outer_weights(moved, output, penalty)
            output = moved.output(self.inputs)
        before = self._objective(self.output, self.network.weights, penalty)
        better = self._objective(output, moved.weights, penalty) <= before + 1e-10 * before.abs()
        self.network = self.network.where(better, moved)
        self.output = torch.where(better, output, self.output)
        self._damping = torch.where(
            better, self._damping / 4, (self._damping * 6).clamp(min=self._least_retreat)
        )
        self._damping.clamp_(min=1e-13)

    def _with_best_outer_weights(self, network: Network, output: Tensor, penalty: Tensor) -> Network:
        units = network.by_outer_weights(self.inputs)
        outer, inner = network.weights.tensor_split([units.shape[-2]], dim=-1)
        penalty, curvature = (
            penalty[..., : outer.shape[-1]],
            self._information(units[..., :: self._stride], output),
        )
        gradient = units @ self.task.score(output).unsqueeze(-1) - (penalty * outer).unsqueeze(-1)
        factor, _ = torch.linalg.cholesky_ex(curvature + torch.diag_embed(penalty + 1e-12 * self.task.rows))
        return replace(
            network, weights=torch.cat([outer + torch.cholesky_solve(gradient, factor)[..., 0], inner], -1)
        )

    def _information(self, slopes: Tensor, output: Tensor) -> Tensor:
        """The Fisher information of some weights, from the output's `slopes` by them in every stride-th row."""
        weight = (self.task.likelihood.information(output) * self.task.training)[..., :: self._stride]
        return (slopes * (self._stride * weight).unsqueeze(-2)) @ slopes.mT

    @property
    def _least_retreat(self) -> float:
        return 1e-11 if self.network.n_units else 0.3

    def _objective(self, output: Tensor, weights: Tensor, penalty: Tensor) -> Tensor:
        loss = (self.task.likelihood.loss(output, self.task.response) * self.task.training).sum(
            -1, keepdim=True
        )
        return loss + (penalty * weights.square()).sum(-1, keepdim=True) / 2
