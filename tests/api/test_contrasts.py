import numpy as np
import pytest

import causalinfo as ci


def process(strength):
    return ci.simulate.VARProcess([[[0.5, strength], [0.0, 0.5]]])


def trials(strength, count, seed, rows=100):
    return process(strength).sample(rows, trials=count, rng=seed)


def switched_on(count, seed, strength=0.6, onset=60):
    data = np.random.default_rng(seed).standard_normal((count, 120, 2))
    data[:, onset:, 1] += strength * data[:, onset - 1 : -1, 0]
    return ci.TimeSeries(data, names=["x", "y"], sfreq=100)


QUICK = {"lags": 1, "n_resamples": 99}


@pytest.mark.parametrize("paired", [False, True])
def test_a_doubled_coupling_is_found_with_its_size(paired):
    found = ci.contrast(trials(0.4, 40, 0), trials(0.2, 40, 1), paired=paired, **QUICK)
    exact = process(0.4).transfer_entropy(0, 1, lags=1) - process(0.2).transfer_entropy(0, 1, lags=1)
    assert found.difference[0, 1] == pytest.approx(exact, abs=0.02)
    assert found.significant.values.tolist() == [[False, True], [False, False]]


def test_gain_and_evoked_response_make_no_difference():
    first, second = trials(0.3, 20, 0), trials(0.3, 30, 1)
    plain = ci.contrast(first, second, **QUICK)
    changed = ci.contrast(first, second * [7, 0.1] + 5 * np.sin(np.arange(100) / 4)[:, None], **QUICK)
    np.testing.assert_allclose(changed.difference, plain.difference, atol=1e-10)
    np.testing.assert_allclose(changed.pvalue, plain.pvalue)


@pytest.mark.parametrize(("count", "rows"), [(80, 40), (10, 160)])
def test_unequal_sizes_leave_no_bias(count, rows):
    def difference(seed):
        found = ci.contrast(
            trials(0, 10, seed, 40), trials(0, count, 100 + seed, rows), lags=8, n_resamples=19
        )
        return float(found.difference.mean())

    plug_in_bias = 8 / (2 * 10 * 32)
    assert abs(np.mean([difference(seed) for seed in range(20)])) < plug_in_bias / 4


def test_a_band_is_the_mean_of_the_spectrum():
    first, second = (ci.TimeSeries(trials(strength, 20, 0), sfreq=200) for strength in (0.5, 0.1))
    found = ci.contrast(first, second, source=0, target=1, band=(8, 30), **QUICK)
    alone = [
        ci.spectral_granger(each, lags=1, test=None).band_average(8, 30)[0, 1] for each in (first, second)
    ]
    assert float(found.difference) == pytest.approx(float(alone[0] - alone[1]), rel=0.01)
    assert found.pvalue == 0.01


def test_a_cluster_covers_the_time_and_frequencies_of_a_change():
    found = ci.contrast(
        switched_on(40, 0), switched_on(40, 1, 0), window=0.2, frequencies=[10, 20, 30], **QUICK
    )
    assert found.difference.dims == ("source", "target", "time", "frequency")
    assert found.significant.sel(source="x", target="y", time=slice(0.7, None)).all()
    assert not found.significant.sel(time=slice(None, 0.5)).any()


@pytest.mark.parametrize("paired", [False, True])
def test_groups_use_subjects_as_the_unit(paired):
    strong, weak = (
        [trials(strength, 10 + seed, seed + offset) for seed in range(8)]
        for strength, offset in [(0.4, 0), (0.2, 50)]
    )
    found = ci.contrast(strong, weak, paired=paired, **QUICK)
    assert (found.unit, found.counts) == ("subject", (8, 8))
    assert found.significant.values.tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize("options", [{}, {"band": (0.05, 0.2)}])
def test_one_group_shows_the_links_that_its_subjects_share(options):
    found = ci.contrast([trials(0.2, 10, seed) for seed in range(10)], **QUICK | options)
    assert found.significant.values.tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (trials(0, 1, 0)[0], {}, "at least 3"),
        (trials(0, 12, 0), {"paired": True}, "as many trials"),
        (ci.TimeSeries(trials(0, 10, 0), names=["0", "z"]), {}, "'1' is not in every"),
        (trials(0, 10, 1), {"band": (8, 12)}, "no sfreq"),
        (trials(0, 10, 1), {"band": (0.1, 0.2), "estimator": "knn"}, "linear"),
        (trials(0, 10, 1), {"n_resamples": 10**12}, "GB of memory"),
    ],
)
def test_bad_contrasts_name_their_cause(second, options, message):
    with pytest.raises(ValueError, match=message):
        ci.contrast(trials(0, 10, 0), second, **QUICK | options)


@pytest.mark.parametrize("estimator", ["gaussian", "knn"])
def test_a_link_switched_on_is_located_to_within_a_window(estimator):
    course = ci.time_course(
        switched_on(60, 0), "x", "y", window=0.1, step=0.1, lags=1, estimator=estimator, alpha=0.02
    )
    assert course.significant.sel(time=slice(0.65, None)).all()
    assert not course.significant.sel(time=slice(None, 0.5)).any()


def test_the_ensemble_estimate_follows_the_coupling_sample_by_sample():
    course = ci.time_course(switched_on(3000, 0, strength=1), window=0.01, lags=1, test=None)
    exact = np.where(course.value.time >= 0.595, np.log(2) / 2, 0)
    np.testing.assert_allclose(course.value.sel(source="x", target="y"), exact, atol=0.05)


def test_masseys_sum_matches_a_memoryless_channel():
    """Without feedback, each use of y = x + noise carries half of ln 2, whatever the drift of the means."""
    x, noise = np.random.default_rng(0).standard_normal((2, 4000, 5))
    data = {"x": x + np.arange(5), "y": x + noise - np.arange(5)}
    found = ci.massey_information(data, "x", "y", horizon=4, estimator="gaussian")
    np.testing.assert_allclose(found.by_time, np.log(2) / 2, atol=0.04)
    assert found.value == pytest.approx(2 * np.log(2), abs=0.08)
    assert found.pvalue < 1e-10


def test_masseys_conservation_law():
    """Directed information one way and delayed the other way add up to the sequences' mutual information."""
    data = ci.simulate.VARProcess([[[0.5, 0.4], [0.3, 0.2]]], [[1, 0.3], [0.3, 1]]).sample(
        4, trials=500, rng=0
    )
    options = {"estimator": "gaussian", "test": None}
    forward = ci.massey_information(data, 0, 1, **options).value
    flat = data.transpose(0, 2, 1).reshape(500, 8)
    backward = sum(
        ci.mutual_information(flat, range(4, 4 + i), i, given=range(i), **options).value for i in (1, 2, 3)
    )
    assert forward + backward == pytest.approx(
        ci.mutual_information(flat, range(4), range(4, 8), **options).value
    )


def test_unlike_firing_rates_are_no_difference_in_a_link():
    def pvalue(seed):
        busy, quiet = (
            np.random.default_rng([seed, n]).random((30, 100, 2)) < rate for n, rate in enumerate((0.2, 0.03))
        )
        return ci.contrast(
            busy, quiet, source=0, target=1, estimator="discrete", lags=2, n_resamples=19
        ).pvalue

    assert sum(pvalue(seed) <= 0.05 for seed in range(12)) <= 2
