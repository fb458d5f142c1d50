"""The tests of a table."""

import numpy as np
from scipy.special import chdtrc

from causalinfo.core.protocol import Outcome
from causalinfo.estimators.discrete.shuffles import Shuffles
from causalinfo.estimators.discrete.table import Table
from causalinfo.inference.deviance import matched_tail

_FIRST_DRAWS = 100
_ENOUGH_EXCEEDANCES = 20
_BEYOND_DOUBT = 1e-12


def g_test(table: Table) -> Outcome:
    return Outcome(
        float(chdtrc(table.df, table.deviance)) if table.df else 1.0, "g", table.deviance, table.df
    )


def permutation_test(table: Table, rng: np.random.Generator, n_draws: int) -> Outcome:
    null = Shuffles(table).permuted(rng, n_draws)
    return Outcome((1 + _exceedances(table, null)) / (1 + n_draws), "permutation", table.deviance, null=null)


def table_pvalue(table: Table, rng: np.random.Generator, most_draws: int) -> float | None:
    """By χ², or for a sparse table by permutation. None where the table cannot be tested."""
    if not table.df:
        return None
    if table.supports_chi_squared:
        return g_test(table).pvalue
    # Drawing stops once the answer is plain. Beyond the largest draw, the p-value comes from a curve fitted to them.
    shuffles = Shuffles(table)
    null = shuffles.permuted(rng, min(_FIRST_DRAWS, most_draws))
    while True:
        exceedances = _exceedances(table, null)
        pvalue = (1 + exceedances) / (1 + len(null))
        if not exceedances:
            pvalue = min(pvalue, _tail(table.deviance, null))
        if len(null) == most_draws or exceedances >= _ENOUGH_EXCEEDANCES or pvalue < _BEYOND_DOUBT:
            return pvalue
        null = np.concatenate([null, shuffles.permuted(rng, min(len(null), most_draws - len(null)))])


def _exceedances(table: Table, null: np.ndarray) -> int:
    rounding = 1e-9 + 1e-12 * table.n_rows
    return int(np.count_nonzero(null >= table.deviance - rounding))


def _tail(deviance: float, null: np.ndarray) -> float:
    """Errs on the heavy side: moments are raised by a standard error or two, and the tail is never lighter
    than that of a single rare cell, which the draws may all have missed.
    """
    mean, error = null.mean(), np.sqrt(6 / len(null))
    variance = max(null.var() * (1 + error), 1e-12)
    skewness = max(np.mean((null - mean) ** 3) / variance**1.5, 0) + 2 * error
    return max(
        matched_tail(deviance, mean, variance, skewness * variance**1.5), chdtrc(1, max(deviance - mean, 0))
    )
