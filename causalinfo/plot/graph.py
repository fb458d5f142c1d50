"""A network as nodes and arrows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from causalinfo.plot.style import COLOURS, GREY, font_size, key, legend_beside, literal, measure_name
from causalinfo.results import text
from causalinfo.results.graph import Network

Positions = Mapping[str, tuple[float, float]]

_SORTS = {
    "linear": ("Linear", COLOURS[0]),
    "curved": ("Curved", COLOURS[2]),
    "variance": ("On the variance", COLOURS[3]),
    "inhibitory": ("Inhibitory", COLOURS[1]),
}


def graph(network: Network, ax: Axes, *, positions: Positions | None = None, most: int = 100) -> None:
    """The `most` strongest significant links, and as many couplings. Nodes lie on a circle or at `positions`."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(network.nodes)) / len(network.nodes)
    places = positions or dict(zip(network.nodes, np.c_[np.cos(angles), np.sin(angles)], strict=True))
    if missing := [name for name in network.nodes if name not in places]:
        raise ValueError(f"positions lacks the nodes {missing}. Give an (x, y) for each.")
    size = font_size(ax, 2 * len(network.nodes) // 3)
    _nodes(ax, {name: places[name] for name in network.nodes}, size, on_circle=positions is None)
    entries = []
    for each in filter(None, (network, network.coupling)):
        entries += _edges(ax, each, places, size, most)
    legend_beside(ax, entries)
    ax.set_aspect("equal")
    ax.margins(0.12)
    ax.set_axis_off()


def _nodes(ax: Axes, places: Positions, size: float, on_circle: bool) -> None:
    xs, ys = zip(*places.values(), strict=True)
    ax.scatter(xs, ys, size**2, "#333333", linewidths=0, zorder=3)
    for name, (x, y) in places.items():
        outwards = np.array([x, y] if on_circle else [0, 1])
        if on_circle and len(places) > 12:
            angle = np.degrees(np.arctan2(y, x)) + 180 * (x < 0)
            style = {"rotation": angle, "rotation_mode": "anchor", "ha": "right" if x < 0 else "left"}
        else:
            style = {"ha": "center" if abs(outwards[0]) < 0.3 else "right" if x < 0 else "left"}
        offset = tuple(1.2 * size * outwards)
        ax.annotate(
            literal(name), (x, y), offset, textcoords="offset points", size=size, va="center", **style
        )


def _edges(ax: Axes, network: Network, places: Positions, size: float, most: int) -> list[Line2D]:
    """Draws the links and returns their entries for the legend."""
    found = network.summary()
    if found.empty:
        return [key(f"{measure_name(network.measure)}: none")]
    links = found.head(most)
    largest = links["value"].replace(np.inf, np.nan).max()
    widest = np.clip(12 / np.sqrt(len(links)), 1.2, 4)
    widths = widest * (0.2 + 0.8 * (links["value"] / largest).fillna(1).clip(0, 1))
    sorts = [_sort(link) if network.directed else "" for link in links.to_dict("records")]
    for source, target, width, sort in zip(links["source"], links["target"], widths, sorts, strict=True):
        (x, y), (u, v) = places[source], places[target]
        # Both directions of a pair bend towards the centre, by different amounts.
        bend = -0.25 if x * v > y * u else 0.1
        style = (
            _arrow(size, bend, sort) if network.directed else {"arrowstyle": "-", "color": GREY, "ls": ":"}
        )
        ax.add_patch(
            FancyArrowPatch(places[source], places[target], lw=width, shrinkA=size, shrinkB=size, **style)
        )
    part = f"\nthe strongest {len(links)} of {len(found):,}" * (len(links) < len(found))
    label = f"{measure_name(network.measure)}\nup to {text.number(links['value'].max())} nats{part}"
    look = {"color": COLOURS[0], "linestyle": "-"} if network.directed else {"linestyle": ":"}
    entries = [key(label, linewidth=widths.max(), **look)]
    return entries + [
        key(name, color=colour, linestyle="-") for sort, (name, colour) in _SORTS.items() if sort in sorts
    ]


def _sort(link: Mapping[Any, Any]) -> str:
    return "inhibitory" if link.get("sign", 0) < 0 else link.get("kind", "")


def _arrow(size: float, bend: float, sort: str) -> dict[str, object]:
    shape = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "mutation_scale": 1.5 * size}
    colour = _SORTS[sort][1] if sort else COLOURS[0]
    return shape | {"color": colour, "alpha": 0.85, "joinstyle": "miter", "zorder": 2}
