"""Normal scores as a map that can be undone. No measure of information changes under it."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri


class Warp(NamedTuple):
    """A rising, piecewise linear map that takes one column close to a standard normal distribution."""

    knots: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The knots are evenly spaced in the scores, so the tails get as many as the centre."""
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) < 2:
            return cls(distinct[0] + np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        scores = ndtri((np.cumsum(counts) - counts / 2) / len(values))
        wanted = np.linspace(scores[0], scores[-1], round(2 * len(values) ** (1 / 3)))
        kept = np.unique(np.searchsorted(scores, wanted).clip(max=len(scores) - 1))
        return cls(distinct[kept], scores[kept])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The scores. Beyond the outer knots they stay level."""
        return np.interp(values, self.knots, self.scores)

    def undo(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.knots)

    def log_slope(self, values: np.ndarray) -> np.ndarray:
        """What a log density of the scores gains when it is taken as one of the values."""
        piece = np.searchsorted(self.knots, values).clip(1, len(self.knots) - 1) - 1
        return np.log(np.diff(self.scores) / np.diff(self.knots))[piece]
