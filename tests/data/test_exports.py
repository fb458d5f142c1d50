"""Tables laid out as their makers export them. Each is read both from its file and as pandas would pass it."""

import io
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import causalinfo as ci

N = 120
VALUES = ci.simulate.PAIR.sample(N, rng=0).round(3)
TABLE = pd.DataFrame(VALUES, columns=["x", "y"])
STEP = np.arange(N)
DAY = 86_400
YEAR = 365.2425 * DAY
HOURS = pd.date_range("2024-01-11", periods=N, freq="h")
DAYS = pd.date_range("2023-12-01", periods=N)
WEEKS = pd.date_range("2019-06-03", periods=N, freq="7D").isocalendar().reset_index(drop=True)
MONTHS = pd.date_range("1964-01-01", periods=N, freq="MS")
QUARTERS = pd.period_range("1990Q1", periods=N, freq="Q")


@pytest.fixture
def read(tmp_path):
    """Reads a table's file, and checks that the data frame gives the same series."""

    def read_table(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
        series = ci.read(path, **options)
        for frame in () if isinstance(table, str) else (table, pd.read_csv(io.StringIO(text))):
            twin = ci.read(frame, **options) if options else ci.TimeSeries(frame)
            assert (twin.names, twin.kinds, twin.sfreq) == (series.names, series.kinds, series.sfreq)
            assert twin.lengths.tolist() == series.lengths.tolist()
            np.testing.assert_allclose(twin.values, series.values, rtol=1e-14)
        return series

    return read_table


def remedy(read, table, cause):
    """Reads a table with the first option that its refusal names."""
    with pytest.raises(ci.DataError, match=cause) as refusal:
        read(table)
    option, value = re.search(r"(\w+)=('[^']*'|\S+?(?=, ))", str(refusal.value)).groups()
    return read(table, **{option: value.strip("'")})


def assert_is_the_table(series, seconds=None, names=("x", "y")):
    assert series.names == names
    np.testing.assert_allclose(series.values, VALUES, atol=1e-9)
    assert seconds is None or 1 / series.sfreq == pytest.approx(seconds)


CLOCKS = {
    **{
        spelling: ({"when": QUARTERS.strftime(spelling)}, YEAR / 4)
        for spelling in ("Q%q %Y", "%Y Q%q", "%Yq%q", "%Y-Q%q", "%qQ%Y", "%Y:Q%q", "Q%q/%Y")
    },
    **{
        spelling: ({"when": MONTHS.strftime(spelling)}, YEAR / 12)
        for spelling in ("%Y %b", "%B %Y", "%b-%y", "%Y-%m", "%m/%Y", "%Y%m", "%Y.%m", "%Y-M%m", "%d-%b-%y")
    },
    **{
        spelling: ({"when": DAYS.strftime(spelling)}, DAY)
        for spelling in ("%d%b%Y", "%m/%d/%y", "%d.%m.%y", "%b %d, %Y", "%A, %d %B %Y", "%Y%m%d")
    },
    **{
        spelling: ({"when": HOURS.strftime(spelling)}, 3600)
        for spelling in ("%m/%d/%y %H:%M", "%d.%m.%Y %H:%M:%S", "%Y%m%d%H", "%Y-%m-%dT%H:%M:%SZ")
    },
    "Stata months": ({"ym": [f"{each.year}m{each.month}" for each in MONTHS]}, YEAR / 12),
    "half years": ({"period": [f"{1950 + i // 2}-S{i % 2 + 1}" for i in STEP]}, YEAR / 2),
    "ISO weeks": ({"wk": [f"{year}-W{week:02}" for year, week, _ in WEEKS.to_numpy()]}, 7 * DAY),
    "Stata weeks": ({"wk": [f"{2000 + i // 52}w{i % 52 + 1}" for i in STEP]}, 7 * DAY),
    "year and week": ({"YEAR": WEEKS["year"], "WEEK": WEEKS["week"]}, 7 * DAY),
    "quarters as numbers": ({"date": QUARTERS.year + QUARTERS.quarter / 10}, YEAR / 4),
    "weeks as numbers": ({"epiweek": 100 * WEEKS["year"].astype(int) + WEEKS["week"].astype(int)}, 7 * DAY),
    "years": ({"year": 1900 + STEP}, YEAR),
    "years in German": ({"Jahr": 1900 + STEP}, YEAR),
    "years as the time": ({"TIME_PERIOD": 1900 + STEP}, YEAR),
    "decimal years": ({"time": (1964 + STEP / 12).round(3)}, YEAR / 12),
    "decimal dates of days": ({"decimal date": (2000 + STEP / 365.2425).round(4)}, DAY),
    "NOAA": (
        {
            "year": MONTHS.year,
            "month": MONTHS.month,
            "decimal": (MONTHS.year + MONTHS.day_of_year / 365).round(3),
        },
        YEAR / 12,
    ),
    "month names": ({"Year": MONTHS.year, "Month": MONTHS.month_name()}, YEAR / 12),
    "quarter names": ({"Year": QUARTERS.year, "Quarter": QUARTERS.strftime("Q%q")}, YEAR / 4),
    "NASA": ({"YEAR": DAYS.year, "MO": DAYS.month, "DY": DAYS.day}, DAY),
    "day of the year": ({"YEAR": DAYS.year, "DOY": DAYS.day_of_year}, DAY),
    "a date and its parts": (
        {"No": STEP, "date": DAYS, "month": DAYS.month, "weekday": DAYS.day_name()},
        DAY,
    ),
    "a date and the hour": ({"date": HOURS.date, "hour": HOURS.hour}, 3600),
    "a day's number and the hour": ({"day": STEP // 24, "hour": STEP % 24}, 3600),
    "Excel's days": ({"Date": 45_000 + STEP}, DAY),
    "Excel's months": ({"Month": (MONTHS - pd.Timestamp("1899-12-30")).days}, YEAR / 12),
    "Excel's hours": ({"Date": (45_000 + STEP / 24).round(5)}, 3600),
}


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(("columns", "seconds"), CLOCKS.values(), ids=CLOCKS)
def test_times_as_they_are_spelled(read, columns, seconds, order):
    assert_is_the_table(read(TABLE.assign(**columns)[::order]), seconds)


@pytest.mark.parametrize(
    "times",
    [
        [f"{2019 - i}/{20 - i:02}" for i in range(20)],
        [f"Spring {2019 - i}" for i in range(20)],
        [f"Q{4 - i % 4} {19 - i // 4}" for i in range(20)],
        DAYS[:60].strftime("%b %d"),
        [*map(str, range(2000, 2004)), *QUARTERS[:16].strftime("%Y Q%q")],
    ],
)
def test_what_looks_like_times_and_cannot_be_read_is_refused(read, times):
    with pytest.raises(ci.DataError, match=r"'when' looks like times.*ignore='when'"):
        read(TABLE[: len(times)].assign(when=times))


def test_the_date_format_that_a_refusal_offers_works(read):
    table = TABLE.assign(date=MONTHS.strftime("%d.%m.%Y 09:30"))
    assert_is_the_table(remedy(read, table, "day or the month first"), YEAR / 12)


@pytest.mark.parametrize("week", ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu", "Mon Tue Wed Thu Fri Sat"])
def test_trading_days_follow_one_another(read, week):
    days = pd.bdate_range("2023-01-01", periods=N + 20, freq="C", weekmask=week)
    assert_is_the_table(read(TABLE.assign(date=days.delete([9, 30, 31, *range(60, 65)])[:N])), DAY)
    assert read(TABLE.assign(date=days.delete(range(50, 70)))).mask.sum() == 20


def test_a_holiday_that_has_an_empty_row_is_no_gap(read):
    days = pd.bdate_range("2023-01-02", periods=N + 1)
    table = TABLE.set_axis(days.delete(10)).reindex(days).rename_axis("observation_date")
    assert_is_the_table(read(table.to_csv(na_rep=".")), DAY)
    assert_is_the_table(read(table.to_csv(na_rep="-99"), missing=-99), DAY)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("steps", [(3, 7), (2, 5), (10, 25), (5, 9)])
def test_steps_of_two_lengths_are_uneven(read, steps, share):
    days = np.random.default_rng(0).choice(steps, N, p=[share, 1 - share]).cumsum()
    with pytest.raises(ci.DataError, match="not evenly spaced"):
        read(TABLE.assign(date=DAYS[0] + pd.to_timedelta(days, unit="D")))


@pytest.mark.parametrize("within", [0, 1], ids=["equal stamps", "stamps in bursts"])
def test_a_stated_rate_overrules_the_stamps_of_packets(read, within):
    stamps = 1_600_000_000_000 + STEP // 4 * 16 + STEP % 4 * within
    rows = (f"{(i + 30) % 50}, {x}, {y}, 0, 0, {stamps[i]}" for i, (x, y) in enumerate(VALUES))
    text = "\n".join(["%OpenBCI Raw EXG Data", "Sample Index, x, y, Not Used, Not Used, Timestamp", *rows])
    assert_is_the_table(read(text, sfreq=250), 1 / 250)
    assert_is_the_table(ci.TimeSeries(pd.read_csv(io.StringIO(text), comment="%"), sfreq=250), 1 / 250)


def test_repeated_stamps_ask_for_the_rate_and_a_pause_stays_a_gap(read):
    table = pd.concat([TABLE] * 4).assign(time=np.arange(480) // 4 / 10 + 60 * (np.arange(480) >= 200))
    with pytest.raises(ci.DataError, match=r"repeats.*sfreq="):
        read(table)
    assert np.flatnonzero(read(table, sfreq=40).mask).tolist() == [200]


def test_stamps_in_tight_bursts_give_no_rate(read):
    with pytest.raises(ci.DataError, match=r"in bursts.*sfreq="):
        read(TABLE.assign(time=STEP // 10 * 0.04 + STEP % 10 * 1e-5))


@pytest.mark.parametrize(("day", "prompt"), [("dayno", "beepno"), ("study_day", "survey")])
def test_each_day_of_a_diary_is_a_trial_and_a_missed_prompt_a_gap(read, day, prompt):
    diary = TABLE.assign(id=STEP // 60, **{day: STEP % 60 // 6 + 1, prompt: STEP % 6 + 1})
    series = read(diary)
    assert_is_the_table(series)
    assert series.lengths.tolist() == [6] * 20
    assert np.flatnonzero(read(diary.drop([6, 15]), trial="id").mask).tolist() == [6, 15]


BODY = TABLE.set_axis(DAYS).to_csv(header=False)
HEADERS = {
    "units": ("date,x,y\nyyyy-mm-dd,mm/day,m3/s\n", ("x", "y")),
    "units in words": ("when,x,y\nlocal,millimetres,litres\n", ("x", "y")),
    "groups above": ("Details,Values,\ndate,x,y\n", ("x", "y")),
    "one ticker": ("Price,x,y\nTicker,AAA,AAA\nDate,,\n", ("x", "y")),
    "two tickers": ("Price,Close,Close\nTicker,AAA,BBB\nDate,,\n", ("Close AAA", "Close BBB")),
    "logger": ('"TOA5","CR1000"\n"TIMESTAMP","x","y"\n"TS","Deg C","%"\n"","Avg","Smp"\n', ("x", "y")),
    "ONS": (
        "Title,x,y\nCDID,D7G7,MGSX\nSource dataset ID,MM23,LMS\nPreUnit,,\nUnit,%,%\n"
        "Release date,17-01-2024,16-01-2024\nNext release,14 February 2024,13 February 2024\nImportant notes,,\n",
        ("x", "y"),
    ),
}


@pytest.mark.parametrize(("header", "names"), HEADERS.values(), ids=HEADERS)
def test_headers_of_several_rows(read, header, names):
    assert_is_the_table(read(header + BODY), DAY, names)


def test_the_header_can_be_stated(read):
    assert read("when,left,right\nday,x,y\n" + BODY, header=2).names == ("x", "y")
    assert read("0,1\n0.5,2\n1.5,1\n0.25,7\n", header=0).values.shape == (4, 2)


@pytest.mark.parametrize("spelling", ["${:,.2f}", "{:.2f} €", "£ {:.2f}", "{:.2f}%"])
def test_money_and_percentages(read, spelling):
    amounts = TABLE * 1000
    assert read(amounts.map(spelling.format)).values == pytest.approx(amounts.to_numpy())


def test_an_accountants_brackets_are_negative_and_two_currencies_are_refused(read):
    assert read('x,y\n($1.50),1\n"$2,000.25",5\n-$3.00,2\n').values[:, 0].tolist() == [-1.5, 2000.25, -3]
    with pytest.raises(ci.DataError, match=r"'€3.00' in row 4"):
        read("x,y\n$1.50,1\n$2.25,5\n€3.00,2\n")


def test_a_dash_is_a_gap_among_numbers_and_a_label_among_labels(read):
    table = TABLE.astype(object).assign(side=np.resize(["+", "-", "none", "-"], N))
    table.loc[5, "x"] = "-"
    for series in (read(table), ci.TimeSeries({name: [str(cell) for cell in table[name]] for name in table})):
        assert series.kinds == ("continuous", "continuous", "symbol")
        assert np.flatnonzero(series.mask).tolist() == [5]
        np.testing.assert_array_equal(series.values[6:, :2], VALUES[6:])


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        (-99.9, [3, 40, 41]),
        (9999, [7]),
        (-9.99, [7, 9]),
        (1e20, [0]),
        (-50, [1, 9, 30, 50, 77]),
        (50, range(20, 45)),
        (777, [2, 11, 35, 52, 70]),
    ],
)
def test_a_code_for_missing_samples_is_refused_until_it_is_stated(read, code, rows):
    table = TABLE.assign(x=TABLE["x"].mask(np.isin(STEP, rows), code))
    assert np.flatnonzero(remedy(read, table, re.escape(f"{code:g}")).mask).tolist() == list(rows)
    assert np.flatnonzero(read(table, missing=[code]).mask).tolist() == list(rows)
    assert read(table, kinds={"x": "continuous"}).values[rows[0], 0] == code


def test_a_second_code_and_a_word_for_missing_samples(read):
    table = TABLE.assign(x=TABLE["x"].mask(STEP == 3, -999).mask(STEP == 4, 999), y=["M", *VALUES[1:, 1]])
    with pytest.raises(ci.DataError, match="missing=999"):
        read(table, missing=[-999, "M"])
    assert np.flatnonzero(read(table, missing=[-999, 999, "M"]).mask).tolist() == [0, 3, 4]


def test_values_that_repeat_for_good_reasons_are_no_codes(read):
    rain, clipped, light = np.maximum(VALUES[:, 0], 0), VALUES[:, 1].clip(-1, 1), 100.0 * (STEP % 7 < 2)
    assert not read(pd.DataFrame({"rain": rain, "clipped": clipped, "light": light})).mask.any()


@pytest.mark.parametrize(("value", "share"), [(0, 0.3), (0, 0.8), (200, 0.1)])
def test_a_far_value_that_comes_and_goes_is_data(read, value, share):
    spent = (100 + TABLE["x"]).mask(np.random.default_rng(0).random(N) < share, value)
    np.testing.assert_array_equal(read(TABLE.assign(x=spent.round(3))).values[:, 0], spent.round(3))


@pytest.mark.parametrize("name", ["anes96", "randhie", "macrodata", "star98"])
def test_real_tables_hold_no_codes(name):
    table = getattr(pytest.importorskip("statsmodels.api").datasets, name).load_pandas().data
    np.testing.assert_array_equal(ci.TimeSeries(table).values[:, -1], table.iloc[:, -1])


def test_a_row_of_codes_below_the_header(read):
    table = TABLE.set_axis(DAYS.strftime("%m/%d/%Y")).reset_index(names="sasdate")
    codes = pd.DataFrame({"sasdate": ["Transform:"], "x": 5, "y": 2})
    stacked = pd.concat([codes, table])
    assert_is_the_table(remedy(read, stacked.to_csv(index=False), "skip='2'"), DAY)
    assert_is_the_table(ci.read(stacked.reset_index(drop=True), skip=0), DAY)


def test_years_quarters_and_months_in_one_column(read):
    slower = [*map(str, range(1964, 1974)), *QUARTERS[:40].strftime("%Y Q%q")]
    text = HEADERS["ONS"][0] + "".join(f"{time},1.5,2.5\n" for time in slower)
    text += TABLE.set_axis(MONTHS.strftime("%Y %b").str.upper()).to_csv(header=False)
    assert_is_the_table(remedy(read, text, "skip='9-58'"), YEAR / 12)
    assert 1 / read(text, skip="9-18, 59-").sfreq == pytest.approx(YEAR / 4)
    for slip in ("9:58", "58-9"):
        with pytest.raises(ci.DataError, match=f"skip is '{slip}'"):
            read(text, skip=slip)


def test_a_second_table_below_the_first(read):
    monthly, annual = TABLE.set_axis(MONTHS.strftime("%Y%m")), TABLE[:10].set_axis(range(1964, 1974))
    text = f"Made in May\n\n{monthly.to_csv()}\n Annual Factors\n{annual.to_csv()}\nCopyright 2024 Someone\n"
    assert_is_the_table(remedy(read, text, "Another table.*skip='125-'"), YEAR / 12)
    np.testing.assert_array_equal(read(text, skip="1-125").values, VALUES[:10])


def test_years_by_months_without_a_header(read):
    table = pd.DataFrame(VALUES[:, 0].reshape(10, 12), range(1964, 1974)).to_string(header=False)
    text = f" 1964 1973\n{table}\n  -99.99\n  An index of the Pacific\n"
    with pytest.raises(ci.DataError, match="skip='13-'"):
        read(text)
    series = remedy(partial(read, skip="13-"), text, "months across.*names=")
    np.testing.assert_array_equal(series.values, VALUES[:, :1])


@pytest.mark.parametrize(
    ("dates", "seconds"), [(MONTHS.strftime("%Y %m"), YEAR / 12), (DAYS.strftime("%Y %m %d"), DAY)]
)
def test_parts_of_a_date_without_a_header(read, dates, seconds):
    text = "# Free for any use\n# Ask us\n# Thanks\n# Bye\n" + TABLE.set_axis(dates).to_csv(
        header=False
    ).replace(",", " ")
    series = remedy(read, text, "no header.*names='year,month")
    np.testing.assert_array_equal(series.values, VALUES)
    assert 1 / series.sfreq == pytest.approx(seconds)


def test_years_in_merged_cells_are_refused(read):
    table = TABLE.assign(year=pd.Series(QUARTERS.year)[::4], quarter=QUARTERS.quarter)
    with pytest.raises(ci.DataError, match="empty in most rows"):
        read(table)


def test_flags_are_no_channel_and_millimetres_are_no_minutes(read):
    table = TABLE.assign(date=DAYS, mm=STEP**2 % 41, flag=np.select([STEP < 20, STEP > 100], ["e", "p"], ""))
    assert read(table).names == ("x", "y", "mm")


def test_labels_stay_a_channel_between_long_gaps(read):
    table = TABLE.assign(time=STEP + 18 * (STEP // 6), state=np.resize(["up", "down", "down"], N))
    assert read(table).names == ("x", "y", "state")


PANEL = TABLE.assign(country=np.repeat(["AT", "BE", "CH", "DE"], 30), year=1990 + STEP % 30)


@pytest.mark.parametrize("order", [["year", "country"], ["x"]])
@pytest.mark.parametrize("index", [False, True])
def test_a_panel_in_any_order(read, order, index):
    mixed = PANEL.sort_values(order)
    series = remedy(read, mixed.reset_index(drop=True).to_csv() if index else mixed, "panel.*trial='country'")
    assert (series.names, series.lengths.tolist()) == (("x", "y"), [30] * 4)
    by_country = series.trials(np.argsort(mixed["country"].unique()))
    assert_is_the_table(by_country, YEAR)


def test_a_panel_in_order_needs_no_option(read):
    assert (
        read(PANEL).lengths.tolist() == ci.TimeSeries(PANEL.set_index(["country", "year"])).lengths.tolist()
    )
    assert_is_the_table(read(PANEL), YEAR)


@pytest.mark.parametrize("order", [["series", "date"], ["date", "series"]])
def test_a_long_table(read, order):
    long = TABLE.assign(date=DAYS).melt("date", var_name="series").sort_values(order)
    long = long.assign(unit=long["series"].map({"x": "kg", "y": "m"}))
    assert_is_the_table(remedy(read, long, "long table.*series='series'"), DAY)


def test_a_long_panel_and_several_values_for_each_series(read):
    long = PANEL.melt(["country", "year"], var_name="indicator")
    with pytest.raises(ci.DataError, match=r"series='country,indicator'.*trial="):
        read(long)
    assert_is_the_table(read(long, series="indicator", trial="country"), YEAR)
    assert read(PANEL, series="country").names[:3] == ("AT x", "AT y", "BE x")
    with pytest.raises(ci.DataError, match="'x' has a second value"):
        read(long, series="indicator")


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        (1900 + STEP, YEAR),
        ([f"{year} [YR{year}]" for year in 1900 + STEP], YEAR),
        (QUARTERS.strftime("%Y-Q%q"), YEAR / 4),
        (DAYS.strftime("%m/%d/%y"), DAY),
    ],
)
def test_times_across_the_header(read, times, seconds):
    wide = TABLE.set_axis(times).T.reset_index(names="Country")
    wide.insert(1, "Indicator", "GDP (constant 2015 US$)")
    assert_is_the_table(remedy(read, wide, "wide.*dims='channel,time'"), seconds)


@pytest.mark.parametrize("gap", ["..", ": ", ": c"])
def test_a_year_without_values_and_flagged_values_in_a_wide_table(read, gap):
    wide = TABLE.set_axis(1900 + STEP).T.astype(str)
    wide[2019] += " ep"
    wide[2020] = gap
    series = read(wide.reset_index(names="geo"), dims="channel,time")
    np.testing.assert_array_equal(series.values, [*VALUES, [np.nan, np.nan]])


def test_a_world_bank_file_with_several_indicators(read):
    wide = PANEL.melt(["country", "year"]).pivot(
        index=["country", "variable"], columns="year", values="value"
    )
    table = wide.reindex(columns=range(1988, 2020)).to_csv().replace("\n", ",\n")
    text = '"Data Source","World Development Indicators",\n\n"Last Updated Date","2024-06-28",\n\n' + table
    assert remedy(read, text, "wide").names[:3] == ("AT x", "AT y", "BE x")
    series = read(text, dims="channel,time", trial="country")
    assert (series.names, series.n_trials) == (("x", "y"), 4)
    np.testing.assert_array_equal(series.values[~series.mask], VALUES)


def test_one_indicator_of_a_wide_panel_is_one_channel(read):
    wide = PANEL.pivot(index="country", columns="year", values="x").reset_index()
    series = read(
        wide.assign(code=wide["country"].str.lower(), indicator="x"), dims="channel,time", trial="country"
    )
    assert (series.names, series.n_trials) == (("x",), 4)


def test_months_across_the_header(read):
    table = pd.DataFrame(VALUES[:, 0].reshape(10, 12), range(1964, 1974), MONTHS[:12].strftime("%b"))
    with_totals = table.assign(ANN=table.sum(axis=1)).reset_index(names="Year")
    for series in (read(with_totals), read(table.to_string())):
        assert 1 / series.sfreq == pytest.approx(YEAR / 12)
        np.testing.assert_array_equal(series.values, VALUES[:, :1])
    with pytest.raises(ci.DataError, match="months across"):
        read(table.to_csv(header=False))


def test_stata_and_parquet(tmp_path):
    table = TABLE.assign(quarter=QUARTERS.to_timestamp())[::-1]
    table.to_stata(tmp_path / "table.dta", convert_dates={"quarter": "tq"}, write_index=False)
    table.set_index("quarter").to_parquet(tmp_path / "table.parquet")
    for name in ("table.dta", "table.parquet"):
        assert_is_the_table(ci.read(tmp_path / name), YEAR / 4)


def test_a_stata_label_among_numbers_is_no_symbol(tmp_path):
    table = TABLE.assign(age=np.where(STEP == 4, -1, 20 + STEP**2 % 47))
    table.to_stata(path := tmp_path / "table.dta", write_index=False, value_labels={"age": {-1: "refused"}})
    with pytest.raises(ci.DataError, match="missing='refused'"):
        ci.read(path)
    assert ci.read(path, missing="refused").kinds == ("continuous",) * 3


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_libraries_frames(library):
    module = pytest.importorskip(library)
    columns = {"date": list(DAYS.date[::-1]), "x": VALUES[::-1, 0], "y": VALUES[::-1, 1]}
    frame = module.DataFrame(columns) if library == "polars" else module.table(columns)
    assert_is_the_table(ci.TimeSeries(frame), DAY)
    assert ci.TimeSeries([frame, frame]).lengths.tolist() == [N, N]


def test_a_mask_follows_the_rows_of_a_frame():
    table = TABLE.set_axis(DAYS)[::-1]
    mask = table["x"] == VALUES[3, 0]
    for form in (mask, mask.sort_index(), mask.to_numpy()):
        assert np.flatnonzero(ci.TimeSeries(table, mask=form).mask).tolist() == [3]
    assert np.flatnonzero(ci.TimeSeries(VALUES, mask=pd.Series(STEP == 3, STEP + 500)).mask).tolist() == [3]
