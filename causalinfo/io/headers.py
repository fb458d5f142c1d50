"""Tells a table's header from the titles above it and the data below."""

import re
from collections.abc import Sequence

from causalinfo.data.errors import DataError
from causalinfo.io.cells import MISSING, is_number
from causalinfo.io.dates import spells_time

Row = Sequence[str]

_UNIT = re.compile(r"|-|[(\[].*[)\]]|%|a\.u\.|[mµμunk]?(V|s|Hz)|sec|bpm|°C|mmHg|[mck]m|kg")


def find_header(head: Sequence[Row]) -> tuple[list[str], int]:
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


def _is_value(cell: str) -> bool:
    return is_number(cell) or spells_time(cell)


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
    if run < len(wide) - 1 and _numbers_the_columns(rows[wide[run]], [rows[i] for i in wide[run + 1 :]]):
        return wide[run]
    named = {
        i: sum(not _is_value(rows[i][j]) for j in valued) for i in wide[:run] if not _has_fraction(rows[i])
    }
    candidates = [i for i in named if named[i] and not _is_data(rows[i], valued)]
    return max(candidates, key=lambda i: (not _holds_units(rows[i]), named[i], i), default=None)


def _has_fraction(row: Row) -> bool:
    return any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in row)


def _numbers_the_columns(row: Row, below: Sequence[Row]) -> bool:
    """The header that pandas writes for columns without names."""
    cells = [cell for cell in row if cell]
    counted = any(cells == [str(j + start) for j in range(len(cells))] for start in (0, 1))
    return counted and (not row[0] or _has_fraction(below[0]) or all(cells[-1] not in each for each in below))


def _require_no_stray_header(filled: dict[int, Row], first: int, width: int) -> None:
    """Rows above the data are skipped only if they are plainly no part of the table."""
    for i, row in filled.items():
        if i < first and sum(map(bool, row)) > 1 and (i == first - 1 or _has_fraction(row)):
            raise DataError(
                f"Row {i + 1}, {row[:4]}, is neither a header for the {width} columns below it nor a row of "
                "numbers. Correct it; decimal commas need semicolons between the columns."
            )
