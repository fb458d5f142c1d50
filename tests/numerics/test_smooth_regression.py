import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from causalinfo.estimators.kernel.kernels import GaussianKernel, KernelTerms, PolynomialKernel
from causalinfo.estimators.kernel.ridge import FoldedRidge, even_slices
from causalinfo.numerics.smooth.regression import loo_residuals
from causalinfo.numerics.smooth.ridge import PENALTIES, Ridge
from causalinfo.numerics.smooth.spans import by_column, linear_span, remove


def refitted(free, penalised, response, penalty, folds):
    """The slow twin: one ridge fit for each fold."""
    terms = np.concatenate([free, penalised]).T
    prior = np.diag([0] * len(free) + [penalty] * len(penalised))
    errors = np.empty(len(response))
    for fold in folds:
        rest, known = np.delete(terms, fold, axis=0), np.delete(response, fold)
        errors[fold] = response[fold] - terms[fold] @ np.linalg.solve(rest.T @ rest + prior, rest.T @ known)
    return errors


def test_ridge_residuals_equal_those_of_refitting():
    rng = np.random.default_rng(0)
    free = linear_span(by_column(rng.normal(size=(80, 2))))
    penalised = remove(rng.normal(size=(6, 80)), free)
    response = penalised.sum(axis=0) + rng.normal(size=80)
    ridge = Ridge(free, penalised.copy())
    ours = ridge.loo_residuals(response[None])[0]
    penalties = PENALTIES[1:] * np.linalg.eigvalsh(penalised @ penalised.T)[-1]
    twins = [refitted(free, penalised, response, penalty, range(80)) for penalty in penalties]
    assert min(np.abs(ours - twin).max() for twin in twins) < 1e-6
    assert ours @ ours < 1.01 * min(twin @ twin for twin in twins)


def test_folded_ridge_equals_weighted_refitting_and_leaves_out_a_useless_group():
    rng = np.random.default_rng(0)
    free, useful, useless = (rng.normal(size=(width, 200)) for width in (2, 6, 20))
    response, roots = useful.sum(axis=0) + rng.normal(size=200), rng.uniform(0.5, 2, 200)
    ridge = FoldedRidge([free, useful, useless], even_slices(200), roots**2)
    solution = ridge.solve(response)
    twin = refitted(free * roots, useful * roots, response * roots, solution.penalties[2], even_slices(200))
    np.testing.assert_allclose((response - ridge.held_out(solution)) * roots, twin, atol=1e-6)
    assert solution.errors.sum() == pytest.approx(twin @ twin)
    assert np.isinf(solution.penalties[8:]).all()


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        (GaussianKernel(0.8), {"kernel": "rbf", "gamma": 0.5 / 0.8**2}),
        (PolynomialKernel(3), {"kernel": "poly", "degree": 3, "gamma": 1}),
    ],
)
def test_features_on_all_rows_give_sklearns_kernel_ridge(kernel, options):
    rng = np.random.default_rng(1)
    points, response = rng.normal(size=(2, 60)), rng.normal(size=60)
    features = KernelTerms(points, kernel, 60)(points)
    ours = features.T @ np.linalg.solve(
        features @ features.T + 0.1 * np.eye(len(features)), features @ response
    )
    theirs = KernelRidge(alpha=0.1, **options).fit(points.T, response).predict(points.T)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize(("rows", "width"), [(30, 2), (200, 12), (1000, 3)])
def test_linear_data_is_fitted_as_well_as_by_a_line(draw, rows, width):
    values = getattr(np.random.default_rng(2), draw)(size=(rows, width + 1))
    given, response = values[:, 1:], values.sum(axis=1)
    line = np.vstack([np.ones(rows), given.T])
    linear = refitted(line, line[:0], response, 0, range(rows))
    assert np.mean(loo_residuals(response, given) ** 2) <= 1.001 * np.mean(linear**2)


@pytest.mark.parametrize(
    "effect",
    [
        lambda z: np.sin(3 * z[0]),
        lambda z: z[0] * z[1],
        lambda z: z[0] * z[1] * z[2],
        lambda z: np.sign(z[0] - 0.3),
        lambda z: np.abs(2 * z[0] - z[1]),
        lambda z: 2 * np.tanh(z.sum(axis=0)),
    ],
)
def test_nonlinear_effects_leave_only_the_noise(effect):
    *given, noise = np.random.default_rng(3).normal(size=(7, 2000))
    residuals = loo_residuals(effect(np.array(given)) + 0.3 * noise, np.transpose(given))
    assert np.mean((residuals - 0.3 * noise) ** 2) < 0.2 * 0.3**2


def test_residuals_keep_shape_and_units_and_ignore_redundant_columns():
    rng = np.random.default_rng(4)
    given = rng.normal(size=(300, 1))
    values = np.sin(2 * given) + rng.normal(size=(300, 2))
    plain = loo_residuals(values, given)
    np.testing.assert_allclose(loo_residuals(1e-9 * values, 1e6 * given + 5) * 1e9, plain, atol=1e-6)
    redundant = loo_residuals(values, np.column_stack([given, 2 * given, np.ones(300)]))
    assert redundant.var() == pytest.approx(plain.var(), rel=0.03)


def test_no_conditioning_leaves_each_row_less_the_mean_of_the_others():
    np.testing.assert_allclose(loo_residuals(np.array([1.0, 2, 6]), np.empty((3, 0))), [-3, -1.5, 4.5])
