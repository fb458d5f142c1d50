"""Which estimators found each link, and what it suggests where they differ."""

import math
from collections import defaultdict
from typing import NamedTuple

from causalinfo.results.comparison import Comparison

_LINEAR = {"gaussian", "glm"}

_READINGS = {
    "nonlinear": (
        "Found only by estimators that assume no linear form",
        "The dependence is probably nonlinear, or acts on the target's variance, so a linear model misses it.",
    ),
    "linear": (
        "Found only by the linear model",
        "Either the link is linear and weak, where the linear model has the most power, or the model takes "
        "a nonlinear effect of the other channels, or a few outliers, for a link. More rows tell which.",
    ),
    "borderline": (
        "Near the threshold",
        "The values are alike, and every estimator passes the level before the correction for multiple "
        "tests. They differ in power here, and not about the form of the link.",
    ),
    "mixed": (
        "Found by the linear model and by some of the others",
        "The link has a linear part. The estimators that missed it need more rows for a link this weak.",
    ),
    "unsettled": (
        "Found by a few estimators, for no clear reason",
        "The assumptions of the estimators do not explain the difference. Treat these links as unconfirmed.",
    ),
}


class Cell(NamedTuple):
    value: float
    pvalue: float
    significant: bool


class Link(NamedTuple):
    """`cells` has an entry for each estimator that answered."""

    source: str
    target: str
    cells: dict[str, Cell]
    iggc: float | None
    iggc_nats: float | None

    @property
    def found_by(self) -> list[str]:
        return [name for name, cell in self.cells.items() if cell.significant]


class Disagreement(NamedTuple):
    title: str
    reading: str
    links: list[Link]


def findings(comparison: Comparison) -> list[Link]:
    """Every link: those that most estimators found first, and then the strongest."""
    table, links = comparison.by_link(), []
    for answers, row in zip(table.to_dict("records"), comparison.to_frame().to_dict("records"), strict=True):
        cells = {name: Cell(*(answers[name, field] for field in Cell._fields)) for name in comparison}
        answered = {name: cell for name, cell in cells.items() if not math.isnan(cell.value)}
        links.append(Link(row["source"], row["target"], answered, row.get("iggc"), row.get("iggc_nats")))
    return sorted(links, key=lambda link: (-len(link.found_by), -max(c.value for c in link.cells.values())))


def disagreements(comparison: Comparison, links: list[Link]) -> list[Disagreement]:
    linear = {name for name in comparison if comparison[name].estimator in _LINEAR}
    alpha, groups = comparison[comparison.estimators[0]].alpha, defaultdict(list)
    for link in links:
        if 0 < len(link.found_by) < len(link.cells):
            groups[_pattern(link, linear & set(link.cells), alpha)].append(link)
    return [Disagreement(*_READINGS[pattern], groups[pattern]) for pattern in _READINGS if pattern in groups]


def sharing_a_test(comparison: Comparison) -> list[list[str]]:
    """The groups of estimators whose p-values are one and the same, so that they cannot confirm each other."""
    groups = defaultdict(list)
    for name, network in comparison.networks.items():
        if network.test:
            groups[network.pvalue.to_numpy().tobytes()].append(name)
    return [names for names in groups.values() if len(names) > 1]


def _pattern(link: Link, linear: set[str], alpha: float) -> str:
    found, largest = set(link.found_by), max(cell.value for cell in link.cells.values())
    if all(cell.pvalue <= alpha and 2 * cell.value >= largest for cell in link.cells.values()):
        return "borderline"
    if not linear or linear == set(link.cells):
        return "unsettled"
    if not found & linear:
        return "nonlinear" if 2 * len(found) >= len(link.cells) - len(linear) else "unsettled"
    return "linear" if found <= linear else "mixed"
