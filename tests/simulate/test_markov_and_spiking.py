import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from causalinfo.simulate.markov import MARKOV_CHAINS, MarkovChain
from causalinfo.simulate.spiking import SpikingNetwork


@pytest.mark.parametrize(("name", "noise"), [("noisy_copy", 0.1), ("parity", 0.15)])
@pytest.mark.parametrize("lags", [1, 3])
def test_exact_values_equal_the_binary_symmetric_channels(name, noise, lags):
    chain = MARKOV_CHAINS[name]
    assert chain.transfer_entropy(0, 1, lags=lags) == pytest.approx(
        np.log(2) - stats.bernoulli(noise).entropy()
    )
    assert chain.transfer_entropy(1, 0, lags=lags) == pytest.approx(0, abs=1e-12)


def test_a_chain_follows_its_rule_from_a_stationary_start():
    chain = MarkovChain(lambda past: [0.2, 0.1 + 0.6 * past[1, 0]], 2, order=2)
    bits = chain.sample(3, trials=40_000, rng=0)
    assert bits[bits[:, 0, 0] == 1, 2, 1].mean() == pytest.approx(0.7, abs=0.02)
    np.testing.assert_allclose(bits[:, 0].mean(axis=0), [0.2, 0.22], atol=0.01)


def test_impossible_chains_are_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        MarkovChain(lambda past: [0.5, 1.5], 2)
    with pytest.raises(ValueError, match="states"):
        MarkovChain(lambda past: [0.5] * 10, 10, order=5)


def test_a_spike_adds_its_kernel_to_the_log_odds():
    kernel = np.zeros((2, 2, 2))
    kernel[1, 0, 1] = 1.5
    spikes = SpikingNetwork(kernel, 0.1).sample(200_000, rng=0)
    after = [spikes[lag:, 1][spikes[:-lag, 0] == 1].mean() for lag in (1, 2)]
    np.testing.assert_allclose(after, [spikes[:, 1].mean(), expit(logit(0.1) + 1.5)], atol=0.01)
