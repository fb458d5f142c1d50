"""Figures of one labelled array: a matrix, curves and an image."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from causalinfo.plot.quantity import Quantity
from causalinfo.plot.style import (
    COLOURS,
    GREY,
    font_size,
    key,
    legend_beside,
    literal,
    name_ticks,
    open_frame,
)


def matrix(
    result: Any,
    ax: Axes,
    *,
    quantity: str = "value",
    source: Any = None,
    target: Any = None,
    vmax: float | None = None,
) -> None:
    """Sources down, targets across, and a dot on each significant link."""
    shown = Quantity.of(result, quantity, source, target)
    arrays = shown.as_matrix()
    values = arrays["value"].where(arrays["source"] != arrays["target"]).values
    colours = _colours(values, shown.signed, vmax)
    picture = ax.imshow(np.minimum(values, colours["vmax"]), interpolation="none", **colours)
    averaged = f", mean over {' and '.join(shown.along)}" * bool(shown.along)
    ax.figure.colorbar(picture, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=shown.label + averaged)
    _dot_significant(ax, arrays, np.arange(values.shape[1]), np.arange(len(values)), colours["vmax"])
    for axis, dim in (("x", "target"), ("y", "source")):
        name_ticks(ax, axis, [literal(name) for name in arrays[dim].values])
    ax.set(xlabel="Target", ylabel="Source")


def curves(
    result: Any, ax: Axes, *, quantity: str = "value", source: Any = None, target: Any = None, most: int = 6
) -> None:
    """A line for each of the `most` strongest links, with its confidence band, thick where significant."""
    shown = Quantity.of(result, quantity, source, target)
    if len(shown.along) != 1:
        raise ValueError(f"Curves need one dim besides source and target; {quantity!r} has {shown.along}.")
    links, dim = shown.by_link(), shown.along[0]
    drawn = range(min(most, links.sizes["link"]))
    entries = [_curve(ax, links.isel(link=i), dim, COLOURS[i % len(COLOURS)]) for i in drawn]
    entries = [entry for entry, name in zip(entries, links["link"].values, strict=False) if name]
    if "significant" in links:
        entries.append(key("significant", linestyle="-", linewidth=3))
    if "low" in links:
        entries.append(
            Patch(color=GREY, alpha=0.25, linewidth=0, label=f"{result.confidence_level:.0%} interval")
        )
    ax.axhline(0, color=GREY, linewidth=0.5, zorder=0)
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=links[dim].dtype.kind == "i", steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    ax.set(xlabel=shown.axis_label(dim), ylabel=shown.label)
    _say_how_many(ax, len(drawn), links.sizes["link"])
    legend_beside(ax, entries)
    open_frame(ax)


def _curve(ax: Axes, link: xr.Dataset, dim: str, colour: str) -> Any:
    x, y = link[dim].values, link["value"].values
    marker = "o" if len(x) <= 40 else ""
    (line,) = ax.plot(x, y, color=colour, linewidth=1, marker=marker, markersize=3, label=link["link"].item())
    if "low" in link:
        ax.fill_between(x, link["low"], link["high"], color=colour, alpha=0.15, linewidth=0)
    if "significant" in link:
        found = np.where(link["significant"].broadcast_like(link["value"]), y, np.nan)
        ax.plot(x, found, color=colour, linewidth=3, marker="o", markersize=6 if marker else 2)
    return line


def image(
    result: Any, ax: Axes, *, quantity: str = "value", source: Any = None, target: Any = None, most: int = 40
) -> None:
    """A row for each of the `most` strongest links; or, over time and frequency, the strongest link alone."""
    shown = Quantity.of(result, quantity, source, target)
    if len(shown.along) not in (1, 2):
        raise ValueError(f"An image needs one or two dims besides source and target; got {shown.along}.")
    links, across = shown.by_link(), shown.along[0]
    single = len(shown.along) == 2
    down = shown.along[1] if single else "link"
    arrays = (links.isel(link=0) if single else links.isel(link=slice(most))).transpose(down, across)
    x, y = arrays[across].values, arrays[down].values if single else np.arange(arrays.sizes[down])
    colours = _colours(arrays["value"].values, shown.signed, None)
    mesh = ax.pcolormesh(
        _edges(x), _edges(y), np.minimum(arrays["value"], colours["vmax"]), rasterized=True, **colours
    )
    ax.figure.colorbar(mesh, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label=shown.label)
    _dot_significant(ax, arrays, x, y, colours["vmax"])
    ax.set_xlabel(shown.axis_label(across))
    if single:
        ax.set_ylabel(shown.axis_label(down))
        ax.set_title(arrays["link"].item(), loc="left", size=10)
    else:
        name_ticks(ax, "y", arrays["link"].values.tolist())
        ax.invert_yaxis()
        _say_how_many(ax, len(y), links.sizes["link"])


def _edges(centres: np.ndarray) -> np.ndarray:
    steps = np.diff(centres) if len(centres) > 1 else np.ones(1)
    return np.r_[centres[0] - steps[0] / 2, centres + np.r_[steps, steps[-1]][: len(centres)] / 2]


def _dot_significant(ax: Axes, cells: xr.Dataset, x: np.ndarray, y: np.ndarray, vmax: float) -> None:
    if "significant" in cells:
        rows, columns = np.nonzero(cells["significant"].values)
        dark = np.abs(cells["value"].values[rows, columns]) > 0.55 * vmax
        size = max(0.55 * font_size(ax, max(len(x), len(y))), 1.2) ** 2
        ax.scatter(x[columns], y[rows], size, np.where(dark, "white", "black"), linewidths=0)
        ax.set_title("● significant", loc="right", size=9)


def _colours(values: np.ndarray, signed: bool, vmax: float | None) -> dict[str, Any]:
    finite = values[np.isfinite(values)]
    vmax = vmax or float(np.max(np.abs(finite) if signed else finite, initial=0)) or 1.0
    palette = colormaps["RdBu_r" if signed else "Blues"].with_extremes(bad="#dddddd")
    return {"cmap": palette, "vmin": -vmax * signed, "vmax": vmax}


def _say_how_many(ax: Axes, drawn: int, total: int) -> None:
    if drawn < total:
        ax.set_title(f"The strongest {drawn} of {total:,} links", loc="left", size=9)
