"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from causalinfo.data.errors import DataError
from causalinfo.io.dates import spells_time

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", ".", "-", "--", "?"})

_SPACES = " \u00a0\u202f'’"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    decimal: re.compile(
        rf"[-+−]?((\d+|[1-9]\d?\d?([{marks}]\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+|inf(inity)?)(e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, marks in _GROUPING.items()
}
_DRESSED_NUMBER = re.compile(r"\W{0,3}\d[\d.,\s]*\D{0,4}")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that the cells prove, as 0,5 and 1.234,5 do and 1,234 does not."""
    numbers = [cell for cell in cells if is_number(cell)]
    points, commas = (sum(not _NUMBER[other].fullmatch(cell) for cell in numbers) for other in ",.")
    if points or commas:
        return "," if commas > points else "."
    for cell in (cell for cell in numbers if "," in cell):
        raise DataError(
            f"The comma in {cell!r} may mark decimals or thousands. State decimal=',' or decimal='.'."
        )
    return "."


def parse_column(column: pd.Series, decimal: str) -> pd.Series:
    """Numbers where the column holds them, and text where it holds times or labels. Mixtures are refused."""
    stored = column.map(lambda cell: isinstance(cell, int | float)).astype(bool)
    text = column[~stored].map(str).astype(object).str.strip()
    text = text[~text.str.lower().isin(MISSING)]
    numeric = text.str.fullmatch(_NUMBER[decimal]).astype(bool)
    n_numbers = numeric.sum() + column[stored].count()
    if not numeric.all() and n_numbers < (~numeric).sum() and not _are_measurements(text):
        return pd.concat([text, column[stored].dropna().map(str)]).reindex(column.index).rename(column.name)
    for row, cell in text[~numeric].items():
        raise DataError(
            f"Column {column.name!r} holds {cell!r} in row {row}, which is not a number. Correct or empty "
            f"that cell, leave the column out with ignore={column.name!r}, or declare its kind as 'symbol'."
        )
    plain = text.str.translate(str.maketrans(decimal + "−", ".-", _GROUPING[decimal]))
    return pd.concat([plain.astype(float), column[stored].astype(float)]).reindex(column.index)


def _are_measurements(text: pd.Series) -> bool:
    """Such as 12% or $3.50, which would otherwise pass for labels."""
    labels = text.unique()
    dressed = [bool(_DRESSED_NUMBER.fullmatch(cell)) and not spells_time(cell) for cell in labels[:100]]
    return len(labels) > 10 and bool(np.mean(dressed) > 0.5)
