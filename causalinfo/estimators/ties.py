"""Columns made fit for neighbour counts and densities: without ties, and on a common scale."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Columns
from causalinfo.execution.run import Run

HEAVY_ATOM = 0.1  # a value that this share of the rows holds is a mass of its own, not a rounding
_LEAST_JITTER = 1e-3  # of the spread of the values: wide enough to survive float32


class Ties(NamedTuple):
    """How a column's values repeat. Lengths are in the units of `Design.columns`."""

    values: np.ndarray  # those that repeat, as given
    step: float = 0.0  # the usual gap between neighbouring values
    spread: float = 0.0  # the interquartile range of the distinct values
    atom: float = 0.0  # the share of rows at the commonest value, beyond the first


def ties_of(design: Design, column: Column) -> Ties:
    ascending = np.sort(design.raw([column])[:, 0])
    if (ascending[1:] != ascending[:-1]).all():
        return Ties(ascending[:0].copy())
    values, counts = np.unique(ascending, return_counts=True)
    scaled = values / design.scale[column[0]]
    step = float(np.median(np.diff(scaled))) if len(values) > 1 else 1.0
    step *= min(1.0, 2 * counts[counts > 1].sum() / len(ascending))  # a stray tie is no sign of a grid
    spread = scaled[3 * len(scaled) // 4] - scaled[len(scaled) // 4]
    return Ties(values[counts > 1], step, spread, (counts.max() - 1) / len(ascending))


class Reader:
    """Hands out blocks of a design. A column's noise depends only on the seed, its name and its lag."""

    def __init__(self, design: Design, run: Run) -> None:
        self.design, self.run = design, run
        self._ties: dict[Column, Ties] = {}

    def ties(self, column: Column) -> Ties:
        if column not in self._ties:
            self._ties[column] = ties_of(self.design, column)
        return self._ties[column]

    def plain(self, columns: Columns) -> np.ndarray:
        return self.design.columns(columns).T

    def noisy(self, columns: Columns, noise: float) -> np.ndarray:
        block = self.plain(columns)
        for values, column in zip(block, columns, strict=True) if noise else ():
            values += noise * self._generator(column).standard_normal(len(values))
        return block

    def jittered(self, columns: Columns) -> np.ndarray:
        """With ties broken by noise too small to mix values, so that they count as discrete."""
        found = self.design.signals.found
        if self.design.evoked_removed or any(found[channel].fitted is not None for channel, _ in columns):
            # each time has its own grid, which only a whole step hides
            return self.dithered(columns)
        block = self.plain(columns)
        for values, column in zip(block, columns, strict=True):
            if len((ties := self.ties(column)).values):
                tied = np.isin(self.design.raw([column])[:, 0], ties.values)
                values += tied * self._uniform(column) * max(ties.step / 100, ties.spread * _LEAST_JITTER)
        return block

    def dithered(self, columns: Columns) -> np.ndarray:
        """With rounded values spread over their whole step, so that no grid is left."""
        block = self.plain(columns)
        for values, column in zip(block, columns, strict=True):
            if (ties := self.ties(column)).step:
                values += self._uniform(column) * ties.step
        return block

    def smoothed(self, columns: Columns) -> np.ndarray:
        """Dithered, and with heavy atoms spread over their share of a normal distribution."""
        block = self.dithered(columns)
        heavy = [self.ties(column).atom > HEAVY_ATOM for column in columns]
        block[heavy] = normal_scores(block[heavy])
        return block

    def log_scale(self, columns: Columns) -> float:
        """What turns an entropy of these columns into one in the data's own units."""
        return float(np.log(self.design.scale[[channel for channel, _ in columns]]).sum())

    def _generator(self, column: Column) -> Generator:
        return self.run.generator("ties", self.design.series.names[column[0]], int(column[1]))

    def _uniform(self, column: Column) -> np.ndarray:
        return self._generator(column).uniform(-0.5, 0.5, self.design.n_rows)


def normal_scores(block: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles. Ties must have been broken."""
    scores = np.empty(block.shape)
    np.put_along_axis(scores, np.argsort(block, axis=1), _quantiles(block.shape[1]), axis=1)
    return scores


@lru_cache(maxsize=4)
def _quantiles(rows: int) -> np.ndarray:
    # Off centre, so that two columns, or the two sides of one, do not share exactly equal distances.
    wobble = np.random.default_rng(0).uniform(0.25, 0.75, rows)
    return ndtri((np.arange(rows) + wobble) / rows)
