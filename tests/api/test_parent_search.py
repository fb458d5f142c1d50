import numpy as np
import pytest

import causalinfo as ci
from causalinfo.simulate import VARProcess, nonlinear_network
from causalinfo.simulate.signals import autoregress


def searched(data, **options):
    return ci.network(data, **{"estimator": "kernel", "search": True, "coupling": False, "lags": 3} | options)


def links(net):
    return set(map(tuple, np.argwhere(net.significant.values).tolist()))


def test_a_nonlinear_network_is_recovered_with_its_delays():
    system = nonlinear_network(6, 1000, links=8, rng=0)
    net, truth = searched(system.data, alpha=0.01), system.graph & ~np.eye(6, dtype=bool)
    np.testing.assert_array_equal(net.significant, truth)
    np.testing.assert_array_equal(net.delay.values[truth], system.delays[truth])


@pytest.mark.parametrize("draw", [lambda x: x, np.sign])
def test_two_sources_that_act_only_together_are_both_found(draw):
    data = draw(np.random.default_rng(1).normal(size=(800, 6)))
    data[3:, 5] = np.sign(data[2:-1, 0] * data[:-3, 2]) + np.random.default_rng(2).normal(size=797)
    net = searched(data, alpha=0.01)
    assert links(net) == {(0, 5), (2, 5)}
    assert set(net.parents["5"]) == {("0", 1), ("2", 3)}


def test_a_proxy_that_enters_first_is_pruned():
    a, b, noise, blur = np.random.default_rng(3).normal(size=(4, 1500))
    data = {"a": a, "b": b, "proxy": a + b + 0.5 * blur, "y": np.roll(a + b, 1) + noise}
    assert set(searched(data, lags=1).parents["y"]) == {("a", 1), ("b", 1)}


def test_a_chain_and_a_common_driver_give_no_false_link():
    a, *noise = np.random.default_rng(4).normal(size=(4, 1000))
    b = np.roll(a, 1) ** 2 + 0.3 * noise[0]
    data = np.column_stack([a, b, np.roll(b, 1) + noise[1], np.roll(a, 3) ** 2 + noise[2]])
    assert links(searched(data, alpha=0.01)) == {(0, 1), (1, 2), (0, 3)}


def test_a_weak_parent_is_found_in_a_long_recording():
    data = np.random.default_rng(5).normal(size=(30_000, 3))
    data[2:, 1] += 0.035 * data[:-2, 0]
    assert searched(data, estimator="gaussian").parents["1"] == (("0", 2),)


def test_persistent_parents_do_not_hide_one_another():
    *noise, last = np.random.default_rng(11).normal(size=(4, 600))
    drivers = autoregress(np.array(noise), 0.99)
    data = np.column_stack([*drivers, np.roll(drivers[0], 1) + np.roll(drivers[1], 2) + last])[2:]
    assert set(searched(data, estimator="gaussian").parents["3"]) == {("0", 1), ("1", 2)}


def test_noise_seldom_gets_a_parent():
    data = autoregress(np.random.default_rng(6).normal(size=(40, 300)), 0.6).T
    assert sum(map(bool, searched(data, estimator="gaussian", lags=2).parents.values())) <= 5


def test_couplings_are_given_the_neighbours_and_keep_their_full_values():
    """The innovations form a chain 0 - 1 - 2, so 0 and 2 correlate but are not coupled."""
    precision = np.eye(5)
    precision[[0, 1, 1, 2], [1, 0, 2, 1]] = -0.5
    coefficients = 0.8 * np.eye(5)
    coefficients[3, 1] = 0.5
    data = VARProcess(coefficients, np.linalg.inv(precision)).sample(2000, rng=7)
    few, full = (
        searched(data, estimator="gaussian", lags=1, coupling=True, search=s, alpha=0.01)
        for s in (True, False)
    )
    assert links(few.coupling) == {(0, 1), (1, 0), (1, 2), (2, 1)}
    np.testing.assert_allclose(few.coupling.value, full.coupling.value, atol=0.01)
    np.testing.assert_allclose(few.value, full.value, atol=0.01)


@pytest.mark.parametrize("side", ["past", "present"])
def test_directed_information_keeps_its_full_value(side):
    covariance = np.eye(4)
    covariance[0, 1] = covariance[1, 0] = 0.5
    coefficients = 0.5 * np.eye(4)
    coefficients[2, 0] = coefficients[0, 1] = 0.6
    data = VARProcess(coefficients, covariance).sample(2000, rng=8)
    options = {"estimator": "gaussian", "measure": "directed_information", "side": side, "lags": 1}
    np.testing.assert_allclose(
        searched(data, **options).value, searched(data, search=False, **options).value, atol=0.01
    )


def test_regions_and_many_nuisance_channels_are_searched():
    data = np.random.default_rng(9).normal(size=(800, 16))
    data[1:, 0] += data[:-1, 10]
    data[2:, 2] += data[:-2, 10] + 0.5 * data[1:-1, 5] ** 2
    net = searched(data, channels={"a": [0, 1], "b": [2, 3], "c": [4, 5]}, given="rest", lags=2, alpha=0.01)
    assert links(net) == {(2, 1)}
    assert set(net.parents["b"]) == {("10", 2), ("5", 1)}


def test_the_order_of_the_channels_plays_no_part():
    data = dict(zip("abcde", nonlinear_network(5, 500, rng=10).data.T, strict=True))
    first, second = (searched(each, estimator="gaussian") for each in (data, dict(reversed(data.items()))))
    assert first.parents == second.parents
