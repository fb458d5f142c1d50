"""Samples to leave out: masks, and numbers that stand for a missing value, such as -99.9."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from causalinfo.data.errors import DataError

# Nines, the ends of 16-bit integers, and the fill values of climate data.
_USUAL_CODE = re.compile(r"-9|-?(9[9.]+|888+|3276[78]|[\d.]+e\+[23]\d)")
_MANY_REPEATS = 5
_LONG_RUN = 8  # times as long as chance would make it
_OUT_OF_SIGHT = 100  # times the range of the other values
_MANY_VALUES = 10  # with fewer, a channel may be a stimulus or a state


def checked_mask(mask: Any, n_samples: int) -> np.ndarray:
    """One True or False for each sample, with the trials end to end."""
    nested = np.iterable(mask) and np.ndim(next(iter(mask), 0)) > 0
    flat = np.concatenate([np.ravel(part) for part in mask]) if nested else np.asarray(mask)
    if flat.shape != (n_samples,) or not np.isin(flat, (0, 1)).all():
        raise DataError(
            f"The mask has {flat.size} entries of type {flat.dtype}. It needs one True or False for each "
            f"of the {n_samples} samples; to mask single channels, use a masked array."
        )
    return flat.astype(bool)


def without_codes(values: np.ndarray, missing: Sequence[float | str]) -> np.ndarray:
    """NaN in place of the numbers in `missing`, also where they were stored in single precision."""
    for code in missing if values.dtype.kind in "iuf" else ():
        with suppress(ValueError):  # a word, which no number equals
            values = np.where(np.isclose(values, float(code), rtol=1e-7, atol=0), np.nan, values)
    return values


def require_no_codes(values: np.ndarray, name: str) -> None:
    """Refuses a lowest or highest value that lies far from all others, and is a usual code or acts like one."""
    if values.dtype.kind not in "iuf" or not (values := values[np.isfinite(values)]).size:
        return
    for extreme in (values.min(), values.max()):
        spelled, count = f"{extreme:.7g}", int(np.count_nonzero(held := values == extreme))
        usual = _USUAL_CODE.fullmatch(spelled)
        if not usual and count < _MANY_REPEATS:
            continue
        others = np.unique(values[~held]).astype(float)
        if len(others) < (2 if usual else _MANY_VALUES):
            continue
        low, high = np.quantile(others, [0.05, 0.95])
        # Dry days, top ratings and pulses repeat too, but they are not negative and seldom come in long runs.
        acts_like_one = usual or extreme < 0 or _comes_in_runs(held)
        if np.abs(others - extreme).min() > (high - low) * (1 if acts_like_one else _OUT_OF_SIGHT):
            raise DataError(
                f"The value {spelled} seems to stand for a missing sample: channel {name!r} holds it {count:,} "
                f"time{'s' * (count > 1)}, far from all its other values. Leave those samples out with "
                f"missing={spelled}, or keep them by declaring that channel's kind as 'continuous'."
            )


def _comes_in_runs(held: np.ndarray) -> bool:
    n_runs = held[0] + np.count_nonzero(held[1:] > held[:-1])
    return bool(_LONG_RUN * n_runs <= held.sum() * (1 - held.mean()))
