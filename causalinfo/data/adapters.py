"""Every accepted input form, turned into a Recording."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from causalinfo.data import electrophysiology
from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.options import Options


def to_recording(data: Any, options: Options = Options()) -> Recording:  # noqa: B008 - it is immutable
    """`options` concern data frames only."""
    if isinstance(data, Recording):
        return data
    if isinstance(data, str | PathLike):
        raise DataError(f"Got the path {str(data)!r} in place of data. Open it with causalinfo.read(path).")
    if (frame := as_frame(data)) is not None:
        return _from_frame(frame, options)
    if _is_instance(data, "xarray", "DataArray") or _is_instance(data, "xarray", "Dataset"):
        from causalinfo.data import labelled

        return labelled.from_dataset(data) if hasattr(data, "data_vars") else labelled.from_array(data)
    if _is_instance(data, "mne.io", "BaseRaw"):
        return electrophysiology.from_raw(data)
    if _is_instance(data, "mne.epochs", "BaseEpochs"):
        return electrophysiology.from_epochs(data)
    if _is_instance(data, "mne.source_estimate", "_BaseSourceEstimate"):
        return electrophysiology.from_source_estimate(data)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and data and _is_trial(data[0]):
        return join_trials([to_recording(trial, options) for trial in data])
    return _from_array(data)


def as_frame(data: Any) -> Any:
    """Any library's data frame as one of pandas, and None for anything else."""
    if _is_instance(data, "pandas", "DataFrame"):
        return data
    if isinstance(data, np.ndarray | list | tuple | Mapping):
        return None
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    return frame.to_pandas() if isinstance(frame, narwhals.DataFrame) else None


def _from_frame(frame: Any, options: Options) -> Recording:
    from causalinfo.io.tables import from_frame

    try:
        return from_frame(frame, options)
    except DataError as error:
        if "=" not in str(error):
            raise
        raise DataError(f"{error} A data frame takes such options in causalinfo.read(frame, ...).") from None


def _is_trial(item: Any) -> bool:
    """Whether an item of a list is a recording of its own, and no row or value."""
    if isinstance(item, list | tuple) or hasattr(item, "ndim"):
        return np.ndim(item) == 2
    return isinstance(item, Mapping) or hasattr(item, "times") or as_frame(item) is not None


def _is_instance(data: Any, module: str, name: str) -> bool:
    """Imports nothing: whoever holds such an object has loaded its module already."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def _from_array(data: Any) -> Recording:
    try:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError:
        raise DataError(
            "The items of the list differ in length. Give trials as a list of (time, channel) arrays, "
            "or channels as a dict of name to 1-D array."
        ) from None
    if array.ndim not in (1, 2, 3) or array.size == 0:
        raise DataError(
            f"Got a {type(data).__name__} of shape {array.shape}. "
            "Data must be (time, channel) or (trial, time, channel), and not empty."
        )
    lengths = [array.shape[1]] * len(array) if array.ndim == 3 else [len(array)]
    return Recording(list(array.reshape(sum(lengths), -1).T), lengths)


def _from_mapping(data: Mapping[Any, Any]) -> Recording:
    columns = {str(name): np.asanyarray(values) for name, values in data.items()}
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) not in (1, 2) or 0 in shape:
        found = ", ".join(f"{name!r} has shape {column.shape}" for name, column in columns.items())
        raise DataError(
            f"The channels must share one shape, (time,) or (trial, time), but {found or 'there are none'}."
        )
    lengths = [shape[1]] * shape[0] if len(shape) == 2 else [shape[0]]
    return Recording([column.ravel() for column in columns.values()], lengths, list(columns))


def join_trials(trials: Sequence[Recording]) -> Recording:
    first = trials[0]
    for position, trial in enumerate(trials):
        if len(trial.columns) != len(first.columns) or trial.names != first.names:
            raise DataError(
                f"Trial {position} has the channels {trial.names or len(trial.columns)} where trial 0 has "
                f"{first.names or len(first.columns)}. Each trial must be (time, channel), with the same channels."
            )
        if first.sfreq and trial.sfreq and not np.isclose(trial.sfreq, first.sfreq, rtol=0.01, atol=0):
            raise DataError(
                f"The sampling rates differ: trial {position} has {trial.sfreq:g} Hz where trial 0 has "
                f"{first.sfreq:g} Hz. Resample to one rate."
            )
    columns = [np.ma.concatenate(parts) for parts in zip(*(trial.columns for trial in trials), strict=True)]
    lengths = [n for trial in trials for n in trial.lengths]
    return first._replace(columns=columns, lengths=lengths, conditions=None)
