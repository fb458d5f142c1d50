"""The one form that all data takes inside the package."""

import copy
import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from causalinfo.data.adapters import as_frame, join_trials, to_recording
from causalinfo.data.errors import DataError
from causalinfo.data.kinds import Kind, encode
from causalinfo.data.missing import checked_mask
from causalinfo.data.recording import Recording
from causalinfo.data.units import rate_in_words
from causalinfo.io.options import Options

Channels = str | int | Iterable[str | int]


class TimeSeries:
    """Channels over time, in one or more trials.

    Parameters
    ----------
    data
        An array (time, channel) or (trial, time, channel), a list of (time, channel) arrays, a masked
        array, a data frame, a dict of name to array, a DataArray or Dataset with named dims, or MNE's Raw,
        Epochs or source estimates.
    names
        One name per channel.
    kinds
        "continuous", "count" or "symbol": one for all channels, or a dict by name. By default, text and
        two-valued integers are symbols, small integers from 0 are counts, and all else is continuous.
    mask
        True for each sample to leave out: (time,), (trial, time) or a data frame's rows. NaN is left out too.
    sfreq, start
        Samples per second, and the time of each trial's first sample.
    conditions
        One label for each trial. Each condition has its own evoked response. MNE's event ids are the default.
    stimuli
        The channels that the experimenter set. They are causes: nothing drives them, and a response to them is
        never taken for a season.

    Attributes
    ----------
    values
        Read-only (sample, channel), with the trials end to end. NaN marks what is left out, and a symbol
        is its position in that channel's `labels`.
    lengths
        The number of samples in each trial.
    declared
        The channels whose kind was stated, and whose values are therefore taken as they are.
    """

    values: np.ndarray
    lengths: np.ndarray
    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    labels: tuple[tuple[Any, ...], ...]
    sfreq: float | None
    start: float
    notes: tuple[str, ...]
    conditions: tuple[Hashable, ...] | None
    stimuli: tuple[str, ...]
    declared: frozenset[str]

    def __init__(
        self,
        data: Any,
        *,
        names: Sequence[str] | None = None,
        kinds: Kind | Mapping[str, Kind] | None = None,
        mask: Any = None,
        sfreq: float | None = None,
        start: float | None = None,
        conditions: Iterable[Hashable] | None = None,
        stimuli: Channels | None = None,
    ) -> None:
        options = Options(sfreq=sfreq, kinds=kinds)
        if (frame := None if mask is None else as_frame(data)) is not None and np.size(mask) == len(frame):
            options, mask = options._replace(mask=_row_mask(mask, frame)), None  # the rows may yet be sorted
        recording = data._as_recording() if isinstance(data, TimeSeries) else to_recording(data, options)
        self.names = _checked_names(recording, recording.names if names is None else names)
        self.lengths = np.asarray(recording.lengths, dtype=np.int64)
        self.sfreq = recording.sfreq if sfreq is None else float(sfreq)
        self.start = recording.start if start is None else float(start)
        self.notes = recording.notes
        if names is None and recording.names is None:
            self.notes += _shape_notes(recording)
        self.conditions = self._checked_conditions(recording.conditions if conditions is None else conditions)
        self.stimuli = tuple(self.names[p] for p in self._stimulus_positions(recording, stimuli))
        if self.sfreq is not None and not 0 < self.sfreq < np.inf:
            raise ValueError(f"sfreq is {self.sfreq}. It must be a positive number of samples per second.")
        stated = self._stated_kinds(kinds)
        known: dict[int, Kind] = {
            p: "symbol" for p, name in enumerate(recording.names or ()) if name in recording.symbols
        }
        self.declared = frozenset(self.names[p] for p in stated)
        if isinstance(data, TimeSeries):
            known = dict(enumerate(data.kinds))
            self.declared |= {self.names[p] for p, name in enumerate(data.names) if name in data.declared}
        self._fill(recording.columns, known | stated, mask)

    def _stated_kinds(self, kinds: Kind | Mapping[str, Kind] | None) -> dict[int, Kind]:
        if isinstance(kinds, Mapping):
            return {self._position(name): kind for name, kind in kinds.items()}
        return {} if kinds is None else dict.fromkeys(range(self.n_channels), kinds)

    def _fill(self, columns: Sequence[np.ndarray], stated: Mapping[int, Kind], mask: Any) -> None:
        self.values = np.empty((self.lengths.sum(), len(columns)), order="F")
        kinds, labels = [], []
        for position, column in enumerate(columns):
            channel = encode(column, self.names[position], stated.get(position))
            self.values[:, position] = channel.values
            kinds.append(channel.kind)
            labels.append(channel.labels)
        if mask is not None:
            self.values[checked_mask(mask, len(self.values))] = np.nan
        self.kinds, self.labels = tuple(kinds), tuple(labels)
        self.values.flags.writeable = False

    def _checked_conditions(self, conditions: Iterable[Hashable] | None) -> tuple[Hashable, ...] | None:
        if conditions is None:
            return None
        labels = np.asarray(conditions if hasattr(conditions, "shape") else list(conditions), dtype=object)
        if labels.shape != (self.n_trials,):
            raise DataError(
                f"conditions has the shape {labels.shape}. It needs one label for each of the {self.n_trials} trials."
            )
        return tuple(labels.tolist())

    def _stimulus_positions(self, recording: Recording, stimuli: Channels | None) -> Sequence[int]:
        if stimuli is not None:
            return self.positions(stimuli)
        return [p for p, name in enumerate(recording.names or ()) if name in recording.stimuli]

    def _as_recording(self) -> Recording:
        columns = [
            np.ma.array(np.array(labels)[np.nan_to_num(values).astype(int)], mask=np.isnan(values))
            if labels
            else values
            for values, labels in zip(self.values.T, self.labels, strict=True)
        ]
        return Recording(
            columns,
            self.lengths.tolist(),
            self.names,
            self.sfreq,
            self.start,
            self.notes,
            self.conditions,
            self.stimuli,
        )

    @property
    def n_channels(self) -> int:
        return len(self.names)

    @property
    def n_trials(self) -> int:
        return len(self.lengths)

    @property
    def aligned(self) -> bool:
        """Whether there are several trials, all of one length."""
        return self.n_trials > 1 and bool((self.lengths == self.lengths[0]).all())

    @property
    def mask(self) -> np.ndarray:
        """(sample,): True where any channel is missing or masked."""
        return np.asarray(np.isnan(self.values).any(axis=1))

    @property
    def times(self) -> np.ndarray:
        """The time of each sample of the longest trial: in seconds, or in samples without `sfreq`."""
        return self.start + np.arange(self.lengths.max()) / (self.sfreq or 1)

    @property
    def trial_of_sample(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_trials), self.lengths)

    @property
    def time_of_sample(self) -> np.ndarray:
        """Each sample's position within its trial."""
        return np.arange(len(self.values)) - np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)

    def positions(self, channels: Channels) -> tuple[int, ...]:
        """The positions of the channels, each given by name or by position."""
        listed = channels if isinstance(channels, Iterable) and not isinstance(channels, str) else [channels]
        positions = tuple(self._position(channel) for channel in listed)
        if repeated := _repeated(self.names[position] for position in positions):
            raise DataError(f"Channel {repeated[0]!r} is listed twice. Name each channel once.")
        return positions

    def _position(self, channel: object) -> int:
        if isinstance(channel, bool | np.bool_):
            raise DataError(f"Got {channel} in place of a channel. List the channels by name or by position.")
        if isinstance(channel, str) and channel in self.names:
            return self.names.index(channel)
        if isinstance(channel, int | np.integer) and -self.n_channels <= channel < self.n_channels:
            if str(channel) in self.names and self.names[channel] != str(channel):
                raise DataError(
                    f"Channel {channel} is ambiguous: position {channel} holds {self.names[channel]!r}, and "
                    f"another channel is named {str(channel)!r}. Give the name as a string."
                )
            return int(channel) % self.n_channels
        close = difflib.get_close_matches(str(channel), self.names, n=1)
        listed = ", ".join(map(repr, self.names[:12])) + (", ..." if self.n_channels > 12 else "")
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise DataError(f"There is no channel {channel!r}. The channels are {listed}.{hint}")

    def pick(self, channels: Channels) -> "TimeSeries":
        """Only these channels, in this order."""
        return self.take(self.positions(channels))

    def take(self, positions: Sequence[int]) -> "TimeSeries":
        """Like `pick`, for positions that are known to be right."""
        if list(positions) == list(range(self.n_channels)):
            return self
        return self.replace(
            values=self.values.T[list(positions)].T,
            stimuli=tuple(self.names[p] for p in positions if self.names[p] in self.stimuli),
            **{
                field: tuple(getattr(self, field)[p] for p in positions)
                for field in ("names", "kinds", "labels")
            },
        )

    def crop(self, tmin: float | None = None, tmax: float | None = None) -> "TimeSeries":
        """The part of each trial with tmin <= time < tmax: in seconds, or in samples without `sfreq`."""
        times = self.times + 1e-6 / (self.sfreq or 1)  # so that rounding cannot move a boundary
        first = 0 if tmin is None else int(np.searchsorted(times, tmin))
        stop = len(times) if tmax is None else int(np.searchsorted(times, tmax))
        if first >= stop:
            raise DataError(
                f"No sample lies from {tmin} to {tmax}: the times run from {self.times[0]:g} to {self.times[-1]:g}."
            )
        time = self.time_of_sample
        lengths = np.clip(self.lengths, first, stop) - first
        values = self.values[(first <= time) & (time < stop)]
        kept = np.flatnonzero(lengths)
        return self.replace(
            values=values,
            lengths=lengths[kept],
            conditions=self._conditions_of(kept),
            start=float(self.times[first]),
        )

    def trials(self, selection: Any) -> "TimeSeries":
        """Only these trials: positions, a slice, or one True or False per trial."""
        chosen = np.atleast_1d(np.arange(self.n_trials)[selection])
        if not chosen.size:
            raise DataError(f"The selection holds none of the {self.n_trials} trials.")
        parts = np.split(self.values, np.cumsum(self.lengths)[:-1])
        return self.replace(
            values=np.concatenate([parts[i] for i in chosen]),
            lengths=self.lengths[chosen],
            conditions=self._conditions_of(chosen),
        )

    def _conditions_of(self, trials: np.ndarray) -> tuple[Hashable, ...] | None:
        return self.conditions and tuple(self.conditions[trial] for trial in trials)

    def replace(self, **fields: Any) -> "TimeSeries":
        """A copy with these attributes changed, unchecked."""
        changed = copy.copy(self)
        vars(changed).update(fields)
        changed.values = np.asfortranarray(changed.values)
        changed.values.flags.writeable = False
        return changed

    def __repr__(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(self.kinds).items())
        span = " to ".join(str(n) for n in sorted({self.lengths.min(), self.lengths.max()}))
        trials = f"{self.n_trials} trials of " if self.n_trials > 1 else ""
        rate = f" at {rate_in_words(self.sfreq)}" if self.sfreq else ""
        return f"<TimeSeries: {self.n_channels} channels ({kinds}), {trials}{span} samples{rate}>"


def as_series(data: Any) -> TimeSeries:
    return data if isinstance(data, TimeSeries) else TimeSeries(data)


def concatenate(parts: Sequence[TimeSeries]) -> TimeSeries:
    """The trials of several series that have the same channels. The times are the first one's."""
    first = parts[0]
    if rates := {part.sfreq for part in parts} - {first.sfreq}:
        raise DataError(f"The sampling rates differ: {first.sfreq} and {rates.pop()}. Resample to one rate.")
    agreed = {
        name: first.kinds[i] for i, name in enumerate(first.names) if len({p.kinds[i] for p in parts}) == 1
    }
    joined = TimeSeries(join_trials([part._as_recording() for part in parts]), kinds=agreed)
    return joined.replace(declared=first.declared)


def _row_mask(mask: Any, frame: Any) -> np.ndarray:
    """A pandas Series that has the frame's own row labels is matched to them."""
    if hasattr(mask, "iloc") and mask.index.is_unique and frame.index.isin(mask.index).all():
        mask = mask.reindex(frame.index)
    return checked_mask(mask, len(frame))


def _shape_notes(recording: Recording) -> tuple[str, ...]:
    """Refuses an array whose channels are more likely its times. Short trials of many channels get a note."""
    n_channels, n_times = len(recording.columns), max(recording.lengths)
    if n_channels <= max(3 * n_times, 24):
        return ()
    shape = f"{n_times} samples of {n_channels} channels"
    if len(recording.lengths) == 1 or n_times < 3 or _is_smoother_across(recording):
        raise DataError(
            f"The data has {shape}, so it looks transposed. Put time before channel (for a file, state the order "
            "with dims=); if the shape is right, name the channels with TimeSeries(data, names=...)."
        )
    return (f"Each trial has {shape}. If the array is (trial, channel, time), swap its last two axes.",)


def _is_smoother_across(recording: Recording) -> bool:
    """Whether the values change much less from one channel to the next than from one sample to the next."""
    if any(column.dtype.kind not in "biuf" for column in recording.columns):
        return False
    values: np.ndarray = np.ma.array([column[:2000] for column in recording.columns], dtype=float)
    across, along = (np.nanmean(np.abs(np.diff(values, axis=axis))) for axis in (0, 1))
    return bool(across <= 0.7 * along)


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _checked_names(recording: Recording, names: Sequence[str] | None) -> tuple[str, ...]:
    n_channels, n_times = len(recording.columns), max(recording.lengths)
    if not n_channels or not n_times:
        raise DataError(f"The data is empty: it has {n_times} samples of {n_channels} channels.")
    if names is None:
        return tuple(map(str, range(n_channels)))
    if len(names) != n_channels:
        raise DataError(
            f"Got {len(names)} names for {n_channels} channels. The last axis must be the channels."
        )
    if repeated := _repeated(map(str, names)):
        raise DataError(f"Several channels are named {repeated[0]!r}. Give each its own name.")
    return tuple(map(str, names))
