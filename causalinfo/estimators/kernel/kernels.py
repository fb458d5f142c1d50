"""Kernel ridge regression on Nyström features, judged on held-out blocks of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from causalinfo.numerics.smooth.basis import MAX_CELLS
from causalinfo.numerics.smooth.curves import standardise
from causalinfo.numerics.smooth.ridge import Ridge
from causalinfo.numerics.smooth.spans import by_column, linear_span, remove_in_place, transform_in_place
from causalinfo.numerics.smooth.structure import Structure

MAX_CENTRES = 300
TUNING_ROWS = 4000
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


def kernel_residuals(
    target: np.ndarray, predictors: np.ndarray, kernels: Sequence[Similarity], n_centres: int | None = None
) -> np.ndarray:
    """(row,): held-out errors of a linear function plus one from the best of the kernels' spaces."""
    response, columns = by_column(target), by_column(predictors)
    linear = linear_span(columns)
    if len(linear) == 1:
        return Ridge(linear, linear[:0]).block_residuals(response[0])
    points = _in_metric(standardise(columns), response)
    if response.size > 2 * TUNING_ROWS and len(kernels) > 1:
        rows = _spread(response.size, TUNING_ROWS)
        few = linear_span(by_column(predictors[rows]))
        kernels = [_best_fit(response[:, rows], few, points[:, rows], kernels, n_centres)[0]]
    return _best_fit(response, linear, points, kernels, n_centres)[1].block_residuals(response[0])


def _in_metric(columns: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Scaled to a total variance near 1, most of it in the columns that act nonlinearly."""
    structure = Structure(response, columns, derive=False)
    evidence = np.square(np.maximum(structure.curve_weights, structure.pair_weights.max(axis=1) - 0.5))
    weights = evidence / (evidence + 16)
    return columns * (weights / np.linalg.norm(weights))[:, None]


def _best_fit(
    response: np.ndarray,
    linear: np.ndarray,
    points: np.ndarray,
    kernels: Sequence[Similarity],
    n_centres: int | None,
) -> tuple[Similarity, Ridge]:
    """The kernel with the least leave-one-out error."""
    fits = (
        (each, Ridge(linear, remove_in_place(_features(points, each, n_centres), linear))) for each in kernels
    )
    if len(kernels) == 1:
        return next(fits)
    return min(fits, key=lambda fit: float(np.square(fit[1].loo_residuals(response)).sum()))


def _features(points: np.ndarray, kernel: Similarity, n_centres: int | None) -> np.ndarray:
    """(feature, row), whose inner products approximate the kernel."""
    n_rows = points.shape[1]
    centres = points[:, _spread(n_rows, n_centres or default_centres(n_rows))]
    among = kernel(centres, centres)
    among[np.diag_indices_from(among)] *= 1 + 1e-9
    whitening = linalg.lapack.dtrtri(np.linalg.cholesky(among), lower=True)[0]
    return transform_in_place(whitening, kernel(centres, points))


def default_centres(n_rows: int) -> int:
    return int(min(3.5 * np.sqrt(n_rows), MAX_CENTRES, max(MAX_CELLS / n_rows, 32)))


def _spread(n_rows: int, count: int) -> np.ndarray:
    """About `count` rows, evenly spread but in step with no period of the data."""
    if count >= n_rows:
        return np.arange(n_rows)
    return np.unique((np.arange(count) * _GOLDEN % 1 * n_rows).astype(int))
