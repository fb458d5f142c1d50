"""How fine the structure is that trials share, for estimators that cannot subtract an evoked response."""

import numba
import numpy as np
from scipy.special import chdtrc

from causalinfo.core.design import Design

_LEVEL = 4e-3
_CHEAP_CELLS = 10  # a finer scale costs more time and power, so it takes more evidence
_SYMBOLS_WATCHED = 8


def may_be_locked(design: Design) -> bool:
    """Whether there are trials whose shared response is to be discounted.

    `Design.evoked_removed` is not enough: with few trials it rests on a test that sparse spikes seldom pass.
    """
    return design.signals.evoked == "remove" and design.series.n_trials > 1


def locked_scale(design: Design, values: np.ndarray, *, symbolic: bool) -> int | None:
    """The shortest span, in samples, over which the mean across trials changes; None if it is flat.

    `values` is (sample,). If it is `symbolic`, the means are the frequencies of its commonest codes.
    """
    series, valid = design.series, design.signals.valid
    signals = [values]
    if symbolic and len(counts := np.bincount(values[valid].astype(int))) > 2:
        signals = [values == symbol for symbol in np.argsort(-counts, kind="stable")[:_SYMBOLS_WATCHED]]
    centred = (np.where(valid, each - each[valid].mean(), 0) for each in signals)
    scales = [_finest(each, series.lengths, _LEVEL / series.n_channels / len(signals)) for each in centred]
    return min(filter(None, scales), default=None)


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


@numba.njit(cache=True, nogil=True)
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
