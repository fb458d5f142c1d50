import numpy as np
import pytest
from scipy import signal
from statsmodels.tsa.api import VAR

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.signals import Signals
from causalinfo.estimators.linear.fit import VarFit, order_criteria, spectral_radius, var_columns
from causalinfo.numerics.gram import Gram, by_lag


def centred(design, columns):
    values = design.columns(columns)
    return values - values.mean(axis=0)


@pytest.mark.parametrize("n_channels", [3, 12])  # the wider one takes the route by shifting
def test_gram_equals_the_products_of_the_whole_design_across_gaps_and_trials(n_channels):
    rng = np.random.default_rng(0)
    trials = [rng.standard_normal((length, n_channels)) for length in (900, 40, 1500)]
    trials[0][100, 1] = np.nan
    design = Design(Signals(ci.TimeSeries(trials)), 10)
    columns = by_lag(range(n_channels), range(11))[:1:-1]
    values = centred(design, columns)
    np.testing.assert_allclose(Gram(design, columns).matrix, values.T @ values, atol=1e-9)


def test_roots_stay_accurate_on_narrow_band_data():
    noise = np.random.default_rng(1).standard_normal((3000, 2))
    filtered = signal.sosfiltfilt(signal.butter(4, [8, 12], "band", fs=250, output="sos"), noise, axis=0)
    design = Design(Signals(ci.TimeSeries(filtered)), 10)
    columns = by_lag([0, 1], range(10, -1, -1))
    expected = np.abs(np.diag(np.linalg.qr(centred(design, columns), mode="r")))
    gram = Gram(design, columns)
    assert expected.min() / expected.max() < 1e-7
    np.testing.assert_allclose(np.diag(gram.root(columns)), expected, rtol=1e-3)
    np.testing.assert_allclose(np.diag(gram.roots(np.arange(22)[None])[0]), expected, rtol=1e-3)


@pytest.fixture
def standardized():
    design = Design(
        Signals(ci.TimeSeries(ci.simulate.random_var(4, 2, radius=0.8, rng=0).sample(400, rng=1)))
    )
    return design, np.array(design.values)


def fitted(design, order):
    design, n_channels = design.at_depth(order), design.series.n_channels
    columns = var_columns(range(n_channels), order)
    return VarFit.from_root(Gram(design, columns).root(columns), n_channels, design.n_rows - 1)


def test_fit_matches_statsmodels(standardized):
    design, values = standardized
    ours, theirs = fitted(design, 3), VAR(values).fit(3)
    np.testing.assert_allclose(ours.coefs, theirs.coefs, atol=1e-10)
    np.testing.assert_allclose(ours.cov, theirs.sigma_u, atol=1e-10)
    assert spectral_radius(ours.coefs) == pytest.approx(1 / np.abs(theirs.roots).min())


def test_order_criteria_match_statsmodels(standardized):
    design, values = standardized
    ours, theirs = order_criteria(design.at_depth(5), range(4), range(4), 5), VAR(values).select_order(5).ics
    for name, their_name in [("aic", "aic"), ("bic", "bic"), ("hq", "hqic")]:
        np.testing.assert_allclose(ours[name], theirs[their_name], atol=1e-10)
