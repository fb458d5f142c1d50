"""Finds the table in a text file or a spreadsheet. The rows keep the numbers that an editor shows."""

import csv
import gzip
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.data.kinds import Kind
from causalinfo.data.recording import Recording
from causalinfo.io.cells import MISSING, decimal_mark, is_number, parse_column
from causalinfo.io.headers import Row, find_header
from causalinfo.io.tables import Labels, from_table, require_columns

_HEAD_ROWS = 300
_DELIMITERS = "\t;|, "  # the comma comes late because it also marks decimals


class Sheet(NamedTuple):
    """A file's table: the cells below the header, under the header's names."""

    cells: pd.DataFrame
    decimal: str = "."
    sfreq: float | None = None

    def arranged(self, dims: Sequence[str] | None) -> "Sheet":
        """With a row for each channel, a first column of text holds the names, and the header goes."""
        if dims is None or list(dims) == ["time", "channel"]:
            return self
        if list(dims) != ["channel", "time"]:
            raise DataError(f"A table has the axes 'time' and 'channel', and not {list(dims)}.")
        rows = self.cells.reset_index(drop=True)
        if rows.columns[0] == "" or not is_number(str(rows.iloc[0, 0])):
            rows = rows.iloc[:, 1:].set_axis(rows.iloc[:, 0])
        return self._replace(cells=rows.T.rename(columns=str).reset_index(drop=True))

    def without(self, names: Sequence[str]) -> "Sheet":
        require_columns(self.cells.columns, names)
        return self._replace(cells=self.cells.drop(columns=names))

    def recording(
        self,
        kinds: Kind | Mapping[str, Kind] | None,
        time: str | None,
        trial: Labels,
        date_format: str | None,
    ) -> Recording:
        table = self.cells.copy(deep=False)
        for position, (name, column) in enumerate(list(table.items())):
            if column.dtype.kind not in "biuf" and name not in _labels(kinds, trial):
                table.isetitem(position, parse_column(column, self.decimal))
        recording = from_table(table, time=time, trial=trial, date_format=date_format, from_file=True)
        skipped = int(table.index[-1] - table.index[0]) + 1 - len(table)
        # Times, where there are any, tell whether an empty row was a sample.
        note = f"Skipped {skipped} empty row{'s' * (skipped != 1)}. To mark a missing sample, write NaN."
        notes = (note,) * bool(skipped and not recording.sfreq)
        return recording._replace(sfreq=self.sfreq or recording.sfreq, notes=notes + recording.notes)


def _labels(kinds: Kind | Mapping[str, Kind] | None, trial: Labels) -> list[str]:
    """The columns in which numbers and text may mix."""
    symbols = [name for name in kinds if kinds[name] == "symbol"] if isinstance(kinds, Mapping) else []
    return symbols + ([trial] if isinstance(trial, str) else list(trial or ()))


def read_text(path: Path, encoding: str, decimal: str | None) -> Sheet:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file:
        lines = [line.lstrip("# ").rstrip("\n ") for line in islice(file, _HEAD_ROWS)]
        delimiter = _delimiter(lines)
        head = [_split(line, delimiter) for line in lines]
        names, first = find_header(head)
        decimal = decimal or decimal_mark(cell for row in head[first:] for cell in row)
        cells = _body(_from_line(file, first), len(names) + 1, delimiter, decimal)
        cells.index = pd.RangeIndex(first + 1, first + 1 + len(cells))
        if cells.isna().all(axis=1).any():  # a row of NaN is a sample, and an empty row is none
            rows = csv.reader(_from_line(file, first), delimiter=delimiter)
            cells = cells.loc[[number for number, row in enumerate(rows, first + 1) if "".join(row).strip()]]
    for row in cells.index[cells.pop(len(names)).notna()]:
        raise DataError(f"Row {row} has more than the {len(names)} columns of the header. Correct that row.")
    return Sheet(_named(cells, names), decimal)


def _from_line(file: IO[str], position: int) -> IO[str]:
    file.seek(0)
    for _ in range(position):
        file.readline()
    return file


def _body(file: IO[str], width: int, delimiter: str, decimal: str) -> pd.DataFrame:
    return pd.read_csv(
        file,
        sep=r"\s+" if delimiter == " " else delimiter,
        names=range(width),
        decimal=decimal,
        na_values=["NaN", *MISSING, *map(str.upper, MISSING)],
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )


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
        names, first = find_header(heads[choices[0]])
        cells = pd.read_excel(book, choices[0], **options).iloc[first:].dropna(how="all")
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
