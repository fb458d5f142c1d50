"""The residual-feature test, applied to the queries of a design."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Analytic, Outcome
from causalinfo.core.query import Columns, Query
from causalinfo.execution.run import Run
from causalinfo.inference.independence import FeatureTest

TEST_NAME = "residual features"
MAX_INDICATORS = 12


def feature_test(design: Design, run: Run) -> Analytic:
    """The test as an estimator declares it. Queries that share target and conditioning share one fit."""

    def outcomes(queries: Sequence[Query]) -> list[Outcome]:
        sources: dict[tuple[Columns, Columns], list[Columns]] = defaultdict(list)
        for query in queries:
            sources[query.target, query.given].append(query.source)
        found = run.map(
            lambda key: iter(scan(prepare_test(design, *key), design, sources[key])), list(sources)
        )
        by_fit = dict(zip(sources, found, strict=True))
        return [Outcome(float(np.exp(next(by_fit[q.target, q.given]))), TEST_NAME) for q in queries]

    return Analytic(outcomes)


def scan(test: FeatureTest, design: Design, sources: Sequence[Columns], *, below: float = 0.0) -> np.ndarray:
    """The log p-value of each source, with few of them in memory at once."""
    size = max(1, 2**22 // (max(map(len, sources), default=1) * design.n_rows))
    found = np.empty(len(sources))
    for batch in (slice(first, first + size) for first in range(0, len(sources), size)):
        found[batch] = test.log_pvalues(
            [numeric_columns(design, each) for each in sources[batch]], below=below
        )
    return found


def prepare_test(design: Design, target: Columns, given: Columns, *, screening: bool = False) -> FeatureTest:
    return FeatureTest(
        numeric_columns(design, target),
        numeric_columns(design, given),
        trial=design.trial,
        time=design.time,
        n_means=design.n_means,
        screening=screening,
    )


def numeric_columns(design: Design, columns: Columns) -> np.ndarray:
    """(row, column) in standard units, with a channel of many symbols as indicators of its commonest."""
    labels = design.series.labels
    plain = [column for column in columns if len(labels[column[0]]) <= 2]
    if len(plain) == len(columns):
        return design.columns(columns)
    codes = design.raw([column for column in columns if len(labels[column[0]]) > 2])
    return np.column_stack([design.columns(plain), *map(_indicators, codes.T)])


def _indicators(codes: np.ndarray) -> np.ndarray:
    symbols, first_seen, counts = np.unique(codes, return_index=True, return_counts=True)
    commonest = symbols[np.lexsort((first_seen, -counts))]  # ties broken so that labels do not matter
    return (codes[:, None] == commonest[: np.clip(len(symbols) - 1, 1, MAX_INDICATORS)]).astype(float)
