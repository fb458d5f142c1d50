"""Ridge regression with a penalty for each group of terms, chosen on held-out folds.

Arrays are (term, row), and the rows are ordered so that each fold is one slice.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

N_FOLDS = 5
STRETCH_ROWS = 100
PENALTIES = 10.0 ** np.arange(0, -10, -1)  # relative to a group's total sum of squares
_CLEARLY_WORSE = 10  # in rows' worth of error


class Folds(NamedTuple):
    """`order` lists the rows fold by fold, and `slices` cut that list."""

    order: np.ndarray
    slices: list[slice]


def time_folds(n_rows: int) -> Folds:
    """Stretches of time, so that a held-out row's neighbours do not give it away.

    A long recording gives each fold many, or a passing state such as a stuck sensor would be held out whole.
    """
    n_stretches = N_FOLDS * -(-n_rows // (N_FOLDS * STRETCH_ROWS))
    fold = np.arange(n_rows) * n_stretches // n_rows % N_FOLDS
    edges = np.cumsum([0, *np.unique(fold, return_counts=True)[1]])
    return Folds(np.argsort(fold, kind="stable"), [slice(*pair) for pair in pairwise(edges)])


def even_slices(n_rows: int) -> list[slice]:
    """The folds of an evenly spread sample of such rows."""
    return [slice(*pair) for pair in pairwise(np.arange(N_FOLDS + 1) * n_rows // N_FOLDS)]


class Solution(NamedTuple):
    coefficients: np.ndarray  # (fold, term), each fitted without that fold
    errors: np.ndarray  # (fold,): the weighted sums of squared held-out errors
    penalties: np.ndarray  # (term,), infinite for a term that was left out


class FoldedRidge:
    """The first group is free. Each later one joins, at its best penalty, if it clearly lowers the error."""

    def __init__(
        self, groups: Sequence[np.ndarray], folds: Sequence[slice], weights: np.ndarray | None = None
    ) -> None:
        self._terms, self._folds = np.concatenate(groups), folds
        self._edges = np.cumsum([len(group) for group in groups])
        self._weights = np.ones(self._terms.shape[1]) if weights is None else weights
        roots = np.sqrt(self._weights).astype(self._terms.dtype)
        weighted = (self._terms[:, fold] * roots[fold] for fold in folds)
        self._grams = np.array([each @ each.T for each in weighted], dtype=float)
        self._rest = self._grams.sum(axis=0) - self._grams
        self._squares = np.einsum("kii->i", self._grams)

    def solve(self, response: np.ndarray) -> Solution:
        weighted = self._weights * response
        sums = np.array(
            [self._terms[:, f] @ weighted[f].astype(self._terms.dtype) for f in self._folds], float
        )
        totals = np.array([weighted[fold] @ response[fold] for fold in self._folds])
        least = 10 * np.finfo(self._terms.dtype).eps * self._squares + 1e-300  # covers rounding in the sums
        free = np.arange(len(least)) < self._edges[0]
        best = self._solved(sums, totals, np.where(free, 10 * least, np.inf))
        for start, stop in pairwise(self._edges):
            without = best
            for penalty in PENALTIES * self._squares[start:stop].sum() if stop > start else ():
                penalties = without.penalties.copy()
                penalties[start:stop] = penalty + least[start:stop]
                found = self._solved(sums, totals, penalties)
                gains = without.errors - found.errors
                if found.errors.sum() < best.errors.sum() and gains.sum() > np.linalg.norm(gains):
                    best = found
                if not found.errors.sum() < best.errors.sum() * (1 + _CLEARLY_WORSE / len(response)):
                    break
        return best

    def held_out(self, solution: Solution) -> np.ndarray:
        """(row,): each row's prediction by the fit that did not see its fold."""
        coefficients = solution.coefficients.astype(self._terms.dtype)
        parts = [each @ self._terms[:, fold] for each, fold in zip(coefficients, self._folds, strict=True)]
        return np.concatenate(parts, dtype=float)

    def _solved(self, sums: np.ndarray, totals: np.ndarray, penalties: np.ndarray) -> Solution:
        kept = np.flatnonzero(np.isfinite(penalties))
        coefficients, others = np.zeros_like(sums), sums.sum(axis=0) - sums
        for fold, rest in enumerate(self._rest):
            normal = rest[kept][:, kept]
            normal[np.diag_indices_from(normal)] += penalties[kept]
            _, solved, failed = lapack.dposv(normal, others[fold, kept], overwrite_a=True, lower=True)
            coefficients[fold, kept] = 0 if failed else solved
        fitted = (self._grams @ coefficients[:, :, None])[:, :, 0]
        return Solution(coefficients, totals + np.sum(coefficients * (fitted - 2 * sums), axis=1), penalties)
