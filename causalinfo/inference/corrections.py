"""Corrections for multiple tests."""

import numpy as np
from scipy.special import gammaincc

CORRECTIONS = ("fdr", "holm", "bonferroni", "max", "none")


def checked_correction(correction: str | None, alpha: float, allowed: tuple[str, ...] = CORRECTIONS) -> str:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha is {alpha}. It must lie between 0 and 1.")
    if (name := "none" if correction is None else correction) not in allowed:
        raise ValueError(f"The correction is {correction!r}. It must be one of {allowed}.")
    return name


def adjust(pvalues: np.ndarray, correction: str) -> np.ndarray:
    """Adjusted p-values, of any shape. NaN marks a test that was not run, and is not counted."""
    tested = np.flatnonzero(~np.isnan(pvalues))
    order = tested[np.argsort(pvalues.flat[tested])]
    ascending, count = pvalues.flat[order], len(order)
    if correction == "fdr":  # Benjamini and Hochberg
        ascending = np.minimum.accumulate((ascending * count / np.arange(1, count + 1))[::-1])[::-1]
    elif correction == "holm":
        ascending = np.maximum.accumulate(ascending * np.arange(count, 0, -1))
    elif correction == "bonferroni":
        ascending = ascending * count
    adjusted = np.full(pvalues.shape, np.nan)
    adjusted.flat[order] = np.minimum(ascending, 1)
    return adjusted


def exceedance(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """(1 + exceedances) / (1 + draws) for each observed value against one sample of the null; ties exceed."""
    slack = 1e-12 * np.abs(np.nan_to_num(observed, posinf=0, neginf=0))
    exceeding = len(null) - np.searchsorted(np.sort(null), observed - slack)
    return np.where(np.isnan(observed), np.nan, (1 + exceeding) / (1 + len(null)))


def adjust_by_maximum(statistics: np.ndarray, at_least: np.ndarray) -> np.ndarray:
    """Family-wise p-values from (1 + draw, test) statistics, the observed ones first, with draws shared.

    Each test's statistics go on one scale, that of p-values, so that no test dominates the maximum. An
    observed one is not taken below `at_least`, the p-value of a test that may be valid where the draws are not.
    """
    statistics = np.nan_to_num(statistics, posinf=1e100)
    scores = (statistics - statistics.mean(axis=0)) / np.maximum(statistics.std(axis=0), 1e-300)
    # The median ignores the tests whose observed value stands out.
    shape = 4 / np.clip(np.median((scores**3).mean(axis=0)), 0.05, 2.8) ** 2
    pvalues = gammaincc(shape, np.maximum(shape + scores * np.sqrt(shape), 0))
    return exceedance(-np.maximum(pvalues[0], at_least), -pvalues[1:].min(axis=1))
