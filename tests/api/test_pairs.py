import numpy as np
import pytest
from scipy import signal

import causalinfo as ci

# Three channels with lagged links and correlated innovations, so that no term of any identity vanishes.
PROCESS = ci.simulate.VARProcess(
    [
        [[0.5, 0.4, 0.2], [0.1, 0.3, 0.0], [0.0, 0.3, 0.4]],
        [[-0.2, 0.0, 0.0], [0.0, 0.1, 0.2], [0.1, 0.0, 0.0]],
    ],
    [[1.0, 0.4, 0.2], [0.4, 1.0, 0.3], [0.2, 0.3, 1.0]],
)
DATA = PROCESS.sample(20_000, rng=0)
GAUSSIAN = {"lags": 2, "estimator": "gaussian", "test": None}
MEASURES = ["transfer_entropy", "instantaneous_exchange", "directed_information"]


def value(measure, **options):
    return getattr(ci, measure)(DATA, 0, 1, given=[2], **GAUSSIAN | options).value


@pytest.mark.parametrize("side", ["past", "present"])
@pytest.mark.parametrize("measure", MEASURES)
def test_measures_match_the_exact_process(measure, side):
    exact = getattr(PROCESS, measure)(0, 1, given=[2], lags=2, side=side)
    assert value(measure, side=side) == pytest.approx(exact, abs=0.008)


@pytest.mark.parametrize("side", ["past", "present"])
def test_directed_information_is_transfer_plus_exchange(side):
    transfer, exchange, directed = (value(measure, side=side) for measure in MEASURES)
    assert directed == pytest.approx(transfer + exchange, abs=1e-12)


def test_the_extra_term_is_the_gap_between_the_two_transfer_entropies():
    parts = ci.decompose(DATA, 0, 1, given=[2], **GAUSSIAN)
    gap = value("transfer_entropy", side="present") - value("transfer_entropy", side="past")
    assert abs(gap) > 1e-3
    assert parts.extra.value == pytest.approx(gap, abs=1e-12)
    assert parts.directed.value == pytest.approx(value("directed_information"), abs=1e-12)


def test_the_total_is_the_information_rate_of_the_coherence():
    frequencies, coherence = signal.coherence(DATA[:, 0], DATA[:, 1], nperseg=64)
    rate = -np.trapezoid(np.log1p(-coherence), frequencies)
    assert ci.decompose(DATA, 0, 1, **GAUSSIAN | {"lags": 8}).total.value == pytest.approx(rate, abs=0.01)


def test_mutual_information_matches_the_partial_correlation():
    precision = np.linalg.inv(np.cov(DATA.T))
    exact = -0.5 * np.log1p(-(precision[0, 1] ** 2) / (precision[0, 0] * precision[1, 1]))
    assert ci.mutual_information(DATA, 0, 1, given="rest", estimator="gaussian").value == pytest.approx(exact)


def test_exact_lags_are_not_an_order():
    x, noise = np.random.default_rng(0).standard_normal((2, 3000))
    data = {"x": x, "y": np.roll(x, 25) + noise}
    found = ci.transfer_entropy(data, "x", "y", source_lags=[25], target_lags=[1, 2], estimator="gaussian")
    assert found.value == pytest.approx(np.log(2) / 2, abs=0.04)
    assert (found.source_lags, found.target_lags, found.n_rows) == ((25,), (1, 2), 2975)


@pytest.mark.parametrize("estimator", ["gaussian", "knn", "neural"])
def test_estimators_agree_with_the_exact_value_on_a_linear_process(estimator):
    found = ci.transfer_entropy(DATA[:10_000], 0, 1, given=[2], lags=2, estimator=estimator, test=None)
    assert found.value == pytest.approx(PROCESS.transfer_entropy(0, 1, given=[2], lags=2), abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 0}, "one role"),
        ({"given": [1]}, "one role"),
        ({"source": []}, "no channel"),
        ({"lags": 0}, "whole number"),
        ({"lags": 10**9}, "Too few rows"),
        ({"source_lags": 25}, r"such as \[25\]"),
        ({"side": "future"}, "'past' or 'present'"),
        ({"estimator": "linear"}, "'gaussian'"),
        ({"test": "t"}, "no test 't'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        ci.transfer_entropy(DATA[:200], **{"source": 0, "target": 1} | GAUSSIAN | options)


def test_symbols_can_drive_a_continuous_target():
    rng = np.random.default_rng(0)
    cue = rng.integers(3, size=1000)
    data = {"cue": np.array(list("abc"))[cue], "y": 2.0 * (np.roll(cue, 1) == 1) + rng.standard_normal(1000)}
    found = ci.transfer_entropy(data, "cue", "y", lags=1)
    assert found.value == pytest.approx(np.log(1 + 4 * 2 / 9) / 2, abs=0.06)
    assert found.pvalue < 1e-6


def test_a_relay_is_conditioned_on_however_long_its_delay():
    x, z, y = np.random.default_rng(0).standard_normal((3, 2000))
    z += np.roll(x, 10)
    data = {"x": x, "z": z, "y": y + np.roll(z, 25)}
    options = {"given": "z", "estimator": "gaussian"}
    assert ci.transfer_entropy(data, "x", "y", source_lags=[35], **options).value < 0.003
    assert ci.delay_scan(data, "x", "y", **options).value < 0.005
    assert ci.delay_scan(data, "x", "y", estimator="gaussian").delay == 35
