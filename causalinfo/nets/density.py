"""A target's conditional density under the default network, fitted in folds so that every row is held out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.design import Selection
from causalinfo.core.run import Answer
from causalinfo.nets.growth import Candidate, Growth
from causalinfo.nets.likelihoods import OF_THE_MEAN, SCALE, Likelihood
from causalinfo.nets.models import Grown
from causalinfo.nets.readouts import Derivatives
from causalinfo.nets.runtime import spread
from causalinfo.nets.scoring import Task
from causalinfo.nets.screening import Screen
from causalinfo.nets.sparse import FIRST_INPUT, Network
from causalinfo.nets.table import Table

_MOST_ROWS, _MOST_CELLS = 2**18, 2**26
_ROWS_FOR_THREE_FOLDS = 5000
_BLOCKS_PER_FOLD = 4
_BATCH_CELLS = {"cpu": 2**21, "cuda": 2**29}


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
    gain: float
    """The held-out log-likelihood of a row, over that of a constant model."""
    variance: float = 1.0
    scale: Network | None = None
    """Gives the logarithm of the deviation, relative to the root of `variance`."""

    def surprise(self, block: Block, response: Tensor) -> Tensor:
        """(row,): the held-out negative log-likelihood."""
        return self.likelihood.surprise(block.output(self.mean), response, self._variance(block))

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


class Problem(NamedTuple):
    """To predict `response`, over the rows that fits use, from the table's positions `inputs`."""

    response: Tensor
    likelihood: Likelihood
    inputs: list[int]


class Grower:
    """Fits densities on one table. `member` picks the split into folds and the units' starting weights."""

    def __init__(self, table: Table, settings: Grown, member: int = 0) -> None:
        self.table, self.settings, n_rows = table, settings, table.design.n_rows
        generator = table.run.generator("grown", member)
        self._folds = min(settings.folds, 3) if n_rows > _ROWS_FOR_THREE_FOLDS else settings.folds
        self._fold = _deal(n_rows, self._folds, generator)
        units, inputs = (settings.units, 8) if n_rows > 400 else (-(-settings.units // 2), 6)
        self._starts = table.tensor(generator.standard_normal((self._folds, units, 1 + inputs)))
        most = min(_MOST_ROWS, _MOST_CELLS // table.width)
        self.rows = (
            np.sort(generator.choice(n_rows, most, replace=False)) if n_rows > most else np.arange(n_rows)
        )
        self._block = self.block(self.rows)
        self._screen = Screen(self._block.values, (~self._block.held_out).double())
        self._responses = {target: table.response(target, self.rows) for target in table.likelihoods}

    def block(self, rows: Selection) -> Block:
        return Block(
            self.table.read(rows), self.table.tensor(self._fold[rows] == np.arange(self._folds)[:, None])
        )

    def problem(self, target: int, inputs: list[int]) -> Problem:
        return Problem(self._responses[target], OF_THE_MEAN[self.table.likelihoods[target]], inputs)

    def terms(self, problems: Sequence[Problem]) -> list[list[Candidate]]:
        """Each problem's candidates without sigmoid units; the first is the constant."""
        return self._in_batches(problems, lambda growth, _: growth.terms(), "fitting networks")

    def densities(
        self,
        targets: Sequence[int],
        problems: Sequence[Problem],
        chosen: Sequence[Candidate],
        constants: Sequence[Candidate],
    ) -> list[Density]:
        """Completes the `chosen` terms with sigmoid units and a learned variance, where they help."""
        densities = []
        for problem, best, constant in zip(
            problems, self._with_units(problems, chosen), constants, strict=True
        ):
            variance = float(
                problem.likelihood.dispersion(self._block.output(best.network), problem.response)
            )
            gain = (constant.loss - best.loss) / len(self.rows)
            densities.append(Density(problem.likelihood, best.network, best.strictness, gain, variance))
        learned = [
            i for i, target in enumerate(targets) if self.table.likelihoods[target] == "heteroscedastic"
        ]
        scaled = self._with_scales([problems[i] for i in learned], [densities[i] for i in learned])
        by_place = dict(zip(learned, scaled, strict=True))
        return [by_place.get(i, density) for i, density in enumerate(densities)]

    def _with_units(self, problems: Sequence[Problem], chosen: Sequence[Candidate]) -> list[Candidate]:
        def grow(growth: Growth, places: list[int]) -> list[list[Candidate]]:
            if not (self.settings.units and growth.allowed.shape[-1]):
                return [[] for _ in places]
            network = Network.stack([chosen[i].network for i in places])
            return growth.units(network, self._starts, eager=self.settings.eager)

        shapes = [(each.batch.linear.shape[-1], each.batch.left.shape[-1]) for each in chosen]
        grown = self._in_batches(problems, grow, "growing networks", shapes)
        return [best_of([terms, *units]) for terms, units in zip(chosen, grown, strict=True)]

    def _with_scales(self, problems: Sequence[Problem], densities: list[Density]) -> list[Density]:
        residuals = [
            problem._replace(
                response=(problem.response - self._block.output(density.mean)) / density.variance**0.5
            )
            for problem, density in zip(problems, densities, strict=True)
        ]
        hints = self._in_batches(residuals, lambda growth, _: growth.uneven(), "")
        uneven = [i for i, hinted in enumerate(hints) if hinted]
        squares = [Problem(residuals[i].response.square(), SCALE, residuals[i].inputs) for i in uneven]
        terms = self.terms(squares)
        scales = self._with_units(squares, [best_of(candidates) for candidates in terms])
        for i, scale in zip(uneven, scales, strict=True):
            if (gain := 0.5 - scale.loss / len(self.rows)) > 0:  # ½ is the loss of the pooled variance
                densities[i] = replace(densities[i], scale=scale.network, gain=densities[i].gain + gain)
        return densities

    def _in_batches(
        self,
        problems: Sequence[Problem],
        work: Callable[[Growth, list[int]], list[Answer]],
        label: str,
        shapes: Sequence[Hashable] | None = None,
    ) -> list[Answer]:
        """`work` on batches of like problems, which it gets with their places among the `problems`."""

        def one_batch(places: list[int]) -> list[Answer]:
            responses = torch.stack([problems[i].response for i in places]).unsqueeze(1)
            task = Task(self._block.values, self._screen.training, responses, problems[places[0]].likelihood)
            allowed = self.table.tensor(np.array([problems[i].inputs for i in places], dtype=np.int64))
            return work(Growth(task, self._screen, allowed), places)

        batches = self._batches(problems, shapes or [None] * len(problems))
        results = spread(self.table.run, one_batch, batches, label)
        answers = {
            i: each
            for places, found in zip(batches, results, strict=True)
            for i, each in zip(places, found, strict=True)
        }
        return [answers[i] for i in range(len(problems))]

    def _batches(self, problems: Sequence[Problem], shapes: Sequence[Hashable]) -> list[list[int]]:
        alike: dict[tuple[int, Likelihood, Hashable], list[int]] = defaultdict(list)
        for i, (problem, shape) in enumerate(zip(problems, shapes, strict=True)):
            alike[len(problem.inputs), problem.likelihood, shape].append(i)
        batches = []
        for (width, _, _), places in alike.items():
            cells = self._folds * len(self.rows) * (min(width, 48) + 16)
            size = max(_BATCH_CELLS[self.table.device.type] // cells, 1)
            batches += [places[first : first + size] for first in range(0, len(places), size)]
        return batches


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.loss)


def _deal(n_rows: int, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Each row's fold. Time is cut into stretches, and each stretch into one block for each fold."""
    blocks = np.concatenate([generator.permutation(folds) for _ in range(_BLOCKS_PER_FOLD)])
    return blocks[np.arange(n_rows) * len(blocks) // n_rows]
