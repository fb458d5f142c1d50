import numpy as np
import pytest
from statsmodels.stats.stattools import durbin_watson
from statsmodels.tsa.api import VAR

import causalinfo as ci

COVARIANCE = 0.3 + 0.7 * np.eye(4)
PROCESS = ci.simulate.VARProcess(ci.simulate.random_var(4, 2, radius=0.8, rng=0).coefficients, COVARIANCE)
DATA = PROCESS.sample(500, rng=0) * [1, 30, 0.01, 2] + [5, -100, 0, 1]


def test_fit_with_a_trend_and_an_input_matches_statsmodels():
    data = DATA + np.outer(np.arange(500), [0.01, 0.2, 0, 0])
    ours = ci.fit_var(data, exogenous=3, exogenous_lags=[0, 1], trend="linear", lags=2)
    theirs = VAR(data[:, :3], exog=np.column_stack([data[:, 3], np.roll(data[:, 3], 1)])).fit(2, trend="ct")
    np.testing.assert_allclose(ours.coefficients, theirs.coefs.mT, rtol=1e-7)
    np.testing.assert_allclose(ours.covariance, theirs.sigma_u, rtol=1e-7)
    np.testing.assert_allclose(ours.standard_errors, theirs.stderr[4:].reshape(2, 3, 3), rtol=1e-7)
    np.testing.assert_allclose(ours.exogenous[:, 0], theirs.params[2:4], rtol=1e-7)
    intercept, slope = theirs.params[:2]  # its time starts from 1
    np.testing.assert_allclose(ours.trend, [intercept + slope, slope], rtol=1e-6)
    np.testing.assert_allclose(ours.residuals, theirs.resid, atol=1e-7)


def test_diagnostics_match_statsmodels():
    ours, theirs = ci.fit_var(DATA, lags=1), VAR(DATA).fit(1)
    white = theirs.test_whiteness(11, adjusted=True)
    assert (ours.whiteness["statistic"], ours.whiteness["df"]) == pytest.approx(
        (white.test_statistic, white.df)
    )
    np.testing.assert_allclose(ours.durbin_watson, durbin_watson(theirs.resid))
    np.testing.assert_allclose(ours.r_squared, 1 - theirs.resid.var(axis=0) / DATA[1:].var(axis=0))
    assert ours.stable == theirs.is_stable()


def test_whiteness_over_trials_tells_the_right_order_from_too_low_a_one():
    trials = PROCESS.sample(40, trials=12, rng=0)
    assert (
        ci.fit_var(trials, lags=1).whiteness["pvalue"]
        < 1e-4
        < 0.01
        < ci.fit_var(trials, lags=2).whiteness["pvalue"]
    )


@pytest.mark.parametrize(("ours", "theirs"), [("aic", "aic"), ("bic", "bic"), ("hq", "hqic")])
def test_order_matches_statsmodels(ours, theirs):
    model = ci.fit_var(DATA, lags=ci.Lags(max=6, criterion=ours))
    assert model.order == VAR(DATA).select_order(6).selected_orders[theirs]
    assert model.criteria.sel(criterion=ours).idxmin() == model.order


@pytest.mark.parametrize("roles", [(0, 1, []), (0, 1, [2, 3]), ([0, 2], [3], [1]), (3, [0, 1], [])])
def test_known_coefficients_give_the_indices_of_long_regressions(roles):
    source, target, given = roles
    indices = ci.VARModel.from_coefficients(PROCESS.coefficients, COVARIANCE).granger(
        source, target, given=given
    )
    nats = [
        PROCESS.transfer_entropy(source, target, given=given),
        PROCESS.transfer_entropy(target, source, given=given),
        PROCESS.instantaneous_exchange(source, target, given=given),
    ]
    np.testing.assert_allclose(indices, 2 * np.array([*nats, sum(nats)]), atol=1e-8)


def test_matrix_and_spectra_point_from_source_to_target():
    model = ci.VARModel.from_coefficients([[0, 1], [0, 0.5]], names=["x", "y"], sfreq=200)
    np.testing.assert_allclose(model.granger_matrix(), [[np.nan, np.log(2)], [0, np.nan]], atol=1e-12)
    spectrum = model.spectra()["granger"].sel(source="x", target="y")
    np.testing.assert_allclose(spectrum, np.log(2))
    assert spectrum["frequency"][-1] == 100
    assert model.granger("x", "y", given="rest").forward == pytest.approx(np.log(2))


def test_a_model_is_saved_whole(tmp_path):
    model = ci.fit_var(DATA)
    model.save(tmp_path / "model.nc")
    loaded = ci.load(tmp_path / "model.nc")
    assert (loaded.granger(0, 1), str(loaded)) == (model.granger(0, 1), str(model))
    assert loaded.to_frame().equals(model.to_frame())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ci.VARModel.from_coefficients(np.eye(2) * 1.1).granger(0, 1), "unstable"),
        (lambda: ci.VARModel.from_coefficients(np.eye(2) / 2).granger(0, [0, 1]), "two roles"),
        (lambda: ci.VARModel.from_coefficients(np.ones((2, 3))), r"shape \(1, 2, 3\)"),
        (lambda: ci.VARModel.from_coefficients(np.eye(2), [[1, 2], [2, 1]]), "positive definite"),
        (lambda: ci.fit_var(DATA, trend="cubic"), "trend is 'cubic'"),
        (lambda: ci.fit_var(DATA, exogenous=3, exogenous_lags=[-1]), "exogenous_lags"),
        (lambda: ci.fit_var(DATA, channels=[0, 1], exogenous=1), "one role"),
        (lambda: ci.fit_var(DATA[:20], lags=4, sparse=False), "needs 21"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
