"""The tests of a table."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import chdtrc

from causalinfo.core.protocol import Outcome
from causalinfo.estimators.discrete.shuffles import Shuffles
from causalinfo.estimators.discrete.surrogates import is_small, with_other_sources
from causalinfo.estimators.discrete.table import Table
from causalinfo.inference.deviance import matched_tail

Draw = Callable[[np.random.Generator, int], np.ndarray]

_FIRST_DRAWS = 100
_ENOUGH_EXCEEDANCES = 20
_BEYOND_DOUBT = 1e-12
_CLEARLY_NULL = 0.25

_SPARSE = "The table is too sparse for χ², so the target was permuted within each conditioning state."
_SERIAL = (
    "The conditioning leaves serial dependence, so the target was rotated within each conditioning state. "
    "More lags may give a sharper test."
)


def g_test(table: Table) -> Outcome:
    return Outcome(
        float(chdtrc(table.df, table.deviance)) if table.df else 1.0, "g", table.deviance, table.df
    )


def permutation_test(table: Table, rng: np.random.Generator, n_draws: int) -> Outcome:
    null = Shuffles(table).permuted(rng, n_draws)
    return Outcome((1 + _exceedances(table, null)) / (1 + n_draws), "permutation", table.deviance, null=null)


def default_test(table: Table, rng: np.random.Generator, most_draws: int) -> Outcome:
    """The largest p-value of the tests that the table calls for."""
    textbook = g_test(table)
    if not table.df:
        return textbook._replace(
            notes=("No conditioning state holds two sources and two targets to compare.",)
        )
    shuffles, sequential = Shuffles(table), partial(_sequential, table, rng, most_draws)
    outcomes = [
        textbook if table.supports_chi_squared else sequential(shuffles.permuted, "permutation", _SPARSE)
    ]
    if outcomes[0].pvalue <= _CLEARLY_NULL and shuffles.is_serial:
        outcomes.append(rotation := sequential(shuffles.rotated, "rotation", _SERIAL))
        if rotation.null is not None and is_small(table, table.source_states.size):
            outcomes.append(sequential(partial(_shifted, table, rotation.null.mean()), "rotation", _SERIAL))
    largest = max(outcomes, key=lambda outcome: outcome.pvalue)
    return largest if largest is textbook else largest._replace(textbook_pvalue=textbook.pvalue)


def _shifted(table: Table, mean: float, rng: np.random.Generator, n_draws: int) -> np.ndarray:
    """Deviances with the source shifted in time, moved to the mean of the rotations.

    Rotations treat the strata as independent, and so can vary too little. Shifts keep that dependence, but
    lose the source's tie to what is given, and so have the wrong mean.
    """
    sources, n_rows = table.source_states.codes[table.cell_of_row], table.n_rows
    twice = np.tile(np.arange(n_rows, dtype=np.int32), 2)
    offsets = rng.integers(n_rows // 20 + 1, n_rows - n_rows // 20, n_draws)
    deviances = with_other_sources(table, sources, [twice[offset:][:n_rows] for offset in offsets])
    return deviances - deviances.mean() + mean


def _sequential(
    table: Table, rng: np.random.Generator, most: int, draw: Draw, name: str, note: str
) -> Outcome:
    """Stops once the answer is plain. Beyond the largest draw, the p-value comes from a curve fitted to them."""
    null = draw(rng, min(_FIRST_DRAWS, most))
    while True:
        exceedances = _exceedances(table, null)
        pvalue = (1 + exceedances) / (1 + len(null))
        if not exceedances:
            pvalue = min(pvalue, _tail(table.deviance, null))
        if len(null) == most or exceedances >= _ENOUGH_EXCEEDANCES or pvalue < _BEYOND_DOUBT:
            return Outcome(pvalue, name, table.deviance, null=null, notes=(note,))
        null = np.concatenate([null, draw(rng, min(len(null), most - len(null)))])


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
