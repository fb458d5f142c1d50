import numpy as np
import pytest

import causalinfo as ci
from causalinfo.simulate import PAIR, VARProcess

UNIT = np.log(2 * np.pi * np.e) / 2
continuous = pytest.mark.parametrize("estimator", ["gaussian", "ksg", "knn"])


@continuous
def test_rates_of_a_gaussian_pair_in_its_own_units(estimator):
    data = 10 * PAIR.sample(4000, rng=0)
    plain, causal = (ci.entropy_rate(data, 1, given=given, estimator=estimator).value for given in (None, 0))
    assert plain == pytest.approx(UNIT + np.log(10) + np.log(2) / 2, abs=0.05)
    assert causal == pytest.approx(UNIT + np.log(10), abs=0.05)


@continuous
def test_blocks_and_the_present_of_the_side(estimator):
    data = VARProcess(np.eye(2) / 2, [[1, 0.8], [0.8, 1]]).sample(4000, rng=0)
    options = {"lags": 1, "estimator": estimator}
    assert ci.entropy_rate(data, [0, 1], **options).value == pytest.approx(2 * UNIT + np.log(0.6), abs=0.1)
    conditioned = ci.entropy_rate(data, 1, given=0, side="present", **options)
    assert conditioned.value == pytest.approx(UNIT + np.log(0.6), abs=0.07)


@pytest.mark.parametrize("estimator", ["ksg", "knn"])
def test_rounding_does_not_collapse_a_differential_entropy(estimator):
    data = np.round(3 * np.random.default_rng(0).normal(size=(3000, 1)))
    assert ci.entropy_rate(data, 0, lags=1, estimator=estimator).value == pytest.approx(
        UNIT + np.log(3), abs=0.06
    )


def test_a_sticky_coin():
    flips = np.random.default_rng(0).random(20_000) < 0.1
    result = ci.entropy_rate({"coin": np.where(flips.cumsum() % 2, "heads", "tails")}, "coin")
    assert result.value == pytest.approx(-0.1 * np.log(0.1) - 0.9 * np.log(0.9), abs=0.015)
    assert str(result).startswith("h(coin): 0.3")
