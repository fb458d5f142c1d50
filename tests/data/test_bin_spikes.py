import numpy as np
import pytest

import causalinfo as ci


def test_counts_equal_numpys_histogram():
    times = np.random.default_rng(0).uniform(-1, 3, (2, 3, 200))  # neuron, trial, spike
    series = ci.bin_spikes({"a": times[0], "b": times[1]}, 0.05, start=-0.5, stop=2)
    expected = np.apply_along_axis(lambda each: np.histogram(each, 50, (-0.5, 2))[0], 2, times)
    np.testing.assert_array_equal(series.values.T.reshape(2, 3, 50), expected)
    assert (series.names, series.kinds, series.sfreq, series.start) == (("a", "b"), ("count",) * 2, 20, -0.5)


def test_a_spike_on_an_edge_falls_in_the_bin_that_starts_there():
    series = ci.bin_spikes([np.arange(5000) / 1000 + 3600], 0.001, start=3600)
    np.testing.assert_array_equal(series.values, np.ones((5000, 1)))


def test_the_default_span_loses_no_spike_and_trials_may_be_silent():
    series = ci.bin_spikes([[[-0.25, 0.95], []], [[], [0.5] * 300]], 0.1)
    assert series.values.sum(axis=0).tolist() == [2, 300]
    assert (series.lengths.tolist(), series.start) == ([13, 13], pytest.approx(-0.3))


def test_events_cut_trials_which_may_overlap_or_differ_in_length():
    series = ci.bin_spikes([[12, 9, 10, 30]], 1, events=[10, 11], start=-1, stop=[3, 1])
    assert series.lengths.tolist() == [4, 2]
    assert series.values[:, 0].tolist() == [1, 1, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("spikes", "options", "message"),
    [
        ([[1.0]], {"bin_width": 0}, "bin_width"),
        ([0.1, 0.2], {}, "one array for each neuron"),
        ([[0.1, np.nan]], {}, "finite"),
        ([[], []], {}, "no spikes"),
        ([[[1], [2]], [[1]]], {}, "number of trials"),
        ([[1.0]], {"start": 2, "stop": 1}, "No bin"),
        ([[1.0]], {"stop": [2, 3]}, "2 times for 1 trials"),
        ([[1.0]], {"events": [1]}, "a stop"),
        ([[1.7e9]], {"bin_width": 0.001}, "start"),
    ],
)
def test_bad_input_is_refused(spikes, options, message):
    with pytest.raises(ValueError, match=message):
        ci.bin_spikes(spikes, **{"bin_width": 0.1} | options)
