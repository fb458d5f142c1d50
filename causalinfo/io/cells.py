"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence
from numbers import Number

import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.io.dates import looks_like_time, sample

ABSENT = ("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "null", "NULL")
NO_NUMBER = re.compile(
    r"[-–—.:*?]*|: [a-z]+|none", re.IGNORECASE
)  # a gap among numbers, but a label among labels

_SIGN = re.compile(r"\s*([$€£¥₹₩%])\s*")
_FLAG = re.compile(r"(?<=\d) [bdeiprsu]{1,3}$")  # as Eurostat marks a break, an estimate and so on
_GROUPING = {".": ", \u00a0\u202f'’", ",": ". \u00a0\u202f'’"}
_NUMBER = {
    decimal: re.compile(
        rf"[-+−]?((\d+|[1-9]\d?\d?([{marks}]\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+|inf(inity)?)(e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, marks in _GROUPING.items()
}
_MEASUREMENT = re.compile(r"\D{0,2}[$€£¥<>(-]\s?\d[\d.,\s]*\D{0,4}|\d[\d.,\s]*\D{0,4}|\w{3} -?\d+[.,][\d.,]+")


def _bare(cell: str) -> str:
    """Without a currency sign, percent sign or flag, and with a minus for an accountant's brackets."""
    cell = _FLAG.sub("", _SIGN.sub("", cell))
    return f"-{cell[1:-1]}" if cell.startswith("(") and cell.endswith(")") else cell


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_bare(cell)) for pattern in _NUMBER.values())


def decimal_mark(cells: Iterable[object]) -> str:
    """The mark that the cells prove, as 0,5 and 1.234,5 do and 1,234 does not."""
    numbers = [_bare(cell.strip()) for cell in cells if isinstance(cell, str) and is_number(cell.strip())]
    points, commas = (sum(not _NUMBER[other].fullmatch(cell) for cell in numbers) for other in ",.")
    if not points and not commas and (cell := next((cell for cell in numbers if "," in cell), None)):
        raise DataError(
            f"The comma in {cell!r} may mark decimals or thousands. State decimal=',' or decimal='.'."
        )
    return "," if commas > points else "."


def parse_column(column: pd.Series, decimal: str, missing: Sequence[float | str] = ()) -> pd.Series:
    """Numbers where the column holds them, and text where it holds times or labels. Mixtures are refused."""
    cells = column.dropna().astype(object)
    if pd.api.types.infer_dtype(cells) == "boolean":
        return cells.astype(float).reindex(column.index)
    text = cells.map(str).astype(object).str.strip()
    text = text[~text.isin([*ABSENT, *missing])]
    if not _holds_numbers(text):
        return text.reindex(column.index)
    stored = cells[text.index].map(lambda cell: isinstance(cell, Number)).astype(bool)
    typed = text[~stored & ~text.str.fullmatch(NO_NUMBER).astype(bool)]
    bare, signs = typed.map(_bare).astype(object), typed.str.extract(_SIGN)[0].fillna("")
    odd = ~bare.str.fullmatch(_NUMBER[decimal]).astype(bool) | (signs != next(iter(signs.mode()), ""))
    for row, cell in typed[odd].items():
        notes = (
            f" If the table ends above that row, state skip='{row}-'." if 2 * row > column.index[-1] else ""
        )
        raise DataError(
            f"Column {column.name!r} holds {cell!r} in row {row}, which is not a number like the others. "
            f"Correct that cell, state missing={cell!r}, leave the column out with ignore={column.name!r}, "
            f"or declare its kind as 'symbol'.{notes}"
        )
    numbers = bare.str.translate(str.maketrans(decimal + "−", ".-", _GROUPING[decimal])).astype(float)
    return numbers.reindex(column.index).fillna(cells[stored.index[stored]].astype(float))


def _holds_numbers(text: pd.Series) -> bool:
    """Measurements such as 3.5 kg count, so that they are refused and do not pass for labels."""
    cells = [cell for cell in sample(text, 1000) if not NO_NUMBER.fullmatch(cell)]
    if not cells:  # one mark throughout, as in a year without figures
        return bool(text.str[:1].nunique() < 2)
    measured = [cell for cell in cells if _MEASUREMENT.fullmatch(cell) and not looks_like_time(cell)]
    n_numbers = sum(map(is_number, cells))
    return 2 * n_numbers >= len(cells) or (len(set(measured)) > 10 and 2 * len(measured) > len(cells))
