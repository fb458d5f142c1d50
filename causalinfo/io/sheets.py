"""Finds the table in a text file or a spreadsheet. The rows keep the numbers that an editor shows."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.cells import ABSENT, decimal_mark, is_number
from causalinfo.io.headers import Row, find_header
from causalinfo.io.options import Options
from causalinfo.io.tables import from_table

_HEAD_ROWS = 300
_DELIMITERS = "\t;|, "  # the comma comes late because it also marks decimals


def read_text(text: str, options: Options) -> Recording:
    lines = np.array(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), dtype=object)
    numbers = np.arange(1, len(lines) + 1)
    kept = options.keeps(numbers) & [bool(line.replace('""', "").strip(_DELIMITERS)) for line in lines]
    lines, numbers = lines[kept], numbers[kept]
    top = [line.lstrip("# ").rstrip(" ") for line in lines[:_HEAD_ROWS]]
    delimiter = _delimiter(top)
    head = {int(number): _split(line, delimiter) for number, line in zip(numbers, top, strict=False)}
    names, first = find_header(head, options.header, spaced=delimiter == " ")
    decimal = options.decimal or decimal_mark(cell for i, row in head.items() if i >= first for cell in row)
    lines, numbers = lines[numbers >= first], numbers[numbers >= first]
    widths = (len(line.split()) if delimiter == " " else line.count(delimiter) + 1 for line in lines)
    cells = pd.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        sep=r"\s+" if delimiter == " " else delimiter,
        names=range(max([len(names), *widths])),
        decimal=decimal,
        na_values=ABSENT,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    cells = _without_notes(cells.set_axis(numbers[: len(cells)]))  # a quoted cell may hold several lines
    for row in cells.index[cells.iloc[:, len(names) :].notna().any(axis=1)]:
        raise DataError(
            f"Row {row} has more than the {len(names)} columns of the header. Correct that row, or, if the "
            f"table ends above it, state skip='{row}-'."
        )
    return _recording(cells.iloc[:, : len(names)].set_axis(names, axis=1), options._replace(decimal=decimal))


def read_workbook(path: Path, sheet: str | None, options: Options) -> Recording:
    with pd.ExcelFile(path) as book:
        every = book.sheet_names
        wanted = [sheet] if sheet in every else every
        sheets = pd.read_excel(book, wanted, header=None, dtype=object, na_values=[""], keep_default_na=False)
    filled = [name for name, cells in sheets.items() if _has_numbers(cells)] or wanted
    if len(filled) > 1 or sheet not in (None, *every):
        raise DataError(f"The workbook has the sheets {every}. Choose one with array=NAME.")
    cells = sheets[filled[0]].dropna(how="all")
    cells.index += 1
    cells = cells[options.keeps(cells.index.to_numpy())]
    names, first = find_header(_spelled(cells), options.header)
    return _recording(_without_notes(cells.loc[first:]).set_axis(names, axis=1), options)


def _recording(cells: pd.DataFrame, options: Options) -> Recording:
    recording = from_table(cells, options)
    skipped = int(cells.index[-1] - cells.index[0]) + 1 - len(cells)
    if not skipped or recording.sfreq:  # times tell whether an empty row was a sample
        return recording
    note = f"Skipped {skipped} empty row{'s' * (skipped != 1)}. To mark a missing sample, write NaN."
    return recording._replace(notes=(note, *recording.notes))


def _without_notes(cells: pd.DataFrame) -> pd.DataFrame:
    """Notes at the end are dropped. One that stands apart between rows of values is the title of another table."""
    while len(cells) > 1 and _is_note(cells.iloc[-1]):
        cells = cells.iloc[:-1]
    apart = cells.iloc[1:][np.diff(cells.index) > 1]
    for row, cell in apart[apart.count(axis=1) == 1].iterrows():
        if _is_note(cell):
            raise DataError(
                f"Another table seems to begin in row {row}, under {cell.dropna().iloc[0].strip()!r}. Read the "
                f"first with skip='{row}-', or skip the rows above to read a later one."
            )
    return cells


def _is_note(row: pd.Series) -> bool:
    """A line of several words, such as the source, alone in a row that has room for values."""
    filled = row.dropna()
    return len(filled) == 1 < len(row) and bool(re.search(r"[^\W\d]{4}.*\s\S", str(filled.iloc[0])))


def _has_numbers(cells: pd.DataFrame) -> bool:
    return sum(any(map(is_number, row)) for row in _spelled(cells).values()) > 4


def _spelled(cells: pd.DataFrame) -> dict[int, Row]:
    rows = zip(cells.index, cells.iloc[:_HEAD_ROWS].to_numpy(), strict=False)
    return {number: ["" if pd.isna(cell) else str(cell).strip() for cell in row] for number, row in rows}


def _split(line: str, delimiter: str) -> Row:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _delimiter(lines: Sequence[str]) -> str:
    last = lines[-20:]
    splitting = (mark for mark in _DELIMITERS if 2 * sum(len(_split(x, mark)) > 1 for x in last) > len(last))
    return next(splitting, ",")
