"""What a user may state about a table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causalinfo.data.errors import DataError


class Options(NamedTuple):
    """The options of `read`, and a `mask` over the table's rows."""

    time: str | None = None
    trial: Sequence[str] | None = None
    series: Sequence[str] = ()
    ignore: Sequence[str] = ()
    header: int | None = None
    names: Sequence[str] = ()
    skip: str | int | None = None
    dims: Sequence[str] | None = None
    missing: Sequence[float | str] = ()
    sfreq: float | None = None
    kinds: str | Mapping[str, str] | None = None
    decimal: str | None = None
    date_format: str | None = None
    mask: Any = None

    @property
    def declared(self) -> Mapping[str, str]:
        """The columns whose kind is stated by name. They are channels, whatever they look like."""
        return self.kinds if isinstance(self.kinds, Mapping) else {}

    def keeps(self, rows: np.ndarray) -> np.ndarray:
        """Which of the rows, given by their numbers, lie outside the ranges to skip."""
        kept = np.ones(len(rows), dtype=bool)
        for span in () if self.skip is None else str(self.skip).split(","):
            ends = re.fullmatch(r"(\d+)-?(\d*)", span := span.strip())
            last = np.inf if not ends or span.endswith("-") else int(ends[2] or ends[1])
            if not ends or last < int(ends[1]):
                raise DataError(f"skip is {self.skip!r}. Give rows and ranges, such as '2,9-208,486-'.")
            kept &= (rows < int(ends[1])) | (rows > last)
        return kept
