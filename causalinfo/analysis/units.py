"""The permutations of a contrast, with trials or with subjects as the unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causalinfo.analysis.pooling import Pool
from causalinfo.analysis.probes import Probe
from causalinfo.analysis.workers import Workers
from causalinfo.core.design import Design
from causalinfo.core.run import Run
from causalinfo.data.errors import DataError
from causalinfo.inference import permutations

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
        values = self._map(partial(_both_sides, self.probe), tasks, "permutations")
        (first, second), differences = values[0], values[:, 0] - values[:, 1]
        scores = permutations.standard_scores(differences)
        scores[1:] *= self._spread_lost_to_means()
        # Pooled trials differ in nothing but their number, so their mean difference is the bias of the fewer.
        n_first, n_second = self.pool.counts
        bias = differences[1:].mean(axis=0)
        return Permuted(first - bias * (n_first < n_second), second + bias * (n_second < n_first), scores)

    def _spread_lost_to_means(self) -> float:
        """Without its own mean, a real condition varies as one trial fewer would; a permuted one does not."""
        counts = np.array(self.pool.counts)
        return float(np.sqrt(np.sum(1 / (counts - self.design.evoked_removed)) / np.sum(1 / counts)))

    def subjects(self) -> Permuted:
        values = self._each_subject(self.probe.comparable_values)
        first, second = np.split(values, self.pool.counts[:1])
        if len(self.pool.counts) == 1:
            # An estimate is biased where no link exists, but its test's evidence is at most centred on zero.
            evidence = -ndtri(np.clip(self._each_subject(self.probe.pvalues), *_PVALUE_RANGE))
            return Permuted(first.mean(axis=0), None, self._flipped(evidence))
        if self.paired:
            scores = self._flipped(first - second)
        else:
            scores = permutations.welch_scores(
                values, self._arrangements(len(first), len(second), paired=False)
            )
        return Permuted(first.mean(axis=0), second.mean(axis=0), scores)

    def _flipped(self, values: np.ndarray) -> np.ndarray:
        kept = self._arrangements(len(values), len(values), paired=True)[:, : len(values)]
        return permutations.sign_flip_scores(values, kept)

    def _arrangements(self, n_first: int, n_second: int, *, paired: bool) -> np.ndarray:
        rng = self.workers.run.generator("contrast")
        return permutations.arrangements(n_first, n_second, self.n_resamples, rng, paired=paired)

    def _each_subject(self, read: Callable[[Design, Run], np.ndarray]) -> np.ndarray:
        return self._map(partial(_mean_over_pieces, read), self.pool.pieces, "subjects")

    def _map(self, work: Callable[..., np.ndarray], tasks: Sequence[object], label: str) -> np.ndarray:
        values = np.concatenate(self.workers.map(work, self.design, tasks, label))
        if not np.isfinite(values).all():
            raise DataError("A source predicts its target exactly, so there is no finite value to compare.")
        return values


def _both_sides(probe: Probe, design: Design, run: Run, arrangements: np.ndarray) -> np.ndarray:
    """(arrangement, side, link, ...)."""
    in_first = (each[design.trial] for each in arrangements)
    return np.array([[probe.values(design.subset(side), run) for side in (rows, ~rows)] for rows in in_first])


def _mean_over_pieces(
    read: Callable[[Design, Run], np.ndarray], design: Design, run: Run, pieces: Sequence[range]
) -> np.ndarray:
    """(1, link, ...)."""
    return np.mean([read(design.alone(trials), run) for trials in pieces], axis=0, keepdims=True)
