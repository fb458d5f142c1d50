"""Estimators against each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from causalinfo.plot.graph import graph
from causalinfo.plot.style import (
    COLOURS,
    GREY,
    MARKERS,
    key,
    legend_beside,
    link_name,
    literal,
    measure_name,
    name_ticks,
    open_frame,
)
from causalinfo.results.comparison import Comparison


def consensus(comparison: Comparison, ax: Axes, **options: Any) -> None:
    """The graph of the consensus."""
    graph(comparison.consensus, ax, **options)


def links(comparison: Comparison, ax: Axes, *, most: int = 15) -> None:
    """Each estimator's value and interval for the `most` leading links, filled where its test found the link."""
    table, first = comparison.by_link(), comparison.consensus
    top = table.iloc[comparison.ranked().index[:most]]
    rows, entries = np.arange(len(top)), []
    for i, name in enumerate(comparison):
        colour, marker, own = COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)], top[name]
        height = rows + 0.7 * (i + 0.5) / len(comparison) - 0.35
        faces, size = np.where(own["significant"].eq(True), colour, "white"), min(36, 400 / len(top))
        ax.scatter(own["value"], height, size, faces, marker=marker, edgecolors=colour, zorder=3)
        if "low" in own:
            ax.hlines(height, own["low"], own["high"], colour, linewidth=1)
        entries.append(key(literal(name), color=colour, marker=marker))
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0)
    ax.axvline(0, color=GREY, linewidth=0.7)
    name_ticks(ax, "y", [link_name(pair, first.directed) for pair in top.index])
    ax.set(xlabel=f"{measure_name(first.measure)} (nats)", ylim=(len(top) - 0.5, -0.5))
    if len(top) < len(table):
        ax.set_title(f"The leading {len(top)} of {len(table):,} links", loc="left", size=9)
    meaning = [key("significant", marker="o"), key("not significant", marker="o", markerfacecolor="white")]
    legend_beside(ax, entries + meaning * bool(first.test))
    open_frame(ax)


def scatter(comparison: Comparison, ax: Axes, *, estimators: Sequence[str] | None = None) -> None:
    """Every link's value by one estimator against another; by default the first two."""
    names = list(estimators or comparison.estimators[:2])
    if len(names) != 2 or not set(names) <= set(comparison):
        raise ValueError(f"Name two of the estimators {comparison.estimators}; got {names}.")
    table = comparison.by_link().dropna(subset=[(name, "value") for name in names])
    x, y = (table[name, "value"] for name in names)
    by_x, by_y = (table[name, "significant"].eq(True) for name in names)
    first, second = map(literal, names)
    groups: list[tuple[str, pd.Series, str]] = [
        ("neither", ~by_x & ~by_y, GREY),
        ("both", by_x & by_y, COLOURS[0]),
        (f"{first} alone", by_x & ~by_y, COLOURS[1]),
        (f"{second} alone", ~by_x & by_y, COLOURS[2]),
    ]
    size = 30 if len(table) < 100 else 10
    entries = [
        ax.scatter(
            x[held], y[held], size, colour, marker=marker, label=f"{label} ({held.sum():,})", alpha=0.8, lw=0
        )
        for (label, held, colour), marker in zip(groups, MARKERS, strict=False)
    ]
    for points in entries:
        points.set_rasterized(len(table) > 1000)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.7, zorder=0)
    ax.set(xlabel=f"{first} (nats)", ylabel=f"{second} (nats)")
    legend_beside(ax, [key("Found by"), *entries])
    open_frame(ax)
