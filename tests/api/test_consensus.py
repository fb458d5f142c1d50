from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import false_discovery_control

import causalinfo as ci

PAIR = ["gaussian", "kernel"]


@pytest.fixture(scope="module")
def comparison():
    x, *noise = np.random.default_rng(1).standard_normal((4, 1500))
    past = np.roll(x, 1)
    data = {"x": x, "line": past + noise[0], "bend": past**2 + noise[1], "size": np.exp(past / 2) * noise[2]}
    return ci.compare(data, lags=1, alpha=0.01)


def test_each_link_gets_its_kind_and_a_value_that_suits_it(comparison):
    links = comparison.consensus.to_frame().query("significant").set_index("target")
    assert comparison.edges == [("x", "line"), ("x", "bend"), ("x", "size")]
    assert links["kind"].tolist() == ["linear", "curved", "variance"]
    assert links["estimator"]["line"] == "gaussian"
    assert links["estimator"]["size"] in ("kernel", "neural")
    for target, link in links.iterrows():
        own = comparison[link.estimator]
        assert [link.value, link.low, link.high] == [
            each.loc["x", target] for each in (own.value, own.low, own.high)
        ]


def test_the_printed_result_leads_with_the_graph(comparison):
    headline, graph, *_ = str(comparison).split("\n\n")
    assert "3 of 12 links found" in headline
    assert graph.startswith("x ─┬─▶")
    assert "└─▶" in graph and "on the variance" in graph


def test_every_value_has_an_interval(comparison):
    for network in (*comparison.networks.values(), comparison.consensus, comparison.consensus.coupling):
        links = network.to_frame()
        assert ((links.low <= links.value) & (links.value <= links.high) & (links.high > 0)).all()


def test_only_a_gap_between_intervals_is_a_disagreement(comparison):
    apart = comparison.disagreements.set_index(["source", "target"])
    assert apart["lower"]["x", "bend"] == "gaussian"
    assert ("line", "x") not in apart.index


def test_the_correction_counts_each_link_once(comparison):
    for network in comparison.consensus, comparison.consensus.coupling:
        links = network.to_frame()
        assert links.adjusted_pvalue.values == pytest.approx(false_discovery_control(links.pvalue))


def test_a_test_that_estimators_share_counts_once(comparison):
    thrice = replace(comparison, networks={**comparison.networks, "again": comparison["kernel"]})
    assert thrice.consensus.pvalue.equals(comparison.consensus.pvalue)


def test_one_estimator_is_its_own_consensus():
    alone = ci.compare(ci.simulate.example(300), estimators=["gaussian"])
    assert alone.consensus.pvalue.values == pytest.approx(alone["gaussian"].pvalue.values, nan_ok=True)
    assert (alone.consensus.kind == "").all()


def test_a_curved_common_cause_fools_the_linear_test_and_not_the_consensus():
    def pvalues(seed):
        z, *noise = np.random.default_rng(seed).standard_normal((3, 400))
        data = {"x": np.roll(z, 1) ** 2 + noise[0], "y": np.roll(z, 2) ** 2 + noise[1], "z": z}
        found = ci.compare(data, estimators=PAIR, given=["z"], lags=2, coupling=False)
        return found["gaussian"].pvalue.loc["x", "y"], found.consensus.pvalue.loc["x", "y"]

    linear, consensus = (np.array([pvalues(seed) for seed in range(12)]) <= 0.05).sum(axis=0)
    assert linear == 12
    assert consensus <= 2


def test_gaussian_intervals_cover_a_known_value():
    def covers(seed):
        link = ci.compare(ci.simulate.PAIR.sample(300, rng=seed), estimators=["gaussian"], lags=1)["gaussian"]
        return link.low[0, 1] <= np.log(2) / 2 <= link.high[0, 1]

    assert sum(map(covers, range(60))) >= 52


def test_a_table_that_is_too_sparse_does_not_give_the_value():
    rng = np.random.default_rng(0)
    x = rng.poisson(8, 600)
    counts = ci.TimeSeries({"x": x, "y": rng.poisson(np.exp(1 + 0.1 * np.roll(x, 1)))}, kinds="count")
    found = ci.compare(counts, estimators=["discrete", "glm"], lags=2, coupling=False)
    assert found.consensus.diagnostics["estimator"].loc["x", "y"] == "glm"


def test_an_exact_link_is_printed_as_infinite():
    x = np.random.default_rng(0).standard_normal(200)
    exact = ci.compare({"x": x, "y": np.roll(x, 1)}, estimators=PAIR, lags=1)
    assert "x ───▶ y  infinite" in str(exact)
    assert exact.consensus.kind.loc["x", "y"] == "linear"


def test_a_link_that_only_the_linear_test_finds_is_linear():
    x, noise, *_ = np.random.default_rng(37).normal(size=(4, 300))
    found = ci.compare({"x": x, "y": 0.16 * np.roll(x, 1) + noise}, estimators=PAIR, lags=1, correction=None)
    assert found["gaussian"].edges == [("x", "y")]
    assert found.consensus.kind.loc["x", "y"] == "linear"


def test_the_order_of_the_channels_does_not_change_a_loss():
    x, z, noise = np.random.default_rng(11).normal(size=(3, 300))
    data = {"x": x, "z": z, "y": np.roll(0.5 * x + 0.45 * x * z + 0.3 * z**2, 1) + noise}
    first, second = (
        ci.compare(data, channels=order, estimators=["kernel"], lags=1, test=None, coupling=False)["kernel"]
        .diagnostics["held_out_loss"]
        .loc["x", "y"]
        for order in (["x", "z", "y"], ["z", "x", "y"])
    )
    assert abs(first - second) < 0.01


def test_a_saved_comparison_has_the_same_consensus(comparison, tmp_path):
    comparison.save(tmp_path / "all.nc")
    comparison.consensus.save(tmp_path / "one.nc")
    expected = comparison.consensus.to_dict()
    assert ci.load(tmp_path / "all.nc").consensus.to_dict() == expected
    assert ci.load(tmp_path / "one.nc").to_dict() == expected
