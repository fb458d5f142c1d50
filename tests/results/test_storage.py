import json
import os

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import causalinfo as ci
from causalinfo.results.base import Result

NAMES = ["=1+1", "<b>α/β</b>"]
DATA = ci.TimeSeries(ci.simulate.PAIR.sample(40, trials=14, rng=0), names=NAMES, sfreq=100)
LINEAR = {"estimator": "gaussian"}
RESULTS = {
    "pair": lambda: ci.transfer_entropy(DATA, 0, 1, test=ci.Surrogates("shift", n_resamples=9), **LINEAR),
    "decomposition": lambda: ci.decompose(DATA, 0, 1, lags=1, **LINEAR),
    "granger": lambda: ci.granger(DATA, 0, 1, lags=1),
    "var": lambda: ci.fit_var(DATA, lags=1),
    "delays": lambda: ci.delay_scan(DATA, 0, 1, delays=range(1, 4), **LINEAR),
    "entropy": lambda: ci.entropy_rate(DATA, 1, lags=1, **LINEAR),
    "network": lambda: ci.network(DATA, search=True, time_reversed=True),
    "untested": lambda: ci.network(DATA, lags=1, test=None),
    "spikes": lambda: ci.network(DATA.values > 0.5, lags=2),
    "comparison": lambda: ci.compare(DATA, lags=1, estimators={"a/b": "gaussian", "a b": "kernel"}),
    "spectrum": lambda: ci.spectral_granger(DATA, lags=1, confidence_level=0.9),
    "iggc": lambda: ci.iggc(DATA, lags=1),
    "course": lambda: ci.time_course(DATA, 0, 1, window=0.1, lags=1),
    "massey": lambda: ci.massey_information(DATA, 0, 1, horizon=3, lags=1, test="f", **LINEAR),
    "contrast": lambda: ci.contrast(
        DATA.crop(0, 0.2), DATA.crop(0.2), source=0, target=1, lags=1, n_resamples=9
    ),
}


def assert_same(loaded, saved):
    assert type(loaded) is type(saved) or isinstance(saved, np.generic)
    if isinstance(saved, Result):
        assert_same(loaded.contents(), saved.contents())
    elif isinstance(saved, dict):
        assert list(loaded) == list(saved)
        for key in saved:
            assert_same(loaded[key], saved[key])
    elif isinstance(saved, xr.DataArray):
        xr.testing.assert_identical(loaded, saved)
        assert loaded.dtype == saved.dtype
    else:
        np.testing.assert_equal(loaded, saved)


@pytest.mark.parametrize("kind", RESULTS)
def test_results_load_back_whole_and_show_names_as_text(kind, tmp_path):
    result = RESULTS[kind]()
    result.save(tmp_path / "result.nc")
    loaded = ci.load(tmp_path / "result.nc")
    assert_same(loaded, result)
    assert str(loaded) == str(result)
    assert "<b>" not in result._repr_html_()
    json.dumps(result.to_dict(), allow_nan=False)
    result.to_csv(tmp_path / "result.csv")
    cells = pd.read_csv(tmp_path / "result.csv", header=None, dtype=str).stack().dropna()
    assert not cells.str.startswith("=").any()


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    result = RESULTS["untested"]()
    result.save(path := tmp_path / "net.nc")

    def fill_the_disk(tree, draft, **options):
        draft.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(xr.DataTree, "to_netcdf", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        result.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert_same(ci.load(path), result)


def holds(found, expected):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        return all(holds(found[key], each) for key, each in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_results_of_format_1_load_whole(reference_data):
    folder = reference_data / "saved_format_1"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        result = ci.load(folder / f"{name}.nc")
        assert holds(result.to_dict(), expected), name
        assert str(result)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("causalinfo_format", 99, "format 99"),
        ("outline", json.dumps({"result": "Popen", "fields": {"dict": []}}), "not a result"),
    ],
)
def test_foreign_files_are_refused(attribute, value, message, tmp_path):
    RESULTS["untested"]().save(path := tmp_path / "net.nc")
    with h5py.File(path, "r+") as file:
        file.attrs[attribute] = value
    with pytest.raises(ci.DataError, match=message):
        ci.load(path)


def test_damage_is_refused_before_hdf5_reads_it(tmp_path, monkeypatch, damaged_copies):
    RESULTS["untested"]().save(path := tmp_path / "net.nc")
    monkeypatch.setattr(xr, "open_datatree", lambda *_, **__: pytest.fail("HDF5 was given a damaged file"))
    for content in damaged_copies(path.read_bytes(), flips=200):
        path.write_bytes(content)
        with pytest.raises(ci.DataError, match="is damaged"):
            ci.load(path)


def test_only_the_older_formats_load_without_a_checksum(tmp_path):
    result = RESULTS["network"]()
    result.save(path := tmp_path / "net.nc")
    os.truncate(path, path.stat().st_size - 32)
    with pytest.raises(ci.DataError, match="checksum is gone"):
        ci.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["causalinfo_format"] = 2
    assert_same(ci.load(path), result)


def test_xarray_reads_a_saved_array_from_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    result = RESULTS["network"]()
    result.save("~/net.nc")
    assert_same(ci.load("~/net.nc"), result)
    with xr.open_dataset(tmp_path / "net.nc", group="pvalue") as group:
        xr.testing.assert_equal(group["values"], result.pvalue)
