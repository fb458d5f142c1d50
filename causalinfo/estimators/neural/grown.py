"""The default model of `iggc`: a grown network for each target, with lags and penalty chosen on held-out time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.query import Column
from causalinfo.estimators.neural.density import Density
from causalinfo.estimators.neural.fitted import Fitted, Window
from causalinfo.estimators.neural.grower import Grower, Problem
from causalinfo.estimators.neural.growth import Candidate
from causalinfo.estimators.neural.models import Grown
from causalinfo.estimators.neural.readouts import Derivatives
from causalinfo.estimators.neural.symbols import class_derivatives, layout, log_chances, pooled
from causalinfo.execution.run import Item

_TARGETS_FOR_A_MEDIAN = 3
_DISSENT = 7.0
"""The held-out log-likelihood, over all rows, that a target must gain to depart from the others' choice."""


class Terms:
    """Each target's linear and product terms, and its order. A target of several symbols has them for each."""

    def __init__(self, window: Window, settings: Grown, member: int, *, choose_order: bool) -> None:
        self.window, self.grower, ceiling = window, Grower(window.table, settings, member), window.lags[-1]
        labels = window.table.design.series.labels[: window.n_targets]
        self._outputs = [
            (target, symbol)
            for target, each in enumerate(labels)
            for symbol in (range(len(each)) if len(each) > 2 else [None])
        ]
        by_order = self._descend() if choose_order else {ceiling: self._terms(ceiling)}
        self._constants = [candidates[0] for candidates in by_order[ceiling]]
        self.chosen, self.own_orders = self._choose(by_order)
        if choose_order:
            self.own_orders = np.maximum(self.own_orders, self._overlooked_lags(self.chosen))
        self.orders = np.array([max(each) for each in self.by_target(self.own_orders)])

    def by_target(self, items: Iterable[Item]) -> list[list[Item]]:
        """Groups what there is one of for each problem."""
        groups: list[list[Item]] = [[] for _ in range(self.window.n_targets)]
        for (target, _), item in zip(self._outputs, items, strict=True):
            groups[target].append(item)
        return groups

    def constants(self) -> list[Density]:
        """Densities that have no inputs."""
        blind = [self.grower.problem(*output, [])._replace(inputs=[]) for output in self._outputs]
        return self.grower.densities(blind, self._constants)

    def _descend(self) -> dict[int, list[list[Candidate]]]:
        """Halves the order from its ceiling, until that clearly costs held-out likelihood."""
        found, least, order = {}, np.inf, self.window.lags[-1]
        while True:
            found[order] = self._terms(order)
            loss = _losses(found[order]).sum(axis=0).min()
            if order == 1 or loss > least + _DISSENT * len(self._outputs):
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
        lags = (
            self.window.table.design.number_lags(self._columns(target, ceiling))
            for target, _ in self._outputs
        )
        return [max(compress(*each), default=0) for each in zip(lags, plain, strict=True)]

    def _terms(self, order: int) -> list[list[Candidate]]:
        return self.grower.terms(self.problems([order] * len(self._outputs)))

    def problems(self, orders: Iterable[int]) -> list[Problem]:
        return [
            self.grower.problem(target, symbol, self._columns(target, order))
            for (target, symbol), order in zip(self._outputs, orders, strict=True)
        ]

    def _columns(self, target: int, order: int) -> list[Column]:
        return [
            column for column in self.window.table.columns if column[1] <= order and column != (target, 0)
        ]


class FittedGrown(Fitted):
    def __init__(self, terms: Terms) -> None:
        self.window, self._grower, self._orders = terms.window, terms.grower, terms.orders
        densities = terms.grower.densities(terms.problems(terms.own_orders), terms.chosen)
        self._densities = terms.by_target(densities)
        self.order, self.order_losses = int(terms.orders.max()), terms.order_losses
        self.gain = self._losses(terms.by_target(terms.constants())) - self._losses(self._densities)
        self.n_held_out = len(terms.grower.rows)
        self._positions, self._roots = layout(self.window)

    def derivatives(self, rows: slice) -> Iterator[tuple[Tensor, Derivatives]]:
        table, block = self.window.table, self._grower.block(rows)
        for target, densities in enumerate(self._densities):
            used = torch.cat([density.used() for density in densities])
            sources = torch.isin(self._positions, used).flatten(1).any(1).nonzero()[:, 0]
            columns, response = self._positions[sources], table.response(target, rows)
            if len(densities) == 1:
                found = densities[0].derivatives(block, response, columns.flatten())
            else:
                found = class_derivatives(densities, block, response, columns.flatten())
            yield (
                sources,
                pooled(found._replace(slopes=found.slopes.unflatten(1, columns.shape)), self._roots[sources]),
            )

    def diagnostics(self) -> dict[str, np.ndarray]:
        def largest(read: Callable[[Density], float]) -> np.ndarray:
            return np.array([max(map(read, densities)) for densities in self._densities])

        return {
            "order": self._orders,
            "variance": largest(lambda each: each.variance),
            "penalty": largest(lambda each: each.strictness),
            "products": largest(lambda each: each.mean.left.numel() > 0),
            "units": largest(lambda each: each.mean.n_units),
            "learned_variance": largest(lambda each: each.scale is not None),
        }

    def _losses(self, by_target: list[list[Density]]) -> np.ndarray:
        """(target,): the held-out loss of a row."""
        losses, rows = np.array([densities[0].loss for densities in by_target]), self._grower.rows
        for target, densities in enumerate(by_target):
            if len(densities) > 1:
                symbols = self.window.table.response(target, rows).long()
                losses[target] = -float(
                    log_chances(densities, self._grower.block(rows)).gather(0, symbols[None]).mean()
                )
        return losses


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
