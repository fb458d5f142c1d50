"""Deviances of a table whose source has been replaced by surrogates."""

from collections.abc import Iterable

import numpy as np

from causalinfo.compiling import compiled
from causalinfo.estimators.discrete.states import States
from causalinfo.estimators.discrete.table import Table, sum_of_n_log_n


def is_small(table: Table, n_sources: int) -> bool:
    """Whether a count for every possible cell takes no more room than the rows."""
    return n_sources * len(table.targets) <= table.n_rows


def with_other_sources(table: Table, pool: np.ndarray, orders: Iterable[np.ndarray]) -> np.ndarray:
    """(draw,): the deviance with the source states `pool[order]`, for each order."""
    n_sources, targets = int(pool.max()) + 1, table.targets.of_cell[table.cell_of_row]
    if not is_small(table, n_sources):
        target = States(targets, len(table.targets))
        given = States(table.strata.of_cell[table.cell_of_row], len(table.strata))
        return np.array([Table(States(pool[order], n_sources), target, given).deviance for order in orders])
    offsets, pool = (targets * n_sources).astype(np.uint32), pool.astype(np.uint32)
    strata = table.stratum_of(table.targets)
    sums = np.array([_counted_sum(offsets, pool, order, strata, n_sources) for order in orders])
    return 2 * (sums + sum_of_n_log_n(table.strata.counts) - sum_of_n_log_n(table.targets.counts))


@compiled()
def _counted_sum(
    offsets: np.ndarray, pool: np.ndarray, order: np.ndarray, strata: np.ndarray, n_sources: int
) -> float:
    """The sum of n log n over the cells, less that over the source states of each stratum."""
    cells, margins = np.zeros(len(strata) * n_sources, np.int64), np.zeros((strata.max() + 1, n_sources))
    for row in range(len(order)):
        cells[offsets[row] + pool[np.uint32(order[row])]] += 1
    total = 0.0
    for cell in np.flatnonzero(cells):
        total += cells[cell] * np.log(cells[cell])
        margins[strata[cell // n_sources], cell % n_sources] += cells[cell]
    for count in margins.flat:
        total -= count * np.log(max(count, 1))
    return total
