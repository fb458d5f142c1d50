"""The default network's closed forms against autograd, and its screening against plain least squares."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from causalinfo.estimators.neural.likelihoods import NORMAL, OF_THE_MEAN, ROBUST_SCALE, SCALE
from causalinfo.estimators.neural.scoring import FREE, Fit, Task
from causalinfo.estimators.neural.screening import Screen
from causalinfo.estimators.neural.sparse import Network


def table_of(values):
    return torch.tensor(np.vstack([np.ones(values.shape[1]), np.zeros(values.shape[1]), values]))


def network_of(linear, left=(), right=(), wired=(), units=0, folds=1):
    wiring = [
        torch.tensor(each, dtype=torch.long).expand(1, folds, -1) for each in (linear, left, right, wired)
    ]
    size = len(linear) + len(left) + units * (1 + len(wired))
    weights = torch.tensor(np.random.default_rng(1).standard_normal((1, folds, size)))
    return Network(*wiring, weights, torch.full_like(weights, FREE))


@pytest.fixture
def table():
    return table_of(3 * np.random.default_rng(0).standard_normal((4, 40)))  # some lie beyond the cut-off


@pytest.fixture
def network():
    return network_of([0, 2, 3], left=[2, 4], right=[2, 5], wired=[0, 3, 5], units=3)


def test_derivatives_by_weights_match_autograd(network, table):
    inputs, weights = network.inputs(table), network.weights[0, 0]

    def obvious(w):
        hidden = (w[8:].view(3, 3) @ inputs.wired[0, 0]).sigmoid() - 0.5
        return w[:5] @ inputs.terms[0, 0] + w[5:8] @ hidden

    expected, score = torch.autograd.functional.jacobian(obvious, weights).T, table[2].expand(1, 1, -1)
    torch.testing.assert_close(network.output(inputs)[0, 0], obvious(weights))
    torch.testing.assert_close(network.by_weights(inputs)[0, 0], expected)
    torch.testing.assert_close(network.backward(inputs, score)[0, 0], expected @ table[2])


@pytest.mark.parametrize("column", [2, 3, 4, 5])
def test_derivatives_by_inputs_match_finite_differences(network, table, column):
    step = 1e-6 * (torch.arange(len(table)) == column).double()[:, None]
    above, below = (network.output(network.inputs(table + sign * step)) for sign in (1, -1))
    through = network.by_inputs(table)[network.uses()[0] == column].sum(0)
    torch.testing.assert_close(through, (above - below)[0, 0] / 2e-6, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("bernoulli", lambda x: stats.bernoulli(1 / (1 + np.exp(-x)))),
        ("poisson", lambda x: stats.poisson(np.exp(x))),
    ],
)
def test_discrete_likelihoods_match_scipy(name, distribution):
    likelihood, response = OF_THE_MEAN[name], torch.arange(2.0 if name == "bernoulli" else 40.0).double()
    output, mass = torch.full_like(response, 0.7), distribution(0.7).pmf(response.numpy())
    np.testing.assert_allclose(likelihood.surprise(output, response, 1), -np.log(mass))
    assert mass @ likelihood.score(output, response).square().numpy() == pytest.approx(
        likelihood.information(output)[0]
    )


@pytest.mark.parametrize("likelihood", [SCALE, ROBUST_SCALE, *OF_THE_MEAN.values()])
def test_score_is_the_slope_of_the_loss(likelihood):
    output, response = torch.linspace(-2, 2, 9, requires_grad=True), (torch.arange(9) % 2).float()
    (slope,) = torch.autograd.grad(likelihood.loss(output, response).sum(), output)
    torch.testing.assert_close(likelihood.score(output, response), -slope)


def test_unpenalised_scoring_matches_statsmodels():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    values = rng.standard_normal((2, 300))
    counts = rng.poisson(np.exp(0.5 * values[0])).astype(float)
    task = Task(
        table_of(values),
        torch.ones(1, 300).double(),
        torch.tensor(counts)[None, None],
        OF_THE_MEAN["poisson"],
    )
    start = network_of([0, 2, 3])
    fit = Fit(replace(start, weights=0 * start.weights), task)
    fit.train(10, None)
    expected = sm.GLM(counts, sm.add_constant(values.T), sm.families.Poisson()).fit().params
    np.testing.assert_allclose(fit.network.weights[0, 0], expected, atol=1e-6)


def test_a_fold_never_sees_its_held_out_rows():
    rng = np.random.default_rng(0)
    table, response = table_of(rng.standard_normal((2, 100))), torch.tensor(rng.standard_normal((1, 1, 100)))
    training = torch.stack([torch.arange(100) < 50, torch.arange(100) >= 50]).double()
    weights = []
    for shift in (0, 5):
        task = Task(table, training, response + shift * training[1], NORMAL)
        fit = Fit(network_of([0, 2], wired=[0, 2, 3], units=2, folds=2), task)
        fit.train(4, 1.0)
        weights.append(fit.network.weights[0])
    assert torch.equal(weights[0][0], weights[1][0])
    assert not torch.equal(weights[0][1], weights[1][1])


def test_forward_selection_matches_refitting():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((12, 200)).cumsum(0)
    response = values[3] - values[4] + 0.5 * values[9] + rng.standard_normal(200)
    training = torch.stack([torch.arange(200) < 100, torch.arange(200) >= 100]).double()
    score = torch.tensor(response - response.reshape(2, 100).mean(1)[:, None]) * training
    picks = Screen(table_of(values), training).forward(torch.arange(2, 14)[None], score[None])
    chosen = []

    def error(column):
        regressors = np.column_stack([np.ones(100), *values[[*chosen, column], :100]])
        return np.linalg.lstsq(regressors, response[:100])[1][0]

    for _ in range(5):
        chosen.append(min(set(range(12)) - set(chosen), key=error))
    assert (picks[0, 0, :5] - 2).tolist() == chosen
