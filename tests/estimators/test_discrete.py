import tracemalloc
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import causalinfo as ci
from benchmarks.spikes_validity import DISCRETE_NULLS
from causalinfo.simulate.markov import MARKOV_CHAINS, MarkovChain

PLUG_IN = ci.Discrete(correction=None)


def transfer(data, estimator="discrete", **options):
    return ci.transfer_entropy(data, 0, 1, estimator=estimator, **options)


def counted(data, lags):
    """The plug-in transfer entropy and Miller and Madow's correction, from dictionaries of tuples."""
    windows = [
        (tuple(data[t - lags : t, 0]), data[t, 1], tuple(data[t - lags : t, 1]))
        for t in range(lags, len(data))
    ]
    parts = [
        Counter(tuple(window[i] for i in kept) for window in windows)
        for kept in ([0, 2], [1, 2], [0, 1, 2], [2])
    ]
    signs = np.array([1, 1, -1, -1])
    bias = -signs @ [len(part) for part in parts] / (2 * len(windows))
    return signs @ [stats.entropy(list(part.values())) for part in parts], bias


@pytest.mark.parametrize(("n_symbols", "lags", "stay"), [(2, 1, 0), (3, 2, 0), (30, 1, 0), (5, 40, 0.98)])
def test_values_equal_counting_by_hand(n_symbols, lags, stay):
    rng = np.random.default_rng(0)
    steps = rng.integers(n_symbols, size=(1500, 2)) * (rng.random((1500, 2)) >= stay)
    data = np.cumsum(steps, axis=0) % n_symbols
    value, bias = counted(data, lags)
    assert transfer(data, PLUG_IN, lags=lags, test=None).value == pytest.approx(value)
    corrected = transfer(data, ci.Discrete(correction="miller-madow"), lags=lags, test=None, background=None)
    assert corrected.value == pytest.approx(value - bias)
    assert corrected.local_values().mean() == pytest.approx(corrected.value)


def test_a_full_table_gets_scipys_g_test():
    data = np.random.default_rng(1).integers([3, 4], size=(2000, 2))
    expected = stats.chi2_contingency(stats.contingency.crosstab(*data.T).count, lambda_="log-likelihood")
    found = ci.mutual_information(data, 0, 1, estimator="discrete")
    assert (found.test, found.df) == ("g", 6)
    assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("name", MARKOV_CHAINS)
def test_intervals_hold_the_exact_value_and_the_order_is_found(name):
    chain = MARKOV_CHAINS[name]
    data = chain.sample(50_000, rng=2)
    found = transfer(data)
    low, high = found.confidence_interval(0.999)
    assert low < chain.transfer_entropy(0, 1) < high < low + 0.02
    assert found.lags == chain.order and found.pvalue < 1e-12
    rate = ci.entropy_rate(data, 1, lags=2, estimator="discrete").value
    assert rate == pytest.approx(chain.entropy([(1, 0)], [(1, 1), (1, 2)]), abs=0.01)


def test_a_lone_delay_sets_the_order():
    chain = MarkovChain(lambda past: [0.5, 0.3 + 0.4 * past[3, 0]], 2, order=4)
    assert transfer(chain.sample(1000, rng=0), test=None).lags == 4


@pytest.mark.parametrize("labels", [[-1, 0, 1], [7, 10**12, 3], ["b", "c", "a"], [3, 1, 2]])
def test_labels_change_nothing(labels):
    data = np.random.default_rng(3).integers(3, size=(400, 2))
    plain, relabelled = (transfer(each, lags=2) for each in (data, np.array(labels)[data]))
    assert (relabelled.value, relabelled.pvalue) == (plain.value, plain.pvalue)


def test_floats_are_refused_unless_binning_is_asked_for():
    data = ci.simulate.PAIR.sample(2000, rng=4)
    for measured in (data, (100 * data).astype(np.int16)):
        with pytest.raises(ci.DataError, match=r"'0' is continuous.*bins="):
            transfer(measured)
    quartiles = (stats.rankdata(data, axis=0) - 1) // 500
    assert transfer(data, ci.Discrete(bins=4), lags=1).value == transfer(quartiles, lags=1).value
    assert transfer(data, ci.Discrete(bins=[0]), lags=1).value == transfer(data >= 0, lags=1).value


def test_a_copy_of_fair_bits_carries_one_bit():
    bits = np.random.default_rng(5).integers(2, size=5001)
    found = transfer(np.column_stack([bits[1:], bits[:-1]]))
    assert found.value == pytest.approx(np.log(2), abs=2e-3) and found.pvalue < 1e-300


@pytest.mark.parametrize(("n_symbols", "lags"), [(2, 10), (100, 4)])
def test_sparse_tables_give_no_link_and_take_little_memory(n_symbols, lags):
    data = np.random.default_rng(6).integers(n_symbols, size=(2000, 2))
    found = transfer(data, lags=lags)
    assert abs(found.value) < 0.01 and found.pvalue > 0.05
    tracemalloc.start()
    transfer(data, lags=lags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25  # the full tables have 2**21 and 10**18 cells


@pytest.mark.parametrize(
    "name", ["bits, 4 lags", "8 symbols, 1 lag", "second-order chains, 1 lag", "shared wave, 1 lag"]
)
def test_the_default_test_holds_where_the_g_test_fails(name):
    case = DISCRETE_NULLS[name]
    samples = [case.draw(np.random.default_rng(seed)) for seed in range(60)]

    def rejections(**options):
        return sum(transfer(each, lags=case.lags, **options).pvalue < 0.05 for each in samples)

    assert rejections() <= 8 < rejections(test="g", evoked="keep")


@pytest.mark.parametrize(
    "name",
    ["shared rising rate", "shared step in rate", "shared rise over 30 trials", "shared peak, 5 trials"],
)
def test_a_shared_change_of_rate_is_no_link(name):
    samples = [DISCRETE_NULLS[name].draw(np.random.default_rng(seed)) for seed in range(20)]

    def rejections(**options):
        return sum(transfer(each, lags=2, **options).pvalue < 0.05 for each in samples)

    assert rejections() <= 3 < rejections(test="g")


@pytest.mark.parametrize("name", ["rare symbols, 1 lag", "rare spikes, 2 lags"])
def test_rare_events_are_no_link(name):
    case = DISCRETE_NULLS[name]
    results = (transfer(case.draw(np.random.default_rng(seed)), lags=case.lags) for seed in range(20))
    assert sum(each.pvalue < 0.05 for each in results) <= 3


def test_a_link_survives_a_shared_drift():
    rng = np.random.default_rng(0)
    spikes = DISCRETE_NULLS["shared rising rate"].draw(rng)
    spikes[:, 1] |= np.roll(spikes[:, 0], 1) & (rng.random(len(spikes)) < 0.2)
    assert transfer(spikes, lags=1).pvalue < 1e-6


def test_only_the_default_test_goes_below_its_draws():
    data, few = MARKOV_CHAINS["parity"].sample(1000, rng=7), ci.Discrete(n_permutations=199)
    assert transfer(data, few, lags=4, test="permutation").pvalue == 1 / 200
    assert transfer(data, few, lags=4, test=ci.Surrogates("block", n_resamples=99)).pvalue == 1 / 100
    assert transfer(data, few, lags=4).pvalue < 1e-9


@pytest.mark.parametrize(
    "bad", [{"correction": "x"}, {"bins": 1}, {"bins": [1, 0]}, {"bins": 2.5}, {"n_permutations": 0}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ci.Discrete(**bad)


@pytest.mark.parametrize(("name", "lags"), [("2coupledBinaryColsUseK2", 2), ("2coupledDiscreteCols-1", 1)])
def test_jidts_tables_carry_one_bit(reference_data, name, lags):
    data = np.loadtxt(reference_data / f"jidt_reference/{name}.csv", delimiter=",")
    assert transfer(data, lags=lags).value / np.log(2) == pytest.approx(1, abs=0.03)
