"""Counted, stopped and extrapolated p-values, on statistics whose null is known."""

import numpy as np
import pytest

import causalinfo as ci
from causalinfo.execution.run import Run
from causalinfo.inference.resampling import METHODS, resample, tail_probability
from causalinfo.simulate import PAIR


class Scripted:
    """Stands for an estimator whose observed statistic and draws are given."""

    run = Run()

    def __init__(self, statistic, draws):
        self.statistic, self.draws = statistic, np.asarray(draws, dtype=float)

    def observed(self, query, null):
        return self.statistic

    def resampled(self, query, null, draws):
        return self.draws[draws.start : draws.stop]


def outcome(statistic, draws, *, early_stop=False, family=1):
    test = ci.Surrogates(n_resamples=len(draws), early_stop=early_stop)
    return resample(Scripted(statistic, draws), None, test, family)


def test_ties_and_failed_draws_count_against_the_link():
    assert outcome(0.3, [0.1, 0.1 + 0.2, 0.3 - 1e-16, np.nan, 0.5]).pvalue == 5 / 6


@pytest.mark.parametrize("family", [1, 1000])
def test_early_stopping_saves_draws_and_keeps_the_size(family):
    draws = np.random.default_rng(0).normal(size=(3000, 500))
    found = [outcome(each[0], each[1:], early_stop=True, family=family) for each in draws]
    for alpha in (0.01, 0.05, 0.2):
        rate = np.mean([each.pvalue <= alpha for each in found])
        assert rate == pytest.approx(alpha, abs=3 * np.sqrt(alpha / len(draws)))
    assert np.mean([len(each.null) for each in found]) < 130


@pytest.mark.parametrize(("shape", "least"), [(1, 0.5), (3, 0.02)])
def test_the_tail_is_exact_for_an_exponential_and_safe_for_lighter_laws(shape, least):
    from scipy import optimize, stats

    rng, level = np.random.default_rng(0), 1e-4
    nulls = rng.gamma(shape, size=(300, 200))
    cuts = [optimize.brentq(lambda x, null=null: tail_probability(x, null) - level, 0, 99) for null in nulls]
    assert least * level < stats.gamma.sf(cuts, shape).mean() < 1.5 * level


def test_a_lumpy_null_gets_no_tail():
    assert outcome(50.0, np.arange(199) % 5, family=10).pvalue == 1 / 200


@pytest.mark.parametrize("estimator", ["ksg", "knn", "gaussian"])
@pytest.mark.parametrize("method", [*METHODS, lambda source, rng: rng.permutation(source)])
def test_every_surrogate_finds_the_link_and_not_its_reverse(method, estimator):
    data, test = PAIR.sample(40, trials=12, rng=0), ci.Surrogates(method, n_resamples=19)
    forward, backward = (
        ci.transfer_entropy(data, *pair, lags=1, estimator=estimator, test=test) for pair in ((0, 1), (1, 0))
    )
    assert (forward.pvalue, len(forward.null)) == (1 / 20, 19)
    assert backward.null.max() < forward.null.mean() + 0.15
    assert backward.statistic < forward.statistic / 3


def test_a_surrogate_equal_to_the_data_is_a_tie():
    trials = [PAIR.sample(300, rng=seed) for seed in range(2)]
    test = ci.Surrogates("trial", n_resamples=99)
    assert 0.3 < ci.transfer_entropy(trials, 0, 1, lags=1, estimator="ksg", test=test).pvalue < 0.7


def test_a_network_finds_links_below_one_over_the_draws():
    data = np.column_stack([PAIR.sample(400, rng=0), np.random.default_rng(1).normal(size=(400, 2))])
    test = ci.Surrogates("shift", n_resamples=99)
    assert ci.network(data, estimator="ksg", lags=1, test=test, conditional=False).edges == [("0", "1")]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ci.Surrogates("shuffle"), "Use one of"),
        (lambda: ci.Surrogates(n_resamples=0), "n_resamples is 0"),
        (lambda: ci.Surrogates("shift", size=3), "size applies to"),
        (lambda: ci.Surrogates("local", size=1), "nothing to trade"),
        (lambda: ci.Surrogates("trial"), "need several trials"),
        (lambda: ci.Surrogates("block", size=60), "fewer than three blocks"),
        (lambda: ci.Surrogates(lambda source, rng: source[1:]), r"shape \(99, 1\)"),
    ],
)
def test_unusable_surrogates_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        ci.transfer_entropy(PAIR.sample(100, rng=0), 0, 1, lags=1, estimator="ksg", test=make())


def test_many_draws_are_taken_in_parts_and_none_is_lost():
    draws = np.random.default_rng(0).random(10_000)
    np.testing.assert_array_equal(outcome(0.5, draws).null, draws)
