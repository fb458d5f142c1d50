"""Finds the recording in a NumPy, MATLAB or netCDF file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.data.adapters import to_recording
from causalinfo.data.errors import DataError
from causalinfo.data.labelled import at_times, from_dataset
from causalinfo.data.recording import Recording

_RATES = ("sfreq", "fs", "srate", "fsample", "sampling_rate")
_STARTS = ("t0", "tmin", "xmin")
_TIMES = ("time", "times", "t")
_NAMES = ("channels", "channel_names", "ch_names", "names", "label", "labels")
_DIMS = ("trial", "time", "channel")
# What the netCDF library leaves where nothing was written.
_DEFAULT_FILLS = {"i2": -32767, "i4": -2147483647, "f4": 9.969209968386869e36, "f8": 9.969209968386869e36}


def numpy_variables(path: Path) -> dict[str, Any]:
    """Pickled objects are never loaded, since loading one can run code."""
    loaded = np.load(path)
    if isinstance(loaded, np.ndarray):
        return {path.stem.replace(".", " "): loaded}
    with loaded:
        return dict(loaded)


def matlab_variables(path: Path) -> dict[str, Any]:
    from pymatreader import read_mat

    return dict(_fields(read_mat(str(path))))


def _fields(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, Mapping):
            yield from _fields(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value


def find_recording(
    variables: Mapping[str, Any], array: str | None, dims: Sequence[str] | None
) -> tuple[Recording | pd.DataFrame, float | None]:
    """The one matrix, or else the vectors as a table, and the rate that is stated beside it."""
    shapes = {name: shape for name, value in variables.items() if (shape := _shape(value))}
    matrices = [
        name for name in shapes if len(shapes[name]) > 1 and name.split(".")[-1].lower() not in _TIMES
    ]
    fieldtrip = [name for name in matrices if name.endswith("trial") and f"{name[:-5]}label" in variables]
    if array is None and not matrices and shapes:
        chosen = [name for name in shapes if shapes[name] == max(shapes.values())]
    else:
        chosen = [_choose(array, fieldtrip or matrices, shapes)]
    values, rate = variables[chosen[0]], _number(_beside(variables, chosen[0], _RATES))
    if len(shapes[chosen[0]]) == 1:
        vectors = values if values.dtype.names else {name: variables[name] for name in chosen}
        return pd.DataFrame(vectors), rate
    names, times = (_beside(variables, chosen[0], fields) for fields in (_NAMES, _TIMES))
    names = [str(name).strip() for name in np.ravel(names)] if np.asarray(names).dtype.kind == "U" else None
    if chosen[0] in fieldtrip:  # which itself goes by the times
        order = ("trial", "channel", "time") if getattr(values, "ndim", 2) == 3 else ("channel", "time")
        recording = _timed(_arranged(values, dims or order, names), times, None)
        return recording, recording.sfreq or rate
    recording = _timed(_arranged(values, dims, names), times, rate)
    start = _number(_beside(variables, chosen[0], _STARTS))
    return recording if start is None else recording._replace(start=start), rate


def read_netcdf(path: Path, array: str | None, dims: Sequence[str] | None) -> Recording:
    stored = xr.load_dataset(path, decode_cf=False)
    stored.update({name: _valid(each) for name, each in stored.data_vars.items() if each.dtype.kind in "iuf"})
    dataset = xr.decode_cf(stored, decode_times=False, decode_timedelta=False)
    if array is not None or dims:
        shapes = {str(name): each.shape for name, each in dataset.data_vars.items() if each.ndim}
        chosen = dataset[_choose(array, [name for name in shapes if len(shapes[name]) > 1], shapes)]
        roles = dict(zip(chosen.dims, _checked(dims, chosen.shape), strict=True)) if dims else {}
        dataset = dataset[[chosen.name]].rename(roles)
    return from_dataset(dataset)


def _valid(stored: xr.DataArray) -> xr.DataArray:
    """NaN for the two kinds of missing value that xarray leaves in: the default fill, and values out of range."""
    stated = stored.attrs
    low, high = stated.get("valid_range", (stated.get("valid_min", -np.inf), stated.get("valid_max", np.inf)))
    valid = stored != _DEFAULT_FILLS.get(stored.dtype.str[1:], np.nan)
    # Some makers give the range of packed integers after unpacking, against the conventions.
    if "scale_factor" not in stated or isinstance(high, np.integer):
        valid &= (low <= stored) & (stored <= high)
    return stored.where(valid).assign_attrs(stated)


def _beside(variables: Mapping[str, Any], array: str, fields: Sequence[str]) -> Any:
    """The first of these fields in the array's own structure. One elsewhere, as in a header, may be stale."""
    parent = array[: array.rfind(".") + 1].lower()
    by_name = {name.lower(): value for name, value in variables.items()}
    return next((by_name[parent + field] for field in fields if parent + field in by_name), None)


def _number(value: Any) -> float | None:
    value = np.asarray(value)
    return float(value.item()) if value.size == 1 and value.dtype.kind in "iuf" else None


def _shape(value: Any) -> tuple[int, ...]:
    """That of a numeric array, or of a MATLAB cell array of trials. Anything else has none."""
    if isinstance(value, list) and value and all(len(_shape(trial)) == 2 for trial in value):
        return len(value), *value[0].shape
    return value.shape if isinstance(value, np.ndarray) and value.dtype.kind in "biufcV" else ()


def _choose(stated: str | None, candidates: list[str], shapes: Mapping[str, tuple[int, ...]]) -> str:
    choices = candidates if stated is None else [stated]
    if len(choices) == 1 and choices[0] in shapes:
        return choices[0]
    listed = ", ".join(f"{name!r} {shape}" for name, shape in shapes.items())
    raise DataError(
        f"It holds the arrays {listed}. Choose one with array=NAME." if shapes else "It holds no array."
    )


def _checked(dims: Sequence[str], shape: tuple[int, ...]) -> Sequence[str]:
    if len(shape) not in (2, 3) or sorted(dims) != sorted(_DIMS[-len(shape) :]):
        raise DataError(
            f"The axes {list(dims)} do not fit an array of shape {shape}. It needs one axis each for "
            "'time' and 'channel', and may have one for 'trial'."
        )
    return dims


def _arranged(values: Any, dims: Sequence[str] | None, names: list[str] | None) -> Recording:
    shape = values[0].shape if isinstance(values, list) else values.shape
    order = _checked(dims or _likely_dims(shape, names), shape)
    axes = [order.index(dim) for dim in _DIMS if dim in order]
    if isinstance(values, list):
        recording = to_recording([trial.transpose(axes) for trial in values])
    else:
        recording = to_recording(values.transpose(axes))
    if names is not None and len(names) == len(recording.columns):
        return recording._replace(names=names)
    if not dims and len(shape) == 2 and shape[1] > shape[0]:
        raise DataError(
            f"The array has shape {shape}, so it looks transposed. Read it with dims='channel,time'."
        )
    note = f"The array {shape} was taken as (trial, time, channel); dims= states another order."
    return recording._replace(notes=(note,)) if len(shape) == 3 and not dims else recording


def _timed(recording: Recording, times: Any, rate: float | None) -> Recording:
    """`times` may hold one vector for all trials, or one for each."""
    vectors: list[Any] = list(times) if np.iterable(times) else []
    vectors = [times] * len(recording.lengths) if len(_shape(times)) == 1 else vectors
    if [_shape(each) for each in vectors] != [(n,) for n in recording.lengths]:
        return recording
    timed = at_times(recording, pd.Series(np.concatenate(vectors), name="time"))
    in_milliseconds = rate and timed.sfreq and np.isclose(rate, 1000 * timed.sfreq, rtol=0.01)  # as in EEGLAB
    return timed._replace(start=timed.start / 1000) if in_milliseconds else timed


def _likely_dims(shape: tuple[int, ...], names: list[str] | None) -> Sequence[str]:
    """The package's own order, unless the names fit only another axis."""
    if not names or shape[-1] == len(names) or len(names) not in shape:
        return _DIMS[-len(shape) :]
    if shape[0] == len(names):
        return ("channel", "time", "trial")[: len(shape)]
    return "trial", "channel", "time"
