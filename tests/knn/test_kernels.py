"""Every kernel against a slow twin that looks at all pairs of rows."""

import numpy as np
import pytest
from scipy.special import digamma

from causalinfo.estimators.knn.neighbors import estimates
from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.estimators.knn.neighbors.estimates import Rule, local_entropy, local_information
from causalinfo.execution.run import Run


def all_pairs(x, y, z, rule):
    rows = x.shape[1]
    clock = np.arange(rows) if rule.clock is None else rule.clock
    barred = np.where(np.abs(clock - clock[:, None]) <= rule.window, np.inf, 0)
    dx, dy, dz = (np.abs(b[:, None] - b[:, :, None]).max(axis=0, initial=0) + barred for b in (x, y, z))
    joint = np.maximum(np.maximum(dx, dy), dz)
    radius = np.sort(joint, axis=1)[:, [rule.k - 1]]
    if rule.algorithm == 1:
        in_x, in_y, in_z = dx < radius, dy < radius, (dz < radius) if len(z) else barred == 0
        xz, yz, alone = (inside.sum(axis=1) for inside in (in_x & in_z, in_y & in_z, in_z))
        return digamma(rule.k) + digamma(alone + 1) - digamma(xz + 1) - digamma(yz + 1)
    in_x, in_y, in_z = (d <= np.where(joint <= radius, d, 0).max(axis=1, keepdims=True) for d in (dx, dy, dz))
    xz, yz, alone = (inside.sum(axis=1) for inside in (in_x & in_z, in_y & in_z, in_z))
    shared = digamma(rule.k) - digamma(xz) - digamma(yz)
    if len(z):
        return shared + digamma(alone) - 2 / rule.k + 1 / xz + 1 / yz
    return shared + digamma(alone + 1) - 1 / rule.k


def blocks(rows, widths, seed=0):
    rng = np.random.default_rng(seed)
    common = rng.normal(size=rows)
    return [common + rng.standard_t(4, (width, rows)) for width in widths]


def two_trials(rows, window):
    return np.arange(rows) + (np.arange(rows) >= rows // 3) * (window + 1)


@pytest.mark.parametrize("algorithm", [1, 2])
@pytest.mark.parametrize("widths", [(1, 1, 1), (1, 1, 0), (2, 3, 0), (3, 1, 4)])
@pytest.mark.parametrize(("rows", "k", "window"), [(6, 4, 0), (16, 1, 1), (333, 4, 0), (320, 21, 7)])
def test_one_estimate(algorithm, widths, rows, k, window):
    rule, data = Rule(k, algorithm, window, two_trials(rows, window)), blocks(rows, widths)
    np.testing.assert_allclose(local_information(*data, rule, Run()), all_pairs(*data, rule), atol=1e-12)


@pytest.mark.parametrize("algorithm", [1, 2])
@pytest.mark.parametrize("widths", [(1, 1, 1), (1, 1, 0), (2, 1, 2)])
def test_tied_rows(algorithm, widths):
    rule, data = Rule(4, algorithm, 2), [np.round(block) for block in blocks(500, widths)]
    np.testing.assert_allclose(local_information(*data, rule, Run()), all_pairs(*data, rule), atol=1e-12)


@pytest.mark.parametrize("algorithm", [1, 2])
def test_threads_and_reordering_change_nothing(monkeypatch, algorithm):
    rule, data = Rule(4, algorithm, 3), blocks(5000, (2, 1, 1))
    plain = local_information(*data, rule, Run())
    monkeypatch.setattr(estimates, "_ROWS_WORTH_REORDERING", 0)
    np.testing.assert_array_equal(local_information(*data, rule, Run(n_jobs=3)), plain)


def test_entropy_of_a_gaussian_given_another():
    z, e = np.random.default_rng(0).normal(size=(2, 1, 20_000))
    expected = np.log(2 * np.pi * np.e * 0.25) / 2
    assert local_entropy(z + e / 2, z, Rule(4), Run()).mean() == pytest.approx(expected, abs=0.02)
    assert local_entropy(e / 2, z[:0], Rule(4), Run()).mean() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("rows", "widths", "rule"),
    [
        (7, (1, 1, 1), Rule(4)),
        (301, (1, 1, 1), Rule(4)),
        (301, (2, 1, 0), Rule(3, window=2)),
        (640, (3, 2, 4), Rule(30, window=5, clock=two_trials(640, 5))),
        (3100, (1, 1, 1), Rule(4)),
        (200, (1, 1, 1), Rule(4, algorithm=2)),
    ],
)
@pytest.mark.parametrize("step", [2.0**-14, 1.0])
def test_surrogates_in_lanes_equal_single_estimates(rows, widths, rule, step):
    # On a binary grid float32 is exact, so the two must agree to rounding.
    x, y, z = (np.round(block / step) * step for block in blocks(rows, widths))
    index = np.random.default_rng(1).permuted(np.tile(np.arange(rows), (19, 1)), axis=1)
    found = Batches(x, y, z, rule, Run(n_jobs=2)).estimates(x.T, index)
    expected = [local_information(x.take(rows, axis=1), y, z, rule, Run()).mean() for rows in index]
    np.testing.assert_allclose(found, expected, atol=1e-10)
