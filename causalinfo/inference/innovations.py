"""The surrogate that keeps what the conditioning block predicts of the source."""

from dataclasses import dataclass
from functools import lru_cache
from weakref import ref

import numpy as np
from numpy.random import Generator

from causalinfo.core import nulls
from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.data.errors import DataError


@dataclass(frozen=True, kw_only=True)
class Innovations(nulls.Null):
    """What the given block predicts of the source, plus the rest of it traded within cells of `size` rows."""

    name = "innovations"
    size: int = 16

    def surrogate(self, design: Design, query: Query, rng: Generator) -> tuple[Design, Query]:
        residuals, shuffle = _source_residuals(ref(design), query, self.size)
        change = residuals[shuffle(rng)] - residuals
        raw = design.raw(query.source) + change * design.scale[[channel for channel, _ in query.source]]
        return nulls.with_columns(design, query, raw, design.columns(query.source) + change)


@lru_cache(maxsize=4)
def _source_residuals(held: "ref[Design]", query: Query, size: int) -> tuple[np.ndarray, nulls.Shuffler]:
    """One regression serves all draws. The reference is weak, so that the cache keeps no recording alive."""
    from causalinfo.numerics.smooth.regression import loo_residuals

    design = held()
    assert design is not None
    for channel, _ in query.source:
        if (kind := design.series.kinds[channel]) != "continuous":
            raise DataError(
                f"Innovation surrogates need a continuous source, and {design.series.names[channel]!r} is a "
                f"{kind}. Use 'local' or 'shift'."
            )
    given = design.columns(query.given)
    return loo_residuals(design.columns(query.source), given), nulls.LocalPermutation(size=size).shuffler(
        given
    )
