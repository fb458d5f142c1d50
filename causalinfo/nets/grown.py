"""The default model of `iggc`: a grown network for each target, with lags and penalty chosen on held-out time."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.query import lagged
from causalinfo.nets.density import Grower, Problem
from causalinfo.nets.fitted import Fitted, Window
from causalinfo.nets.growth import Candidate
from causalinfo.nets.models import Grown
from causalinfo.nets.readouts import Derivatives
from causalinfo.nets.sparse import FIRST_INPUT

_DISSENT = 5.0
"""The held-out log-likelihood, over all rows, that a target must gain to depart from the others' choice."""


class FittedGrown(Fitted):
    def __init__(self, window: Window, settings: Grown, member: int, *, choose_order: bool) -> None:
        self.window, self._grower = window, Grower(window.table, settings, member)
        self.n_held_out, targets = len(self._grower.rows), range(window.n_targets)
        by_order = self._descend() if choose_order else {window.lags[-1]: self._terms(window.lags[-1])}
        orders = sorted(by_order)
        losses = np.stack([_losses(by_order[order]) for order in orders], axis=1)
        places, picks = np.unravel_index(_agree(losses.reshape(len(losses), -1)), losses.shape[1:])
        self._orders = np.array(orders)[places]
        self._densities = self._grower.densities(
            targets,
            [self._problem(target, self._orders[target]) for target in targets],
            [by_order[self._orders[target]][target][picks[target]] for target in targets],
            [candidates[0] for candidates in by_order[orders[0]]],
        )
        self.order, self.gain = int(self._orders.max()), np.array([each.gain for each in self._densities])
        if choose_order:
            self.order_losses = dict(
                zip(orders, losses.mean(axis=0).min(axis=1) / self.n_held_out, strict=True)
            )

    def derivatives(self, rows: slice) -> Iterator[tuple[Tensor, Derivatives]]:
        table, lags, _ = self.window
        block, offsets = self._grower.block(rows), torch.arange(len(lags), device=table.device)
        for target, density in enumerate(self._densities):
            sources = ((density.used() - FIRST_INPUT) // len(lags)).unique()
            sources = sources[sources < self.window.n_channels]  # past them lie the baselines
            columns = FIRST_INPUT + sources[:, None] * len(lags) + offsets
            found = density.derivatives(block, table.response(target, rows), columns.flatten())
            yield sources, found._replace(slopes=found.slopes.unflatten(1, columns.shape))

    def diagnostics(self) -> dict[str, np.ndarray]:
        return {
            "order": self._orders,
            "penalty": np.array([each.strictness for each in self._densities]),
            "products": np.array([each.mean.left.numel() > 0 for each in self._densities]),
            "units": np.array([each.mean.n_units for each in self._densities]),
            "learned_variance": np.array([each.scale is not None for each in self._densities]),
        }

    def _descend(self) -> dict[int, list[list[Candidate]]]:
        """Halves the order from its ceiling, until that clearly costs held-out likelihood."""
        found, least, order = {}, np.inf, self.window.lags[-1]
        while True:
            found[order] = self._terms(order)
            loss = _losses(found[order]).sum(axis=0).min()
            if order == 1 or loss > least + _DISSENT * self.window.n_targets:
                return found
            least, order = min(least, loss), (order + 1) // 2

    def _terms(self, order: int) -> list[list[Candidate]]:
        return self._grower.terms([self._problem(target, order) for target in range(self.window.n_targets)])

    def _problem(self, target: int, order: int) -> Problem:
        columns = lagged(range(self.window.n_channels), [lag for lag in self.window.lags if lag <= order])
        inputs = self.window.table.inputs(target, [column for column in columns if column != (target, 0)])
        return self._grower.problem(target, inputs)


def _losses(candidates: list[list[Candidate]]) -> np.ndarray:
    return np.array([[candidate.loss for candidate in each] for each in candidates])


def _agree(losses: np.ndarray) -> np.ndarray:
    """Each target's choice from (target, candidate) losses: the best for all, unless it has a clearly better one.

    One target's held-out loss is noisy, and the targets of one recording tend to need the same.
    """
    regret = losses - losses.min(axis=1, keepdims=True)
    common = np.minimum(regret, 2 * _DISSENT).sum(axis=0).argmin()
    return np.where(regret[:, common] > _DISSENT, regret.argmin(axis=1), common)
