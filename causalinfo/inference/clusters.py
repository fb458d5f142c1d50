"""Units that share shocks, such as the countries of one region, hold less evidence than as many independent ones."""

from functools import cache

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.inference.variances import credible

_LONGEST_HALF = 64  # samples


class Clusters:
    """The factor by which that raises a score's variance (the design effect).

    It is the sum over pairs of units of their correlation in the source times that in the target. The two are
    taken from different halves of the time, so that a link adds little to it.
    """

    def __init__(self, design: Design) -> None:
        self.signals, series = design.signals, design.series
        self.half = min(int(np.median(series.lengths)) // 2, _LONGEST_HALF)
        # Trials that are sampled faster than once a second follow one another, and share no shocks.
        self.applies = series.n_trials > 1 and self.half > 3 and (series.sfreq or 0) <= 1
        self._halves = cache(self._shocks)

    def effect(self, query: Query) -> float:
        if not self.applies:
            return 1.0
        source, target = self._halves(query.source[0][0]), self._halves(query.target[0][0])[::-1]
        together, alone = np.square(source.mT @ target), np.square(source).mT @ np.square(target)
        for cells in (together, alone):
            cells[0, -1, 0] = cells[1, 0, -1] = 0  # a link at lag 1 reaches across the middle
        free_share = 1 - self.signals.leverage.max()  # the mean over units ties them together too
        return float(credible(free_share * together.sum() / (alone.sum() + 1e-300), 16 / self.half**2))

    def _shocks(self, channel: int) -> np.ndarray:
        """(half, unit, time): what the latest value does not predict."""
        signals, values = self.signals, self.signals.numbers(channel)[:, 0]
        rows = np.flatnonzero((signals.history > 0) & (signals.time < 2 * self.half))
        now, before = values[rows], values[rows - 1]
        shocks = np.zeros((2, signals.series.n_trials, self.half))
        which, time = np.divmod(signals.time[rows], self.half)
        shocks[which, signals.trial[rows], time] = now - before * (now @ before) / (before @ before + 1e-300)
        return shocks
