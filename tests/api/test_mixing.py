import numpy as np
import pytest

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.measures import Roles
from causalinfo.core.query import Query
from causalinfo.core.signals import Signals
from causalinfo.estimators import estimator_named
from causalinfo.execution.run import Run
from causalinfo.simulate import PAIR, SYSTEMS
from causalinfo.simulate.signals import autoregress
from causalinfo.study.mixing import mixing_notes, time_reversal


def mixed(seed, rows=2000):
    """One AR(1) source in a clean and a noisy sensor, so that the clean one seems to lead."""
    noise = np.random.default_rng(seed).standard_normal((3, rows))
    return (autoregress(noise[0], 0.9) + noise[1:] * [[0.5], [2]]).T


def reversal(data, estimator, **options):
    def values(design):
        queries = [Query.of([(s, 1)], [(t, 0)], [(t, 1)]) for s, t in ((0, 1), (1, 0))]
        forward, backward = estimator_named(estimator).prepare(design, Run()).estimate(queries)
        return np.array([[np.nan, forward.value], [backward.value, np.nan]])

    return time_reversal(values, Design(Signals(ci.TimeSeries(data)), 1), Run(), **options)


def test_a_reversed_design_holds_the_same_windows():
    trials = [np.random.default_rng(n).normal(size=(n, 2)) for n in (30, 12, 21)]
    trials[0][9] = np.nan
    design = Design(Signals(ci.TimeSeries(trials)), 2)
    backwards = design.backwards()
    for read in Design.raw, Design.columns:
        np.testing.assert_array_equal(read(backwards, [(0, 0), (1, 2)])[::-1], read(design, [(0, 2), (1, 0)]))
    np.testing.assert_array_equal(backwards.at_depth(2).rows, backwards.rows)


@pytest.mark.parametrize("estimator", ["gaussian", "ksg"])
def test_time_reversal_tells_mixing_from_a_link(estimator):
    score, pvalue = reversal(PAIR.sample(2000, rng=0), estimator)
    assert score[0, 1] == -score[1, 0] > 0.4 and pvalue[0, 1] < 1e-4 and pvalue[1, 0] > 0.99
    assert sum(reversal(mixed(seed, 500), estimator, n_groups=10)[1][0, 1] <= 0.05 for seed in range(20)) <= 3


@pytest.mark.parametrize("method", ["var", "multitaper"])
def test_time_reversed_spectra_tell_mixing_from_a_link(method):
    def spectrum(data):
        return ci.spectral_granger(data, lags=3, method=method, time_reversed=True)

    data = PAIR.sample(2048, rng=0)
    linked, backwards = spectrum(data), spectrum(data[::-1])
    np.testing.assert_allclose(linked.time_reversed, linked.net - backwards.net, atol=1e-6)
    assert (linked.time_reversed_pvalue[0, 1] < 0.05).mean() > 0.7
    sensors = [spectrum(mixed(seed)) for seed in range(8)]
    assert all(each.significant[0, 1].any() for each in sensors)
    assert sum((each.time_reversed_pvalue[0, 1] <= 0.05).any() for each in sensors) <= 1


def notes(data, lags, roles=None):
    return mixing_notes(Design(Signals(ci.TimeSeries(data)), lags), roles or Roles((0,), (1,)))


def test_a_wide_system_with_long_lags_is_not_taken_for_mixing():
    assert not notes(
        ci.simulate.random_var(50, 5, rng=0).sample(2000, rng=0), 5, Roles(*[tuple(range(50))] * 2)
    )


def test_mixed_sensors_are_named_unless_one_is_only_given():
    assert "'0' and '1'" in notes(mixed(0), 2)[0]
    assert not notes(np.c_[mixed(0), PAIR.sample(2000, rng=0)], 2, Roles((0,), (2,), (1, 3)))


@pytest.mark.parametrize(
    "name",
    ["pair", "reverse", "tight_driver", "chain", "band_passed", "narrow_band", "random_walks", "few_rows"],
)
def test_no_mixing_is_seen_in_unmixed_systems(name):
    system = SYSTEMS[name]
    assert sum(bool(notes(system.sample(rng=seed), system.lags)) for seed in range(20)) <= 1
