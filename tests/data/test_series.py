import mne
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import causalinfo as ci
from causalinfo.data.checks import remarks

VALUES = np.random.default_rng(0).standard_normal((4, 50, 3))
NAMES = ["a", "b", "c"]


def info(types="eeg"):
    return mne.create_info(NAMES, 100, types)


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        list(VALUES),
        [pd.DataFrame(trial, columns=NAMES) for trial in VALUES],
        dict(zip(NAMES, VALUES.transpose(2, 0, 1), strict=True)),
        xr.DataArray(VALUES, {"channel": NAMES}, ["trial", "time", "channel"]).transpose(
            "channel", "trial", "time"
        ),
        mne.EpochsArray(VALUES.transpose(0, 2, 1), info(), verbose="error"),
    ],
)
def test_every_form_gives_the_same_trials(data):
    series = ci.TimeSeries(data)
    np.testing.assert_array_equal(series.values, VALUES.reshape(-1, 3))
    assert series.lengths.tolist() == [50] * 4


def test_raw_loses_triggers_and_masks_bad_spans_and_joins():
    raw = mne.io.RawArray(
        VALUES.reshape(-1, 3).T, info(["eeg", "eeg", "stim"]), first_samp=30, verbose="error"
    )
    raw.set_annotations(mne.Annotations([0.5, 1.5], [0.1, 0], ["BAD_blink", "EDGE boundary"]))
    series = ci.TimeSeries(raw)
    assert (series.names, series.sfreq) == (("a", "b"), 100)
    assert np.flatnonzero(series.mask).tolist() == [*range(50, 60), 150]
    assert not np.isnan(raw.get_data()).any()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([0, 1, 0, 0], "count"),
        ([0.0, 3.0, 1.0, 2.0], "count"),
        ([True, False, True, True], "count"),
        ([-1, 1, 1, -1], "symbol"),
        (["up", "down", "up", "up"], "symbol"),
        (np.array([-120, 5, 340, 17], dtype=np.int16), "continuous"),
        ([0, 200, 131, 90], "continuous"),
        ([0.5, 1.5, 0.5, 0.25], "continuous"),
    ],
)
def test_kind_comes_from_the_values(values, kind):
    assert ci.TimeSeries({"x": values}).kinds == (kind,)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_codes_from_zero_are_told_from_counts(rows):
    rng = np.random.default_rng(0)
    assert set(ci.TimeSeries(rng.poisson([0.05, 0.3, 0.4, 1, 2], (rows, 5))).kinds) == {"count"}
    assert set(ci.TimeSeries(rng.integers([3, 4, 6], size=(rows, 3))).kinds) == {"symbol"}


def test_stated_kinds_names_and_labels_survive_a_rebuild():
    series = ci.TimeSeries({"x": ["b", None, "a", "b"], "y": [0, 1, 2, 1]}, kinds={"y": "symbol"})
    again = ci.TimeSeries(series, sfreq=10)
    assert (again.kinds, again.labels) == (("symbol", "symbol"), (("b", "a"), (0, 1, 2)))
    np.testing.assert_array_equal(again.values, series.values)


def test_crop_is_half_open_and_keeps_the_clock():
    series = ci.TimeSeries(VALUES, sfreq=100, start=-0.1)
    before, after = series.crop(-0.1, 0), series.crop(0, 0.1)
    assert before.lengths.tolist() == after.lengths.tolist() == [10] * 4
    np.testing.assert_array_equal(after.values[:10], VALUES[0, 10:20])
    assert after.times[0] == pytest.approx(0)


def test_pick_and_trials_keep_the_order_asked_for():
    series = ci.TimeSeries(VALUES, names=NAMES).pick(["c", 0]).trials([2, 0])
    np.testing.assert_array_equal(series.values, VALUES[[2, 0]][..., [2, 0]].reshape(-1, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ci.TimeSeries("file.csv"), "causalinfo.read"),
        (lambda: ci.TimeSeries({"x": [1.0, 2.0], "y": [1.0]}), "'y' has shape"),
        (lambda: ci.TimeSeries([VALUES[0], VALUES[1, :, :2]]), "Trial 1"),
        (lambda: ci.TimeSeries(VALUES + 1j), "complex"),
        (lambda: ci.TimeSeries(np.zeros((80, 32, 384))), "transposed"),
        (lambda: ci.TimeSeries(VALUES, names=["a", "a", "b"]), "named 'a'"),
        (lambda: ci.TimeSeries(VALUES, mask=[True]), "mask"),
        (lambda: ci.TimeSeries(VALUES, kinds="count"), "negative or fractional"),
        (lambda: ci.TimeSeries(xr.DataArray(VALUES)), "dims"),
        (lambda: ci.TimeSeries(VALUES, names=["Fz", "Cz", "Oz"]).pick("Fzz"), "Did you mean 'Fz'"),
        (lambda: ci.TimeSeries(VALUES, names=["1", "2", "3"]).pick(1), "ambiguous"),
        (lambda: ci.TimeSeries(VALUES).crop(60, 70), "No sample"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ci.DataError, match=message):
        call()


def test_remarks_point_out_outliers_and_overlap():
    assert remarks(ci.TimeSeries(VALUES)) == ()
    spoiled = VALUES.copy()
    spoiled[0, 7, 1] = 1e3
    assert "'b' at sample 7" in remarks(ci.TimeSeries(spoiled, names=NAMES))[0]
    long = VALUES.reshape(-1, 3)
    epochs = np.array([long[first : first + 50] - long[first] for first in (0, 30, 100, 125)])
    assert "2 of 4 epochs overlap" in remarks(ci.TimeSeries(epochs))[0]


def test_a_gap_in_a_labelled_arrays_times_is_masked_in_every_trial():
    times = np.delete(np.arange(53), [20, 21, 22]) / 10 - 1
    series = ci.TimeSeries(xr.DataArray(VALUES, {"time": times}, ["trial", "time", "channel"]))
    assert (series.sfreq, series.start) == pytest.approx((10, -1))
    np.testing.assert_array_equal(series.values[~series.mask], VALUES.reshape(-1, 3))
    assert series.mask.reshape(4, -1)[:, 20].all()


def test_a_dataset_is_read_by_the_names_of_its_dims():
    variables = {name: (("time", "trial"), VALUES[..., i].T) for i, name in enumerate(NAMES)}
    dataset = xr.Dataset(variables, {"time": np.arange(50) / 10})
    series = ci.TimeSeries(dataset.assign(b=dataset["b"].T))
    assert (series.names, series.sfreq, series.n_trials) == (("a", "b", "c"), 10, 4)
    np.testing.assert_array_equal(series.values, VALUES.reshape(-1, 3))
    with pytest.raises(ci.DataError, match="dims"):
        ci.TimeSeries(dataset.rename(trial="station"))


def test_source_estimates_are_trials_of_vertices():
    estimates = [mne.SourceEstimate(trial.T, [[4, 9], [2]], tmin=-0.1, tstep=0.01) for trial in VALUES]
    series = ci.TimeSeries(estimates)
    assert (series.names, series.sfreq, series.start) == (("lh 4", "lh 9", "rh 2"), 100, -0.1)
    np.testing.assert_array_equal(series.values, VALUES.reshape(-1, 3))


def test_true_and_false_are_no_channels():
    with pytest.raises(ci.DataError, match="Got True in place of a channel"):
        ci.granger(np.dstack([VALUES, VALUES**3]), 4, 5, given=[True, False])


def test_short_trials_of_many_channels_run_with_a_note_unless_they_are_smooth_across():
    values = np.random.default_rng(0).standard_normal((46, 21, 100))
    assert "21 samples of 100 channels" in ci.granger(values, 0, 1, lags=1).notes[0]
    with pytest.raises(ci.DataError, match="transposed"):
        ci.TimeSeries(values.cumsum(axis=2))


def test_raw_gets_its_projectors_as_epochs_do_and_loses_what_is_no_signal():
    types = ["eeg"] * 3 + ["chpi", "syst", "ref_meg"]
    values = np.tile(VALUES.reshape(-1, 3), 2).T
    raw = mne.io.RawArray(values, mne.create_info(6, 100, types), verbose="error")
    raw.set_eeg_reference(projection=True, verbose="error")
    epochs = mne.make_fixed_length_epochs(raw, 0.5, verbose="error")
    assert ci.TimeSeries(raw).names == ci.TimeSeries(epochs).names == ("0", "1", "2")
    np.testing.assert_allclose(ci.TimeSeries(raw).values, ci.TimeSeries(epochs).values)
    assert not raw.proj
