"""A consensus as a graph in plain text."""

from collections.abc import Iterator

import pandas as pd

from causalinfo.results import text
from causalinfo.results.graph import Network
from causalinfo.results.links import ROWS_SHOWN

KINDS = {"linear": "linear", "curved": "curved", "variance": "on the variance", "": ""}


def drawn(consensus: Network) -> str:
    """Each source with a branch to each of its targets, the strongest first."""
    found = consensus.summary()
    lines = list(_lines(consensus, found.head(ROWS_SHOWN))) if len(found) else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = [" ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if len(found) > ROWS_SHOWN:
        padded.append(f"... and {len(found) - ROWS_SHOWN} more; see `.consensus.to_frame()`")
    return "\n".join(padded)


def _lines(consensus: Network, found: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    tip = "─▶" if consensus.directed else "──"
    values = text.with_intervals(*found.reindex(columns=["value", "low", "high"]).to_numpy(float).T)
    for source, links in found.assign(value=values).groupby("source", sort=False):
        branches = ["─┬", *[" ├"] * (len(links) - 2), " └"] if len(links) > 1 else ["──"]
        for place, (branch, link) in enumerate(zip(branches, links.to_dict("records"), strict=True)):
            yield (
                "" if place else str(source),
                branch + tip,
                f"{link['target']} ",
                f"{link['value']} ",
                f"{text.p_equals(link['pvalue'])} " if consensus.test else "",
                f"{KINDS[link['kind']]} ",
                f"(value by {link['estimator']})",
            )
