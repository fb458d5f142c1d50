"""Finds the table in a text file or a spreadsheet. The rows keep the numbers that an editor shows."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.cells import ABSENT, decimal_mark, is_number
from causalinfo.io.headers import Row, find_header
from causalinfo.io.options import Options
from causalinfo.io.tables import from_table

_HEAD_ROWS = 300
_DELIMITERS = "\t;|, "  # the comma comes late because it also marks decimals


def read_text(file: IO[str], header: int | None, options: Options) -> Recording:
    lines = [line.lstrip("# ").rstrip("\n ") for line in islice(file, _HEAD_ROWS)]
    delimiter = _delimiter(lines)
    head = [_split(line, delimiter) for line in lines]
    names, first = find_header(head, header, spaced=delimiter == " ")
    decimal = options.decimal or decimal_mark(cell for row in head[first:] for cell in row)
    cells = pd.read_csv(
        _from_line(file, first),
        sep=r"\s+" if delimiter == " " else delimiter,
        names=range(len(names) + 1),
        decimal=decimal,
        na_values=ABSENT,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    cells.index = pd.RangeIndex(first + 1, first + 1 + len(cells))
    if cells.isna().all(axis=1).any():  # a row of NaN is a sample, and an empty row is none
        rows = csv.reader(_from_line(file, first), delimiter=delimiter)
        cells = cells.loc[[number for number, row in enumerate(rows, first + 1) if "".join(row).strip()]]
    for row in cells.index[cells.pop(len(names)).notna()]:
        raise DataError(f"Row {row} has more than the {len(names)} columns of the header. Correct that row.")
    return _recording(cells.set_axis(names, axis=1), options._replace(decimal=decimal))


def read_workbook(path: Path, sheet: str | None, header: int | None, options: Options) -> Recording:
    with pd.ExcelFile(path) as book:
        as_typed = {"header": None, "dtype": object, "na_values": [""], "keep_default_na": False}
        heads = {
            name: _spelled(pd.read_excel(book, name, nrows=_HEAD_ROWS, **as_typed))
            for name in book.sheet_names
        }
        filled = [name for name, head in heads.items() if sum(any(map(is_number, row)) for row in head) > 4]
        choices = [sheet] if sheet else filled or list(heads)
        if len(choices) > 1 or choices[0] not in heads:
            raise DataError(f"The workbook has the sheets {list(heads)}. Choose one with array=NAME.")
        names, first = find_header(heads[choices[0]], header)
        cells = pd.read_excel(book, choices[0], **as_typed).iloc[first:].dropna(how="all")
    cells.index += 1
    return _recording(cells.set_axis(names + [""] * (cells.shape[1] - len(names)), axis=1), options)


def _recording(cells: pd.DataFrame, options: Options) -> Recording:
    while len(cells) > 1 and _is_footnote(cells.iloc[-1]):
        cells = cells.iloc[:-1]
    recording = from_table(cells, options)
    skipped = int(cells.index[-1] - cells.index[0]) + 1 - len(cells)
    if not skipped or recording.sfreq:  # times tell whether an empty row was a sample
        return recording
    note = f"Skipped {skipped} empty row{'s' * (skipped != 1)}. To mark a missing sample, write NaN."
    return recording._replace(notes=(note, *recording.notes))


def _is_footnote(row: pd.Series) -> bool:
    """A line of several words, such as the source, alone in a row that has room for values."""
    filled = row.dropna()
    return len(filled) == 1 < len(row) and bool(re.search(r"[^\W\d]{4}.*\s\S", str(filled.iloc[0])))


def _from_line(file: IO[str], position: int) -> IO[str]:
    file.seek(0)
    for _ in range(position):
        file.readline()
    return file


def _spelled(cells: pd.DataFrame) -> list[Row]:
    return [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in cells.to_numpy()]


def _split(line: str, delimiter: str) -> Row:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _delimiter(lines: Sequence[str]) -> str:
    last = [line for line in lines if line.strip()][-20:]
    splitting = (mark for mark in _DELIMITERS if 2 * sum(len(_split(x, mark)) > 1 for x in last) > len(last))
    return next(splitting, ",")
