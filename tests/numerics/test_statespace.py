import numpy as np
import pytest
from scipy import linalg

from causalinfo.numerics.statespace import conditional_indices, geweke_indices, reduced_covariance


def companion(coefs):
    order, n, _ = coefs.shape
    return np.vstack([np.hstack(list(coefs)), np.eye((order - 1) * n, order * n)])


def random_model(seed, n=5, order=3, radius=0.85):
    rng = np.random.default_rng(seed)
    coefs = rng.normal(size=(order, n, n))
    shrink = radius / np.abs(np.linalg.eigvals(companion(coefs))).max()
    root = rng.normal(size=(n, 2 * n))
    return coefs * shrink ** np.arange(1, order + 1)[:, None, None], root @ root.T / n


def long_regression(coefs, cov, kept, lags=150):
    """The residual covariance of the kept channels on many of their own lags, from exact autocovariances."""
    n, transition = len(cov), companion(coefs)
    noise = linalg.block_diag(cov, np.zeros((len(transition) - n,) * 2))
    state, gamma = linalg.solve_discrete_lyapunov(transition, noise), []
    for _ in range(lags + 1):
        gamma.append(state[np.ix_(kept, kept)])
        state = transition @ state
    joint = np.block(
        [[gamma[j - i] if j >= i else gamma[i - j].T for j in range(lags + 1)] for i in range(lags + 1)]
    )
    k = len(kept)
    return joint[:k, :k] - joint[:k, k:] @ linalg.solve(joint[k:, k:], joint[k:, :k], assume_a="pos")


def log_det(matrix):
    return np.linalg.slogdet(matrix)[1]


@pytest.mark.parametrize(
    ("source", "target", "given"),
    [([0], [1], []), ([3], [1], [4]), ([0], [2], [1, 3, 4]), ([4, 0], [2, 1], [3]), ([1, 2], [0], [])],
)
def test_indices_match_long_autocovariance_regressions(source, target, given):
    coefs, cov = random_model(1)
    s, t = len(source), len(target)
    joint = long_regression(coefs, cov, source + target + given)[: s + t, : s + t]
    source_alone = log_det(long_regression(coefs, cov, source + given)[:s, :s])
    target_alone = log_det(long_regression(coefs, cov, target + given)[:t, :t])
    expected = [
        target_alone - log_det(joint[s:, s:]),
        source_alone - log_det(joint[:s, :s]),
        log_det(joint[:s, :s]) + log_det(joint[s:, s:]) - log_det(joint),
        source_alone + target_alone - log_det(joint),
    ]
    np.testing.assert_allclose(geweke_indices(coefs, cov, source, target, given), expected, atol=1e-10)


def test_delayed_copy_of_an_ar1_has_its_closed_form():
    indices = geweke_indices(np.array([[[0.9, 0], [1, 0]]]), np.eye(2), [0], [1])
    middle = 2 + 0.9**2
    assert indices.forward == pytest.approx(np.log((middle + np.sqrt(middle**2 - 4 * 0.9**2)) / 2), abs=1e-12)
    assert indices.backward == pytest.approx(0, abs=1e-12)


def test_all_pairs_of_a_batch_equal_one_pair_at_a_time():
    models = [random_model(seed, n=3, radius=0.99) for seed in range(2)]
    batch = conditional_indices(*map(np.array, zip(*models, strict=True)))
    for indices, model in zip(batch, models, strict=True):
        assert np.isnan(np.diag(indices)).all()
        for source, target in zip(*np.nonzero(1 - np.eye(3)), strict=True):
            single = geweke_indices(*model, [source], [target], [3 - source - target])
            assert indices[source, target] == pytest.approx(single.forward, abs=1e-10)


def test_units_only_rescale_the_reduced_covariance():
    coefs, cov = random_model(2)
    units = np.array([1e-13, 1e-5, 1, 1e3, 1e8])
    squared = np.outer(units, units)
    scaled = reduced_covariance(coefs * units[:, None] / units, cov * squared, [3, 0])
    np.testing.assert_allclose(
        scaled / squared[np.ix_([3, 0], [3, 0])], reduced_covariance(coefs, cov, [3, 0])
    )


def test_unseen_random_walk_has_no_steady_state():
    with pytest.raises(np.linalg.LinAlgError, match="not stationary"):
        reduced_covariance(np.array([[[1.0, 0], [0, 0.5]]]), np.eye(2), [1])
