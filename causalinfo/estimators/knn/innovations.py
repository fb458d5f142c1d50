"""Innovations, and the space in which they are compared.

Subtracting a function of the given block from source or target, scaling them by one, or warping any column
monotonically leaves I(source; target | given) as it is. It does move the density towards a product of round
ones, where neighbour counts have the least bias.
"""

import numpy as np
from numpy.random import Generator

from causalinfo.estimators.knn.columns import normal_scores
from causalinfo.numerics.smooth.regression import loo_residuals

NOISE_FLOOR = 1e-7  # in z-scores; keeps an exact prediction from leaving only rounding error, or ties
_CLEARLY_TIGHTER = 0.01


def most_linear(blocks: list[np.ndarray]) -> list[np.ndarray]:
    """The blocks, or their normal scores where those are more tightly correlated, as with skewed data."""
    scores = [normal_scores(block) for block in blocks]
    as_given, as_scores = (
        np.linalg.slogdet(np.corrcoef(np.concatenate(each)))[1] for each in (blocks, scores)
    )
    return scores if as_scores < as_given - _CLEARLY_TIGHTER else blocks


def innovations(block: np.ndarray, given: np.ndarray, rng: Generator) -> np.ndarray:
    """What a smooth function of `given` leaves of the block."""
    residuals = loo_residuals(block.T, given.T).T if len(given) else block
    return residuals + NOISE_FLOOR * rng.standard_normal(block.shape)


def rounded_out(block: np.ndarray) -> np.ndarray:
    """Normal scores of the whitened block, so that a thin direction of it counts as much as any other."""
    if len(block) > 1:
        spectrum, axes = np.linalg.eigh(np.cov(block))
        block = (axes / np.sqrt(np.maximum(spectrum, 1e-14 * spectrum[-1]))) @ axes.T @ block
    return normal_scores(block)


def shrunk(given: np.ndarray, weight: float) -> np.ndarray:
    """The given block, made to count for less in distances: the regression has done most of its work.

    The largest of many differences is large, so a wide block is shrunk further.
    """
    return normal_scores(given) * (weight / max(len(given), 1) ** (1 / 3))
