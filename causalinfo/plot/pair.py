"""Figures of one link: its null distribution, its delays, its parts, and the choice of its order."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from causalinfo.plot.arrays import curves
from causalinfo.plot.style import COLOURS, GREY, legend_beside, link_name, open_frame
from causalinfo.results import text
from causalinfo.results.base import Finding
from causalinfo.results.pair import Decomposition, Measurement
from causalinfo.results.scan import DelayScan


def null(result: Measurement, ax: Axes) -> None:
    """The test's statistic among those of its surrogates, or against its F or χ² distribution."""
    if result.statistic is None or result.pvalue is None:
        raise ValueError("This result holds no test statistic, so there is no null distribution to draw.")
    if result.null is None:
        chance, observed = _density(result, result.statistic, ax)
    else:
        draws = result.null[np.isfinite(result.null)]
        label = f"{len(result.null):,} surrogates"
        ax.hist(draws, min(40, 2 + int(np.sqrt(len(draws)))), histtype="stepfilled", color=GREY, label=label)
        ax.set_ylabel("Surrogates")
        chance, observed = ax.patches[-1], f"observed, {text.p_equals(result.pvalue)}"
    line = ax.axvline(result.statistic, color=COLOURS[1], linewidth=2, label=observed)
    ax.set_xlabel("Test statistic")
    ax.set_title(_name(result), loc="left", size=10)
    legend_beside(ax, [chance, line])
    open_frame(ax)


def _density(result: Measurement, statistic: float, ax: Axes) -> tuple[Artist, str]:
    """Draws a distribution only if it gives one of the result's p-values, or that of the test's best look."""
    df = np.atleast_1d(np.array(result.df, dtype=float))
    name, distribution = ("F", stats.f(*df)) if len(df) == 2 else ("χ²", stats.chi2(*df))
    tail = distribution.sf(statistic)
    for kind, pvalue in (
        ("", result.pvalue),
        ("textbook ", result.textbook_pvalue),
        ("best linear look, ", tail if result.test == "score" else None),
    ):
        if pvalue is not None and np.isclose(tail, pvalue, rtol=1e-3, atol=1e-300):
            x = np.linspace(distribution.ppf(0.1 if df[0] < 2 else 1e-4), distribution.isf(1e-4), 200)
            label = f"{name}({', '.join(f'{each:g}' for each in df)})"
            ax.set(ylabel="Density")
            ax.margins(y=0)
            area = ax.fill_between(x, distribution.pdf(x), color=GREY, linewidth=0, label=label)
            return area, f"observed, {kind}{text.p_equals(pvalue)}"
    raise ValueError(
        f"The test {result.test!r} has no single null distribution to draw. Test with surrogates."
    )


def delays(result: DelayScan, ax: Axes) -> None:
    """The value at each delay, and the one that was chosen."""
    curves(result, ax, quantity="by_lag")
    tested = "" if result.pvalue is None else f", {text.p_equals(result.pvalue)}"
    chosen = ax.axvline(result.delay, color=COLOURS[1], label=f"delay {result.delay}{tested}", zorder=1)
    ax.set_xlabel("Delay (samples)")
    ax.set_title(_name(result), loc="left", size=10)
    legend_beside(ax, [chosen])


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
