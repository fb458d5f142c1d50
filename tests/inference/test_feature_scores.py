import numpy as np
import pytest
from scipy import stats

import causalinfo as ci
from benchmarks.default_test import EVERY_SYSTEM, LINKED_IN_SPREAD, default_pvalue
from benchmarks.harder_systems import HARDER_LINKS, HARDER_NULLS
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.core.signals import Signals
from causalinfo.execution.run import Run
from causalinfo.inference.feature_scores import FeatureScores
from causalinfo.inference.flexible_test import FlexibleTest
from causalinfo.numerics.tails import log_chi2_tail, log_f_tail
from causalinfo.simulate import LINEAR_NULLS, LINKS, NULLS


def pvalues(name, runs):
    system = EVERY_SYSTEM[name]
    samples = (system.sample(rng=seed) for seed in range(runs))
    return np.array(
        [default_pvalue(each, 0, 1, "knn", given=system.given, lags=system.lags) for each in samples]
    )


def scored(target, given, sources, **options):
    return np.exp(FeatureScores(target, given, **options).log_pvalues(sources))


@pytest.mark.parametrize(
    "name", [name for name in NULLS | LINEAR_NULLS | HARDER_NULLS if name not in LINKED_IN_SPREAD]
)
def test_nulls_are_seldom_rejected(name):
    found = pvalues(name, 25)
    assert np.count_nonzero(found <= 0.05) <= 5
    assert found.min() > 1e-5


@pytest.mark.parametrize("name", LINKS | HARDER_LINKS)
def test_links_are_found(name):
    assert np.median(pvalues(name, 15)) < 0.01


@pytest.mark.parametrize("name", ["narrow_band", "twice-integrated noise", "rounded_driver"])
def test_smooth_and_rounded_nulls_are_seldom_rejected(name):
    assert np.count_nonzero(pvalues(name, 60) <= 0.05) <= 7


def test_skewed_noise_does_not_pass_for_a_link_to_the_spread():
    def spread_pvalue(seed):
        noise = np.random.default_rng(seed).lognormal(0, 1.2, (300, 2))
        design = Design(Signals(ci.TimeSeries(noise)), 1)
        (outcome,) = FlexibleTest(design, Run()).outcomes([Query.of([(0, 1)], [(1, 0)], [(1, 1)])])
        return outcome.parts.variance_pvalue

    assert np.mean(np.less_equal(list(map(spread_pvalue, range(200))), 0.05)) < 0.08


def test_symbols_spend_none_of_the_level_on_curves():
    def pvalue(seed):
        symbols = ci.TimeSeries(np.random.default_rng(seed).integers(2, size=(200, 2)), kinds="symbol")
        query = Query.of([(0, 1)], [(1, 0)], [(1, 1)])
        return FlexibleTest(Design(Signals(symbols), 1), Run()).outcomes([query])[0].pvalue

    assert stats.kstest(list(map(pvalue, range(200))), "uniform").statistic < 0.12


def test_many_null_sources_hold_the_far_tail():
    rng = np.random.default_rng(0)
    given = rng.normal(size=(300, 2))
    target = given[:, 0] ** 2 + rng.exponential(size=300)
    found = scored(target, given, list(given[:, 0] ** 2 + rng.exponential(size=(3000, 300))))
    assert 0.01 < np.mean(found <= 0.05) < 0.065
    assert np.mean(found <= 0.001) < 0.003


def test_a_batch_of_mixed_widths_equals_single_tests():
    rng = np.random.default_rng(1)
    given, sources = rng.normal(size=(400, 2)), [rng.normal(size=(400, width)) for width in (1, 3, 1, 2)]
    scores = FeatureScores(sum(0.15 * each[:, 0] for each in sources) + rng.normal(size=400), given)
    singly = [scores.log_pvalues([each])[0] for each in sources]
    np.testing.assert_allclose(scores.log_pvalues(sources), singly, rtol=1e-9)


def test_a_link_to_the_difference_of_two_target_columns_is_found():
    common, source, noise = np.random.default_rng(2).normal(size=(3, 500))
    target = np.column_stack([common, common + 0.01 * (source + noise)])
    assert scored(target, np.empty((500, 0)), [source]) < 1e-10


def test_columns_that_the_conditioning_explains_give_no_link():
    given, noise = np.random.default_rng(3).normal(size=(2, 300))
    assert scored(given**2, given, [given**3 + noise]) == 1
    assert (scored(given + noise, given, [2 * given, np.ones(300)]) > 0.99).all()


def test_two_mirrored_trials_count_once():
    """Removing the mean of two trials leaves each the negative of the other."""
    half = np.random.default_rng(4).normal(size=(1001, 200))
    target, *sources = np.hstack([half, -half])
    assert np.mean(scored(target, np.empty((400, 0)), sources, n_means=200) <= 0.05) < 0.065


def test_the_log_tails_match_scipy_and_keep_falling_past_underflow():
    statistics = np.array([0.5, 30, 1300, 1500, 1e5])
    np.testing.assert_allclose(log_chi2_tail(statistics, 2), -statistics / 2)
    np.testing.assert_allclose(log_chi2_tail(statistics[:3], 7), stats.chi2.logsf(statistics[:3], 7))
    np.testing.assert_allclose(log_f_tail(statistics, 3, 40), stats.f.logsf(statistics, 3, 40))
