"""A channel's kind, and its values as floats."""

from numbers import Number
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from scipy.special import pdtrc

from causalinfo.data.errors import DataError

Kind = Literal["continuous", "count", "symbol"]

_LARGEST_TYPICAL_COUNT = 10
_MOST_CODES = 22


class Channel(NamedTuple):
    values: np.ndarray  # float64; NaN where missing; a symbol is its position in `labels`
    kind: Kind
    labels: tuple[Any, ...] = ()


def encode(column: np.ndarray, name: str, kind: Kind | None) -> Channel:
    """Without a stated `kind`, it comes from the values and never from the dtype."""
    if kind is not None and kind not in get_args(Kind):
        raise ValueError(f"Channel {name!r} was given the kind {kind!r}. The kinds are {get_args(Kind)}.")
    if column.dtype.kind in "cmM":
        raise DataError(f"Channel {name!r} holds {column.dtype} values. Give real numbers or labels.")
    if column.dtype.kind in "biuf":
        return _numeric(np.ma.filled(column.astype(float, copy=False), np.nan), name, kind)
    return _objects(column, name, kind)


def _objects(column: np.ndarray, name: str, kind: Kind | None) -> Channel:
    import pandas as pd

    codes, labels = pd.factorize(np.ma.getdata(column))
    missing = (codes < 0) | np.ma.getmaskarray(column)
    if all(isinstance(label, Number | np.bool_) for label in labels):
        return _numeric(np.where(missing, np.nan, np.append(labels, 0).astype(float)[codes]), name, kind)
    for label in (label for label in labels if hasattr(label, "data") and not np.isscalar(label)):
        raise DataError(
            f"Channel {name!r} holds {type(label).__name__} objects. Give real numbers or labels."
        )
    if kind != "symbol":
        from causalinfo.io.cells import decimal_mark, parse_column

        cells = pd.Series(np.ma.getdata(column), dtype=object, name=name).mask(missing)
        if (parsed := parse_column(cells, decimal_mark(labels[:300]))).dtype.kind == "f":
            return _numeric(parsed.to_numpy(), name, kind)
    if kind not in (None, "symbol"):
        text = next(label for label in labels if not isinstance(label, Number))
        raise DataError(f"Channel {name!r} is declared {kind} but holds the text {str(text)!r}.")
    return Channel(np.where(missing, np.nan, codes), "symbol", tuple(labels.tolist()))


def _numeric(values: np.ndarray, name: str, kind: Kind | None) -> Channel:
    kind = kind or _infer(values)
    if kind == "count" and not holds_counts(values):
        raise DataError(f"Channel {name!r} is declared a count but holds negative or fractional values.")
    if kind != "symbol":
        return Channel(values, kind)
    labels = np.unique(values[np.isfinite(values)])
    codes = np.where(np.isfinite(values), np.searchsorted(labels, values), values)
    return Channel(codes, kind, tuple(labels.tolist()))


def is_whole(values: np.ndarray) -> bool:
    return not any((part != np.floor(part))[np.isfinite(part)].any() for part in (values[:16], values))


def holds_counts(values: np.ndarray) -> bool:
    return is_whole(values) and not (values < 0).any()


def _infer(values: np.ndarray) -> Kind:
    if not is_whole(values) or not (present := values[np.isfinite(values)]).size:
        return "continuous"
    low, high = present.min(), present.max()
    if low == 0 and np.mean(present <= _LARGEST_TYPICAL_COUNT) >= 0.5:
        return "symbol" if 1 < high < _MOST_CODES and _ends_abruptly(present) else "count"
    return "symbol" if low < high and ((present == low) | (present == high)).all() else "continuous"


def _ends_abruptly(present: np.ndarray) -> bool:
    """Counts thin out towards their largest value. Codes from 0 stop at one that is common."""
    high = present.max()
    at_top = np.count_nonzero(present == high)
    as_common_as_others = at_top >= max(len(present) / (high + 1) / 2, 20)
    tail_is_missing = at_top >= 0.04 * len(present) and len(present) * pdtrc(high, present.mean()) > 7
    return bool(as_common_as_others or tail_is_missing)
