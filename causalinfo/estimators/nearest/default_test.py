"""The default test: KSG with many neighbours between the innovations of source and target.

Two nulls move the target's innovations. Trading them within cells of the given block is valid when they
are white, however they depend on that block. Shifting them, or swapping trials, is valid when they are free
of that block, whatever their memory. The larger p-value counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.nulls import LocalPermutation, Shift, Shuffler, TrialSwap, orders
from causalinfo.core.query import Columns, Query, lagged
from causalinfo.core.run import Run
from causalinfo.estimators.nearest.columns import Reader, normal_scores, rule_for
from causalinfo.estimators.nearest.innovations import innovations, of_even_spread, rounded_out, shrunk
from causalinfo.neighbors.batches import Batches

_MOST_ROWS = 50_000
_STRETCHES = 25  # of a longer recording
_ROWS_A_PART = 2000
_NEIGHBOURS = 32
_GIVEN_WEIGHT = 0.5
_ROWS_A_CELL = 16
_TRIALS_TO_SWAP = 8
_MOST_OLDER_LAGS = 24


class InnovationNull:
    """Marks the nulls of the default test, which move innovations and not the source."""

    name = "surrogate innovations"


@dataclass(frozen=True, kw_only=True)
class InCells(InnovationNull, LocalPermutation):
    size: int = _ROWS_A_CELL


class Shifted(InnovationNull, Shift):
    pass


class Swapped(InnovationNull, TrialSwap):
    pass


def default_nulls(design: Design) -> tuple[Shifted | Swapped, InCells]:
    note = f"The test used {_MOST_ROWS:,} of the rows, in {_STRETCHES} evenly spaced stretches."
    notes = (note,) * (design.n_rows > _MOST_ROWS)
    return (Swapped if _has_trials_to_swap(design) else Shifted)(notes=notes), InCells(notes=notes)


class Part(NamedTuple):
    """Some of the rows. Summing over parts keeps the cost in proportion to the rows."""

    design: Design
    given: np.ndarray
    batches: Batches


class Evidence:
    """The test statistic of one query, and its value under each null."""

    def __init__(self, design: Design, query: Query, theiler: int, run: Run) -> None:
        design.require_rows(len(query.scope) + 8, "the default k-NN test")
        self._run, self._key = run, design.key(query)
        design, source, target = _innovations(_thinned(design), query, run)
        given = Reader(design, run).jittered(query.given)
        self._parts = [
            _part(design.subset(rows), source[:, rows], target[:, rows], given[:, rows], theiler, run)
            for rows in _parts(design)
        ]
        self._shufflers: dict[InnovationNull, list[Shuffler]] = {}
        self.observed = float(np.mean([part.batches.observed for part in self._parts]))

    def resampled(self, null: InnovationNull, draws: range) -> np.ndarray:
        if null not in self._shufflers:
            self._shufflers[null] = [_shuffler(null, part) for part in self._parts]
        rngs = [self._run.generator(type(null).__name__, self._key, draw) for draw in draws]
        values = [
            part.batches.estimates(part.batches.moved.T, orders(shuffle, rngs))
            for part, shuffle in zip(self._parts, self._shufflers[null], strict=True)
        ]
        return np.mean(values, axis=0)


def _shuffler(null: InnovationNull, part: Part) -> Shuffler:
    if isinstance(null, InCells):
        return null.shuffler(part.given.T)
    assert isinstance(null, Shifted | Swapped)
    moves = null if _has_trials_to_swap(part.design) else Shift()
    return moves.shuffler(part.design.trial, part.design.time)


def _part(
    design: Design, source: np.ndarray, target: np.ndarray, given: np.ndarray, theiler: int, run: Run
) -> Part:
    theiler = min(theiler, design.n_rows // 4)
    rule = rule_for(design, min(_NEIGHBOURS, max(design.n_rows // 8, 2)), theiler)
    given = shrunk(given, _GIVEN_WEIGHT)
    return Part(design, given, Batches(rounded_out(target), rounded_out(source), given, rule, run))


def _innovations(design: Design, query: Query, run: Run) -> tuple[Design, np.ndarray, np.ndarray]:
    """The rows that have innovations, and those of source and target.

    Where the target's past is given, the regression also sees time, and as much more of that past as
    predicts the target. Trends and too few lags would otherwise leave a memory that mimics a link.
    """
    rng, channels = run.generator("innovations", design.key(query)), {channel for channel, _ in query.target}
    timed = any(channel in channels for channel, _ in query.given)

    def regress(design: Design, older: Columns) -> tuple[np.ndarray, np.ndarray]:
        reader = Reader(design, run)
        given = np.concatenate([reader.plain(query.given + older), _clock(design)[: int(timed)]])
        return innovations(reader.smoothed(query.source + query.target), given, rng), given

    residuals, given = regress(design, ())
    if timed and (older := _older_past(design, query, residuals[len(query.source) :], given)):
        design = design.deepened(max(design.depth, *(lag for _, lag in older)))
        residuals, given = regress(design, older)
    residuals = of_even_spread(residuals, given)
    return design, residuals[: len(query.source)], residuals[len(query.source) :]


def _older_past(design: Design, query: Query, residuals: np.ndarray, given: np.ndarray) -> Columns:
    """The target's further lags that its residuals call for, by the Bayesian information criterion."""
    history = design.signals.history[design.rows]
    channels = [channel for channel, _ in query.target]
    ceiling = min(_MOST_OLDER_LAGS, design.n_rows // (20 * len(channels)), int(np.median(history)) // 2)
    older = [c for lag in range(1, ceiling + 1) for c in lagged(channels, [lag]) if c not in query.scope]
    deep = history >= ceiling
    if not older or (rows := np.count_nonzero(deep)) < 2 * (len(given) + len(older)) + 8:
        return ()
    known = np.vstack([np.ones(rows), given[:, deep], design.columns(older, deep).T])
    triangle = np.linalg.qr(np.vstack([known, normal_scores(residuals[:, deep])]).T, mode="r")
    squares = np.square(triangle[1 + len(given) :, len(known) :])
    errors = np.cumsum(squares[::-1], axis=0)[::-1][: len(older) + 1]
    criterion = rows * np.log(errors).sum(axis=1) + np.arange(len(errors)) * len(channels) * np.log(rows)
    return tuple(older[: criterion.argmin()])


def _clock(design: Design) -> np.ndarray:
    """(1, row): the time within trials if there are enough to swap, or else through the recording."""
    return (design.time if _has_trials_to_swap(design) else design.rows)[None].astype(float)


def _has_trials_to_swap(design: Design) -> bool:
    return bool(np.median(np.bincount(design.time)[design.time]) >= _TRIALS_TO_SWAP)


def _thinned(design: Design) -> Design:
    if design.n_rows <= _MOST_ROWS:
        return design
    starts = np.linspace(0, design.n_rows - _MOST_ROWS // _STRETCHES, _STRETCHES).astype(int)
    return design.subset((starts[:, None] + np.arange(_MOST_ROWS // _STRETCHES)).ravel())


def _parts(design: Design) -> list[np.ndarray]:
    """Stretches of time; with trials to swap, each holds the same times of all of them."""
    rows = np.argsort(design.time, kind="stable") if _has_trials_to_swap(design) else np.arange(design.n_rows)
    return [np.sort(part) for part in np.array_split(rows, -(-design.n_rows // _ROWS_A_PART))]
