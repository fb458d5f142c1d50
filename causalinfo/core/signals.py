"""A series made ready for estimation: checked, with its evoked response removed, in standard units."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import fdtrc

from causalinfo.data.checks import require_usable
from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries, concatenate

Evoked = Literal["remove", "keep"]

# With fewer trials, subtracting their mean mixes them noticeably, so it is done only where they share one.
_TRIALS_TO_ALWAYS_REMOVE = 10
_EVOKED_LEVEL = 0.01


class Standardized(NamedTuple):
    values: np.ndarray  # (sample, channel), channels contiguous; 0 where a sample is not valid
    scale: np.ndarray  # (channel,): the deviation that each was divided by


class Signals:
    """What all designs over one series share, whatever their rows."""

    def __init__(self, series: TimeSeries, evoked: Evoked = "remove") -> None:
        if evoked not in ("remove", "keep"):
            raise ValueError(f"evoked is {evoked!r}. It must be 'remove' or 'keep'.")
        self.series, self.evoked = series, evoked
        self.valid = ~series.mask
        require_usable(series, self.valid)
        self.trial, self.time = series.trial_of_sample, series.time_of_sample
        self.evoked_removed = evoked == "remove" and series.n_trials > 1 and self._may_share_a_response()
        self.leverage = np.zeros(len(self.valid))  # each sample's share in the mean that is taken from it
        if self.evoked_removed:
            trials_there = np.bincount(self.time, self.valid)[self.time]
            self.valid &= trials_there > 1  # a time that one trial alone reaches is all mean
            self.leverage = 1 / np.maximum(trials_there, 1)

    @classmethod
    def joined(cls, parts: Sequence["Signals"]) -> "Signals":
        """The trials of all parts, each still in its own standard units and less its own evoked response."""
        series = concatenate([part.series for part in parts])
        values = np.concatenate([part.standardized.values for part in parts])
        valid = np.concatenate([part.valid for part in parts])
        # So that a part's gain shows in no form of the values.
        raw = np.where(np.array(series.kinds) == "continuous", values, series.values)
        return max(parts, key=lambda part: part.evoked_removed)._over(
            series.replace(values=np.where(valid[:, None], raw, np.nan)),
            valid,
            np.concatenate([part.leverage for part in parts]),
            Standardized(values, np.ones(series.n_channels)),
        )

    def taken(self, samples: slice, lengths: np.ndarray) -> "Signals":
        """These samples, as trials of these lengths, in the same standard units."""
        series = self.series.replace(values=self.series.values[samples], lengths=lengths)
        values, scale = self.standardized
        return self._over(
            series, self.valid[samples], self.leverage[samples], Standardized(values[samples], scale)
        )

    def _over(
        self, series: TimeSeries, valid: np.ndarray, leverage: np.ndarray, units: Standardized
    ) -> "Signals":
        other = copy.copy(self)
        vars(other).pop("history", None)
        other.series, other.valid, other.leverage = series, valid, leverage
        other.trial, other.time = series.trial_of_sample, series.time_of_sample
        other.standardized = units._replace(values=np.asfortranarray(units.values))
        return other

    @cached_property
    def history(self) -> np.ndarray:
        """(sample,): how many valid samples of the same trial come straight before; -1 if not valid."""
        samples = np.arange(len(self.valid))
        last_gap = np.maximum.accumulate(np.where(self.valid, -1, samples))
        return np.minimum(samples - last_gap - 1, self.time)

    @cached_property
    def standardized(self) -> Standardized:
        series, valid = self.series, self.valid
        values = np.zeros(series.values.shape, order="F")
        scale = np.empty(series.n_channels)
        where = slice(None) if valid.all() else valid
        for channel, kind in enumerate(series.kinds):
            signal = series.values[where, channel]
            signal = signal - signal.mean()
            total = signal @ signal
            if self.evoked_removed and kind != "symbol":
                signal = _without_time_locked_mean(signal, self.time[where])
            if (left := signal @ signal) <= 1e-20 * total:
                raise DataError(
                    f"Channel {series.names[channel]!r} is the same in every trial, so nothing is left of it "
                    "once the evoked response is removed. Leave it out, or pass evoked='keep'."
                )
            scale[channel] = np.sqrt(left / len(signal))
            values[where, channel] = signal / scale[channel]
        values.flags.writeable = False
        return Standardized(values, scale)

    def _may_share_a_response(self) -> bool:
        if self.series.aligned and self.series.n_trials >= _TRIALS_TO_ALWAYS_REMOVE:
            return True
        time = self.time[self.valid]
        pvalues = [_time_locked_pvalue(signal[self.valid], time) for signal in self.series.values.T]
        return min(pvalues) < _EVOKED_LEVEL / len(pvalues)


def _without_time_locked_mean(signal: np.ndarray, time: np.ndarray) -> np.ndarray:
    return signal - (np.bincount(time, signal) / np.maximum(np.bincount(time), 1))[time]


def _time_locked_pvalue(signal: np.ndarray, time: np.ndarray) -> float:
    """One-way analysis of variance by time. Autocorrelation makes it liberal, which is the safe side."""
    signal = signal - signal.mean()
    n_times = np.count_nonzero(np.bincount(time))
    between_df, within_df = n_times - 1, len(signal) - n_times
    if min(between_df, within_df) < 1:
        return 1.0
    within = max(np.sum(_without_time_locked_mean(signal, time) ** 2), 1e-30 * (signal @ signal))
    return float(fdtrc(between_df, within_df, max(signal @ signal / within - 1, 0) * within_df / between_df))
