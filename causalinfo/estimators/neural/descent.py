"""Trains the estimator's networks by Adam, for as long as held-out time gains by it.

All models see the same batches, so that what differs between them is their inputs and not their luck.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.estimators.neural.perceptron import Layers, Perceptron
from causalinfo.estimators.neural.table import Table

_BATCH, _MANY_ROWS = 128, 6000  # beyond which a batch is twice as large
_ROUND, _MOST_ROUNDS = 25, 120  # steps between two looks at the held-out loss
_WORTHWHILE = 0.002  # nats a row
_MOMENTUM, _MEMORY, _AVERAGING = 0.9, 0.99, 0.92
_SPARSITY, _DECAY = 1.5, 2.0  # in units of what chance does to a weight
_ESTABLISHED = 0.5  # the size of an input's weights at which their penalty has halved


class Pace(NamedTuple):
    rate: float
    patience: int
    """In rounds."""


class Lesson(NamedTuple):
    """What some models learn from."""

    table: Table
    features: Tensor
    """(row, feature)."""
    anchors: Tensor
    """(model, fold, anchor, row)."""
    allowed: Tensor
    """(model, fold, input): whether the network may use it."""
    training: np.ndarray
    """(fold, row): row numbers."""
    held_out: np.ndarray

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Features and anchors of each fold's `rows`, with one leading axis for all networks."""
        features = self.features.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        anchors = self.anchors.gather(-1, rows[:, None].expand(*self.anchors.shape[:-1], -1))
        return features.expand(len(anchors), -1, -1, -1).flatten(0, 1).mT, anchors.flatten(0, 1)


def train(
    network: Perceptron, start: Tensor, lesson: Lesson, pace: Pace, generator: np.random.Generator
) -> Tensor:
    """Each model's weights at its least held-out loss. All begin at `start`, and each stops by itself."""
    adam, n_rows = _Adam(network, start, lesson, pace.rate), lesson.training.shape[1]
    best, least = adam.average.clone(), [[loss] for loss in adam.held_out_loss()]
    active, size = list(range(len(best))), min(_BATCH * (1 + (n_rows > _MANY_ROWS)), n_rows)
    for _ in range(_MOST_ROUNDS):
        picks = lesson.training[:, generator.integers(n_rows, size=_ROUND * size)]
        for rows in lesson.table.tensor(picks).split(size, 1):
            adam.step(rows)
        for model, average, loss in zip(active, adam.average, adam.held_out_loss(), strict=True):
            if loss < least[model][-1]:
                best[model] = average
            least[model].append(min(least[model][-1], loss))
        going = [i for i, model in enumerate(active) if _pays(least[model], pace.patience)]
        if not going:
            break
        active = [active[i] for i in going]
        adam.keep(going)
    return best


def _pays(least: list[float], patience: int) -> bool:
    """Whether the last quarter of the rounds, and at least `patience` of them, lowered the least loss enough."""
    span = max(len(least) // 4, patience)
    return len(least) <= span or least[-1 - span] - least[-1] > _WORTHWHILE


class _Adam:
    """With a running average of the weights, and a penalty that unplugs the inputs that are of no use."""

    def __init__(self, network: Perceptron, start: Tensor, lesson: Lesson, rate: float) -> None:
        self._network, self._lesson, self._rate, self._steps = network, lesson, rate, 0
        self._weights = start.repeat(len(lesson.allowed), 1, 1)
        network.layers(self._weights).first.mul_(lesson.allowed.flatten(0, 1)[:, None])
        self.average, self._mean, self._square = (self._weights * factor for factor in (1, 0, 0))
        self._judged = lesson.table.tensor(lesson.held_out)
        self.keep(list(range(len(self._weights))))

    def keep(self, models: list[int]) -> None:
        kept, lesson = self._lesson.table.tensor(np.array(models)), self._lesson
        self._lesson = lesson._replace(anchors=lesson.anchors[kept], allowed=lesson.allowed[kept])
        state = self._weights, self.average, self._mean, self._square
        self._weights, self.average, self._mean, self._square = (each[kept] for each in state)
        self._layers = self._network.layers(self._weights)
        self._leaves = Layers(*(layer.detach().requires_grad_() for layer in self._layers))

    def step(self, rows: Tensor) -> None:
        with torch.enable_grad():
            loss = self._network.surprise(self._leaves, *self._lesson.batch(rows)).sum()
            slopes = torch.autograd.grad(loss, self._leaves, materialize_grads=True)
        slope = torch.cat([each.flatten(1) for each in slopes], 1).view_as(self._weights).nan_to_num_(0, 0, 0)
        self._steps += 1
        self._mean.lerp_(slope, 1 - _MOMENTUM)
        self._square.lerp_(slope.square_(), max(1 - _MEMORY, 1 / self._steps))
        self._weights.addcdiv_(self._mean, self._square.sqrt().add_(1e-6), value=-self._rate)
        self._shrink(self._rate * math.sqrt(rows.shape[1] / self._lesson.training.shape[1]))
        self.average.lerp_(self._weights, 1 - _AVERAGING)

    def held_out_loss(self) -> list[float]:
        surprise = self._network.surprise(
            self._network.layers(self.average), *self._lesson.batch(self._judged)
        )
        return surprise.view(len(self.average), -1).mean(1).nan_to_num(torch.inf).tolist()

    def _shrink(self, chance: float) -> None:
        """`chance` is how far a step moves a useless weight, through the noise that the training rows hold."""
        first = self._layers.first[..., 1:]
        size = first.square().sum(1, keepdim=True).sqrt_().add_(1e-12)
        pull = _SPARSITY * chance * math.sqrt(first.shape[1]) * min(self._steps / _ROUND, 1)
        kept = (1 - pull / (size * (1 + size / _ESTABLISHED))).clamp_(min=0)
        first.mul_(kept * self._lesson.allowed.flatten(0, 1)[:, None, 1:])
        self._layers.second.mul_(1 - _DECAY * chance)
        self._layers.last.mul_(1 - _DECAY * chance)
