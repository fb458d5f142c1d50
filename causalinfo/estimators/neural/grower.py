"""Fits many densities on one table, in batches of like problems."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.design import Selection
from causalinfo.core.query import Column
from causalinfo.estimators.neural.density import Block, Density
from causalinfo.estimators.neural.growth import Candidate, Growth
from causalinfo.estimators.neural.likelihoods import OF_THE_MEAN, ROBUST_SCALE, Likelihood
from causalinfo.estimators.neural.models import Grown
from causalinfo.estimators.neural.runtime import cells_at_once, spread
from causalinfo.estimators.neural.scoring import Task
from causalinfo.estimators.neural.screening import Screen
from causalinfo.estimators.neural.sparse import Network
from causalinfo.estimators.neural.table import Table
from causalinfo.execution.run import Answer

_MOST_ROWS, _MOST_CELLS = 2**17, 2**25
_ROWS_AT_ONCE = 2**19
_FEW_ROWS, _MANY_ROWS = 400, 5000
_BLOCKS_PER_FOLD = 4


class Problem(NamedTuple):
    """To predict `response`, over the rows that fits use, from the table's positions `inputs`."""

    response: Tensor
    likelihood: Likelihood
    inputs: list[int]
    learns_variance: bool = False


class Grower:
    """`member` picks the split into folds and the units' starting weights."""

    def __init__(self, table: Table, settings: Grown, member: int = 0) -> None:
        self.table, self.settings, n_rows = table, settings, table.design.n_rows
        generator = table.run.generator("grown", member)
        self._folds = min(settings.folds, 3) if n_rows > _MANY_ROWS else settings.folds
        self._fold = deal(n_rows, self._folds, _BLOCKS_PER_FOLD, generator)
        units, inputs = (settings.units, 8) if n_rows > _FEW_ROWS else (-(-settings.units // 2), 6)
        self._starts = table.tensor(generator.standard_normal((self._folds, units, 1 + inputs)))
        self.rows = sample(n_rows, min(_MOST_ROWS, _MOST_CELLS // table.width), generator)
        self._block = self.block(self.rows)
        threads = max(
            _ROWS_AT_ONCE // (self._folds * len(self.rows)), 2
        )  # each holds its own batch in memory
        self._run = replace(table.run, n_jobs=min(table.run.n_jobs, threads))
        self._screen = Screen(self._block.values, (~self._block.held_out).double())
        self._responses = {target: table.response(target, self.rows) for target in table.likelihoods}

    def block(self, rows: Selection) -> Block:
        held_out = self._fold[rows] == np.arange(self._folds)[:, None]
        return Block(self.table.read(rows), self.table.tensor(held_out))

    def problem(self, target: int, symbol: int | None, columns: Sequence[Column]) -> Problem:
        """Of a target of several symbols, each `symbol` against the others is a problem of its own."""
        name, inputs = self.table.likelihoods[target], self.table.inputs(target, columns)
        if symbol is not None:
            return Problem((self._responses[target] == symbol).double(), OF_THE_MEAN["bernoulli"], inputs)
        return Problem(self._responses[target], OF_THE_MEAN[name], inputs, name == "heteroscedastic")

    def terms(self, problems: Sequence[Problem]) -> list[list[Candidate]]:
        """Each problem's candidates without sigmoid units."""
        return self._in_batches(problems, lambda growth, _: growth.terms(), label="fitting networks")

    def overlooked(self, problems: Sequence[Problem], chosen: Sequence[Candidate]) -> list[list[bool]]:
        """For each input of each problem, whether it plainly shapes what the `chosen` terms leave."""
        return self._on_networks(problems, chosen, Growth.overlooked)

    def densities(self, problems: Sequence[Problem], chosen: Sequence[Candidate]) -> list[Density]:
        """Completes the `chosen` terms with sigmoid units and a learned variance, where they help."""
        densities, residuals = [], {}
        for i, (problem, best) in enumerate(zip(problems, self._with_units(problems, chosen), strict=True)):
            output = self._block.output(best.network)
            variance = float(problem.likelihood.dispersion(output, problem.response))
            density = Density(
                problem.likelihood, best.network, best.strictness, best.loss / len(self.rows), variance
            )
            if problem.learns_variance and not density.exact:
                residuals[i] = problem._replace(response=(problem.response - output) / variance**0.5)
            densities.append(density)
        scales = self._scales({i: residual for i, residual in residuals.items() if residual.inputs})
        for i, residual in residuals.items():
            raw, options = residual.response * densities[i].variance ** 0.5, [None, *scales.get(i, [])]
            densities[i] = min(
                (densities[i].with_spread(self._block, raw, each) for each in options),
                key=lambda each: each.loss,
            )
        return densities

    def _with_units(self, problems: Sequence[Problem], chosen: Sequence[Candidate]) -> list[Candidate]:
        def grow(growth: Growth, network: Network) -> list[list[Candidate]]:
            return growth.units(network, self._starts, eager=self.settings.eager)

        grown = self._on_networks(problems, chosen, grow, label="growing networks")
        return [best_of([terms, *units]) for terms, units in zip(chosen, grown, strict=True)]

    def _scales(self, residuals: dict[int, Problem]) -> dict[int, list[Network]]:
        """Networks for the deviation, of those standardised residuals whose size seems to vary."""
        uneven = self._in_batches(list(residuals.values()), lambda growth, _: growth.uneven())
        places = [i for i, hinted in zip(residuals, uneven, strict=True) if hinted]
        squares = [Problem(residuals[i].response.square(), ROBUST_SCALE, residuals[i].inputs) for i in places]
        chosen = [best_of(candidates) for candidates in self.terms(squares)]
        return {i: [best.network] for i, best in zip(places, self._with_units(squares, chosen), strict=True)}

    def _on_networks(
        self,
        problems: Sequence[Problem],
        chosen: Sequence[Candidate],
        work: Callable[[Growth, Network], list[Answer]],
        label: str = "",
    ) -> list[Answer]:
        def stacked(growth: Growth, places: list[int]) -> list[Answer]:
            return work(growth, Network.stack([chosen[i].network for i in places]))

        shapes = [(each.batch.linear.shape[-1], each.batch.left.shape[-1]) for each in chosen]
        return self._in_batches(problems, stacked, shapes, label)

    def _in_batches(
        self,
        problems: Sequence[Problem],
        work: Callable[[Growth, list[int]], list[Answer]],
        shapes: Sequence[Hashable] = (),
        label: str = "",
    ) -> list[Answer]:
        """`work` on batches of like problems, which it gets with their places among the `problems`."""

        def one_batch(places: list[int]) -> dict[int, Answer]:
            first, responses = problems[places[0]], torch.stack([problems[i].response for i in places])
            task = Task(self._block.values, self._screen.training, responses.unsqueeze(1), first.likelihood)
            allowed = self.table.tensor(np.array([problems[i].inputs for i in places], dtype=np.int64))
            return dict(zip(places, work(Growth(task, self._screen, allowed), places), strict=True))

        batches = spread(self._run, one_batch, self._batches(problems, shapes or [()] * len(problems)), label)
        answers = {i: answer for batch in batches for i, answer in batch.items()}
        return [answers[i] for i in range(len(problems))]

    def _batches(self, problems: Sequence[Problem], shapes: Sequence[Hashable]) -> list[list[int]]:
        alike: dict[tuple[int, Likelihood, Hashable], list[int]] = defaultdict(list)
        for i, (problem, shape) in enumerate(zip(problems, shapes, strict=True)):
            alike[len(problem.inputs), problem.likelihood, shape].append(i)
        batches = []
        for (width, _, _), places in alike.items():
            cells = self._folds * len(self.rows) * (min(width, 48) + 16)
            size = max(cells_at_once(self.table.device) // cells, 1)
            batches += [places[first : first + size] for first in range(0, len(places), size)]
        return batches


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.loss)


def deal(n_rows: int, folds: int, stretches: int, generator: np.random.Generator) -> np.ndarray:
    """Each row's fold. Time is cut into stretches, and each stretch into one block for each fold."""
    blocks = np.concatenate([generator.permutation(folds) for _ in range(stretches)])
    return blocks[np.arange(n_rows) * len(blocks) // n_rows]


def sample(n_rows: int, most: int, generator: np.random.Generator) -> np.ndarray:
    return np.sort(generator.choice(n_rows, most, replace=False)) if n_rows > most else np.arange(n_rows)
