import numpy as np
import pytest
import torch

import causalinfo as ci
from causalinfo.estimators.neural.architectures import ComponentMLP, Residual, Shape
from causalinfo.estimators.neural.runtime import seeded

PAIR = ci.simulate.PAIR.sample(800, rng=0)
QUICK = [
    ci.models.JRNGC(hidden=16, blocks=1, steps=150, rate=0.01),
    ci.models.JRNGC(hidden=16, blocks=0, steps=150, rate=0.01, norm="l1", penalty=0.01),
    ci.models.ResidualMLP(hidden=16, steps=150, rate=0.01),
    ci.models.CMLP(hidden=8, steps=300, penalty=0.02),
    ci.models.CLSTM(hidden=4, steps=150, rate=0.3, penalty=0.02),
    ci.models.NAVAR(steps=400, rate=0.01, dropout=0.1, batch=128),
    ci.models.TCDF(steps=200),
]


def linear_module(lags, channels, outputs=1):
    with seeded(0, torch.device("cpu")):
        layer = torch.nn.Linear(lags * channels, channels * outputs)
    shape = (channels, outputs) if outputs > 1 else (channels,)
    return torch.nn.Sequential(torch.nn.Flatten(), layer, torch.nn.Unflatten(1, shape))


@pytest.mark.parametrize("model", QUICK, ids=lambda model: model.name)
def test_each_model_finds_the_link_its_direction_and_its_lag(model):
    scores = ci.iggc(np.column_stack([PAIR, np.random.default_rng(1).random(800)]), lags=2, model=model)
    assert 0.5 < scores.by_lag.sel(lag=1)[0, 1] < 1.6  # the closed form is 1
    assert scores.value[1, 0] < 0.25 > scores.by_lag.sel(lag=2)[0, 1]
    assert scores.native[0, 1] > scores.native[2, 1]


def test_a_fit_repeats_and_leaves_torch_as_it_was():
    model, state, threads = (
        ci.models.JRNGC(hidden=8, blocks=1, steps=40, rate=0.02),
        torch.get_rng_state(),
        torch.get_num_threads(),
    )
    first = ci.iggc(PAIR, lags=1, model=model)
    with torch.no_grad():
        second, reseeded = (ci.iggc(PAIR, lags=1, model=model, rng=rng, n_jobs=2) for rng in (None, 1))
    assert first.value.equals(second.value)
    assert not first.value.equals(reseeded.value)
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_a_users_linear_module_gives_least_squares_and_is_left_unchanged():
    module = linear_module(1, 2)
    before = module[1].weight.clone()
    scores = ci.iggc(PAIR, lags=1, model=module)
    standard = (PAIR - PAIR.mean(0)) / PAIR.std(0)
    slopes = np.linalg.lstsq(standard[:679], standard[1:680, 1])[0]
    np.testing.assert_allclose(scores.native[:, 1], np.abs(slopes), atol=0.06)
    assert torch.equal(before, module[1].weight)


def test_a_users_module_learns_a_variance():
    data = ci.simulate.LINKS["variance_link"].sample(3000, rng=0)
    scores = ci.iggc(data, lags=1, model=linear_module(1, 2, outputs=2), likelihood="heteroscedastic")
    assert scores.value[0, 1] == pytest.approx(2 * 0.4**2, rel=0.3)


def test_spikes_and_signals_share_one_network():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000)
    counts = rng.poisson(np.exp(0.5 * np.roll(x, 1)))
    scores = ci.iggc({"x": x, "counts": counts}, lags=1, model=linear_module(1, 2))
    assert scores.value[0, 1] == pytest.approx(0.25 * counts.mean(), rel=0.3)


def test_a_module_of_the_wrong_shape_is_told_the_right_one():
    with pytest.raises(ValueError, match=r"must give a tensor of shape \(679, 2\)"):
        ci.iggc(PAIR, lags=1, model=linear_module(1, 2, outputs=3))


def test_divergence_is_reported():
    with pytest.raises(ci.DataError, match="cmlp model diverged"):
        ci.iggc(PAIR, lags=1, model=ci.models.CMLP(hidden=8, rate=1e3, steps=200))


def test_a_model_that_learns_nothing_gives_no_scores():
    with pytest.raises(ci.DataError, match="learned nothing"):
        ci.iggc(PAIR, lags=1, model=ci.models.CMLP(hidden=8, penalty=100.0, steps=50))


def test_the_random_projection_is_unbiased_for_half_the_frobenius_norm():
    with seeded(0, torch.device("cpu")):
        network = Residual(ci.models.JRNGC(hidden=5, blocks=0, penalty=1.0), Shape(2, 3, 3, 1))
        penalty = network.objective(torch.randn(20_000, 2, 3), lambda outputs: torch.zeros(1))
    jacobian = network.layers[2].weight @ network.layers[1].weight
    assert penalty.item() == pytest.approx(jacobian.square().sum().item() / 2, rel=0.03)


@pytest.mark.parametrize(
    ("groups", "oldest", "newest"),
    [
        ("group", 2.4, 3.2),
        ("hierarchical", 2 - 2 / 20**0.5, 4 - 4 / 20**0.5),
        ("sparse-group", 2 - 2 / 13**0.5, 3 - 3 / 13**0.5),
    ],
)
def test_group_penalties_shrink_as_worked_by_hand(groups, oldest, newest):
    with seeded(0, torch.device("cpu")):
        network = ComponentMLP(
            ci.models.CMLP(hidden=1, rate=1.0, penalty=1.0, groups=groups), Shape(2, 1, 1, 1)
        )
    network.first.data = torch.tensor([3.0, 4.0]).view(1, 1, 2, 1)
    network.shrink()
    assert network.first.flatten().tolist() == pytest.approx([oldest, newest])


@pytest.mark.parametrize(
    "settings", [{"hidden": 0}, {"hidden": 2.5}, {"dropout": 1}, {"rate": float("nan")}, {"norm": "l2"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} is"):
        ci.models.JRNGC(**settings)
