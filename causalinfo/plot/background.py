"""The figure of a background."""

import numpy as np
from matplotlib.axes import Axes

from causalinfo.plot.style import COLOURS, GREY, legend_beside, open_frame
from causalinfo.results.background import FoundBackground


def over_data(result: FoundBackground, ax: Axes) -> None:
    """Each channel in a row of its own, scaled to fill it, with its background on top."""
    curves = result.curves()
    for row, (data, fitted) in enumerate(zip(curves.data.T, curves.fitted.T, strict=True)):
        low, height = np.nanmin(data), 1.1 * (np.nanmax(data) - np.nanmin(data)) or 1
        lines = [
            ax.plot(
                curves.samples,
                (values - low) / height - row - 0.45,
                color=colour,
                linewidth=width,
                label=label,
            )[0]
            for values, colour, width, label in (
                (data, GREY, 0.8, "data"),
                (fitted, COLOURS[1], 1.4, "background"),
            )
        ]
    ax.set_yticks(-np.arange(len(curves.channels)), curves.channels, parse_math=False)
    ax.set_xlabel("Sample")
    legend_beside(ax, lines)
    open_frame(ax)
