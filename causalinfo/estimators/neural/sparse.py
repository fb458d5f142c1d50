"""The default network: a linear path, product units and a layer of sigmoid units, each wired to few inputs.

    output = Σ w·x_a + Σ w·x_a·x_b + Σ v·(sigmoid(u·x) − ½)

A `Network` is a batch of these, with leading axes (problem, fold). Inputs are rows of a (column, row) table
whose column 0 is all ones and column 1 all zeros, for padding. The derivatives are in closed form.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

PADDING, FIRST_INPUT = 1, 2
REACH = 5.0
"""Nonlinear units see inputs cut off at this many deviations, so that no outlier is squared."""


class Inputs(NamedTuple):
    """What a network's units see, as (problem, fold, unit, row)."""

    terms: Tensor
    wired: Tensor

    def every(self, stride: int) -> "Inputs":
        return Inputs(self.terms[..., ::stride], self.wired[..., ::stride])


@dataclass(frozen=True)
class Network:
    linear: Tensor
    """The columns on the linear path. The first is the constant."""
    left: Tensor
    right: Tensor
    """The two columns of each product unit."""
    wired: Tensor
    """The columns that feed the sigmoid units. The first, if there are any, is the constant."""
    weights: Tensor
    """Those of the terms (linear, then products), of the units' outputs, then u as (unit, wired)."""
    precision: Tensor
    """The penalty on each weight's square."""

    @property
    def n_terms(self) -> int:
        return self.linear.shape[-1] + self.left.shape[-1]

    @property
    def n_units(self) -> int:
        return (self.weights.shape[-1] - self.n_terms) // (self.wired.shape[-1] + 1)

    def __getitem__(self, problems: slice | Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[problems] for field in fields(self)))

    @classmethod
    def stack(cls, networks: Sequence[Self]) -> Self:
        """One batch of several of the same shape."""
        return cls(*(torch.cat([getattr(each, field.name) for each in networks]) for field in fields(cls)))

    def where(self, taken: Tensor, other: Self) -> Self:
        """This network, with the weights of `other` (wired alike) where `taken` broadcasts to true."""
        return replace(
            self,
            weights=torch.where(taken, other.weights, self.weights),
            precision=torch.where(taken, other.precision, self.precision),
        )

    def inputs(self, table: Tensor) -> Inputs:
        terms = table[self.linear]
        if self.left.numel():
            products = _cut(table[self.left]).mul_(_cut(table[self.right]))
            terms = torch.cat([terms, products], dim=-2)
        return Inputs(terms, _cut(table[self.wired]))

    def output(self, inputs: Inputs) -> Tensor:
        """(problem, fold, row)."""
        direct, outer, _ = self._parts()
        output = _combine(direct, inputs.terms)
        return output + _combine(outer, self._activity(inputs)) if self.n_units else output

    def by_weights(self, inputs: Inputs) -> Tensor:
        """The output's derivative by each weight: (problem, fold, weight, row)."""
        if not self.n_units:
            return inputs.terms
        activity = self._activity(inputs)
        inner = self._slopes(activity).unsqueeze(-2) * inputs.wired.unsqueeze(-3)
        return torch.cat([inputs.terms, activity, inner.flatten(-3, -2)], dim=-2)

    def by_outer_weights(self, inputs: Inputs) -> Tensor:
        """The first part of `by_weights`: the terms, and the sigmoid units' activity."""
        return torch.cat([inputs.terms, self._activity(inputs)], dim=-2)

    def backward(self, inputs: Inputs, score: Tensor) -> Tensor:
        """`by_weights` times `score`, summed over rows, without holding the former."""
        direct = (inputs.terms @ score.unsqueeze(-1)).squeeze(-1)
        if not self.n_units:
            return direct
        activity = self._activity(inputs)
        inner = (self._slopes(activity) * score.unsqueeze(-2)) @ inputs.wired.mT
        return torch.cat([direct, (activity @ score.unsqueeze(-1)).squeeze(-1), inner.flatten(-2)], dim=-1)

    def by_inputs(self, table: Tensor) -> Tensor:
        """The output's derivative through each of the `uses`: (problem, fold, use, row)."""
        direct, _, inner = self._parts()
        linear, products = direct.unsqueeze(-1).tensor_split([self.linear.shape[-1]], dim=-2)
        left, right, wired = table[self.left], table[self.right], table[self.wired]
        slopes = self._slopes((inner @ _cut(wired.clone())).sigmoid() - 0.5)
        derivatives = [
            linear.expand(*linear.shape[:-1], table.shape[-1]),
            products * right.clamp(-REACH, REACH) * (left.abs() < REACH),
            products * left.clamp(-REACH, REACH) * (right.abs() < REACH),
            (inner.mT @ slopes) * (wired.abs() < REACH),
        ]
        return torch.cat(derivatives, -2)

    def uses(self) -> tuple[Tensor, Tensor]:
        """The columns that are wired in, with repeats, and the squared weights through which each use acts."""
        direct, _, inner = self._parts(self.weights.square())
        sizes = [direct, direct[..., self.linear.shape[-1] :], inner.sum(-2)]
        return torch.cat([self.linear, self.left, self.right, self.wired], -1), torch.cat(sizes, -1)

    def group_sums(self, values: Tensor) -> Tensor:
        """For each weight, the sum over those that share its penalty.

        Each term stands alone. The units' outputs are one group, and so are the weights of each wired input.
        """
        if not self.n_units:
            return values
        direct, outer, inner = self._parts(values)
        shared = [outer.sum(-1, keepdim=True).expand_as(outer), inner.sum(-2, keepdim=True).expand_as(inner)]
        return torch.cat([direct, shared[0], shared[1].flatten(-2)], dim=-1)

    def _parts(self, values: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        values = self.weights if values is None else values
        direct, outer, inner = values.tensor_split([self.n_terms, self.n_terms + self.n_units], dim=-1)
        return direct, outer, inner.reshape(*values.shape[:-1], self.n_units, self.wired.shape[-1])

    def _activity(self, inputs: Inputs) -> Tensor:
        return (self._parts()[2] @ inputs.wired).sigmoid_().sub_(0.5)

    def _slopes(self, activity: Tensor) -> Tensor:
        return (0.25 - activity.square()).mul_(self._parts()[1].unsqueeze(-1))


def _cut(values: Tensor) -> Tensor:
    return values.clamp_(-REACH, REACH)


def _combine(weights: Tensor, units: Tensor) -> Tensor:
    return (weights.unsqueeze(-2) @ units).squeeze(-2)
