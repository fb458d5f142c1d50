"""The sign and size of one link."""

from itertools import product
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from causalinfo.plot.style import COLOURS, GREY, key, legend_beside, link_name, literal, open_frame
from causalinfo.results.pair import Measurement


def slopes(result: Measurement, ax: Axes) -> None:
    """The mean slope at each lag, with its interval."""
    effect, entries = result.effect, []
    for i, pair in enumerate(product(result.source, result.target)):
        ends = {end: name for end, name in zip(("source", "target"), pair, strict=True) if end in effect.dims}
        colour, each = COLOURS[i % len(COLOURS)], effect.sel(ends)
        ax.plot(each["lag"], each, "o", color=colour)
        ax.vlines(each["lag"], each["low"], each["high"], colour)
        entries.append(key(link_name(pair, directed=True), color=colour, marker="o"))
    ax.axhline(0, color=GREY, linewidth=0.7)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Lag (samples)", ylabel="Change in the target for one unit of the source")
    legend_beside(ax, entries)
    open_frame(ax)


def curve(result: Measurement, ax: Axes, **which: Any) -> None:
    """The target's forecast against the source's value. The options are those of `effect_curve`."""
    found = result.effect_curve(**which)
    ax.fill_between(found["value"], found["low"], found["high"], color=COLOURS[0], alpha=0.2, linewidth=0)
    ax.plot(found["value"], found, color=COLOURS[0])
    ax.axhline(0, color=GREY, linewidth=0.7)
    ax.set_xlabel(f"{literal(found['source'].item())} at lag {found['lag'].item()}")
    ax.set_ylabel(f"Change in {literal(found['target'].item())}")
    open_frame(ax)
