"""What each surrogate keeps and what it breaks."""

import numpy as np
import pytest

import causalinfo as ci
from causalinfo.core import nulls
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.core.signals import Signals
from causalinfo.inference.innovations import Innovations
from causalinfo.simulate import SYSTEMS

QUERY = Query.of([(0, 1), (0, 2)], [(1, 0)], [(1, 1), (1, 2), (1, 3)])


def design_of(data):
    return Design(Signals(ci.TimeSeries(data), "keep"), 3)


def drawn(null, design, query=QUERY):
    extended, moved = null.surrogate(design, query, np.random.default_rng(0))
    np.testing.assert_array_equal(extended.columns(moved.given), design.columns(query.given))
    return extended.columns(moved.source)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


@pytest.mark.parametrize("null", [nulls.Shift(), nulls.Blocks(), nulls.IAAFT(), nulls.TrialSwap()])
def test_memory_is_kept_and_alignment_is_lost(null):
    design = design_of(SYSTEMS["too_few_lags"].sample(4000, rng=0).reshape(20, 200, 2))
    source = design.columns(QUERY.source)
    pool, index = null.sources(design, QUERY, [np.random.default_rng(0)])
    for surrogate in (drawn(null, design), pool[index[0]]):
        assert correlation(*surrogate.T) == pytest.approx(correlation(*source.T), abs=0.04)
        assert abs(correlation(surrogate[:, 0], source[:, 0])) < 0.3


@pytest.mark.parametrize("null", [nulls.LocalPermutation(), Innovations()])
def test_dependence_on_the_given_block_is_kept(null):
    design = design_of(SYSTEMS["reverse"].sample(2000, rng=0))
    source, driver = design.columns([(0, 1), (1, 2)]).T
    surrogate = drawn(null, design)[:, 0]
    assert correlation(surrogate, driver) == pytest.approx(correlation(source, driver), abs=0.03)
    assert np.mean(surrogate == source) < 0.3


def test_iaaft_keeps_the_values_and_the_cross_spectrum():
    design = design_of(
        np.column_stack([SYSTEMS["reverse"].sample(1024, rng=0), np.cos(np.arange(1024) ** 2)])
    )
    query = Query.of([(0, 0), (1, 1)], [(2, 0)])
    extended, moved = nulls.IAAFT().surrogate(design, query, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(extended.values[:, 3:], 0), np.sort(design.values[:, :2], 0))
    assert correlation(*extended.columns(moved.source).T) > 0.9


def test_trials_are_swapped_whole_and_ragged_ones_keep_their_times():
    trial, time = np.repeat([0, 1, 2, 5], 6), np.tile(np.arange(6), 4)
    order = nulls.TrialSwap().shuffler(trial, time)(np.random.default_rng(1))
    assert np.ptp(trial[order].reshape(4, 6), axis=1).max() == 0
    order = nulls.TrialSwap().shuffler(trial[:-2], time[:-2])(np.random.default_rng(1))
    np.testing.assert_array_equal(np.sort(order), np.arange(22))
    np.testing.assert_array_equal(time[order], time[:-2])


def test_masked_samples_never_enter_a_surrogate():
    data = np.ma.array(np.random.default_rng(0).normal(size=(300, 2)))
    data[100:150] = 1e6
    data[100:150] = np.ma.masked
    design = design_of(data)
    for null in (nulls.Shift(), nulls.Blocks(), nulls.IAAFT(), nulls.Custom(function=lambda x, rng: x[::-1])):
        extended, moved = null.surrogate(design, QUERY, np.random.default_rng(0))
        assert np.abs(extended.raw(moved.source)).max() < 10
