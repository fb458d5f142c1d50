"""Figures of results. Each draws on the axes that it is given, and returns them."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import IO, Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causalinfo.plot import arrays, effects, estimators, pair
from causalinfo.plot.background import over_data
from causalinfo.plot.graph import graph
from causalinfo.results.background import FoundBackground
from causalinfo.results.base import Finding, Result
from causalinfo.results.comparison import Comparison
from causalinfo.results.graph import Network
from causalinfo.results.pair import Decomposition, Measurement
from causalinfo.results.scan import DelayScan

Painter = Callable[..., None]

_MANY_NODES = 20


def draw(result: Result, kind: str | None = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draws one of the `kinds` of a result, by default the first, on `ax` or on a new figure."""
    painter = _painter(result, kind)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_size(result, painter), layout="constrained").add_subplot()
    painter(result, ax, **options)
    return ax


def save(
    result: Result,
    file: str | PathLike[str] | IO[bytes],
    kind: str | None = None,
    *,
    format: str | None = None,
    **options: Any,
) -> None:
    """Writes a figure without opening a window."""
    figure = Figure(_size(result, _painter(result, kind)), layout="constrained")
    draw(result, kind, ax=figure.add_subplot(), **options)
    figure.savefig(file, format=format, dpi=150, bbox_inches="tight")


def kinds(result: Result) -> dict[str, Painter]:
    """The figures that a result has, by name."""
    if isinstance(result, Comparison):
        return {"links": estimators.links, "graph": estimators.consensus, "scatter": estimators.scatter}
    if isinstance(result, FoundBackground):
        return {"background": over_data}
    if isinstance(result, Decomposition):
        return {"parts": pair.parts}
    if isinstance(result, DelayScan):
        return {"delays": pair.delays}
    found: dict[str, Painter] = {}
    for name, kind in (("by_lag", "lags"), ("by_time", "course")):
        if hasattr(result, name):
            found[kind] = partial(arrays.curves, quantity=name)
    if isinstance(value := getattr(result, "value", None), xr.DataArray):
        found |= _array_kinds(value)
    if isinstance(result, Network):
        found["graph"] = graph
    if isinstance(result, Measurement):
        found |= {"null": pair.null, "effect": effects.slopes, "curve": effects.curve}
    if isinstance(result, Finding):
        found["orders"] = pair.orders
    return found


def _array_kinds(value: xr.DataArray) -> dict[str, Painter]:
    along = len(set(value.dims) - {"source", "target"})
    suits: list[tuple[Painter, bool]] = [
        (arrays.curves, along == 1),
        (arrays.image, along > 0),
        (arrays.matrix, value.ndim - along == 2),
    ]
    return {painter.__name__: painter for painter, suitable in suits if suitable}


def _painter(result: Result, kind: str | None) -> Painter:
    if not (offered := kinds(result)):
        raise ValueError(f"A {type(result).__name__} has no figure.")
    if kind is not None and kind not in offered:
        raise ValueError(f"A {type(result).__name__} has no figure {kind!r}. It has {tuple(offered)}.")
    return offered[kind or next(iter(offered))]


def _size(result: Any, painter: Painter) -> tuple[float, float]:
    if painter in (estimators.scatter, pair.orders):
        return 5.8, 3.8
    if painter is estimators.consensus:
        return _size(result.consensus, graph)
    if painter not in (arrays.matrix, arrays.image, graph):
        return 7.5, 4.4
    return (9.5, 8) if result.value.sizes.get("source", 1) > _MANY_NODES else (6.4, 4.6)
