"""Tells a table's header from the titles above it and the data below."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile

from causalinfo.data.errors import DataError
from causalinfo.io.cells import ABSENT, NO_NUMBER, is_number
from causalinfo.io.dates import looks_like_time
from causalinfo.io.timing import TIME, calendar_part

Row = Sequence[str]

_UNIT = re.compile(r"|-|[(\[].*[)\]]|%|a\.u\.|[mµμunk]?(V|s|Hz|m|g|Pa|W)|sec|bpm|°.|mmHg|cm|\w{1,3}/\w{1,3}")


def find_header(head: Mapping[int, Row], stated: int | None, spaced: bool = False) -> tuple[list[str], int]:
    """The columns' names, and the number of the first row of data. `head` holds the top rows by their numbers."""
    filled = {i: row for i, row in head.items() if any(row)}
    if len(filled) < 2:
        raise DataError("There are no rows of data. Check that the export finished.")
    body = list(filled.values())[len(filled) // 2 :]
    width = sorted(map(len, body))[len(body) // 2]
    found = [Counter(filter(None, (_type(row[j]) for row in body if j < len(row)))) for j in range(width)]
    types = {j: each.most_common(1)[0][0] for j, each in enumerate(found) if each}
    rows = _aligned(filled, body, width)
    if stated and stated not in rows:
        raise DataError(
            f"Row {stated} does not name the table's {width} columns. State another with header=ROW."
        )
    block = _header_rows(rows, types) if stated is None else [stated] if stated else []
    first = next((i for i, row in filled.items() if len(row) >= width and _is_data(row, types)), 0)
    if spaced and stated is None and block and sum(block[-1] < i < first for i in filled) > 2:
        block = []  # a line of the comments above, which has that many words by chance
    if not block:
        if stated != 0:
            _require_no_stray_header(filled, first, width)
        return [str(j) for j in range(width)], first
    # A line of prose, or of a key and its value, may have as many cells as the table by chance.
    timed = any(_names_a_time(rows[i]) for i in block)
    by_chance = not timed and (spaced or list(types.values()) == ["number", "number"])
    top = max(block, key=lambda i: (*_merit(rows[i], types), i if by_chance else -i))
    valued = [j for j in types if types[j] != "word"]
    below = (i for i, row in filled.items() if i > block[-1] and _has_values(row, valued))
    return joined_names([rows[i] for i in block if i >= top]), next(below, max(head) + 1)


def joined_names(rows: Sequence[Row]) -> list[str]:
    """The first row's names. One that repeats is joined with the name below it, as in 'Close AAA'."""
    names, below = rows[0], dict(enumerate(rows[1] if len(rows) > 1 else ()))
    counts = Counter(names)
    return [
        f"{name} {below.get(j, '')}".strip() if counts[name] > 1 else name for j, name in enumerate(names)
    ]


def _aligned(filled: dict[int, Row], body: Sequence[Row], width: int) -> dict[int, Row]:
    """The rows that span the table. A header is one cell short if rows end in a separator, or have R's names."""
    short = {i: row for i, row in filled.items() if len(row) == width - 1}
    if not any(row[-1] for row in body):
        filled = filled | {i: [*row, ""] for i, row in short.items()}
    elif len({row[0] for row in body}) == len(body):
        filled = filled | {i: ["", *row] for i, row in short.items()}
    return {i: row for i, row in filled.items() if len(row) >= width}


def _type(cell: str) -> str:
    if cell in ABSENT or NO_NUMBER.fullmatch(cell):
        return ""
    return "number" if is_number(cell) else "time" if looks_like_time(cell) else "word"


def _is_value(cell: str, kind: str) -> bool:
    """Faulty values count, so that their rows are refused later and never pass for a header."""
    return is_number(cell) or _type(cell) == kind == "time" or bool(re.match(r"\W*\d+[.,]\d", cell))


def _is_data(row: Row, types: dict[int, str]) -> bool:
    return all(_type(row[j]) in ("", "number", kind) for j, kind in types.items() if kind != "word")


def _has_values(row: Row, valued: Sequence[int]) -> bool:
    """A row of units has none, and nor has the row in which pandas names its index."""
    return not valued or any(row[j] in ABSENT[1:] or re.search(r"\d", row[j]) for j in valued if j < len(row))


def _header_rows(rows: dict[int, Row], types: dict[int, str]) -> list[int]:
    """The adjacent rows of names that stand last above the data."""
    full = [i for i, row in rows.items() if sum(not row[j] for j in types) <= (len(types) > 2)]
    numeric = [j for j in types if types[j] == "number"]
    if set(types.values()) <= {"word"}:
        return full[:1]
    order = [i for i, row in rows.items() if i in full or any(is_number(row[j]) for j in numeric)]
    data = [_is_data(rows[i], types) for i in order]
    run = next((k for k in range(len(order)) if all(data[k : k + 3])), len(order))
    if run < len(order) - 1 and _numbers_the_columns(rows[order[run]], [rows[i] for i in order[run + 1 :]]):
        return [order[run]]
    above = [i for i, is_data in zip(order[:run], data, strict=False) if i in full and not is_data]
    wordy = [i for i, row in rows.items() if not any(_is_value(row[j], kind) for j, kind in types.items())]
    if not (named := [i for i in above if i in wordy]):
        return [i for i in above if not _has_fraction(rows[i])][:1]
    return [i for i in takewhile(wordy.__contains__, range(named[-1], -1, -1)) if i in full][::-1]


def _merit(row: Row, types: dict[int, str]) -> tuple[bool, ...]:
    """How much a row looks like names, and not like the titles of groups or like units."""
    cells = [row[j] for j in types]
    are_units = all(map(_UNIT.fullmatch, cells))
    distinct = len(set(cells)) == len(cells) or types.get(0) == "time"  # there, pandas writes levels of names
    return all(cells[1:]), not are_units, _names_a_time(cells), distinct


def _names_a_time(row: Row) -> bool:
    return any(TIME.fullmatch(cell) or calendar_part(cell) == "year" for cell in row)


def _has_fraction(row: Row) -> bool:
    return any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in row)


def _numbers_the_columns(row: Row, below: Sequence[Row]) -> bool:
    """A header of years, or the one that pandas writes for columns without names."""
    numbers = [int(cell) for cell in row if cell.isdecimal()]
    steps = {second - first for first, second in pairwise(numbers)}
    if len(numbers) > 3 and 1700 < min(numbers) < max(numbers) < 2100 and steps <= {1, 2, 5, 10, -1}:
        return True
    cells = [cell for cell in row if cell]
    counted = any(cells == [str(j + start) for j in range(len(cells))] for start in (0, 1))
    return counted and (not row[0] or _has_fraction(below[0]) or all(cells[-1] not in each for each in below))


def _require_no_stray_header(filled: dict[int, Row], first: int, width: int) -> None:
    """Rows above the data are skipped only if they are plainly no part of the table."""
    for i, row in filled.items():
        if i < first and sum(map(bool, row)) > max(width // 4, 1) and (i == first - 1 or _has_fraction(row)):
            raise DataError(
                f"Row {i}, {row[:4]}, is neither a header for the {width} columns below it nor a row of "
                "numbers. Correct it (decimal commas need semicolons between the columns), or skip it with header=0."
            )
