"""Confidence intervals for log variance ratios, which are skewed and cannot fall below zero."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import chdtr, chndtrinc, ndtr, stdtrit

from causalinfo.core.query import Columns
from causalinfo.data.errors import DataError
from causalinfo.var.gram import Gram, invert_triangle

_NEARLY_NORMAL = 1e6


def index_interval(
    gram: Gram, columns: Columns, index: Callable[[np.ndarray], float], n_tested: int, level: float
) -> tuple[float, float]:
    """For an `index` of the columns' root that is zero when `n_tested` coefficients are.

    The estimate is taken as a scaled noncentral χ². Its scale comes from the jackknife over blocks of time,
    so it holds for dependent rows and changing variance.
    """
    root = gram.root(columns)
    value = index(root)
    if not 0 < value < np.inf:
        return value, value
    rests = [index(rest) for rest in _roots_without_each_block(gram, columns, root)]
    variance = (len(rests) - 1) * np.var(rests)
    # The jackknife counts the quadratic term twice: variance = 4 scale × value + 2 n_tested × scale².
    scale = variance / (2 * value + np.sqrt(4 * value**2 + 2 * n_tested * variance))
    reach = stdtrit(len(rests) - 1, (1 + level) / 2)
    low, high = (scale * _noncentrality(value / scale, n_tested, z) for z in (reach, -reach))
    return float(low), float(max(high, value))


def _noncentrality(statistic: float, df: int, z: float) -> float:
    """The one that puts `statistic` at the quantile where a standard normal has `z`."""
    if statistic > _NEARLY_NORMAL:
        return statistic - df - 2 * z * np.sqrt(statistic)
    return float(chndtrinc(statistic, df, ndtr(z))) if chdtr(df, statistic) > ndtr(z) else 0.0


def _roots_without_each_block(gram: Gram, columns: Columns, root: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks are taken away in orthonormal coordinates, where that loses no accuracy."""
    n_rows, whitening = gram.table.n_rows, invert_triangle(root)
    blocks = np.array_split(np.arange(n_rows), min(int(np.clip(np.sqrt(n_rows), 12, 50)), n_rows))
    if n_rows < (needed := len(columns) + len(blocks[0]) + 2):
        raise DataError(f"Too few rows: an interval needs {needed}, and the data has {n_rows}.")
    for rows in blocks:
        block = gram.centred(columns, rows) @ whitening
        total = block.sum(axis=0)
        rest = np.eye(len(root)) - block.T @ block - np.outer(total, total) / (n_rows - len(rows))
        yield np.linalg.cholesky(rest + 1e-9 * np.eye(len(root)), upper=True) @ root
