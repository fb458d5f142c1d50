import numpy as np
import pytest
from scipy import stats

from benchmarks.kernel_validity import ALL_LINKS, ALL_NULLS, pvalue
from causalinfo.inference.independence import FeatureTest
from causalinfo.inference.scores import Timeline, log_chi2_tail


@pytest.mark.parametrize("name", ALL_NULLS)
def test_nulls_are_seldom_rejected(name):
    system = ALL_NULLS[name]
    pvalues = np.array([pvalue(system.sample(rng=seed), system, system.lags) for seed in range(25)])
    assert np.count_nonzero(pvalues <= 0.05) <= 5
    assert pvalues.min() > 1e-5


@pytest.mark.parametrize("name", ALL_LINKS)
def test_links_are_found(name):
    system = ALL_LINKS[name]
    assert np.median([pvalue(system.sample(rng=seed), system, system.lags) for seed in range(15)]) < 0.01


def test_many_null_sources_hold_the_far_tail():
    rng = np.random.default_rng(0)
    given = rng.normal(size=(300, 2))
    target = given[:, 0] ** 2 + rng.exponential(size=300)
    pvalues = FeatureTest(target, given).pvalues(list(given[:, 0] ** 2 + rng.exponential(size=(3000, 300))))
    assert 0.01 < np.mean(pvalues <= 0.05) < 0.06
    assert np.mean(pvalues <= 0.001) < 0.003


def test_a_batch_of_mixed_widths_equals_single_tests():
    rng = np.random.default_rng(1)
    given, sources = rng.normal(size=(400, 2)), [rng.normal(size=(400, width)) for width in (1, 3, 1, 2)]
    test = FeatureTest(sum(0.15 * each[:, 0] for each in sources) + rng.normal(size=400), given)
    exact = test.log_pvalues(sources)
    np.testing.assert_allclose(exact, [test.log_pvalues([each])[0] for each in sources], rtol=1e-9)
    cap = float(np.median(exact))
    np.testing.assert_allclose(test.log_pvalues(sources, below=cap), np.minimum(exact, cap), rtol=1e-9)


def test_a_link_to_the_difference_of_two_target_columns_is_found():
    common, source, noise = np.random.default_rng(2).normal(size=(3, 500))
    target = np.column_stack([common, common + 0.01 * (source + noise)])
    assert FeatureTest(target, np.empty((500, 0))).pvalues([source])[0] < 1e-10


def test_columns_that_the_conditioning_explains_give_no_link():
    given, noise = np.random.default_rng(3).normal(size=(2, 300))
    assert FeatureTest(given**2, given).pvalues([given**3 + noise]) == 1
    assert (FeatureTest(given + noise, given).pvalues([2 * given, np.ones(300)]) == 1).all()


def test_two_mirrored_trials_count_once():
    """Removing the mean of two trials leaves each the negative of the other."""
    half = np.random.default_rng(4).normal(size=(1001, 200))
    target, *sources = np.hstack([half, -half])
    test = FeatureTest(target, np.empty((400, 0)), trial=np.repeat([0, 1], 200), n_means=200)
    assert np.mean(test.pvalues(sources) <= 0.05) < 0.06


def test_bartletts_variance_is_the_variance_over_all_shifts():
    feature, residual = np.random.default_rng(5).normal(size=(2, 128)).cumsum(axis=1)
    timeline = Timeline(np.zeros((1, 128)), None)
    ours = np.abs(timeline.transform(feature)) ** 2 @ timeline.spectrum(residual)
    shifted = [(feature @ np.roll(residual, shift)) ** 2 for shift in range(128)]
    assert ours == pytest.approx(np.mean(shifted), rel=0.01)


def test_the_log_tail_matches_scipy_and_keeps_falling_past_underflow():
    statistics = np.array([0.5, 30, 1300, 1500, 1e5])
    tails = log_chi2_tail(statistics, 2)
    np.testing.assert_allclose(tails, -statistics / 2)
    np.testing.assert_allclose(log_chi2_tail(statistics[:3], 7), stats.chi2.logsf(statistics[:3], 7))
