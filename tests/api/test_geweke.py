import numpy as np
import pytest
from scipy import signal

import causalinfo as ci

PAIR = ci.simulate.PAIR.sample(2000, rng=0)
MIXED = ci.simulate.VARProcess(
    ci.simulate.random_var(5, 2, radius=0.8, rng=3).coefficients, 0.3 + 0.7 * np.eye(5)
)


def test_state_space_form_reaches_the_limit_that_two_regressions_miss():
    data = ci.simulate.VARProcess([[0.9, 1], [0, 0]]).sample(200_000, rng=0)
    assert ci.granger(data, 0, 1, lags=1).value == pytest.approx(0.910, abs=0.01)
    assert ci.granger(data, 0, 1, lags=1, method="regression").value == pytest.approx(0.986, abs=0.01)


def test_indices_are_the_exact_ones_of_the_fitted_model():
    data = MIXED.sample(1000, rng=0)
    model, roles = ci.fit_var(data, lags=2), ([0, 3], [1, 4])
    exact = ci.simulate.VARProcess(model.coefficients.to_numpy(), model.covariance.to_numpy())
    result = ci.granger(data, *roles, given=[2], lags=2)
    assert (
        result.value
        == result.forward
        == pytest.approx(2 * exact.transfer_entropy(*roles, given=[2]), abs=1e-8)
    )
    assert result.backward == pytest.approx(2 * exact.transfer_entropy(*roles[::-1], given=[2]), abs=1e-8)
    assert result.instantaneous == pytest.approx(
        2 * exact.instantaneous_exchange(*roles, given=[2]), abs=1e-8
    )


def test_regression_form_is_twice_the_gaussian_decomposition():
    data, options = MIXED.sample(1000, rng=0), {"given": [2], "lags": 2, "test": "f"}
    parts = ci.decompose(data, [0, 3], 1, estimator="gaussian", **options)
    for index, part in [
        ("directed", parts.forward),
        ("instantaneous", parts.instantaneous),
        ("total", parts.total),
    ]:
        result = ci.granger(data, [0, 3], 1, index=index, method="regression", **options)
        assert (result.value, result.pvalue) == pytest.approx((2 * part.value, part.pvalue))
        assert result.backward == pytest.approx(2 * parts.backward.value)


@pytest.mark.parametrize(("scale", "offset"), [([1e-13, 1e-5], 0), ([1e3, 1], 0), (1, 1e8)])
def test_units_and_offsets_change_nothing(scale, offset):
    plain, changed = (ci.granger(data, 0, 1, lags=2) for data in (PAIR, PAIR * scale + offset))
    assert (changed.value, changed.statistic) == pytest.approx((plain.value, plain.statistic), rel=1e-6)


def test_short_trials_give_the_index_of_the_long_recording():
    assert ci.granger(PAIR.reshape(400, 5, 2), 0, 1, lags=1).value == pytest.approx(np.log(2), abs=0.06)


def test_an_unstable_fit_or_picked_lags_give_the_regression_value_and_say_so():
    explosive = signal.lfilter([1], [1, -1.02], PAIR[:400], axis=0)
    for data, options, reason in [(explosive, {}, "unstable"), (PAIR, {"source_lags": [1, 3]}, "picked out")]:
        result = ci.granger(data, 0, 1, lags=1, **options)
        assert result.value == ci.granger(data, 0, 1, lags=1, method="regression", **options).value
        assert (result.form, reason in str(result)) == ("regression", True)


@pytest.mark.parametrize("index", ["directed", "instantaneous", "total"])
def test_intervals_cover_and_are_no_wider_than_needed(index):
    process = ci.simulate.VARProcess([[0.5, 0.3], [0.2, 0.4]], [[1, 0.5], [0.5, 1]])
    forward, coupling = process.transfer_entropy(0, 1), process.instantaneous_exchange(0, 1)
    total = forward + coupling + process.transfer_entropy(1, 0)
    truth = 2 * {"directed": forward, "instantaneous": coupling, "total": total}[index]
    results = [ci.granger(process.sample(300, rng=seed), 0, 1, lags=1, index=index) for seed in range(60)]
    low, high = np.transpose([result.confidence_interval() for result in results])
    assert np.sum((low <= truth) & (truth <= high)) >= 52
    assert np.mean(high - low) < 5.2 * np.std([result.value for result in results])


def test_the_interval_of_an_absent_link_starts_at_zero():
    low, high = ci.granger(PAIR, 1, 0, lags=1).confidence_interval()
    assert low == 0 < high < 0.01


def test_lautum_is_the_swapped_divergence():
    """Under the null, y's innovation has variance 2 and the full model's residual has 3."""
    result = ci.lautum_transfer_entropy(ci.simulate.PAIR.sample(100_000, rng=0), 0, 1, lags=1)
    expected = (3 - 1) / 2 - np.log(2) / 2
    low, high = result.confidence_interval(0.999)
    assert expected - 0.04 < low < expected < high < expected + 0.04


def test_lautum_directed_information_counts_the_source_s_present():
    """Under the null y has variance 3, and its distance from x[t] + x[t-1] has variance 5."""
    x, noise = np.random.default_rng(0).standard_normal((2, 100_000))
    data = {"x": x, "y": x + np.roll(x, 1) + noise}
    result = ci.lautum_directed_information(data, "x", "y", source_lags=[1], target_lags=[])
    assert result.value == pytest.approx((5 - 1) / 2 - np.log(3) / 2, abs=0.04)
    assert result.measure == "lautum_directed_information"


def test_surrogates_are_on_the_scale_of_the_index():
    result = ci.granger(PAIR, 0, 1, lags=1, method="regression", test=ci.Surrogates("shift", n_resamples=19))
    assert (result.statistic, result.pvalue) == pytest.approx((result.value, 0.05))


def test_results_are_saved_whole(tmp_path):
    result = ci.granger(PAIR, 0, 1, lags=1, index="total")
    result.save(tmp_path / "index.nc")
    assert ci.load(tmp_path / "index.nc").to_dict() == result.to_dict()


@pytest.mark.parametrize("option", ["index", "method"])
def test_unknown_options_are_refused(option):
    with pytest.raises(ValueError, match=f"{option} is 'other'. It must be one of"):
        ci.granger(PAIR, 0, 1, **{option: "other"})
