"""Automatic lags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.lags import Lags
from causalinfo.core.protocol import Estimator
from causalinfo.core.query import present
from causalinfo.core.run import Run


class Order(NamedTuple):
    order: int
    scores: dict[int, float] | None = None  # the criterion at each order that was tried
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
    channels = range(design.series.n_channels)
    ceiling = lags.max or int(
        np.clip(min(design.n_rows // (10 * len(channels)), design.series.lengths.max() // 3), 1, 10)
    )
    deep = design.at_depth(ceiling)
    deep.require_rows(ceiling + 2, "choosing the lags")
    target, scores = deep.columns(present(targets)), {}
    for order in range(1, ceiling + 1):
        past = deep.columns([(channel, lag) for channel in channels for lag in range(1, order + 1)])
        residual = target - past @ np.linalg.lstsq(past, target)[0]
        scores[order] = float(
            np.log(residual.var(axis=0) + 1e-20).mean() + past.shape[1] * np.log(deep.n_rows) / deep.n_rows
        )
    return Order(min(scores, key=scores.__getitem__), scores)
