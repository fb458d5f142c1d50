"""What estimator="auto" stands for."""

import numpy as np
import pytest
from scipy import special

import causalinfo as ci


@pytest.mark.parametrize(
    ("width", "rows", "name"), [(2, 600, "knn"), (5, 600, "kernel"), (6, 600, "neural"), (6, 100, "knn")]
)
def test_a_wide_block_goes_to_an_estimator_that_handles_it(width, rows, name):
    data = np.random.default_rng(0).normal(size=(rows, 2 * width))
    data[1:, width] += data[:-1, 0]
    found = ci.transfer_entropy(data, list(range(width)), list(range(width, 2 * width)), lags=1, test=None)
    assert found.estimator == name
    assert rows < 600 or found.value == pytest.approx(np.log(2) / 2, abs=0.12)


def signal_into_symbols():
    """The data, and the information that the signal's last value holds of the symbol."""
    rng = np.random.default_rng(1)
    x, other = rng.normal(size=(2, 1500))
    logits = np.outer(np.roll(x, 1), [-1.5, 0, 1.5])
    symbols = np.array(list("abc"))[np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)]
    chances = special.softmax(logits, axis=1)
    truth = special.entr(chances.mean(axis=0)).sum() - special.entr(chances).sum(axis=1).mean()
    return {"x": x, "other": other, "state": symbols}, truth


def test_a_signal_drives_a_target_of_several_symbols_in_a_pair():
    data, truth = signal_into_symbols()
    found = ci.transfer_entropy(data, "x", "state")
    assert found.value == pytest.approx(truth, abs=0.05)
    assert found.pvalue < 1e-10


def test_a_signal_drives_a_target_of_several_symbols_in_a_network():
    data, truth = signal_into_symbols()
    found = ci.network(data, alpha=0.01)
    assert found.value.sel(source="x", target="state") == pytest.approx(truth, abs=0.05)
    assert found.significant.sel(source="x", target="state")
    assert found.significant.sum() == 1
