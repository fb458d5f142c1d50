import numpy as np
import pytest

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.signals import Signals
from causalinfo.estimators.linear.routes import VarRoute, frequency_grid, make_panels
from causalinfo.inference.jackknife import Spread, row_groups

FREQUENCIES = np.linspace(0, 0.5, 9)


@pytest.mark.parametrize("system", ["chain", "narrow_band"])
def test_a_replicate_equals_a_fresh_fit_on_the_other_rows(system):
    series = ci.TimeSeries(ci.simulate.SYSTEMS[system].sample(1000, rng=0))
    design, blocks = Design(Signals(series), 6), [[channel] for channel in range(series.n_channels)]
    panels = make_panels(blocks, conditional=True)
    route = VarRoute.of(design, 6, FREQUENCIES, panels)
    fresh = VarRoute.of(design.subset(route.groups != 0), 6, FREQUENCIES, panels)
    found, expected = next(route.replicates()).models(panels[0])[0], fresh.models(panels[0])[0]
    change = np.abs(route.models(panels[0])[0] - expected).max()
    np.testing.assert_allclose(found, expected, atol=1e-4 * change)


def test_groups_keep_trials_whole_and_tied_rows_together():
    rng = np.random.default_rng(0)
    many = Design(Signals(ci.TimeSeries(rng.normal(size=(70, 20, 2)))), 1)
    assert row_groups(many).max() == 31
    assert not np.ptp(row_groups(many).reshape(70, -1), axis=1).any()
    few = Design(Signals(ci.TimeSeries(rng.normal(size=(3, 200, 2)) + 3 * rng.normal(size=(200, 2)))), 1)
    assert not np.ptp(row_groups(few).reshape(3, -1), axis=0).any()


def test_the_jackknife_of_a_mean_is_students_test():
    from scipy.stats import ttest_1samp

    values = np.random.default_rng(1).normal(0.3, size=(12, 4))
    spread = Spread.of(values.mean(axis=0), (np.delete(values, i, axis=0).mean(axis=0) for i in range(12)))
    expected = ttest_1samp(values, 0, alternative="greater").pvalue
    np.testing.assert_allclose(spread.pvalue_above_zero(values.mean(axis=0)), expected)


@pytest.mark.parametrize("sfreq", [125, 128, 200, 1000])
def test_the_default_grid_holds_every_whole_hertz(sfreq):
    hertz = frequency_grid(sfreq, 5) * sfreq
    assert np.isin(np.arange(sfreq // 2 + 1), hertz.round(9)).all()
    assert hertz[-1] == pytest.approx(sfreq / 2)
