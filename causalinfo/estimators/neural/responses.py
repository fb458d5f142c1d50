"""What suits a series: its likelihoods, its longest lag and its rows. This module loads no torch."""

from collections.abc import Iterable

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.signals import within_gaps
from causalinfo.data.kinds import holds_counts
from causalinfo.data.series import TimeSeries
from causalinfo.estimators.neural.models import LikelihoodName

MIN_ROWS = 30
_GLITCH, _MOST_GLITCHES = 12, 0.1  # in robust deviations; as a share of the rows
GLITCH_NOTE = f"The networks leave out the rows that hold a value beyond {_GLITCH} robust deviations."
_LONGEST_LAG, _ROWS_PER_LAG = 10, 30


def lag_ceiling(series: TimeSeries) -> int:
    """A sparse network bears many inputs, so the channels do not count. The rows and the trials' length do."""
    affordable = min(np.count_nonzero(~series.mask) // _ROWS_PER_LAG, np.median(series.lengths) // 3)
    return within_gaps(series, int(np.clip(affordable, 1, _LONGEST_LAG)))


def ordinary_rows(design: Design) -> np.ndarray:
    """(row,): False where the window holds a glitch, on which a network could only extrapolate.

    Where extreme values are common they are the signal, and all rows count.
    """
    ordinary = np.ones(design.n_rows, dtype=bool)
    for channel in (c for c, kind in enumerate(design.series.kinds) if kind == "continuous"):
        low, centre, high = np.quantile(design.columns([(channel, 0)]), [0.16, 0.5, 0.84])
        limit = _GLITCH * (high - low) / 2
        if 0 < limit < np.abs(design.values[:, channel] - centre).max():
            for lag in range(design.depth + 1):
                ordinary &= np.abs(design.columns([(channel, lag)])[:, 0] - centre) <= limit
    return ordinary | (ordinary.mean() < 1 - _MOST_GLITCHES)


def likelihood_for(series: TimeSeries, channel: int, wanted: LikelihoodName) -> str:
    if wanted != "auto":
        return wanted
    if series.kinds[channel] == "continuous":
        return "heteroscedastic"
    if len(series.labels[channel]) > 2:
        return "categorical"
    return "bernoulli" if _is_binary(series, channel) else "poisson"


def objection(series: TimeSeries, targets: Iterable[int], wanted: LikelihoodName) -> str | None:
    """Why these channels cannot be predicted with this likelihood."""
    for channel in targets:
        name, n_symbols = series.names[channel], len(series.labels[channel])
        if wanted != "auto" and n_symbols > 2:
            return (
                f"Channel {name!r} holds {n_symbols} symbols, so it is not {wanted}. Use likelihood='auto'."
            )
        if wanted == "bernoulli" and not _is_binary(series, channel):
            return f"Channel {name!r} holds values other than 0 and 1, so it is not Bernoulli. Use likelihood='auto'."
        if wanted == "poisson" and not holds_counts(series.values[:, channel]):
            return f"Channel {name!r} holds negative or fractional values, so it is not Poisson. Use likelihood='auto'."
    return None


def _is_binary(series: TimeSeries, channel: int) -> bool:
    values = series.values[:, channel]
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
