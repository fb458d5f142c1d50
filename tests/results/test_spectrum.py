import json

import numpy as np
import pytest
import xarray as xr

import causalinfo as ci


@pytest.fixture(scope="module")
def spectrum():
    x, y = ci.simulate.PAIR.sample(2000, rng=0).T
    return ci.spectral_granger({"x": x, "y": y}, sfreq=100, lags=2, confidence_level=0.95, time_reversed=True)


def test_it_prints_the_significant_links(spectrum):
    assert "1 of 2 links significant" in str(spectrum)
    assert "x → y: mean 0." in str(spectrum) and "y → x" not in str(spectrum)


def test_bands_summarise_values_and_tests(spectrum):
    bands = spectrum.bands({"alpha": (8, 12), "line": (50, 50)})
    assert bands["value"].dims == ("source", "target", "band")
    xr.testing.assert_allclose(bands["value"].sel(band="alpha", drop=True), spectrum.band_average(8, 12))
    np.testing.assert_array_equal(bands["value"].sel(band="line"), spectrum.value.sel(frequency=50))
    assert bands["significant"].sel(band="alpha").values.tolist() == [[False, True], [False, False]]
    np.testing.assert_allclose(bands["net"], -bands["net"].values.swapaxes(0, 1))


def test_a_cropped_spectrum_refuses_a_band_that_it_lacks(spectrum):
    with pytest.raises(ValueError, match="run from 5 to 30"):
        spectrum.crop(5, 30).band_average(20, 40)


def test_it_becomes_a_table_json_and_a_file(spectrum, tmp_path):
    frame = spectrum.to_frame()
    assert len(frame) == 2 * len(spectrum.frequencies)
    assert set(frame.query("significant")["source"]) == {"x"}
    json.dumps(spectrum.to_dict(), allow_nan=False)
    spectrum.save(tmp_path / "spectrum.nc")
    loaded = ci.load(tmp_path / "spectrum.nc")
    assert str(loaded) == str(spectrum) and loaded.to_frame().equals(frame)
