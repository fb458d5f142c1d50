"""How fine the structure is that trials share, for estimators that cannot subtract an evoked response."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from scipy.special import chdtrc

from causalinfo.background.search import LEVEL
from causalinfo.compiling import compiled
from causalinfo.core.design import Design
from causalinfo.core.evoked import locked_pvalue
from causalinfo.core.recursive import Recursive
from causalinfo.core.signals import Signals

_LEVEL = 4e-3
_CHEAP_CELLS = 10  # a finer scale costs more time and power, so it takes more evidence
_SYMBOLS_WATCHED = 8
_CLEAR, _MOST_SHAPES = 3, 4  # times the variance that noise gives a mean over trials


def may_be_locked(design: Design) -> bool:
    """Whether there are trials whose shared response is to be discounted.

    `Design.evoked_removed` is not enough: with few trials it rests on a test that sparse spikes seldom pass.
    """
    return design.signals.evoked == "remove" and design.series.n_trials > 1


def share_a_faint_response(signals: Signals) -> bool:
    """Whether trials share what no channel shows at single times: it is too slow, or shows only in their sum."""
    total, rows = signals.standardized.values.sum(axis=1), np.flatnonzero(signals.history > 0)
    root = max(total[rows] @ total[rows - 1] / (total @ total + 1e-300), 0)
    in_the_sum = (
        len(rows) and locked_pvalue(total[rows] - root * total[rows - 1], signals.cells[rows]) < LEVEL
    )
    return bool(in_the_sum or Locking(signals).finest(range(signals.series.n_channels)))


def evoked_shapes(signals: Signals, known: Recursive) -> tuple[tuple[float, ...], ...]:
    """(shape, time): the main components of the evoked responses of continuous channels.

    Only those count that stand far above their noise, beside the `known` terms of each trial.
    """
    series, cells, length = signals.series, signals.cells[signals.valid], signals.series.lengths.max()
    channels = [c for c, kind in enumerate(series.kinds) if kind == "continuous"]
    if not (signals.evoked_removed and channels):
        return ()
    counts, responses = np.bincount(cells, minlength=length * (signals.condition.max() + 1)), []
    values, scale = signals.standardized
    for channel in channels:
        evoked = (series.values[:, channel] / scale[channel] - values[:, channel])[signals.valid]
        means = np.bincount(cells, evoked - np.median(evoked), len(counts)) / np.maximum(counts, 1)
        means = means.reshape(-1, length) * np.sqrt(counts.reshape(-1, length).mean(axis=1, keepdims=True))
        responses += [each for each in means if each.var() > _CLEAR]  # now in units of a mean's noise
    if known.size:
        everywhere = np.ones(length, bool), np.arange(length)
        responses = [
            each for each in responses if np.nan_to_num(known.residuals(each, *everywhere)).var() > _CLEAR
        ]
    if not responses:
        return ()
    _, sizes, shapes = np.linalg.svd(responses, full_matrices=False)
    return tuple(map(tuple, shapes[sizes**2 > _CLEAR * length][:_MOST_SHAPES].tolist()))


class Locking:
    """For each channel, the shortest span of samples over which the mean across a condition's trials changes."""

    def __init__(self, signals: Signals) -> None:
        self.signals, self._scales = signals, dict[int, list[int]]()

    def finest(self, channels: Iterable[int]) -> int | None:
        """None if all are flat."""
        for channel in (channels := set(channels)) - self._scales.keys():
            self._scales[channel] = list(filter(None, self._of_channel(channel)))
        return min((scale for channel in channels for scale in self._scales[channel]), default=None)

    def _of_channel(self, channel: int) -> Iterator[int | None]:
        """For symbols, the means are the frequencies of the commonest."""
        series, valid, condition = self.signals.series, self.signals.valid, self.signals.condition
        watched = [values := series.values[:, channel]]
        if len(series.labels[channel]) > 2:
            commonest = np.argsort(-np.bincount(values[valid].astype(int)), kind="stable")
            watched = [values == symbol for symbol in commonest[:_SYMBOLS_WATCHED]]
        of_trial = condition[np.cumsum(series.lengths) - 1]
        level = _LEVEL / series.n_channels / len(watched) / (of_trial.max() + 1)
        for each, number in product(watched, np.unique(of_trial)):
            centred = np.where(valid, each - each[valid].mean(), 0)
            yield _finest(centred[condition == number], series.lengths[of_trial == number], level)


def _finest(signal: np.ndarray, lengths: np.ndarray, level: float) -> int | None:
    running = np.concatenate(([0], np.cumsum(signal)))
    for span in 2 ** np.arange(int(lengths.max() - 1).bit_length()):
        for offset in (0, span):  # a step is invisible to one of the two grids if it falls between its cells
            shared, own, variance = _haar_energy(running, lengths, span, offset)
            if variance <= 1e-9 * own**2:
                continue
            df = 2 * own**2 / variance
            if chdtrc(df, df * shared / own) < level * min(_CHEAP_CELLS / df, 1):
                return int(span)
    return None


@compiled()
def _haar_energy(running: np.ndarray, lengths: np.ndarray, span: int, offset: int) -> tuple[float, ...]:
    """Of the differences between adjacent spans: the energy of their sum over trials, and its mean and
    variance if each trial's sign were random.
    """
    sums, squares = np.zeros((2, lengths.max() // (2 * span) + 2))
    fourth_powers, first = 0.0, 0
    for length in lengths:
        for cell, middle in enumerate(range(span + offset, length, 2 * span)):
            end = min(middle + span, length)
            difference = 2 * running[first + middle] - running[first + middle - span] - running[first + end]
            sums[cell] += difference
            squares[cell] += difference**2
            fourth_powers += difference**4
        first += length
    return (sums**2).sum(), squares.sum(), 2 * ((squares**2).sum() - fourth_powers)
