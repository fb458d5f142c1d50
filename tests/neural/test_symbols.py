"""IGGC from and into channels of several symbols, against the Fisher information of the true model."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

import causalinfo as ci

WEIGHTS = np.array([1.0, 0.0, -0.5])


@pytest.fixture(scope="module")
def chain():
    """A number drives three symbols, and those drive another number."""
    rng = np.random.default_rng(0)
    x, e = rng.standard_normal((2, 4000))
    chances = softmax(np.roll(x, 1)[:, None] * WEIGHTS, axis=1)
    symbols = (rng.random((4000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    effect = np.roll(np.array([0.0, 1.0, -0.5])[symbols], 1)
    data = {"x": x, "s": np.array(list("abc"))[symbols], "y": effect + e}
    return data, ci.iggc(data, lags=ci.Lags(max=3)), chances, effect


def test_iggc_into_symbols_is_the_variance_of_their_weights(chain):
    _, scores, chances, _ = chain
    exact = np.mean(chances @ WEIGHTS**2 - (chances @ WEIGHTS) ** 2)
    link = scores.readouts.sel(source="x", target="s").sum("lag")
    assert float(link.sel(readout="fisher")) == pytest.approx(exact, rel=0.15)
    assert float(link.sel(readout="empirical")) == pytest.approx(exact, rel=0.15)
    gain = entropy(chances.mean(axis=0)) - entropy(chances, axis=1).mean()
    assert float(scores.gain.sel(target="s")) == pytest.approx(gain, abs=0.02)


def test_iggc_from_symbols_is_the_variance_that_they_explain(chain):
    _, scores, _, effect = chain
    link = scores.readouts.sel(source="s", target="y").sum("lag")
    assert float(link.sel(readout="fisher")) == pytest.approx(effect.var(), rel=0.15)
    assert float(link.sel(readout="empirical")) == pytest.approx(effect.var(), rel=0.15)
    assert np.argwhere(scores.value.values > 0.02).tolist() == [[0, 1], [1, 2]]


def test_the_published_models_refuse_symbols(chain):
    with pytest.raises(ci.DataError, match=r"several symbols\. Use the default model"):
        ci.iggc(chain[0], lags=1, model="cmlp")
