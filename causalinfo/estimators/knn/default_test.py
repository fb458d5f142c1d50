"""The default test: KSG with many neighbours between the innovations of source and target.

Of two nulls the larger p-value counts. Shifting the source's innovations, or swapping them between trials, is
valid when they are free of the given block, whatever their memory. Trading the target's within cells of that
block is valid when they are white, however they depend on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from causalinfo.core.design import Design
from causalinfo.core.nulls import LocalPermutation, Shift, Shuffler, TrialSwap, orders
from causalinfo.core.query import Query
from causalinfo.estimators.knn.columns import Reader, normal_scores, rule_for
from causalinfo.estimators.knn.innovations import innovations, most_linear, rounded_out, shrunk, spread_of
from causalinfo.estimators.knn.memory import unexplained_memory
from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.execution.run import Run

_MOST_ROWS = 20_000
_STRETCHES = 10  # of a longer recording
_ROWS_A_PART = 2000
_NEIGHBOURS = 32
_GIVEN_WEIGHT = 0.5
_ROWS_A_CELL = 4
_CELL_GIVEN_WEIGHT = 0.2
_MOST_MEAN_WEIGHT = 4
_MEAN_BLUR = 0.1
_TRIALS_TO_SWAP = 8


class InnovationNull:
    """Marks the nulls of the default test, which move innovations and not the source."""

    name = "surrogate innovations"


@dataclass(frozen=True, kw_only=True)
class InCells(InnovationNull, LocalPermutation):
    size: int = _ROWS_A_CELL


class Shifted(InnovationNull, Shift):
    """Or swapped between trials, where there are enough."""


def default_nulls(design: Design) -> tuple[Shifted, InCells]:
    note = f"The test used {_MOST_ROWS:,} of the rows, in {_STRETCHES} evenly spaced stretches."
    notes = (note,) * (design.n_rows > _MOST_ROWS)
    return Shifted(notes=notes), InCells(notes=notes)


class Blocks(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    given: np.ndarray
    likeness: np.ndarray  # the space in which cells are cut


class Part:
    """Some of the rows. Summing over parts keeps the cost in proportion to the rows."""

    def __init__(self, design: Design, blocks: Blocks, theiler: int, run: Run) -> None:
        self._design, self._run = design, run
        self._source, self._target = rounded_out(blocks.source), rounded_out(blocks.target)
        self._given, self._likeness = shrunk(blocks.given, _GIVEN_WEIGHT), blocks.likeness
        k = min(_NEIGHBOURS, max(design.n_rows // 8, 2))
        self._rule = rule_for(design, k, min(theiler, design.n_rows // 4))
        self.observed = self._shifting[0].observed

    def resampled(self, null: InnovationNull, rngs: Sequence[Generator]) -> np.ndarray:
        batches, shuffle = self._trading if isinstance(null, InCells) else self._shifting
        return batches.estimates(batches.moved.T, orders(shuffle, rngs))

    @cached_property
    def _shifting(self) -> tuple[Batches, Shuffler]:
        moves = TrialSwap() if _has_trials_to_swap(self._design) else Shift()
        batches = Batches(self._source, self._target, self._given, self._rule, self._run)
        return batches, moves.shuffler(self._design.trial, self._design.time)

    @cached_property
    def _trading(self) -> tuple[Batches, Shuffler]:
        batches = Batches(self._target, self._source, self._given, self._rule, self._run)
        return batches, InCells().shuffler(self._likeness.T)


class Evidence:
    """The test statistic of one query, and its value under each null."""

    def __init__(self, design: Design, query: Query, theiler: int, run: Run) -> None:
        design.require_rows(len(query.scope) + 8, "the default k-NN test")
        self._run, self._key = run, design.key(query)
        design, blocks = _innovations(_thinned(design), query, run)
        self._parts = [
            Part(design.subset(rows), Blocks(*(block[:, rows] for block in blocks)), theiler, run)
            for rows in _parts(design)
        ]
        self.observed = float(np.mean([part.observed for part in self._parts]))

    def resampled(self, null: InnovationNull, draws: range) -> np.ndarray:
        rngs = [self._run.generator(type(null).__name__, self._key, draw) for draw in draws]
        return np.mean([part.resampled(null, rngs) for part in self._parts], axis=0)


def is_given_its_past(query: Query) -> bool:
    """If the target's past is not given, as in plain mutual information, its memory, trends and hum all count."""
    return not {channel for channel, _ in query.target}.isdisjoint(channel for channel, _ in query.given)


def _innovations(design: Design, query: Query, run: Run) -> tuple[Design, Blocks]:
    """The rows that have innovations, and their blocks."""
    rng, reader = run.generator("innovations", design.key(query)), Reader(design, run)
    source, target, given = most_linear(
        [reader.smoothed(query.source), reader.smoothed(query.target), reader.jittered(query.given)]
    )
    source, residuals = np.split(innovations(np.concatenate([source, target]), given, rng), [len(source)])
    sizing = given
    if is_given_its_past(query):
        rows, memory = unexplained_memory(design, query, residuals, given, _clocks(design))
        if len(memory):
            design = design.subset(rows)
            source, target, given = (block[:, rows] for block in (source, target, given))
            residuals = innovations(target, np.concatenate([given, memory]), rng)
        sizing = np.vstack([given, _clocks(design) + rng.random(design.n_rows)])
    spread = spread_of(residuals, normal_scores(sizing))
    return design, Blocks(source, residuals / spread, given, _likeness(target, residuals, spread, given, rng))


def _likeness(
    target: np.ndarray, residuals: np.ndarray, spread: np.ndarray, given: np.ndarray, rng: Generator
) -> np.ndarray:
    """Coordinates in which near rows have alike innovations: the predicted mean and spread weigh the most."""
    if not len(given):
        return given
    mean = target - residuals
    weight = np.minimum(mean.std(axis=1) / residuals.std(axis=1), _MOST_MEAN_WEIGHT)[:, None]
    # A row's leave-one-out prediction leans away from its own residual. Among tied rows that alone would
    # sort the cells, and alike residuals would be traded.
    mean += _MEAN_BLUR * np.median(np.abs(residuals), axis=1, keepdims=True) * rng.standard_normal(mean.shape)
    return np.concatenate(
        [weight * normal_scores(mean), 2 * np.log(spread), shrunk(given, _CELL_GIVEN_WEIGHT)]
    )


def _clocks(design: Design) -> np.ndarray:
    """(clock, row): the time through the recording, and within trials if there are enough to swap."""
    return np.array([design.rows, design.time][: 1 + _has_trials_to_swap(design)], dtype=float)


def _has_trials_to_swap(design: Design) -> bool:
    """Swaps discount all that is locked to time, so they are not for data whose evoked response is kept."""
    trials_at_each_time = np.bincount(design.time)[design.time]
    return design.evoked_removed and bool(np.median(trials_at_each_time) >= _TRIALS_TO_SWAP)


def _thinned(design: Design) -> Design:
    if design.n_rows <= _MOST_ROWS:
        return design
    starts = np.linspace(0, design.n_rows - _MOST_ROWS // _STRETCHES, _STRETCHES).astype(int)
    return design.subset((starts[:, None] + np.arange(_MOST_ROWS // _STRETCHES)).ravel())


def _parts(design: Design) -> list[np.ndarray]:
    """Stretches of time; with trials to swap, each holds the same times of all of them."""
    rows = np.argsort(design.time, kind="stable") if _has_trials_to_swap(design) else np.arange(design.n_rows)
    return [np.sort(part) for part in np.array_split(rows, -(-design.n_rows // _ROWS_A_PART))]
