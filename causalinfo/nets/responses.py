"""What suits a series: its likelihoods and its longest lag. This module loads no torch."""

from collections.abc import Iterable

import numpy as np

from causalinfo.data.kinds import holds_counts
from causalinfo.data.series import TimeSeries
from causalinfo.nets.models import LikelihoodName

MIN_ROWS = 40
_LONGEST_LAG, _ROWS_PER_LAG = 10, 30


def lag_ceiling(series: TimeSeries) -> int:
    """A sparse network bears many inputs, so the channels do not count. The rows and the trials' length do."""
    affordable = min(np.count_nonzero(~series.mask) // _ROWS_PER_LAG, np.median(series.lengths) // 3)
    return int(np.clip(affordable, 1, _LONGEST_LAG))


def likelihood_for(series: TimeSeries, channel: int, wanted: LikelihoodName) -> str:
    if wanted != "auto":
        return wanted
    if series.kinds[channel] == "continuous":
        return "heteroscedastic"
    return "bernoulli" if _is_binary(series, channel) else "poisson"


def objection(series: TimeSeries, targets: Iterable[int], wanted: LikelihoodName) -> str | None:
    """Why a network cannot take this series, or cannot predict these channels with this likelihood."""
    for name, labels in zip(series.names, series.labels, strict=True):
        if len(labels) > 2:
            return f"Channel {name!r} holds {len(labels)} symbols, and a network takes two. Use estimator='discrete'."
    for channel in targets:
        name = series.names[channel]
        if wanted == "bernoulli" and not _is_binary(series, channel):
            return f"Channel {name!r} holds values other than 0 and 1, so it is not Bernoulli. Use likelihood='auto'."
        if wanted == "poisson" and not holds_counts(series.values[:, channel]):
            return f"Channel {name!r} holds negative or fractional values, so it is not Poisson. Use likelihood='auto'."
    return None


def _is_binary(series: TimeSeries, channel: int) -> bool:
    values = series.values[:, channel]
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
