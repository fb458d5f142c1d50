"""Automatic lags.

An order chosen because the source happened to fit well would inflate the test that follows. So the order
comes from the target's own past and the side information, unless the source's effect is beyond doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from causalinfo.core.design import Design
from causalinfo.core.lags import Lags
from causalinfo.core.protocol import Estimator
from causalinfo.core.query import Columns, lagged, present
from causalinfo.core.run import Run
from causalinfo.smooth.selection import Evidence, lag_evidence, select, singly
from causalinfo.var.fit import order_criteria
from causalinfo.var.gram import Gram, by_lag

LINEAR_CEILING, NONLINEAR_CEILING = 20, 10
LINK_LEVEL = 0.001  # the most that choosing the order adds to one link's false positives
GRAPH_LEVEL = 0.01  # and to those of a whole network
PAST_LEVEL = 0.02  # for lags of the target and of the side information, which cannot inflate a test
NEXT_LAG_LEVEL = 0.1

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
        return _chosen(own, lags)
    linear = lags.criterion != "auto" or all(each.linear for each in estimators)
    ceiling = lags.max or order_ceiling(design, LINEAR_CEILING if linear else NONLINEAR_CEILING)
    if ceiling == 1:
        return _chosen({1: 0.0}, lags)
    deep, n_channels = design.at_depth(ceiling), design.series.n_channels
    if lags.criterion != "auto":
        every = range(n_channels)
        return _chosen(_by_order(order_criteria(deep, every, every, ceiling)[lags.criterion]), lags)
    deep.require_rows(2 * ceiling + 2, f"comparing orders up to {ceiling}")
    if linear and deep.n_rows - deep.n_means > 2 * n_channels * (ceiling + 1):
        return _chosen(_linear_scores(deep, targets, sources), lags)
    return _chosen(_searched_scores(deep, targets, sources, run), lags)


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


def order_ceiling(design: Design, longest: int) -> int:
    """Ten rows a regressor, or five in wide data, and no order that costs over a third of the rows."""
    history, n_channels = design.signals.history[design.rows], design.series.n_channels
    orders = np.arange(1, longest + 1)
    rows = design.n_rows - np.cumsum(np.bincount(np.minimum(history, longest), minlength=longest))[:longest]
    rows_per_lag = max(10 * min(n_channels, 4), 5 * n_channels)
    affordable = (rows - design.n_means >= orders * rows_per_lag) & (3 * rows >= 2 * rows[0])
    return max(1, int(np.count_nonzero(affordable)))


def _best(scores: Scores) -> int:
    return max(1, min(scores, key=scores.__getitem__))


def _chosen(scores: Scores, lags: Lags) -> Order:
    order = _best(scores)
    if order < max(scores) or lags.max == 1:
        return Order(order, scores)
    note = f"The order reached its ceiling of {order}, so longer lags may matter. Lags(max=...) raises it."
    return Order(order, scores, (note,))


def _by_order(criterion: np.ndarray) -> Scores:
    return dict(enumerate(criterion[1:].tolist(), 1))


def _source_level(targets: Sequence[int], sources: Sequence[int]) -> float:
    """For all links together. Blocks on the two sides of one pair make a single link."""
    shared = len(set(targets) & set(sources))
    return min(GRAPH_LEVEL, LINK_LEVEL * max(1, shared * (shared - 1)))


def _linear_scores(design: Design, targets: Sequence[int], sources: Sequence[int]) -> Scores:
    """Hannan and Quinn's criterion, raised below a lag at which one coefficient alone is beyond doubt."""
    channels, ceiling = range(design.series.n_channels), design.depth
    others = [channel for channel in channels if channel in targets or channel not in sources]
    level = _source_level(targets, sources)
    joint = order_criteria(design, channels, targets, ceiling)["hq"]
    statistics = _sequential_statistics(design, targets)
    beyond_doubt = statistics.max(axis=(1, 2)) > chdtri(1, level / 2 / statistics.size)
    for lag in 1 + np.flatnonzero(beyond_doubt):
        joint[:lag] = np.maximum(joint[:lag], joint[lag:].min() + statistics[lag - 1].max() / design.n_rows)
    if len(others) == len(channels):
        return _by_order(joint)
    alone = order_criteria(design, others, targets, ceiling)["hq"]
    own_order = _best(_by_order(alone))
    order = max(_best(_by_order(joint)), own_order)
    clear = beyond_doubt[own_order:].any() or _source_pvalue(design, targets, others, order) < level / 2
    return _by_order(joint if clear else alone)


def _sequential_statistics(design: Design, targets: Sequence[int]) -> np.ndarray:
    """(lag, channel, target): the χ² of each column, given all shorter lags and the channels before it."""
    columns = by_lag(range(design.series.n_channels), range(1, design.depth + 1))
    everything = columns + present(targets)
    squares = np.square(Gram(design, everything).root(everything)[:, len(columns) :])
    left = np.cumsum(squares[::-1], axis=0)[::-1][: len(columns) + 1]
    freedom = design.n_rows - design.n_means - np.arange(1, len(columns) + 1)
    return (freedom[:, None] * np.log(left[:-1] / left[1:])).reshape(design.depth, -1, len(targets))


def _source_pvalue(design: Design, targets: Sequence[int], others: Sequence[int], order: int) -> float:
    """The likelihood-ratio test of the channels that are not among `others`."""
    lags = range(1, order + 1)
    given = lagged(others, lags)
    tested = lagged((channel for channel in range(design.series.n_channels) if channel not in others), lags)
    everything = given + tested + present(targets)
    left = Gram(design, everything).root(everything)[len(given) :, -len(targets) :]
    reduced, full = (np.linalg.slogdet(part.T @ part).logabsdet for part in (left, left[len(tested) :]))
    statistic = (design.n_rows - design.n_means - len(everything)) * (reduced - full)
    return float(chdtrc(len(tested) * len(targets), statistic))


def _searched_scores(design: Design, targets: Sequence[int], sources: Sequence[int], run: Run) -> Scores:
    """For each order, the evidence (−ln p) of the predictors that it leaves out, and a token cost."""
    level = _source_level(targets, sources)

    def predictors(target: int) -> Evidence:
        block = [target] if target in sources else targets
        return _predictors(design, target, [c for c in sources if c not in block], level, len(targets))

    found = [item for each in run.map(predictors, targets, "lags") for item in each.items()]
    return {
        order: order / design.depth - sum(log_pvalue for (_, lag), log_pvalue in found if lag > order)
        for order in range(1, design.depth + 1)
    }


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
        evidence = lag_evidence(design, columns, now, given + tuple(found))
        if evidence.min() > np.log(level / len(columns)):
            break
        found[columns[evidence.argmin()]] = float(evidence.min())
    return found


def _trimmed(design: Design, now: Columns, found: Evidence, threshold: float) -> Evidence:
    """Less the longest lags, for as long as the shorter ones make them needless."""
    columns = tuple(sorted(found, key=lambda column: (column[1], found[column])))
    while columns[-1][1] > 1 and lag_evidence(design, columns[-1:], now, columns[:-1])[0] > threshold:
        columns = columns[:-1]
    return {column: found[column] for column in columns}
