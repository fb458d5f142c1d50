import numpy as np
import pandas as pd
import pytest
import xarray as xr

import causalinfo as ci


def chain(rows=1500, seed=0):
    """a drives b, b drives c, and the innovations of a and d correlate."""
    coefficients = np.diag([0.5, 0.3, 0.3, 0.4]) + np.diag([0.6, 0.6, 0.0], 1)
    covariance = np.eye(4) + 0.5 * (np.eye(4, k=3) + np.eye(4, k=-3))
    return pd.DataFrame(
        ci.simulate.VARProcess([coefficients], covariance).sample(rows, rng=seed), columns=list("abcd")
    )


@pytest.mark.parametrize("correction", ["fdr", "holm", "max"])
def test_the_mixed_graph_is_recovered(correction):
    net = ci.network(chain(), lags=2, correction=correction, alpha=0.01)
    assert net.edges == [("a", "b"), ("b", "c")]
    assert net.coupling.edges == [("a", "d")]
    np.testing.assert_array_equal(net.coupling.value, net.coupling.value.T)
    assert list(net.to_networkx().edges) == net.edges
    assert "a ↔ d" in str(net)


@pytest.mark.parametrize("side", ["past", "present"])
@pytest.mark.parametrize("measure", ["transfer_entropy", "instantaneous_exchange", "directed_information"])
@pytest.mark.parametrize(("conditional", "given"), [(True, ["c", "d"]), (False, ["d"])])
def test_each_cell_is_the_pair_measure(measure, side, conditional, given):
    options = {"lags": 2, "side": side, "test": "f", "estimator": "gaussian"}
    net = ci.network(chain(), measure=measure, given="d", conditional=conditional, **options)
    pair = getattr(ci, measure)(chain(), "a", "b", given=given, **options)
    assert net.nodes == ["a", "b", "c"]
    assert net.value.sel(source="a", target="b") == pytest.approx(pair.value)
    assert net.pvalue.sel(source="a", target="b") == pytest.approx(pair.pvalue)


def test_regions_are_blocks():
    net = ci.network(chain(), channels={"front": ["a", "d"], "back": ["b", "c"]}, lags=1)
    block = ci.transfer_entropy(chain(), ["a", "d"], ["b", "c"], lags=1, estimator="gaussian")
    assert net.edges == [("front", "back")]
    assert net.value.sel(source="front", target="back") == pytest.approx(block.value)


@pytest.mark.parametrize("estimator", ["gaussian", "ksg", "kernel"])
def test_channel_order_plays_no_part(estimator):
    data = chain(400)[["a", "b", "c"]]
    first, second = (
        ci.network(each, lags=1, estimator=estimator, test=None) for each in (data, data.iloc[:, ::-1])
    )
    xr.testing.assert_allclose(first.value, second.value.reindex_like(first.value), atol=5e-3)


@pytest.mark.parametrize("estimator", ["gaussian", "ksg"])
def test_trial_order_plays_no_part(estimator):
    trials = chain(600).to_numpy().reshape(12, 50, 4)[..., :2]
    first, second = (
        ci.network(each, lags=1, estimator=estimator, test=None) for each in (trials, trials[::-1])
    )
    xr.testing.assert_allclose(first.value, second.value, atol=1e-4)


def test_time_reversal_keeps_an_interaction_and_drops_mixing():
    assert ("a", "b") in ci.network(chain(), lags=2, time_reversed=True).time_reversed.edges
    rng = np.random.default_rng(0)
    sensors = ci.simulate.VARProcess([[[0.9]]]).sample(3000, rng=rng) + rng.standard_normal((3000, 2))
    mixed = ci.network(sensors, lags=3, time_reversed=True)
    assert len(mixed.edges) == 2
    assert mixed.time_reversed.edges == []
    assert "Sensor mixing is likely" in str(mixed)


@pytest.fixture(scope="module")
def comparison():
    return ci.compare(ci.simulate.example())


def test_compare_tells_a_linear_from_a_nonlinear_link(comparison):
    links = comparison.to_frame().set_index(["source", "target"])
    assert links["found_by"][links["found_by"] != ""].to_dict() == {
        ("x", "linear"): "gaussian, knn, kernel, neural",
        ("x", "squared"): "knn, kernel, neural",
    }
    assert links.loc[("x", "linear"), "iggc_nats"] == pytest.approx(
        links.loc[("x", "linear"), "gaussian_value"], rel=0.3
    )
    assert len({(net.n_rows, net.lags, net.conditioning) for net in comparison.networks.values()}) == 1
    assert set(comparison.left_out) == {"ksg", "glm", "discrete"}


def test_agreement_matches_scipy(comparison):
    from scipy.stats import spearmanr

    links, agreement = comparison.to_frame(), comparison.agreement.loc["gaussian", "knn"]
    assert agreement["rank_correlation"] == pytest.approx(
        spearmanr(links["gaussian_value"], links["knn_value"])[0]
    )
    assert agreement["overlap"] == 0.5


def test_spikes_and_a_field_share_one_table():
    rng = np.random.default_rng(0)
    field = rng.standard_normal(2000)
    data = {"field": field, "spikes": rng.random(2000) < 1 / (1 + np.exp(2 - 1.5 * np.roll(field, 1)))}
    mixed = ci.compare(data, lags=1, alpha=0.01)
    links = mixed.to_frame().set_index("target")
    assert "glm" in links.loc["spikes", "found_by"]
    assert np.isnan(links.loc["spikes", "gaussian_value"])
    assert np.isnan(links.loc["field", "glm_value"])
    assert ci.network(data, lags=1, alpha=0.01).edges == [("field", "spikes")]
