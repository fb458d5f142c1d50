"""The default model of `iggc`: a grown network for each target, with lags and penalty chosen on held-out time."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.query import Column
from causalinfo.estimators.neural.fitted import Fitted, Window
from causalinfo.estimators.neural.grower import Grower, Problem
from causalinfo.estimators.neural.growth import Candidate
from causalinfo.estimators.neural.models import Grown
from causalinfo.estimators.neural.readouts import Derivatives
from causalinfo.estimators.neural.sparse import FIRST_INPUT

_TARGETS_FOR_A_MEDIAN = 3
_DISSENT = 7.0
"""The held-out log-likelihood, over all rows, that a target must gain to depart from the others' choice."""


class Terms:
    """Each target's linear and product terms, and its order."""

    def __init__(self, window: Window, settings: Grown, member: int, *, choose_order: bool) -> None:
        self.window, self.grower, ceiling = window, Grower(window.table, settings, member), window.lags[-1]
        by_order = self._descend() if choose_order else {ceiling: self._terms(ceiling)}
        self._constants = [candidates[0] for candidates in by_order[ceiling]]
        self.chosen, self.orders = self._choose(by_order)
        if choose_order:
            self.orders = np.maximum(self.orders, self._overlooked_lags(self.chosen))

    def constant_loss(self) -> np.ndarray:
        """(target,): the held-out loss of a row under a density that has no inputs."""
        blind = [
            self.grower.problem(target, [])._replace(inputs=[]) for target in range(self.window.n_targets)
        ]
        return np.array([each.loss for each in self.grower.densities(blind, self._constants)])

    def _descend(self) -> dict[int, list[list[Candidate]]]:
        """Halves the order from its ceiling, until that clearly costs held-out likelihood."""
        found, least, order = {}, np.inf, self.window.lags[-1]
        while True:
            found[order] = self._terms(order)
            loss = _losses(found[order]).sum(axis=0).min()
            if order == 1 or loss > least + _DISSENT * self.window.n_targets:
                return found
            least, order = min(least, loss), (order + 1) // 2

    def _choose(self, by_order: dict[int, list[list[Candidate]]]) -> tuple[list[Candidate], np.ndarray]:
        """Each target's terms and their order."""
        orders = sorted(by_order)
        losses = np.stack([_losses(by_order[order]) for order in orders], axis=1)
        losses += _handicaps(losses.min(axis=2))[:, None]
        self.order_losses = dict(
            zip(orders, losses.mean(axis=0).min(axis=1) / len(self.grower.rows), strict=True)
        )
        places, picks = np.unravel_index(_agree(losses.reshape(len(losses), -1)), losses.shape[1:])
        chosen = np.array(orders)[places]
        return [by_order[order][target][picks[target]] for target, order in enumerate(chosen)], chosen

    def _overlooked_lags(self, chosen: list[Candidate]) -> list[int]:
        """Each target's longest lag that only sigmoid units or a learned variance could use, or else 0."""
        ceiling = self.window.lags[-1]
        plain = self.grower.overlooked(self.problems([ceiling] * len(chosen)), chosen)
        overlooked = (compress(self._columns(target, ceiling), each) for target, each in enumerate(plain))
        return [max((lag for _, lag in columns), default=0) for columns in overlooked]

    def _terms(self, order: int) -> list[list[Candidate]]:
        return self.grower.terms(self.problems([order] * self.window.n_targets))

    def problems(self, orders: Iterable[int]) -> list[Problem]:
        return [
            self.grower.problem(target, self._columns(target, order)) for target, order in enumerate(orders)
        ]

    def _columns(self, target: int, order: int) -> list[Column]:
        return [
            column for column in self.window.table.columns if column[1] <= order and column != (target, 0)
        ]


class FittedGrown(Fitted):
    def __init__(self, terms: Terms) -> None:
        self.window, self._grower, self._orders = terms.window, terms.grower, terms.orders
        self._densities = terms.grower.densities(terms.problems(terms.orders), terms.chosen)
        self.order, self.order_losses = int(terms.orders.max()), terms.order_losses
        self.gain = terms.constant_loss() - [each.loss for each in self._densities]
        self.n_held_out = len(terms.grower.rows)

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
            "variance": np.array([each.variance for each in self._densities]),
            "penalty": np.array([each.strictness for each in self._densities]),
            "products": np.array([each.mean.left.numel() > 0 for each in self._densities]),
            "units": np.array([each.mean.n_units for each in self._densities]),
            "learned_variance": np.array([each.scale is not None for each in self._densities]),
        }


def _losses(candidates: list[list[Candidate]]) -> np.ndarray:
    return np.array([[candidate.loss for candidate in each] for each in candidates])


def _handicaps(losses: np.ndarray) -> np.ndarray:
    """What to add to each order's (target, order) losses, so that of two that do alike the shorter wins.

    Past the best order, a fit could do all that a shorter one does. How much worse it typically is measures
    the luck of fitting, which is large on nearly deterministic data.
    """
    handicaps, best = np.arange(losses.shape[1], dtype=float), losses.sum(axis=0).argmin()
    if len(losses) >= _TARGETS_FOR_A_MEDIAN and best + 1 < losses.shape[1]:
        handicaps[best + 1 :] += max(np.median(losses[:, best + 1 :] - losses[:, [best]]), 0)
    return handicaps


def _agree(losses: np.ndarray) -> np.ndarray:
    """Each target's choice from (target, candidate) losses: the best for all, unless it has a clearly better one.

    One target's held-out loss is noisy, and the targets of one recording tend to need the same.
    """
    regret = losses - losses.min(axis=1, keepdims=True)
    common = np.minimum(regret, 2 * _DISSENT).sum(axis=0).argmin()
    return np.where(regret[:, common] > _DISSENT, regret.argmin(axis=1), common)
