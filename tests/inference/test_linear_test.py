import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import causalinfo as ci
from benchmarks.linear_systems import NULLS, WEAK_LINKS
from causalinfo.inference import linear_scores
from causalinfo.inference.looks import combined
from causalinfo.inference.variances import Regression, Rows, inflation
from causalinfo.simulate.signals import autoregress, band_pass, delay

RUNS = 80


def default_test(data, lags="auto", given=None, **options):
    return ci.transfer_entropy(data, 0, 1, given=given, lags=lags, estimator="gaussian", n_jobs=1, **options)


def rate(system, runs, **options):
    samples = (system.sample(rng=seed) for seed in range(runs))
    return np.mean(
        [default_test(each, system.lags, system.given, **options).pvalue <= 0.05 for each in samples]
    )


@pytest.mark.parametrize(
    "system", [*ci.simulate.LINEAR_NULLS.values(), *NULLS], ids=lambda system: system.name
)
def test_default_test_rejects_few_nulls(system):
    assert rate(system, RUNS) <= 11 / RUNS  # an exact test exceeds this once in 2000


@pytest.mark.parametrize("system", WEAK_LINKS[1:3], ids=lambda system: system.name)
def test_default_test_keeps_the_power_of_the_f_test(system):
    assert 0.5 < rate(system, 200, test="f") <= rate(system, 200) + 0.06


def test_without_its_sandwiches_a_network_of_scores_is_the_f_test(monkeypatch):
    monkeypatch.setattr(linear_scores.LinearScores, "_inflation", lambda self, *_: np.ones((9, 2, 9, 1)))
    data = np.random.default_rng(0).standard_normal((400, 3))
    data[:, 1] += 0.2 * delay(data[:, 0])
    past = np.column_stack([data[1:-1], data[:-2]])
    found = ci.network(data, lags=2, coupling=False, background=None)
    for source, target in [(0, 1), (1, 0), (2, 1)]:
        full = sm.OLS(data[2:, target], sm.add_constant(past)).fit()
        expected = full.f_test(np.eye(7)[[1 + source, 4 + source]]).pvalue
        assert found.pvalue.values[source, target] == pytest.approx(expected, rel=1e-6)


def test_the_sandwich_by_rows_is_hc3():
    source, target = np.random.default_rng(0).standard_normal((2, 20_000)) * np.linspace(0.1, 3, 20_000) ** 2
    fit = sm.OLS(target, source).fit()
    feature, residual = (each[None] / np.linalg.norm(each) for each in (source, fit.resid))
    found = inflation(
        [Rows(feature, residual, feature)], Regression(20_000, holds_features=True), timed=False
    )
    assert found.item() == pytest.approx((fit.HC3_se / fit.bse).item() ** 2, rel=2e-3)


def test_the_sandwich_by_frequency_is_bartletts():
    source, target = autoregress(np.random.default_rng(0).standard_normal((2, 100_000)), 0.7)
    feature, residual = (each[None] / np.linalg.norm(each) for each in (source, target))
    found = inflation([Rows(feature, residual, feature[:0])], Regression(100_000))
    assert found.item() == pytest.approx((1 + 0.7**2) / (1 - 0.7**2), rel=0.05)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.99])
def test_looks_combine_into_a_valid_p_value_however_they_depend(correlation):
    shared, *own = np.random.default_rng(0).standard_normal((11, 100_000))
    scores = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * np.array(own)
    pvalues = np.exp(combined(stats.chi2.logsf(scores.T**2, 1), np.full(10, 0.1)))
    assert 0.04 < np.mean(pvalues <= 0.05) < 0.062
    assert np.mean(pvalues <= 0.001) < 0.0015


def test_combined_p_values_are_uniform_enough_for_fishers_method():
    log_pvalues = np.log(np.random.default_rng(0).random((20_000, 20)))
    assert -combined(log_pvalues, np.full(20, 1 / 20)).mean() == pytest.approx(1, abs=0.04)


def test_reading_in_chunks_changes_little(monkeypatch):
    x, noise = np.random.default_rng(0).standard_normal((2, 6000)) * np.linspace(0.1, 3, 6000)
    data = np.column_stack([x, 0.1 * delay(x) + noise])
    whole = default_test(data, 2)
    monkeypatch.setattr(linear_scores, "_CHUNK_CELLS", 10_000)
    assert whole.statistic < 0.8 * default_test(data, 2, test="f").statistic
    assert default_test(data, 2).statistic == pytest.approx(whole.statistic, rel=0.05)


def test_a_lone_far_lag_is_found_in_short_data_and_enters_the_value():
    found = []
    for seed in range(20):
        x, noise = np.random.default_rng(seed).standard_normal((2, 200))
        found.append(default_test(np.column_stack([x, 0.5 * np.roll(x, 12) + noise])))
    assert sum(each.pvalue < 0.01 and 12 in each.source_lags and each.value > 0.05 for each in found) >= 18


def test_compare_reaches_as_far_as_network():
    data = np.random.default_rng(0).standard_normal((1000, 3))
    data[:, 1] += 0.4 * np.roll(data[:, 0], 14)
    comparison = ci.compare(data, estimators=["gaussian", "kernel"], alpha=0.01)
    assert [each.edges for each in comparison.networks.values()] == [[("0", "1")]] * 2


def test_a_target_with_a_long_memory_gets_all_its_past():
    """The source echoes the target, so it holds whatever of the target's past is left out."""
    rejections = 0
    for seed in range(20):
        shocks, noise = np.random.default_rng(seed).standard_normal((2, 4000))
        target = autoregress(shocks, *[0] * 39, 0.6)
        rejections += default_test(np.column_stack([np.roll(target, 38) + noise, target]), 2).pvalue < 0.05
    assert rejections <= 3


def test_the_far_lags_of_a_source_do_not_stand_in_for_those_of_a_given_driver():
    def pvalue(seed):
        driver, *noise = np.random.default_rng(seed).standard_normal((3, 1000))
        slow = np.convolve(delay(driver), np.full(15, 0.08))[:1000]
        return default_test(np.column_stack([driver + noise[0] / 2, slow + noise[1], driver]), given=2).pvalue

    assert sum(pvalue(seed) <= 0.05 for seed in range(40)) <= 7


def test_scattered_gaps_shorten_neither_the_scan_nor_the_targets_past():
    rng = np.random.default_rng(0)
    weekly = autoregress(rng.standard_normal(1500), 0.2, 0, 0, 0, 0, 0, 0.6)
    echo = np.roll(weekly, 6) + rng.standard_normal(1500)
    data = np.where(rng.random((1500, 2)) < 0.05, np.nan, np.column_stack([echo, weekly]))
    assert default_test(data[:, ::-1]).pvalue < 1e-20 < 0.01 < default_test(data).pvalue


def test_a_link_between_narrow_bands_is_found_at_lags_that_span_the_filter():
    x, noise = band_pass(np.random.default_rng(0).standard_normal((2, 1600)), 8, 12, 128)[:, 300:-300]
    data = np.column_stack([x[3:], noise[3:] + 0.7 * x[:-3]])
    assert default_test(data, 20).pvalue < 1e-3 < 0.01 < default_test(data[:, ::-1], 20).pvalue


def test_a_network_of_shared_volatility_has_few_false_edges_of_either_kind():
    rng = np.random.default_rng(0)
    data = (
        rng.standard_normal((3000, 16)) * np.exp(autoregress(0.1 * rng.standard_normal(3000), 0.99))[:, None]
    )
    default, textbook = (ci.network(data, lags=2, test=test) for test in ("auto", "f"))
    for ours, theirs in [(default, textbook), (default.coupling, textbook.coupling)]:
        assert (ours.pvalue < 0.05).sum() / 240 < 0.1 < 0.2 < (theirs.pvalue < 0.05).sum() / 240


def test_real_eeg_from_different_trials_shows_no_link(reference_data):
    epochs = np.load(reference_data / "eeglab_epochs" / "eeg.npz")["x"][:, 64:192]
    pairs = [
        np.stack([np.roll(epochs[..., c], 5 + c, axis=0), epochs[..., 31 - c]], axis=-1) for c in range(32)
    ]
    assert sum(default_test(pair, 5).pvalue < 0.05 for pair in pairs) <= 5
