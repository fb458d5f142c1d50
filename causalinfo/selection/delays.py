"""Delays beyond the order. The default test scans them all, and the value takes in those that are beyond doubt."""

from collections.abc import Sequence

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.lags import Lagging
from causalinfo.core.measures import Roles
from causalinfo.core.protocol import Estimator
from causalinfo.core.query import Query, lagged, present
from causalinfo.execution.run import Run
from causalinfo.inference.linear_test import LinearTest
from causalinfo.selection.forward import MAX_ROWS, thinned
from causalinfo.selection.linear_orders import LinearEvidence
from causalinfo.selection.orders import GRAPH_LEVEL, LINEAR_CEILING, LINK_LEVEL, Order, order_ceiling

_SCANNED_COLUMNS = 128  # of all channels together, unless that leaves each fewer than the usual ceiling
_MOST_DELAYS = 4
_ROWS_A_COLUMN = 4
_FAINT_LEVEL, _ROWS_A_CHEAP_COLUMN = 0.4, 12


def scan_ceiling(design: Design) -> int:
    return max(_SCANNED_COLUMNS // max(design.series.n_channels, 2), LINEAR_CEILING)


def far_delays(
    design: Design, order: Order, roles: Roles, estimators: Sequence[Estimator], run: Run
) -> tuple[Order, Lagging]:
    """Linear estimators get every lag up to the longest delay. The others get the delays alone, to stay narrow."""
    near, n_channels = Lagging.of(order.order), design.series.n_channels
    delays = _clear_delays(design, order, roles, run)
    if not delays:
        return order, near
    order = Order(max(delays), order.scores)
    if all(each.linear for each in estimators) and _ROWS_A_COLUMN * n_channels * order.order < design.n_rows:
        return order, Lagging.of(order.order)
    lags = (*near.source, *delays)
    return order, Lagging(lags, near.target if len(roles.target) == 1 else lags, lags)


def side_depth(design: Design, order: int, roles: Roles) -> int:
    """How far back the test needs the channels that it conditions on, or 0 if the `order` is far enough.

    The scanned lags of a source would stand in for theirs. Where more lags cost little, faint evidence counts.
    """
    series = design.series
    has_side = series.n_channels > (
        2 if set(roles.source) & set(roles.target) else len(roles.source + roles.target)
    )
    if not has_side or max(map(len, series.labels)) > 2:
        return 0
    if (ceiling := order_ceiling(design, design.scan.source)) <= order:
        return 0
    evidence = LinearEvidence(thinned(design.at_depth(ceiling), MAX_ROWS), roles.target, roles.source)
    # A copy of a driver can show at a shorter lag than the driver, hence the margin.
    lasts = (evidence.last_faint_lag(order, level) for level in (_FAINT_LEVEL, GRAPH_LEVEL))
    faint, clear = (min(last + (last + 2) // 4, ceiling) for last in lasts)
    depth = faint if _ROWS_A_CHEAP_COLUMN * series.n_channels * faint <= design.n_rows else clear
    return depth if depth > order else 0


def _clear_delays(design: Design, order: Order, roles: Roles, run: Run) -> list[int]:
    """Beyond the order: the lags at which some link is strongest."""
    series, channels = design.series, range(design.series.n_channels)
    deep = thinned(design.at_depth(order.order), MAX_ROWS)
    scope = frozenset(lagged(channels, range(1, order.order + 1)))
    covered = order.scores is not None and max(order.scores) >= design.scan.source
    if covered or _ROWS_A_COLUMN * len(scope) > deep.n_rows or max(map(len, series.labels)) > 2:
        return []
    sources = [lagged([channel], range(1, order.order + 1)) for channel in channels]
    queries = [Query(sources[s], present([t]), scope) for t in roles.target for s in channels if s != t]
    level = np.log(min(LINK_LEVEL, GRAPH_LEVEL / max(len(queries), 1)))
    found = sorted(LinearTest(deep, run, robust=False).evidence(queries))
    delays = dict.fromkeys(
        each.delay for each in found if each.log_pvalue < level and each.delay > order.order
    )
    return sorted(list(delays)[:_MOST_DELAYS])
