"""What all figures share: colours, and labels that fit."""

from collections.abc import Iterable, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*"
GREY = "#8a8a8a"

_LONGEST_NAME = 24
_SMALLEST_FONT = 4.5


def literal(name: object) -> str:
    """A user's text as a label. Matplotlib would take dollar signs for mathematics."""
    text = str(name)
    half = _LONGEST_NAME // 2
    short = text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"
    return short.replace("$", r"\$")


def link_name(pair: Sequence[object], directed: bool) -> str:
    source, target = pair
    return f"{literal(source)} {'→' if directed else '↔'} {literal(target)}"


def measure_name(measure: str) -> str:
    return measure.replace("_", " ").capitalize()


def font_size(ax: Axes, n_labels: int) -> float:
    """The size at which so many labels fit along the shorter side."""
    points = min(ax.bbox.width, ax.bbox.height) * 72 / ax.figure.dpi
    return min(10.0, 0.75 * points / max(n_labels, 1))


def name_ticks(ax: Axes, axis: str, labels: Sequence[str]) -> None:
    """One tick for each label, or for every few where they would be too small to read."""
    size = font_size(ax, len(labels))
    step = max(1, round(_SMALLEST_FONT / size))
    crowded = (
        axis == "x" and len(labels) * max(map(len, labels)) * size > 50 * ax.bbox.width / ax.figure.dpi * 2
    )
    ticks = getattr(ax, f"{axis}axis")
    ticks.set_ticks(range(0, len(labels), step), labels[::step], size=size * step, rotation=90 * crowded)
    ticks.set_tick_params(length=0)


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def key(label: str, **style: object) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=label, **{"color": GREY, "linestyle": ""} | style)  # type: ignore[arg-type]


def legend_beside(ax: Axes, entries: Iterable[Artist]) -> None:
    if entries := list(entries):
        labels = [str(entry.get_label()) for entry in entries]
        ax.legend(entries, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
