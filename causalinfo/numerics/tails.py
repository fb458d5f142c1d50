"""Tail probabilities as logarithms, which still rank evidence that is too strong for a float."""

import numpy as np
from scipy import special


def log_chi2_tail(statistic: np.ndarray, freedom: np.ndarray | int) -> np.ndarray:
    """The log of the χ² tail, still ordered where the tail itself underflows."""
    tail = special.chdtrc(freedom, statistic)
    shape, half = np.divide(freedom, 2), np.maximum(statistic, 1) / 2
    leading_term = (shape - 1) * np.log(half) - half - special.gammaln(shape)
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), leading_term)


def log_f_tail(statistic: np.ndarray | float, numerator: np.ndarray | int, denominator: float) -> np.ndarray:
    """The log of the F tail. Where that underflows, it is that of the likelihood ratio's χ²."""
    tail = special.fdtrc(numerator, denominator, statistic)
    if np.all(tail > 1e-300):
        return np.log(tail)
    far = log_chi2_tail(denominator * np.log1p(statistic * numerator / denominator), numerator)
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), np.minimum(far, np.log(1e-300)))
