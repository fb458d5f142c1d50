import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from causalinfo.inference import permutations
from causalinfo.inference.corrections import adjust, adjust_by_maximum, exceedance


@pytest.mark.parametrize(
    ("ours", "theirs"), [("fdr", "fdr_bh"), ("holm", "holm"), ("bonferroni", "bonferroni")]
)
def test_adjustments_match_statsmodels(ours, theirs):
    pvalues = np.random.default_rng(0).random((6, 6)) ** 4
    np.fill_diagonal(pvalues, np.nan)
    tested = ~np.isnan(pvalues)
    adjusted = adjust(pvalues, ours)
    np.testing.assert_allclose(adjusted[tested], multipletests(pvalues[tested], method=theirs)[1])
    assert np.isnan(adjusted[~tested]).all()


def test_ties_count_as_exceedances():
    assert exceedance(np.array([2.0, 5.0]), np.array([1.0, 2.0, 3.0])).tolist() == [3 / 4, 1 / 4]


def test_maximum_statistic_holds_the_family_wise_rate_and_finds_a_small_scale_link():
    rng = np.random.default_rng(0)
    scale = np.geomspace(1e-3, 1e3, 12)
    families = rng.chisquare(2, (400, 100, 12)) * scale
    assert 0.02 < np.mean([adjust_by_maximum(each, np.zeros(12)).min() <= 0.05 for each in families]) < 0.08
    families[0, 0, 0] = 40 * scale[0]
    assert adjust_by_maximum(families[0], np.zeros(12))[0] <= 0.02


def test_scores_match_scipy():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((12, 3))
    in_first = permutations.arrangements(5, 7, 3, rng, paired=False)
    for member, scores in zip(in_first, permutations.welch_scores(values, in_first), strict=True):
        welch = stats.ttest_ind(values[member], values[~member], equal_var=False, alternative="less")
        np.testing.assert_allclose(scores, stats.norm.ppf(welch.pvalue), rtol=0.01)
    unflipped = permutations.sign_flip_scores(values, np.ones((1, 12), bool))[0]
    np.testing.assert_allclose(unflipped, stats.ttest_1samp(values, 0).statistic)


def test_clusters_join_neighbours_in_time_and_never_links():
    scores = np.zeros((20, 2, 6))
    scores[0, 0, 1:4] = scores[0, 1, 2] = 3
    scores[1:, 1, 0] = -5
    _, adjusted = permutations.judge(scores, np.zeros(2), "cluster", two_sided=True)
    assert adjusted.tolist() == [[1, 0.05, 0.05, 0.05, 1, 1], [1] * 6]
