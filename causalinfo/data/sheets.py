"""Finds the table in a text file or a spreadsheet. The rows keep the numbers that an editor shows."""

import csv
import gzip
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from causalinfo.data.cells import MISSING, decimal_mark, is_number, parse_column
from causalinfo.data.dates import spells_time
from causalinfo.data.errors import DataError

Row = Sequence[str]

_HEAD_ROWS = 300
_DELIMITERS = "\t;|, "  # the comma comes late because it also marks decimals
_UNIT = re.compile(r"|-|[(\[].*[)\]]|%|a\.u\.|[mµμunk]?(V|s|Hz)|sec|bpm|°C|mmHg|[mck]m|kg")


class Sheet(NamedTuple):
    """The cells below the header, under the header's names."""

    cells: pd.DataFrame
    decimal: str

    def parsed(self, as_text: Collection[str]) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The table with its numbers read and its empty rows dropped, and what the user should know."""
        empty = self.cells.isna().all(axis=1)
        cells = self.cells[~empty]
        columns = [
            column if name in as_text else parse_column(column, self.decimal)
            for name, column in cells.items()
        ]
        table = pd.concat(columns, axis=1).set_axis(cells.columns, axis=1)
        inner = int(empty.loc[cells.index.min() : cells.index.max()].sum()) if len(cells) else 0
        note = f"Skipped {inner} empty row{'s' * (inner != 1)}. To mark a missing sample, write NaN."
        return table, (note,) * bool(inner)


def read_text(path: Path, encoding: str, decimal: str | None) -> Sheet:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file:
        lines = [line.lstrip("# ").rstrip("\n ") for line in islice(file, _HEAD_ROWS)]
        delimiter = _delimiter(lines)
        head = [_split(line, delimiter) for line in lines]
        names, first = _find_header(head)
        decimal = decimal or decimal_mark(cell for row in head[first:] for cell in row)
        file.seek(0)
        for _ in range(first):
            file.readline()
        cells = pd.read_csv(
            file,
            sep=r"\s+" if delimiter == " " else delimiter,
            names=range(len(names) + 1),
            dtype=None if decimal == "." else object,
            na_values=[""],
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    cells.index = pd.RangeIndex(first + 1, first + 1 + len(cells))
    for row in cells.index[cells.pop(len(names)).notna()]:
        raise DataError(f"Row {row} has more than the {len(names)} columns of the header. Correct that row.")
    return Sheet(_named(cells, names), decimal)


def read_workbook(path: Path, sheet: str | None, decimal: str | None) -> Sheet:
    with pd.ExcelFile(path) as book:
        options = {"header": None, "dtype": object, "na_values": [""], "keep_default_na": False}
        heads = {
            name: _spelled(pd.read_excel(book, name, nrows=_HEAD_ROWS, **options))
            for name in book.sheet_names
        }
        filled = [name for name, head in heads.items() if sum(any(map(is_number, row)) for row in head) > 4]
        choices = [sheet] if sheet else filled or list(heads)
        if len(choices) > 1 or choices[0] not in heads:
            raise DataError(f"The workbook has the sheets {list(heads)}. Choose one with array=NAME.")
        names, first = _find_header(heads[choices[0]])
        cells = pd.read_excel(book, choices[0], **options).iloc[first:]
    typed = (cell.strip() for cell in cells.iloc[:_HEAD_ROWS].to_numpy().flat if isinstance(cell, str))
    cells.index += 1
    return Sheet(_named(cells, names + [""] * (cells.shape[1] - len(names))), decimal or decimal_mark(typed))


def _spelled(cells: pd.DataFrame) -> list[Row]:
    return [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in cells.to_numpy()]


def _split(line: str, delimiter: str) -> Row:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _delimiter(lines: Sequence[str]) -> str:
    last = [line for line in lines if line.strip()][-20:]
    splitting = (mark for mark in _DELIMITERS if 2 * sum(len(_split(x, mark)) > 1 for x in last) > len(last))
    return next(splitting, ",")


def _named(cells: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Margins go. A nameless first column is an index; any other is named by its position."""
    kept = [i for i, name in enumerate(names) if name or cells.iloc[:, i].notna().any()]
    labels = [names[i] or ("" if i == kept[0] else f"column {i + 1}") for i in kept]
    return cells.iloc[:, kept].set_axis(labels, axis=1)


def _is_value(cell: str) -> bool:
    return is_number(cell) or spells_time(cell)


def _find_header(head: Sequence[Row]) -> tuple[list[str], int]:
    """The columns' names, and the position of the first row of data."""
    filled = {i: row for i, row in enumerate(head) if any(row)}
    if len(filled) < 2:
        raise DataError("There are no rows of data. Check that the export finished.")
    body = list(filled.values())[len(filled) // 2 :]
    width = sorted(map(len, body))[len(body) // 2]
    columns = [
        [row[j] for row in body if j < len(row) and row[j].lower() not in MISSING] for j in range(width)
    ]
    used = [j for j, cells in enumerate(columns) if cells]
    valued = [j for j in used if 2 * sum(map(_is_value, columns[j])) > len(columns[j])]
    # R leaves the column of row names out of the header.
    rows = {i: [""] * (width - len(row) == 1) + [*row] for i, row in filled.items() if len(row) >= width - 1}
    wide = [i for i, row in rows.items() if sum(not row[j] for j in used) <= (len(used) > 2)]
    header = _header_row(rows, wide, valued)
    if header is None:
        first = next((i for i, row in filled.items() if len(row) >= width and _is_data(row, valued)), 0)
        _require_no_stray_header(filled, first, width)
        return [str(j) for j in range(width)], first
    below = (i for i, row in filled.items() if i > header and not _holds_units(row))
    return rows[header], next(below, len(head))


def _is_data(row: Row, valued: Sequence[int]) -> bool:
    return all(_is_value(row[j]) or row[j].lower() in MISSING for j in valued)


def _holds_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row)


def _header_row(rows: dict[int, list[str]], wide: Sequence[int], valued: Sequence[int]) -> int | None:
    """Of the wide rows above the first run of data, the last with the most names."""
    if not valued or not wide:
        return next(iter(wide), None)
    data = [_is_data(rows[i], valued) for i in wide]
    run = next((k for k in range(len(wide)) if all(data[k : k + 3])), len(wide))
    if run < len(wide) - 1 and _numbers_the_columns(rows[wide[run]], rows[wide[run + 1]]):
        return wide[run]
    named = {
        i: sum(not _is_value(rows[i][j]) for j in valued) for i in wide[:run] if not _has_fraction(rows[i])
    }
    candidates = [i for i in named if named[i] and not _is_data(rows[i], valued)]
    return max(candidates, key=lambda i: (not _holds_units(rows[i]), named[i], i), default=None)


def _has_fraction(row: Row) -> bool:
    return any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in row)


def _numbers_the_columns(row: Row, below: Row) -> bool:
    """The header that pandas writes for columns without names."""
    cells = [cell for cell in row if cell]
    counted = any(cells == [str(j + start) for j in range(len(cells))] for start in (0, 1))
    return counted and (not row[0] or _has_fraction(below))


def _require_no_stray_header(filled: dict[int, Row], first: int, width: int) -> None:
    """Rows above the data are skipped only if they are plainly no part of the table."""
    for i, row in filled.items():
        if i < first and sum(map(bool, row)) > 1 and (i == first - 1 or _has_fraction(row)):
            raise DataError(
                f"Row {i + 1}, {row[:4]}, is neither a header for the {width} columns below it nor a row of "
                "numbers. Correct it; decimal commas need semicolons between the columns."
            )
