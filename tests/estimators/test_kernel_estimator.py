import numpy as np
import pytest
from scipy import signal, special, stats
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import mean_absolute_error, mean_poisson_deviance, r2_score, root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeRegressor

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.core.signals import Signals
from causalinfo.execution.run import Run
from causalinfo.simulate import PAIR, SYSTEMS, VARProcess


def entropy_flow(data, estimator="kernel", **options):
    return ci.transfer_entropy(data, 0, 1, **{"lags": 1, "estimator": estimator} | options)


@pytest.mark.parametrize("kernel", ["gaussian", "polynomial"])
def test_the_value_is_half_the_log_ratio_of_the_true_variances(kernel):
    squared = entropy_flow(SYSTEMS["squared_link"].sample(4000, rng=0), ci.Kernel(kernel))
    assert squared.value == pytest.approx(np.log(1 + 2 * 0.3**2) / 2, abs=0.02)
    assert squared.pvalue < 1e-20
    assert entropy_flow(PAIR.sample(4000, rng=0), ci.Kernel(kernel)).value == pytest.approx(0.3466, abs=0.03)


@pytest.mark.parametrize("name", ["chain", "squared_driver"])
def test_a_nonlinear_common_cause_leaves_no_value(name):
    system = SYSTEMS[name]
    assert abs(entropy_flow(system.sample(2000, rng=1), given=[2], lags=system.lags).value) < 0.015


def test_a_passing_state_does_not_swamp_a_link():
    data = SYSTEMS["squared_link"].sample(6000, rng=12)
    data[2400:3000] = 0.1 * data[2400:3000] + [12, -9]
    assert 0.03 < entropy_flow(data).value < 0.2


def hum_in_step(rng):
    """Trials whose channels share the phase of a hum."""
    return np.sin(1.508 * np.arange(50)[:, None] + rng.uniform(0, 7, (20, 1, 1)) + [0, 1])


def hum_with_gaps(rng):
    hum = 2 * np.sin(0.4 * np.pi * np.arange(700)[:, None] + rng.uniform(0, 7, 2))
    return np.where(rng.random((700, 1)) < 0.1, np.nan, hum)


@pytest.mark.parametrize("make", [hum_in_step, hum_with_gaps])
def test_a_hum_is_no_link(make):
    def pvalue(rng):
        hum = make(rng)
        return entropy_flow(hum + rng.normal(size=hum.shape), lags=5).pvalue

    assert sum(pvalue(np.random.default_rng(seed)) <= 0.05 for seed in range(12)) <= 3


def test_a_quadratic_kernel_cannot_see_what_the_gaussian_one_does():
    x, noise = np.random.default_rng(2).normal(size=(2, 1500))
    data = np.column_stack([x, np.sin(4 * np.roll(x, 1)) + 0.5 * noise])
    assert entropy_flow(data).value == pytest.approx(np.log(3) / 2, abs=0.06)
    assert entropy_flow(data, ci.Kernel("polynomial", degree=2)).value < 0.02


def test_a_block_target_with_correlated_noise_follows_the_chain_rule():
    process = VARProcess([[0.0, 0.5, -0.5], [0, 0.3, 0], [0, 0, 0.3]], [[1, 0, 0], [0, 1, 0.8], [0, 0.8, 1]])
    found = ci.transfer_entropy(process.sample(3000, rng=3), 0, [1, 2], lags=1, estimator="kernel")
    assert found.value == pytest.approx(process.transfer_entropy(0, [1, 2], lags=1), abs=0.04)


def test_a_regressor_gives_the_risks_of_sklearns_cross_validation():
    data = PAIR.sample(1001, rng=4)
    folds = PredefinedSplit(np.arange(1000) // 100 % 5)
    predictions = [
        cross_val_predict(LinearRegression(), data[:-1, c], data[1:, 1], cv=folds) for c in ([1], [0, 1])
    ]
    errors = data[1:, 1] - np.array(predictions)
    squared, absolute = (np.log(np.divide(*np.mean(np.abs(errors) ** k, axis=1))) / k for k in (2, 1))
    for loss, expected in [
        ("squared", squared),
        (root_mean_squared_error, squared),
        ("absolute", absolute),
        (mean_absolute_error, absolute),
    ]:
        found = entropy_flow(data, ci.Kernel(regressor=LinearRegression(), loss=loss))
        assert found.value == pytest.approx(expected)


def test_a_random_regressor_is_seeded_and_left_unfitted():
    tree = ExtraTreeRegressor(min_samples_leaf=20)
    estimator, data = ci.Kernel(regressor=make_pipeline(tree)), PAIR.sample(500, rng=5)
    first, again, other = (entropy_flow(data, estimator, rng=seed).value for seed in (0, 0, 1))
    assert first == again != other
    assert tree.random_state is None
    assert not hasattr(tree, "tree_")


def test_a_poisson_regressor_gets_counts_as_they_are():
    rng = np.random.default_rng(6)
    x = rng.normal(size=1000)
    data = np.column_stack([x, rng.poisson(np.exp(0.7 * np.roll(x, 1)))])
    assert (
        entropy_flow(data, ci.Kernel(regressor=PoissonRegressor(alpha=0), loss=mean_poisson_deviance)).value
        > 0.1
    )


def test_local_values_average_to_the_estimate():
    found = entropy_flow(SYSTEMS["squared_link"].sample(rng=7), "kernel")
    assert float(found.local_values().mean()) == pytest.approx(found.value)


def test_the_entropy_rate_is_that_of_the_noise_in_the_datas_units():
    prepared = ci.Kernel().prepare(Design(Signals(ci.TimeSeries(5 * PAIR.sample(3000, rng=8))), 1), Run())
    entropy = prepared.entropy(((1, 0),), ((0, 1), (1, 1)))
    assert entropy == pytest.approx(np.log(2 * np.pi * np.e * 25) / 2, abs=0.04)


@pytest.mark.parametrize(
    "estimator", [ci.Kernel(), ci.Kernel(regressor=LinearRegression()), ci.KNN(), ci.KSG()]
)
def test_a_forecast_follows_the_true_mean_in_the_datas_units(estimator):
    x, noise = np.random.default_rng(13).normal(size=(2, 2000))
    x, mean = 10 * x + 3, 100 + 5 * np.roll(x, 1) - 2 * np.roll(x, 2)
    design = Design(Signals(ci.TimeSeries(np.column_stack([x, mean + noise]))), 2)
    forecast = estimator.prepare(design, Run()).forecast(Query.of([(0, 2), (0, 1)], [(1, 0)], [(1, 1)]))
    still = np.zeros((design.n_rows, 2))
    assert np.std(forecast(still) - mean[2:]) < 0.15
    assert np.mean(forecast(still + np.array([1, 0])) - mean[2:]) == pytest.approx(-0.2, abs=0.05)
    assert np.mean(forecast(still + np.array([0, 1])) - mean[2:]) == pytest.approx(0.5, abs=0.05)


def test_a_forecast_bends_with_the_link():
    x, noise = np.random.default_rng(14).normal(size=(2, 2000))
    design = Design(Signals(ci.TimeSeries(np.column_stack([x, np.sin(2 * np.roll(x, 1)) + noise / 2]))), 1)
    forecast = ci.Kernel().prepare(design, Run()).forecast(Query.of([(0, 1)], [(1, 0)], [(1, 1)]))
    assert np.abs(forecast(np.full((1999, 1), 0.3)) - np.sin(2 * x[:-1] + 0.6)).mean() < 0.06


def test_exact_prediction_is_infinite_and_said_so():
    x = np.random.default_rng(9).normal(size=301)
    found = entropy_flow(np.column_stack([x[1:], x[:-1]]))
    assert found.value == np.inf
    assert any("exactly" in note for note in found.notes)


def test_a_source_of_symbols_acts_through_its_labels_and_a_target_of_them_is_refused():
    rng = np.random.default_rng(10)
    codes = rng.integers(4, size=800)
    data = {"s": np.array(list("abcd"))[codes], "y": np.roll(codes % 2, 1) * 2 + rng.normal(size=800)}
    assert entropy_flow(data).value == pytest.approx(np.log(2) / 2, abs=0.06)
    with pytest.raises(ci.DataError, match="'s' holds symbols"):
        ci.transfer_entropy(data, "y", "s", lags=1, estimator="kernel")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "rbf"}, "'gaussian' or 'polynomial'"),
        ({"width": -1}, "positive number"),
        ({"degree": 2}, "has no degree"),
        ({"n_centres": 0}, "whole number"),
        ({"loss": "huber"}, "or a function"),
        ({"regressor": LinearRegression}, "fit and predict"),
        ({"regressor": LinearRegression(), "width": 1}, "replaces the kernel"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        ci.Kernel(**settings)


def test_a_score_in_place_of_a_loss_is_refused():
    with pytest.raises(ValueError, match="not a score"):
        entropy_flow(PAIR.sample(200, rng=11), ci.Kernel(loss=r2_score))


def test_a_link_to_the_variance_has_its_value():
    x, noise = np.random.default_rng(15).normal(size=(2, 4000))
    data = np.column_stack([x, noise * np.exp(0.4 * np.roll(x, 1))])
    grid = np.linspace(-40, 40, 8001)[:, None]
    marginal = stats.norm.pdf(grid, scale=np.exp(0.4 * stats.norm.ppf(np.linspace(0.001, 0.999, 500)))).mean(
        axis=1
    )
    truth = special.entr(marginal).sum() / 100 - stats.norm.entropy()
    assert entropy_flow(data, test=None).value == pytest.approx(truth, abs=0.025)
    assert abs(entropy_flow(data, ci.Kernel(loss="squared"), test=None).value) < 0.01


def test_heavy_tails_keep_their_information_and_their_entropy():
    values = stats.multivariate_t(shape=np.eye(2), df=2, seed=16).rvs(4001)
    data = 7 * np.column_stack([values[1:, 0], values[:-1, 1]])
    alone = stats.t(2, scale=7).entropy()
    given = stats.multivariate_t(shape=49 * np.eye(2), df=2).entropy() - alone
    assert entropy_flow(data, test=None).value == pytest.approx(alone - given, abs=0.025)
    prepared = ci.Kernel().prepare(Design(Signals(ci.TimeSeries(data)), 1), Run())
    assert prepared.entropy(((1, 0),), ((0, 1),)) == pytest.approx(given, abs=0.05)


@pytest.mark.parametrize("warp", [np.exp, lambda values: values**3])
def test_a_monotone_warp_leaves_the_value(warp):
    data = PAIR.sample(2000, rng=17)
    plain, warped = (entropy_flow(each, test=None, background=None).value for each in (data, warp(data)))
    assert warped == pytest.approx(plain, abs=0.015)


def test_the_entropy_of_a_warped_target_holds_the_jacobian():
    data = PAIR.sample(3000, rng=18)
    prepared = ci.Kernel().prepare(Design(Signals(ci.TimeSeries(np.exp(data))), 1), Run())
    truth = stats.norm.entropy() + data[1:, 1].mean()
    assert prepared.entropy(((1, 0),), ((0, 1), (1, 1))) == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("estimator", ["kernel", "knn"])
@pytest.mark.parametrize("lags", [2, 8])
def test_independent_channels_that_pass_through_states_share_nothing(estimator, lags):
    rng = np.random.default_rng(19)
    volatility = np.exp(rng.normal(size=(40, 2))).repeat(100, axis=0)
    data = signal.lfilter([1], [1, -0.8], volatility * rng.standard_t(4, (4000, 2)), axis=0)
    assert abs(entropy_flow(data, estimator, lags=lags, test=None).value) < 0.015


def test_a_target_that_is_often_zero_gains_nothing_from_noise():
    noise = np.random.default_rng(20).normal(size=(2000, 2))
    data = np.maximum(signal.lfilter([1], [1, -0.8], noise, axis=0), 0) ** 2
    assert abs(entropy_flow(data, test=None).value) < 0.01


@pytest.mark.parametrize("estimator", [ci.Kernel(), ci.KNN()])
def test_local_values_and_entropies_cost_no_further_fit(estimator, monkeypatch):
    prepared = estimator.prepare(Design(Signals(ci.TimeSeries(PAIR.sample(500, rng=21))), 1), Run())
    query = Query.of([(0, 1)], [(1, 0)], [(1, 1)])
    value = prepared.estimate([query])[0].value
    monkeypatch.delattr(Design, "columns")
    assert prepared.local(query).mean() == pytest.approx(value)
    if isinstance(estimator, ci.Kernel):
        reduced, full = (prepared.entropy(query.target, each) for each in (query.given, query.predictors))
        assert reduced - full == pytest.approx(value)
