"""Finds each channel's background, and takes it out of the signals."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from causalinfo.background import words
from causalinfo.background.cycles import declared_season
from causalinfo.background.locking import share_a_faint_response
from causalinfo.background.model import Channel, Term
from causalinfo.background.runs import filled_forward, is_switch
from causalinfo.background.search import search
from causalinfo.background.settings import Background, BackgroundLike, checked_background
from causalinfo.background.steps import own_steps
from causalinfo.background.trials import Trials
from causalinfo.core.evoked import cell_means, delayed
from causalinfo.core.recursive import Recursive
from causalinfo.core.signals import MANY_TRIALS, Evoked, Found, Signals
from causalinfo.data.series import TimeSeries
from causalinfo.data.units import DAY, YEAR
from causalinfo.execution.run import Run

_CALENDAR = DAY, 7 * DAY, YEAR
_RESPONSE_LAGS, _ROWS_A_RESPONSE_LAG = 32, 8
_RESPONSE_CELLS = 2**24
_WORTH_THREADS = 30_000  # samples
_SEARCHED_FROM = 20  # samples
_NOISELESS = 1e-9  # of a channel's variance


def signals_of(
    series: TimeSeries,
    evoked: Evoked,
    asked: BackgroundLike,
    run: Run,
    *,
    textbook: bool = False,
    wary: bool = False,
) -> Signals:
    """The series less its background. Without one, only its mean and its evoked response go.

    A `textbook` method reproduces other tools, so it takes a background only if one is passed. If `wary`, each of
    many trials gets a level without evidence.
    """
    if (background := checked_background(asked)) is None or (textbook and asked == "auto"):
        return Signals(series, evoked)
    plain, channels, values = Signals(series, "keep"), range(series.n_channels), series.values.T
    switches = [len(series.labels[c]) <= 2 and is_switch(values[c], plain) for c in channels]
    stimuli = [c for c in channels if switches[c] or series.names[c] in series.stimuli]
    continuous = [c for c in channels if series.kinds[c] == "continuous" and c not in stimuli]
    gaps = {c: filled_forward(values[c], plain) for c in continuous}
    if len(continuous) > 2:
        # Only a gap that two channels share can pass for a link, and leaving it out costs them all.
        samples, counts = np.unique(np.concatenate(list(gaps.values())), return_counts=True)
        gaps = {c: np.intersect1d(each, samples[counts > 1]) for c, each in gaps.items() if len(each)}
    signals = plain.with_design(evoked, stimuli, np.concatenate([np.empty(0, int), *gaps.values()]))
    is_open = evoked == "remove" and series.n_trials > 1 and not signals.evoked_removed
    if is_open and share_a_faint_response(signals):
        signals = signals.with_design(evoked, stimuli, np.empty(0, int), shared=True)
    find = _Finder(signals, background, stimuli, wary).find
    found = (
        run.map(find, channels, "background")
        if len(series.values) > _WORTH_THREADS
        else list(map(find, channels))
    )
    if noiseless := tuple(series.names[c] for c in channels if found[c].scripted and c not in stimuli):
        return signals_of(
            series.replace(stimuli=series.stimuli + noiseless), evoked, background, run, wary=wary
        )
    for channel, filled in gaps.items():
        if len(filled):
            found[channel] = found[channel]._replace(words=(*found[channel].words, words.filled(len(filled))))
    return signals.less(found)


def has_many_trials(series: TimeSeries) -> bool:
    """Whether the trials are too many, or too short, to be searched one by one."""
    return series.n_trials >= MANY_TRIALS or (series.n_trials > 1 and series.lengths.max() < _SEARCHED_FROM)


class _Finder:
    """What the searches of all channels share."""

    def __init__(self, signals: Signals, background: Background, stimuli: Sequence[int], wary: bool) -> None:
        self.signals, self.series = signals, signals.series
        self.background, self.stimuli, self.wary = background, stimuli, wary
        self.many = has_many_trials(self.series)
        free = [c for c in range(self.series.n_channels) if c not in stimuli]
        self.stepped = {c: self._less_own_steps(c) for c in free}
        self.recursive = self._recursive()
        self.suggested = [round(seconds * (self.series.sfreq or 0), 6) for seconds in _CALENDAR]
        self.suggested = [period for period in self.suggested if period >= 2]

    def find(self, channel: int) -> Found:
        if channel in self.stimuli:
            return self._stimulus(channel)
        recursive, numbers = self.recursive, self.signals.numbers(channel)
        lefts, size = self.stepped[channel]
        described = words.of_recursive(recursive, self.series) + (words.STEPS,) * bool(size)
        if recursive.size:
            lefts = [self._recursive_residuals(values) for values in lefts]
        if not self.many:
            lefts, terms, sizes = map(
                list, zip(*(self._searched(each, len(lefts)) for each in lefts), strict=True)
            )
            described, size = described + max(terms, key=len), size + max(sizes)
        if not described:
            return Found()
        left = np.column_stack(lefts)
        if np.isfinite(left).any() and np.nanvar(left) < _NOISELESS:
            return Found(scripted=True)  # only an experimenter makes such a channel
        return Found(described, numbers - left, size, recursive)

    def _less_own_steps(self, channel: int) -> tuple[list[np.ndarray], int]:
        """The channel's numbers less a step in each trial, where the search would miss those; and their parameters."""
        numbers = self.signals.numbers(channel).T
        steps = own_steps(self.signals, channel) if self.many or self.signals.evoked_removed else None
        return (list(numbers), 0) if steps is None else (list(numbers - steps), 2 * self.series.n_trials)

    def _recursive_residuals(self, values: np.ndarray) -> np.ndarray:
        """The mean over trials is taken again: where they differ in length, the first one held their drifts."""
        signals = self.signals
        left = self.recursive.residuals(values, signals.valid, signals.time)
        if signals.evoked_removed:
            known = np.isfinite(left) & signals.valid
            left[known] -= cell_means(left[known], signals.cells[known])
        return left

    def _stimulus(self, channel: int) -> Found:
        """It has no background. If it is declared, or repeats exactly, nothing can be its cause."""
        declared = self.series.names[channel] in self.series.stimuli
        return Found(("a stimulus",), stimulus=True, scripted=declared or _repeats(self.series, channel))

    def _recursive(self) -> Recursive:
        """All channels lose the same: a filter that only one end of a link passed would make a link of its own."""
        signals, background = self.signals, self.background
        numbers = [x for lefts, _ in self.stepped.values() for x in lefts]
        trials = Trials(numbers, self._scripts, signals)
        cycles = trials.with_gains(self._cycles(trials))
        if not (self.many and numbers) or background.levels is False:
            return cycles
        # Trials of unlike lengths stretch what they share, so its mean over them leaves each a drift of its own.
        lengths = self.series.lengths
        if signals.evoked_removed and _SEARCHED_FROM <= lengths.min() < 0.9 * lengths.max():
            return cycles._replace(degree=1)
        degree = trials.degree(cycles, wary=self.wary or bool(background.levels))
        return cycles._replace(degree=max(degree, 0) if background.levels else degree)

    def _cycles(self, trials: Trials) -> Recursive:
        """The hum, and the season of many trials."""
        periods = self.background.periods if self.many else ()
        period = max((int(p) for p in periods if p % 1 == 0 and 3 * p <= trials.length), default=1)
        lines = self.background.frequencies(self.series.sfreq)
        lines += [k / each for each in periods if period % each for k in (1, 2, 3) if 2 * k <= each]
        cycles = trials.with_hum(Recursive(-1, tuple(sorted(lines)), period))
        if self.many and period == 1 and (period := trials.period(cycles.lines)) > 1:
            return trials.with_hum(Recursive(-1, tuple(sorted(lines)), period))
        return cycles

    def _searched(self, values: np.ndarray, n_searches: int) -> tuple[np.ndarray, tuple[str, ...], int]:
        """What is left, the terms in words and their parameters. A few trials count as recordings of their own."""
        series, signals = self.series, self.signals
        left, described, size = values.copy(), list[str](), 0
        for trial, samples in enumerate(self._trials):
            valid = signals.valid[samples] & np.isfinite(values[samples])
            if not valid.any():
                continue
            channel = Channel(np.where(valid, values[samples], 0), valid)
            seasons = [declared_season(period, channel.length) for period in self.background.periods]
            model = search(channel, [*self._responses(samples), *seasons], self.suggested, n_searches)
            terms = [term for term in (model.terms if model else ()) if term.kind != "response"]
            if model and terms:
                left[samples] = np.where(valid, model.left + model.response, np.nan)
                where = f" in trial {trial}" if series.n_trials > 1 else ""
                described += [words.of_term(term, series) + where for term in terms]
                size += sum(term.size for term in terms)
        if self._has_levels(values, bool(described)):
            known = np.isfinite(left) & signals.valid
            left[known] -= cell_means(left[known], signals.trial[known])
            described, size = [words.LEVELS, *described], size + series.n_trials - 1
        return left, tuple(described), size

    def _has_levels(self, values: np.ndarray, has_terms: bool) -> bool:
        """Of a few trials. Terms that were fitted to single trials have moved their levels."""
        if self.series.n_trials == 1 or self.background.levels is not None:
            return self.series.n_trials > 1 and bool(self.background.levels)
        return has_terms or Trials([values], self._scripts, self.signals).degree(Recursive()) >= 0

    @cached_property
    def _scripts(self) -> np.ndarray:
        """(stimulus, sample)."""
        return self.signals.standardized.values.T[list(self.stimuli)]

    @cached_property
    def _trials(self) -> list[slice]:
        ends = np.cumsum(self.series.lengths)
        return [slice(end - length, end) for end, length in zip(ends, self.series.lengths, strict=True)]

    def _responses(self, samples: slice) -> list[Term]:
        """The stimuli's lags. With them in the model, a response is not taken for a season."""
        if not self.stimuli:
            return []
        stimuli = self._scripts[:, samples]
        n_lags = min(
            _RESPONSE_LAGS,
            stimuli.shape[1] // (_ROWS_A_RESPONSE_LAG * len(stimuli)),
            _RESPONSE_CELLS // stimuli.size,
        )
        return [Term("response", delayed(stimuli, n_lags))]


def _repeats(series: TimeSeries, channel: int) -> bool:
    """Whether the times between a channel's switches repeat exactly, through a recording or over the trials."""
    values = series.values[:, channel]
    if series.aligned and not np.ptp(np.nan_to_num(values).reshape(series.n_trials, -1), axis=0).any():
        return True
    lengths = np.diff(np.flatnonzero(np.abs(np.diff(values)) > 0))
    # A price that is set every week switches regularly too, but to levels that something may drive.
    has_two_levels = len(np.unique(values[np.isfinite(values)])) == 2
    return has_two_levels and len(lengths) > 3 and bool((lengths[2:] == lengths[:-2]).all())
