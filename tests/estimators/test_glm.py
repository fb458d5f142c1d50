import json

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import causalinfo as ci
from benchmarks.spikes_validity import GLM_NULLS, bursting
from causalinfo.estimators.glm import links
from causalinfo.simulate.markov import MARKOV_CHAINS
from causalinfo.simulate.spiking import SpikingNetwork, random_spiking_network


def history(data, channels, lags):
    """(row, column), with an intercept, for the rows from the longest lag on."""
    columns = [data[max(lags) - lag : len(data) - lag, channel] for channel in channels for lag in lags]
    return np.column_stack([np.ones(len(data) - max(lags)), *columns])


def pair(kernel, rows=30_000, rng=0):
    """Neuron 0 drives neuron 1."""
    kernels = np.zeros((len(kernel), 2, 2))
    kernels[:, 0, 1] = kernel
    return SpikingNetwork(kernels, 0.03).sample(rows, rng=rng)


def stimulus_and_counts(dispersion, rows=1500):
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows)
    rate = np.exp(0.5 + 0.3 * np.roll(x, 2))
    y = rng.poisson(rate * (rng.gamma(1 / dispersion, dispersion, rows) if dispersion else 1))
    return np.column_stack([10 * x + 3, y])


def test_bernoulli_fit_equals_statsmodels():
    spikes = random_spiking_network(3, lags=3, rate=0.05, rng=0).sample(6000, rng=0)
    full, reduced = (
        sm.Logit(spikes[3:, 1] * 1.0, history(spikes, channels, [1, 2, 3])).fit(disp=0)
        for channels in ([0, 1, 2], [1, 2])
    )
    found = ci.transfer_entropy(spikes, 0, 1, given=2, lags=3, test="lr")
    assert (found.estimator, found.df) == ("glm", 3)
    assert found.statistic == pytest.approx(2 * (full.llf - reduced.llf), abs=1e-4)
    assert found.value == pytest.approx(found.statistic / (2 * 5997))
    assert found.pvalue == pytest.approx(stats.chi2.sf(found.statistic, 3))
    np.testing.assert_allclose(found.diagnostics["kernel"], full.params[1:4], atol=2e-3)


@pytest.mark.parametrize(
    ("family", "dispersion", "model"),
    [("poisson", 0, sm.Poisson), ("negative-binomial", 0.7, sm.NegativeBinomial)],
)
def test_count_fits_equal_statsmodels(family, dispersion, model):
    data = stimulus_and_counts(dispersion)
    full, reduced = (
        model(data[2:, 1], history(data, channels, [1, 2])).fit(method="newton", disp=0)
        for channels in ([0, 1], [1])
    )
    found = ci.transfer_entropy(data, 0, 1, lags=2, estimator=ci.GLM(family=family), test="lr")
    assert found.statistic == pytest.approx(2 * (full.llf - reduced.llf), abs=1e-3)
    assert found.diagnostics["log_likelihood"] == pytest.approx(full.llf, abs=1e-3)
    assert found.diagnostics["dispersion"] == pytest.approx(full.params[-1] if dispersion else 0, abs=1e-3)
    assert found.local_values().mean() == pytest.approx(found.value)
    np.testing.assert_allclose(found.diagnostics["kernel"], full.params[1:3], atol=1e-4)
    assert ci.transfer_entropy(data, 0, 1, lags=2).diagnostics["family"] == family


def test_blocks_and_the_present_follow_the_chain_rule():
    spikes = SpikingNetwork(np.full((2, 3, 3), 0.3), 0.1).sample(4000, rng=1)
    past, now = history(spikes, range(3), [1, 2]), spikes[2:]

    def gain(target, given):
        models = np.column_stack([past, now[:, [*given, 0]]]), np.column_stack([past, now[:, given]])
        full, reduced = (sm.Logit(now[:, target] * 1.0, each).fit(disp=0).llf for each in models)
        return 2 * (full - reduced)

    found = ci.instantaneous_exchange(spikes, 0, [1, 2], lags=2, test="lr")
    assert (found.statistic, found.df) == (pytest.approx(gain(1, []) + gain(2, [1]), abs=1e-4), 2)
    parts = ci.decompose(spikes, 0, 1, given=2, lags=2)
    directed = ci.directed_information(spikes, 0, 1, given=2, lags=2)
    assert directed.value == pytest.approx(parts.forward.value + parts.instantaneous.value, abs=1e-8)


def test_symbols_are_factors_and_an_empty_conditioning_works():
    rng = np.random.default_rng(2)
    symbols = rng.integers(3, size=3000)
    data = {
        "x": np.array(["a", "b", "c"])[symbols],
        "y": np.where(rng.random(3000) < 0.3 + 0.2 * (symbols == 1), 1, -1),
    }
    found = ci.mutual_information(data, "x", "y", estimator="glm", test="lr")
    saturated = ci.mutual_information(data, "x", "y", estimator=ci.Discrete(correction=None))
    assert (found.value, found.df) == (pytest.approx(saturated.value, abs=1e-8), 2)
    assert "sign" not in found.diagnostics


@pytest.mark.parametrize("name", ["noisy_copy", "logistic", "feedback", "sparse", "delayed"])
def test_the_likelihood_ratio_per_row_converges_to_the_transfer_entropy(name):
    chain = MARKOV_CHAINS[name]
    spikes, truth = chain.sample(100_000, rng=3), chain.transfer_entropy(0, 1)
    low, high = ci.transfer_entropy(spikes, 0, 1, lags=chain.order, test=None).confidence_interval(0.999)
    assert low < truth < high < low + 0.015
    rate = ci.entropy_rate(spikes, 1, lags=chain.order, estimator="glm").value
    assert rate == pytest.approx(
        chain.entropy([(1, 0)], [(1, lag + 1) for lag in range(chain.order)]), abs=0.01
    )


def test_separation_gives_a_finite_ratio_and_a_tiny_p():
    spikes = (np.random.default_rng(4).random((20_000, 2)) < 0.08).astype(int)
    spikes[1:, 1] *= 1 - spikes[:-1, 0]
    found = ci.transfer_entropy(spikes, 0, 1, lags=1)
    saturated = ci.transfer_entropy(spikes, 0, 1, lags=1, estimator=ci.Discrete(correction=None))
    assert found.value == pytest.approx(saturated.value, rel=1e-4)
    assert (found.df, found.diagnostics["sign"], found.notes) == (1, -1, ())
    assert found.pvalue < 1e-40


@pytest.mark.parametrize("rate", [0.5, 0.02])
@pytest.mark.parametrize("lags", [1, 12])
def test_exact_prediction_gives_the_targets_entropy(rate, lags):
    bits = (np.random.default_rng(5).random(5001) < rate).astype(int)
    found = ci.transfer_entropy({"x": bits[1:], "y": bits[:-1]}, "x", "y", lags=lags)
    assert found.value == pytest.approx(stats.bernoulli(bits.mean()).entropy(), rel=0.03)
    assert found.pvalue < 1e-100


def test_tiny_values_print_their_digits_and_bits_per_spike():
    spikes = pair([0.15], rows=300_000)
    found = ci.transfer_entropy(spikes, 0, 1, lags=1)
    assert found.diagnostics["bits_per_spike"] == pytest.approx(
        found.value / np.log(2) / spikes[1:, 1].mean()
    )
    assert "e-0" in str(found) and "bits per spike" in str(found)


def test_a_long_kernel_is_found_and_recovered():
    kernel = 0.9 * np.sin(np.pi * np.arange(1, 31) / 31) ** 2
    found = ci.transfer_entropy(pair(kernel, rows=100_000), 0, 1)
    assert found.lags in (24, 32) and found.df < 10
    assert np.abs(found.diagnostics["kernel"][:24] - kernel[:24]).max() < 0.25
    assert found.diagnostics["sign"] == 1


def test_a_network_has_the_right_signs():
    system = random_spiking_network(5, inputs=2, rng=6)
    net = ci.network(system.sample(60_000, rng=6), self_links=True, alpha=0.001)
    np.testing.assert_array_equal(net.diagnostics["sign"] * net.significant, system.signs)


@pytest.mark.parametrize("measure", ["transfer_entropy", "instantaneous_exchange"])
def test_the_shortcut_for_large_networks_changes_no_small_p_value(monkeypatch, measure):
    spikes = random_spiking_network(6, inputs=1, lags=3, rate=0.1, rng=7).sample(30_000, rng=7)
    options = {"measure": measure, "lags": 3, "coupling": False, "test": "lr"}
    exact = ci.network(spikes, **options).pvalue.values
    monkeypatch.setattr(links, "_APPROXIMATE_FROM", 0)
    quick = ci.network(spikes, **options).pvalue.values
    assert 0 < np.nanmax(np.abs(quick - exact)) < 0.02
    np.testing.assert_array_equal(quick[exact < 0.05], exact[exact < 0.05])


def test_time_rescaling_accepts_the_right_model_and_rejects_a_wrong_one():
    right = [ci.transfer_entropy(pair([2, 2], 5000, seed), 0, 1, lags=2, test=None) for seed in range(20)]
    assert min(each.diagnostics["rescaling_pvalue"] for each in right) > 0.005
    wrong = ci.transfer_entropy(bursting(np.random.default_rng(0)), 0, 1, lags=2, test=None)
    assert wrong.diagnostics["rescaling_pvalue"] < 1e-6


@pytest.mark.parametrize(
    "name",
    [
        "bursting, 3 lags",
        "pacemakers, 5 lags",
        "shared bump",
        "shared bump, 5 trials, 20 lags",
        "shared gain in each trial, 20 lags",
        "rising counts, 2 lags",
        "overdispersed",
    ],
)
def test_the_default_test_holds_where_the_textbook_one_fails(name):
    case = GLM_NULLS[name]
    samples = [case.draw(np.random.default_rng(seed)) for seed in range(40)]

    def rejections(**options):
        return sum(
            ci.transfer_entropy(each, 0, 1, lags=case.lags, **options).pvalue < 0.05 for each in samples
        )

    assert rejections() <= 6 < rejections(estimator=ci.GLM(family="poisson", baseline="constant"), test="lr")


@pytest.mark.parametrize(
    "name",
    [
        "chain with sharp delays",
        "common driver with sharp delays",
        "place cells, given the position",
        "squared tuning, given the signal",
        "own weekly patterns",
        "XOR of two given trains",
        "coincidences of two given trains, 12 neurons",
        "XOR of two given bits, 24 dense channels",
    ],
)
def test_what_the_model_misfits_is_not_credited_to_the_source(name):
    samples = [GLM_NULLS[name].draw(np.random.default_rng(seed)) for seed in range(10)]
    default, textbook = (
        [ci.transfer_entropy(each, 0, 1, given="rest", test=test) for each in samples]
        for test in ("auto", "lr")
    )
    assert sum(each.pvalue < 0.01 for each in default) <= 1
    assert sum(each.pvalue < 0.01 for each in textbook) >= 5


def test_a_network_keeps_the_links_of_a_sharp_chain_and_not_its_shortcut():
    spikes = GLM_NULLS["chain with sharp delays"].draw(np.random.default_rng(0))
    net = ci.network(spikes, alpha=0.001)
    assert np.argwhere(net.significant.values).tolist() == [[0, 2], [2, 1]]
    assert net.pvalue.values[0, 1] == pytest.approx(
        ci.transfer_entropy(spikes, 0, 1, given=2, lags=net.lags).pvalue
    )


def test_links_survive_a_shared_cycle():
    rng = np.random.default_rng(0)
    weekly = GLM_NULLS["own weekly patterns"].draw(rng)
    weekly[:, 1] += rng.binomial(np.roll(weekly[:, 0], 1), 0.6)
    flashes = np.arange(5000) % 10 == 0
    evoked = np.column_stack([flashes, rng.random(5000) < 0.03 + 0.3 * np.roll(flashes, 3)])
    assert max(ci.transfer_entropy(each, 0, 1).pvalue for each in (weekly, evoked)) < 1e-4


def test_a_condition_that_is_constant_in_each_trial_is_not_taken_for_baseline():
    rng = np.random.default_rng(8)
    condition = np.broadcast_to(np.arange(20)[:, None] % 2, (20, 400))
    data = np.stack([condition, rng.random((20, 400)) < 0.03 + 0.06 * condition], axis=-1)
    assert ci.transfer_entropy(data, 0, 1, lags=3).pvalue < 1e-3


def test_dead_time_is_named():
    spikes = (np.random.default_rng(9).random((30_000, 3)) < 0.04).astype(int)
    assert ci.network(spikes, lags=2).notes == ()
    spikes[:, 1] *= np.convolve(spikes[:, 0], np.ones(3), "same") == 0
    for found in (
        ci.network(spikes, lags=2),
        ci.transfer_entropy(spikes, 0, 1, lags=2, estimator="discrete"),
    ):
        assert any("'0' and '1')" in note and "artefact" in note for note in found.notes)


@pytest.mark.parametrize(
    ("target", "settings", "reason"),
    [
        (np.sin(np.arange(300)), {}, "'y' is continuous"),
        (np.arange(300) % 40 + 20, {}, "kinds="),
        (np.resize(["a", "b", "c"], 300), {}, "3 symbols"),
        (np.resize([0, 0, 0, 1, 0, 0, 1, 2], 300), {"family": "bernoulli"}, "reaches 2"),
    ],
)
def test_unsuitable_targets_are_refused(target, settings, reason):
    data = {"x": np.random.default_rng(0).integers(2, size=300), "y": target}
    with pytest.raises(ci.DataError, match=reason):
        ci.transfer_entropy(data, "x", "y", estimator=ci.GLM(**settings))


@pytest.mark.parametrize(
    "bad", [{"family": "gamma"}, {"basis": "x"}, {"width": 0}, {"n_cosines": 0}, {"baseline": True}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ci.GLM(**bad)


def test_the_nine_neurons_of_kim_et_al(reference_data):
    simulated = np.load(reference_data / "kim2011_spikes/sim_9neuron.npz")
    expected = json.loads((reference_data / "kim2011_spikes/expected.json").read_text())
    options = {"estimator": ci.GLM(basis="windows", width=2), "self_links": True, "coupling": False}
    short, long = (ci.network(simulated["x"], lags=lags, **options) for lags in (4, 6))

    def by_target(read):
        return np.where(np.equal(expected["windows_q_by_target"], 2), read(short), read(long))

    deviance = by_target(lambda net: net.diagnostics["deviance"])
    np.testing.assert_allclose(deviance, expected["recomputed"]["deviance"], atol=1e-4)
    found = stats.false_discovery_control(by_target(lambda net: net.pvalue), axis=None).reshape(9, 9) <= 0.05
    np.testing.assert_array_equal(found * by_target(lambda net: net.diagnostics["sign"]), simulated["truth"])


@pytest.mark.parametrize("number", [1, 2])
def test_the_grasshoppers_stimulus_drives_its_spikes_after_6_to_7_ms(reference_data, number):
    recording = np.load(reference_data / f"grasshopper/recording{number}.npz")
    data = {
        "stimulus": recording["stimulus"].reshape(-1, 20).mean(axis=1),
        "spikes": ci.bin_spikes([recording["spike_times_us"]], 1000, stop=10**7).values[:, 0],
    }
    scan = ci.delay_scan(data, "stimulus", "spikes", delays=range(1, 21))
    assert scan.delay in (6, 7) and scan.pvalue < 1e-20 and scan.diagnostics["sign"] == 1
