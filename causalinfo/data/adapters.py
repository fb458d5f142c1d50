"""Every accepted input form, turned into a Recording."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording

_DIMENSION_NAMES = {
    "trial": {"trial", "trials", "epoch", "epochs"},
    "time": {"time", "times", "sample", "samples"},
}


def to_recording(data: Any) -> Recording:
    if isinstance(data, Recording):
        return data
    if isinstance(data, str | PathLike):
        raise DataError(f"Got the path {str(data)!r} in place of data. Open it with causalinfo.read(path).")
    if _is_instance(data, "pandas", "DataFrame"):
        from causalinfo.io.tables import from_table

        return from_table(data)
    if _is_instance(data, "xarray", "DataArray"):
        return _from_labelled(data)
    if _is_instance(data, "mne.io", "BaseRaw"):
        return _from_raw(data)
    if _is_instance(data, "mne.epochs", "BaseEpochs"):
        return _from_epochs(data)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and data and np.ndim(data[0]) == 2:
        return join_trials([to_recording(trial) for trial in data])
    return _from_array(data)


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
    columns = [np.ma.concatenate(parts) for parts in zip(*(trial.columns for trial in trials), strict=True)]
    lengths = [n for trial in trials for n in trial.lengths]
    return first._replace(columns=columns, lengths=lengths, conditions=None)


def _from_labelled(array: Any) -> Recording:
    import pandas as pd

    from causalinfo.io.tables import from_table

    time, trial = (
        [dim for dim in array.dims if str(dim).lower() in _DIMENSION_NAMES[role]]
        for role in ("time", "trial")
    )
    channel = [dim for dim in array.dims if dim not in time + trial]
    if len(time) != 1 or len(channel) != 1 or len(trial) > 1:
        raise DataError(
            f"Cannot tell the roles of the dims {array.dims}. "
            "Name them 'time', 'channel' and, if there are trials, 'trial'."
        )
    array = array.transpose(*trial, *time, *channel)
    # A table of positions places the times once for all trials: NaN marks a gap.
    timing = from_table(
        pd.DataFrame({"position": np.arange(array.shape[-2])}, array.get_index(time[0]).rename("time"))
    )
    positions = np.ma.filled(timing.columns[0].astype(float), np.nan)
    values = np.ma.array(array.values[..., np.nan_to_num(positions).astype(int), :])
    values[..., np.isnan(positions), :] = np.ma.masked
    columns, lengths, *_ = _from_array(values)
    names = [str(name) for name in array.get_index(channel[0])]
    return Recording(
        columns, lengths, names, array.attrs.get("sfreq", timing.sfreq), timing.start, timing.notes
    )


def _signal_names(instance: Any) -> list[str]:
    """The channels of an MNE object, less triggers and those marked bad."""
    types = zip(instance.ch_names, instance.get_channel_types(), strict=True)
    return [name for name, kind in types if kind != "stim" and name not in instance.info["bads"]]


def _from_raw(raw: Any) -> Recording:
    names = _signal_names(raw)
    values = raw.get_data(names, reject_by_annotation="NaN", verbose="error").copy()
    for mark in raw.annotations:
        # A join between two runs has no duration, so MNE masks nothing there.
        if "boundary" in mark["description"].lower():
            at = round((mark["onset"] - raw.first_time) * raw.info["sfreq"])
            values[:, at : at + 1] = np.nan
    return _from_array(values.T)._replace(names=names, sfreq=raw.info["sfreq"])


def _from_epochs(epochs: Any) -> Recording:
    names = _signal_names(epochs)
    values = epochs.get_data(names, verbose="error").transpose(0, 2, 1)
    label_of = {code: label for label, code in epochs.event_id.items()}
    conditions = [label_of.get(code, code) for code in epochs.events[:, 2].tolist()]
    return _from_array(values)._replace(
        names=names, sfreq=epochs.info["sfreq"], start=float(epochs.tmin), conditions=conditions
    )
