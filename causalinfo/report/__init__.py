"""A comparison as one self-contained HTML page."""

import base64
import io
import warnings
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np

import causalinfo
from causalinfo import plot
from causalinfo.report.disagreements import disagreements
from causalinfo.report.methods import describe
from causalinfo.results import text
from causalinfo.results.base import Result
from causalinfo.results.comparison import Comparison
from causalinfo.results.drawing import KINDS
from causalinfo.results.links import formatted

_MOST_ROWS = 2000


def write(comparison: Comparison, path: str | PathLike[str]) -> None:
    """The page holds its figures and styles, runs no script and fetches nothing."""
    links = _links(comparison)
    values = np.array([network.value for network in comparison.networks.values()])
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "number": text.number,
        "p_equals": text.p_equals,
        "figure": _figure,
        "formatted": formatted,
    }
    page = environment.from_string(
        resources.files(__name__).joinpath("page.jinja").read_text("utf-8")
    ).render(
        comparison=comparison,
        first=comparison.consensus,
        found=[link for link in links if link["significant"]],
        others=[link for link in links if not link["significant"]],
        most_rows=_MOST_ROWS,
        largest=values[np.isfinite(values)].max(initial=0),
        disagreements=disagreements(comparison, links),
        kinds=KINDS,
        methods=describe(comparison),
        version=causalinfo.__version__,
    )
    Path(path).expanduser().write_text(page, encoding="utf-8")


def _links(comparison: Comparison) -> list[dict[Any, Any]]:
    """The leading links first, each with its values and intervals as text."""
    frame, cells = comparison.ranked(), comparison.cells()
    frame["text"] = text.with_intervals(frame["value"], frame["low"], frame["high"])
    frame["cells"] = cells.to_dict("records")
    return frame.to_dict("records")


def _figure(result: Result, kind: str, **options: Any) -> str:
    """An SVG image as a data address. Its labels stay text, which the browser sets in its own fonts."""
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plot.save(result, file, kind, format="svg", **options)
        return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
