import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import causalinfo as ci
from causalinfo.simulate.signals import autoregress, delay

PAIR = ci.simulate.PAIR.sample(2000, rng=0)


def noise(channels, rows, seed=0):
    return np.random.default_rng(seed).standard_normal((channels, rows))


@pytest.fixture(scope="module")
def var():
    process = ci.simulate.random_var(4, 2, density=0.3, rng=3)
    data = process.sample(10_000, rng=0)
    return process, data, ci.iggc(data, lags=ci.Lags(max=4))


def test_closed_form_at_each_lag(var):
    process, data, scores = var
    closed = process.coefficients**2 * data.var(0)[:, None] / np.diag(process.covariance)
    assert scores.by_lag.dims == ("lag", "source", "target")
    assert scores.lags == 2 == scores.lag_table.idxmin()
    np.testing.assert_allclose(scores.by_lag[:2], closed, rtol=0.1, atol=0.002)
    assert not scores.by_lag[2:].any()


def test_nats_equal_the_exact_transfer_entropy(var):
    process, _, scores = var
    for source, target in np.argwhere(~np.eye(4, dtype=bool)):
        given = sorted({0, 1, 2, 3} - {source, target})
        exact = process.transfer_entropy(source, target, given=given, lags=2)
        assert scores.nats[source, target] == pytest.approx(exact, abs=0.03)


def test_theorem_1_nonnegative_and_zero_just_where_there_is_no_link(var):
    process, _, scores = var
    assert (scores.readouts >= 0).all()
    np.testing.assert_array_equal(scores.value > 0.002, process.graph)


def test_theorem_1_scaling_the_noise_variance_divides_iggc():
    x, e = noise(2, 4000)
    values = [
        ci.iggc({"x": x, "y": 3 * np.tanh(delay(x)) + np.sqrt(c) * e}, lags=1).value[0, 1] for c in (0.25, 1)
    ]
    assert values[0] / values[1] == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("sigma", [0.1, 1])
def test_theorem_2_iggc_is_the_squared_jacobian_over_the_noise_variance(sigma):
    x, e = noise(2, 3000)
    y = np.sin(2 * delay(x)) + sigma * e
    scores = ci.iggc({"x": x, "y": y}, lags=1, likelihood="gaussian")
    fisher, jacobian = (scores.readouts.sel(readout=name)[0, 0, 1].item() for name in ("fisher", "jacobian"))
    assert fisher * scores.diagnostics["variance"][1] == pytest.approx(jacobian, rel=1e-9)
    assert fisher == pytest.approx(np.mean(4 * np.cos(2 * x) ** 2) * x.var() / sigma**2, rel=0.2)


def test_every_readout_of_a_squared_link():
    x, e = noise(2, 8000)
    y = 0.5 * delay(x) ** 2 + e
    found = ci.iggc({"x": x, "y": y}, lags=1).readouts[:, 0, 0, 1].to_series().to_dict()
    closed = {
        "fisher": 1,
        "literal": 3,
        "empirical": 1,
        "jacobian": 1 / 1.5,
        "absolute": (2 / np.pi / 1.5) ** 0.5,
    }
    assert found == pytest.approx(closed, rel=0.15)


def test_a_link_that_acts_only_on_variance():
    data = ci.simulate.LINKS["variance_link"].sample(4000, rng=0)
    assert ci.iggc(data, lags=1).value[0, 1] == pytest.approx(2 * 0.4**2, rel=0.15)
    assert ci.iggc(data, lags=1, likelihood="gaussian").value[0, 1] < 0.01


def test_spikes_and_counts():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(8000)
    rate, chance = np.exp(0.5 * delay(x)), 1 / (1 + np.exp(2 - delay(x)))
    scores = ci.iggc({"x": x, "counts": rng.poisson(rate), "spikes": rng.random(8000) < chance}, lags=1)
    np.testing.assert_allclose(
        scores.value[0, 1:], [0.25 * rate.mean(), np.mean(chance * (1 - chance))], rtol=0.15
    )


def test_a_product_with_no_main_effect_among_many_inputs():
    channels = noise(20, 800)
    channels[0] += np.roll(channels[3], 1) * np.roll(channels[11], 3)
    scores = ci.iggc(channels.T, lags=ci.Lags(max=3))
    assert np.argwhere(scores.by_lag.values > 0.2).tolist() == [[0, 3, 0], [2, 11, 0]]
    assert "uses lag 3, the longest allowed" in scores.footer()


def test_the_order_reaches_links_that_no_linear_or_product_term_sees():
    x, *e = noise(3, 1500)
    data = {"x": x, "wave": np.sin(4 * np.roll(x, 4)) + e[0], "spread": e[1] * np.exp(0.4 * np.roll(x, 3))}
    scores = ci.iggc(data, lags=ci.Lags(max=6))
    assert np.argwhere(scores.by_lag.values > 0.1).tolist() == [[2, 0, 2], [3, 0, 1]]


def test_more_inputs_than_rows():
    process = ci.simulate.random_var(30, 3, density=0.05, rng=1)
    scores = ci.iggc(process.sample(130, rng=0), lags=5)
    assert roc_auc_score(process.graph.ravel(), scores.value.values.ravel()) > 0.99
    assert scores.nats.isnull().all()


@pytest.mark.parametrize(
    "system", [ci.simulate.lorenz96(6, rng=0), ci.simulate.nonlinear_network(6, 800, rng=0)]
)
def test_nonlinear_graphs_are_recovered(system):
    scores = ci.iggc(system.data, lags=ci.Lags(max=3))
    assert roc_auc_score(system.graph.ravel(), scores.value.values.ravel()) > 0.99


@pytest.mark.parametrize("scale", [1e-6, 1, 1e3])
def test_only_the_true_link_at_any_scale(scale):
    value = ci.iggc(scale * np.column_stack([PAIR, *noise(4, 2000, 1)])).value.values
    assert np.argwhere(value > 0.02).tolist() == [[0, 1], [1, 1]]


def test_directed_information_adds_the_present():
    x, e = noise(2, 4000)
    scores = ci.iggc({"x": x, "y": autoregress(x + e, 0.5)}, lags=1, measure="directed_information")
    assert scores.by_lag.sel(lag=0)[0, 1] == pytest.approx(1, rel=0.1)
    assert scores.nats[0, 1] == pytest.approx(np.log(2) / 2, abs=0.03)
    assert not np.diag(scores.by_lag.sel(lag=0)).any()


def test_nuisance_channels_explain_links_away_and_are_no_nodes():
    data = dict(zip("xyz", ci.simulate.NULLS["tight_driver"].sample(1000, rng=0).T, strict=True))
    assert ci.iggc(data, channels=["x", "y"], lags=1).value[0, 1] > 0.1
    scores = ci.iggc(data, given="z", lags=1)
    assert scores.value.shape == (2, 2)
    assert scores.value[0, 1] < 0.1 * scores.gain[1]


def test_local_values_show_when_a_link_acts():
    x, e = noise(2, 2000)
    x[1000:] *= 3
    scores = ci.iggc({"x": x, "y": 0.3 * delay(x) ** 2 + e}, lags=2, local=True)
    np.testing.assert_allclose(scores.local.mean("row"), scores.value, atol=1e-12)
    course = scores.local.sel(source="x", target="y")
    assert course[course.time > 1000].mean() / course[course.time < 1000].mean() == pytest.approx(9, rel=0.3)


def test_the_flow_is_the_gradient_of_the_true_log_likelihood():
    """y[t] is normal with mean -x[t-2] and deviation exp(0.4 z[t-1])."""
    x, z, e = noise(3, 6000)
    spread = np.exp(0.4 * np.roll(z, 1))
    scores = ci.iggc({"x": x, "z": z, "y": -np.roll(x, 2) + spread * e}, lags=2, flow=True)
    assert scores.flow.dims == ("row", "lag", "source", "target")
    for source, lag, true in (("x", 2, -e / spread), ("z", 1, 0.4 * (e**2 - 1))):
        found = scores.flow.sel(source=source, lag=lag, target="y")
        assert np.std(found - true[found.time.astype(int)]) < 0.15 * true.std()
    np.testing.assert_allclose((scores.flow**2).mean("row"), scores.readouts.sel(readout="empirical"))


@pytest.mark.parametrize("model", ["grown", ci.models.JRNGC(hidden=8, blocks=0, steps=300, rate=0.02)])
def test_the_fisher_matrix_of_a_linear_link_is_the_outer_product_of_its_slopes(model):
    x, z, nuisance, e = noise(4, 6000)
    data = {
        "x": x,
        "z": z,
        "y": np.roll(x, 1) - 0.5 * np.roll(z, 2) + np.roll(nuisance, 1) + e,
        "w": nuisance,
    }
    scores = ci.iggc(data, given="w", lags=2, model=model, fisher_matrix=True)
    assert scores.fisher_matrix.dims == ("target", "source", "lag", "other_source", "other_lag")
    slopes = np.array([[1, 0], [0, -0.5], [0, 0]])
    np.testing.assert_allclose(
        scores.fisher_matrix.sel(target="y"), np.multiply.outer(slopes, slopes), atol=0.1
    )
    np.testing.assert_allclose(np.einsum("tslsl->lst", scores.fisher_matrix), scores.by_lag)


def test_ensemble_maximum_saving_and_printing(tmp_path):
    scores = ci.iggc(PAIR, lags=2, ensemble=3, over_lags="max", local=True, flow=True, fisher_matrix=True)
    assert 0 < scores.spread[0, 1] < 0.05
    assert scores.value[0, 1] == pytest.approx(scores.by_lag[0, 0, 1])
    scores.save(tmp_path / "scores.nc")
    loaded = ci.load(tmp_path / "scores.nc")
    assert all(
        getattr(loaded, name).equals(getattr(scores, name)) for name in ("by_lag", "flow", "fisher_matrix")
    )
    assert str(loaded) == str(scores)
    assert scores.summary()["lag"].tolist() == [1]


def test_threads_change_no_bit_and_torch_is_left_as_it_was():
    data, state = ci.simulate.nonlinear_network(8, 300, rng=0).data, torch.get_rng_state()
    first, second = (ci.iggc(data, lags=ci.Lags(max=5), n_jobs=n_jobs) for n_jobs in (1, 3))
    assert first.readouts.equals(second.readouts)
    assert torch.equal(state, torch.get_rng_state())


def test_trials_and_masks():
    scores = ci.iggc(ci.simulate.PAIR.sample(5, trials=400, rng=0))
    assert scores.nats[0, 1] == pytest.approx(np.log(2) / 2, abs=0.04)
    half = np.concatenate([PAIR[:1000], autoregress(noise(2, 1000, 5), 0.5).T])
    masked = ci.iggc(ci.TimeSeries(half, mask=np.arange(2000) < 1000), lags=1)
    assert (masked.n_rows, masked.value[0, 1] < 0.02) == (999, True)


def test_long_data_is_fitted_on_a_sample_and_read_out_whole(monkeypatch):
    monkeypatch.setattr("causalinfo.estimators.neural.grower._MOST_ROWS", 3000)
    scores = ci.iggc(ci.simulate.PAIR.sample(20_000, rng=0), lags=1, local=True)
    assert scores.value[0, 1] == pytest.approx(1, rel=0.12)
    assert (scores.local[:, 0, 1] > 0.8).all()


def test_an_exact_copy_is_said_to_be_one():
    (x,) = noise(1, 301)
    assert "infinite: y." in str(ci.iggc({"x": x[1:], "y": x[:-1]}, lags=1))


def test_white_noise_is_reported_and_gives_no_graph():
    with pytest.warns(RuntimeWarning, match="learned nothing"):
        scores = ci.iggc(noise(4, 500).T, flow=True, fisher_matrix=True)
    assert not (scores.value.any() or scores.flow.any() or scores.fisher_matrix.any())
    assert "learned nothing" in str(scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "transformer"}, "must be one of"),
        ({"readout": "hessian"}, "readout is"),
        ({"flow": "x"}, "flow is"),
        ({"ensemble": 0}, "ensemble is"),
        ({"likelihood": "poisson"}, "not Poisson"),
        ({"likelihood": "bernoulli"}, "not Bernoulli"),
        ({"model": "cmlp", "measure": "directed_information"}, "past only"),
        ({"lags": 1990}, "Too few rows"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ci.iggc(PAIR, **options)


def test_every_tensor_is_made_on_the_chosen_device():
    data = ci.simulate.nonlinear_network(10, 450, links=6, rng=0).data
    data[:, 0] *= np.exp(0.5 * np.roll(data[:, 1], 1))
    with torch.device("meta"):  # a tensor made without a device lands here, and mixes with no other
        scores = ci.iggc(data, lags=ci.Lags(max=4), device="cpu", n_jobs=1, local=True)
    assert all(scores.diagnostics[part].any() for part in ("products", "units", "learned_variance"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("model", ["grown", ci.models.CLSTM(hidden=4, steps=150, rate=0.3, penalty=0.02)])
def test_cuda_agrees_with_the_cpu(model):
    data = ci.simulate.example()
    cpu, cuda = (ci.iggc(data, lags=2, model=model, device=device).value for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda, cpu, rtol=0.05, atol=0.01)
