"""Results as plain JSON and as tables."""

import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.results.base import Result

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, xr.DataArray):
        coords = {str(name): plain(coord.values) for name, coord in value.coords.items()}
        return {"dims": list(value.dims), "coords": coords, "data": plain(value.values)}
    if isinstance(value, pd.DataFrame):
        return plain(value.reset_index().to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index()
    frame.map(_as_text).rename(columns=_as_text).to_csv(path, index=False)


def _as_text(cell: Any) -> Any:
    """A leading apostrophe is how spreadsheets mark text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
