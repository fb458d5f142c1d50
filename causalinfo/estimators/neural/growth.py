"""Grows the default network: the linear path first, then products, then sigmoid units.

A part is tried only where the scores hint at it. Whether it is kept is for the held-out loss to say.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from causalinfo.estimators.neural.likelihoods import NORMAL
from causalinfo.estimators.neural.scoring import FREE, Fit, Task
from causalinfo.estimators.neural.screening import Screen
from causalinfo.estimators.neural.sparse import Network

STRICTNESS = (1.0, 2.5, 6.0, 15.0)
_CAUTIOUS_STEPS = ((12, 1.0), (6, 3.0))  # as (steps, strictness)
_PROJECTED_STEPS = ((6, 1.0), (8, 1.0), (6, 3.0))
_MOVING = 0.02  # nats a row, gained between two checkpoints
_UNSCREENED = 32
_SHORTLIST = 24
_PRODUCT_ROUNDS = 2
_FALSE_ALARMS = 0.001  # a longer order is taken on a hint alone, with no held-out loss to confirm it


class Candidate(NamedTuple):
    """One problem's network, as a place in a batch, with the held-out loss of all its rows."""

    batch: Network
    place: int
    loss: float
    strictness: float

    @property
    def network(self) -> Network:
        return self.batch[self.place : self.place + 1]


class Growth(NamedTuple):
    """A batch of problems, each of which may use its own `allowed` (problem, column)."""

    task: Task
    screen: Screen
    allowed: Tensor

    def only(self, problems: Tensor) -> "Growth":
        return Growth(self.task[problems], self.screen, self.allowed[problems])

    @property
    def chance(self) -> float:
        """About the largest χ²(1) that so many columns give by chance."""
        return 2 * math.log(self.allowed.shape[-1]) + 3

    def terms(self) -> list[list[Candidate]]:
        """Each problem's networks without sigmoid units, in one order: the constant, linear ones, products.

        Where no products were tried, the linear networks stand in for them.
        """
        constant, output = self._constant()
        found = [[candidate] for candidate in self._candidates(constant, output, math.inf)]
        if not self.allowed.shape[-1]:
            return found
        linear, network, output = self._path(self._with_linear(constant, output))
        hinted, shortlist = self._shortlist(network, output)
        problems = hinted.nonzero()[:, 0]
        products = self.only(problems)._products(network[problems], output[problems], shortlist[problems])
        tried = dict(zip(problems.tolist(), products, strict=True))
        return [found[i] + linear[i] + tried.get(i, linear[i] * _PRODUCT_ROUNDS) for i in range(len(found))]

    def units(self, network: Network, starts: Tensor, *, eager: bool) -> list[list[Candidate]]:
        """Each problem's networks with sigmoid units added to its terms; none where nothing hints at them.

        `starts` (fold, unit, 1 + inputs) holds the standard normal draws from which the units begin.
        """
        if not (starts.shape[1] and self.allowed.shape[-1]):
            return [[] for _ in self.allowed]
        # A spread that no product explains may come from a richer interaction.
        bends, strongest = self._leftovers(network)
        hinted = strongest > self.chance
        problems = (hinted | (eager and network.left.numel() > 0)).nonzero()[:, 0]
        if not len(problems):
            return [[] for _ in hinted]
        wired = self._best_columns(bends + self._worth(network).sqrt(), starts.shape[-1] - 1)
        fitted = self.only(problems)._train_units(_with_units(network[problems], wired[problems], starts))
        tried = dict(zip(problems.tolist(), fitted, strict=True))
        return [tried.get(i, []) for i in range(len(hinted))]

    def overlooked(self, network: Network) -> list[list[bool]]:
        """Whether each allowed column plainly shapes the mean or the size of what the network leaves."""
        return (self._leftovers(network)[0].mean(1) > self.chance - 2 * math.log(_FALSE_ALARMS)).tolist()

    def uneven(self) -> list[bool]:
        """Whether the size of each response, which is a residual, seems to depend on some input."""
        spreads = self.screen.spreads(self.allowed, self.task.response * self.task.training)
        return (spreads.mean(1).amax(-1) > self.chance).tolist()

    def _constant(self) -> tuple[Network, Tensor]:
        task = self.task
        mean = (task.response * task.training).sum(-1, keepdim=True) / task.training.sum(-1, keepdim=True)
        weights = task.likelihood.link(mean)
        ones = torch.zeros_like(weights, dtype=torch.long)
        none = ones[..., :0]
        return Network(ones, none, none, none, weights, torch.full_like(weights, FREE)), weights.expand(
            -1, -1, task.rows
        )

    def _with_linear(self, constant: Network, output: Tensor) -> Network:
        if self.allowed.shape[-1] <= min(_UNSCREENED, self.task.rows // 5):
            columns = self.allowed.unsqueeze(1).expand(-1, len(self.task.training), -1)
        else:
            columns = self.screen.forward(self.allowed, self.task.score(output))
        return _with_new_terms(replace(constant, linear=torch.cat([constant.linear, columns], -1)), columns)

    def _curves(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """How far each column bends the score, and each problem's strongest bend."""
        score = self.task.score(output)
        bends = self.screen.bends(self.allowed, score)
        strongest = torch.maximum(bends.mean(1).amax(-1), self.screen.own_bend(output, score).mean(-1))
        return bends, strongest

    def _leftovers(self, network: Network) -> tuple[Tensor, Tensor]:
        """`_curves` of a fitted network, with what each column does to the score's size."""
        output = network.output(network.inputs(self.task.table))
        bends, strongest = self._curves(output)
        bends = torch.maximum(bends, self.screen.spreads(self.allowed, self.task.score(output)))
        return bends, torch.maximum(strongest, bends.mean(1).amax(-1))

    def _shortlist(self, network: Network, output: Tensor) -> tuple[Tensor, Tensor]:
        """The problems that hint at nonlinearity, and the columns among which to look for products."""
        (bends, strongest), score = self._curves(output), self.task.score(output)
        shortlist = self.allowed.unsqueeze(1).expand_as(bends)
        if shortlist.shape[-1] > _SHORTLIST:
            merit = torch.stack([bends, self._worth(network), self.screen.spreads(self.allowed, score)])
            shortlist = self._best_columns(merit.amax(0), _SHORTLIST)
        best = self.screen.products(shortlist, score).amax((-2, -1)).mean(-1)
        return (strongest > self.chance) | (best > 4 * math.log(shortlist.shape[-1]) + 1), shortlist

    def _products(self, network: Network, output: Tensor, shortlist: Tensor) -> list[list[Candidate]]:
        """Each round adds the products that best match what is still unexplained."""
        found: list[list[Candidate]] = [[] for _ in shortlist]
        left, right = torch.triu_indices(*[shortlist.shape[-1]] * 2, device=shortlist.device)
        taken = torch.zeros_like(shortlist[..., left], dtype=torch.bool)
        for _ in range(_PRODUCT_ROUNDS if found else 0):
            if count := min(max(self.task.rows // 40, 4), 16, len(left) - network.left.shape[-1]):
                merit = self.screen.products(shortlist, self.task.score(output))[..., left, right]
                picks = merit.masked_fill(taken, -1).topk(count).indices
                taken.scatter_(-1, picks, True)
                factors = (shortlist.gather(-1, side[picks]) for side in (left, right))
                path, network, output = self._path(_with_products(network, *factors))
            found = [earlier + later for earlier, later in zip(found, path, strict=True)]
        return found

    def _path(self, network: Network) -> tuple[list[list[Candidate]], Network, Tensor]:
        """Each problem's fits at every strictness; then the best of them as one batch, with its output."""
        steps = 1 if self.task.likelihood is NORMAL else 2
        fit = Fit(replace(network, precision=network.precision.clamp(max=1.0)), self.task)
        fit.train(steps**2, None)
        output, least, stages = fit.output, torch.full_like(fit.output[:, 0, 0], torch.inf), []
        for strictness in STRICTNESS:
            fit.train(steps, strictness)
            stages.append(self._candidates(fit.pruned(), fit.output, strictness))
            loss = self.task.loss(fit.output)
            better, least = (loss < least)[:, None, None], torch.minimum(loss, least)
            network, output = network.where(better, fit.network), torch.where(better, fit.output, output)
        return _by_problem(stages), network, output

    def _train_units(self, network: Network) -> list[list[Candidate]]:
        """With cautious steps; where these end far from a minimum, again with steps that converge."""
        found = self._checkpoints(Fit(network, self.task), _CAUTIOUS_STEPS)
        if moving := [
            i for i, (before, last) in enumerate(found) if before.loss - last.loss > _MOVING * self.task.rows
        ]:
            problems = self.allowed.new_tensor(moving)
            again = self.only(problems)
            fit = Fit(network[problems], again.task, projected=True)
            for problem, candidates in zip(moving, again._checkpoints(fit, _PROJECTED_STEPS), strict=True):
                found[problem] += candidates
        return found

    def _checkpoints(self, fit: Fit, schedule: tuple[tuple[int, float], ...]) -> list[list[Candidate]]:
        fit.train(6, None)  # the units must find some use before their penalties judge them
        stages = []
        for steps, strictness in schedule:
            fit.train(steps, strictness)
            stages.append(self._candidates(fit.pruned(), fit.output, strictness))
        return _by_problem(stages)

    def _candidates(self, network: Network, output: Tensor, strictness: float) -> list[Candidate]:
        return [
            Candidate(network, i, loss, strictness) for i, loss in enumerate(self.task.loss(output).tolist())
        ]

    def _worth(self, network: Network) -> Tensor:
        """Roughly the squared t statistic of each allowed column's strongest term."""
        columns, sizes = network.uses()
        worth = sizes.new_zeros(*sizes.shape[:2], len(self.task.table)).scatter_reduce(
            -1, columns, sizes, "amax"
        )
        return (self.task.rows * worth.take_along_dim(self.allowed.unsqueeze(1), -1)).float()

    def _best_columns(self, merit: Tensor, count: int) -> Tensor:
        return self.allowed.unsqueeze(1).take_along_dim(merit.topk(min(count, merit.shape[-1])).indices, -1)


def _by_problem(stages: list[list[Candidate]]) -> list[list[Candidate]]:
    return [list(candidates) for candidates in zip(*stages, strict=True)]


def _with_new_terms(network: Network, columns: Tensor) -> Network:
    """With a weight of zero for each of the `columns` just wired in."""
    zeros = torch.zeros_like(columns, dtype=network.weights.dtype)
    weights, precision = (
        torch.cat([network.weights, zeros], -1),
        torch.cat([network.precision, zeros + 1], -1),
    )
    return replace(network, weights=weights, precision=precision)


def _with_products(network: Network, left: Tensor, right: Tensor) -> Network:
    lefts, rights = torch.cat([network.left, left], -1), torch.cat([network.right, right], -1)
    return _with_new_terms(replace(network, left=lefts, right=rights), left)


def _with_units(network: Network, wired: Tensor, starts: Tensor) -> Network:
    """With silent units. Each pair leans on one of the most promising inputs, one to either side of its mean."""
    inner = 0.5 * starts[..., : wired.shape[-1] + 1]
    unit = torch.arange(inner.shape[1], device=inner.device)
    inner[:, unit, 1 + unit // 2 % wired.shape[-1]] += 3
    inner[..., 0] += 2.5 * (-1) ** unit
    new = torch.cat([torch.zeros_like(inner[..., 0]), inner.flatten(-2)], -1).expand(len(wired), -1, -1)
    return replace(
        network,
        wired=torch.cat([network.linear[..., :1], wired], -1),
        weights=torch.cat([network.weights, new], -1),
        precision=torch.cat([network.precision.clamp(max=1e4), torch.full_like(new, 0.3)], -1),
    )
