import numpy as np
import pandas as pd
import pytest

import causalinfo as ci
from benchmarks.hard_links import AWKWARD
from causalinfo.background.removal import signals_of
from causalinfo.core.recursive import Recursive
from causalinfo.execution.run import Run
from causalinfo.simulate.signals import autoregress, band_pass, delay

TIME = np.arange(2000)


def linked(seed=0, shape=(2000,)):
    x, noise = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.stack([x, autoregress(0.3 * np.roll(x, 1, axis=-1) + noise, 0.5)], axis=-1)


def transfer(data, source=0, target=1, **options):
    return ci.transfer_entropy(data, source, target, **{"estimator": "gaussian", "lags": 2} | options)


@pytest.mark.parametrize(
    ("shared", "words"),
    [
        (TIME / 200, "a linear trend"),
        ((TIME - 700).clip(0) / 20, "a trend with a kink near sample"),
        (6.0 * (TIME >= 700), "a step at sample 700"),
        (5 * np.exp(-(((TIME - 1200) / 100) ** 2)), "a bump near sample 1"),
        (5 * np.sin(2 * np.pi * 60 / 250 * TIME), "hum at 60 Hz"),
        (3.0 * (TIME % 300 > 250), "a cycle of 300 samples"),
    ],
)
def test_a_background_is_named_and_leaves_the_value_and_the_test_as_without_it(shared, words):
    data = ci.TimeSeries(linked() + shared[:, None], sfreq=250)
    forward, backward = transfer(data), transfer(data, 1, 0)
    assert words in str(forward) and words in str(forward.background)
    assert forward.value == pytest.approx(transfer(linked()).value, rel=0.2)
    assert forward.pvalue < 1e-20
    assert transfer(data, 1, 0, test="f").pvalue < 1e-8 < 0.01 < backward.pvalue
    assert transfer(data, 1, 0, background=None).value > 10 * backward.value


@pytest.mark.parametrize(
    ("draw", "estimator"),
    [
        (lambda rng: autoregress(rng.standard_normal((2, 1000)), 0.8).T, "gaussian"),
        (lambda rng: rng.standard_t(3, (1000, 2)), "gaussian"),
        (lambda rng: rng.random((1500, 2)) < 0.03, "discrete"),
        (lambda rng: rng.integers(30, size=(1500, 2)), "discrete"),
    ],
    ids=["persistent", "outliers", "rare events", "many symbols"],
)
def test_stationary_data_seldom_gets_a_background(draw, estimator):
    results = [
        transfer(draw(np.random.default_rng(seed)), estimator=estimator, test=None) for seed in range(30)
    ]
    assert sum(bool(each.background.terms) for each in results) <= 4


def test_spectra_and_networks_lose_the_same_background():
    data = linked() + 3 * np.sin(2 * np.pi * TIME / 24)[:, None]
    results = ci.spectral_granger(data, lags=2), ci.network(data, lags=2), ci.granger(data, 0, 1, lags=2)
    assert len({str(each.background) for each in results}) == 1
    assert results[0].value.values[1, 0].max() < 0.01 and results[1].edges == [("0", "1")]


def test_a_declared_season_goes_however_faint():
    found = transfer(linked(), background=ci.Background(periods=[37]))
    assert found.background.terms == dict.fromkeys("01", ("a cycle of 37 samples",))


def test_dates_suggest_the_year():
    days = np.arange(900)
    data = linked(shape=(900,)) + 3 * np.sin(2 * np.pi * days / 365.2425)[:, None]
    found = transfer(pd.DataFrame(data, pd.date_range("2001-01-01", periods=900)))
    assert found.background.terms["0"] == ("a cycle of 365.2 samples",)


def test_the_fitted_background_is_the_planted_one_and_is_drawn():
    shared = 6.0 * (TIME >= 700) + 2 * np.sin(2 * np.pi * TIME / 50)
    found = transfer(linked() + shared[:, None]).background
    curves = found.curves()
    assert np.abs(curves.fitted - shared[curves.samples, None]).mean() < 0.2
    np.testing.assert_array_equal(found.plot().lines[1].get_xdata(), curves.samples)


def test_a_saved_background_keeps_its_words_and_none_of_the_recording(tmp_path):
    result = transfer(linked() + TIME[:, None] / 200)
    result.save(tmp_path / "link.nc")
    loaded = ci.load(tmp_path / "link.nc").background
    assert loaded.terms == result.background.terms != {}
    with pytest.raises(ValueError, match="does not hold"):
        loaded.curves()


def test_stretches_filled_forward_are_left_out():
    data = linked()
    for start in range(100, 2000, 200):
        data[start : start + 30] = data[start - 1]
    found = transfer(data)
    assert "filled forward" in str(found.background) and found.n_missing >= 300
    assert found.value == pytest.approx(transfer(linked()).value, rel=0.25)


def test_a_rhythm_is_never_hum():
    noise = np.random.default_rng(0).standard_normal((2, 80, 600))
    alpha = autoregress(noise, 2 * 0.98 * np.cos(2 * np.pi * 10 / 128), -(0.98**2))[..., -128:]
    assert not transfer(ci.TimeSeries(alpha.transpose(1, 2, 0), sfreq=128)).background.terms


def test_a_network_that_resonates_keeps_its_waves(reference_data):
    stored = np.load(reference_data / "neural_benchmarks" / "var50_seed0.npz")
    net = ci.network(stored["x"], lags=10, coupling=False)
    absent = net.pvalue.values[(stored["truth"] == 0) & ~np.eye(50, dtype=bool)]
    assert np.mean(absent <= 0.05) < 0.065


def test_hum_that_a_whole_network_shares_is_no_resonance():
    rng = np.random.default_rng(0)
    net = ci.network(rng.standard_normal((600, 10)) + 3 * np.sin(TIME[:600, None] + rng.uniform(0, 6, 10)))
    assert len(net.background.terms) == 10 and not net.edges


@pytest.mark.parametrize(
    "name", ["a ramp over each trial's own length", "two given bits drive both ends by their XOR"]
)
def test_awkward_nulls_are_no_link(name):
    estimator, draw = AWKWARD[name]
    samples = (draw(np.random.default_rng(seed)) for seed in range(20))
    assert (
        sum(transfer(each, given="rest", estimator=estimator, lags="auto").pvalue < 0.05 for each in samples)
        <= 3
    )


def noise(rng, *shape):
    return np.moveaxis(autoregress(rng.standard_normal((2, *shape)), 0.4), 0, -1)


def outages(rng):
    return np.where(np.isin(TIME[:600, None] // 12, rng.choice(50, 6)), 0, 5 + noise(rng, 600))


SHARED = {
    "a week of each unit's own": lambda rng: (
        noise(rng, 15, 70) + rng.normal(size=(15, 7, 1))[:, TIME[:70] % 7]
    ),
    "a drift of each unit's own": lambda rng: (
        noise(rng, 30, 14) + rng.normal(0, 0.3, (30, 1, 1)) * TIME[:14, None]
    ),
    "levels of few short units": lambda rng: noise(rng, 30, 5) + rng.normal(0, 1.5, (30, 1, 1)),
    "growth by a random rate": lambda rng: np.exp(rng.normal(0.02, 0.02, (200, 2)).cumsum(axis=0)),
    "an S-curve": lambda rng: (
        noise(rng, 100) + 30 / (1 + np.exp((np.array([45, 55]) - TIME[:100, None]) / 6))
    ),
    "outages that read as zero": outages,
    "a step at each unit's own time": AWKWARD["10 units of 100 waves, with a step in each"][1],
    "an evoked response's gain": AWKWARD["an evoked response whose gain both channels share"][1],
}


@pytest.mark.parametrize("name", SHARED)
def test_what_two_channels_share_by_the_clock_is_no_link(name):
    samples = [SHARED[name](np.random.default_rng(seed)) for seed in range(40)]
    default, textbook = (
        sum(transfer(each, lags="auto", test=test).pvalue <= 0.05 for each in samples)
        for test in ("auto", "f")
    )
    assert default <= 7 < textbook  # an exact test exceeds 7 once in 1400


def test_a_season_in_each_trial_hides_no_link():
    data = linked(shape=(15, 70)) + 3 * np.random.default_rng(1).normal(size=(15, 7, 2))[:, TIME[:70] % 7]
    found = transfer(data)
    assert "a cycle of 7 samples in each trial" in str(found.background) and found.pvalue < 1e-10


@pytest.mark.parametrize(
    ("name", "words"),
    [("a step at each unit's own time", "steps at"), ("an evoked response's gain", "gain varies")],
)
def test_steps_and_gains_of_single_trials_are_named_and_leave_the_value(name, words):
    data = SHARED[name](np.random.default_rng(0))
    data[:, 1:, 1] += 0.5 * (extra := np.random.default_rng(1).standard_normal(data.shape[:2]))[:, :-1]
    data[..., 0] += extra
    found = transfer(data)
    assert words in str(found.background) and found.pvalue < 1e-10
    assert found.value == pytest.approx(0.05, abs=0.02)  # ½ log(1.25 / 1.125), but for the noise's memory


def test_a_few_persistent_trials_seldom_lose_an_evoked_response():
    samples = (
        autoregress(np.random.default_rng(seed).standard_normal((2, 2, 200)), 0.9) for seed in range(40)
    )
    series = (ci.TimeSeries(each.transpose(1, 2, 0)) for each in samples)
    assert sum(signals_of(each, "remove", "auto", Run()).evoked_removed for each in series) <= 6


def test_filtered_trials_get_no_terms_of_their_own():
    trials = band_pass(np.random.default_rng(0).standard_normal((2, 12, 1400)), 8, 12, 128)[..., 500:900]
    assert not transfer(trials.transpose(1, 2, 0)).background.terms


def test_a_price_that_seldom_changes_is_a_cause():
    price = np.repeat([0, 1.5, 0.5, 2, 0, 1], 50)
    sales = np.random.default_rng(0).standard_normal(300) - delay(price)
    found = transfer({"price": price, "sales": sales}, lags="auto")
    assert found.background.terms["price"] == ("a stimulus",) and found.pvalue < 1e-4


def test_a_price_that_is_set_every_week_can_be_driven():
    sales = np.random.default_rng(0).standard_normal(700)
    found = transfer({"sales": sales, "price": np.repeat(delay(sales)[::7], 7)}, lags="auto")
    assert found.pvalue < 1e-4


def test_hum_whose_phase_differs_between_trials_is_no_link():
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, (40, 1, 1))
    data = linked(shape=(40, 200)) + 3 * np.sin(2 * np.pi * 50 / 250 * TIME[:200, None] + phases)
    backward = transfer(ci.TimeSeries(data, sfreq=250), 1, 0)
    assert "hum at 50" in str(backward.background) and backward.pvalue > 0.01


def test_each_condition_has_its_own_evoked_response():
    signs = np.tile([1, -1], 20)
    wave = 3 * np.exp(-(((TIME[:60, None] - [25, 28]) / 4) ** 2))
    data = np.random.default_rng(0).standard_normal((40, 60, 2)) + signs[:, None, None] * wave
    assert transfer(data).pvalue < 1e-6 < 0.01 < transfer(ci.TimeSeries(data, conditions=signs)).pvalue


@pytest.mark.parametrize("declared", [False, True])
def test_a_periodic_stimulus_is_a_cause_and_no_season(declared):
    stimulus = np.sin(TIME[:400] / 5) if declared else TIME[:400] // 20 % 2 * 1.0
    response = autoregress(delay(stimulus) + np.random.default_rng(0).standard_normal(400), 0.6)
    data = ci.TimeSeries({"light": stimulus, "cell": response}, stimuli=["light"] * declared)
    forward, backward = (transfer(data, *pair, lags="auto") for pair in [(0, 1), (1, 0)])
    assert forward.background.terms == {"light": ("a stimulus",)}
    assert forward.pvalue < 1e-4 and backward.pvalue == 1


def test_recursive_residuals_are_the_errors_of_forecasts_from_each_trials_past():
    values, time = np.random.default_rng(0).standard_normal(40), np.tile(np.arange(20), 2)
    found = Recursive(1).residuals(values, np.ones(40, bool), time)
    for t in range(3, 20):
        past, now = np.vander(np.arange(t), 2), np.array([t, 1])
        error = values[20 + t] - now @ np.linalg.lstsq(past, values[20 : 20 + t])[0]
        assert found[20 + t] == pytest.approx(
            error / np.sqrt(1 + now @ np.linalg.solve(past.T @ past, now)), abs=1e-5
        )
    assert np.isnan(found[time < 2]).all()


def test_recursive_residuals_of_a_season_are_the_errors_of_each_phases_earlier_mean():
    values, time = np.random.default_rng(0).standard_normal(30), np.arange(30)
    found = Recursive(0, period=5).residuals(values, np.ones(30, bool), time)
    for t in range(5, 30):
        earlier = values[t % 5 : t : 5]
        assert found[t] == pytest.approx((values[t] - earlier.mean()) / np.sqrt(1 + 1 / len(earlier)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "on", "must be 'auto', None or Background"),
        (lambda: ci.Background(periods=[1]), "numbers above 1"),
        (lambda: ci.Background(levels="yes"), "True, False or None"),
        (lambda: ci.Background(lines=[50]), "no sampling rate"),
    ],
)
def test_bad_backgrounds_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        transfer(linked(), background=make())
