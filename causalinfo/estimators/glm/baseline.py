"""Changes of rate that no channel causes: the evoked response, and the channels' backgrounds."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from causalinfo.background.locking import Locking, may_be_locked
from causalinfo.background.offers import regressors
from causalinfo.core.design import Design

MOST_KNOTS = 1024

_FEWEST_KNOTS = 16
_FEWEST_ROWS_PER_KNOT = 32
_LONG_TRIAL = 200  # samples; a level that is fitted to fewer biases the effects of the lags


def has_long_trials_to_fit(design: Design) -> bool:
    """Whether the background is a level or a drift in each trial, which the model can afford to fit."""
    terms, series = design.signals.recursive, design.series
    is_affordable = 0 < terms.size * series.n_trials <= MOST_KNOTS and series.lengths.min() >= _LONG_TRIAL
    return is_affordable and terms.size == terms.degree + 1


class Baselines:
    """`setting` is "auto", "constant", or the samples between knots in the time within a trial."""

    def __init__(self, design: Design, setting: str | int) -> None:
        self.design, self.setting, self._locking = design, setting, Locking(design.signals)

    def columns(self, channels: Sequence[int]) -> sparse.csr_array | None:
        """(row, column). It follows the sources' rates too: what it misses at both ends reads as a link."""
        parts = []
        if spacing := self._spacing(channels):
            parts.append(self._splines(spacing)[:, 1:])  # the intercept stands in for the first
        if self.setting == "auto" and has_long_trials_to_fit(self.design):
            parts.append(self._by_trial())
        elif self.setting == "auto" and (slow := regressors(self.design, channels)).size:
            parts.append(sparse.csr_array(slow))
        return sparse.hstack(parts, format="csr") if parts else None

    def _by_trial(self) -> sparse.csr_array:
        """A level for each trial but the first, and a drift if the background has one."""
        design = self.design
        powers = np.arange(design.signals.recursive.degree + 1)
        values = (design.time / design.series.lengths[design.trial] - 0.5)[:, None] ** powers
        places = design.trial[:, None] * len(powers) + powers
        starts = len(powers) * np.arange(design.n_rows + 1)
        return sparse.csr_array((values.ravel(), places.ravel(), starts))[:, len(powers) :]

    def _spacing(self, channels: Sequence[int]) -> int | None:
        design = self.design
        if self.setting != "auto" or not may_be_locked(design):
            return None if isinstance(self.setting, str) else self.setting
        span = int(np.ptp(design.time)) + 1
        wanted = min(span // _FEWEST_KNOTS, (self._locking.finest(channels) or span) // 2)
        whole = span * (design.condition.max() + 1)
        return int(max(wanted, -(-whole // MOST_KNOTS), -(-_FEWEST_ROWS_PER_KNOT * whole // design.n_rows)))

    def _splines(self, spacing: int) -> sparse.csr_array:
        """Linear ones with evenly spaced knots, for each condition."""
        time, condition = self.design.time - self.design.time.min(), self.design.condition
        n_intervals = max(-(-int(time.max()) // spacing), 1)
        scaled = time * (n_intervals / max(time.max(), 1))
        knot = np.minimum(scaled.astype(int), n_intervals - 1)
        share, knot = scaled - knot, knot + condition * (n_intervals + 1)
        entries = np.column_stack([1 - share, share]).ravel(), np.column_stack([knot, knot + 1]).ravel()
        shape = len(knot), (n_intervals + 1) * (condition.max() + 1)
        return sparse.csr_array((*entries, 2 * np.arange(len(knot) + 1)), shape)
