"""A series made ready for estimation: checked, less its evoked response and background, in standard units."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from causalinfo.core.evoked import cell_means, locked_pvalue, numbered_conditions, response_span
from causalinfo.core.recursive import Recursive
from causalinfo.data.checks import require_usable
from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries, concatenate

Evoked = Literal["remove", "keep"]

# With fewer trials, subtracting their mean mixes them noticeably, so it is done only where they share one.
MANY_TRIALS = 10
_EVOKED_LEVEL, _SERIAL_LEVEL = 0.01, 0.05  # a response that is missed makes false links
_MOST_INDICATORS = 12


class Standardized(NamedTuple):
    values: np.ndarray  # (sample, channel), channels contiguous; 0 where a sample is not valid
    scale: np.ndarray  # (channel,): the deviation that each was divided by


class Found(NamedTuple):
    """One channel's background, beyond its mean and its evoked response."""

    words: tuple[str, ...] = ()
    fitted: np.ndarray | None = None  # what was taken out, in the units and the shape of `Signals.numbers`
    size: int = 0  # the parameters that were fitted to the whole recording
    recursive: Recursive = Recursive()
    stimulus: bool = False
    scripted: bool = False  # a stimulus that nothing can drive


class Signals:
    """What all designs over one series share, whatever their rows."""

    def __init__(self, series: TimeSeries, evoked: Evoked = "remove") -> None:
        self.series, self.valid = series, ~series.mask
        require_usable(series, self.valid)
        self.trial, self.time = series.trial_of_sample, series.time_of_sample
        self.found: tuple[Found, ...] = (Found(),) * series.n_channels
        self.searched = False  # whether a background was looked for
        # These less their background, if only the default test takes that out.
        self.tested: Signals | None = None
        self._stimuli: Sequence[int] = ()
        self._lock(evoked, np.zeros(len(self.valid), np.int32))

    def _lock(self, evoked: Evoked, condition: np.ndarray, shared: bool = False) -> None:
        """Decides on the evoked response, which is the mean at each time of each sample's `condition`."""
        if evoked not in ("remove", "keep"):
            raise ValueError(f"evoked is {evoked!r}. It must be 'remove' or 'keep'.")
        self.evoked, self.condition = evoked, condition
        self.evoked_removed = (
            evoked == "remove" and self.series.n_trials > 1 and (shared or self._may_share_a_response())
        )
        self.leverage = np.zeros(len(self.valid))  # each sample's share in the mean that is taken from it
        if self.evoked_removed:
            trials_there = np.bincount(self.cells, self.valid)[self.cells]
            self.valid = self.valid & (trials_there > 1)  # a time that one trial alone reaches is all mean
            self.leverage = 1 / np.maximum(trials_there, 1)
        self.observed = self.valid  # also holds the first samples of a trial, which a background uses up

    def with_design(
        self, evoked: Evoked, stimuli: Sequence[int], gaps: np.ndarray, *, shared: bool = False
    ) -> "Signals":
        """With an evoked response for each condition that spares what `stimuli` explain, and without the `gaps`.

        `shared` says that the trials are known to share a response.
        """
        other = self.copy("standardized")
        other.valid, other._stimuli, other.searched = self.valid.copy(), stimuli, True
        other.valid[gaps] = False
        other._lock(
            evoked, numbered_conditions(self.series) if self.series.conditions else self.condition, shared
        )
        return other

    def less(self, backgrounds: Sequence[Found]) -> "Signals":
        """With each channel's fitted background taken out. Where that is NaN, it cannot be told."""
        other, (values, scale), found = self.copy(), self.standardized, list(backgrounds)
        fitted = {channel: each.fitted for channel, each in enumerate(found) if each.fitted is not None}
        if fitted:
            other.valid = self.valid & np.all(
                [np.isfinite(each).all(axis=1) for each in fitted.values()], axis=0
            )
            if not other.valid.any():
                raise DataError(
                    "The trials are too short for a background of their own. Pass background=None."
                )
            values, scale = values.copy("F"), scale.copy()
        for channel, background in fitted.items():
            if len(self.series.labels[channel]) > 2:  # codes cannot be subtracted from
                found[channel] = found[channel]._replace(fitted=np.nan_to_num(background))
                continue
            whole = values[:, channel].copy()
            left = whole - background[:, 0]
            spread = left[other.valid].std()
            values[:, channel] = np.where(other.valid, left - left[other.valid].mean(), 0) / spread
            scale[channel] *= spread
            found[channel] = found[channel]._replace(fitted=(whole / spread - values[:, channel])[:, None])
        values.flags.writeable = False
        other.found, other.standardized = tuple(found), Standardized(values, scale)
        return other

    @property
    def recursive(self) -> Recursive:
        """The terms that all channels lost in each trial, stimuli apart."""
        return max((each.recursive for each in self.found), key=lambda terms: terms.size)

    def width(self, channel: int) -> int:
        """How many `numbers` a channel has."""
        return min(max(len(self.series.labels[channel]) - 1, 1), _MOST_INDICATORS)

    def numbers(self, channel: int) -> np.ndarray:
        """(sample, column): a channel's values; or for many symbols, the indicators of the commonest."""
        if len(self.series.labels[channel]) <= 2:
            return self.standardized.values[:, channel, None]
        if channel not in self._indicators:
            codes, valid = self.series.values[:, channel], self.valid
            symbols, first_seen, counts = np.unique(codes[valid], return_index=True, return_counts=True)
            commonest = symbols[np.lexsort((first_seen, -counts))]  # ties broken so that labels do not matter
            indicators = np.zeros((len(valid), self.width(channel)), order="F")
            for column, symbol in zip(indicators.T, commonest[:-1], strict=False):
                is_it = (codes[valid] == symbol).astype(float)
                column[valid] = is_it - (
                    cell_means(is_it, self.cells[valid]) if self.evoked_removed else is_it.mean()
                )
            fitted = self.found[channel].fitted
            self._indicators[channel] = indicators if fitted is None else indicators - fitted
        return self._indicators[channel]

    @cached_property
    def _indicators(self) -> dict[int, np.ndarray]:
        return {}

    def with_background(self, channel: int) -> np.ndarray:
        """The `numbers` as they were before their background went, in the units of what is left."""
        numbers, fitted = self.numbers(channel), self.found[channel].fitted
        return numbers if fitted is None else numbers + fitted

    @classmethod
    def joined(cls, parts: Sequence["Signals"]) -> "Signals":
        """The trials of all parts, each still in its own standard units and less its own background."""
        series = concatenate([part.series for part in parts])
        values = np.concatenate([part.standardized.values for part in parts])
        valid = np.concatenate([part.valid for part in parts])
        # So that a part's gain shows in no form of the values.
        raw = np.where(np.array(series.kinds) == "continuous", values, series.values)
        other = max(parts, key=lambda part: part.evoked_removed)._over(
            series.replace(values=np.where(valid[:, None], raw, np.nan)),
            Standardized(values, np.ones(series.n_channels)),
            {name: np.concatenate([getattr(part, name) for part in parts]) for name in _BY_SAMPLE},
        )
        other.found = tuple(_joined(parts, channel) for channel in range(series.n_channels))
        return other

    def taken(self, samples: slice, lengths: np.ndarray) -> "Signals":
        """These samples, as trials of these lengths, in the same standard units."""
        series = self.series.replace(values=self.series.values[samples], lengths=lengths, conditions=None)
        values, scale = self.standardized
        arrays = {name: getattr(self, name)[samples] for name in _BY_SAMPLE}
        other = self._over(series, Standardized(values[samples], scale), arrays)
        other.found = tuple(
            f if f.fitted is None else f._replace(fitted=f.fitted[samples]) for f in self.found
        )
        return other

    def of_channels(self, channels: Sequence[int]) -> "Signals":
        values, scale = self.standardized
        other = self._over(
            self.series.take(channels), Standardized(values[:, channels], scale[list(channels)]), {}
        )
        other.found = tuple(self.found[channel] for channel in channels)
        return other

    def _over(self, series: TimeSeries, units: Standardized, arrays: dict[str, np.ndarray]) -> "Signals":
        other = self.copy()
        other.tested = None
        vars(other).update(arrays, series=series, trial=series.trial_of_sample, time=series.time_of_sample)
        other.standardized = units._replace(values=np.asfortranarray(units.values))
        return other

    def copy(self, *stale: str) -> "Signals":
        """Without what was derived from the attributes that are about to change."""
        other = copy.copy(self)
        for name in ("history", "_indicators", *stale):
            vars(other).pop(name, None)
        return other

    @property
    def cells(self) -> np.ndarray:
        """(sample,): a number for each time of each condition."""
        return self.condition * self.series.lengths.max() + self.time if self.condition.any() else self.time

    @cached_property
    def history(self) -> np.ndarray:
        """(sample,): how many valid samples of the same trial come straight before; -1 if not valid."""
        return np.minimum(history_of(self.valid), self.time)

    @cached_property
    def standardized(self) -> Standardized:
        series, valid = self.series, self.valid
        values = np.zeros(series.values.shape, order="F")
        scale = np.empty(series.n_channels)
        where = slice(None) if valid.all() else valid
        for channel, labels in enumerate(series.labels):
            signal = series.values[where, channel]
            signal = signal - signal.mean()
            total = signal @ signal
            if self.evoked_removed and len(labels) <= 2 * self.searched and channel not in self._stimuli:
                signal = signal - self._evoked(signal)
            if (left := signal @ signal) <= 1e-20 * total:
                raise DataError(
                    f"Channel {series.names[channel]!r} is the same in every trial, so nothing is left of it "
                    "once the evoked response is removed. If it is a stimulus, name it in "
                    "TimeSeries(data, stimuli=[...]); otherwise leave it out, or pass evoked='keep'."
                )
            scale[channel] = np.sqrt(left / len(signal))
            values[where, channel] = signal / scale[channel]
        values.flags.writeable = False
        return Standardized(values, scale)

    def _evoked(self, signal: np.ndarray) -> np.ndarray:
        """For the valid samples: the mean over trials of what the stimuli do not explain."""
        if self._stimuli:
            signal = signal - self._responses @ (signal @ self._responses)
        return cell_means(signal, self.cells[self.valid])

    @cached_property
    def _responses(self) -> np.ndarray:
        stimuli = self.series.values[:, self._stimuli].T
        return response_span(
            np.where(self.valid, stimuli, np.nanmin(stimuli)), self.series.lengths, self.valid
        )

    def _may_share_a_response(self) -> bool:
        if self.series.aligned and self.series.n_trials >= MANY_TRIALS:
            return True
        cells = self.cells[self.valid]
        pvalues = [
            locked_pvalue(signal[self.valid], cells, serial=self.searched) for signal in self.series.values.T
        ]
        return min(pvalues) < (_SERIAL_LEVEL if self.searched else _EVOKED_LEVEL) / len(pvalues)


_BY_SAMPLE = "valid", "observed", "leverage", "condition"


def history_of(valid: np.ndarray) -> np.ndarray:
    """(sample,): how many valid samples come straight before; -1 if not valid."""
    samples = np.arange(len(valid))
    return samples if valid.all() else samples - np.maximum.accumulate(np.where(valid, -1, samples)) - 1


def within_gaps(series: TimeSeries, ceiling: int) -> int:
    """A ceiling on the lags, lowered until missing samples cost at most half of the rows that the trials allow."""
    valid, time = ~series.mask, series.time_of_sample
    if valid.all():
        return ceiling
    with_gaps, without = (
        np.bincount(np.minimum(history[valid], ceiling), minlength=ceiling + 1)[::-1].cumsum()[::-1]
        for history in (np.minimum(history_of(valid), time), time)
    )
    return max(int(np.argmax(np.append(2 * with_gaps < without, True))) - 1, 1)


def _joined(parts: Sequence[Signals], channel: int) -> Found:
    found = [part.found[channel] for part in parts]
    width = parts[0].width(channel)
    fitted = [
        np.zeros((len(p.valid), width)) if f.fitted is None else f.fitted
        for p, f in zip(parts, found, strict=True)
    ]
    return Found(
        tuple(dict.fromkeys(words for each in found for words in each.words)),
        np.concatenate(fitted) if any(each.fitted is not None for each in found) else None,
        round(np.mean([each.size for each in found])),
        max(each.recursive for each in found),
        all(each.stimulus for each in found),
        all(each.scripted for each in found),
    )
