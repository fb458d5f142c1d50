"""The densities of one target column: given all inputs, and given all but a source.

The full model is fitted first. Each reduced model is a copy of it with the source unplugged, and all of them then
train on, side by side. So most of the luck of fitting is common to both, and cancels in their difference.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp, ndtri
from torch import Tensor

from causalinfo.core.query import Columns
from causalinfo.estimators.neural.descent import Lesson, explore, settle
from causalinfo.estimators.neural.families import Mixture, family_of
from causalinfo.estimators.neural.features import Features
from causalinfo.estimators.neural.frame import EXACT, MANY_ROWS, Frame, trust
from causalinfo.estimators.neural.perceptron import Perceptron
from causalinfo.estimators.neural.readouts import in_nats
from causalinfo.estimators.neural.runtime import cells_at_once, single_threaded
from causalinfo.estimators.neural.scoring import FREE, Fit, Task
from causalinfo.estimators.neural.sparse import FIRST_INPUT, PADDING, Network

FULL: Columns = ()
"""A model goes by the columns that it lacks."""
_STRICTNESS = 1.5
_MEMBERS, _FEW_INPUTS, _MUCH_LEARNED = 3, 16, 0.1  # the last in nats a row
_ROWS_TO_JUDGE, _ROWS_TO_READ = 2048, 16_384
_QUANTILES = ndtri((np.arange(16) + 0.5) / 16)


class Linear(NamedTuple):
    """A model's linear part. Its network predicts what this leaves."""

    weights: Tensor
    """(fold, output, position)."""
    deviation: float
    """Of its residuals, if the target is continuous; otherwise 1."""


class Contrast(NamedTuple):
    """What the full model makes of that part of a source which the other inputs do not predict."""

    change: np.ndarray
    """(trait, row)."""
    without: np.ndarray
    """(row,): the reduced model's mean."""
    confirmed: bool
    """Whether that part makes the held-out target likelier."""


class Models:
    """All that they report of a row comes from the fold that held it out."""

    @single_threaded()
    def __init__(self, frame: Frame, units: int) -> None:
        self.frame, table = frame, frame.table
        self._family = family_of(
            table.likelihoods[frame.target], len(table.design.series.labels[frame.target]), mixed=frame.free
        )
        self._weights: dict[Columns, Tensor] = {}
        task, response = self._task()
        linear, score = self._fit_linear(task, FULL)
        self._linear = {FULL: linear}
        self._features = Features(table, task.table, score, frame.fold[frame.rows])
        self._network = Perceptron(len(self._features), units, self._family)
        generator = frame.generator("trunk")
        start = table.tensor(self._network.start(frame.n_folds, generator))
        self._trunk = explore(self._network, start, self._lesson(task, response, [FULL]), generator)

    @single_threaded()
    def fit(self, sources: Sequence[Columns]) -> None:
        """Completes the full model, and one without each of the `sources`."""
        if not (wanted := [each for each in dict.fromkeys([FULL, *sources]) if each not in self._weights]):
            return
        frame, (task, response) = self.frame, self._task()
        self._linear |= {each: self._fit_linear(task, each)[0] for each in wanted if each != FULL}
        cells = frame.n_folds * max(len(frame.rows), 256 * len(self._features))
        size = max(cells_at_once(frame.table.device) // cells, 1)
        for batch in (wanted[first : first + size] for first in range(0, len(wanted), size)):
            lesson = self._lesson(task, response, batch)
            weights = settle(self._network, self._trunk, lesson, partial(frame.generator, "branch"))
            self._weights |= zip(batch, weights.split(1), strict=True)

    @property
    def gain(self) -> float:
        """What the network has added to the linear part, in nats a row."""
        return self._trunk.gain

    def exact(self, model: Columns) -> bool:
        """Whether nothing but rounding error is left to predict."""
        return self._linear[model].deviation <= EXACT

    @single_threaded()
    def surprises(self, models: Sequence[Columns]) -> np.ndarray:
        """(model, row): the negative log-likelihood, in the data's own units."""
        found = np.empty((len(models), len(self.frame.fold)))
        for fold, rows in self.frame.by_fold(np.arange(len(self.frame.fold))):
            found[:, rows] = self._surprises(models, fold, self.frame.values(rows), rows).cpu().numpy()
        return found + np.log([[self._linear[model].deviation] for model in models]) - self.frame.log_slope()

    @single_threaded()
    def iggc(self, sources: Sequence[Columns]) -> list[tuple[float, float]]:
        """Each source's IGGC and the same in nats, from the mean squared score of the full model."""
        frame, parts = self.frame, []
        rows = frame.rows[:: -(-len(frame.rows) // _ROWS_TO_READ)]
        for fold, places in frame.by_fold(rows):
            values = frame.values(rows[places]).requires_grad_()
            with torch.enable_grad():
                (slopes,) = torch.autograd.grad(
                    self._surprises([FULL], fold, values, rows[places]).sum(), values
                )
            parts.append(torch.stack([each @ each.T for each in (slopes, values.detach())]))
        fisher, gram = sum(parts).cpu().numpy() / len(rows)  # type: ignore[union-attr]
        variances = np.diag(gram) - gram[0] ** 2
        precision = np.linalg.inv(gram + 1e-13 * np.diag(np.diag(gram) + 1)) * (1 - len(gram) / len(rows))
        blocks = (np.ix_(*[frame.table.positions(source)] * 2) for source in sources)
        return [
            (float((fisher * variances)[block].trace()), float(in_nats(fisher[block], precision[block])))
            for block in blocks
        ]

    @single_threaded()
    def contrast(self, source: Columns, rows: np.ndarray) -> Contrast:
        frame, own = self.frame, self.frame.table.positions(source)
        values = frame.values(rows)
        others, predicted = values.clone(), values.clone()
        others[own] = 0
        ridge = 1e-9 * torch.eye(len(values), dtype=values.dtype, device=values.device)
        predicted[own] = (
            torch.linalg.solve_ex(others @ others.T + ridge, others @ values[own].T)[0].T @ others
        )
        parts, order, gain = [], [], values.new_zeros(())
        for fold, places in frame.by_fold(rows):
            actual, usual = (each[:, frame.table.tensor(places)] for each in (values, predicted))
            change = self._traits(FULL, fold, actual) - self._traits(FULL, fold, usual)
            parts.append(torch.cat([self._traits(source, fold, actual)[:1], change]))
            order.append(places)
            before, after = (self._surprises([FULL], fold, each, rows[places]) for each in (usual, actual))
            gain += (before - after).sum()
        found = torch.cat(parts, 1).cpu().numpy()[:, np.concatenate(order).argsort()]
        return Contrast(found[1:], found[0], bool(gain > 0))

    @single_threaded()
    def expected(self, source: Columns, shift: np.ndarray) -> np.ndarray:
        """(row,): the full model's mean, had the source's columns been moved by `shift` (column, row).

        Both are in the units of the design's columns, and the mean of a count is a count.
        """
        frame, found = self.frame, np.empty(len(self.frame.fold))
        for fold, rows in frame.by_fold(np.arange(len(found))):
            moved = np.zeros((frame.table.width, len(rows)))
            moved[frame.table.positions(source)] = shift[:, rows]
            state = self._state(FULL, fold, frame.values(rows, moved))
            if not isinstance(self._family, Mixture):
                found[rows] = self._family.traits(*state)[0, 0].cpu().numpy()
                continue
            weights, centres, scales = (each[0].cpu().numpy() for each in self._family.parts(*state[:2]))
            draws = state[2][0].cpu().numpy() + centres + np.exp(scales) * _QUANTILES[:, None, None]
            unwarped = frame.scales[frame.target].undo(draws * self._linear[FULL].deviation)
            found[rows] = (np.exp(weights) * unwarped.mean(0)).sum(0)
        return found

    def _state(self, model: Columns, fold: slice, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The network's outputs, its shapes, and the linear part's output in units of its deviation."""
        layers, (weights, deviation) = (
            self._network.layers(self._weights[model][:, fold]),
            self._linear[model],
        )
        outputs = self._network.outputs(layers, self._features(values)[None])
        return outputs, layers.shapes, weights[fold] @ values / deviation

    def _traits(self, model: Columns, fold: slice, values: Tensor) -> Tensor:
        return self._family.traits(*self._state(model, fold, values))[0]

    def _surprises(self, models: Sequence[Columns], fold: slice, values: Tensor, rows: np.ndarray) -> Tensor:
        features, response, found = self._features(values)[None], self.frame.response(rows), []
        for model in models:
            layers = self._network.layers(self._weights[model][:, fold])
            found.append(
                self._network.surprise(layers, features, self._anchor(model, values, response, fold))
            )
        return torch.cat(found)

    def _anchor(self, model: Columns, values: Tensor, response: Tensor, folds: slice = slice(None)) -> Tensor:
        weights, deviation = self._linear[model]
        return (self._family.anchor(weights[folds] @ values, response) / deviation).float()

    def _task(self) -> tuple[Task, Tensor]:
        """That of the linear parts, and the response."""
        frame = self.frame
        values, response = frame.values(frame.rows), frame.response(frame.rows)
        training = frame.table.tensor(frame.fold[frame.rows] != np.arange(frame.n_folds)[:, None])
        weights = trust(values, response)[0] if frame.continuous else values[0]
        return Task(
            values, training * weights, self._family.responses(response)[:, None], self._family.linear
        ), response

    def _fit_linear(self, task: Task, model: Columns) -> tuple[Linear, Tensor]:
        """Also returns what it leaves, as (output, row)."""
        frame = self.frame
        wiring = np.arange(frame.table.width)
        wiring[frame.table.positions(model)] = PADDING
        linear = frame.table.tensor(wiring)[None, None]
        weights = task.table.new_zeros(len(task.response), frame.n_folds, len(wiring))
        weights[..., :1] = task.likelihood.link(task.response.mean(-1, keepdim=True)) * (not frame.continuous)
        precision = torch.ones_like(weights)
        precision[..., :FIRST_INPUT] = FREE
        none = linear[..., :0]
        fit = Fit(Network(linear, none, none, none, weights, precision), task)
        fit.train(2 if frame.continuous else 4, None)
        fit.train(1 if frame.continuous else 2, _STRICTNESS)
        left, deviation = task.likelihood.score(task.held_out(fit.output), task.response)[:, 0], 1.0
        if frame.continuous:
            deviation = max(1.26 * float(left.abs().clamp(max=left.abs().quantile(0.99)).mean()), EXACT)
            left = (left / deviation).clamp(-3, 3)
        return Linear((fit.network.weights * (linear != PADDING)).transpose(0, 1), deviation), left

    def _lesson(self, task: Task, response: Tensor, models: Sequence[Columns]) -> Lesson:
        frame = self.frame
        held_out = frame.fold[frame.rows] == np.arange(frame.n_folds)[:, None]
        return Lesson(
            frame.table,
            self._features(task.table).T.contiguous(),
            torch.stack([self._anchor(model, task.table, response) for model in models]),
            torch.stack([self._features.allowed(frame.table.positions(model)) for model in models]),
            [np.log(self._linear[model].deviation / self._linear[FULL].deviation) for model in models],
            _equally_many(~held_out, len(frame.rows)),
            _equally_many(held_out, _ROWS_TO_JUDGE),
        )


def members_of(frame: Callable[[int], Frame], units: int) -> list[Models]:
    """One fit; or several, where a network has learned enough for its luck to matter, and more fits are cheap."""
    first = Models(frame(0), units)
    cheap = first.frame.table.width - FIRST_INPUT <= _FEW_INPUTS and len(first.frame.fold) <= MANY_ROWS
    count = _MEMBERS if cheap and first.gain > _MUCH_LEARNED else 1
    return [first, *(Models(frame(member), units) for member in range(1, count))]


def mean_surprises(members: Sequence[Models], models: Sequence[Columns]) -> np.ndarray:
    """(model, row): the negative logarithm of the members' mean density."""
    return np.log(len(members)) - logsumexp([-member.surprises(models) for member in members], axis=0)


def _equally_many(members: np.ndarray, most: int) -> np.ndarray:
    """(fold, row): the numbers of each fold's `members`, thinned evenly."""
    rows = [np.flatnonzero(each) for each in members]
    count = min(*map(len, rows), most)
    return np.stack([each[np.arange(count) * len(each) // count] for each in rows])
