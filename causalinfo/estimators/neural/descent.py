"""Trains the estimator's networks by Adam, for as long as held-out time gains by it.

All models see the same batches, so that what differs between them is their inputs and not their luck.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.estimators.neural.perceptron import Layers, Perceptron
from causalinfo.estimators.neural.table import Table

_BATCH, _MANY_ROWS = 128, 6000  # beyond which a batch is twice as large
_ROUND, _MOST_ROUNDS = 25, 120  # steps between two looks at the held-out loss
_PATIENCE, _WORTHWHILE = 3, 0.002  # rounds; nats a row
# A long recording yields small gains for a long time, and the full and the reduced model share most of them.
_LONG, _WORTHWHILE_IF_LONG = 16_000, 0.005  # training rows; nats a row
_RATE, _SETTLING = 0.02, 0.4  # the rounds after the trunk, as a share of its own
_SETBACK = 0.05  # nats a row
_MOMENTUM, _MEMORY, _AVERAGING = 0.9, 0.99, 0.95
_SPARSITY, _DECAY = 1.5, 1.0  # in units of what chance does to a weight
_ESTABLISHED = 0.5  # the size of an input's weights at which their penalty has halved


class Lesson(NamedTuple):
    """What some models learn from."""

    table: Table
    features: Tensor
    """(row, feature)."""
    anchors: Tensor
    """(model, fold, anchor, row)."""
    allowed: Tensor
    """(model, fold, input): whether the network may use it."""
    handicaps: list[float]
    """How much worse each model's linear part is than the full model's, which its anchors do not show."""
    training: np.ndarray
    """(fold, row): row numbers."""
    held_out: np.ndarray

    def only(self, model: int) -> "Lesson":
        return self._replace(anchors=self.anchors[model, None], allowed=self.allowed[model, None])

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Features and anchors of each fold's `rows`, with one leading axis for all networks."""
        features = self.features.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        anchors = self.anchors.gather(-1, rows[:, None].expand(*self.anchors.shape[:-1], -1))
        return features.expand(len(anchors), -1, -1, -1).flatten(0, 1).mT, anchors.flatten(0, 1)


class Trunk(NamedTuple):
    weights: Tensor
    loss: float
    gain: float
    """Over the loss at the start."""
    rounds: int
    """How many it took."""


def explore(
    network: Perceptron,
    start: Tensor,
    lesson: Lesson,
    generator: np.random.Generator,
    goal: float = -math.inf,
) -> Trunk:
    """Trains one model in long steps, until it reaches the `goal` or its last rounds have gained too little."""
    adam = _Adam(network, start, lesson, generator)
    least = [float(adam.least)]
    worthwhile = _WORTHWHILE if lesson.training.shape[1] <= _LONG else _WORTHWHILE_IF_LONG
    while len(least) <= _MOST_ROUNDS and least[-1] > goal:
        adam.round(_RATE)
        least.append(float(adam.least))
        span = max(len(least) // 4, _PATIENCE)
        if len(least) > span and not least[-1 - span] - least[-1] > worthwhile:
            break
    return Trunk(adam.best, least[-1], least[0] - least[-1], len(least) - 1)


def settle(
    network: Perceptron, trunk: Trunk, lesson: Lesson, generator: Callable[[], np.random.Generator]
) -> Tensor:
    """Trains a copy of the trunk for each model, in ever shorter steps. All get equally many.

    A model whose network or linear part has lost much with its source faces another task, so it explores first.
    """
    starts = trunk.weights.repeat(len(lesson.allowed), 1, 1)
    for i, loss in enumerate(_Adam(network, starts, lesson, generator()).least.tolist()):
        if max(loss - trunk.loss, lesson.handicaps[i]) > _SETBACK:
            goal = trunk.loss - lesson.handicaps[i]
            starts[i] = explore(network, trunk.weights, lesson.only(i), generator(), goal).weights[0]
    adam, rounds = _Adam(network, starts, lesson, generator()), max(round(trunk.rounds * _SETTLING), 2)
    for left in range(rounds, 0, -1):
        adam.round(_RATE * left / (rounds + 1))
    return adam.best


class _Adam:
    """With a running average of the weights, and a penalty that unplugs the inputs that are of no use.

    `best` holds each model's average at its `least` held-out loss.
    """

    def __init__(
        self, network: Perceptron, start: Tensor, lesson: Lesson, generator: np.random.Generator
    ) -> None:
        self._network, self._lesson, self._generator, self._steps = network, lesson, generator, 0
        self._weights = start.clone()
        self._layers = network.layers(self._weights)
        self._layers.first.mul_(lesson.allowed.flatten(0, 1)[:, None])
        self._leaves = Layers(*(layer.detach().requires_grad_() for layer in self._layers))
        self.best, self.average, self._mean, self._square = (
            self._weights * factor for factor in (1, 1, 0, 0)
        )
        self._judged = lesson.batch(lesson.table.tensor(lesson.held_out))
        self.least = self.held_out_loss()

    def round(self, rate: float) -> None:
        n_rows = self._lesson.training.shape[1]
        size = min(_BATCH * (1 + (n_rows > _MANY_ROWS)), n_rows)
        picks = self._lesson.training[:, self._generator.integers(n_rows, size=_ROUND * size)]
        for rows in self._lesson.table.tensor(picks).split(size, 1):
            self.step(rows, rate)
        loss = self.held_out_loss()
        self.best = torch.where((loss < self.least)[:, None, None], self.average, self.best)
        self.least = torch.minimum(loss, self.least)

    def step(self, rows: Tensor, rate: float) -> None:
        with torch.enable_grad():
            loss = self._network.surprise(self._leaves, *self._lesson.batch(rows)).sum()
            slopes = torch.autograd.grad(loss, self._leaves, materialize_grads=True)
        slope = torch.cat([each.flatten(1) for each in slopes], 1).view_as(self._weights).nan_to_num_(0, 0, 0)
        self._steps += 1
        self._mean.lerp_(slope, 1 - _MOMENTUM)
        self._square.lerp_(slope.square_(), max(1 - _MEMORY, 1 / self._steps))
        self._weights.addcdiv_(self._mean, self._square.sqrt().add_(1e-6), value=-rate)
        self._shrink(rate * math.sqrt(rows.shape[1] / self._lesson.training.shape[1]))
        self.average.lerp_(self._weights, 1 - _AVERAGING)

    def held_out_loss(self) -> Tensor:
        surprise = self._network.surprise(self._network.layers(self.average), *self._judged)
        return surprise.view(len(self.average), -1).mean(1).nan_to_num(torch.inf)

    def _shrink(self, chance: float) -> None:
        """`chance` is how far a step moves a useless weight, through the noise that the training rows hold."""
        first = self._layers.first[..., 1:]
        size = first.square().sum(1, keepdim=True).sqrt_().add_(1e-12)
        pull = _SPARSITY * chance * math.sqrt(first.shape[1]) * min(self._steps / _ROUND, 1)
        kept = (1 - pull / (size * (1 + size / _ESTABLISHED))).clamp_(min=0)
        first.mul_(kept * self._lesson.allowed.flatten(0, 1)[:, None, 1:])
        self._layers.second.mul_(1 - _DECAY * chance)
        self._layers.last.mul_(1 - _DECAY * chance)
