import numpy as np
import pytest
import xarray as xr
from scipy import signal

import causalinfo as ci
from causalinfo.simulate import LINEAR_NULLS, PAIR, VARProcess

METHODS = ["var", "multitaper"]
LINK, BACK = {"source": "0", "target": "1"}, {"source": "1", "target": "0"}

# An oscillator at a fifth of the sampling rate drives channel 1, which drives channel 2.
CHAIN = VARProcess(
    [[[0.5, 0.4, 0], [0, 0.3, 0.6], [0, 0, 0.4]], [[-0.7, 0, 0], [0, -0.2, 0], [0, 0, 0]]],
    [[1, 0.2, 0], [0.2, 1, 0.1], [0, 0.1, 1]],
)


@pytest.fixture(scope="module")
def chain():
    return CHAIN.sample(256, trials=60, rng=0)


@pytest.mark.parametrize("method", METHODS)
def test_a_band_keeps_the_values_of_the_whole_spectrum(method):
    data = PAIR.sample(20_000, rng=0)
    whole = ci.spectral_granger(data, sfreq=200, lags=2, method=method)
    band = ci.spectral_granger(data, sfreq=200, lags=2, method=method, fmin=5, fmax=30)
    assert band.value.dims == ("source", "target", "frequency")
    for name in "value", "total", "pdc", "adjusted_pvalue":
        xr.testing.assert_identical(getattr(band, name), getattr(whole, name).sel(frequency=slice(5, 30)))
    xr.testing.assert_identical(band.band_average(5, 30), whole.band_average(5, 30))
    assert band.band_average().sel(LINK) == pytest.approx(np.log(2), abs=0.04)
    assert band.band_average().sel(BACK) < 0.01
    assert band.significant.sel(LINK).all() and not band.significant.sel(BACK).any()


@pytest.mark.parametrize("conditional", [True, False])
def test_both_routes_reach_the_exact_indices_and_each_other(conditional):
    data = CHAIN.sample(100_000, rng=1)
    options = {"conditional": conditional, "test": None}
    tapered = ci.spectral_granger(data, method=ci.Multitaper(segment=256), **options)
    fitted = ci.spectral_granger(data, lags=10, n_freqs=129, **options)
    for name in "value", "total", "pdc", "dtf":
        assert abs(getattr(tapered, name) - getattr(fitted, name)).mean() < 0.015
    for source, target in (0, 1), (1, 2), (0, 2), (2, 0):
        exact = 2 * CHAIN.transfer_entropy(source, target, given=[3 - source - target] * conditional)
        for spectrum in fitted, tapered:
            assert spectrum.band_average()[source, target] == pytest.approx(exact, abs=0.012)


def test_the_parts_integrate_to_the_time_domain_indices(chain):
    spectrum = ci.spectral_granger(chain, lags=3, test=None)
    parts = spectrum.bands({"all": (0, 0.5)}).sel(LINK).squeeze()
    assert parts["value"] == pytest.approx(ci.granger(chain, 0, 1, given=2, lags=3).value, abs=1e-9)
    exchange = ci.instantaneous_exchange(chain, 0, 1, given=2, lags=3, estimator="gaussian", test=None)
    assert parts["instantaneous"] == pytest.approx(2 * exchange.value, abs=1e-3)


def test_conditioning_removes_the_indirect_link(chain):
    def links(**options):
        return np.argwhere(
            ci.spectral_granger(chain, lags=6, **options).significant.values.any(axis=-1)
        ).tolist()

    assert links() == [[0, 1], [1, 2]]
    assert [0, 2] in links(conditional=False)
    assert links(channels=[0, 2], given=1, conditional=False) == []


@pytest.mark.parametrize("method", METHODS)
def test_pairwise_blocks_equal_each_pair_alone_in_any_basis(method):
    data = ci.simulate.random_var(5, 2, radius=0.8, rng=0).sample(4000, rng=0)
    options = {"method": method, "lags": 2}
    whole = ci.spectral_granger(
        data, channels={"a": [0, 1], "b": 2, "c": [3, 4]}, conditional=False, **options
    )
    remixed = np.c_[data[:, :2] @ [[1, 2], [-1, 0.5]], data[:, 3:] @ [[1, 1], [0, 3]]]
    pair = ci.spectral_granger(remixed, channels={"a": [0, 1], "c": [2, 3]}, **options)
    ends = {"source": ["a", "c"], "target": ["a", "c"]}
    xr.testing.assert_allclose(whole.value.sel(ends), pair.value, atol=0.02 if method != "var" else 1e-9)


@pytest.mark.parametrize("size", [3, 20])
def test_a_link_between_blocks_is_found_in_its_direction_alone(size):
    data = np.random.default_rng(size).normal(size=(3000, size + 2))
    data[1:, 2] += 0.2 * data[:-1, 0]
    found = ci.spectral_granger(data, channels={"0": [0, 1], "1": range(2, size + 2)}, lags=2)
    assert found.significant.sel(LINK).all() and not found.significant.sel(BACK).any()


TIME = np.arange(3000)[:, None]


@pytest.mark.parametrize(
    "artefact", [0, TIME * [0.004, 0.006], 2 * np.sin(0.5 * TIME + [0, 1])], ids=["clean", "trends", "hum"]
)
def test_only_the_frequencies_that_carry_a_link_are_significant(artefact):
    def significant(seed):
        x, noise = np.random.default_rng(seed).standard_normal((2, len(TIME)))
        y = signal.lfilter(np.r_[0, signal.firwin(15, 0.75, pass_zero=False)], 1, x) + noise
        return ci.spectral_granger(np.c_[x, y] + artefact, lags=15).pvalue.sel(LINK) <= 0.05

    found = [significant(seed) for seed in range(12)]
    assert all(each.sel(frequency=slice(0.4, 0.5)).all() for each in found)
    assert sum(each.sel(frequency=slice(0, 0.25)).any() for each in found) <= 2


@pytest.mark.parametrize("name", ["trends", "random_walks", "line_noise", "evoked", "narrow_band"])
def test_few_false_links_where_the_f_test_finds_many(name):
    system = LINEAR_NULLS[name]
    spectra = [ci.spectral_granger(system.sample(rng=seed), lags=system.lags) for seed in range(20)]
    assert sum(each.significant.any() for each in spectra) <= 3


@pytest.mark.parametrize("method", METHODS)
def test_confidence_bands_cover_the_truth(method):
    def band(seed):
        options = {"n_freqs": 9} if method == "var" else {}
        data = PAIR.sample(2000, rng=seed)
        found = ci.spectral_granger(data, lags=3, method=method, test=None, confidence_level=0.9, **options)
        return found.low.sel(LINK), found.high.sel(LINK)

    low, high = np.array([band(seed) for seed in range(25)]).swapaxes(0, 1)
    assert 0.8 < np.mean((low <= np.log(2)) & (np.log(2) <= high)) < 0.97


@pytest.mark.parametrize("method", METHODS)
def test_units_offsets_and_threads_change_nothing(chain, method):
    options = {"lags": 2, "method": method, "conditional": False}
    plain = ci.spectral_granger(chain, n_jobs=1, **options)
    xr.testing.assert_identical(ci.spectral_granger(chain, n_jobs=2, **options).pvalue, plain.pvalue)
    scaled = ci.spectral_granger(chain * [1e-13, 1e-5, 1e3] + [0, 0, 1e8], **options)
    xr.testing.assert_allclose(scaled.value, plain.value, atol=1e-8)


def test_short_trials_fit_a_var_and_are_refused_by_the_tapers():
    data = PAIR.sample(5, trials=400, rng=0)
    assert ci.spectral_granger(data, lags=1).band_average().sel(LINK) == pytest.approx(np.log(2), abs=0.08)
    with pytest.raises(ci.DataError, match="at least 32 samples"):
        ci.spectral_granger(data, method="multitaper")


@pytest.mark.parametrize("method", METHODS)
def test_masked_and_ragged_stretches_are_left_out(method):
    rng = np.random.default_rng(0)
    data = np.r_[PAIR.sample(2000, rng=1), rng.normal(size=(2000, 2))]
    data[:2000] = np.nan
    found = ci.spectral_granger(np.split(data, [2700, 3100, 3110]), lags=1, method=method)
    assert 1900 < found.n_rows <= 2000 and not found.significant.any()
    assert found.band_average().max() < 0.04


@pytest.mark.parametrize("lags", [1, 3])
def test_an_exact_prediction_is_infinite_and_said_so(lags):
    x = np.random.default_rng(0).normal(size=1001)
    found = ci.spectral_granger(np.c_[x[1:], x[:-1]], lags=lags)
    assert np.isinf(found.value.sel(LINK)).all() and found.significant.sel(LINK).all()
    assert "exactly" in str(ci.spectral_granger(np.c_[x[1:], x[:-1]], lags=lags, test=None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sfreq": 200, "fmax": 150}, "run from 0 to 100"),
        ({"fmin": 8, "fmax": 12}, "only if sfreq"),
        ({"sfreq": 200, "fmin": 30, "fmax": 5}, "must hold some"),
        ({"sfreq": -1}, "positive"),
        ({"method": "wavelet"}, "'var', 'multitaper'"),
        ({"method": "multitaper", "n_freqs": 10}, "segment"),
        ({"n_freqs": 1}, "at least 2"),
        ({"n_freqs": 10**12}, "GB of memory"),
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"correction": "max"}, "holm"),
        ({"lags": 150}, "Too few rows"),
        ({"method": ci.Multitaper(segment=400, time_halfbandwidth=1)}, "tapered segments"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(options, message):
    with pytest.raises(ValueError, match=message):
        ci.spectral_granger(PAIR.sample(400, rng=0), **options)


def test_mne_epochs_give_names_and_hertz(chain):
    mne = pytest.importorskip("mne")
    epochs = mne.EpochsArray(chain.mT * 1e-6, mne.create_info(["Fz", "Cz", "Pz"], 100, "eeg"), verbose=False)
    found = ci.spectral_granger(epochs, lags=2)
    assert found.value.sel(source="Fz", target="Cz").idxmax() == pytest.approx(20, abs=1)
    with pytest.raises(ci.DataError, match="data says 100 Hz"):
        ci.spectral_granger(epochs, sfreq=250)


def test_real_eeg_paired_across_trials_shows_few_links(reference_data):
    eeg = np.load(reference_data / "eeglab_epochs" / "eeg.npz")["x"]
    rng = np.random.default_rng(0)

    def any_link():
        first, second = rng.choice(32, 2, replace=False)
        data = np.stack([eeg[:, :, first], np.roll(eeg[:, :, second], rng.integers(5, 75), axis=0)], axis=-1)
        return ci.spectral_granger(data, lags=8).significant.any()

    assert sum(any_link() for _ in range(12)) <= 2
