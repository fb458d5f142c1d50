"""Spike times as a series of counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries

_MOST_CELLS = 2**31
_ROUNDING = 1e-6  # of a bin: a time on an edge, up to rounding, belongs to the bin that starts there


def bin_spikes(
    spikes: Mapping[Any, Any] | Sequence[Any],
    bin_width: float,
    *,
    start: float | None = None,
    stop: float | Sequence[float] | None = None,
    events: Sequence[float] | None = None,
    names: Sequence[str] | None = None,
) -> TimeSeries:
    """Counts spikes in bins, each of which holds its left edge.

    Parameters
    ----------
    spikes
        A list, or a dict by name, with each neuron's spike times: one array, or one array for each trial.
    bin_width
        In the unit of the times. If that is seconds, the series' `sfreq` is in hertz.
    start, stop
        The span to keep, in whole bins. By default it runs from 0, or from the first spike if that is earlier,
        to the last spike. `stop` may list one time for each trial.
    events
        Cuts a continuous recording into trials, from `start` to `stop` around each of these times.
    """
    if not 0 < bin_width < np.inf:
        raise ValueError(f"bin_width is {bin_width!r}. It must be a positive time, in the spike times' unit.")
    by_name = {
        str(key): each for key, each in (spikes.items() if isinstance(spikes, Mapping) else enumerate(spikes))
    }
    neurons = {name: _trials(name, each) for name, each in by_name.items()}
    _require_equal_trials(neurons)
    if events is not None:
        neurons = {
            name: _cut(trials, events, start or 0, stop, bin_width) for name, trials in neurons.items()
        }
    start, lengths = _span(neurons, bin_width, (start or 0) if events is not None else start, stop)
    counts = np.transpose([_counts(trials, bin_width, start, lengths) for trials in neurons.values()])
    return TimeSeries(
        np.split(counts, np.cumsum(lengths)[:-1]),
        names=list(neurons) if names is None else names,
        kinds="count",
        sfreq=1 / bin_width,
        start=start,
    )


def _trials(name: str, times: Any) -> list[np.ndarray]:
    if np.isscalar(times):
        raise DataError(
            f"Neuron {name!r} is the single value {times!r}. Give a list with one array for each neuron."
        )
    nested = len(times) > 0 and np.ndim(next(iter(times))) > 0
    trials = [np.asarray(trial) for trial in (times if nested else [times])]
    for trial in trials:
        if trial.ndim != 1 or trial.dtype.kind not in "iuf" or not np.isfinite(trial).all():
            raise DataError(f"The spike times of neuron {name!r} must be flat arrays of finite numbers.")
    return [trial.astype(float) for trial in trials]


def _require_equal_trials(neurons: Mapping[str, list[np.ndarray]]) -> None:
    if not any(len(trial) for trials in neurons.values() for trial in trials):
        raise DataError("There are no spikes. Give a list or a dict with each neuron's spike times.")
    by_count = {len(trials): name for name, trials in neurons.items()}
    if len(by_count) > 1:
        found = " and ".join(f"{name!r} has {count}" for count, name in by_count.items())
        raise DataError(
            f"The neurons differ in their number of trials: {found}. Give an empty array for a silent one."
        )


def _cut(trials: list[np.ndarray], events: Any, start: float, stop: Any, margin: float) -> list[np.ndarray]:
    events = np.asarray(events, dtype=float)
    if (
        len(trials) > 1
        or stop is None
        or events.ndim != 1
        or not events.size
        or not np.isfinite(events).all()
    ):
        raise ValueError(
            "events needs a list of finite times, one array of spike times for each neuron, and a stop."
        )
    times = np.sort(trials[0])
    edges = np.searchsorted(times, [events + start - margin, events + np.max(stop)])
    return [times[first:last] - event for event, first, last in zip(events, *edges, strict=True)]


def _span(
    neurons: Mapping[str, list[np.ndarray]], width: float, start: float | None, stop: Any
) -> tuple[float, np.ndarray]:
    """The start, and the number of bins in each trial."""
    times = np.concatenate([trial for trials in neurons.values() for trial in trials])
    n_trials = len(next(iter(neurons.values())))
    start = np.floor(times.min(initial=0) / width) * width if start is None else start
    if np.shape(stop) not in ((), (n_trials,)):
        raise ValueError(
            f"stop lists {np.size(stop)} times for {n_trials} trials. Give one, or one for each."
        )
    bins = _bin(times.max(), width, start) + 1 if stop is None else _bin(np.asarray(stop), width, start)
    lengths = np.broadcast_to(bins, n_trials)
    if not (lengths >= 1).all():
        raise ValueError(f"No bin of width {width} fits between start={start} and stop={stop}.")
    if lengths.sum() * len(neurons) > _MOST_CELLS:
        raise DataError(
            f"Bins of width {width} from {start:g} would number {lengths.sum():.3g} for each neuron. Give the "
            "width in the spike times' unit, and a `start` if the recording does not begin at 0."
        )
    return float(start), lengths.astype(np.int64)


def _bin(times: Any, width: float, start: float) -> np.ndarray:
    return np.floor((times - start) / width + _ROUNDING)


def _counts(trials: list[np.ndarray], width: float, start: float, lengths: np.ndarray) -> np.ndarray:
    trial = np.repeat(np.arange(len(trials)), [len(times) for times in trials])
    bins = _bin(np.concatenate(trials), width, start)
    kept = (bins >= 0) & (bins < lengths[trial])
    samples = (np.cumsum(lengths) - lengths)[trial[kept]] + bins[kept].astype(np.int64)
    counts = np.bincount(samples, minlength=lengths.sum())
    return counts.astype(np.min_scalar_type(counts.max()))
