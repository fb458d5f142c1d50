"""The k-NN estimators against outside values and exact answers."""

import json

import numpy as np
import pytest
from scipy.stats import zscore

import causalinfo as ci
from causalinfo.estimators.knn.neighbors.estimates import Rule, local_information
from causalinfo.execution.run import Run
from causalinfo.simulate import PAIR, SYSTEMS, VARProcess

HALF_LN2 = np.log(2) / 2
both = pytest.mark.parametrize("estimator", ["ksg", "knn"])


def measure(data, estimator="knn", **options):
    return ci.transfer_entropy(data, 0, 1, estimator=estimator, **{"lags": 1, "test": None} | options)


def outside_cases(reference_data, kind):
    folder = reference_data / "jidt_reference"
    cases = json.loads((folder / "expected.json").read_text())[kind]["cases"]
    tables = {name: np.loadtxt(folder / name, delimiter=",") for name in {case["file"] for case in cases}}
    return [(tables[case["file"]], case) for case in cases]


def test_transfer_entropies_of_trentool_and_jidt(reference_data):
    for table, case in outside_cases(reference_data, "transfer_entropy"):
        found = ci.transfer_entropy(
            table[slice(*case["rows"])],
            case["source"],
            case["target"],
            source_lags=range(1, case["source_history"] + 1),
            target_lags=range(1, case["target_history"] + 1),
            estimator=ci.KSG(k=case["k"], noise=0, theiler=case["theiler"]),
            test=None,
        )
        assert found.value == pytest.approx(case["expected"], abs=1e-6), case


def test_mutual_informations_of_milca(reference_data):
    for table, case in outside_cases(reference_data, "mutual_information"):
        data = np.vstack([table, table[: case["append_first_rows"]]])
        if "DirectDependence" in case["file"]:  # its channels are linearly dependent, which the verbs refuse
            x, y = (zscore(data)[:, case[block]].T.copy() for block in "xy")
            found = local_information(x, y, x[:0], Rule(case["k"], algorithm=2), Run()).mean()
        else:
            estimator = ci.KSG(k=case["k"], noise=0, algorithm=2)
            found = ci.mutual_information(data, case["x"], case["y"], estimator=estimator, test=None).value
        assert found == pytest.approx(case["expected"], abs=1e-7), case


def test_default_noise_leaves_untied_data_alone():
    data = PAIR.sample(500, rng=0)
    assert measure(data, "ksg").value == measure(data, ci.KSG(noise=0)).value


def test_innovations_remove_the_bias_of_a_tight_link():
    process = VARProcess([[[1.6, 1], [0, 0.3]], [[-0.9, 0], [0, 0]]], np.diag([1, 0.09]))
    data, truth = process.sample(2000, rng=0), process.transfer_entropy(0, 1, lags=2)
    assert measure(data, "ksg", lags=2).value < truth - 0.3
    assert measure(data, "knn", lags=2).value == pytest.approx(truth, abs=0.07)


def test_skewed_data_is_as_good_as_gaussian():
    assert measure(np.exp(PAIR.sample(2000, rng=0)), lags=2).value == pytest.approx(HALF_LN2, abs=0.05)


def test_an_exact_prediction_is_infinite_and_said_so():
    x = np.random.default_rng(0).normal(size=500)
    result = measure(np.column_stack([x[1:], x[:-1]]), test="auto")
    assert result.value == np.inf
    assert "predicts the target exactly" in str(result)
    assert result.pvalue < 1e-4


@both
def test_ties_far_from_zero_are_no_information(estimator):
    data = np.round(np.random.default_rng(0).normal(size=(2000, 2))) + 1e9
    assert abs(measure(data, estimator).value) < 0.04


@both
def test_ties_in_trials_are_no_information(estimator):
    data = np.round(np.random.default_rng(0).normal(size=(40, 50, 2)))
    assert abs(measure(data, estimator).value) < 0.04


@both
def test_the_seed_that_made_rounded_data_does_no_harm(estimator):
    assert measure(np.round(PAIR.sample(2000, rng=0)), estimator, rng=0).value == pytest.approx(
        0.29, abs=0.05
    )


@both
def test_negative_estimates_are_kept(estimator):
    values = [
        measure(np.random.default_rng(seed).normal(size=(200, 2)), estimator).value for seed in range(8)
    ]
    assert min(values) < 0 < max(values)


def test_the_theiler_window_stays_within_a_trial():
    trials = PAIR.sample(2, trials=300, rng=0)  # one row each
    assert measure(trials, ci.KSG(theiler=50)).value == measure(trials, ci.KSG()).value


@both
def test_local_values_show_when_the_link_acts(estimator):
    data = np.vstack([PAIR.sample(1000, rng=0), PAIR.sample(1000, rng=1)])
    data[1000:, 0] = np.roll(data[1000:, 0], 300)
    result = measure(data, estimator)
    local = result.local_values().values
    assert local.mean() == pytest.approx(result.value)
    assert local[:1000].mean() > local[1000:].mean() + 0.2


@both
def test_intervals_cover_the_truth_and_are_not_vacuous(estimator):
    found = [measure(PAIR.sample(1000, rng=seed), estimator).confidence_interval() for seed in range(12)]
    low, high = np.transpose(found)
    assert np.count_nonzero((low < HALF_LN2) & (high > HALF_LN2)) >= 10
    assert (high - low).mean() < 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": None}, "k is None"),
        ({"theiler": -1}, "theiler is -1"),
        ({"algorithm": 3}, "algorithm is 3"),
        ({"noise": -1e-8}, "noise is"),
        ({"noise": np.nan}, "noise is"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        ci.KSG(**settings)


def test_too_few_rows_for_k_and_the_window_are_refused():
    data = PAIR.sample(26, rng=0)
    assert np.isfinite(measure(data, ci.KSG(theiler=10)).value)
    with pytest.raises(ci.DataError, match="needs 25, and the data has 24"):
        measure(data[1:], ci.KSG(theiler=10))


def test_symbols_are_refused():
    data = {"x": np.tile(list("abcab"), 20), "y": np.random.default_rng(0).normal(size=100)}
    with pytest.raises(ci.DataError, match="'x' holds symbols"):
        measure(data)


def pvalues(name, runs):
    system = SYSTEMS[name]
    options = {"given": list(system.given), "lags": system.lags, "test": "auto", "n_jobs": 1}
    return np.array([measure(system.sample(400, rng=seed), "ksg", **options).pvalue for seed in range(runs)])


@pytest.mark.parametrize("name", ["reverse", "chain", "band_passed", "rounded", "evoked", "trends"])
def test_default_test_holds_where_one_null_alone_fails(name):
    assert np.count_nonzero(pvalues(name, 12) <= 0.05) <= 3


@pytest.mark.parametrize("name", ["linear_link", "squared_link", "variance_link"])
def test_default_test_finds_weak_links(name):
    assert np.count_nonzero(pvalues(name, 5) <= 0.05) >= 3


def test_a_session_drift_and_a_shared_hum_are_no_links():
    rng, rejections = np.random.default_rng(0), 0
    for _ in range(8):
        drifting = rng.normal(size=(30, 20, 2)) + np.linspace(0, 8, 600).reshape(30, 20, 1)
        phase = 1.508 * np.arange(20)[:, None] + rng.uniform(0, 7, (30, 1, 1)) + [0, 1]
        for data in (drifting, rng.normal(size=(30, 20, 2)) + 2 * np.sin(phase)):
            rejections += measure(data, "ksg", test="auto").pvalue <= 0.05
    assert rejections <= 3


def test_coarse_rounding_costs_little_power():
    samples = [np.round(SYSTEMS["linear_link"].sample(rng=seed)) for seed in range(10)]
    assert sum(measure(data, "ksg", test="auto").pvalue <= 0.05 for data in samples) >= 7


def test_an_evoked_response_is_a_link_only_if_kept():
    data = SYSTEMS["evoked"].sample(2000, rng=0)
    kept, removed = (
        measure(data, "ksg", lags=2, test="auto", evoked=evoked) for evoked in ("keep", "remove")
    )
    assert kept.pvalue < 0.01 < removed.pvalue


def test_default_pvalues_reach_far_enough_for_a_large_network():
    assert measure(PAIR.sample(500, rng=0), test="auto").pvalue < 1e-4


def test_mutual_information_is_tested_without_conditioning_on_the_past():
    y = SYSTEMS["persistent"].sample(1001, rng=0)[:, 1]
    x = y[:-1] + np.random.default_rng(0).normal(size=1000)  # independent of y's innovations
    assert ci.mutual_information({"x": x, "y": y[1:]}, "x", "y").pvalue < 0.05


def test_a_link_keeps_its_value_among_many_lags_and_in_parts():
    assert measure(PAIR.sample(7000, rng=1), lags=10).value == pytest.approx(HALF_LN2, abs=0.03)


def test_a_wide_block_leaves_a_curved_common_cause_no_value():
    assert abs(measure(SYSTEMS["squared_driver"].sample(2000, rng=2), given=[2], lags=4).value) < 0.02


def test_an_exact_prediction_beside_a_wide_block_is_infinite():
    x = np.random.default_rng(3).normal(size=500)
    assert measure(np.column_stack([x[1:], x[:-1]]), source_lags=[1], target_lags=range(2, 8)).value == np.inf
