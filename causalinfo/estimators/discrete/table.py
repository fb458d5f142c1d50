"""The table of source by target within each conditioning state. Only the cells that occur are held."""

from functools import cached_property

import numpy as np

from causalinfo.compiling import compiled
from causalinfo.estimators.discrete.states import States

_SMALL_CELL = 5
_SHARE_OF_SMALL_CELLS = 0.2
_TOLERATED_SHIFT = 0.05  # of the deviance's mean from its degrees of freedom, in standard deviations


class Margin:
    """Groups of cells: those of one stratum, or of one source or target state in one stratum."""

    def __init__(self, states_of_cells: States, counts: np.ndarray) -> None:
        tally = states_of_cells.tally()
        self.of_cell, self.first_cell = tally.states.codes, tally.firsts
        self.counts = np.bincount(self.of_cell, counts).astype(np.int64)

    def __len__(self) -> int:
        return len(self.counts)


class Table:
    """A stratum is a state of the conditioning columns."""

    def __init__(self, source: States, target: States, given: States) -> None:
        cells = given.join(source).join(target).tally()
        self.cell_of_row, self.counts, self.n_rows = cells.states.codes, cells.counts, len(given.codes)
        given = given.take(cells.firsts)
        self.strata = Margin(given, self.counts)
        self.source_states = source.take(cells.firsts).tally().states  # (cell,)
        self.sources = Margin(given.join(self.source_states), self.counts)
        self.target_states = target.take(cells.firsts).tally().states
        self.targets = Margin(given.join(self.target_states), self.counts)

    def stratum_of(self, margin: Margin) -> np.ndarray:
        return self.strata.of_cell[margin.first_cell]

    @cached_property
    def log_ratios(self) -> np.ndarray:
        """(cell,): log p(target | source, given) − log p(target | given)."""
        stratum, source, target = (m.counts[m.of_cell] for m in (self.strata, self.sources, self.targets))
        return np.log(self.counts * stratum / (source * target))

    @cached_property
    def deviance(self) -> float:
        """The G statistic."""
        return max(float(2 * self.counts @ self.log_ratios), 0.0)

    @cached_property
    def shapes(self) -> np.ndarray:
        """(2, stratum): how many source states and target states occur in each."""
        return np.array([np.bincount(self.stratum_of(margin)) for margin in (self.sources, self.targets)])

    @cached_property
    def df(self) -> int:
        return int((self.shapes - 1).prod(axis=0).sum())

    @property
    def miller_madow(self) -> int:
        """The first-order bias of the deviance."""
        return len(self.counts) - len(self.sources) - len(self.targets) + len(self.strata)

    def deviance_from(self, cell_sum: np.ndarray) -> np.ndarray:
        """The deviance of a table with these margins, from the sum of n log n over its cells."""
        strata, sources, targets = (
            sum_of_n_log_n(m.counts) for m in (self.strata, self.sources, self.targets)
        )
        return 2 * (cell_sum + strata - sources - targets)

    @cached_property
    def _chance(self) -> tuple[float, int]:
        margins = [self._by_stratum(margin) for margin in (self.sources, self.targets)]
        return _expectations(self.strata.counts, *margins)

    def _by_stratum(self, margin: Margin) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each stratum's distinct counts: where they start, the counts, and how often each occurs."""
        keys, repeats = np.unique(
            self.stratum_of(margin) * (self.n_rows + 1) + margin.counts, return_counts=True
        )
        stratum, counts = np.divmod(keys, self.n_rows + 1)
        return np.searchsorted(stratum, np.arange(len(self.strata) + 1)), counts, repeats

    @property
    def null_mean(self) -> float:
        """The exact mean of the deviance over all permutations of the target within the strata."""
        return max(float(self.deviance_from(np.asarray(self._chance[0]))), 0.0) if self.df else 0.0

    @property
    def supports_chi_squared(self) -> bool:
        """Cochran's rule, and the mean of the deviance where χ² puts it."""
        n_cells = self.shapes.prod(axis=0)[self.shapes.min(axis=0) > 1].sum()
        close = abs(self.null_mean - self.df) <= _TOLERATED_SHIFT * np.sqrt(2 * self.df)
        return bool(close and self._chance[1] <= _SHARE_OF_SMALL_CELLS * n_cells)


def sum_of_n_log_n(counts: np.ndarray) -> float:
    return float(counts @ np.log(counts))


@compiled()
def _expectations(totals: np.ndarray, sources: tuple, targets: tuple) -> tuple[float, int]:
    """Under independence: the mean of the sum of n log n over the cells, and how many free cells are small."""
    mean, small = 0.0, 0
    for stratum, total in enumerate(totals):
        for i in range(sources[0][stratum], sources[0][stratum + 1]):
            for j in range(targets[0][stratum], targets[0][stratum + 1]):
                a, b, repeats = sources[1][i], targets[1][j], sources[2][i] * targets[2][j]
                mean += repeats * _hypergeometric_n_log_n(total, a, b)
                small += repeats * (max(a, b) < total and a * b < _SMALL_CELL * total)
    return mean, small


@compiled()
def _hypergeometric_n_log_n(total: int, a: int, b: int) -> float:
    """Sums outwards from the mode, with each probability taken from the one before."""
    mode, rest = (a + 1) * (b + 1) // (total + 2), total - a - b
    mass, moment = 1.0, mode * np.log(max(mode, 1))
    for direction in (1, -1):
        n, weight = mode, 1.0
        while weight > 1e-16:
            if direction > 0:
                weight *= (a - n) * (b - n) / ((n + 1) * (rest + n + 1))
            else:
                weight *= n * (rest + n) / ((a - n + 1) * (b - n + 1))
            n += direction
            mass += weight
            moment += weight * n * np.log(max(n, 1))
    return moment / mass
