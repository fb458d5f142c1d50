import gzip

import numpy as np
import pandas as pd
import pytest

import causalinfo as ci

VALUES = (ci.simulate.PAIR.sample(40, rng=0) * [1, 3000]).round(2)
TABLE = pd.DataFrame(VALUES, columns=["x", "y"])
CLEAN = TABLE.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()
GROUPED = TABLE.map("{:,.2f}".format)


def lines(*parts):
    return "\n".join(parts)


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
        return ci.read(tmp_path / "table.csv", **options)

    return read_text


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": TABLE.to_string(index=False),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "thousands commas": GROUPED.to_csv(index=False),
    "thousands points": GROUPED.to_csv(index=False, sep=";").translate(str.maketrans(",.", ".,")),
    "typographic minus": CLEAN.replace("-", "−"),
    "title": lines("Session 3,", ",", CLEAN),
    "footnotes": lines(CLEAN, "Source: our own", "Last updated 2024-06-28,"),
    "metadata": lines("Subject,Anna", "Rate,250", '"unbalanced', CLEAN),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "units": lines(HEADER, "mV,(mmHg)", *ROWS),
    "empty rows": lines(HEADER, *ROWS[:5], "", ",", "  ", *ROWS[5:], ",", ""),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quoted empty row": lines(HEADER, *ROWS[:5], '"",""', *ROWS[5:]),
    "separators after the values only": lines(HEADER, *(f"{row}," for row in ROWS)),
    "remark of several lines": TABLE.assign(remark=pd.Series({3: "blink\n\nand cough"})).to_csv(index=False),
    "pandas index": TABLE.to_csv(),
    "R row names": lines(HEADER, *(f'"{i}",{row}' for i, row in enumerate(ROWS, 1))),
    "remarks": TABLE.assign(state="checked", spare=None, remark=pd.Series({3: "blink", 9: "cough"})).to_csv(
        index=False
    ),
    "row names": TABLE.rename("row {}".format).to_csv(),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_untidy_tables_equal_the_clean_one(read, text):
    series = read(text)
    assert series.names == ("x", "y")
    np.testing.assert_array_equal(series.values, VALUES)


@pytest.mark.parametrize("text", [lines(*ROWS), lines("0,1", *ROWS), lines("My data", *ROWS)])
def test_a_table_without_names_keeps_every_row(read, text):
    np.testing.assert_array_equal(read(text).values, VALUES)


def test_a_first_row_of_bits_is_not_taken_for_a_header(read):
    assert read("0,1\n1,1\n0,0\n1,0\n0,1\n").values.shape == (5, 2)
    assert read("0,1,2\n1,1,0\n0,0,1\n1,0,0\n0,1,1\n").values.shape == (4, 3)


def test_channels_may_be_named_by_numbers(read):
    series = read(TABLE.set_axis([17, 4], axis=1).to_csv(index_label="time"))
    assert series.names == ("17", "4")
    np.testing.assert_array_equal(series.values, VALUES)


@pytest.mark.parametrize("cell", ["", "NaN", "NA", "n/a", "#N/A"])
def test_missing_cells_keep_their_place(read, cell):
    series = read(lines(HEADER, f"{cell},1.5", *ROWS[1:9], "NaN,NaN", *ROWS[10:]))
    assert np.flatnonzero(series.mask).tolist() == [0, 9]
    assert series.kinds == ("continuous", "continuous")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (lines(HEADER, "about 1.5,2.5", *ROWS), "'x' holds 'about 1.5' in row 2"),
        (lines(HEADER, "1.5,2.5", "0.5-,1.25-", *ROWS), "'x' holds '0.5-' in row 3"),
        (lines(CLEAN + "Total,17.5"), "'Total' in row 42"),
        (lines(HEADER, *ROWS, HEADER, *ROWS), "'x' in row 42"),
        (lines(HEADER, *ROWS[:3], "1,5,2.5", *ROWS[3:]), "Row 5 has more than the 2 columns"),
        (CLEAN.replace(".", ","), "decimal commas need semicolons"),
        (lines(HEADER, *(f"{row} kg" for row in ROWS)), "'y' holds .*kg' in row 2"),
        ("x\ty\n1,234\t5\n7\t2,100\n3\t4\n", "decimal=','"),
        (lines("x,x", *ROWS), "Several columns are named 'x'"),
    ],
)
def test_faulty_tables_are_refused_with_the_cause(read, text, message):
    with pytest.raises(ci.DataError, match=f"table.csv: .*{message}"):
        read(text)


def test_the_remedies_that_messages_give_work(read):
    assert read("x\ty\n1,234\t5\n7\t2,100\n3\t4\n", decimal=".").values[0, 0] == 1234
    stages = TABLE.assign(stage=[1, 2, 2, "REM"] * 10).to_csv(index=False)
    assert read(stages, ignore="stage").names == ("x", "y")
    assert read(lines("x,x", *ROWS), names="left").names == ("left", "x")
    assert read(stages, kinds={"stage": "symbol"}).labels[2] == ("1", "2", "REM")


def test_a_row_for_each_channel_must_be_stated(read):
    for text, names in (
        (TABLE.T.to_csv(), ("x", "y")),
        (TABLE.T.to_csv(index=False, header=False), ("0", "1")),
    ):
        with pytest.raises(ci.DataError, match="looks transposed"):
            read(text)
        series = read(text, dims="channel,time")
        assert series.names == names
        np.testing.assert_array_equal(series.values, VALUES)


def test_a_column_that_counts_is_a_time_but_a_sawtooth_or_a_trend_is_a_channel(read):
    step = np.arange(40)
    table = TABLE.assign(Zeit=(step / 3).round(1), phase=step % 10, trend=step + 0.05 * TABLE["x"])
    series = read(table.to_csv(index=False))
    assert (series.names, series.sfreq) == (("x", "y", "phase", "trend"), 3)


def test_points_group_thousands_where_commas_mark_decimals(read):
    assert read("x;y\n0,5;1.234\n1,5;987\n0,25;12.000\n").values[:, 1].tolist() == [1234, 987, 12000]


def test_text_columns_are_symbols(read):
    series = read("weather,mood\nsun,up\nrain,down\nsun,down\nfog,up\n")
    assert series.labels == (("sun", "rain", "fog"), ("up", "down"))


def test_another_encoding_must_be_stated(tmp_path):
    (path := tmp_path / "table.csv").write_text(CLEAN.replace("x", "température"), encoding="cp1252")
    with pytest.raises(ci.DataError, match="encoding="):
        ci.read(path)
    assert ci.read(path, encoding="cp1252").names == ("température", "y")


def test_compressed_text(tmp_path):
    (path := tmp_path / "table.TSV.gz").write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode()))
    np.testing.assert_array_equal(ci.read(path).values, VALUES)


def test_the_table_is_found_in_a_workbook(tmp_path):
    dated = TABLE.assign(when=pd.date_range("2024-01-01", periods=40, freq="500ms"))
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["Recorded in May"]}).to_excel(book, sheet_name="notes")
        dated.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1)
        book.sheets["data"]["B1"] = "A title"
    series = ci.read(path)
    assert (series.names, series.sfreq) == (("x", "y"), 2)
    np.testing.assert_array_equal(series.values, VALUES)


def test_rows_of_a_sheet_are_skipped_by_their_numbers(tmp_path):
    totals = pd.DataFrame({"x": ["Total"], "y": [17.5]})
    pd.concat([TABLE, totals]).to_excel(path := tmp_path / "book.xlsx", index=False, startrow=2)
    with pytest.raises(ci.DataError, match="skip='44-'"):
        ci.read(path)
    np.testing.assert_array_equal(ci.read(path, header=3, skip="44-").values, VALUES)


def test_one_of_several_sheets_must_be_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="rest")
        (-TABLE).to_excel(book, sheet_name="task")
    with pytest.raises(ci.DataError, match=r"\['rest', 'task'\].*array="):
        ci.read(path)
    np.testing.assert_array_equal(ci.read(path, array="task").values, -VALUES)
