"""The terms of the smooth regression: curves of single columns and surfaces of pairs.

A column's curves are its square and cosines of rising order over its range, which is the basis that a
smoothing spline shrinks. A pair's surfaces are its product and products of those cosines. There are
always more candidates than rows to pay for them, so the responses decide which come first.
"""

from typing import NamedTuple

import numpy as np

from causalinfo.numerics.smooth.curves import cosines, half_wave, highest_order, normalise, standardise
from causalinfo.numerics.smooth.spans import row_blocks
from causalinfo.numerics.smooth.structure import SEARCH_ROWS, Structure

MAX_TERMS = 240
MAX_CELLS = 30_000_000  # terms times rows: bounds the memory on very long recordings
MAX_SURFACE_ORDER = 8
TERMS_PER_PATTERN = 48
SURFACE_PRIORITY = 0.4  # of a pair's product, against 1 for a column's square


class Terms(NamedTuple):
    """Each term is a product of two factors. Order 0 is the column itself, and -1 the constant."""

    left: np.ndarray
    left_order: np.ndarray
    right: np.ndarray
    right_order: np.ndarray
    priority: np.ndarray


def term_budget(linear: np.ndarray) -> int:
    """How many nonlinear terms the rows can pay for, beside a linear basis."""
    n_columns, n_rows = linear.shape
    affordable = min((n_rows - n_columns) / 5, 5 * np.sqrt(n_rows))
    return int(max(0, min(affordable, max(MAX_CELLS / n_rows, 24))))


def nonlinear_terms(
    responses: np.ndarray, given: np.ndarray, budget: int, *, sparing: bool = False, fine: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """About `budget` promising terms as (term, row), each of unit length, and their priorities.

    With `sparing`, the budget is spent only as far as the responses show patterns to spend it on. With `fine`,
    curves are twice as detailed: a ripple that no search sees, as rounding leaves, can still pass for a link.
    """
    if not (len(given) and budget):
        return np.empty((0, given.shape[1])), np.empty(0)
    columns = standardise(given)
    structure = Structure(responses, columns)
    if sparing:
        budget = min(budget, int(TERMS_PER_PATTERN * (structure.n_patterns + 0.4)))
    columns = structure.with_sums(columns)
    top_order = _top_orders(columns, highest_order(columns.shape[1]) * (2 if fine else 1))
    curves = _curves(structure.curve_weights, top_order)
    surfaces = _surfaces(structure.pair_weights, top_order, budget)
    candidates = Terms(*map(np.concatenate, zip(curves, surfaces, strict=True)))
    best = np.argsort(-candidates.priority, kind="stable")[:budget]
    chosen, special = Terms(*(field[best] for field in candidates)), structure.special_terms(columns)
    values = np.ones((len(best) + len(special), columns.shape[1]))
    _multiply_in(values, chosen, columns)
    values[len(best) :] = special
    return normalise(values), np.append(chosen.priority, [chosen.priority.max(initial=1)] * len(special))


def _top_orders(columns: np.ndarray, highest: int) -> np.ndarray:
    """The highest useful cosine of each column, which is low where it has few distinct values."""
    sample = columns[:, :: -(-columns.shape[1] // SEARCH_ROWS)]
    steps = np.count_nonzero(np.diff(np.sort(sample, axis=1), axis=1), axis=1)
    return np.minimum(steps, highest)


def _curves(weights: np.ndarray, top_order: np.ndarray) -> Terms:
    orders = np.arange(top_order.max() + 1)
    column, order = np.nonzero((orders <= top_order[:, None]) & (top_order[:, None] > 1))
    return Terms(column, order, column, np.where(order == 0, 0, -1), weights[column] / (1 + order / 2))


def _surfaces(weights: np.ndarray, top_order: np.ndarray, budget: int) -> Terms:
    left, right = np.triu_indices(len(weights), 1)
    best = np.argsort(-weights[left, right], kind="stable")[:budget]
    left, right = left[best], right[best]
    grid = 1 + np.indices((MAX_SURFACE_ORDER,) * 2).reshape(2, -1)
    first, second = np.concatenate([[[0], [0]], grid], axis=1)
    pair, shape = np.nonzero((first <= top_order[left, None]) & (second <= top_order[right, None]))
    left, right, first, second = left[pair], right[pair], first[shape], second[shape]
    priority = SURFACE_PRIORITY * weights[left, right] / (1 + first * second / 2 + (first > 0))
    return Terms(left, first, right, second, priority)


def _multiply_in(values: np.ndarray, terms: Terms, columns: np.ndarray) -> None:
    """Multiplies each row of `values` by its term, holding one column's cosines at a time."""
    factors: dict[int, list[tuple[int, int]]] = {}
    for index, orders in ((terms.left, terms.left_order), (terms.right, terms.right_order)):
        for term, (column, order) in enumerate(zip(index.tolist(), orders.tolist(), strict=True)):
            if order >= 0:
                factors.setdefault(column, []).append((term, order))
    for column, uses in factors.items():
        wave = half_wave(columns[column])
        for rows in row_blocks(len(wave)):
            curves = cosines(wave[rows], max(order for _, order in uses))
            curves[0] = columns[column, rows]
            for term, order in uses:
                values[term, rows] *= curves[order]
