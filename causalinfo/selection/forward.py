"""Greedy selection of the columns that predict a target, by the default test's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Columns
from causalinfo.inference.feature_scores import FeatureScores

QUICK_ROWS, MAX_ROWS = 4000, 50_000
MAX_CHOSEN = 24
MAX_WITH_WEAK = 8  # weak effects are many in long real recordings, and must not swamp the strong ones
ROWS_PER_CHOICE = 15
PAIR_SHARE = 0.2  # of the level, for two columns that act only together
_STRETCHES = 20
_PAIR_CELLS = 2**23

Evidence = dict[Column, float]  # each column's log p-value


def singly(columns: Columns) -> list[Columns]:
    """Each column as a candidate of its own."""
    return [(column,) for column in columns]


def log_pvalues(design: Design, sources: Sequence[Columns], target: Columns, given: Columns) -> np.ndarray:
    """The test on no more rows than selection uses."""
    design = thinned(design, MAX_ROWS)
    return _scan(_scores(design, target, given), design, sources)


def _scores(design: Design, target: Columns, given: Columns) -> FeatureScores:
    return FeatureScores(
        design.numbers(target), design.numbers(given), n_means=design.n_means, screening=True
    )


def _scan(scores: FeatureScores, design: Design, sources: Sequence[Columns]) -> np.ndarray:
    """The log p-value of each source, with few of them in memory at once."""
    size = max(1, 2**22 // (max(map(len, sources), default=1) * design.n_rows))
    batches = (sources[first : first + size] for first in range(0, len(sources), size))
    return np.concatenate(
        [np.empty(0), *(scores.log_pvalues(list(map(design.numbers, each))) for each in batches)]
    )


def select(
    design: Design,
    target: Columns,
    fixed: Columns,
    candidates: Sequence[Columns],
    level: float,
    weak: Sequence[Columns] = (),
) -> Evidence:
    """The columns that predict `target` beyond the `fixed` ones, the strongest first.

    A candidate is a group of columns that enter together. Growth stops when the largest statistic among
    the candidates is within what chance gives their maximum at `level`, by Bonferroni's bound. A long
    recording is searched on some of its rows first, and on many only for the weak effects that remain: those
    of the `weak` candidates, if some are named.
    """
    long = design.n_rows > QUICK_ROWS
    quick = _Search(thinned(design, QUICK_ROWS), target, fixed, candidates, level / 2 if long else level)
    kept = quick.prune(tuple(quick.grow(min(MAX_CHOSEN, max(2, design.n_rows // ROWS_PER_CHOICE)))))
    if long:
        whole = _Search(
            thinned(design, MAX_ROWS), target, fixed + tuple(kept), weak or candidates, quick.level
        )
        kept |= whole.grow(MAX_WITH_WEAK - len(kept))
    return kept


@dataclass(frozen=True)
class _Search:
    design: Design
    target: Columns
    fixed: Columns
    candidates: Sequence[Columns]
    level: float

    def grow(self, room: int) -> Evidence:
        chosen: Evidence = {}
        promising: dict[Columns, float] = {}
        while len(chosen) < room and (remaining := _without(self.candidates, self.fixed + tuple(chosen))):
            test = self._test(tuple(chosen))
            # Those that passed last time are tried first, so most steps need no scan of all the candidates.
            promising = (
                self._passing(test, _without(list(promising), tuple(chosen)), self._threshold)
                or self._passing(test, remaining, self._threshold)
                or self._passing_pair(test, remaining)
            )
            if not promising:
                break
            stride = max(1, len(chosen) // 2)  # a long search speeds up, and leaves more to the pruning
            chosen |= {column: promising[group] for group in list(promising)[:stride] for column in group}
        return chosen

    def prune(self, chosen: Columns) -> Evidence:
        """Drops, from the last chosen to the first, each column that the others make needless."""
        kept = dict.fromkeys(chosen, 0.0)
        for column in reversed(chosen):
            del kept[column]
            if passed := self._passing(self._test(tuple(kept)), [(column,)], self._threshold):
                kept[column] = passed[column,]
        return dict(sorted(kept.items(), key=lambda item: item[1]))

    @property
    def _threshold(self) -> float:
        return float(np.log(self.level * (1 - PAIR_SHARE) / len(self.candidates)))

    def _test(self, chosen: Columns) -> FeatureScores:
        return _scores(self.design, self.target, self.fixed + chosen)

    def _passing(
        self, test: FeatureScores, groups: Sequence[Columns], threshold: float
    ) -> dict[Columns, float]:
        """The groups whose log p-value is below the threshold, the strongest first."""
        found = _scan(test, self.design, groups)
        return {groups[i]: float(found[i]) for i in np.argsort(found, kind="stable") if found[i] < threshold}

    def _passing_pair(self, test: FeatureScores, groups: Sequence[Columns]) -> dict[Columns, float]:
        if len(groups) < 2:
            return {}
        leading = tuple(group[0] for group in groups)
        rows = slice(None, None, -(-len(leading) * self.design.n_rows // _PAIR_CELLS))
        pair = tuple(leading[index] for index in test.best_pair(self.design.columns(leading, rows), rows))
        n_pairs = len(groups) * (len(groups) - 1) / 2
        return self._passing(test, [pair], float(np.log(self.level * PAIR_SHARE / n_pairs)))


def thinned(design: Design, max_rows: int) -> Design:
    """At most `max_rows` of the rows, in stretches that cover the recording."""
    if design.n_rows <= max_rows:
        return design
    starts = np.arange(_STRETCHES) * design.n_rows // _STRETCHES
    return design.subset((starts[:, None] + np.arange(max_rows // _STRETCHES)).ravel())


def _without(groups: Sequence[Columns], taken: Columns) -> list[Columns]:
    """The groups whose leading column is still free, less any other column that is not."""
    return [
        tuple(column for column in group if column not in taken) for group in groups if group[0] not in taken
    ]
