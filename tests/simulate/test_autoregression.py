import numpy as np
import pytest
from scipy import integrate

from causalinfo.simulate import PAIR, VARProcess, random_var

COUPLED = VARProcess(
    [
        [[0.5, 0.4, 0.0], [0.0, 0.3, 0.3], [0.2, 0.0, 0.4]],
        [[-0.3, 0.0, 0.2], [0.1, -0.2, 0.0], [0.0, 0.3, 0.0]],
    ],
    [[1.0, 0.3, 0.2], [0.3, 0.8, -0.1], [0.2, -0.1, 0.5]],
)


@pytest.mark.parametrize("lags", [1, 3, None])
def test_pair_has_its_closed_form(lags):
    assert PAIR.transfer_entropy(0, 1, lags=lags) == pytest.approx(np.log(2) / 2)
    assert PAIR.transfer_entropy(1, 0, lags=lags) == pytest.approx(0, abs=1e-12)


def test_limit_matches_the_steady_kalman_filter():
    noisy_copy = VARProcess([[0.9, 1.0], [0.0, 0.0]])
    prediction_variance = np.roots([1, -0.81, -1]).max()
    assert noisy_copy.transfer_entropy(0, 1) == pytest.approx(np.log(1 + prediction_variance) / 2, abs=1e-10)
    assert noisy_copy.transfer_entropy(0, 1, lags=1) > noisy_copy.transfer_entropy(0, 1) + 0.03


def test_the_three_parts_add_up_to_the_integral_of_coherence():
    process = VARProcess(COUPLED.coefficients[:, :2, :2], COUPLED.covariance[:2, :2])

    def rate_at(frequency):
        phases = np.exp(-1j * frequency * np.array([1, 2]))
        response = np.linalg.inv(np.eye(2) - np.tensordot(phases, process.coefficients, 1).T)
        spectrum = response @ process.covariance @ response.conj().T
        return -np.log(1 - abs(spectrum[0, 1]) ** 2 / spectrum.diagonal().real.prod()) / (4 * np.pi)

    parts = (
        process.transfer_entropy(0, 1),
        process.transfer_entropy(1, 0),
        process.instantaneous_exchange(0, 1),
    )
    assert sum(parts) == pytest.approx(integrate.quad(rate_at, -np.pi, np.pi)[0], abs=1e-8)


@pytest.mark.parametrize("side", ["past", "present"])
def test_directed_information_is_transfer_plus_exchange(side):
    options = {"given": 2, "lags": 2, "side": side}
    parts = COUPLED.transfer_entropy(0, 1, **options) + COUPLED.instantaneous_exchange(0, 1, **options)
    assert COUPLED.directed_information(0, 1, **options) == pytest.approx(parts)


def test_samples_have_the_exact_covariance():
    trials = COUPLED.sample(500, trials=200, rng=0)
    columns = [(0, 0), (1, 0), (2, 1), (0, 3), (1, 2)]
    lagged = [trials[:, 3 - lag : 500 - lag, channel].ravel() for channel, lag in columns]
    np.testing.assert_allclose(np.cov(lagged), COUPLED.column_covariance(columns), atol=0.03)


def test_random_var_is_sparse_and_as_strong_as_the_radius_allows():
    process = random_var(10, 3, radius=0.9, rng=0)
    assert process.graph.sum() == np.count_nonzero(process.coefficients) == 20
    assert not process.graph.diagonal().any()
    assert process.radius <= 0.9 < VARProcess(process.coefficients / 0.99).radius


def test_a_unit_root_has_no_exact_measure():
    with pytest.raises(ValueError, match="stationary"):
        VARProcess(np.eye(2)).transfer_entropy(0, 1)
