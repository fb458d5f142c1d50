"""Innovations, and the space in which they are compared.

Subtracting a function of the given block from source or target, scaling them by one, or warping any column
monotonically leaves I(source; target | given) as it is. It does move the density towards a product of round
ones, where neighbour counts have the least bias.
"""

import numpy as np
from numpy.random import Generator

from causalinfo.core.query import Columns
from causalinfo.estimators.ties import normal_scores
from causalinfo.numerics.smooth.regression import loo_residuals
from causalinfo.numerics.smooth.ridge import Ridge
from causalinfo.numerics.smooth.spans import by_column, linear_span, remove
from causalinfo.numerics.spread import log_sizes, news_of, spread_terms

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


def linear_residuals(block: np.ndarray, given: np.ndarray) -> np.ndarray:
    return remove(block, linear_span(by_column(given.T)))


def log_spread(errors: np.ndarray, block: np.ndarray, columns: Columns) -> np.ndarray:
    """(row,): the log of the errors' spread as the block predicts it from the other rows, with a mean of 0."""
    terms = spread_terms(normal_scores(block), news_of(block, np.array([channel for channel, _ in columns])))
    sizes, constant = log_sizes(errors), np.full((1, len(errors)), len(errors) ** -0.5)
    predicted = sizes - Ridge(constant, terms.astype(float)).loo_residuals(sizes[None])[0]
    return predicted - predicted.mean()


def linear_information(source: np.ndarray, target: np.ndarray) -> float:
    """That of Gaussians with these correlations, less what chance gives."""
    scores = normal_scores(target)
    left = max(linear_residuals(scores, source).var(), NOISE_FLOOR**2)
    return float(np.log(scores.var() / left) - len(source) / scores.size) / 2


def main_components(block: np.ndarray) -> np.ndarray:
    """The two directions along which the block varies most."""
    return np.linalg.eigh(np.cov(block))[1][:, -2:].T @ block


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
