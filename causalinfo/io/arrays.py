"""Finds the recording in a NumPy, MATLAB or netCDF file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.data.adapters import to_recording
from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.sheets import Sheet

_RATES = {"sfreq", "fs", "srate", "fsample", "sampling_rate"}
_STARTS = {"t0", "tmin", "xmin"}
_TIMES = {"t", "time", "times"}
_NAMES = {"names", "channels", "channel_names", "ch_names", "label", "labels"}
_DIMS = ("trial", "time", "channel")


def numpy_variables(path: Path) -> dict[str, Any]:
    """Pickled objects are never loaded, since loading one can run code."""
    loaded = np.load(path)
    if isinstance(loaded, np.ndarray):
        return {path.stem: loaded}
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
) -> Recording | Sheet:
    """The one matrix, or else the vectors as a table. Names, times and the rate come from beside it."""
    shapes = {name: shape for name, value in variables.items() if (shape := _shape(value))}
    matrices = [name for name, shape in shapes.items() if len(shape) > 1 and _leaf(name) not in _TIMES]
    if array is None and not matrices and shapes:
        return _table([name for name in shapes if shapes[name] == max(shapes.values())], variables)
    chosen = _choose(array, matrices, shapes)
    if len(shapes[chosen]) == 1:
        return _table([chosen], variables)
    names = _beside(variables, _NAMES)
    names = [str(name).strip() for name in np.ravel(names)] if np.asarray(names).dtype.kind == "U" else None
    recording = _arranged(variables[chosen], dims, names, _beside(variables, _TIMES))
    rate, start = _number(variables, _RATES), _number(variables, _STARTS)
    return recording._replace(sfreq=rate or recording.sfreq, start=start or recording.start)


def read_netcdf(path: Path, array: str | None, dims: Sequence[str] | None) -> Recording:
    dataset = xr.load_dataset(path)
    shapes = {str(name): each.shape for name, each in dataset.data_vars.items() if each.ndim}
    layouts = {dataset[name].dims for name in shapes}
    channelless = all(len(each) == 1 or set(each) == {"trial", "time"} for each in layouts)
    if array is None and len(layouts) == 1 and channelless:
        chosen = dataset[list(shapes)].reset_coords(drop=True).to_dataarray("channel")
        return _labelled(chosen.rename({chosen.dims[1]: "time"}) if chosen.ndim == 2 else chosen, dataset)
    chosen = dataset[_choose(array, [name for name in shapes if len(shapes[name]) > 1], shapes)]
    if dims:
        chosen = chosen.rename(dict(zip(chosen.dims, _checked(dims, chosen.shape), strict=True)))
    return _labelled(chosen, dataset)


def _labelled(array: xr.DataArray, dataset: xr.Dataset) -> Recording:
    array.attrs = dataset.attrs | array.attrs
    return to_recording(array)


def _leaf(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _beside(variables: Mapping[str, Any], names: set[str]) -> Any:
    return next((value for name, value in variables.items() if _leaf(name) in names), None)


def _number(variables: Mapping[str, Any], names: set[str]) -> float | None:
    value = np.asarray(_beside(variables, names))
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


def _table(names: Sequence[str], variables: Mapping[str, Any]) -> Sheet:
    first = variables[names[0]]
    table = pd.DataFrame(first if first.dtype.names else {name: variables[name] for name in names})
    return Sheet(table, sfreq=_number(variables, _RATES))


def _checked(dims: Sequence[str], shape: tuple[int, ...]) -> Sequence[str]:
    if len(shape) not in (2, 3) or sorted(dims) != sorted(_DIMS[-len(shape) :]):
        raise DataError(
            f"The axes {list(dims)} do not fit an array of shape {shape}. It needs one axis each for "
            "'time' and 'channel', and may have one for 'trial'."
        )
    return dims


def _arranged(values: Any, dims: Sequence[str] | None, names: list[str] | None, times: Any) -> Recording:
    if isinstance(values, list):
        trials = [
            _arranged(trial, dims, names, times[0] if isinstance(times, list) else None) for trial in values
        ]
        joined = to_recording([np.column_stack(trial.columns) for trial in trials])
        return trials[0]._replace(columns=joined.columns, lengths=joined.lengths)
    array = xr.DataArray(values, dims=_checked(dims or _likely_dims(values.shape, names), values.shape))
    n_channels, n_times = array.sizes["channel"], array.sizes["time"]
    if _shape(times) == (n_times,):
        array = array.assign_coords(time=times)
    labelled = names is not None and len(names) == n_channels
    if not dims and not labelled and n_channels > n_times:
        raise DataError(
            f"The array has shape {values.shape}, so it looks transposed. State the order of its axes, as in "
            "dims='channel,time' or dims='channel,time,trial'."
        )
    recording = (
        to_recording(array)
        if "time" in array.coords
        else to_recording(array.transpose(..., *_DIMS[1:]).values)
    )
    assumed = f"The array {values.shape} was taken as (trial, time, channel); dims= states another order."
    notes = recording.notes + (assumed,) * (values.ndim == 3 and not dims and not labelled)
    return recording._replace(names=names if labelled else recording.names, notes=notes)


def _likely_dims(shape: tuple[int, ...], names: list[str] | None) -> Sequence[str]:
    """The package's own order, unless the names fit only another axis."""
    if names and shape[-1] != len(names) and len(names) in shape:
        return (
            ("channel", "time", "trial")[: len(shape)]
            if shape[0] == len(names)
            else ("trial", "channel", "time")
        )
    return _DIMS[-len(shape) :]
