"""How the target's forecast moves with each column of the source.

These are accumulated local effects (Apley and Zhu, 2020). Each row's source is moved only across the narrow bin
that holds it, so a model is never asked about values that do not occur together.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from causalinfo.core.design import Design
from causalinfo.core.protocol import Estimator, Forecast
from causalinfo.core.query import Column, Query
from causalinfo.data.errors import DataError
from causalinfo.execution.memory import require_memory
from causalinfo.execution.run import Run
from causalinfo.inference.jackknife import row_groups

_EDGES = np.linspace(0.005, 0.995, 25)  # as quantiles
_REFITS = 10
_CONFIDENCE = 0.95


class Effect(NamedTuple):
    """Of one source column. The first axis holds the estimate, and the low and high ends of its interval."""

    slope: np.ndarray  # (3,)
    edges: np.ndarray  # (edge,): values of the source
    curve: np.ndarray  # (3, edge): the forecast there, less its mean


def effects_of(estimator: Estimator, design: Design, run: Run, query: Query) -> dict[Column, Effect]:
    """For a query with one target column. The intervals are the jackknife's, over trials or stretches of time."""
    for channel, _ in (*query.source, *query.target):
        if len(design.series.labels[channel]) > 2:
            name = design.series.names[channel]
            raise DataError(f"Channel {name!r} holds symbols, which have no order, so there is no slope.")
    require_memory(8 * design.n_rows * len(query.source), "The effect at each lag", "Use fewer lags.")
    sources = [_Source.of(design, column) for column in query.source]
    groups, (_, unit) = row_groups(design, _REFITS), _coding(design, query.target[0][0])

    def fitted(left_out: int) -> list[np.ndarray]:
        kept = groups != left_out
        forecast = estimator.prepare(design.subset(kept), run).forecast(query)
        return [unit * each.effect(forecast, kept, place, len(sources)) for place, each in enumerate(sources)]

    fits = [fitted(left_out) for left_out in run.each(range(-1, groups.max() + 1), "effects")]
    found = (_with_interval(whole, np.array(rests)) for whole, *rests in zip(*fits, strict=True))
    return {
        column: Effect(each[:, 0], source.edges, each[:, 1:])
        for column, source, each in zip(query.source, sources, found, strict=True)
    }


def _coding(design: Design, channel: int) -> tuple[float, float]:
    """The value that the code 0 stands for, and what 1 adds. Of two texts, the later in the alphabet counts as 1."""
    labels = np.array(design.series.labels[channel] or (0, 1))
    first, second = labels.astype(float) if labels.dtype.kind in "biuf" else np.argsort(labels.astype(str))
    return float(first), float(second - first)


class _Source(NamedTuple):
    values: np.ndarray  # (row,), in the data's units
    edges: np.ndarray
    step: float  # the size of one unit of a forecast's shift

    @classmethod
    def of(cls, design: Design, column: Column) -> "_Source":
        origin, step = _coding(design, column[0])
        values = origin + step * design.raw([column])[:, 0]
        if design.series.kinds[column[0]] == "continuous":
            values = design.columns([column])[:, 0] * design.scale[column[0]] + values.mean()
        edges = np.unique(np.quantile(values, _EDGES, method="nearest"))
        return cls(values, edges if len(edges) > 1 else np.unique(values), step)

    def effect(self, forecast: Forecast, kept: np.ndarray, place: int, width: int) -> np.ndarray:
        """The mean slope, and then the curve at each edge."""
        values, edges = self.values[kept], self.edges
        bins = np.searchsorted(edges, values).clip(1, len(edges) - 1) - 1

        def at(ends: np.ndarray) -> np.ndarray:
            shift = np.zeros((len(values), width), order="F")
            shift[:, place] = (ends[bins] - values) / self.step
            return forecast(shift)

        rises, counts = at(edges[1:]) - at(edges[:-1]), np.bincount(bins, minlength=len(edges) - 1)
        curve = np.cumsum([0, *np.bincount(bins, rises, len(counts)) / np.maximum(counts, 1)])
        slope = np.mean(rises / np.diff(edges)[bins])
        return np.append(slope, curve - np.interp(values, edges, curve).mean())


def _with_interval(estimate: np.ndarray, rests: np.ndarray) -> np.ndarray:
    df = len(rests) - 1
    margin = stdtrit(df, (1 + _CONFIDENCE) / 2) * np.sqrt(df * rests.var(axis=0))
    return np.stack([estimate, estimate - margin, estimate + margin])
