import numpy as np
import pytest

from causalinfo.numerics.warp import Warp


def test_it_finds_the_normal_variable_behind_a_lognormal_one():
    normal = np.random.default_rng(0).standard_normal(20_000)
    values = np.exp(2 * normal)
    warp = Warp.of(values)
    assert np.std(warp(values) - normal) < 0.02
    assert warp.undo(warp(values)) == pytest.approx(values)
    assert np.mean(warp.log_slope(values) + np.log(2 * values)) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("values", [np.ones(50), np.arange(50.0) % 2, np.arange(50.0) // 10])
def test_tied_values_keep_their_order_and_a_finite_slope(values):
    warp = Warp.of(values)
    assert len(np.unique(warp(values))) == len(np.unique(values))
    assert np.isfinite(warp.log_slope(values)).all()
