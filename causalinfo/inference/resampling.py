"""Tests by surrogates."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from causalinfo.core.nulls import Shift
from causalinfo.core.protocol import Outcome, Prepared, Resampling
from causalinfo.core.query import Query


@dataclass(frozen=True)
class Surrogates:
    """A test against surrogates of the source."""

    method: str = "shift"
    _: KW_ONLY
    n_resamples: int = 200
    early_stop: bool = False

    def declared(self) -> Resampling:
        return Resampling(Shift(), self.n_resamples, self.early_stop)


def resample(prepared: Prepared, query: Query, test: Resampling, family: int) -> Outcome:
    """`family` is the number of tests that will be corrected together."""
    observed = prepared.observed(query, test.null)
    null = prepared.resampled(query, test.null, range(test.n_resamples))
    return Outcome(
        (1 + np.count_nonzero(null >= observed)) / (1 + len(null)), test.null.name, observed, null=null
    )
