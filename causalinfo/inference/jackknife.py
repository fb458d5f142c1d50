"""Errors of spectra, from refits that each leave out a group of trials or a stretch of time.

This assumes no model of the noise: only that the groups are close to independent.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from causalinfo.core.design import Design

N_GROUPS = 32
_FEWEST_WHOLE_TRIALS = 10
_LARGEST_SHARE = 0.2  # of the items in one trial
_TINY = np.finfo(float).tiny


def split_into_groups(trial: np.ndarray, position: np.ndarray, n_groups: int = N_GROUPS) -> np.ndarray:
    """Each item's group, from 0: runs of whole trials where there are enough, or else runs of `position`."""
    lengths = np.bincount(trial)
    whole = np.count_nonzero(lengths) >= _FEWEST_WHOLE_TRIALS and lengths.max() <= _LARGEST_SHARE * len(trial)
    _, unit, sizes = np.unique(trial if whole else position, return_inverse=True, return_counts=True)
    if len(sizes) <= n_groups:
        return unit
    return np.unique((np.cumsum(sizes) - sizes) * n_groups // len(unit), return_inverse=True)[1][unit]


def row_groups(design: Design, n_groups: int = N_GROUPS) -> np.ndarray:
    """Removing the mean of a few trials ties their simultaneous rows together, so those share a group."""
    return split_into_groups(design.trial, design.time if design.evoked_removed else design.rows, n_groups)


class Spread(NamedTuple):
    """The jackknife's account of an estimate."""

    mean: np.ndarray  # of the replicates
    variance: np.ndarray  # of the estimate
    df: int
    turning: np.ndarray  # the angle through which the errors turn along the last axis

    @classmethod
    def of(cls, estimate: np.ndarray, replicates: Iterable[np.ndarray]) -> "Spread":
        """Takes the replicates one at a time, so that memory does not grow with their number."""
        count, sums, squares = 0, np.zeros_like(estimate), np.zeros_like(estimate)
        neighbours = np.zeros_like(estimate[..., 1:])
        for replicate in replicates:
            change = replicate - estimate
            count, sums, squares = count + 1, sums + change, squares + change**2
            neighbours += change[..., 1:] * change[..., :-1]
        squares = np.maximum(squares - sums**2 / count, _TINY)
        neighbours -= sums[..., 1:] * sums[..., :-1] / count
        cosines = np.clip(neighbours / np.sqrt(squares[..., 1:]) / np.sqrt(squares[..., :-1]), -1, 1)
        turning = np.arccos(cosines).sum(axis=-1, keepdims=True)
        return cls(estimate + sums / count, squares * (count - 1) / count, count - 1, turning)

    def pvalue_above_zero(self, estimate: np.ndarray) -> np.ndarray:
        return stdtr(self.df, -self._studentized(estimate))

    def family_pvalue_above_zero(self, estimate: np.ndarray) -> np.ndarray:
        """Corrected for the whole of the last axis, by Hotelling's bound on the maximum of a t curve."""
        height = np.maximum(self._studentized(estimate), 0)
        crossings = self.turning / (2 * np.pi) * (1 + height**2 / self.df) ** ((1 - self.df) / 2)
        return np.minimum(self.pvalue_above_zero(estimate) + crossings, 1)

    def _studentized(self, estimate: np.ndarray) -> np.ndarray:
        return np.clip(estimate / np.sqrt(self.variance), -1e100, 1e100)


def interval_of_square(root: np.ndarray, spread: Spread, level: float) -> tuple[np.ndarray, np.ndarray]:
    """A confidence interval for the square of `root`, whose jackknife is `spread`.

    Causality behaves like a squared length: its root is close to normal, and noise adds to the square.
    """
    margin = stdtrit(spread.df, (1 + level) / 2) * np.sqrt(spread.variance)
    bias_of_square = spread.df * (spread.mean**2 - root**2) + spread.variance
    excess = np.maximum(bias_of_square - spread.variance, 0)
    low, high = np.maximum(root - margin, 0) ** 2 - excess, (root + margin) ** 2 - excess
    return np.maximum(low, 0), np.maximum(high, np.maximum(root, margin) ** 2)
