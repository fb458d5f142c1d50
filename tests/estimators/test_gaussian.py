import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from statsmodels.multivariate.multivariate_ols import multivariate_stats
from statsmodels.tsa.api import VAR

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.nulls import LocalPermutation, Shift
from causalinfo.core.query import Query, lagged, present
from causalinfo.core.signals import Signals
from causalinfo.execution.run import Run

PROCESS = ci.simulate.VARProcess(
    ci.simulate.random_var(5, 2, radius=0.8, rng=3).coefficients, 0.3 + 0.7 * np.eye(5)
)
DATA = PROCESS.sample(600, rng=0)
GAUSSIAN = {"estimator": "gaussian", "lags": 2}


def residual_products(target, given):
    regressors = np.column_stack([np.ones(len(target)), given])
    residuals = target - regressors @ np.linalg.lstsq(regressors, target)[0]
    return residuals.T @ residuals


def by_two_regressions(design, query):
    target = design.raw(query.target)
    reduced, full = (residual_products(target, design.raw(each)) for each in (query.given, query.predictors))
    return np.log(np.linalg.det(reduced) / np.linalg.det(full)) / 2


def prepared(data=DATA, depth=2, **settings):
    return ci.Gaussian(**settings).prepare(Design(Signals(ci.TimeSeries(data)), depth), Run())


@pytest.mark.parametrize("first_lag", [0, 1])  # with 0, the targets lie inside the shared scope
@pytest.mark.parametrize("width", [1, 2])
def test_a_shared_fit_and_separate_fits_equal_two_regressions(first_lag, width):
    scope = frozenset(lagged(range(5), range(first_lag, 3)))
    blocks = [[(c + i) % 5 for i in range(width)] for c in range(5)]
    queries = [
        Query(lagged(source, range(first_lag, 3)), present(target), scope)
        for source in blocks
        for target in blocks
        if not set(source) & set(target)
    ]
    fit = prepared()
    expected = [by_two_regressions(fit.design, query) for query in queries]
    np.testing.assert_allclose([each.value for each in fit.estimate(queries)], expected, atol=1e-12)
    np.testing.assert_allclose([fit.estimate([query])[0].value for query in queries], expected, atol=1e-12)


def test_a_shared_fit_stays_accurate_on_narrow_band_data():
    filtered = signal.sosfiltfilt(
        signal.butter(4, [8, 12], "band", fs=250, output="sos"), DATA[:, :4], axis=0
    )
    net = ci.network(filtered, lags=10, test=None, coupling=False)
    for source, target in [(0, 1), (3, 0), (1, 2)]:
        alone = ci.transfer_entropy(
            filtered, source, target, given="rest", estimator="gaussian", lags=10, test=None
        )
        assert net.value[source, target] == pytest.approx(alone.value, rel=1e-3)


@pytest.mark.parametrize(("ours", "theirs"), [("f-system", "f"), ("wald", "wald")])
def test_system_tests_match_statsmodels_for_blocks(ours, theirs):
    result = ci.transfer_entropy(DATA, [0, 1], [2, 4], given="rest", test=ours, **GAUSSIAN)
    expected = VAR(DATA).fit(2).test_causality([2, 4], [0, 1], kind=theirs)
    assert (result.statistic, result.pvalue) == pytest.approx((expected.test_statistic, expected.pvalue))
    assert result.df == expected.df


def test_instantaneous_wald_test_matches_statsmodels():
    result = ci.instantaneous_exchange(DATA, 0, [1, 2, 3, 4], test="wald", **GAUSSIAN)
    assert result.statistic == pytest.approx(VAR(DATA).fit(2).test_inst_causality(0).test_statistic)


def test_f_test_of_a_block_is_wilks_test():
    result = ci.transfer_entropy(DATA, [0, 1], [2, 3, 4], test="f", **GAUSSIAN)
    design, query = prepared().design, result._origin.query
    target = design.raw(query.target)
    reduced, full = (residual_products(target, design.raw(each)) for each in (query.given, query.predictors))
    squares = 1 - np.linalg.eigvals(np.linalg.solve(reduced, full)).real
    wilks = multivariate_stats(squares, 3, 4, 598 - 11).loc["Wilks' lambda"]
    assert (result.statistic, result.pvalue) == pytest.approx((wilks["F Value"], wilks["Pr > F"]))


def test_likelihood_ratio_test_scales_the_estimate():
    result = ci.transfer_entropy(DATA, 0, 1, test="lr", **GAUSSIAN)
    assert result.pvalue == pytest.approx(stats.chi2.sf(2 * 598 * result.value, 2))


def test_toda_yamamoto_tests_the_first_lags_of_a_longer_model():
    walks = DATA[:, :2].cumsum(axis=0)
    longer = VAR(walks).fit(3)
    weights, cov = longer.params[[1, 3], 1], longer.cov_params()[np.ix_([3, 7], [3, 7])]
    result = ci.transfer_entropy(walks, 0, 1, test="toda-yamamoto", **GAUSSIAN)
    assert (result.statistic, result.df) == (pytest.approx(weights @ np.linalg.solve(cov, weights)), 2)


def test_the_mean_over_trials_costs_degrees_of_freedom():
    trials = np.random.default_rng(0).standard_normal((10, 21, 2))
    assert ci.transfer_entropy(trials, 0, 1, estimator="gaussian", lags=1, test="f").df == (1, 200 - 20 - 2)


@pytest.mark.parametrize("name", ["chickegg", "lutkepohl_e1"])
def test_published_statistics(reference_data, name):
    expected = json.loads((reference_data / name / "expected.json").read_text())
    data = pd.read_csv(reference_data / name / expected["file"])
    data = data if name == "chickegg" else np.log(data[:76]).diff().dropna()
    options = {
        "granger_single": {"test": "f"},
        "granger_system": {"test": "f-system"},
        "instantaneous": {"test": "wald", "index": "instantaneous"},
    }
    for case in expected["cases"]:
        result = ci.granger(data, case["cause"], case["effect"], lags=case["order"], **options[case["test"]])
        statistic, *df, pvalue = case["recomputed"].values()
        assert [result.statistic, *np.ravel(result.df), result.pvalue] == pytest.approx(
            [statistic, *df, pvalue]
        )


def test_granger_ratios_of_jidt(reference_data):
    for case in json.loads((reference_data / "jidt_reference" / "expected.json").read_text())["granger"][
        "cases"
    ]:
        data = np.loadtxt(reference_data / "jidt_reference" / case["file"], delimiter=",")
        result = ci.granger(data, case["source"], case["target"], lags=case["order"], method="regression")
        assert result.value == pytest.approx(case["expected"], abs=5e-6)


@pytest.mark.parametrize("lags", [1, 3])  # beyond the first, the lags of y repeat those of x
def test_exact_prediction_is_infinite_and_said_so(lags):
    data = np.random.default_rng(0).standard_normal((500, 4))
    data[:, 1] = np.roll(data[:, 0], 1)
    for result in (
        ci.granger(data, 0, 1, lags=lags),
        ci.transfer_entropy(data, 0, 1, estimator="gaussian", lags=lags),
    ):
        assert (result.value, result.pvalue) == (np.inf, 0)
        assert "exactly" in str(result)
    values = ci.network(data, lags=lags).value.to_numpy()
    assert values[0, 1] == np.inf
    assert np.nansum(values[1:]) < 0.05


def test_a_target_that_its_own_past_fixes_has_no_cause():
    time = np.arange(1000.0)
    data = np.column_stack([np.sin(time / 5), np.sin(time / 7), DATA[:, :2].repeat(2, axis=0)[:1000]])
    result, net = ci.granger(data, 0, 1, lags=3), ci.network(data, lags=3)
    assert (result.value, result.pvalue) == (0, 1)
    assert (net.value[0, 1], net.pvalue[0, 1]) == (0, 1)


@pytest.mark.parametrize("null", [Shift(), Shift(shared=True), LocalPermutation()])
def test_resampled_equals_a_refit_of_each_draw(null):
    fit, scope = prepared(), frozenset(lagged(range(5), [1, 2]))
    design = fit.design
    for target in ([1], [2], [3, 4]):
        query = Query(lagged([0], [1, 2]), present(target), scope)
        pool, index = null.sources(design, query, null.generators(fit.run, design, query, range(3)))
        values, given = design.columns(query.target), design.columns(query.given)
        full = [np.linalg.det(residual_products(values, np.hstack([given, pool[rows]]))) for rows in index]
        expected = np.log(np.linalg.det(residual_products(values, given)) / full) / 2
        np.testing.assert_allclose(fit.resampled(query, null, range(3)), expected, atol=1e-10)
        assert fit.observed(query, null) == pytest.approx(by_two_regressions(design, query))


def test_local_values_are_log_density_ratios():
    result = ci.transfer_entropy(DATA, 0, 1, estimator="gaussian", lags=1)

    def log_density(channels):
        regressors = np.column_stack([np.ones(599), DATA[:-1, channels]])
        residuals = DATA[1:, 1] - regressors @ np.linalg.lstsq(regressors, DATA[1:, 1])[0]
        return stats.norm.logpdf(residuals, scale=residuals.std())

    np.testing.assert_allclose(result.local_values(), log_density([0, 1]) - log_density([1]), atol=1e-10)


@pytest.mark.parametrize("sparse", [False, True])
def test_entropy_is_in_the_units_of_the_data(sparse):
    fit = prepared(7 * PROCESS.sample(20_000, rng=1), sparse=sparse)
    expected = np.log(np.linalg.det(2 * np.pi * np.e * 49 * (0.3 + 0.7 * np.eye(2)))) / 2
    assert fit.entropy(present([0, 1]), lagged(range(5), [1, 2])) == pytest.approx(expected, abs=0.02)


def test_two_labels_are_a_dummy_variable():
    flag = DATA[:, 0] > 0
    labelled, numeric = ({"x": x, "y": DATA[:, 1]} for x in (np.where(flag, "on", "off"), flag * 1.0))
    assert ci.granger(labelled, "x", "y", lags=2).value == pytest.approx(
        ci.granger(numeric, "x", "y", lags=2).value
    )


def test_symbols_and_too_few_rows_are_refused():
    with pytest.raises(ci.DataError, match="'word' holds symbols"):
        ci.granger({"word": np.array(list("abc" * 200)), "y": DATA[:, 0]}, "word", "y", lags=1)
    with pytest.raises(ci.DataError, match=r"needs 3\d, and the data has 26"):
        ci.granger(np.random.default_rng(0).standard_normal((30, 8)), 0, 1, given="rest", lags=4)
    with pytest.raises(ValueError, match="sparse is 'yes'"):
        ci.Gaussian(sparse="yes")
