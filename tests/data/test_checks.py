import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import causalinfo as ci
from causalinfo.data.checks import remarks

PAIR = 10 * ci.simulate.PAIR.sample(1000, rng=0)
TABLE = pd.DataFrame(PAIR, columns=["x", "y"])
NOISE = np.random.default_rng(1).standard_normal((1000, 2))


@pytest.mark.parametrize("decimals", [0, 1, 2, 4])
def test_a_rounded_total_is_treated_like_the_exact_one(decimals):
    table = TABLE.assign(other=NOISE[:, 0], total=TABLE["x"] + TABLE["y"]).round(decimals)
    with pytest.raises(ci.DataError, match="'x', 'y', 'total' are linearly dependent"):
        ci.granger(table, "x", "y", given="rest", lags=1)


def test_a_rounded_change_of_units_is_a_duplicate():
    with pytest.raises(ci.DataError, match="duplicates"):
        ci.granger(TABLE.assign(y=1.8 * TABLE["x"] + 32).round(1), "x", "y", lags=1)


def test_a_total_with_something_of_its_own_is_a_channel():
    table = TABLE.assign(total=TABLE["x"] + TABLE["y"] + 0.05 * NOISE[:, 0]).round(2)
    assert ci.granger(table, "x", "y", given="total", lags=1).n_rows == 999


def test_rounded_channels_that_are_smooth_or_grow_steadily_are_independent():
    noise = np.random.default_rng(0).standard_normal((200, 16))
    smooth = gaussian_filter1d(noise, 16, axis=0).round(4)
    growing = (100 * np.exp(np.cumsum(0.005 + 0.0005 * noise[:40, :4], axis=0))).round(1)
    for values in (smooth, growing):
        assert ci.granger(values, 0, 1, given="rest", lags=1, test="f").n_rows == len(values) - 1


def test_all_constant_channels_are_named_at_once():
    with pytest.raises(ci.DataError, match=r"'unit' is constant.*'base'"):
        ci.network(TABLE.assign(unit=0, base=2015))


@pytest.mark.parametrize(("turn", "lowest"), [(2 * np.pi, -np.pi), (2 * np.pi, 0), (360, 0), (360, -180)])
def test_wrapped_angles_are_refused_unless_declared(turn, lowest):
    angles = {
        "phase": (0.1 + 0.03 * NOISE[:, 0]).cumsum() % 1 * turn + lowest,
        "x": PAIR[:, 0],
        "y": PAIR[:, 1],
    }
    with pytest.raises(ci.DataError, match=r"'phase' holds angles.*unwrap"):
        ci.granger(angles, "x", "phase", lags=1)
    assert ci.granger(angles, "x", "y", lags=1).pvalue < 1e-6
    declared = ci.TimeSeries(ci.TimeSeries(angles, kinds={"phase": "continuous"}), sfreq=2)
    assert ci.granger(declared, "x", "phase", lags=1).pvalue > 0.01


def test_other_signals_of_the_same_range_are_no_angles():
    wave = np.pi * np.sin(np.arange(1000) / 3 + 0.2 * NOISE[:, 0])
    uniform = np.random.default_rng(0).uniform(-np.pi, np.pi, 1000)
    assert ci.granger({"wave": wave, "uniform": uniform}, "wave", "uniform", lags=1).pvalue > 0.01
    for noise in (0, 0.01):
        square = 3 * np.sign(np.sin(np.arange(1000) / 9 + 0.1)) + noise * NOISE[:, 0]
        assert ci.granger({"square": square, "uniform": uniform}, "square", "uniform", lags=1).pvalue > 0.01


@pytest.mark.parametrize("lags", [1, "auto"])
@pytest.mark.parametrize(("step", "words"), [(3, "every third sample"), (12, "one sample in 12")])
def test_a_channel_of_a_lower_rate_is_named(lags, step, words):
    table = TABLE.assign(y=TABLE["y"][::step])
    for call in (lambda: ci.granger(table, "x", "y", lags=lags), lambda: ci.network(table, lags=lags)):
        with pytest.raises(ci.DataError, match=f"'y' has only {words}"):
            call()


def test_cells_that_avoid_each_other_in_wide_bins_are_no_sorting_artefact():
    rng = np.random.default_rng(0)
    light = rng.random(20_000) < 0.5
    spikes = (rng.random((20_000, 2)) < 0.2) & np.column_stack([light, ~light])
    assert remarks(ci.TimeSeries(spikes, sfreq=125)) == ()
    assert "dead time" in remarks(ci.TimeSeries(spikes, sfreq=1000))[0]
