import numpy as np
import pytest
from scipy import integrate, stats

from causalinfo import simulate


@pytest.mark.parametrize("system", simulate.SYSTEMS.values(), ids=simulate.SYSTEMS)
def test_every_system_repeats_with_its_seed_and_has_its_channels(system):
    data = system.sample(200, rng=1)
    assert data.shape[-1] == 2 + len(system.given)
    assert data[..., 0].size == 200
    assert np.isfinite(data).all()
    np.testing.assert_array_equal(data, system.sample(200, rng=1))
    assert not np.array_equal(data, system.sample(200, rng=2))


@pytest.mark.parametrize(
    ("name", "innovation"),
    [
        ("linear_link", lambda x, y, following: following - 0.5 * y - 0.25 * x),
        ("squared_link", lambda x, y, following: following - 0.5 * y - 0.3 * x**2),
        ("variance_link", lambda x, y, following: (following - 0.5 * y) / np.exp(0.4 * x)),
        ("chain", lambda x, y, z, following: (following - 0.3 * y - z - np.sin(2 * z)) / 0.3),
        ("squared_driver", lambda x, y, z, following: (following - 0.3 * y - 0.5 * z**2) / 0.5),
        ("variance_driver", lambda x, y, z, following: (following - 0.3 * y) / np.exp(0.4 * z)),
    ],
)
def test_systems_obey_their_descriptions(name, innovation):
    data = simulate.SYSTEMS[name].sample(5000, rng=0)
    assert stats.kstest(innovation(*data[:-1].T, data[1:, 1]), "norm").pvalue > 0.001


def test_lorenz96_follows_an_independent_integrator_and_its_graph():
    def velocity(_, x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 10

    lorenz = simulate.lorenz96(6, 2, noise=0, rng=0)
    expected = integrate.solve_ivp(velocity, (0, 0.1), lorenz.data[0], rtol=1e-10, atol=1e-10).y[:, -1]
    np.testing.assert_allclose(lorenz.data[1], expected, atol=1e-4)
    nudged = [velocity(0, lorenz.data[0] + step) for step in np.eye(6)]
    np.testing.assert_array_equal(nudged != velocity(0, lorenz.data[0]), lorenz.graph)


@pytest.mark.parametrize("seed", range(6))
def test_a_network_link_acts_at_its_stated_delay(seed):
    network = simulate.nonlinear_network(2, 5000, links=1, max_delay=4, rng=seed)
    ((source, target),) = np.argwhere(network.graph & ~np.eye(2, dtype=bool))
    x, y = network.data[:, source], network.data[:, target]

    def unexplained(lag):
        features = np.column_stack([y[3:-1], np.vander(x[4 - lag : -lag], 6)])
        return np.linalg.lstsq(features, y[4:])[1][0]

    assert min(range(1, 5), key=unexplained) == network.delays[source, target]


def test_the_example_hides_one_link_from_correlation():
    data = simulate.example(5000)
    x = data["x"][:-1]
    assert np.corrcoef(x, data["linear"][1:])[0, 1] > 0.3
    assert abs(np.corrcoef(x, data["squared"][1:])[0, 1]) < 0.1
    assert np.corrcoef(x**2, data["squared"][1:])[0, 1] > 0.3
