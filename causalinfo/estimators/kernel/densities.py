"""From the columns of a design to the arrays of a `Density`, and back."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from causalinfo.core.query import Column, Columns
from causalinfo.estimators.kernel.density import Density, Inputs, Verdict
from causalinfo.estimators.kernel.kernels import Space
from causalinfo.estimators.kernel.ridge import Folds, time_folds
from causalinfo.estimators.ties import HEAVY_ATOM, Reader

# Volatility lasts longer than errors do. Over shorter stretches a slow source would give it away, as a clock.
_STRETCH_ROWS = 300


class Densities:
    def __init__(self, reader: Reader, space: Space) -> None:
        self._reader, self._design, self._space = reader, reader.design, space
        self._scores: dict[int, np.ndarray] = {}

    def of(self, target: Column, given: Columns) -> Density:
        values, atomic = self._reader.dithered((target,))[0], self._reader.ties(target).atom > HEAVY_ATOM
        order, folds = self._folds
        return Density(values[order], self._inputs(given), folds, self._space, atomic=atomic)

    def verdict(self, density: Density, source: Columns = ()) -> Verdict:
        """With the rows in the design's order, as in all that follows."""
        found = density.verdict_with(self._inputs(source)) if source else density.verdict()
        return Verdict(*map(self._in_time, found))

    def summary(self, density: Density) -> np.ndarray:
        return self._in_time(density.summary())

    def residuals(self, density: Density, source: Columns) -> np.ndarray:
        return self._in_time(density.residuals(self._inputs(source)))

    @cached_property
    def _folds(self) -> Folds:
        return time_folds(self._design.n_rows, _STRETCH_ROWS)

    def _in_time(self, by_fold: np.ndarray) -> np.ndarray:
        values = np.empty(by_fold.shape)
        values[..., self._folds.order] = by_fold
        return values

    def _inputs(self, columns: Columns) -> Inputs:
        rows, signals = self._design.rows[self._folds.order], self._design.signals
        nothing = [np.empty((0, len(rows)))]
        return Inputs(
            np.concatenate(nothing + [signals.numbers(c).T[:, rows - lag] for c, lag in columns]),
            np.concatenate(nothing + [self._channel_scores(c)[:, rows - lag] for c, lag in columns]),
            np.array([c for c, _ in columns for _ in range(signals.width(c))], int),
        )

    def _channel_scores(self, channel: int) -> np.ndarray:
        """(number, sample): the normal scores of a channel, which all of its lags share. Ties share theirs."""
        if channel not in self._scores:
            numbers = self._design.signals.numbers(channel).T
            known = np.sort(numbers[:, self._design.rows])
            twice_ranks = [
                np.searchsorted(ascending, values) + np.searchsorted(ascending, values, "right")
                for ascending, values in zip(known, numbers, strict=True)
            ]
            self._scores[channel] = ndtri((np.array(twice_ranks) + 1) / (2 * known.shape[1] + 2))
        return self._scores[channel]
