import numpy as np
import pytest
import statsmodels.api as sm

import causalinfo as ci
from benchmarks.linear_systems import NULLS, WEAK_LINKS
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.estimators.linear import adjusted
from causalinfo.estimators.linear.drift import Drift
from causalinfo.estimators.linear.effects import FullModel, families
from causalinfo.estimators.linear.lines import find_lines
from causalinfo.estimators.linear.sandwich import shrinkage
from causalinfo.estimators.linear.scores import Terms
from causalinfo.estimators.linear.screen import Signs
from causalinfo.numerics.gram import Gram
from causalinfo.simulate.signals import autoregress, delay

RUNS = 80


def default_test(data, lags, given=None):
    return ci.transfer_entropy(data, 0, 1, given=given, lags=lags, estimator="gaussian", n_jobs=1)


def rates(system, runs):
    """Those of the default test and of the F test."""
    results = [default_test(system.sample(rng=seed), system.lags, system.given) for seed in range(runs)]
    pvalues = [(r.pvalue, r.pvalue if r.textbook_pvalue is None else r.textbook_pvalue) for r in results]
    return np.mean(np.array(pvalues) <= 0.05, axis=0)


@pytest.mark.parametrize(
    "system", [*ci.simulate.LINEAR_NULLS.values(), *NULLS], ids=lambda system: system.name
)
def test_default_test_rejects_few_nulls(system):
    assert rates(system, RUNS)[0] <= 11 / RUNS  # an exact test exceeds this once in 2000


@pytest.mark.parametrize("system", WEAK_LINKS[1:3], ids=lambda system: system.name)
def test_default_test_keeps_the_power_of_the_f_test(system):
    default, textbook = rates(system, 200)
    assert 0.5 < textbook <= default + 0.05


@pytest.mark.parametrize(
    ("nuisance", "reason"),
    [
        (lambda time: time / 50, "trend of degree 1"),
        (lambda time: 6.0 * (time > 700), "step(s) in the mean"),
        (lambda time: 5 * np.sin(2 * np.pi * 60 / 250 * time), "line noise at 60 Hz"),
        (lambda time: 3.0 * (time % 24 > 20), "repeats every 24 samples"),
    ],
)
def test_a_link_is_found_through_a_nuisance_which_is_named(nuisance, reason):
    x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    data = np.column_stack([x, autoregress(0.2 * delay(x) + noise, 0.5)]) + nuisance(np.arange(2000))[:, None]
    forward, backward = (default_test(ci.TimeSeries(each, sfreq=250), 2) for each in (data, data[:, ::-1]))
    assert forward.pvalue < 1e-8
    assert backward.textbook_pvalue < 1e-8 < 0.01 < backward.pvalue
    assert reason in str(backward)
    assert "textbook p" in str(backward)


def test_clean_data_mostly_gets_the_f_test_itself():
    results = [default_test(ci.simulate.PAIR.sample(5000, rng=seed), 1) for seed in range(20)]
    assert sum(result.test == "f" and not result.notes for result in results) >= 17


def test_a_rhythm_is_no_line_and_a_line_is_located():
    rng = np.random.default_rng(0)
    rhythm = autoregress(rng.standard_normal((2, 200, 300)), 1.6, -0.81)[..., -50:].transpose(1, 2, 0)
    assert find_lines(Design.of(ci.TimeSeries(rhythm), 2)) == []
    hum = rng.standard_normal((3000, 2)) + np.sin(2 * np.pi * np.outer(np.arange(3000), [0.2, 0.4]))
    assert find_lines(Design.of(ci.TimeSeries(hum), 2)) == pytest.approx([0.2, 0.4], abs=2e-4)


def test_drift_locates_a_step_and_measures_a_root():
    noise = np.random.default_rng(0).standard_normal((2, 5000))
    data = np.column_stack([noise[0] + 5 * (np.arange(5000) >= 3000), autoregress(noise[1], 0.9)])
    design = Design.of(ci.TimeSeries(data), 1)
    drift = Drift.of(design)
    assert design.rows[list(drift.steps)].tolist() == [3000]
    assert drift.spans[1, 0] == pytest.approx(5000 * 0.1 / 0.9, rel=0.2)


def test_the_sandwich_by_rows_is_the_hc3_score_variance():
    data = np.random.default_rng(0).standard_normal((400, 2)) * np.linspace(0.1, 3, 400)[:, None]
    design, query = Design.of(ci.TimeSeries(data), 1), Query.of([(0, 1)], [(1, 0)], [(1, 1)])
    gram = Gram(design, [(0, 1), (1, 1), (1, 0)])
    terms = Terms(gram, FullModel(gram, families([query])[0], [query]), adjusted.stretches_of(design))
    shrink = shrinkage(terms, Signs(*np.array([[True], [False], [False], [False]])))

    source, target = (
        sm.OLS(each, sm.add_constant(data[:-1, 1])).fit() for each in (data[:-1, 0], data[1:, 1])
    )
    leverage = target.get_influence().hat_matrix_diag - 1 / 399
    scores = source.resid * target.resid * (1 - 1 / 399) / (1 - leverage)
    assert shrink.item() ** -2 == pytest.approx(399 * np.sum(scores**2) / source.ssr / target.ssr)


def test_reading_in_chunks_changes_little(monkeypatch):
    x, noise = np.random.default_rng(0).standard_normal((2, 6000)) * np.linspace(0.1, 3, 6000)
    data = np.column_stack([x, 0.1 * delay(x) + noise])
    whole = default_test(data, 2)
    monkeypatch.setattr(adjusted, "_CHUNK_CELLS", 1)
    assert whole.test == "robust f"
    assert default_test(data, 2).statistic == pytest.approx(whole.statistic, rel=0.05)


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
