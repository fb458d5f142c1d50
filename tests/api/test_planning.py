import numpy as np
import pytest
from scipy import stats

import causalinfo as ci


def test_power_matches_simulation():
    process = ci.simulate.VARProcess([[0, 0.35], [0, 0.5]])
    pvalues = [ci.granger(process.sample(62, rng=seed), 0, 1, lags=2, test="f").pvalue for seed in range(800)]
    predicted = ci.power(process.transfer_entropy(0, 1, lags=2), 60, lags=2)
    assert 0.5 < predicted < 0.8
    assert np.mean(np.array(pvalues) < 0.05) == pytest.approx(predicted, abs=0.05)


@pytest.mark.parametrize("options", [{}, {"lags": 10, "channels": 32, "alpha": 1e-9}])
@pytest.mark.parametrize("effect", [1e-7, 0.01, 2.0])
def test_rows_needed_is_the_fewest_that_reach_the_power(effect, options):
    rows = ci.rows_needed(effect, power=0.9, **options)
    assert ci.power(effect, rows - 1, **options) < 0.9 <= ci.power(effect, rows, **options)


def test_a_small_effect_needs_the_rows_of_the_normal_approximation():
    expected = (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) ** 2 / 2e-5
    assert ci.rows_needed(1e-5) == pytest.approx(expected, rel=1e-3)


def test_a_huge_effect_is_always_found():
    assert ci.power(50.0, 10**9) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ci.power(-0.1, 100), "effect is -0.1"),
        (lambda: ci.power(0.1, 20, lags=5, channels=4), "needs 22"),
        (lambda: ci.rows_needed(0.1, power=1), "power is 1"),
        (lambda: ci.rows_needed(1e-20), "more than"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
