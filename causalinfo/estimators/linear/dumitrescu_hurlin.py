"""Dumitrescu and Hurlin's (2012) test for panels, in which each unit has coefficients of its own."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from causalinfo.core.design import Design
from causalinfo.core.protocol import Outcome
from causalinfo.core.query import Query
from causalinfo.data.errors import DataError
from causalinfo.estimators.linear.effects import columns_of, effects_of
from causalinfo.numerics.gram import Gram

NAME = "dumitrescu-hurlin"
_FEWEST_FREE_ROWS = 5  # an F statistic has a variance only from here on


def outcomes(design: Design, queries: Sequence[Query]) -> list[Outcome]:
    """Z-tilde: the units' Wald statistics, standardised by their exact moments. As in plm, it is two-sided."""
    if design.series.n_trials < 2 or any(len(query.target) > 1 for query in queries):
        raise DataError(f"test={NAME!r} needs several units, given as trials, and one target channel.")
    excess, variance = np.zeros((2, len(queries)))
    for unit in np.unique(design.trial):
        rows = Design(design.signals, design.depth, design.rows[design.trial == unit])
        rows.require_rows(
            max(len(query.scope) for query in queries) + 1 + _FEWEST_FREE_ROWS, f"each unit in test={NAME!r}"
        )
        ratios, tested, _, df = effects_of(Gram(rows, columns_of(queries)), queries)
        excess += df * ratios[:, 0] - tested * df / (df - 2)
        variance += 2 * tested * df**2 * (tested + df - 2) / ((df - 2) ** 2 * (df - 4))
    return [Outcome(float(2 * ndtr(-abs(z))), NAME, z) for z in (excess / np.sqrt(variance)).tolist()]
