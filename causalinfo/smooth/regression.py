"""Regression on a conditioning block: linear terms in full, and as many smooth ones as the rows allow."""

import numpy as np
from scipy import linalg

from causalinfo.smooth.basis import MAX_TERMS, by_column, nonlinear_terms, term_budget

PENALTIES = 10.0 ** np.arange(1, -8.1, -0.75)  # relative to the largest eigenvalue
MIN_SLACK = 1e-6  # floor on 1 - leverage
MAX_INDICES = 3
_BLOCK_ROWS = 16_384


def loo_residuals(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What a smooth function of `given` leaves of `values`, each row predicted from all the others.

    `values` is (row,) or (row, column), and the result has its shape and units. `given` is (row, column)
    and may have no columns. Each column of `values` gets its own penalty, and keeps its linear residuals
    unless the smooth terms predict clearly better. The cost is linear in the rows.
    """
    responses = by_column(values)
    conditions = by_column(given)
    linear = linear_span(conditions)
    terms, priority = _smooth_terms(responses, conditions, linear, MAX_TERMS)
    terms *= priority[:, None] ** 1.5
    residuals, _ = Ridge(linear, terms).best_residuals(responses)
    return residuals.T.reshape(np.shape(values))


class Ridge:
    """Ridge regression for every penalty at once, with exact leave-one-out residuals.

    `free` is orthonormal and unpenalised. `penalised` is orthogonal to it, and is overwritten.
    """

    def __init__(self, free: np.ndarray, penalised: np.ndarray) -> None:
        spectrum, rotation = np.linalg.eigh(penalised @ penalised.T)
        kept = spectrum > 1e-11 * spectrum.max(initial=1e-9)
        spectrum = spectrum[kept]
        self._free = free
        self._directions = _transform(rotation[:, kept].T / np.sqrt(spectrum)[:, None], penalised)
        penalties = np.append(np.inf, PENALTIES * spectrum.max(initial=1e-9))
        self._shrinkage = spectrum / (spectrum + penalties[:, None])
        self._slack = 1 - leverage(free)

    def best_residuals(self, responses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each response's leave-one-out residuals at its best penalty, and that fit's degrees of freedom."""
        residuals = remove(responses, self._free)
        freedom = np.empty(len(residuals))
        for index, residual in enumerate(residuals):
            coefficients = self._directions @ residual
            shrinkage = self._shrinkage[[self._best_penalty(residual, coefficients)]]
            for rows in _blocks(len(residual)):
                residual[rows] = self._left_out(residual, coefficients, shrinkage, rows)[0]
            freedom[index] = len(self._free) + shrinkage.sum()
        return residuals, freedom

    def _best_penalty(self, residual: np.ndarray, coefficients: np.ndarray) -> int:
        """The penalty with the least error, or infinity unless that is a standard error worse."""
        gain, spread = np.zeros((2, len(self._shrinkage)))
        for rows in _blocks(len(residual)):
            errors = np.square(self._left_out(residual, coefficients, self._shrinkage, rows))
            gains = errors[0] - errors
            gain += gains.sum(axis=1)
            spread += np.einsum("ij,ij->i", gains, gains)
        return int(np.argmax(np.where(gain > np.sqrt(spread), gain, 0)))

    def _left_out(
        self, residual: np.ndarray, coefficients: np.ndarray, shrinkage: np.ndarray, rows: slice
    ) -> np.ndarray:
        directions = self._directions[:, rows]
        slack = self._slack[rows] - shrinkage @ np.square(directions)
        return (residual[rows] - (shrinkage * coefficients) @ directions) / np.maximum(slack, MIN_SLACK)


def smooth_span(responses: np.ndarray, given: np.ndarray, extra: np.ndarray, max_terms: int) -> np.ndarray:
    """An orthonormal basis of the linear and smooth terms of `given` that suit `responses`, and of `extra`.

    A test projects on it without shrinkage: what a penalty leaves of a common cause looks like a link.
    """
    linear = linear_span(np.concatenate([given, extra]))
    terms, priority = _smooth_terms(responses, given, linear, max_terms)
    if not len(terms):
        return linear
    # Pivoting takes the largest first, so of several dependent terms the simplest stays.
    terms *= (priority / priority[0])[:, None]
    factor, order, rank, _ = linalg.lapack.dpstrf(terms @ terms.T, tol=1e-11, lower=True)
    whitening = np.zeros((rank, len(terms)))
    if rank:
        whitening[:, order[:rank] - 1] = np.tril(linalg.lapack.dtrtri(factor[:rank, :rank], lower=True)[0])
    return np.concatenate([linear, _transform(whitening, terms)])


def linear_span(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the constant and of centred columns, less any that depend on the others."""
    n_rows = columns.shape[1]
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    scaled = np.concatenate([np.full((1, n_rows), n_rows**-0.5), columns / np.where(lengths, lengths, 1)])
    basis, triangle, _ = linalg.qr(scaled.T, mode="economic", pivoting=True, overwrite_a=True)
    return basis.T[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-11)]


def remove(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The columns less their projection on an orthonormal basis."""
    return columns - (columns @ basis.T) @ basis


def remove_in_place(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """`remove` for blocks too large to copy."""
    coefficients = columns @ basis.T
    for rows in _blocks(columns.shape[1]):
        columns[:, rows] -= coefficients @ basis[:, rows]
    return columns


def leverage(basis: np.ndarray) -> np.ndarray:
    """The weight of each row in its own fitted value."""
    return np.einsum("ij,ij->j", basis, basis)


def _smooth_terms(
    responses: np.ndarray, given: np.ndarray, linear: np.ndarray, max_terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nonlinear terms, made orthogonal to the linear basis, and their priorities."""
    n_columns, n_rows = given.shape
    budget = min(term_budget(n_rows, len(linear)), max_terms)
    if not (n_columns and budget):
        return np.empty((0, n_rows)), np.empty(0)
    guides = remove(responses, linear)
    if n_columns > 1:  # a curve of the linear prediction covers a saturating sum of many columns
        given = np.concatenate([given, (responses - guides)[:MAX_INDICES]])
    terms, priority = nonlinear_terms(given, guides, budget, n_paired=n_columns)
    return remove_in_place(terms, linear), priority


def _transform(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix @ columns`, written over `columns`."""
    for rows in _blocks(columns.shape[1]):
        columns[: len(matrix), rows] = matrix @ columns[:, rows]
    return columns[: len(matrix)]


def _blocks(n_rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, n_rows, _BLOCK_ROWS)]
