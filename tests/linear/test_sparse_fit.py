import numpy as np
from sklearn.metrics import roc_auc_score

import causalinfo as ci
from benchmarks.linear_systems import unlinked
from causalinfo.simulate.signals import autoregress

PROCESS = ci.simulate.random_var(40, 4, rng=0)
DATA = PROCESS.sample(400, rng=1)


def between(matrix):
    return np.asarray(matrix)[~np.eye(len(matrix), dtype=bool)]


def test_network_turns_sparse_where_regressors_outnumber_rows():
    net, truth = ci.network(DATA, lags=10), between(PROCESS.graph).astype(bool)
    assert "sparse" in str(net)
    assert roc_auc_score(truth, between(net.value)) > 0.995
    assert 0.02 < np.mean(between(net.pvalue)[~truth] < 0.05) < 0.07
    assert 0.02 < np.mean(between(net.coupling.pvalue) < 0.05) < 0.08


def test_network_stays_dense_with_rows_to_spare():
    assert "sparse" not in str(ci.network(DATA[:, :10], lags=2))


def test_the_sparse_fit_chooses_the_order_of_wide_data():
    model = ci.fit_var(DATA)
    assert model.order == ci.network(DATA, test=None, coupling=False).lags == 4
    assert np.mean((model.coefficients.to_numpy() != 0) == (np.asarray(PROCESS.coefficients) != 0)) > 0.96
    assert model.whiteness["pvalue"] > 1e-4


def test_a_driver_too_weak_to_be_selected_is_not_taken_for_its_proxy():
    rng = np.random.default_rng(0)
    driver = autoregress(rng.standard_normal((30, 300)), 0.8).T
    proxy, target = np.stack([driver, 0.1 * np.roll(driver, 1, axis=0)]) + rng.standard_normal(
        (2, 300, 30)
    ) * [[[0.3]], [[1]]]
    net = ci.network(np.hstack([proxy, target, driver]), lags=2, test="f", coupling=False)
    assert np.sum(np.diag(net.pvalue[:30, 30:60]) < 0.05) <= 5


def test_selection_leaves_the_far_tail_of_absent_links_alone():
    nets = [ci.network(unlinked(100, 60, 0.8, 0, seed), lags=2, coupling=False) for seed in range(6)]
    assert all("sparse" in str(net) for net in nets)
    assert np.mean([between(net.pvalue) < 0.001 for net in nets]) < 0.002
    assert sum(bool(net.edges) for net in nets) <= 2  # an exact test fails this twice in 1000


def test_var100_is_recovered(reference_data):
    stored = np.load(reference_data / "neural_benchmarks" / "var100_seed0.npz")
    net = ci.network(stored["x"], lags=10, test=None, coupling=False)
    assert roc_auc_score(between(stored["truth"]), between(net.value)) >= 0.995
