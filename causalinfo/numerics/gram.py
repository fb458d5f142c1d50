"""The inner products of lagged columns, from which every linear fit and test follows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from causalinfo.core.design import Design, Selection
from causalinfo.core.query import Column, Columns
from causalinfo.execution.memory import require_memory

# Inner products square the condition number. Past this one, they would keep fewer than six digits.
_WORST_CONDITION = 1e5
# Each column gets this much noise of its own, so that exactly dependent columns need no special case.
_NOISE = 1e-15
_WIDTH_FOR_SHIFTING = 100


class Table(Protocol):
    """What a Gram matrix is made from: a Design, or one with further regressors."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_means(self) -> float: ...

    def columns(self, columns: Sequence[Column], rows: Selection = ...) -> np.ndarray: ...

    def chunks(self, width: int) -> Iterator[Selection]: ...

    def require_rows(self, needed: int, purpose: str) -> None: ...


class Gram:
    """The centred inner products of some columns. The table is read in chunks, and never held whole."""

    def __init__(self, table: Table, columns: Iterable[Column]) -> None:
        self.table, self.columns = table, tuple(columns)
        self.position = {column: i for i, column in enumerate(self.columns)}
        require_gram_memory(len(self.columns))
        products, sums = _moments(table, self.columns)
        self.means = sums / table.n_rows
        self.matrix = products - np.outer(sums, self.means)

    def positions(self, columns: Iterable[Column]) -> list[int]:
        return [self.position[column] for column in columns]

    def centred(self, columns: Sequence[Column], rows: Selection = slice(None)) -> np.ndarray:
        """(row, column): the table's values less their means."""
        values = self.table.columns(columns, rows)
        values -= self.means[self.positions(columns)]
        return values

    def root(self, columns: Iterable[Column]) -> np.ndarray:
        """The upper triangle R of the QR factorisation of these columns, in this order."""
        index = self.positions(columns)
        root, failed = lapack.dpotrf(
            self.matrix.take(index, 0).take(index, 1).T, clean=True, overwrite_a=True
        )
        if failed or lapack.dtrcon(root)[0] * _WORST_CONDITION < 1:
            return self._accurate_root(index)
        return root

    def roots(self, index: np.ndarray) -> np.ndarray:
        """`root` for many small sets at once; `index` holds positions, with axes (set, member)."""
        with suppress(np.linalg.LinAlgError):
            roots = np.linalg.cholesky(self.matrix[index[:, :, None], index[:, None, :]], upper=True)
            condition = np.abs(np.linalg.inv(roots)).max(axis=(1, 2)) * np.sqrt(self.table.n_rows)
            for poor in np.flatnonzero(condition > _WORST_CONDITION):
                roots[poor] = self._accurate_root(index[poor])
            return roots
        return np.array([self.root(self.columns[i] for i in members) for members in index])

    def _accurate_root(self, index: Sequence[int] | np.ndarray) -> np.ndarray:
        root = np.linalg.qr(self._whole_root[: max(index) + 1, index], mode="r")
        return root * np.copysign(1, np.diag(root))[:, None]

    @cached_property
    def _whole_root(self) -> np.ndarray:
        """A second pass that rotates the rows into a triangle, and so forms no inner products."""
        width = len(self.columns)
        root = np.eye(width, order="F") * _NOISE * np.sqrt(self.table.n_rows)
        for rows in self.table.chunks(width):
            block = self.centred(self.columns, rows)
            root = lapack.dtpqrt(0, min(width, 32), root, block, overwrite_a=True, overwrite_b=True)[0]
        return root


def require_gram_memory(width: int) -> None:
    require_memory(80 * width**2, f"A linear fit on {width:,} columns", "Use fewer lags or channels.")


def by_lag(channels: Iterable[int], lags: Iterable[int]) -> Columns:
    """Each channel at each lag, lag by lag."""
    channels = tuple(channels)
    return tuple((channel, lag) for lag in lags for channel in channels)


def invert_triangle(root: np.ndarray) -> np.ndarray:
    return lapack.dtrtri(root)[0] if root.size else root


def duals_of(root: np.ndarray, index: np.ndarray) -> np.ndarray:
    """(block, coordinate, dual): for each block of columns, an orthonormal basis of what is orthogonal to the rest.

    The lags of a filtered channel are nearly collinear, so the solve is for orthonormal mixtures of them.
    """
    (n_blocks, width), size = index.shape, len(root)
    duals = np.zeros((n_blocks, size, width))
    if not width:
        return duals
    duals[np.arange(n_blocks)[:, None], index] = (
        np.asarray(np.linalg.qr(root.T[index].mT, mode="r")).mT if width > 1 else 1
    )
    solved = lapack.dtrtrs(root, duals.mT.reshape(-1, size).T, trans=1)[0].T.reshape(n_blocks, width, size).mT
    return np.linalg.qr(solved).Q if width > 1 else solved / np.linalg.norm(solved, axis=1, keepdims=True)


def _moments(table: Table, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(table, Design) and len(columns) >= _WIDTH_FOR_SHIFTING:
        channels, depth = sorted({channel for channel, _ in columns}), max(lag for _, lag in columns)
        grid = by_lag(channels, range(depth + 1))
        shifting_cost = 2 * len(grid) * (len(channels) * table.n_rows + len(grid) * len(table.segments))
        if len(grid) < 2 * len(columns) and shifting_cost < len(columns) ** 2 * table.n_rows / 2:
            products, sums = _moments_by_shifting(table, grid, len(channels))
            position = {column: i for i, column in enumerate(grid)}
            index = [position[column] for column in columns]
            return products[np.ix_(index, index)], sums[index]
    return _leading_moments(table, columns, len(columns))


def _leading_moments(table: Table, columns: Columns, leading: int) -> tuple[np.ndarray, np.ndarray]:
    """The products of the first few columns with all of them, and the sums of all."""
    products, sums = np.zeros((leading, len(columns))), np.zeros(len(columns))
    for rows in table.chunks(len(columns)):
        block = table.columns(columns, rows)
        products += block[:, :leading].T @ block
        sums += np.ones(len(block)) @ block
    return products, sums


def _present_moments(design: Design, grid: Columns, step: int) -> tuple[np.ndarray, np.ndarray]:
    """`_leading_moments` for the grid's first lag. One run of rows in all the channels needs no copies."""
    if len(design.segments) > 2 or step < design.series.n_channels:
        return _leading_moments(design, grid, step)
    first, stop, ones = design.rows[0], design.rows[-1] + 1, np.ones(design.n_rows)
    lags = [design.values[first - lag : stop - lag] for lag in range(len(grid) // step)]
    return np.hstack([lags[0].T @ each for each in lags]), np.concatenate([ones @ each for each in lags])


def _moments_by_shifting(design: Design, grid: Columns, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Lagging two columns by one more changes their product only at the two ends of each run of rows."""
    products = np.zeros((len(grid), len(grid)))
    products[:step], sums = _present_moments(design, grid, step)
    firsts, lasts = design.subset(design.segments[:-1]), design.subset(design.segments[1:] - 1)
    change = _leading_moments(firsts, grid[step:], len(grid) - step)[0]
    change -= _leading_moments(lasts, grid[:-step], len(grid) - step)[0]
    for start in range(step, len(grid), step):
        before = slice(start - step, start)
        products[start : start + step, start:] = products[before, start - step : -step]
        products[start : start + step, start:] += change[before, start - step :]
    return np.triu(products) + np.triu(products, 1).T, sums
