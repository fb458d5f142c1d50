import numpy as np
import pytest
from scipy import linalg

from causalinfo.core.design import Design
from causalinfo.core.signals import Signals
from causalinfo.data.series import TimeSeries
from causalinfo.estimators.linear.spectra import flow_shares, var_causality, whitening_filter
from causalinfo.estimators.linear.wilson import factor_causality, factorize
from causalinfo.numerics.statespace import geweke_indices
from causalinfo.simulate.signals import band_pass
from tests.numerics.test_gram import fitted
from tests.numerics.test_statespace import random_model

FREQUENCIES = np.fft.rfftfreq(512)
LAYOUTS = [(1, 1, 1, 1, 1), (1, 1, 1), (2, 1, 2), (2, 2)]


def lag_polynomial(coefs):
    phases = np.exp(-2j * np.pi * np.outer(FREQUENCIES, np.arange(1, len(coefs) + 1)))
    return np.eye(coefs.shape[-1]) - np.tensordot(phases, coefs, 1)


def spectral_matrix(coefs, cov):
    transfer = np.linalg.inv(lag_polynomial(coefs))
    return transfer @ cov @ transfer.conj().mT


def band_mean(values):
    return 2 * np.trapezoid(values, FREQUENCIES)


def test_a_pair_matches_gewekes_formulas():
    coefs, cov = random_model(3, n=2, order=4)
    transfer, spectrum = np.linalg.inv(lag_polynomial(coefs)), spectral_matrix(coefs, cov)
    found = var_causality(coefs, cov, (1, 1), FREQUENCIES, total=True)
    for s, t in (0, 1), (1, 0):
        caused = (cov[s, s] - cov[s, t] ** 2 / cov[t, t]) * abs(transfer[:, t, s]) ** 2
        np.testing.assert_allclose(
            found.directed[s, t], -np.log1p(-caused / spectrum[:, t, t].real), atol=1e-10
        )
    coherence = abs(spectrum[:, 0, 1]) ** 2 / (spectrum[:, 0, 0] * spectrum[:, 1, 1]).real
    np.testing.assert_allclose(found.total[0, 1], -np.log1p(-coherence), atol=1e-10)


@pytest.mark.parametrize("sizes", LAYOUTS)
def test_spectra_integrate_to_their_indices(sizes):
    coefs, cov = random_model(1)
    found = var_causality(coefs, cov, sizes, FREQUENCIES, total=True)
    source, target = list(range(sizes[0])), list(range(sizes[0], sizes[0] + sizes[1]))
    expected = geweke_indices(coefs, cov, source, target, list(range(target[-1] + 1, 5)))
    means = band_mean(found.directed[0, 1]), band_mean(found.directed[1, 0]), band_mean(found.total[0, 1])
    np.testing.assert_allclose(means, [expected.forward, expected.backward, expected.total], atol=1e-10)


def test_the_integral_falls_short_by_the_unstable_root_where_gewekes_condition_fails():
    coefs, cov = np.array([[[0.5, 0], [-2.0, 0]]]), np.array([[1, 0.8], [0.8, 1]])
    found = var_causality(coefs, cov, (1, 1), FREQUENCIES)
    assert geweke_indices(coefs, cov, [0], [1]).forward - band_mean(found.directed[0, 1]) == pytest.approx(
        2 * np.log(0.5 + 2 * 0.8)
    )


@pytest.mark.parametrize("sizes", LAYOUTS)
def test_wilsons_factors_of_the_exact_spectrum_give_the_state_space_values(sizes):
    coefs, cov = random_model(2)
    spectrum = spectral_matrix(coefs, cov)
    factor = factorize(spectrum)
    np.testing.assert_allclose(factor.cov, cov, atol=1e-10)
    np.testing.assert_allclose(
        factor.whitening_filter(), whitening_filter(coefs, cov, FREQUENCIES), atol=1e-9
    )
    links = ~np.eye(len(sizes), dtype=bool)
    nonparametric = factor_causality(spectrum, factor, sizes, total=True)
    for one, other in zip(
        nonparametric, var_causality(coefs, cov, sizes, FREQUENCIES, total=True), strict=True
    ):
        np.testing.assert_allclose(one[links], other[links], atol=1e-9)


def test_high_orders_and_sharp_peaks_keep_their_digits():
    coefs, cov = random_model(4, n=3, order=40, radius=0.999)
    single = var_causality(coefs, cov, (1, 1), FREQUENCIES)
    by_solving = var_causality(*with_a_bystander(coefs, cov), (1, 1, 2), FREQUENCIES)
    np.testing.assert_allclose(single.directed[0, 1], by_solving.directed[0, 1], atol=1e-9)


def with_a_bystander(coefs, cov):
    """One more, independent channel changes no value, but rules out the closed forms for a pair."""
    return np.pad(coefs, ((0, 0), (0, 1), (0, 1))), linalg.block_diag(cov, 1)


def test_filtered_data_keeps_its_digits():
    noise = np.random.default_rng(0).normal(size=(2, 4000))
    design = Design(Signals(TimeSeries(band_pass(noise, 1, 40, 250)[:, 1000:-1000].T)), 40)
    coefs, cov = fitted(design, 40)[:2]
    expected = var_causality(coefs, cov, (1, 1), FREQUENCIES)
    found = var_causality(*with_a_bystander(coefs, cov), (1, 1), FREQUENCIES, total=True)
    np.testing.assert_allclose(np.array(found)[:, 0, 1], np.array(expected)[:, 0, 1], atol=1e-5)


def test_pdc_and_dtf_are_the_textbook_ones_when_the_noises_are_equal():
    coefs = random_model(5, n=3)[0]
    direct, indirect = abs(lag_polynomial(coefs)) ** 2, abs(np.linalg.inv(lag_polynomial(coefs))) ** 2
    units = np.array([1e-3, 1, 50])
    whitening = whitening_filter(coefs * units[:, None] / units, np.diag(units**2), FREQUENCIES)
    pdc, dtf = flow_shares(whitening, (1, 1, 1))
    np.testing.assert_allclose(pdc, (direct / direct.sum(axis=1, keepdims=True)).T)
    np.testing.assert_allclose(dtf, (indirect / indirect.sum(axis=2, keepdims=True)).T)
    pdc, dtf = flow_shares(whitening, (2, 1))
    np.testing.assert_allclose([pdc.sum(axis=1), dtf.sum(axis=0)], 1)
