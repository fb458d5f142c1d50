import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy, lognorm, poisson, t

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.core.signals import Signals
from causalinfo.execution.run import Run
from causalinfo.simulate.signals import autoregress, delay

NEURAL = {"estimator": "neural", "test": None}
COUPLED = ci.simulate.VARProcess(
    [[0.5, 0.4, 0.0], [0.0, 0.3, 0.2], [0.3, 0.0, 0.4]], [[1.0, 0.4, 0.2], [0.4, 1.0, 0.6], [0.2, 0.6, 1.0]]
)


@pytest.mark.parametrize("measure", ["transfer_entropy", "instantaneous_exchange", "directed_information"])
@pytest.mark.parametrize(("target", "given"), [(1, [2]), ([1, 2], [])])
def test_exact_values_of_a_var(measure, target, given):
    result = getattr(ci, measure)(COUPLED.sample(10_000, rng=0), 0, target, given=given, lags=2, **NEURAL)
    exact = getattr(COUPLED, measure)(0, target, given=given, lags=2)
    assert result.value == pytest.approx(exact, abs=0.02)
    assert result.diagnostics["iggc_nats"] == pytest.approx(exact, abs=0.02)


def test_mutual_information_with_nothing_given():
    x, e = np.random.default_rng(0).standard_normal((2, 4000))
    result = ci.mutual_information({"x": x, "y": x + e}, "x", "y", estimator="neural")
    assert result.value == pytest.approx(np.log(2) / 2, abs=0.03)
    assert result.diagnostics["iggc"] == pytest.approx(1, rel=0.1)
    assert result.pvalue < 1e-20


@pytest.mark.parametrize("name", ["squared_link", "variance_link"])
def test_links_that_a_linear_model_misses(name):
    data = ci.simulate.LINKS[name].sample(2000, rng=0)
    forward, backward = (
        ci.transfer_entropy(data, *pair, lags=1, estimator="neural") for pair in ((0, 1), (1, 0))
    )
    assert forward.value > 0.05 > 5 * abs(backward.value)
    assert forward.pvalue < 1e-6 < 0.01 < backward.pvalue


def test_a_fast_wave_needs_the_hidden_units():
    x, e = np.random.default_rng(0).standard_normal((2, 1500))
    data = {"x": x, "y": autoregress(np.sin(4 * delay(x)) + e, 0.5)}
    with_units, without = (
        ci.transfer_entropy(data, "x", "y", lags=1, estimator=ci.Neural(units=n), test=None) for n in (8, 0)
    )
    assert with_units.value == pytest.approx(np.log(1.5) / 2, abs=0.05)
    assert without.value < 0.02


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), ("rest", "move")])
def test_a_noisy_exclusive_or_lies_within_its_interval(labels):
    rng = np.random.default_rng(0)
    x, flips = rng.integers(2, size=3000), rng.random(3000) < 0.2
    y = np.cumsum(np.roll(x, 1) ^ flips) % 2
    result = ci.transfer_entropy(
        {"x": np.array(labels)[x], "y": np.array(labels)[y]}, "x", "y", lags=1, **NEURAL
    )
    low, high = result.confidence_interval()
    assert low < np.log(2) - entropy([0.2, 0.8]) < high < low + 0.08


def test_neurons_that_share_only_a_stimulus_exchange_nothing():
    time = np.arange(100) - np.array([40, 41])[:, None]
    rates = 0.02 + 0.5 * np.exp(-((time.T / 6) ** 2))
    spikes = np.random.default_rng(0).random((100, 100, 2)) < rates
    removed, kept = (
        ci.transfer_entropy(spikes, 0, 1, lags=1, evoked=evoked, **NEURAL).value
        for evoked in ("remove", "keep")
    )
    assert abs(removed) < 0.002 < 0.008 < kept  # counting gives 0.010


def test_local_values_average_to_the_estimate():
    result = ci.transfer_entropy(COUPLED.sample(500, rng=0), 0, [1, 2], lags=1, **NEURAL)
    assert float(np.mean(result.local_values())) == pytest.approx(result.value, abs=1e-9)


def test_entropy_rate_is_in_the_datas_units():
    signal = autoregress(7 * np.random.default_rng(0).standard_normal(4000), 0.6)
    result = ci.entropy_rate({"x": signal}, "x", lags=1, estimator="neural")
    assert result.value == pytest.approx(np.log(2 * np.pi * np.e * 49) / 2, abs=0.03)


def test_an_exact_copy_is_infinite_and_said_so():
    x = np.random.default_rng(0).standard_normal(501)
    result = ci.transfer_entropy({"x": x[1:], "y": x[:-1]}, "x", "y", lags=1, **NEURAL)
    assert result.value == np.inf
    assert "exactly" in str(result)


def test_a_link_has_one_value_alone_and_in_a_network():
    data = ci.simulate.example(600)
    net = ci.network(data, lags=1, search=False, **NEURAL)
    alone = ci.transfer_entropy(data, "x", "squared", given="rest", lags=1, **NEURAL)
    assert alone.value == pytest.approx(net.value.sel(source="x", target="squared").item(), abs=2e-3)


@pytest.mark.parametrize("scale", [1e-6, 1e3])
def test_a_network_holds_only_the_true_link_at_any_scale(scale):
    data = np.column_stack(
        [ci.simulate.PAIR.sample(2000, rng=0), np.random.default_rng(1).standard_normal((2000, 4))]
    )
    net = ci.network(scale * data, estimator="neural", coupling=False)
    assert np.argwhere(net.significant.values).tolist() == [[0, 1]]


def test_the_learned_feature_finds_what_fixed_features_miss():
    x, z, e = np.random.default_rng(0).standard_normal((3, 1500))
    data = {"x": x, "z": z, "y": 1.5 * delay(np.sin(3 * x) * np.sin(2 * z)) + 0.3 * e}
    default, fixed = (
        ci.transfer_entropy(data, "x", "y", given="z", lags=1, estimator="neural", test=test)
        for test in ("auto", "features")
    )
    assert default.pvalue < 1e-3 * min(fixed.pvalue, 1e-3)


def test_a_network_chooses_its_order_on_held_out_time():
    process = ci.simulate.random_var(5, 3, radius=0.998, rng=2)
    net = ci.network(process.sample(600, rng=0), estimator="neural", coupling=False)
    assert net.lags == np.flatnonzero(process.coefficients.any(axis=(1, 2))).max() + 1
    assert net.significant.values[process.graph].all()


@pytest.mark.parametrize(("channel", "size"), [(0, 60), (1, 60), (0, 1e4)])
def test_glitches_do_not_swamp_the_value(channel, size):
    data = ci.simulate.PAIR.sample(2000, rng=0)
    data[[300, 1500], channel] = size
    result = ci.transfer_entropy(data, 0, 1, lags=1, **NEURAL)
    assert result.value == pytest.approx(np.log(2) / 2, abs=0.04)
    assert float(result.local_values().mean()) == pytest.approx(result.value)


def test_heavy_tailed_noise_has_its_own_entropy():
    noise = np.random.default_rng(0).standard_t(4, 4000)
    result = ci.entropy_rate({"x": autoregress(noise, 0.6)}, "x", lags=1, estimator="neural")
    assert result.value == pytest.approx(t(4).entropy(), abs=0.035)  # a Gaussian's is 0.08 more


def test_a_hum_in_step_across_channels_is_no_link():
    rng = np.random.default_rng(0)
    hum = np.sin(1.508 * np.arange(50)[:, None] + rng.uniform(0, 7, (20, 1, 1)) + [0, 1])
    data = autoregress(rng.standard_normal((20, 2, 50)), 0.5).transpose(0, 2, 1) + hum
    assert ci.transfer_entropy(data, 0, 1, lags=6, estimator="neural").pvalue > 0.01


def test_a_continuous_source_into_three_symbols():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000)
    chances = softmax(np.column_stack([2 * x, x**2 - 1, 0 * x]), axis=1)
    drawn = (rng.random((3000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    data = {"x": x, "y": np.array(list("abc"))[np.roll(drawn, 1)]}
    forward, backward = (
        ci.transfer_entropy(data, *pair, lags=1, estimator="neural") for pair in ("xy", "yx")
    )
    exact = entropy(chances.mean(axis=0)) - entropy(chances, axis=1).mean()
    assert forward.value == pytest.approx(exact, abs=0.02)
    assert abs(backward.value) < 0.005
    assert forward.pvalue < 1e-20 < 0.01 < backward.pvalue


def test_a_source_of_four_symbols_acts_through_its_indicators():
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=2000)
    data = {"x": np.array(list("abcd"))[x], "y": np.roll(20 * (x % 3 == 1), 1) + rng.standard_normal(2000)}
    result = ci.transfer_entropy(data, "x", "y", lags=1, **NEURAL)
    assert result.value == pytest.approx(entropy([1, 3]), abs=0.05)


def test_a_likelihood_for_numbers_is_refused_for_symbols():
    data = {name: np.random.default_rng(seed).choice(list("abc"), 300) for seed, name in enumerate("xy")}
    with pytest.raises(ci.DataError, match=r"'y' holds 3 symbols.*likelihood='auto'"):
        ci.transfer_entropy(data, "x", "y", lags=1, estimator=ci.Neural(likelihood="poisson"))


def test_the_learned_test_finds_a_product_of_three_signs():
    *factors, e = np.random.default_rng(0).standard_normal((4, 6000))
    data = dict(zip("xuv", factors, strict=True), y=0.3 * delay(np.sign(factors).prod(axis=0)) + e)
    learned, fixed, backward = (
        ci.transfer_entropy(data, *pair, given=["u", "v"], lags=2, estimator="neural", test=test).pvalue
        for pair, test in (("xy", "learned"), ("xy", "features"), ("yx", "learned"))
    )
    assert learned < 1e-10 < 0.01 < min(fixed, backward)


def test_the_learned_test_is_not_misled_by_a_curved_common_cause():
    for seed in range(4):
        *drivers, d, e = np.random.default_rng(seed).standard_normal((5, 1000))
        cause = np.prod(drivers, axis=0)
        data = dict(zip("uvw", drivers, strict=True), x=cause + d / 2, y=delay(cause) + e / 2)
        result = ci.transfer_entropy(data, "x", "y", given="rest", lags=1, estimator="neural", test="learned")
        assert result.pvalue > 0.01


def test_a_warp_of_either_channel_leaves_the_value():
    x, y = ci.simulate.PAIR.sample(2000, rng=0).T
    plain = ci.transfer_entropy({"x": x, "y": y}, "x", "y", lags=1, estimator="gaussian", test=None)
    warped = ci.transfer_entropy({"x": x**3, "y": np.exp(y)}, "x", "y", lags=1, **NEURAL)
    assert warped.value == pytest.approx(plain.value, abs=0.02)


def test_a_warped_channel_s_entropy_holds_its_jacobian():
    logarithm = np.random.default_rng(0).standard_normal(4000)
    result = ci.entropy_rate({"x": 5 * np.exp(logarithm)}, "x", lags=1, estimator="neural")
    assert result.value == pytest.approx(-lognorm(1, scale=5).logpdf(5 * np.exp(logarithm)).mean(), abs=0.02)


def test_a_density_does_not_collapse_on_rounded_values():
    steps = np.random.default_rng(0).standard_normal(3000).round()
    series = ci.TimeSeries({"x": steps / 4}, kinds="continuous")
    exact = entropy(np.unique(steps, return_counts=True)[1]) + np.log(1 / 4)
    assert ci.entropy_rate(series, "x", lags=1, estimator="neural").value == pytest.approx(exact, abs=0.04)


def test_counts_spread_more_widely_without_their_source():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000)
    chances = poisson(np.exp(1 + x / 2)[:, None]).pmf(np.arange(60))
    result = ci.transfer_entropy(
        {"x": x, "y": rng.poisson(np.exp(1 + delay(x) / 2))}, "x", "y", lags=1, **NEURAL
    )
    assert result.value == pytest.approx(entropy(chances.mean(0)) - entropy(chances, axis=1).mean(), abs=0.03)


@pytest.mark.parametrize("warp", [np.positive, np.exp])
def test_a_forecast_is_the_expected_value_in_the_datas_units(warp):
    x, e = np.random.default_rng(0).standard_normal((2, 3000))
    series = ci.TimeSeries({"x": 10 * x, "y": 3 + 2 * warp(0.5 * delay(x) + 0.5 * e)})
    prepared = ci.Neural().prepare(Design(Signals(series), 1), Run())
    forecast, drive = prepared.forecast(Query.of([(0, 1)], [(1, 0)], [(1, 1)])), 0.5 * x[:-1]
    for shift in (0, 4):
        exact = 3 + 2 * warp(drive + shift / 20 + (warp is np.exp) / 8)
        assert np.median(np.abs(forecast(np.full((2999, 1), shift)) - exact)) < 0.06


def test_settings_load_no_torch():
    script = "import sys, causalinfo as ci; ci.Neural(); ci.models.JRNGC(); ci.iggc; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
