import numpy as np
import pytest
from statsmodels.datasets import grunfeld

import causalinfo as ci
from benchmarks.default_test import default_pvalue
from causalinfo.simulate.signals import autoregress


def panel(units, waves, gain, seed):
    """Each unit has a level that both its channels share."""
    rng = np.random.default_rng(seed)
    x, noise = rng.standard_normal((2, units, waves + 20))
    x = autoregress(x, 0.3)
    y = autoregress(gain * np.roll(x, 1, axis=1) + noise, 0.3)
    return np.stack([x, y], axis=-1)[:, -waves:] + 2 * rng.standard_normal((units, 1, 1))


@pytest.mark.parametrize(("units", "waves"), [(400, 4), (300, 5), (30, 20), (4, 150)])
def test_levels_are_no_link_and_hide_none(units, waves):
    def rejections(gain, source, **options):
        samples = (panel(units, waves, gain, seed) for seed in range(80))
        results = (
            ci.transfer_entropy(each, source, 1 - source, estimator="gaussian", **options) for each in samples
        )
        return sum(each.pvalue <= 0.05 for each in results)

    assert rejections(0, 0) <= 11 < 60 < rejections(0, 0, lags=1, test="f")
    assert rejections(0.6, 1) <= 11 < 68 < rejections(0.6, 0)


@pytest.mark.parametrize(("units", "waves"), [(60, 12), (16, 80)])
def test_units_that_share_regional_shocks_give_no_false_link(units, waves):
    def pvalues(seed):
        rng = np.random.default_rng(seed)
        own, regional = (autoregress(rng.standard_normal((2, n, waves)), 0.5) for n in (units, 3))
        data = (own + regional[:, rng.integers(3, size=units)]).transpose(1, 2, 0)
        return [ci.granger(data, 0, 1, test=test).pvalue for test in ("auto", "f")]

    default, textbook = np.sum(np.less_equal(list(map(pvalues, range(40))), 0.05), axis=0)
    assert default <= 7 < textbook


def test_a_curved_link_in_a_short_panel_is_found_and_its_reverse_is_not():
    def pvalues(seed):
        rng = np.random.default_rng(seed)
        x, noise = rng.standard_normal((2, 300, 7))
        data = np.stack([x, np.roll(x, 1, axis=1) ** 2 + noise], axis=-1)[:, 1:] + rng.normal(
            size=(300, 1, 1)
        )
        return [default_pvalue(data, source, 1 - source, "kernel", lags=1) for source in (0, 1)]

    forward, reverse = np.sum(np.less_equal(list(map(pvalues, range(30))), 0.05), axis=0)
    assert reverse <= 3 < 29 < forward


def test_short_trials_without_levels_keep_their_value_and_every_window():
    trials = np.random.default_rng(0).standard_normal((400, 5, 2))
    trials[:, 1:, 1] += trials[:, :-1, 0]
    assert ci.granger(trials, 0, 1, lags=1).value == pytest.approx(np.log(2), abs=0.06)
    course = ci.time_course(trials, source=0, target=1, lags=1, window=1)
    assert np.count_nonzero(course.pvalue < 1e-10) == 4


@pytest.mark.parametrize(("order", "z_tilde"), [(1, 3.2896), (2, 1.6832)])
def test_dumitrescu_hurlin_equals_plm_on_grunfelds_firms(order, z_tilde):
    table = grunfeld.load_pandas().data.query("firm != 'American Steel'")
    firms = [each[["value", "invest"]].to_numpy() for _, each in table.groupby("firm")]
    found = ci.granger(firms, 0, 1, lags=order, test="dumitrescu-hurlin")
    assert found.statistic == pytest.approx(z_tilde, abs=1e-4)
