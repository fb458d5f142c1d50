"""The textbook tests, which assume white residuals of constant variance and a stationary process."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from causalinfo.core.protocol import Outcome
from causalinfo.core.query import Query
from causalinfo.estimators.linear.effects import Effects


class Verdicts(NamedTuple):
    """One entry for each query. A χ² test has no `denominator`."""

    pvalue: np.ndarray
    statistic: np.ndarray
    numerator: np.ndarray
    denominator: np.ndarray | None = None

    def outcomes(self, test: str) -> list[Outcome]:
        df = self.numerator.tolist()
        if self.denominator is not None:
            df = list(zip(df, np.rint(self.denominator).astype(int).tolist(), strict=True))
        found = zip(self.pvalue.tolist(), self.statistic.tolist(), df, strict=True)
        return [Outcome(pvalue, test, statistic, each) for pvalue, statistic, each in found]


def f_test(effects: Effects) -> Verdicts:
    """Each equation's own F test. For a block target it is Rao's form of Wilks' test."""
    _, n_source, n_target, df = effects
    numerator, spread = n_source * n_target, n_source**2 + n_target**2 - 5
    root = np.sqrt(np.where(spread > 0, (numerator**2 - 4) / np.maximum(spread, 1), 1))
    denominator = root * (df - (n_target - n_source + 1) / 2) - (numerator - 2) / 2
    return _f(np.expm1(effects.log_ratio / root) * denominator / numerator, numerator, denominator)


def system_f_test(effects: Effects, queries: Sequence[Query]) -> Verdicts:
    """Lütkepohl's F test, whose denominator counts the residuals of every channel's equation."""
    channels = {scope: {channel for channel, _ in scope} for scope in {query.scope for query in queries}}
    n_channels = [
        len(channels[q.scope]) + sum(c not in channels[q.scope] for c, _ in q.target) for q in queries
    ]
    numerator = effects.n_source * effects.n_target
    return _f(effects.df * effects.ratios.sum(axis=1) / numerator, numerator, effects.df * n_channels)


def likelihood_ratio_test(effects: Effects, n_rows: float) -> Verdicts:
    return _chi_squared(n_rows * effects.log_ratio, effects)


def wald_test(effects: Effects, queries: Sequence[Query], n_rows: float) -> Verdicts:
    """On the coefficients; or for an instantaneous query, on the residual covariances, as in Lütkepohl."""
    squared_correlations = 1 - 1 / (1 + effects.ratios)
    on_covariances = n_rows * np.sum(squared_correlations / (1 + squared_correlations), axis=1)
    instantaneous = [is_instantaneous(query) for query in queries]
    return _chi_squared(
        np.where(instantaneous, on_covariances, effects.df * effects.ratios.sum(axis=1)), effects
    )


def with_one_more_lag(queries: Sequence[Query]) -> list[Query]:
    """Toda and Yamamoto's queries: each channel has one further lag, which is not tested."""
    longer = {}
    for scope in {query.scope for query in queries}:
        last_lag = dict(sorted(scope))
        longer[scope] = scope.union((channel, lag + 1) for channel, lag in last_lag.items())
    return [Query(source, target, longer[scope]) for source, target, scope in queries]


def is_instantaneous(query: Query) -> bool:
    return not (query.source[-1][1] or any(lag for _, lag in query.source))


def _f(statistic: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> Verdicts:
    return Verdicts(fdtrc(numerator, denominator, statistic), statistic, numerator, denominator)


def _chi_squared(statistic: np.ndarray, effects: Effects) -> Verdicts:
    df = effects.n_source * effects.n_target
    return Verdicts(chdtrc(df, statistic), statistic, df)
