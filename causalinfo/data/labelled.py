"""xarray's DataArray and Dataset as a Recording. The names of the dims decide, never their order."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.clock import clock_of, grid_of
from causalinfo.io.dates import parse_times

_TRIAL = {"trial", "trials", "epoch", "epochs"}
_TIME = {"time", "times", "sample", "samples"}
# Calendars such as one of 360 days have dates that NumPy lacks. Their times are taken as the numbers stored.
_ORDINARY_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
_ORDINARY_UNITS = re.compile(r"(days|hours|minutes|\w*seconds) since (1[7-9]|20)\d\d")


def from_dataset(dataset: xr.Dataset) -> Recording:
    """Each variable is a channel, unless one has a dim for the channels."""
    bounds = [each.attrs.get("bounds", each.encoding.get("bounds")) for each in dataset.coords.values()]
    bounds += [name for name in dataset.data_vars if re.search("_(bnds|bounds)$", str(name))]
    dataset = dataset[[name for name in dataset.data_vars if name not in bounds]].squeeze(drop=True)
    time = _time_dim(dataset)
    variables = {str(name): each for name, each in dataset.data_vars.items() if time in each.dims}
    wide = [name for name, each in variables.items() if _channel_dims(each, time)]
    if len(wide) == 1:
        return from_array(variables[wide[0]].assign_attrs(dataset.attrs | variables[wide[0]].attrs))
    if wide or not variables:
        listed = ", ".join(f"{name!r} {each.dims}" for name, each in dataset.data_vars.items())
        raise DataError(
            f"The dataset holds the variables {listed}. Choose one (in a file, with array=NAME), or give each "
            "channel a variable with the dims 'time' and, if there are trials, 'trial'."
        )
    channels = [each.transpose(..., time) for each in xr.broadcast(*variables.values())]
    rate = dataset.attrs.get("sfreq", channels[0].attrs.get("sfreq"))
    return _recording([each.values for each in channels], list(variables), dataset[time], rate)


def from_array(array: xr.DataArray) -> Recording:
    time = _time_dim(array)
    channel = _channel_dims(array, time)
    if len(channel) != 1 or array.ndim > 3:
        raise _unclear(array)
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in array.get_index(channel[0])]
    channels = list(array.transpose(*channel, ..., time).values)
    return _recording(channels, names, array[time], array.attrs.get("sfreq"))


def at_times(recording: Recording, times: pd.Series, sfreq: float | None = None) -> Recording:
    """With each sample in the place that its time gives it, and NaN in the gaps."""
    trial = np.repeat(np.arange(len(recording.lengths)), recording.lengths)
    grid = grid_of(clock_of(times), trial, times.index, sfreq)
    return recording._replace(
        columns=[grid.spread(column) for column in recording.columns],
        lengths=grid.lengths,
        sfreq=sfreq or grid.sfreq,
        start=grid.start,
        notes=recording.notes + grid.notes,
    )


def _recording(
    channels: list[np.ndarray], names: list[str], time: xr.DataArray, sfreq: float | None
) -> Recording:
    n_trials = channels[0].size // len(time)
    recording = Recording([each.ravel() for each in channels], [len(time)] * n_trials, names, sfreq)
    if time.name not in time.coords:
        return recording
    return at_times(recording, pd.concat([_times(time)] * n_trials), sfreq)


def _times(time: xr.DataArray) -> pd.Series:
    """Dates, durations, or numbers under a name that ends in their unit."""
    units = str(time.attrs.get("units", ""))
    if _ORDINARY_UNITS.match(units) and time.attrs.get("calendar", "standard").lower() in _ORDINARY_CALENDARS:
        decoded = xr.decode_cf(xr.Dataset({"dates": time.variable.to_base_variable()}))
        time = decoded["dates"].rename(time.name)
    elif units:
        values = time.values - (time.values.min() if "since" in units else 0)
        return pd.Series(values, name=f"{time.name} ({units.partition(' since')[0]})")
    elif isinstance(index := time.to_index(), xr.CFTimeIndex):
        return pd.Series(pd.to_timedelta([each - index[0] for each in index]), name=time.name)
    return parse_times(pd.Series(time.values, name=str(time.name)), None)


def _time_dim(data: xr.DataArray | xr.Dataset) -> Hashable:
    dims = list(data.dims)
    named = [dim for dim in dims if str(dim).lower() in _TIME]
    dated = [
        dim for dim in dims if data[dim].dtype.kind in "mM" or " since " in str(data[dim].attrs.get("units"))
    ]
    if len(found := named or dated or dims) != 1:
        raise _unclear(data)
    return found[0]


def _channel_dims(array: xr.DataArray, time: Hashable) -> list[Hashable]:
    return [dim for dim in array.dims if dim != time and str(dim).lower() not in _TRIAL]


def _unclear(data: xr.DataArray | xr.Dataset) -> DataError:
    return DataError(
        f"Cannot tell the roles of the dims {tuple(data.dims)}. "
        "Name them 'time', 'channel' and, if there are trials, 'trial'."
    )
