"""The terms of the smooth regression: curves of single columns and surfaces of pairs.

A column's curves are its square and cosines of rising order over its range, which is the basis that a
smoothing spline shrinks. A pair's surfaces are its product and products of those cosines. There are
always more candidates than rows to pay for them, so the responses decide which come first.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

MAX_TERMS = 240
MAX_CELLS = 30_000_000  # terms times rows: bounds the memory on very long recordings
SCORING_ROWS = 16_000
MAX_SURFACE_ORDER = 6
SURFACE_PRIORITY = 0.4  # of a pair's product, against 1 for a column's square
_TINY = 1e-300


class Terms(NamedTuple):
    """Each term is a product of two factors. Order 0 is the column itself, and -1 the constant."""

    left: np.ndarray
    left_order: np.ndarray
    right: np.ndarray
    right_order: np.ndarray
    priority: np.ndarray


def standardise(columns: np.ndarray) -> np.ndarray:
    """Centre and scale by the mean absolute deviation, which heavy tails sway less than the variance."""
    centred = columns - columns.mean(axis=-1, keepdims=True)
    centred /= np.sqrt(np.pi / 2) * np.abs(centred).mean(axis=-1, keepdims=True) + _TINY
    return centred


def squash(values: np.ndarray, bound: float) -> np.ndarray:
    """Leave small values alone and bend large ones smoothly towards ±bound."""
    return values / np.sqrt(1 + np.square(values / bound))


def term_budget(n_rows: int, n_columns: int) -> int:
    """How many nonlinear terms the rows can pay for."""
    affordable = min((n_rows - n_columns) / 5, 5 * np.sqrt(n_rows))
    return int(max(0, min(affordable, max(MAX_CELLS / n_rows, 24))))


def nonlinear_terms(
    columns: np.ndarray, guides: np.ndarray, budget: int, *, n_paired: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `budget` most promising terms as (term, row), each of unit length, and their priorities.

    `guides` are the responses' linear residuals. Only the first `n_paired` columns form surfaces.
    """
    columns = standardise(columns)
    waves = _first_cosine(columns)
    sample, guides = _scoring_sample(guides)
    top_order = _top_orders(columns[:, sample], columns.shape[1])
    curves = _curves(_curve_weights(waves[:, sample], guides), top_order)
    surfaces = _surfaces(_surface_weights(waves[:n_paired, sample], guides), top_order, budget)
    candidates = Terms(*map(np.concatenate, zip(curves, surfaces, strict=True)))
    best = np.argsort(-candidates.priority, kind="stable")[:budget]
    chosen = Terms(*(field[best] for field in candidates))
    return _evaluate(chosen, columns, waves), chosen.priority


def relevance(columns: np.ndarray, guides: np.ndarray) -> np.ndarray:
    """Per column, how much the guides bend with it, alone or in a pair: about 1 where there is only noise."""
    sample, guides = _scoring_sample(guides)
    waves = _first_cosine(standardise(columns[:, sample]))
    in_pairs = _surface_weights(waves, guides) * (1 - np.eye(len(waves)))
    return np.maximum(_curve_weights(waves, guides), in_pairs.max(axis=1) - 0.5)


def _scoring_sample(guides: np.ndarray) -> tuple[slice, np.ndarray]:
    """Enough rows to rank the terms by, and the guides there, with tame tails and unit variance."""
    sample = slice(None, None, -(-guides.shape[1] // SCORING_ROWS))
    guides = _unit(squash(standardise(guides[:, sample]), 4.0))
    return sample, guides * np.sqrt(guides.shape[1])


def _unit(columns: np.ndarray) -> np.ndarray:
    """Centre and scale to unit length, in place."""
    columns -= columns.mean(axis=-1, keepdims=True)
    columns /= np.sqrt(np.einsum("...i,...i", columns, columns))[..., None] + _TINY
    return columns


def _first_cosine(columns: np.ndarray) -> np.ndarray:
    """Half a cosine over each column's range. Its Chebyshev polynomials are the higher cosines."""
    position = squash(columns, 3.0)
    position -= position.min(axis=1, keepdims=True)
    position *= np.pi / (position.max(axis=1, keepdims=True) + _TINY)
    return np.cos(position, out=position)


def _top_orders(columns: np.ndarray, n_rows: int) -> np.ndarray:
    """The highest useful cosine of each column: few for few rows, or for few distinct values."""
    steps = np.count_nonzero(np.diff(np.sort(columns, axis=1), axis=1), axis=1)
    return np.minimum(steps, int(3 * n_rows**0.25))


def _curve_weights(waves: np.ndarray, guides: np.ndarray) -> np.ndarray:
    """Per column, the size of the guides' curvature in it: about 1 where there is only noise."""
    evidence = np.zeros((len(waves), len(guides)))
    previous, current = np.ones_like(waves), waves
    for _ in range(6):
        previous, current = current, 2 * waves * current - previous
        evidence += np.square(_unit(current.copy()) @ guides.T) / 6
    return np.sqrt(np.maximum(evidence.max(axis=1), 1))


def _surface_weights(waves: np.ndarray, guides: np.ndarray) -> np.ndarray:
    """The same per pair of columns, from the products of their first two cosines."""
    n_columns, n_rows = waves.shape
    factors = _unit(np.concatenate([waves, np.square(waves)]))
    evidence = np.ones((n_columns, n_columns))
    for guide in guides:
        scores = n_rows * np.square((factors * guide) @ factors.T)
        evidence = np.maximum(evidence, scores.reshape(2, n_columns, 2, n_columns).mean(axis=(0, 2)))
    return np.sqrt(evidence)


def _curves(weights: np.ndarray, top_order: np.ndarray) -> Terms:
    orders = np.arange(top_order.max() + 1)
    column, order = np.nonzero((orders <= top_order[:, None]) & (top_order[:, None] > 1))
    return Terms(column, order, column, np.where(order == 0, 0, -1), weights[column] / (1 + order / 2))


def _surfaces(weights: np.ndarray, top_order: np.ndarray, budget: int) -> Terms:
    left, right = np.triu_indices(len(weights), 1)
    best = np.argsort(-weights[left, right], kind="stable")[:budget]
    grid = 1 + np.indices((MAX_SURFACE_ORDER,) * 2).reshape(2, -1)
    first, second = np.concatenate([[[0], [0]], grid], axis=1)
    pair, shape = np.nonzero(
        (first <= top_order[left[best], None]) & (second <= top_order[right[best], None])
    )
    left, right, first, second = left[best][pair], right[best][pair], first[shape], second[shape]
    priority = SURFACE_PRIORITY * weights[left, right] / (1 + first * second / 2 + (first > 0))
    return Terms(left, first, right, second, priority)


def _evaluate(terms: Terms, columns: np.ndarray, waves: np.ndarray) -> np.ndarray:
    values = np.ones((len(terms.priority), columns.shape[1]))
    for column in np.union1d(terms.left, terms.right):
        sides = [
            (term, order[term])
            for index, order in ((terms.left, terms.left_order), (terms.right, terms.right_order))
            for term in np.flatnonzero((index == column) & (order >= 0))
        ]
        cosines = chebvander(waves[column], max(order for _, order in sides)).T
        for term, order in sides:
            values[term] *= cosines[order] if order else columns[column]
    return _unit(values)
