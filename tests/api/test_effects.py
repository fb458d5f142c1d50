import numpy as np
import pytest
import statsmodels.api as sm

import causalinfo as ci


def linked(response, rows=2000, seed=0):
    """x has the mean 50 and the deviation 10, and acts at lag 2."""
    x, noise = np.random.default_rng(seed).standard_normal((2, rows))
    return {"x": 50 + 10 * x, "y": 7 + response(np.roll(x, 2)) + noise}


def test_gaussian_effects_are_the_least_squares_coefficients():
    data = linked(lambda x: -0.5 * x)
    effect = ci.granger(data, "x", "y", lags=2).effect
    past = np.column_stack([data[name][2 - lag : -lag] for name in "xy" for lag in (1, 2)])
    fit = sm.OLS(data["y"][2:], sm.add_constant(past)).fit()
    assert effect.dims == ("lag",)
    assert effect.values == pytest.approx(fit.params[1:3])
    assert (effect.high - effect.low).values == pytest.approx(np.ptp(fit.conf_int()[1:3], axis=1), rel=0.6)


def test_intervals_cover_the_slope():
    effects = [
        ci.transfer_entropy(
            linked(np.positive, 300, seed), "x", "y", lags=2, estimator="gaussian", test=None
        ).effect
        for seed in range(60)
    ]
    covered = np.array([(each.low <= [0, 0.1]) & (each.high >= [0, 0.1]) for each in effects])
    assert 0.88 <= covered.mean() < 1


@pytest.mark.parametrize("estimator", ["knn", "kernel", "neural"])
def test_flexible_effects_follow_a_bend(estimator):
    data = linked(lambda x: 0.5 * x + 0.5 * x**2)
    link = ci.transfer_entropy(data, "x", "y", lags=2, estimator=estimator, test=None)
    assert link.effect.values == pytest.approx([0, 0.05], abs=0.01)
    curve = link.effect_curve()
    x = (curve["value"].values[1:-1] - 50) / 10
    assert curve["lag"] == 2
    assert curve.values[1:-1] == pytest.approx(0.5 * x + 0.5 * (x**2 - 1), abs=0.2)


def test_a_spike_changes_the_rate_by_its_known_factor():
    rng = np.random.default_rng(0)
    x = rng.random(40_000) < 0.05
    y = rng.poisson(0.4 * np.exp(-np.roll(x, 1).astype(float)))
    effect = ci.transfer_entropy({"x": x, "y": y}, "x", "y", lags=1, estimator="glm", test=None).effect
    assert effect.low < 0.4 * (np.exp(-1) - 1) < effect.high < -0.2


@pytest.mark.parametrize(
    ("levels", "slope"), [((-1, 1), 0.5), ((10, 20), 0.1), (("off", "on"), 1), (("z", "a"), -1)]
)
@pytest.mark.parametrize("first", [0, 1])
def test_two_levels_count_by_their_values_and_not_by_which_comes_first(levels, slope, first):
    rng = np.random.default_rng(0)
    high = np.append(first, rng.integers(2, size=999))
    data = {"x": np.array(levels)[high], "y": np.roll(high, 1) + 0.3 * rng.standard_normal(1000)}
    assert ci.granger(data, "x", "y", lags=1).effect.item() == pytest.approx(slope, rel=0.06)
    assert np.sign(
        ci.mutual_information(data | {"y": np.roll(data["y"], -1)}, "y", "x", estimator="gaussian").effect
    ) == np.sign(slope)


def test_blocks_keep_their_axes():
    values = np.random.default_rng(0).standard_normal((1000, 4))
    values[1:, 3] += 2 * values[:-1, 0]
    link = ci.transfer_entropy(values, [1, 0], [2, 3], lags=1, estimator="gaussian")
    assert link.effect.sel(lag=1).values == pytest.approx(np.array([[0, 0], [0, 2]]), abs=0.1)
    assert link.effect_curve(target="3")["source"] == "0"
    assert len(link.plot("effect").get_legend().get_texts()) == 4
    with pytest.raises(ValueError, match="matches"):
        link.effect_curve(5)


def test_symbols_have_no_slope():
    symbols = ci.TimeSeries(np.random.default_rng(0).integers(3, size=(300, 2)), kinds="symbol")
    with pytest.raises(ci.DataError, match="no order"):
        ci.transfer_entropy(symbols, 0, 1).effect_curve()
