"""Automatic lags.

An order chosen because the source happened to fit well would inflate the test that follows. So the order
comes from the target's own past and the side information, unless the source's effect is beyond doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.lags import Lags
from causalinfo.core.protocol import Estimator
from causalinfo.core.query import Columns, lagged, present
from causalinfo.estimators.linear.fit import order_criteria
from causalinfo.execution.run import Run
from causalinfo.selection.forward import Evidence, log_pvalues, select, singly
from causalinfo.selection.linear_orders import LinearEvidence, at_least

LINEAR_CEILING, NONLINEAR_CEILING = 20, 10
CHANNELS_IN_A_LINK = 12
LINK_LEVEL = 0.001  # the most that choosing the order adds to one link's false positives
GRAPH_LEVEL = 0.01  # and to those of a whole network
PAST_LEVEL = 0.02  # for lags of the target and of the side information, which cannot inflate a test
NEXT_LAG_LEVEL = 0.1
_LAST_LAG_SHARE = 0.01  # of the level, so that the search keeps nearly all of it

Scores = dict[int, float]


class Order(NamedTuple):
    order: int
    scores: Scores | None = None  # the criterion at each order that was tried, the lowest best
    notes: tuple[str, ...] = ()


def select_order(
    design: Design,
    lags: Lags,
    estimators: Sequence[Estimator],
    targets: Sequence[int],
    sources: Sequence[int],
    run: Run,
) -> Order:
    """One order for all `estimators`. `design` has depth 0 and holds just the channels of the analysis."""
    if lags.criterion == "auto" and (own := _own_scores(design, lags, estimators, targets)):
        return chosen_order(own, lags)
    linear = lags.criterion != "auto" or all(each.linear for each in estimators)
    on_parents = (
        not linear and len(set(targets) & set(sources)) > 2 and any(e.max_columns for e in estimators)
    )
    longest = LINEAR_CEILING if linear else NONLINEAR_CEILING
    ceiling = lags.max or order_ceiling(design, longest, on_parents=on_parents)
    if ceiling == 1:
        return chosen_order({1: 0.0}, lags)
    deep, channels = design.at_depth(ceiling), range(design.series.n_channels)
    if lags.criterion == "auto":
        scores = _automatic_scores(deep, targets, sources, run, linear=linear)
    else:
        scores = order_criteria(deep, channels, channels, ceiling)[lags.criterion][1:]
    return chosen_order(dict(enumerate(scores.tolist(), 1)), lags)


def _automatic_scores(
    design: Design, targets: Sequence[int], sources: Sequence[int], run: Run, *, linear: bool
) -> np.ndarray:
    design.require_rows(2 * design.depth + 2, f"comparing orders up to {design.depth}")
    shared = len(set(targets) & set(sources))
    level = min(GRAPH_LEVEL, LINK_LEVEL * max(1, shared * (shared - 1)))
    fits = design.n_rows - design.n_means > 2 * design.series.n_channels * (design.depth + 1)
    few_links = shared <= 2  # in a larger network, the correction discounts a slight echo
    if fits and not linear and (last := _last_lag_evidence(design, targets, level, run)):
        return np.append(np.full(design.depth - 1, 1 - last), 1)
    if not (fits and (linear or few_links)):
        return _searched_scores(design, targets, sources, level, run)
    evidence = LinearEvidence(design, targets, sources)
    scores = evidence.scores(level) if linear else _searched_scores(design, targets, sources, level, run)
    order = int(scores.argmin()) + 1
    echoed = max(evidence.echoed_lag(order, target) for target in targets) if few_links else order
    return at_least(scores, echoed, 1 / design.n_rows) if echoed > order else scores


def _last_lag_evidence(design: Design, targets: Sequence[int], level: float, run: Run) -> float:
    """The log p-value of the ceiling's own lag given all shorter ones, if it is beyond doubt, and otherwise 0.

    Most long recordings need every lag. That takes one fit a target to see, where a search takes dozens.
    """
    channels = range(design.series.n_channels)
    if len(channels) > CHANNELS_IN_A_LINK:
        return 0.0
    shorter, last = lagged(channels, range(1, design.depth)), singly(lagged(channels, [design.depth]))
    for target in run.each(targets, "lags"):
        least = float(log_pvalues(design, last, present([target]), shorter).min())
        if least < np.log(_LAST_LAG_SHARE * level / len(targets) / len(last)):
            return least
    return 0.0


def _own_scores(
    design: Design, lags: Lags, estimators: Sequence[Estimator], targets: Sequence[int]
) -> Scores | None:
    """If every estimator has a criterion of its own, the one that asks for most."""
    tables = []
    for estimator in estimators:
        if not (scores := estimator.order_scores(design, targets, lags.max)):
            return None
        tables.append(scores)
    return max(tables, key=_best, default=None)


def order_ceiling(design: Design, longest: int, *, on_parents: bool = False) -> int:
    """Ten rows a regressor, or five in wide data, and no order that costs over a third of the rows.

    Where each link is conditioned `on_parents` alone, further channels add no regressors.
    """
    history = design.signals.history[design.rows]
    n_channels = min(design.series.n_channels, CHANNELS_IN_A_LINK) if on_parents else design.series.n_channels
    orders = np.arange(1, longest + 1)
    rows = design.n_rows - np.cumsum(np.bincount(np.minimum(history, longest), minlength=longest))[:longest]
    rows_per_lag = max(10 * min(n_channels, 4), 5 * n_channels)
    affordable = (rows - design.n_means >= orders * rows_per_lag) & (3 * rows >= 2 * rows[0])
    return max(1, int(np.count_nonzero(affordable)))


def _best(scores: Scores) -> int:
    return max(1, min(scores, key=scores.__getitem__))


def chosen_order(scores: Scores, lags: Lags) -> Order:
    order = _best(scores)
    if order < max(scores) or lags.max == 1:
        return Order(order, scores)
    note = f"The order reached its ceiling of {order}, so longer lags may matter. Lags(max=...) raises it."
    return Order(order, scores, (note,))


def _searched_scores(
    design: Design, targets: Sequence[int], sources: Sequence[int], level: float, run: Run
) -> np.ndarray:
    """For each order, the evidence (−ln p) of the predictors that it leaves out, and a token cost."""

    def predictors(target: int) -> Evidence:
        return _predictors(design, target, [c for c in sources if c != target], level, len(targets))

    scores = np.arange(1, design.depth + 1) / design.depth
    for found in run.map(predictors, targets, "lags"):
        for (_, lag), log_pvalue in found.items():
            scores[: lag - 1] -= log_pvalue
    return scores


def _predictors(
    design: Design, target: int, sources: Sequence[int], level: float, n_targets: int
) -> Evidence:
    """The lagged columns that predict one target."""
    lags, now, first = range(1, design.depth + 1), present([target]), lagged([target], [1])
    others = [channel for channel in range(design.series.n_channels) if channel not in sources]
    known = select(design, now, first, singly(lagged(others, lags)), PAST_LEVEL / n_targets)
    known |= _next_lags(design, now, first + tuple(known), others, NEXT_LAG_LEVEL / n_targets)
    own = lagged([target], range(1, max((lag for _, lag in known), default=1) + 1))
    given = tuple(dict.fromkeys(own + tuple(known)))
    if not (drivers := select(design, now, given, singly(lagged(sources, lags)), level / n_targets)):
        return known
    # With its drivers known, a target needs less of its own past, which stood in for theirs.
    threshold = np.log(PAST_LEVEL / n_targets / (design.series.n_channels * design.depth))
    return _trimmed(design, now, {first[0]: 0.0} | drivers | known, threshold)


def _next_lags(
    design: Design, now: Columns, given: Columns, channels: Sequence[int], level: float
) -> Evidence:
    """Further lags on slight evidence: a source that echoes the target would pass for what they hold."""
    found: Evidence = {}
    for lag in range(max(lag for _, lag in given) + 1, design.depth + 1):
        columns = lagged(channels, [lag])
        evidence = log_pvalues(design, singly(columns), now, given + tuple(found))
        if evidence.min() > np.log(level / len(columns)):
            break
        found[columns[evidence.argmin()]] = float(evidence.min())
    return found


def _trimmed(design: Design, now: Columns, found: Evidence, threshold: float) -> Evidence:
    """Less the longest lags, for as long as the shorter ones make them needless."""
    columns = tuple(sorted(found, key=lambda column: (column[1], found[column])))
    while columns[-1][1] > 1 and log_pvalues(design, [columns[-1:]], now, columns[:-1])[0] > threshold:
        columns = columns[:-1]
    return {column: found[column] for column in columns}
