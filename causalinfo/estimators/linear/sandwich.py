"""Sandwich estimates of the covariance of a source's score.

Its terms may be taken row by row, which allows for changing variance; frequency by frequency, which allows
for residuals that are not white; or cluster by cluster, which allows for both but is the noisiest. Each
gives the identity where the F test is right.
"""

import numpy as np
from scipy import fft

from causalinfo.estimators.linear.scores import Terms, row_products
from causalinfo.estimators.linear.screen import Signs
from causalinfo.numerics.gram import invert_triangle

_HIGHEST_LEVERAGE = 0.95


def shrinkage(terms: Terms, signs: Signs) -> np.ndarray:
    """(pair, column, column): takes the score's covariance down to the identity, by the estimates called for."""
    wanted = [sign | signs.coloured for sign in (signs.uneven, signs.correlated, signs.clustered)]
    shrink = np.tile(np.eye(terms.width), (len(terms.pairs), 1, 1))
    for covariance, chosen in zip(_covariances(terms, *wanted[:2]), wanted, strict=True):
        shrink[chosen] = _covering(shrink[chosen], covariance[chosen])
    return shrink


def _covariances(terms: Terms, by_row: np.ndarray, by_frequency: np.ndarray) -> np.ndarray:
    """By row and by frequency for the chosen pairs, and by cluster for all. The first two need leverages."""
    n_predictors = terms.model.n_predictors if (by_row | by_frequency).any() else 0
    weights = np.concatenate([invert_triangle(terms.model.root).T[:n_predictors], terms.weights])
    covariances = np.zeros((3, len(terms.pairs), terms.width, terms.width))
    for rows in terms.stretches:
        values, (count, length) = terms.read(rows, weights), rows.shape
        covariances[2] += terms.cluster_covariance(rows, *terms.split(values[n_predictors:]))
        if by_row.any():
            covariances[0, by_row] += _covariance(terms, values, by_row, 1)
        if by_frequency.any():
            padded = fft.next_fast_len(length, real=True)
            values = fft.dct(values.reshape(-1, count, length), n=padded, norm="ortho", overwrite_x=True)
            waves = values.reshape(len(values), -1)
            covariances[1, by_frequency] += _covariance(terms, waves, by_frequency, padded / length)
    return covariances


def _covariance(terms: Terms, values: np.ndarray, chosen: np.ndarray, dilution: float) -> np.ndarray:
    """The jackknife's form (HC3) under the null. Padding with zeros has diluted the values."""
    predictors = values[: terms.model.n_predictors]
    directions, residuals = terms.split(values[len(predictors) :])
    leverage = np.einsum("cr,cr->r", predictors, predictors) - np.einsum(
        "scr,scr->sr", directions, directions
    )
    mean_leverage = (len(predictors) - terms.width) / terms.n_rows
    gains = (1 - mean_leverage) / (1 - np.minimum(dilution * leverage, _HIGHEST_LEVERAGE))
    # Under the null the fitted response is part of the residual. Dual vectors already hold it.
    fitted = terms.effects[chosen] * (not terms.model.inside)
    products = row_products(directions, residuals, gains, terms.pairs[chosen], fitted)
    return products * (terms.n_rows * dilution / (1 + np.sum(fitted**2, axis=1)))[:, None, None]


def _covering(shrink: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Shrinks further along each axis where `covariance`, as shrunk so far, still exceeds 1."""
    variances, axes = np.linalg.eigh(shrink @ covariance @ shrink.mT)
    return (axes / np.sqrt(np.maximum(variances, 1))[:, None]) @ axes.mT @ shrink
