"""The spike-by-spike matrix against the same matrix written out."""

import numpy as np
import pytest

import causalinfo as ci
from causalinfo.core.design import Design
from causalinfo.core.signals import Signals
from causalinfo.estimators.glm.baseline import Baselines
from causalinfo.estimators.glm.basis import history_basis, raised_cosines
from causalinfo.estimators.glm.layout import Layout, Term, Timeline


@pytest.mark.parametrize("depth", [1, 7, 8, 21])
def test_products_equal_those_of_the_written_out_matrix(depth):
    rng = np.random.default_rng(depth)
    trials = [rng.poisson([0.05, 0.1, 2.0, 0.02], (length, 4)).astype(float) for length in (300, 5, 411)]
    trials[0][100, 1] = np.nan
    design = Design(Signals(ci.TimeSeries(trials, kinds="count")), depth)
    design = design.subset(rng.random(design.n_rows) < 0.9)
    lags, baseline = tuple(range(1, depth + 1)), Baselines(design, 50).columns([0])
    terms = [Term(channel, each) for channel in range(4) for each in ((0,), lags)]
    layout = Layout(Timeline(design), terms, ci.GLM().basis_of, baseline)
    matrix, rows = layout.matrix, layout.timeline.rows
    assert [layout.blocks[channel][0].sparse for channel in range(4)] == [True, True, False, True]

    written = np.ones((design.n_rows, matrix.n_columns))
    written[:, matrix.of_baseline] = baseline.toarray()
    for channel, [block] in layout.blocks.items():
        history = design.raw([(channel, lag) for lag in (0, *lags)])
        if not block.sparse:
            history = (history - history[:, 0].mean()) / history[:, 0].std()
        written[:, block.columns] = history @ block.basis

    coefficients, weight = rng.normal(size=matrix.n_columns), rng.random(len(matrix.is_row)) * matrix.is_row
    np.testing.assert_allclose(matrix.product(coefficients)[rows], written @ coefficients, atol=1e-10)
    np.testing.assert_allclose(matrix.project(weight), weight[rows] @ written, atol=1e-10)
    np.testing.assert_allclose(matrix.gram(weight), written.T * weight[rows] @ written, atol=1e-10)


@pytest.mark.parametrize("n_lags", [3, 9, 10, 64, 500])
@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_cosines_share_out_each_lag_and_are_independent(n_lags, count):
    basis = raised_cosines(n_lags, count)
    np.testing.assert_allclose(basis.sum(axis=1), 1)
    assert np.linalg.matrix_rank(basis) == basis.shape[1] == min(count, n_lags)


def test_only_long_unbroken_histories_get_cosines_by_default():
    def width(lags):
        return history_basis(np.array(lags), "auto", 2, None).shape[1]

    assert [width(range(1, 9)), width(range(1, 65)), width(range(1, 40, 2))] == [8, 10, 20]
