"""Deviances of a table whose source has been replaced by surrogates."""

import numba
import numpy as np

from causalinfo.symbols.states import States
from causalinfo.symbols.table import Table, sum_of_n_log_n


def with_other_sources(table: Table, pool: np.ndarray, index: np.ndarray) -> np.ndarray:
    """(draw,): the deviance with the source states `pool[index[draw]]`."""
    n_sources, targets = int(pool.max()) + 1, table.targets.of_cell[table.cell_of_row]
    if n_sources * len(table.targets) > table.n_rows:
        target, given = States(targets, len(table.targets)), table.strata.of_cell[table.cell_of_row]
        sources = (States(pool[rows], n_sources) for rows in index)
        return np.array(
            [Table(source, target, States(given, len(table.strata))).deviance for source in sources]
        )
    strata = table.stratum_of(table.targets)
    sums = _counted_sums(
        (targets * n_sources).astype(np.uint32), pool.astype(np.uint32), index, strata, n_sources
    )
    return 2 * (sums + sum_of_n_log_n(table.strata.counts) - sum_of_n_log_n(table.targets.counts))


@numba.njit(cache=True, nogil=True)
def _counted_sums(
    offsets: np.ndarray, pool: np.ndarray, index: np.ndarray, strata: np.ndarray, n_sources: int
) -> np.ndarray:
    """(draw,): the sum of n log n over the cells, less that over the source states of each stratum."""
    sums = np.zeros(len(index))
    for draw, rows in enumerate(index):
        cells, margins = np.zeros(len(strata) * n_sources, np.int64), np.zeros((strata.max() + 1, n_sources))
        for row in range(len(rows)):
            cells[offsets[row] + pool[np.uint32(rows[row])]] += 1
        for cell in np.flatnonzero(cells):
            sums[draw] += cells[cell] * np.log(cells[cell])
            margins[strata[cell // n_sources], cell % n_sources] += cells[cell]
        for count in margins.flat:
            sums[draw] -= count * np.log(max(count, 1))
    return sums
