import numpy as np
import pytest

import causalinfo as ci
from causalinfo.api.delays import _peak


def delayed(delay, rows=500):
    x, e = np.random.default_rng(0).normal(size=(2, rows))
    return {"x": x, "y": np.roll(x, delay) + e}


@pytest.mark.parametrize("estimator", ["knn", "gaussian"])
def test_a_delay_is_found_and_not_taken_for_the_order(estimator):
    scan = ci.delay_scan(delayed(25), "x", "y", estimator=estimator)
    assert (scan.delay, scan.target_lags, scan.n_rows) == (25, (1,), 450)
    assert scan.value == pytest.approx(np.log(2) / 2, abs=0.08)
    assert scan.pvalue < 1e-3
    assert "at delay 25" in str(scan)


def test_a_noisy_estimate_does_not_beat_a_delay_that_the_test_supports():
    values = np.array([0.03, 0.04, 0.05])
    assert _peak(values, np.array([0.02, 0.6, 1.0])) == 0
    assert _peak(values, np.array([1e-9, 1e-5, 1.0])) == 1
    assert _peak(values, np.full(3, np.nan)) == 2


def test_symbols_are_scanned_too():
    bits = np.random.default_rng(0).choice(["up", "down"], 600)
    scan = ci.delay_scan({"x": bits, "y": np.roll(bits, 7)}, "x", "y", delays=range(1, 11), background=None)
    assert (scan.estimator, scan.delay) == ("discrete", 7)
    assert scan.value == pytest.approx(np.log(2), abs=0.02)


def test_the_pvalue_pays_for_every_delay():
    options = {"lags": 1, "estimator": "gaussian", "test": "f"}
    scan = ci.delay_scan(delayed(12, 60), "x", "y", delays=range(3, 13), **options)
    alone = ci.transfer_entropy(delayed(12, 60), "x", "y", source_lags=[12], **options)
    assert scan.pvalue == pytest.approx(10 * alone.pvalue)


def test_a_scan_is_saved_and_tabulated(tmp_path):
    scan = ci.delay_scan(delayed(2), "x", "y", delays=[4, 2], lags=1, estimator="ksg", test=None)
    scan.save(tmp_path / "scan.nc")
    assert str(ci.load(tmp_path / "scan.nc")) == str(scan)
    assert scan.pvalue is None
    assert scan.to_frame().delay.tolist() == [2, 4]


@pytest.mark.parametrize("delays", [30, [], [0, 1]])
def test_bad_delays_are_refused(delays):
    with pytest.raises(ValueError, match="delays is"):
        ci.delay_scan(delayed(2), "x", "y", delays=delays)
