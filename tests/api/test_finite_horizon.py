"""The sums of Amblard and Michel over a finite horizon, against entropies of whole sequences."""

import numpy as np
import pytest

import causalinfo as ci

STEPS = 3
GAUSSIAN = ci.simulate.VARProcess([[[0.5, 0.4], [0.3, 0.2]]], [[1, 0.5], [0.5, 1]]).sample(
    STEPS, trials=3000, rng=0
)


def gaussian_entropy(columns):
    return np.linalg.slogdet(2 * np.pi * np.e * np.atleast_2d(np.cov(columns.T)))[1] / 2


def counted_entropy(columns):
    shares = np.unique(columns, axis=0, return_counts=True)[1] / len(columns)
    return -shares @ np.log(shares)


CASES = {
    "gaussian": (GAUSSIAN, "gaussian", gaussian_entropy),
    "discrete": (GAUSSIAN > 0, ci.Discrete(correction=None), counted_entropy),
}


@pytest.mark.parametrize("case", CASES)
def test_equations_20_33_and_34(case):
    data, estimator, entropy = CASES[case]

    def summed(source, target, measure):
        return ci.massey_information(
            data, source, target, measure=measure, estimator=estimator, test=None
        ).value

    def joint(n_source, n_target):
        columns = np.hstack([data[:, :n_source, 0], data[:, :n_target, 1]])
        return entropy(columns) if columns.size else 0

    directed, instantaneous = summed(0, 1, "directed_information"), summed(0, 1, "instantaneous_exchange")
    forward, feedback = summed(0, 1, "transfer_entropy"), summed(1, 0, "transfer_entropy")
    mutual = joint(STEPS, 0) + joint(0, STEPS) - joint(STEPS, STEPS)
    causal_entropy = sum(joint(i + 1, i + 1) - joint(i + 1, i) for i in range(STEPS))
    assert min(forward, feedback, instantaneous) > 0.03
    assert directed + feedback == pytest.approx(mutual)  # Eq. 20
    assert forward + instantaneous == pytest.approx(joint(0, STEPS) - causal_entropy)  # Eq. 33, by Eq. 16
    assert forward + feedback + instantaneous == pytest.approx(mutual)  # Eq. 34


def channel(feedback=0.0, memory=0.0):
    """y = x + noise, where x follows y's past by `feedback` and its own by `memory`."""
    x, y = np.random.default_rng(0).standard_normal((2, 20_000, STEPS))
    for t in range(STEPS):
        if t:
            x[:, t] += feedback * y[:, t - 1] + memory * x[:, t - 1]
        y[:, t] += x[:, t]
    return {"x": x, "y": y}


@pytest.mark.parametrize("feedback", [0, 0.5])
def test_the_feedback_term_is_found_only_where_there_is_feedback(feedback):
    found = ci.massey_information(
        channel(feedback), "y", "x", measure="transfer_entropy", estimator="gaussian"
    )
    assert (found.pvalue < 0.01) == bool(feedback)
    assert found.by_time[0] == 0


def test_lautum_without_feedback_is_the_swapped_divergence_of_the_two_sequences():
    data = channel(memory=0.9)
    joint = np.cov(np.hstack([data["x"], data["y"]]).T)
    ratio = np.linalg.solve(joint, joint * np.kron(np.eye(2), np.ones((STEPS, STEPS))))
    divergence = (np.trace(ratio) - 2 * STEPS - np.linalg.slogdet(ratio)[1]) / 2
    assert ci.massey_information(data, "x", "y", measure="lautum").value == pytest.approx(
        divergence, rel=0.03
    )


@pytest.mark.parametrize("lags", [None, 1])
def test_lautum_keeps_the_feedback_in_both_laws(lags):
    """Without the link, y - x has variance 3 at every step, where the link gives it 1 and y's past leaves 2."""
    found = ci.massey_information(channel(feedback=0.8), "x", "y", measure="lautum", lags=lags)
    np.testing.assert_allclose(found.by_time, (3 - 1) / 2 - np.log(2) / 2, atol=0.04)


def test_lautum_discounts_a_common_cause_only_if_its_present_is_given():
    z, *noise = np.random.default_rng(0).standard_normal((3, 5000, STEPS))
    data = {"x": z + noise[0], "y": z + noise[1], "z": z}
    present, past = (
        ci.massey_information(data, "x", "y", given="z", side=side, measure="lautum").value / STEPS
        for side in ("present", "past")
    )
    assert (present, past) == pytest.approx((0, 1 / 3 + np.log(3 / 4) / 2), abs=0.02)  # a correlation of ½


def test_lautum_of_a_start_that_all_trials_share_is_zero():
    data = {name: values * [0, 1, 1] for name, values in channel().items()}
    found = ci.massey_information(data, "x", "y", measure="lautum")
    np.testing.assert_allclose(found.by_time, (1 - np.log(2) / 2) * np.array([0, 1, 1]), atol=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "feedback"}, "must be one of"),
        ({"measure": "transfer_entropy", "horizon": 1}, "no past"),
        ({"measure": "lautum", "estimator": "knn"}, "linear Gaussian"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ci.massey_information(GAUSSIAN, 0, 1, **options)
