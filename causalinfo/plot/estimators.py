"""Estimators against each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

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


def links(comparison: Comparison, ax: Axes, *, most: int = 15) -> None:
    """Each estimator's value for the `most` links that were found most often, filled where it is significant."""
    table, first = comparison.by_link(), comparison[comparison.estimators[0]]
    votes = table.xs("significant", axis=1, level=1).eq(True).sum(axis=1)
    strength = table.xs("value", axis=1, level=1).mean(axis=1)
    top = table.iloc[np.lexsort((-strength, -votes))[:most]]
    rows, entries = np.arange(len(top)), []
    for i, name in enumerate(comparison):
        colour, marker = COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)]
        height = rows + 0.7 * (i + 0.5) / len(comparison) - 0.35
        faces = np.where(top[name, "significant"].eq(True), colour, "white")
        ax.scatter(
            top[name, "value"],
            height,
            min(36, 400 / len(top)),
            faces,
            marker=marker,
            edgecolors=colour,
            zorder=3,
        )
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
