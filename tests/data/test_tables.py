import numpy as np
import pandas as pd
import pytest

import causalinfo as ci

N = 60
VALUES = ci.simulate.PAIR.sample(N, rng=0)
TABLE = pd.DataFrame(VALUES, columns=["x", "y"])
STEP = np.arange(N)
DAYS = pd.date_range("2024-01-01", periods=N)
MONTHS = pd.date_range("2001-01-01", periods=N, freq="MS")
SECONDS = pd.date_range("2024-02-01 23:59:30", periods=N, freq="s")
DAY, MONTH = 86_400, 2_629_746

CLOCKS = {
    "seconds": ({"time": STEP / 250}, 250),
    "rounded seconds": ({"Time (s)": (STEP / 256).round(3)}, pytest.approx(256, abs=1)),
    "milliseconds": ({"time_ms": 4 * STEP}, 250),
    "t": ({"t": STEP * 1.89}, pytest.approx(1 / 1.89)),
    "jitter": ({"timestamp": 1.7e9 + STEP / 10 + 0.01 * np.sin(STEP)}, 10),
    "unix milliseconds": ({"timestamp": 1_700_000_000_000 + 10 * STEP}, 100),
    "twelve hours": (
        {"date": pd.date_range("2024-01-11", periods=N, freq="h").strftime("%m/%d/%Y %I:%M %p")},
        1 / 3600,
    ),
    "year first": ({"date": DAYS.strftime("%Y/%m/%d")}, 1 / DAY),
    "month and year": ({"period": MONTHS.strftime("%b %Y")}, 1 / MONTH),
    "2001M01": ({"period": MONTHS.strftime("%YM%m")}, 1 / MONTH),
    "counter": ({"sample": STEP + 100}, None),
    "dates": ({"when": DAYS}, 1 / DAY),
    "dates as text": ({"when": DAYS.strftime("%Y-%m-%d")}, 1 / DAY),
    "day first": ({"date": DAYS.strftime("%d/%m/%Y")}, 1 / DAY),
    "month first": ({"date": DAYS.strftime("%m/%d/%Y")}, 1 / DAY),
    "month names": ({"date": (DAYS + pd.Timedelta(days=130)).strftime("%d %b %Y")}, 1 / DAY),
    "dates as integers": ({"date": DAYS.strftime("%Y%m%d").astype(int)}, 1 / DAY),
    "summer time": ({"date": pd.date_range("2024-03-01", periods=N, tz="Europe/Rome").astype(str)}, 1 / DAY),
    "month ends": ({"date": MONTHS + pd.offsets.MonthEnd()}, 1 / MONTH),
    "quarters": ({"period": pd.period_range("1960Q1", periods=N, freq="Q").astype(str)}, 1 / (3 * MONTH)),
    "year and month": ({"year": MONTHS.year, "month": MONTHS.month}, 1 / MONTH),
    "year and quarter": ({"Year": 1959.0 + STEP // 4, "Quarter": 1.0 + STEP % 4}, 1 / (3 * MONTH)),
    "past midnight": ({"clock": SECONDS.strftime("%H:%M:%S")}, 1),
    "date and time": ({"date": SECONDS.strftime("%Y-%m-%d"), "time": SECONDS.strftime("%H:%M:%S")}, 1),
}


@pytest.mark.parametrize(("columns", "sfreq"), CLOCKS.values(), ids=CLOCKS)
def test_times_give_the_rate_and_their_gaps_are_kept(columns, sfreq):
    series = ci.TimeSeries(TABLE.assign(**columns).drop([20, 21, 22]))
    assert series.names == ("x", "y")
    assert series.sfreq == (pytest.approx(sfreq) if isinstance(sfreq, float) else sfreq)
    assert np.flatnonzero(series.mask).tolist() == [20, 21, 22]
    np.testing.assert_array_equal(series.values[23:], VALUES[23:])


def test_no_lag_window_crosses_a_gap():
    result = ci.granger(TABLE.set_index(DAYS).drop(DAYS[30]), "x", "y", lags=2)
    assert result.n_rows == N - 2 - 3
    assert any("1 gap" in note for note in result.notes)


def test_rows_dropped_from_a_plain_index_leave_a_gap():
    series = ci.TimeSeries(TABLE.drop([7, 30]))
    assert np.flatnonzero(series.mask).tolist() == [7, 30]
    assert series.sfreq is None


def test_a_very_long_gap_costs_no_memory():
    series = ci.TimeSeries(TABLE.assign(time=STEP + 1e12 * (STEP >= 30)))
    assert np.flatnonzero(series.mask).tolist() == [30]


def test_newest_first_is_put_in_order():
    np.testing.assert_array_equal(ci.TimeSeries(TABLE.assign(date=DAYS)[::-1]).values, VALUES)


def test_a_channel_is_not_taken_for_time_by_its_name_alone():
    assert ci.TimeSeries(TABLE.set_axis(["T", "reaction time"], axis=1)).names == ("T", "reaction time")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (STEP // 2, "repeats in row 1.*trial="),
        (np.random.default_rng(0).exponential(size=N).cumsum(), "not evenly spaced"),
        (MONTHS.strftime("%d/%m/%Y"), "day or the month first"),
        ([*DAYS[1:].astype(str), "Total"], "'Total' in row 59"),
    ],
)
def test_unusable_times_are_refused(times, message):
    with pytest.raises(ci.DataError, match=message):
        ci.TimeSeries(TABLE.assign(time=times))


def test_a_stated_date_format_settles_the_doubt(tmp_path):
    TABLE.assign(date=MONTHS.strftime("%d/%m/%Y")).to_csv(path := tmp_path / "table.csv", index=False)
    np.testing.assert_allclose(ci.read(path, date_format="%d/%m/%Y").values, VALUES, rtol=1e-12)


EPOCHS = TABLE.assign(epoch=STEP // 20, time=(STEP % 20 - 5) / 10, condition=np.repeat(["a", "b", "a"], 20))


@pytest.mark.parametrize(
    "table",
    [
        EPOCHS,
        EPOCHS.drop(columns="epoch"),
        EPOCHS.sort_values(["time", "epoch"]),
        EPOCHS.set_index(["epoch", "time"]),
        EPOCHS.set_index("time"),
    ],
)
def test_long_tables_become_trials(table):
    series = ci.TimeSeries(table)
    assert (series.names, series.lengths.tolist()) == (("x", "y"), [20, 20, 20])
    assert (series.sfreq, series.start) == (10, -0.5)
    np.testing.assert_array_equal(series.values, VALUES)


def test_a_trial_that_starts_late_stays_aligned():
    series = ci.TimeSeries(EPOCHS.drop([20, 21]))
    assert series.aligned
    assert np.flatnonzero(series.mask).tolist() == [20, 21]


def test_a_trial_column_can_be_named(tmp_path):
    TABLE.assign(run=np.repeat(["b", "a", "b"], [10, 30, 20])).to_csv(path := tmp_path / "t.csv", index=False)
    assert ci.read(path, trial="run").lengths.tolist() == [10, 30, 20]
    with pytest.raises(ci.DataError, match="no column 'block'"):
        ci.read(path, trial="block")


def test_pandas_types_keep_their_meaning():
    table = TABLE.assign(
        state=pd.Categorical(STEP % 3), spikes=pd.array([None, *STEP[1:] % 2], dtype="Int64")
    )
    series = ci.TimeSeries(table)
    assert series.kinds == ("continuous", "continuous", "symbol", "count")
    assert np.flatnonzero(series.mask).tolist() == [0]
