"""The table's exact mean and its samplers, against enumeration."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from causalinfo.estimators.discrete import shuffles
from causalinfo.estimators.discrete.shuffles import Shuffles
from causalinfo.estimators.discrete.states import States
from causalinfo.estimators.discrete.surrogates import with_other_sources
from causalinfo.estimators.discrete.table import Table

GIVEN = np.array([0, 1, 0, 1, 0, 1, 0, 1, 0, 2, 2])
SOURCE = np.array([0, 1, 1, 0, 2, 1, 0, 0, 1, 2, 2])
TARGET = np.array([0, 0, 1, 1, 2, 0, 0, 1, 0, 0, 1])


def table(source=SOURCE, target=TARGET, given=GIVEN):
    return Table(*(States(each, int(each.max()) + 1) for each in (source, target, given)))


def every_deviance(moves):
    strata = [np.flatnonzero(np.equal(GIVEN, stratum)) for stratum in (0, 1)]
    deviances = []
    for orders in product(*map(moves, strata)):
        target = TARGET.copy()
        target[np.concatenate(strata)] = TARGET[np.concatenate(orders)]
        deviances.append(table(target=target).deviance)
    return np.array(deviances)


def assert_same_distribution(drawn, every):
    values, counts = np.unique(every.round(6), return_counts=True)
    seen = (np.abs(drawn[:, None] - values) < 1e-5).sum(axis=0)
    assert seen.sum() == len(drawn)
    assert stats.chisquare(seen, counts / counts.sum() * len(drawn)).pvalue > 1e-3


def test_the_mean_and_both_permutation_samplers_equal_enumeration(monkeypatch):
    every = every_deviance(permutations)
    assert table().null_mean == pytest.approx(every.mean())
    for rows_per_cell in (1e9, 1e-9):
        monkeypatch.setattr(shuffles, "_ROWS_PER_CELL_TO_DRAW_COUNTS", rows_per_cell)
        assert_same_distribution(Shuffles(table()).permuted(np.random.default_rng(0), 5000), every)


@pytest.mark.parametrize("n_symbols", [3, 12])
def test_surrogate_sources_equal_fresh_tables(n_symbols):
    rng = np.random.default_rng(1)
    source, target, given = rng.integers(n_symbols, size=(3, 200))
    orders = [rng.permutation(200) for _ in range(3)]
    fresh = [table(source[order], target, given).deviance for order in orders]
    np.testing.assert_allclose(with_other_sources(table(source, target, given), source, orders), fresh)
