import numpy as np
import pytest
from statsmodels.tsa.api import VAR

import causalinfo as ci
from causalinfo.simulate import PAIR, SYSTEMS, nonlinear_network
from causalinfo.simulate.signals import autoregress

BOTH = pytest.mark.parametrize("estimator", ["gaussian", "kernel"])


def chosen(data, estimator, **options):
    return ci.transfer_entropy(data, 0, 1, estimator=estimator, test=None, **options)


def delayed(response, delay, seed, rows=600):
    x, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return np.column_stack([x, autoregress(response(np.roll(x, delay)) + noise, 0.5)])


@BOTH
def test_white_noise_is_tested_at_order_one(estimator):
    found = chosen(np.random.default_rng(0).normal(size=(500, 2)), estimator)
    assert found.lags == 1 == found.lag_table.idxmin()


@BOTH
def test_a_weak_delayed_link_sets_the_order(estimator):
    found = chosen(delayed(lambda x: 0.3 * x, 8, seed=1), estimator)
    assert found.lags == 8 == found.lag_table.idxmin()


def test_a_squared_link_sets_the_order_for_a_nonlinear_estimator_alone():
    data = delayed(lambda x: 0.4 * x**2, 5, seed=2)
    assert (chosen(data, "kernel").lags, chosen(data, "gaussian").lags) == (5, 1)


def test_two_lags_that_act_only_together_set_the_order():
    assert chosen(delayed(lambda x: np.sign(x * np.roll(x, 2)), 2, seed=3), "kernel").lags == 4


@BOTH
def test_own_lags_that_stood_in_for_the_source_are_dropped(estimator):
    x, noise = np.random.default_rng(4).normal(size=(2, 1500))
    x = autoregress(x, 0.95)
    data = np.column_stack([x, 0.5 * np.roll(x, 1) + noise])[1:]
    assert chosen(data, estimator).lags == 1


@BOTH
def test_an_unrelated_source_has_no_say_in_the_order(estimator):
    rng = np.random.default_rng(5)
    target = autoregress(rng.normal(size=400), 0.5, -0.3)
    orders = [chosen(np.column_stack([rng.normal(size=400), target]), estimator).lags for _ in range(25)]
    assert len(set(orders)) == 1


@BOTH
def test_a_source_that_echoes_a_weak_long_lag_is_no_link(estimator):
    def pvalue(seed):
        noise = np.random.default_rng(seed).normal(size=(2, 503))
        target = autoregress(noise[0], 0.4, 0, 0, 0.15)
        data = np.column_stack([target[:-3] + 0.1 * noise[1, 3:], target[3:]])
        return ci.transfer_entropy(data, 0, 1, estimator=estimator).pvalue

    assert sum(pvalue(seed) <= 0.05 for seed in range(30)) <= 5


@BOTH
def test_a_narrow_band_signal_reaches_the_ceiling_and_says_so(estimator):
    found = chosen(SYSTEMS["band_passed"].sample(rng=6), estimator, lags=ci.Lags(max=4))
    assert found.lags == 4
    assert any("ceiling" in note for note in found.notes)


@pytest.mark.parametrize("criterion", ["aic", "bic", "hq"])
def test_named_criteria_choose_as_statsmodels_does(criterion):
    data = SYSTEMS["wide_band"].sample(300, rng=7) + 0.2 * np.random.default_rng(7).normal(size=(300, 2))
    expected = VAR(data).select_order(12).selected_orders[criterion.replace("hq", "hqic")]
    assert chosen(data, "gaussian", lags=ci.Lags(max=12, criterion=criterion)).lags == expected > 1


@BOTH
def test_short_trials_keep_most_of_their_rows(estimator):
    found = chosen(PAIR.sample(7, trials=200, rng=8), estimator)
    assert found.lag_table.size == 3


def test_one_long_delay_in_a_wide_network_sets_the_order():
    data = np.random.default_rng(9).normal(size=(1500, 15))
    data[6:, 3] += 0.3 * data[:-6, 11]
    assert ci.network(data, test=None, coupling=False).lags == 6


def test_a_nonlinear_network_gets_its_longest_delay():
    system = nonlinear_network(4, 1000, max_delay=5, rng=10)
    assert ci.network(system.data, estimator="kernel", test=None, coupling=False).lags == system.delays.max()


def test_a_searched_network_affords_lags_that_a_full_model_could_not():
    data = autoregress(np.random.default_rng(12).normal(size=(30, 250)), 0.9, -0.5).T
    assert ci.network(data, estimator="kernel", test=None, coupling=False).lags == 2


def test_a_ceiling_beyond_the_rows_is_refused():
    with pytest.raises(ci.DataError, match="Too few rows"):
        chosen(PAIR.sample(60, rng=11), "kernel", lags=ci.Lags(max=40))
