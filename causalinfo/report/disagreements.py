"""What it suggests where the estimators' intervals do not meet."""

from collections import defaultdict
from typing import Any, NamedTuple

from causalinfo.results.comparison import Comparison

_LINEAR = {"gaussian", "glm"}

_READINGS = {
    "nonlinear": (
        "The linear model sees less",
        "The dependence is probably nonlinear, or acts on the target's variance, or the noise is far from "
        "Gaussian. A linear model misses that part.",
    ),
    "linear": (
        "The linear model sees more",
        "It may take a curved effect of the other channels, or a few outliers, for a link. Or the link is "
        "linear, and the flexible estimator needs more rows for so many columns.",
    ),
    "flexible": (
        "The flexible estimators differ",
        "Each sees only what its model can follow. The kernel's curves are smooth, for example, so it "
        "blurs a sharp switch. The consensus takes the one that predicts the target best.",
    ),
}


class Disagreement(NamedTuple):
    title: str
    reading: str
    links: list[dict[Any, Any]]


def disagreements(comparison: Comparison, links: list[dict[Any, Any]]) -> list[Disagreement]:
    """Those of the `links` on which the estimators disagree, in groups."""
    linear = {name for name in comparison if comparison[name].estimator in _LINEAR}
    patterns, groups = {}, defaultdict(list)
    for source, target, lower, higher in comparison.disagreements.itertuples(index=False):
        patterns[source, target] = (
            "nonlinear" if lower in linear else "linear" if higher in linear else "flexible"
        )
    for link in links:
        groups[patterns.get((link["source"], link["target"]))].append(link)
    return [Disagreement(*_READINGS[pattern], groups[pattern]) for pattern in _READINGS if pattern in groups]
