import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat

import causalinfo as ci

TRIALS = ci.simulate.PAIR.sample(100, trials=4, rng=0)
VALUES = TRIALS.reshape(-1, 2)
NAMES = ["Fz", "Cz"]


def test_a_bare_array(tmp_path):
    np.save(tmp_path / "data.npy", TRIALS)
    series = ci.read(tmp_path / "data.npy")
    assert series.lengths.tolist() == [100] * 4
    np.testing.assert_array_equal(series.values, VALUES)


def test_names_and_timing_are_taken_from_beside_the_array(tmp_path):
    np.savez(tmp_path / "data.npz", eeg=TRIALS, channels=NAMES, fs=128.0, t0=-0.25)
    series = ci.read(tmp_path / "data.npz")
    assert (series.names, series.sfreq, series.start) == (("Fz", "Cz"), 128, -0.25)
    assert ci.read(tmp_path / "data.npz", ignore="Fz", sfreq=64).names == ("Cz",)
    assert ci.read(tmp_path / "data.npz", ignore=[1]).names == ("Fz",)


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_several_arrays(tmp_path, suffix):
    def read(variables, **options):
        path = tmp_path / f"data{suffix}"
        savemat(path, variables) if suffix == ".mat" else np.savez(path, **variables)
        return ci.read(path, **options)

    with pytest.raises(ci.DataError, match=r"'rest' \(400, 2\), 'task' \(400, 2\).*array="):
        read({"rest": VALUES, "task": -VALUES})
    np.testing.assert_array_equal(read({"rest": VALUES, "task": -VALUES}, array="task").values, -VALUES)
    vectors = read({"time": np.arange(400) / 50, "x": VALUES[:, 0], "y": VALUES[:, 1]})
    assert (vectors.names, vectors.sfreq) == (("x", "y"), 50)
    assert read({"x": np.r_[1, np.nan, 3], "y": np.r_[2, np.nan, 1]}).mask.tolist() == [False, True, False]
    assert read({"time": np.arange(400) / 50, "data": VALUES}).sfreq == 50
    with pytest.raises(ci.DataError, match=r"looks transposed.*dims="):
        read({"X": TRIALS[0].T})
    np.testing.assert_array_equal(read({"X": TRIALS.T}, dims="channel,time,trial").values, VALUES)
    np.testing.assert_array_equal(read({"X": TRIALS.T, "names": NAMES}).values, VALUES)


def test_a_fieldtrip_structure_with_ragged_trials(tmp_path):
    trials = np.empty(2, dtype=object)
    trials[:] = VALUES[:150].T, VALUES[150:].T
    savemat(
        tmp_path / "ft.mat", {"data": {"trial": trials, "label": np.array(NAMES, object), "fsample": 200}}
    )
    series = ci.read(tmp_path / "ft.mat")
    assert (series.names, series.sfreq, series.lengths.tolist()) == (("Fz", "Cz"), 200, [150, 250])
    np.testing.assert_array_equal(series.values, VALUES)


def test_netcdf_as_one_array_or_as_a_variable_per_channel(tmp_path):
    coords = {"channel": NAMES, "time": np.arange(100) / 20}
    array = xr.DataArray(TRIALS, coords, ("trial", "time", "channel")).transpose("channel", "trial", "time")
    for content in (array, array.to_dataset("channel")):
        content.to_netcdf(tmp_path / "data.nc", engine="h5netcdf")
        series = ci.read(tmp_path / "data.nc")
        assert (series.names, series.sfreq, series.n_trials) == (("Fz", "Cz"), 20, 4)
        np.testing.assert_array_equal(series.values, VALUES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a_raw.fif", "a.edf", "a.vhdr", "a.set", "b-epo.fif", "b.set"])
def test_electrophysiology_formats(tmp_path, name):
    mne = pytest.importorskip("mne")
    info, epoched = mne.create_info(NAMES, 100.0, "eeg"), name.startswith("b")
    recording = (
        mne.EpochsArray(1e-5 * TRIALS.transpose(0, 2, 1), info)
        if epoched
        else mne.io.RawArray(1e-5 * VALUES.T, info)
    )
    (recording.save if name.endswith(".fif") else recording.export)(tmp_path / name)
    series = ci.read(tmp_path / name)
    assert (series.names, series.sfreq, series.n_trials) == (("Fz", "Cz"), 100, 4 if epoched else 1)
    np.testing.assert_allclose(1e5 * series.values, VALUES, atol=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".xlsx", ".npy", ".npz", ".mat", ".nc", ".edf", ".fif", ".docx"])
def test_a_damaged_or_foreign_file_is_named(tmp_path, suffix):
    (tmp_path / f"data{suffix}").write_bytes(b"not what the name says" * 20)
    with pytest.raises(ci.DataError, match=f"data{suffix}: "):
        ci.read(tmp_path / f"data{suffix}")


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "data.npy", np.array([{"x": 1}]))
    with pytest.raises(ci.DataError, match="pickle"):
        ci.read(tmp_path / "data.npy")


def test_real_recordings(reference_data):
    eeg = ci.read(reference_data / "eeglab_epochs" / "eeg.npz")
    assert (eeg.n_trials, eeg.n_channels, eeg.sfreq, eeg.start) == (80, 32, 128, -1)
    for path in reference_data.glob("*/*.csv"):
        expected = np.loadtxt(path, delimiter=",", skiprows=int(path.parent.name != "jidt_reference"))
        np.testing.assert_array_equal(ci.read(path, kinds="continuous").values, expected)


def cell_array(items):
    cells = np.empty(len(items), dtype=object)
    for position, item in enumerate(items):
        cells[position] = item
    return cells


def test_only_a_fieldtrip_structures_own_fields_count(tmp_path):
    times = np.arange(100) / 100 - 0.2
    data = {
        "hdr": {"Fs": 1000.0, "label": cell_array(["A1", "A2"])},
        "elec": {"label": cell_array(NAMES[::-1]), "chanpos": np.eye(2, 3)},
        "label": cell_array(NAMES),
        "trial": cell_array([TRIALS[0].T, TRIALS[1, 10:].T]),
        "time": cell_array([times, times[10:]]),
        "sampleinfo": np.array([[1, 100], [111, 200]]),
    }
    savemat(tmp_path / "ft.mat", {"data": data})
    series = ci.read(tmp_path / "ft.mat")
    assert (series.names, series.sfreq, series.start) == (("Fz", "Cz"), 100, pytest.approx(-0.2))
    assert np.flatnonzero(series.mask).tolist() == list(range(100, 110))
    np.testing.assert_array_equal(series.values[110:], VALUES[110:200])


def test_times_in_milliseconds_beside_a_rate(tmp_path):
    np.savez(tmp_path / "data.npz", data=TRIALS, srate=250, times=4.0 * np.arange(100) - 200)
    series = ci.read(tmp_path / "data.npz")
    assert (series.sfreq, series.start) == (250, pytest.approx(-0.2))


def test_a_code_for_missing_samples_in_an_array(tmp_path):
    np.save(path := tmp_path / "data.npy", np.where(VALUES[5, 1] == VALUES, -99.9, VALUES).astype("float32"))
    with pytest.raises(ci.DataError, match=r"channel '1'.*missing=-99\.9"):
        ci.read(path)
    assert np.flatnonzero(ci.read(path, missing=-99.9).mask).tolist() == [5]


@pytest.mark.parametrize(
    ("step", "attributes", "seconds"),
    [
        (4, {"units": "ms"}, 0.004),
        (6, {"units": "hours since 1900-01-01 00:00:0.0"}, 6 * 3600),
        (1, {"units": "days since 0001-01-01", "calendar": "noleap"}, 86_400),
        (30, {"units": "days since 2000-01-01", "calendar": "360_day"}, 30 * 86_400),
        (1, {"units": "months since 1960-01-01"}, 2_629_746),
    ],
)
def test_netcdf_follows_the_cf_conventions(tmp_path, step, attributes, seconds):
    times, values = step * np.arange(400.0), VALUES.astype("float32")
    values[7, 0], values[9, 1] = 9.969209968386869e36, 500
    variables = {
        "Fz": (("time", "lat"), values[:, :1]),
        "Cz": (("time", "lat"), values[:, 1:], {"valid_range": [-100, 100]}),
        "edges": (("time", "two"), np.column_stack([times, times + step])),
    }
    dataset = xr.Dataset(variables, {"time": ("time", times, attributes | {"bounds": "edges"})})
    dataset.to_netcdf(tmp_path / "data.nc", engine="h5netcdf", encoding={"Fz": {"_FillValue": None}})
    series = ci.read(tmp_path / "data.nc")
    assert (series.names, 1 / series.sfreq) == (("Fz", "Cz"), pytest.approx(seconds))
    assert np.flatnonzero(series.mask).tolist() == [7, 9]


@pytest.mark.filterwarnings("ignore:Encountered data")
def test_a_new_segment_in_brainvision_breaks_the_lag_windows(tmp_path):
    mne = pytest.importorskip("mne")
    mne.io.RawArray(1e-5 * VALUES.T, mne.create_info(NAMES, 100.0, "eeg")).export(tmp_path / "a.vhdr")
    with (tmp_path / "a.vmrk").open("a") as markers:
        markers.write("Mk1=New Segment,,1,1,0\nMk2=New Segment,,251,1,0\n")
    assert np.flatnonzero(ci.read(tmp_path / "a.vhdr").mask).tolist() == [250]


def write_edf(path, slow=False, annotations=()):
    edfio = pytest.importorskip("edfio")
    signals = [edfio.EdfSignal(VALUES[:, 0], 100, label="Fz"), edfio.EdfSignal(VALUES[:, 1], 100, label="Cz")]
    signals += [edfio.EdfSignal(VALUES[:40, 0], 10, label="breath")] if slow else []
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(*each) for each in annotations]).write(path)
    return path.read_bytes()


def test_a_pause_in_a_discontinuous_edf_breaks_the_lag_windows(tmp_path):
    mne = pytest.importorskip("mne")
    content = write_edf(path := tmp_path / "a.edf", annotations=[(3.5, 0.1, "BAD_blink")])
    later = {
        b"EDF+C": b"EDF+D",
        b"+2\x14\x14": b"+7\x14\x14",
        b"+3\x14\x14": b"+8\x14\x14",
        b"+3.5\x15": b"+8.5\x15",
    }
    for old, new in later.items():
        content = content.replace(old, new)
    path.write_bytes(content)
    assert np.flatnonzero(ci.read(path).mask).tolist() == [200, *range(350, 360)]
    cropped = mne.io.read_raw(path, verbose="error").crop(0.5)
    assert np.flatnonzero(ci.TimeSeries(cropped).mask).tolist() == [150]


def test_a_truncated_edf_and_one_of_mixed_rates_get_a_note(tmp_path):
    pytest.importorskip("mne")
    content = write_edf(path := tmp_path / "a.edf")
    assert ci.read(path).notes == ()
    path.write_bytes(content[:-100])
    assert "ends 1 s earlier" in ci.read(path).notes[0]
    write_edf(path, slow=True)
    assert "['breath'] were recorded at a lower sampling rate" in ci.read(path).notes[0]
