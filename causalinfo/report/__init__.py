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
from causalinfo.report.disagreements import disagreements, findings, sharing_a_test
from causalinfo.report.methods import describe
from causalinfo.results import text
from causalinfo.results.base import Result
from causalinfo.results.comparison import Comparison
from causalinfo.results.links import formatted

_MOST_ROWS = 2000


def write(comparison: Comparison, path: str | PathLike[str]) -> None:
    """The page holds its figures and styles, runs no script and fetches nothing."""
    first, links = comparison[comparison.estimators[0]], findings(comparison)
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
        first=first,
        found=[link for link in links if link.found_by],
        others=[link for link in links if not link.found_by],
        most_rows=_MOST_ROWS,
        largest=values[np.isfinite(values)].max(initial=0),
        disagreements=disagreements(comparison, links),
        sharing_a_test=sharing_a_test(comparison),
        methods=describe(comparison),
        version=causalinfo.__version__,
    )
    Path(path).expanduser().write_text(page, encoding="utf-8")


def _figure(result: Result, kind: str, **options: Any) -> str:
    """An SVG image as a data address. Its labels stay text, which the browser sets in its own fonts."""
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plot.save(result, file, kind, format="svg", **options)
        return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
