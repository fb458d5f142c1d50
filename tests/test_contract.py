"""What every estimator must do, whatever its method."""

import numpy as np
import pandas as pd
import pytest

import causalinfo as ci
from benchmarks.default_test import default_pvalue
from causalinfo.estimators import ESTIMATORS

ROWS = 1200
FOR_SPIKES = {"glm", "discrete"}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
continuous_estimators = pytest.mark.parametrize(
    "estimator", [name for name in ESTIMATORS if name not in FOR_SPIKES]
)


def coupled(estimator, strength=1.0, rows=ROWS, seed=0):
    """(time, channel) in which channel 0 drives channel 1 at lag 1, of a kind that the estimator takes."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((2, rows))
    if estimator in FOR_SPIKES:
        x = (x > 0.5) * 1.0
        return np.column_stack([x, y + 2 * strength * np.roll(x, 1) > 1])
    for t in range(1, rows):
        y[t] += 0.5 * y[t - 1] + strength * x[t - 1]
    return np.column_stack([x, y])


def with_noise(data, estimator, channels):
    noise = np.random.default_rng(1).standard_normal((len(data), channels))
    return np.column_stack([data, noise > 0.5 if estimator in FOR_SPIKES else noise])


def measure(data, estimator, source=0, target=1, **options):
    return ci.transfer_entropy(
        data, source, target, estimator=estimator, **{"lags": 1, "test": None} | options
    )


def on_a_background(estimator, strength, seed):
    """Both channels follow one trend, season or step, or have a level in each of many units."""
    rng, time = np.random.default_rng(seed), np.arange(480)
    shared = [
        time / 200,
        np.sin(2 * np.pi * time / 12),
        1.5 * (time > 200),
        np.repeat(rng.normal(size=16), 30),
    ]
    x, y = rng.standard_normal((2, 480)) + shared[seed % 4] - shared[seed % 4].mean()
    x = (x > 0) * 1.0 if estimator in FOR_SPIKES else x
    y += strength * np.roll(x / x.std() - np.mean(x / x.std()), 3)
    data = np.column_stack([x, y > 0 if estimator in FOR_SPIKES else y])
    return data.reshape(16, 30, 2) if seed % 4 == 3 else data


@every_estimator
def test_the_default_test_has_its_size_and_its_power(estimator):
    def rejections(strength, runs):
        samples = (on_a_background(estimator, strength, seed) for seed in range(runs))
        return sum(default_pvalue(each, 0, 1, estimator) <= 0.05 for each in samples)

    # An exact test passes 98 times in 100, and one that rejects 15% of the time passes 4 times.
    assert rejections(0, 120) <= 11
    assert rejections(0.6, 24) >= 21


@every_estimator
def test_network_axes_point_from_source_to_target(estimator):
    net = ci.network(
        dict(zip("xy", coupled(estimator).T, strict=True)), estimator=estimator, lags=1, alpha=0.01
    )
    assert net.value.dims == ("source", "target")
    assert net.edges == [("x", "y")]
    assert net.value.sel(source="x", target="y") > 0.15
    assert abs(net.value.sel(source="y", target="x")) < 0.05
    assert net.coupling.edges == []


@every_estimator
def test_self_links_measure_a_channels_own_past(estimator):
    slow = (
        np.repeat(coupled(estimator, rows=300)[:, 0], 2)
        + (estimator not in FOR_SPIKES) * coupled(estimator, rows=600, seed=2)[:, 0] / 2
    )
    net = ci.network(
        with_noise(slow, estimator, 1),
        estimator=estimator,
        lags=1,
        self_links=True,
        coupling=False,
        test=None,
    )
    assert net.value[0, 0] > 0.06 > abs(net.value[1, 1])


@every_estimator
def test_every_measure_is_answered_for_blocks(estimator):
    data = with_noise(coupled(estimator, rows=600), estimator, 2)
    options = {"estimator": estimator, "lags": 1, "test": None}
    assert ci.directed_information(data, [0, 2], [1, 3], **options).value > 0.1
    assert ci.transfer_entropy(data, 0, 1, given=[2], side="present", **options).value > 0.1
    assert abs(ci.instantaneous_exchange(data, 0, 1, given=[2], **options).value) < 0.06
    simultaneous = np.column_stack([data[:-1, 0], data[1:, 1]])
    assert ci.mutual_information(simultaneous, 0, 1, estimator=estimator, test=None).value > 0.1


@every_estimator
def test_same_call_same_result_and_inputs_unchanged(estimator):
    data = coupled(estimator, strength=0.15, rows=400)
    before = data.copy()
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (measure(data, estimator, test="auto", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert (first.value, first.pvalue) == (second.value, second.pvalue)
    assert 0 <= first.pvalue <= 1
    np.testing.assert_array_equal(data, before)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@every_estimator
def test_named_surrogates_work(estimator):
    result = measure(coupled(estimator, rows=200), estimator, test=ci.Surrogates("shift", n_resamples=4))
    assert result.pvalue == pytest.approx(1 / 5)


@continuous_estimators
@pytest.mark.parametrize(("scale", "offset"), [([1e-13, 1e-5], 0), ([1e3, 1], 0), (1, 1e8)])
def test_units_and_offsets_change_nothing(estimator, scale, offset):
    data = coupled(estimator)
    expected = measure(data, estimator).value
    assert measure(data * scale + offset, estimator).value == pytest.approx(expected, abs=2e-3)


@every_estimator
def test_integer_storage_changes_nothing(estimator):
    stored = (coupled(estimator) * (1 if estimator in FOR_SPIKES else 100)).astype(np.int16)
    assert measure(stored, estimator).value == measure(stored.astype(float), estimator).value > 0.15


@every_estimator
def test_no_window_crosses_a_trial_boundary(estimator):
    data = coupled(estimator, rows=2000)
    trials = data.reshape(400, 5, 2)[np.random.default_rng(0).permutation(400)]
    result = measure(trials, estimator)
    assert result.n_rows == 400 * 4
    assert result.value == pytest.approx(measure(data, estimator).value, abs=0.04)


@every_estimator
def test_ragged_trials(estimator):
    data = coupled(estimator)
    result = measure([data[:300], data[300:800], data[800:]], estimator, evoked="keep")
    assert result.n_rows == ROWS - 3
    assert result.value == pytest.approx(measure(data, estimator).value, abs=0.03)


@every_estimator
def test_masked_half_is_not_seen(estimator):
    data = np.ma.array(np.vstack([coupled(estimator, rows=500), coupled(estimator, 0, rows=500, seed=1)]))
    data[:500] = np.ma.masked
    result = measure(data, estimator, test="auto")
    assert (result.n_rows, result.n_missing) == (499, 500)
    assert result.pvalue > 0.01


@every_estimator
def test_nan_windows_are_left_out_and_counted(estimator):
    data = coupled(estimator)
    data[100, 0] = np.nan
    result = measure(data, estimator)
    assert (result.n_rows, result.n_missing) == (ROWS - 3, 2)
    assert result.value > 0.15


@every_estimator
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.assign(x=3.0), "'x' is constant"),
        (lambda table: table.assign(x=10 * table.y), "'x', 'y' are duplicates"),
        (lambda table: table.assign(x=table.x.mask(table.index == 7, np.inf)), "'x' is infinite at sample 7"),
        (lambda table: table.to_numpy().T, "transposed"),
    ],
)
def test_degenerate_data_is_refused_by_name(estimator, spoil, message):
    with pytest.raises(ci.DataError, match=message):
        measure(spoil(pd.DataFrame(coupled(estimator), columns=["x", "y"])), estimator)


@every_estimator
def test_too_few_rows_are_refused(estimator):
    with pytest.raises(ci.DataError, match=r"needs? .*\d"):
        measure(
            np.array([[0, 1], [1, 1], [0, 0], [1, 0]]) * (1 if estimator in FOR_SPIKES else [0.3, 0.7]),
            estimator,
        )


@continuous_estimators
def test_average_reference_is_refused_where_it_matters(estimator):
    data = with_noise(coupled(estimator), estimator, 2)
    data -= data.mean(axis=1, keepdims=True)
    with pytest.raises(ci.DataError, match=r"'0', '1', '2', '3' are linearly dependent.*average reference"):
        measure(data.astype(np.float32), estimator, given="rest")
    assert measure(data, estimator).value > 0.05
