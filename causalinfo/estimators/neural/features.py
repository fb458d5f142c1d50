"""What the estimator's networks see of a table: its columns, the steps of smooth channels, and a few products."""

import math

import numpy as np
import torch
from torch import Tensor

from causalinfo.estimators.neural.sparse import FIRST_INPUT
from causalinfo.estimators.neural.table import Table

_SMOOTH = 0.8  # a channel's typical step, over its typical value
_MOST_FACTORS, _SCREENED_ROWS = 40, 8192


class Features:
    """`values` is (position, row), `score` (output, row) is what a linear model leaves, and `fold` is each row's."""

    def __init__(self, table: Table, values: Tensor, score: Tensor, fold: np.ndarray) -> None:
        self._table = table
        neighbours = table.tensor(_neighbours(table))
        later, earlier = values[neighbours.T]
        typical = (later - earlier).abs().mean(1)
        smooth = typical < _SMOOTH * later.abs().mean(1)
        self._neighbours, self._step_size = neighbours[smooth], 1.25 * typical[smooth, None] + 1e-12
        picks = _best_products(table, values, score, fold)
        products = sorted({each for each in picks if each})
        self._products = table.tensor(np.array(products, dtype=np.int64).reshape(-1, 3))
        self._reads = [(0,), *zip(range(FIRST_INPUT, table.width)), *self._neighbours.tolist(), *products]
        # A fold may use only the product that its own training rows have picked.
        self._offered = np.array([[len(each) < 3 or each == pick for each in self._reads] for pick in picks])

    def __len__(self) -> int:
        return len(self._reads)

    def __call__(self, values: Tensor) -> Tensor:
        """(feature, row): the inputs with their tails drawn in, and then their squares."""
        later, earlier = values[self._neighbours.T]
        products = 1.5 * _factors(values[self._products]).prod(1)
        plain = torch.cat(
            [values[:1], values[FIRST_INPUT:], (later - earlier) / self._step_size, products]
        ).float()
        return torch.cat([plain[:1], 2 * (plain[1:] / 2).asinh(), plain.square()])

    def allowed(self, without: list[int]) -> Tensor:
        """(fold, input): which inputs a model may use that lacks these positions."""
        lacking = set(without)
        return self._table.tensor(self._offered & [lacking.isdisjoint(each) for each in self._reads])


def _neighbours(table: Table) -> np.ndarray:
    """(pair, 2): the positions of one channel's consecutive lags."""
    known = set(table.columns)
    pairs = [table.positions([(c, lag), (c, lag + 1)]) for c, lag in table.columns if (c, lag + 1) in known]
    return np.array([pair for pair in pairs if len(pair) == 2], dtype=np.int64).reshape(-1, 2)


def _best_products(table: Table, values: Tensor, score: Tensor, fold: np.ndarray) -> list[tuple[int, ...]]:
    """For each fold, the positions of the two or three inputs whose product best matches the score, if any does.

    Such a product can leave no trace in fewer inputs, and gradient descent would then take long to come upon it.
    """
    recent = table.positions(sorted(table.columns, key=lambda column: column[1]))[:_MOST_FACTORS]
    positions, stride = np.array([0, *recent]), -(-len(fold) // _SCREENED_ROWS)
    left, right = table.tensor(np.array(np.triu_indices(len(positions))))
    factors, fold = _factors(values[table.tensor(positions), ::stride]), fold[::stride]
    factors[1:] -= factors[1:].mean(1, keepdim=True)
    score, sums = score[:, None, ::stride].float(), []
    for each in range(fold.max() + 1):
        rows = table.tensor(np.flatnonzero(fold == each))
        own = factors[:, rows]
        pairs, scored = own[left] * own[right], own * score[..., rows]
        sums.append(torch.stack([scored @ pairs.T, scored.square() @ pairs.square_().T]))
    cross, variance = (torch.stack(sums).sum(0) - torch.stack(sums)).unbind(1)
    squares, places = (cross.square() / (variance + 1e-9)).amax(1).flatten(1).max(1)
    chance = 2 * math.log(len(score) * len(left) * len(positions) / 3) + 4
    picks = torch.stack([places // len(left), left[places % len(left)], right[places % len(left)]], 1)
    return [
        tuple(sorted(positions[pick].tolist())) if square > chance else ()
        for square, pick in zip(squares.tolist(), picks.tolist(), strict=True)
    ]


def _factors(values: Tensor) -> Tensor:
    return (2 * values.float()).tanh()
