"""Frequent gaps, and channels with next to nothing in them."""

import numpy as np
import pytest

import causalinfo as ci


def spikes_with_gaps():
    """Unit 0 drives unit 1 at lag 2, and a tenth of the bins are missing."""
    rng = np.random.default_rng(0)
    source = rng.poisson(0.1, 20_000)
    values = np.column_stack([source, rng.poisson(0.05 + 0.5 * np.roll(source, 2))]).astype(float)
    values[rng.random(len(values)) < 0.1] = np.nan
    return ci.TimeSeries(values, kinds="count")


@pytest.mark.parametrize("estimator", ["glm", "discrete"])
def test_automatic_lags_heed_the_gaps(estimator):
    data = spikes_with_gaps()
    network = ci.network(data, estimator=estimator, alpha=0.001)
    assert network.significant.values.tolist() == [[False, True], [False, False]]
    scan = ci.delay_scan(data, 0, 1, estimator=estimator)
    assert (scan.delay, len(scan.by_lag)) == (2, 6)  # 0.9 ** 6 of the rows is just over half


def test_iggc_keeps_most_rows_between_gaps():
    assert ci.iggc(spikes_with_gaps()).n_rows > 9000


def test_massey_information_with_no_rows_at_one_time():
    values = np.random.default_rng(0).poisson(0.5, (12, 10, 2)).astype(float)
    values[:, 4] = np.nan
    with pytest.raises(ci.DataError, match="Too few rows"):
        ci.massey_information(ci.TimeSeries(values, kinds="count"), 0, 1, estimator="glm", lags=2)


@pytest.mark.parametrize("method", ["var", "multitaper"])
def test_a_spectrum_with_a_channel_of_one_spike(method):
    values = np.random.default_rng(0).standard_normal((10, 100, 3))
    values[..., 0] = 0
    values[-1, -1, 0] = 1
    with pytest.raises(ci.DataError, match="Channel '0' is constant but for one sample"):
        ci.spectral_granger(values, method=method)
