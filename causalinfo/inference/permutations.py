"""Permutation tests over trials or subjects.

Scores have the axes (arrangement, link, ...), with time and frequency last. The first arrangement is the real one.
"""

import numpy as np
from scipy import ndimage

from causalinfo.inference.corrections import CORRECTIONS, adjust, exceedance

CONTRAST_CORRECTIONS = ("auto", "cluster", *CORRECTIONS)

_CLUSTER_THRESHOLD = 2.0


def arrangements(
    n_first: int, n_second: int, n_resamples: int, rng: np.random.Generator, *, paired: bool
) -> np.ndarray:
    """(1 + draw, unit): whether each unit, the first condition's and then the second's, counts as first."""
    real = np.arange(n_first + n_second) < n_first
    if paired:
        kept = rng.random((n_resamples, n_first)) < 0.5
        return np.vstack([real, np.hstack([kept, ~kept])])
    return np.vstack([real, rng.permuted(np.tile(real, (n_resamples, 1)), axis=1)])


def standard_scores(differences: np.ndarray) -> np.ndarray:
    """Each cell's differences in units of their own spread, so that no link dominates a maximum."""
    return _ratio(differences - differences.mean(axis=0), differences.std(axis=0))


def welch_scores(values: np.ndarray, in_first: np.ndarray) -> np.ndarray:
    """Welch's t for `values` (unit, ...), as a normal score, so that groups may differ in size and variance."""
    values, n_first = values - values.mean(axis=0), in_first[0].sum()
    (first, first_error), (second, second_error) = _means(values, in_first), _means(values, ~in_first)
    t = _ratio(first - second, np.sqrt(first_error + second_error))
    share = first_error / np.maximum(first_error + second_error, 1e-300)
    df = 1 / (share**2 / (n_first - 1) + (1 - share) ** 2 / (len(values) - n_first - 1))
    return np.sign(t) * np.sqrt((df - 0.5) * np.log1p(t**2 / df))  # Wallace's approximation


def sign_flip_scores(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The one-sample t for `values` (unit, ...), with the sign of each unit that is not `kept` flipped."""
    mean = np.tensordot(np.where(kept, 1.0, -1.0), values, 1) / len(values)
    return _ratio(mean, np.sqrt(np.maximum((values**2).mean(axis=0) - mean**2, 0) / (len(values) - 1)))


def _means(values: np.ndarray, member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean over each arrangement's members, and its squared standard error."""
    count = member[0].sum()
    mean = np.tensordot(member / count, values, 1)
    return mean, np.maximum(np.tensordot(member / count, values**2, 1) - mean**2, 0) / (count - 1)


def _ratio(effect: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return effect / np.maximum(spread, 1e-6 * np.abs(effect) + 1e-300)


def judge(
    scores: np.ndarray, at_least: np.ndarray, correction: str, *, two_sided: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's p-value, plain and corrected. A cell in a cluster gets the cluster's, and any other gets 1.

    `at_least` (link,) holds the p-values of another test that each link must pass too.
    """
    at_least = at_least.reshape(-1, *[1] * (scores.ndim - 2))
    size = np.abs(scores) if two_sided else scores
    pvalue = np.maximum((size >= size[0] - 1e-9 * np.abs(size[0])).mean(axis=0), at_least)
    if correction == "cluster":
        size = np.array([_cluster_mass(each) + two_sided * _cluster_mass(-each) for each in scores])
    elif correction != "max":
        return pvalue, adjust(pvalue, correction)
    family_wise = exceedance(size[0], size[1:].reshape(len(size) - 1, -1).max(axis=1))
    return pvalue, np.maximum(family_wise, adjust(at_least, "holm"))


def _cluster_mass(scores: np.ndarray) -> np.ndarray:
    """For each cell, the summed score of its cluster of high neighbours in time and frequency, within its link."""
    neighbours = ndimage.generate_binary_structure(scores.ndim, 1)
    neighbours[[0, 2]] = False
    labels, _ = ndimage.label(scores > _CLUSTER_THRESHOLD, neighbours)
    mass = np.bincount(labels.ravel(), scores.ravel())
    mass[0] = 0
    return mass[labels]
