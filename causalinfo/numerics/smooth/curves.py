"""Bounded transforms of single columns, from which the smooth terms and the test's features are made."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

TINY = 1e-300


def standardise(columns: np.ndarray) -> np.ndarray:
    """Centre and scale by the mean absolute deviation, which heavy tails sway less than the variance."""
    centred = columns - columns.mean(axis=-1, keepdims=True)
    centred /= np.sqrt(np.pi / 2) * np.abs(centred).mean(axis=-1, keepdims=True) + TINY
    return centred


def squash(values: np.ndarray, bound: float) -> np.ndarray:
    """Leave small values alone and bend large ones smoothly towards ±bound."""
    return values / np.sqrt(1 + np.square(values / bound))


def normalise(columns: np.ndarray) -> np.ndarray:
    """Centre and scale to unit length, in place. A column that is constant but for rounding becomes 0."""
    means = columns.mean(axis=-1, keepdims=True)
    columns -= means
    lengths = np.sqrt(np.einsum("...i,...i", columns, columns))[..., None]
    columns /= np.where(lengths > 1e-9 * np.abs(means) + TINY, lengths, np.inf)
    return columns


def half_wave(columns: np.ndarray, bound: float = 3.0) -> np.ndarray:
    """Half a cosine over the range of each standardised column, its tails drawn in to `bound`."""
    position = squash(columns, bound)
    position -= position.min(axis=-1, keepdims=True)
    position *= np.pi / (position.max(axis=-1, keepdims=True) + TINY)
    return np.cos(position, out=position)


def cosines(wave: np.ndarray, top_order: int) -> np.ndarray:
    """(order, ...): the cosines of 0 to `top_order` half turns, which are a half wave's Chebyshev series."""
    return np.moveaxis(chebvander(wave, top_order), -1, 0)


def highest_order(n_rows: int) -> int:
    return int(3 * n_rows**0.25)
