"""What a comparison needs to know of each answer, to weigh one estimator against the others."""

from collections.abc import Iterator, Sequence

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Prepared
from causalinfo.core.query import Query
from causalinfo.inference.answers import Answer
from causalinfo.numerics.smooth.curves import standardise
from causalinfo.numerics.smooth.spans import by_column
from causalinfo.numerics.smooth.structure import Structure

_CONFIDENCE = 0.95
_IN_DOUBT = 1e-8, 0.05  # the p-values of a linear test between which its say can decide a link
_WIDEST_SEARCHED = 40  # columns


def appraisals(
    prepared: Prepared, queries: Sequence[Query], answers: Sequence[Answer]
) -> Iterator[dict[str, float]]:
    """Further diagnostics for each query."""
    estimator, intervals = prepared.estimator, prepared.intervals(queries, _CONFIDENCE)
    values = np.array([each.estimate.value for each in answers])
    losses = np.where(np.isinf(values), -np.inf, prepared.held_out_losses(queries, values.tolist()))
    for query, (estimate, outcome), (low, high), loss in zip(
        queries, answers, intervals, losses, strict=True
    ):
        found = {
            "low": min(low, estimate.value),
            "high": high,
            "held_out_loss": loss,
            "linear": estimator.linear,
        }
        if outcome and outcome.parts:
            found |= outcome.parts._asdict()
        elif outcome and estimator.linear and _IN_DOUBT[0] < outcome.pvalue <= _IN_DOUBT[1]:
            found["straight"] = _is_straight(prepared.design, query)
        yield found


def _is_straight(design: Design, query: Query) -> bool:
    """Whether a search finds neither source nor target to bend with the columns that they are conditioned on."""
    if not 0 < len(query.given) <= _WIDEST_SEARCHED:
        return False
    ends, given = (by_column(design.columns(each)) for each in (query.target + query.source, query.given))
    return not Structure(ends, standardise(given)).n_patterns
