"""Figures of one link: its null distribution, its parts, and the choice of its order."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from causalinfo.plot.style import COLOURS, GREY, legend_beside, link_name, open_frame
from causalinfo.results import text
from causalinfo.results.base import Finding
from causalinfo.results.pair import Decomposition, Measurement


def null(result: Measurement, ax: Axes) -> None:
    """The test's statistic among those of its surrogates."""
    if result.null is None or result.statistic is None or result.pvalue is None:
        raise ValueError(
            "This test drew no surrogates, so there is no null distribution. Test with surrogates."
        )
    draws = result.null[np.isfinite(result.null)]
    bins = min(40, 2 + int(np.sqrt(len(draws))))
    ax.hist(draws, bins, histtype="stepfilled", color=GREY, label=f"{len(result.null):,} surrogates")
    line = ax.axvline(
        result.statistic, color=COLOURS[1], linewidth=2, label=f"observed, {text.p_equals(result.pvalue)}"
    )
    ax.set(xlabel="Test statistic", ylabel="Surrogates")
    ax.set_title(_name(result), loc="left", size=10)
    legend_beside(ax, [ax.patches[-1], line])
    open_frame(ax)


def parts(result: Decomposition, ax: Axes) -> None:
    """The forward, backward and instantaneous parts, and their total."""
    shown = [result.forward, result.backward, result.instantaneous, result.total]
    names = [*map(_name, shown[:3]), "total"]
    bars = ax.barh(range(4), [part.value for part in shown], color=[*COLOURS[:3], GREY], tick_label=names)
    ax.bar_label(
        bars, ["" if part.pvalue is None else text.p_equals(part.pvalue) for part in shown], padding=4
    )
    ax.set_xlabel("Nats")
    ax.margins(x=0.2)
    ax.invert_yaxis()
    open_frame(ax)


def orders(result: Finding, ax: Axes) -> None:
    """The criterion by which the order was chosen."""
    if result.lag_table is None:
        raise ValueError("The order was given, not chosen, so there is no criterion to draw.")
    ax.plot(result.lag_table["order"], result.lag_table, "o-", color=COLOURS[0], markersize=4)
    chosen = ax.axvline(result.lags, color=COLOURS[1], label=f"chosen: {result.lags}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Order", ylabel="Criterion")
    legend_beside(ax, [chosen])
    open_frame(ax)


def _name(result: Measurement) -> str:
    directed = result.measure not in ("instantaneous_exchange", "mutual_information")
    return link_name([text.block(result.source), text.block(result.target)], directed)
