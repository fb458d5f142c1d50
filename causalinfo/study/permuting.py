"""The permutations of a contrast, with trials or with subjects as the unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from causalinfo.core.design import Design
from causalinfo.data.errors import DataError
from causalinfo.execution.run import Run
from causalinfo.execution.workers import Workers
from causalinfo.inference import permutations
from causalinfo.study.contrast_statistics import Probe
from causalinfo.study.pooling import Pool

_ARRANGEMENTS_A_TASK = 20
_PVALUE_RANGE = 1e-8, 0.99  # so that no subject's evidence is infinite, either way


class Permuted(NamedTuple):
    first: np.ndarray
    second: np.ndarray | None
    scores: np.ndarray


@dataclass(frozen=True)
class Permuter:
    pool: Pool
    design: Design
    probe: Probe
    workers: Workers
    n_resamples: int
    paired: bool

    def trials(self) -> Permuted:
        in_first = self._arrangements(*self.pool.counts, paired=self.paired)
        tasks = np.split(in_first, range(_ARRANGEMENTS_A_TASK, len(in_first), _ARRANGEMENTS_A_TASK))
        values = np.concatenate(self._map(partial(_both_sides, self.probe), tasks, "permutations"))
        first, second = values[:, 0], values[:, 1]
        scores = permutations.standard_scores(_symmetric(first) - _symmetric(second))
        scores[1:] *= self._spread_lost_to_means()
        # Pooled trials differ in nothing but their number, so their mean difference is the bias of the fewer.
        n_first, n_second = self.pool.counts
        bias = (first[1:] - second[1:]).mean(axis=0)
        return Permuted(
            first[0] - bias * (n_first < n_second), second[0] + bias * (n_second < n_first), scores
        )

    def _spread_lost_to_means(self) -> float:
        """Without its own mean, a real condition varies as one trial fewer would; a permuted one does not."""
        counts = np.array(self.pool.counts)
        return float(np.sqrt(np.sum(1 / (counts - self.design.evoked_removed)) / np.sum(1 / counts)))

    def subjects(self) -> Permuted:
        by_subject, n_first = self._each_piece(self.probe.comparable_values), self.pool.counts[0]
        values = np.array([pieces.mean(axis=0) for pieces in by_subject])
        if len(self.pool.counts) == 1:
            # An estimate is biased where no link exists, but its test's evidence is at most centred on zero.
            pvalues = np.concatenate(self._each_piece(self.probe.pvalues))
            return Permuted(
                values.mean(axis=0), None, self._flipped(-ndtri(np.clip(pvalues, *_PVALUE_RANGE)))
            )
        tested = np.array([_symmetric(pieces).mean(axis=0) for pieces in by_subject])
        if self.paired:
            scores = self._flipped(tested[:n_first] - tested[n_first:])
        else:
            scores = permutations.welch_scores(tested, self._arrangements(*self.pool.counts, paired=False))
        return Permuted(values[:n_first].mean(axis=0), values[n_first:].mean(axis=0), scores)

    def link_pvalues(self) -> np.ndarray:
        """(link,): whether the link exists on either side, by the default test and Fisher's method over recordings.

        A difference needs that, since hum, filters and unlike rates move estimates where there is no link.
        """
        pvalues = self._each_piece(self.probe.link_pvalues)
        surprise = np.array([-2 * np.log(np.maximum(pieces, 1e-300)).mean(axis=0) for pieces in pvalues])
        sides = [chdtrc(2 * len(side), side.sum(axis=0)) for side in np.split(surprise, [self.pool.n_first])]
        return np.minimum(2 * np.minimum(*sides), 1)

    def _flipped(self, values: np.ndarray) -> np.ndarray:
        kept = self._arrangements(len(values), len(values), paired=True)[:, : len(values)]
        return permutations.sign_flip_scores(values, kept)

    def _arrangements(self, n_first: int, n_second: int, *, paired: bool) -> np.ndarray:
        rng = self.workers.run.generator("contrast")
        return permutations.arrangements(n_first, n_second, self.n_resamples, rng, paired=paired)

    def _each_piece(self, read: Callable[[Design, Run], np.ndarray]) -> list[np.ndarray]:
        return self._map(partial(_read_pieces, read), self.pool.pieces, "recordings")

    def _map(self, work: Callable[..., np.ndarray], tasks: Sequence[object], label: str) -> list[np.ndarray]:
        answers = self.workers.map(work, self.design, tasks, label)
        if not all(np.isfinite(values).all() for values in answers):
            raise DataError("A source predicts its target exactly, so there is no finite value to compare.")
        return answers


def _symmetric(values: np.ndarray) -> np.ndarray:
    """Estimates of a weak link are skewed like χ², whose cube root is close to normal (Wilson and Hilferty)."""
    return np.cbrt(values)


def _both_sides(probe: Probe, design: Design, run: Run, arrangements: np.ndarray) -> np.ndarray:
    """(arrangement, side, link, ...)."""
    in_first = (each[design.trial] for each in arrangements)
    return np.array([[probe.values(design.subset(side), run) for side in (rows, ~rows)] for rows in in_first])


def _read_pieces(
    read: Callable[[Design, Run], np.ndarray], design: Design, run: Run, pieces: Sequence[range]
) -> np.ndarray:
    """(piece, link, ...)."""
    return np.array([read(design.alone(trials), run) for trials in pieces])
