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
