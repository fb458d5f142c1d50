"""Kernel ridge regression on Nyström features, judged on held-out blocks of time. Arrays are (column, row)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causalinfo.estimators.kernel.ridge import FoldedRidge, even_slices
from causalinfo.numerics.smooth.basis import MAX_CELLS
from causalinfo.numerics.smooth.curves import TINY
from causalinfo.numerics.smooth.spans import by_column
from causalinfo.numerics.smooth.structure import Structure

MAX_CENTRES = 150
TUNING_ROWS = 4000
_BENDS = 5  # a mean χ² that chance gives a column about once in 10,000
_GOLDEN = (np.sqrt(5) - 1) / 2

Similarity = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class GaussianKernel:
    width: float

    def __call__(self, centres: np.ndarray, points: np.ndarray) -> np.ndarray:
        exponent = centres.T @ points
        exponent -= np.square(centres).sum(axis=0)[:, None] / 2
        exponent -= np.square(points).sum(axis=0) / 2
        exponent /= self.width**2
        return np.exp(np.clip(exponent, -60, 0, out=exponent), out=exponent)  # subnormals are slow


@dataclass(frozen=True)
class PolynomialKernel:
    degree: int

    def __call__(self, centres: np.ndarray, points: np.ndarray) -> np.ndarray:
        return (1 + centres.T @ points) ** self.degree


class LinearTerms:
    """A map to the constant and to whitened columns, less any that depend on the others."""

    def __init__(self, columns: np.ndarray, least: float = 1e-12) -> None:
        self._mean = columns.mean(axis=1, keepdims=True)
        triangle = np.linalg.qr((columns - self._mean).T, mode="r")
        _, lengths, axes = np.linalg.svd(triangle, full_matrices=False)
        kept = lengths > least * np.sqrt(columns.shape[1])
        self._whitening = axes[kept] * (np.sqrt(columns.shape[1]) / lengths[kept, None])

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return np.concatenate([np.ones((1, columns.shape[1])), self._whitening @ (columns - self._mean)])


class Metric:
    """Scales columns to a total variance near 1, most of it in those that act nonlinearly on a response."""

    def __init__(self, columns: np.ndarray, responses: np.ndarray) -> None:
        self._mean = columns.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.pi / 2) * np.abs(columns - self._mean).mean(axis=1, keepdims=True) + TINY
        structure = Structure(by_column(responses.T), (columns - self._mean) / spread, derive=False)
        evidence = np.square(np.maximum(structure.curve_weights, structure.pair_weights.max(axis=1) - 0.5))
        self.bends = evidence > _BENDS
        weights = 1 - 16 / (16 + np.maximum(evidence - 2, 0.1))
        self._factors = (weights / np.linalg.norm(weights))[:, None] / spread

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return ((columns - self._mean) * self._factors).astype(columns.dtype)


class KernelTerms:
    """A map to terms whose inner products approximate the kernel (Nyström's method).

    With `n_new`, it leaves out what is a function of all but the last so many columns, which an earlier fit has
    had its chance to find. That needs a kernel that is a product over columns, as the Gaussian one is.
    """

    def __init__(self, points: np.ndarray, kernel: Similarity, n_centres: int | None, n_new: int = 0) -> None:
        self._n_new = n_new
        n_rows = points.shape[1]
        self._kernel, self._centres = (
            kernel,
            points[:, spread_rows(n_rows, n_centres or default_centres(n_rows))],
        )
        precise = self._centres.astype(float)
        # Pivoting drops the centres that the others already span, which in few dimensions is most of them.
        among = kernel(precise, precise)
        lengths = np.sqrt(among.diagonal())
        tolerance = 1e-5 if points.dtype == np.float32 else 1e-9
        factor, order, rank, _ = lapack.dpstrf(among / np.outer(lengths, lengths), tol=tolerance, lower=True)
        kept = order[:rank] - 1
        self._centres = self._centres[:, kept]
        whitening = np.tril(lapack.dtrtri(factor[:rank, :rank], lower=True)[0]) / lengths[kept]
        self._whitening = whitening.astype(points.dtype)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if not (new := self._n_new):
            return self._whitening @ self._kernel(self._centres, points)
        similar = self._kernel(self._centres[-new:], points[-new:])
        similar -= similar.mean(axis=1, keepdims=True)
        similar *= self._kernel(self._centres[:-new], points[:-new])
        return self._whitening @ similar


class Space(NamedTuple):
    """The kernels to choose from, and how many centres span each."""

    kernels: Sequence[Similarity]
    n_centres: int | None

    def best_kernel(
        self, points: np.ndarray, linear: np.ndarray, response: np.ndarray, n_new: int = 0
    ) -> Similarity:
        """The one with the least held-out error. They get finer, and the search ends where that stops helping."""
        if len(self.kernels) == 1:
            return self.kernels[0]
        errors: list[float] = []
        for kernel in self.kernels:
            ridge = FoldedRidge(
                [linear, self.terms(points, kernel, n_new)(points)], even_slices(len(response))
            )
            errors.append(ridge.solve(response).errors.sum())
            if len(errors) > 2 and errors[-1] >= errors[-2]:
                break
        return self.kernels[int(np.argmin(errors))]

    def terms(self, points: np.ndarray, kernel: Similarity, n_new: int = 0) -> KernelTerms:
        return KernelTerms(points, kernel, self.n_centres, n_new)


class KernelRegression:
    """Least squares on a linear function plus one from a kernel's space. Rows come fold by fold."""

    def __init__(self, target: np.ndarray, columns: np.ndarray, folds: Sequence[slice], space: Space) -> None:
        self._linear = LinearTerms(columns)
        groups = [self._linear(columns)]
        self._curved: tuple[Metric, KernelTerms] | None = None
        if len(groups[0]) > 1:
            metric = Metric(columns, target)
            points, rows = metric(columns), spread_rows(len(target), TUNING_ROWS)
            terms = space.terms(points, space.best_kernel(points[:, rows], groups[0][:, rows], target[rows]))
            self._curved = metric, terms
            groups.append(terms(points))
        ridge = FoldedRidge(groups, folds)
        solution = ridge.solve(target)
        self.held_out, self._coefficients = ridge.held_out(solution), solution.coefficients.mean(axis=0)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """By the mean of the folds' fits. Like scikit-learn's regressors, it takes (row, column)."""
        columns = rows.T
        groups = [self._linear(columns)]
        if self._curved:
            metric, terms = self._curved
            groups.append(terms(metric(columns)))
        return self._coefficients @ np.concatenate(groups)


def default_centres(n_rows: int) -> int:
    return int(min(3.5 * np.sqrt(n_rows), MAX_CENTRES, max(MAX_CELLS / n_rows, 32)))


def spread_rows(n_rows: int, count: int) -> np.ndarray:
    """About `count` rows, evenly spread but in step with no period of the data."""
    if count >= n_rows:
        return np.arange(n_rows)
    return np.unique((np.arange(count) * _GOLDEN % 1 * n_rows).astype(int))
