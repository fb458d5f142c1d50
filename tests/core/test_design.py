import numpy as np
import pytest

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.core.signals import Signals
from causalinfo.execution.run import Run


@pytest.mark.parametrize("seed", range(10))
def test_rows_and_columns_match_a_loop_over_windows(seed):
    rng = np.random.default_rng(seed)
    trials = [rng.standard_normal((length, 2)) for length in rng.integers(1, 40, 5)]
    for trial in trials:
        trial[rng.random(trial.shape) < 0.04] = np.nan
    depth = int(rng.integers(1, 4))
    expected = [
        (number, t, trial[t, 1], trial[t - depth, 0])
        for number, trial in enumerate(trials)
        for t in range(depth, len(trial))
        if not np.isnan(trial[t - depth : t + 1]).any()
    ]
    design = Design(Signals(ci.TimeSeries(trials), "keep"), depth)
    np.testing.assert_array_equal(
        np.column_stack([design.trial, design.time, design.raw([(1, 0), (0, depth)])]), expected
    )
    assert design.n_missing == sum(max(len(trial) - depth, 0) for trial in trials) - len(expected)


@pytest.mark.parametrize("lengths", [[60] * 20, [60] * 4, [60, 55, 70, 50, 65]])
def test_a_shared_waveform_is_removed(lengths):
    rng = np.random.default_rng(0)
    trials = [rng.standard_normal((n, 2)) + 3 * np.sin(np.arange(n) / 3)[:, None] for n in lengths]
    removed, kept = (Design(Signals(ci.TimeSeries(trials), evoked)) for evoked in ("remove", "keep"))
    assert abs(np.corrcoef(removed.columns([(0, 0), (1, 0)]).T)[0, 1]) < 0.15
    assert np.corrcoef(kept.columns([(0, 0), (1, 0)]).T)[0, 1] > 0.7


def test_few_trials_that_share_nothing_are_left_unmixed():
    assert not Design(
        Signals(ci.TimeSeries(np.random.default_rng(0).standard_normal((3, 500, 2))))
    ).evoked_removed


def test_chain_conditions_each_target_on_those_before():
    first, second = Query.of([(0, 1)], [(1, 0), (2, 0)], [(1, 1)]).chain()
    assert (first.target, first.given) == (((1, 0),), ((1, 1),))
    assert (second.target, second.given) == (((2, 0),), ((1, 0), (1, 1)))


def test_our_stream_is_never_the_users():
    ours = Run(seed=5).generator().random(100)
    assert not np.isin(ours, np.random.default_rng(5).random(1000)).any()
    np.testing.assert_array_equal(ours, Run(seed=5, n_jobs=2).generator().random(100))
