"""Deviances of a table whose target has been moved within each stratum."""

from functools import cached_property

import numpy as np
from scipy.special import xlogy

from causalinfo.compiling import compiled
from causalinfo.estimators.discrete.table import Margin, Table, sum_of_n_log_n

_ROWS_PER_CELL_TO_DRAW_COUNTS = 30
_CELLS_AT_ONCE = 2**20


class Shuffles:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._is_free = table.shapes.min(axis=0) > 1  # elsewhere, moving the target changes nothing
        self._edges = np.concatenate(([0], np.cumsum(table.strata.counts[self._is_free])))
        self._fixed = sum_of_n_log_n(table.counts[~self._is_free[table.strata.of_cell]])

    @cached_property
    def _cells(self) -> np.ndarray:
        """The cell of each row of a free stratum: stratum by stratum, and in order of time within each."""
        starts = np.full(len(self._is_free), -1)
        starts[self._is_free] = self._edges[:-1]
        return _sorted_by_group(self.table.cell_of_row, self.table.strata.of_cell, starts, self._edges[-1])

    @cached_property
    def _by_source(self) -> tuple[np.ndarray, np.ndarray]:
        """Positions in `_cells`, source state by source state, and the edges between those."""
        sources = self.table.sources.of_cell[self._cells]
        counts = np.bincount(sources, minlength=1)
        edges = np.concatenate(([0], np.cumsum(counts)))
        return _sorted_by_group(np.arange(len(sources)), sources, edges[:-1].copy(), len(sources)), np.unique(
            edges
        )

    def permuted(self, rng: np.random.Generator, n_draws: int) -> np.ndarray:
        n_cells = self._is_free.sum() * self.table.shapes[:, self._is_free].max(axis=1, initial=1).prod()
        if not 0 < n_cells * _ROWS_PER_CELL_TO_DRAW_COUNTS < self._edges[-1]:
            return self._moved(rng, n_draws)
        batches = np.array_split(np.arange(n_draws), 1 + n_draws * n_cells // _CELLS_AT_ONCE)
        margins = self._padded(self.table.sources), self._padded(self.table.targets)
        sums = np.concatenate([_drawn_counts(*margins, rng, len(batch)) for batch in batches])
        return self.table.deviance_from(sums + self._fixed)

    def _padded(self, margin: Margin) -> np.ndarray:
        """(state, free stratum): the counts."""
        stratum = self.table.stratum_of(margin)
        order = np.flatnonzero(self._is_free[stratum])
        order = order[np.argsort(stratum[order], kind="stable")]
        _, firsts, free = np.unique(stratum[order], return_index=True, return_inverse=True)
        rank = np.arange(len(order)) - firsts[free]
        padded = np.zeros((rank.max() + 1, len(firsts)), dtype=np.int64)
        padded[rank, free] = margin.counts[order]
        return padded

    def _moved(self, rng: np.random.Generator, n_draws: int) -> np.ndarray:
        targets = self.table.targets.of_cell[self._cells].astype(np.uint32)
        sums = _moved_sums(targets, self._edges, *self._by_source, rng, n_draws)
        return self.table.deviance_from(sums + self._fixed)


def _drawn_counts(
    sources: np.ndarray, targets: np.ndarray, rng: np.random.Generator, n_draws: int
) -> np.ndarray:
    """Draws the permuted tables cell by cell, in a time that does not grow with the rows (Patefield, 1981)."""
    unplaced = np.repeat(targets[:, None], n_draws, axis=1)
    sums = np.zeros(n_draws)
    for source in sources[:-1]:
        wanted, others = np.tile(source, (n_draws, 1)), unplaced.sum(axis=0)
        for target in unplaced:
            others -= target
            drawn = rng.hypergeometric(target, others, wanted) if others.any() else wanted.copy()
            target -= drawn
            wanted -= drawn
            sums += xlogy(drawn, drawn).sum(axis=1)
    return sums + xlogy(unplaced, unplaced).sum(axis=(0, 2))


@compiled()
def _sorted_by_group(items: np.ndarray, group_of: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """A counting sort that leaves out the groups that start at −1. Overwrites `starts`."""
    ordered = np.empty(size, np.uint32)
    for item in items:
        group = group_of[item]
        if starts[group] >= 0:
            ordered[starts[group]] = item
            starts[group] += 1
    return ordered


@compiled()
def _moved_sums(
    targets: np.ndarray,
    edges: np.ndarray,
    by_source: np.ndarray,
    source_edges: np.ndarray,
    rng: np.random.Generator,
    n_draws: int,
) -> np.ndarray:
    """(draw,): the sum of n log n over the cells."""
    sums, moved = np.zeros(n_draws), targets.copy()
    if not len(targets):
        return sums
    n = np.arange(np.diff(source_edges).max() + 1)
    n_log_n, counts = n * np.log(np.maximum(n, 1)), np.zeros(targets.max() + 1, np.uint32)
    for draw in range(n_draws):
        for stratum in range(len(edges) - 1):
            _permute(moved[edges[stratum] : edges[stratum + 1]], rng)
        for source in range(len(source_edges) - 1):
            rows = by_source[source_edges[source] : source_edges[source + 1]]
            for row in rows:
                counts[moved[row]] += 1
            left = len(rows)
            for row in rows:
                count, counts[moved[row]] = counts[moved[row]], 0
                sums[draw] += n_log_n[count]
                left -= count
                if left == 0:
                    break
    return sums


@compiled(inline="always")
def _permute(values: np.ndarray, rng: np.random.Generator) -> None:
    for i in range(1, len(values)):
        j = np.uint64(rng.random() * (i + 1))
        values[i], values[j] = values[j], values[i]
