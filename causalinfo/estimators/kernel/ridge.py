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
PENALTIES = 10.0 ** np.arange(-1.5, -10, -1.25)  # relative to a group's total sum of squares
_SURELY_TRIED = 0.005  # smaller penalties are tried only while the error falls
_LEFT_OUT = 1e20  # a penalty that single precision can hold


class Folds(NamedTuple):
    """`order` lists the rows fold by fold, and `slices` cut that list."""

    order: np.ndarray
    slices: list[slice]


def time_folds(n_rows: int, longest: int = STRETCH_ROWS) -> Folds:
    """Stretches of time, so that a held-out row's neighbours do not give it away.

    A long recording gives each fold many, or a passing state such as a stuck sensor would be held out whole.
    """
    n_stretches = N_FOLDS * -(-n_rows // (N_FOLDS * longest))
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
        self,
        groups: Sequence[np.ndarray],
        folds: Sequence[slice],
        weights: np.ndarray | None = None,
        base: "FoldedRidge | None" = None,
    ) -> None:
        earlier = base._groups if base else []
        self._groups: list[np.ndarray] = [*earlier, *groups]
        self._folds, self._weights, self._dtype = folds, weights, groups[0].dtype
        known = sum(map(len, earlier))
        self._edges = known + np.cumsum([0, *map(len, groups)])
        self._grams = np.empty((len(folds), self._edges[-1], self._edges[-1]), self._dtype)
        for gram, fold in zip(self._grams, folds, strict=True):
            terms = np.concatenate([group[:, fold] for group in self._groups])
            if weights is not None:
                terms *= np.sqrt(weights[fold]).astype(self._dtype)
            gram[known:] = terms[known:] @ terms.T
            gram[:known, known:] = gram[known:, :known].T
        if base:
            self._grams[:, :known, :known] = base._grams
        self._rest = self._grams.sum(axis=0) - self._grams
        self._squares = np.einsum("kii->i", self._grams).astype(float)

    def extended(self, groups: Sequence[np.ndarray]) -> "FoldedRidge":
        """With more groups, of which the first is free again. It is solved from a solution of this one."""
        return FoldedRidge(groups, self._folds, self._weights, self)

    def solve(self, response: np.ndarray, base: Solution | None = None) -> Solution:
        weighted = response if self._weights is None else self._weights * response
        totals = np.array([weighted[fold] @ response[fold] for fold in self._folds])
        weighted = weighted.astype(self._dtype)
        sums = np.array(
            [np.concatenate([g[:, f] @ weighted[f] for g in self._groups]) for f in self._folds], float
        )
        least = 10 * np.finfo(self._dtype).eps * self._squares + 1e-300  # covers rounding in the sums
        penalties = np.full(len(least), np.inf)
        penalties[: self._edges[1]] = least[: self._edges[1]]
        if base:
            penalties[: self._edges[0]] = base.penalties
        best = self._solved(sums, totals, penalties)
        for start, stop in pairwise(self._edges[1:]):
            without, last = best, np.inf
            for share in PENALTIES if stop > start else ():
                penalties = without.penalties.copy()
                penalties[start:stop] = share * self._squares[start:stop].sum() + least[start:stop]
                found = self._solved(sums, totals, penalties)
                gains, error = without.errors - found.errors, found.errors.sum()
                if error < best.errors.sum() and gains.sum() > np.linalg.norm(gains):
                    best = found
                if not error < last * (1 - 1 / len(response)) and share < _SURELY_TRIED:
                    break
                last = error
        return best

    def held_out(self, solution: Solution) -> np.ndarray:
        """(row,): each row's prediction by the fit that did not see its fold."""
        predicted = np.zeros(self._folds[-1].stop)
        parts = np.split(solution.coefficients, np.cumsum([*map(len, self._groups)])[:-1], axis=1)
        for group, coefficients in zip(self._groups, parts, strict=True):
            for each, fold in zip(coefficients, self._folds, strict=True) if coefficients.any() else ():
                predicted[fold] += each @ group[:, fold]
        return predicted

    def predictions(self, response: np.ndarray, base: Solution | None = None) -> np.ndarray:
        return self.held_out(self.solve(response, base))

    def _solved(self, sums: np.ndarray, totals: np.ndarray, penalties: np.ndarray) -> Solution:
        kept = np.isfinite(penalties)
        size = np.flatnonzero(kept)[-1] + 1
        normals = self._rest[:, :size, :size].copy()
        normals.reshape(len(normals), -1)[:, :: size + 1] += np.minimum(penalties[:size], _LEFT_OUT)
        coefficients, others = np.zeros(sums.shape, self._dtype), sums.sum(axis=0) - sums
        solve = lapack.sposv if self._dtype == np.float32 else lapack.dposv
        for fold, normal in enumerate(normals):
            _, solved, failed = solve(normal.T, others[fold, :size], overwrite_a=True, lower=True)
            coefficients[fold, :size] = 0 if failed else solved * kept[:size]
        fitted = (self._grams @ coefficients[:, :, None])[:, :, 0]
        return Solution(coefficients, totals + np.sum(coefficients * (fitted - 2 * sums), axis=1), penalties)
