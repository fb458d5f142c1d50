"""Confidence intervals for log variance ratios, which are skewed and cannot fall below zero."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.special import chdtr, chndtrinc, ndtr, stdtrit

from causalinfo.core.design import Design
from causalinfo.core.query import Columns
from causalinfo.inference.jackknife import row_groups
from causalinfo.numerics.gram import Gram, invert_triangle

_NEARLY_NORMAL = 1e6


def index_interval(
    design: Design,
    gram: Gram,
    columns: Columns,
    index: Callable[[np.ndarray], float],
    n_tested: int,
    level: float,
) -> tuple[float, float]:
    """For an `index` of the columns' root that is zero when `n_tested` coefficients are."""
    root = gram.root(columns)
    rests = map(index, _roots_without_each_group(design, gram, columns, root))
    return jackknife_interval(index(root), rests, n_tested, level)


def jackknife_interval(
    value: float, without_each_group: Iterable[float], n_tested: int, level: float
) -> tuple[float, float]:
    """The estimate is taken as a scaled noncentral χ².

    Its scale comes from the jackknife over trials or time, so it holds for dependent rows and changing variance.
    """
    if not 0 < value < np.inf:
        return value, value
    rests = list(without_each_group)
    variance = (len(rests) - 1) * np.var(rests)
    # The jackknife counts the quadratic term twice: variance = 4 scale × value + 2 n_tested × scale².
    scale = variance / (2 * value + np.sqrt(4 * value**2 + 2 * n_tested * variance))
    reach = stdtrit(len(rests) - 1, (1 + level) / 2)
    # An unusually small statistic would leave an empty interval.
    seen = max(value / scale, n_tested)
    low, high = (scale * _noncentrality(seen, n_tested, z) for z in (reach, -reach))
    return float(low), float(max(high, value))


def _noncentrality(statistic: float, df: int, z: float) -> float:
    """The one that puts `statistic` at the quantile where a standard normal has `z`."""
    if statistic > _NEARLY_NORMAL:
        return statistic - df - 2 * z * np.sqrt(statistic)
    return float(chndtrinc(statistic, df, ndtr(z))) if chdtr(df, statistic) > ndtr(z) else 0.0


def _roots_without_each_group(
    design: Design, gram: Gram, columns: Columns, root: np.ndarray
) -> Iterator[np.ndarray]:
    """Rows are taken away in orthonormal coordinates, where that loses no accuracy."""
    groups = row_groups(design, int(np.clip(np.sqrt(design.n_rows), 12, 50)))
    design.require_rows(
        int(np.ceil(len(columns) + design.n_means + np.bincount(groups).max())), "an interval"
    )
    whitening, identity = invert_triangle(root), np.eye(len(root))
    for group in range(groups.max() + 1):
        block = gram.centred(columns, np.flatnonzero(groups == group)) @ whitening
        total = block.sum(axis=0)
        rest = identity - block.T @ block - np.outer(total, total) / (design.n_rows - len(block))
        sizes, axes = np.linalg.eigh(rest)  # a group that holds an outlier can leave next to nothing
        yield np.linalg.qr(np.sqrt(np.maximum(sizes, 1e-12))[:, None] * axes.T, mode="r") @ root
