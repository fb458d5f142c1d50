"""From a plan to a Network: the answers, their correction and their record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causalinfo.api.grid import Grid
from causalinfo.api.records import joint_record
from causalinfo.core.nulls import Null, Shift
from causalinfo.core.protocol import Estimator, Prepared
from causalinfo.core.query import Columns
from causalinfo.execution.workers import Workers
from causalinfo.inference.answers import TestLike
from causalinfo.inference.corrections import adjust, adjust_by_maximum
from causalinfo.inference.resampling import Surrogates
from causalinfo.results.graph import Network
from causalinfo.study.assignment import Assignment, suited_groups
from causalinfo.study.batches import Examiner, Sheet, examine, tabulate
from causalinfo.study.contrast_statistics import MeasureProbe
from causalinfo.study.mixing import time_reversal
from causalinfo.study.nodes import Nodes
from causalinfo.study.plans import Link, Plan
from causalinfo.study.study import Study

_DRAWS_FOR_A_MAXIMUM = 199
_JACKKNIFE_GROUPS = 20


@dataclass(frozen=True)
class Grapher:
    """All that the networks of one call share."""

    study: Study
    nodes: Nodes
    workers: Workers
    test: TestLike
    alpha: float
    correction: str
    appraised: bool = False

    def __post_init__(self) -> None:
        if self.test is None and self.correction == "max":
            raise ValueError(
                "correction='max' is a test by surrogates, which test=None rules out. Choose one."
            )

    def mixed_graph(self, parts: Sequence[tuple[Plan, Assignment]]) -> Network:
        """The first plan's network, with the second's as its coupling."""
        prepared: dict[object, Prepared] = {}
        tracked = self.workers.run.each(parts, "links")
        directed, *coupling = (self._network(plan, assignment, prepared) for plan, assignment in tracked)
        return replace(directed, coupling=coupling[0]) if coupling else directed

    def network(self, plan: Plan, assignment: Assignment) -> Network:
        return self._network(plan, assignment, {})

    def _network(self, plan: Plan, assignment: Assignment, prepared: dict[object, Prepared]) -> Network:
        groups = suited_groups(self.study, plan, assignment)
        links = [link for _, group in groups for link in group]
        entries = []
        if isinstance(self.test, Surrogates) and self.correction == "max":
            # It keeps all links' draws, and their ranks.
            replace(self.test, early_stop=False).require_room(4 * len(links))
        for estimator, group in groups:
            examiner = Examiner(
                estimator, self.test, len(links), self._shared_null(), prepared, self.appraised
            )
            entries += examine(self.workers, self.study.design, examiner, [link.query for link in group])
        sheet = tabulate(entries)
        return Network(
            **self._arrays(plan, links, sheet), **self._record(plan, [each for each, _ in groups], sheet)
        )

    def time_reversed(self, plan: Plan, assignment: Assignment, forwards: Network) -> Network:
        """A link counts where its score is above zero and it passes its own test too."""
        groups = suited_groups(self.study, plan, assignment)
        grid = Grid(self.nodes, [link for _, group in groups for link in group], plan.measure)
        probe, run = MeasureProbe.of(groups), self.workers.run
        scores, pvalues = time_reversal(
            lambda design: grid.matrix(probe.values(design, run)),
            self.study.design,
            run,
            n_groups=_JACKKNIFE_GROUPS * bool(self.test),
        )
        pvalues = np.maximum(pvalues, forwards.pvalue.values)[grid.cells]
        correction = "holm" if self.correction == "max" else self.correction
        arrays = grid.tested(scores[grid.cells], pvalues, adjust(pvalues, correction), self.alpha)
        measure = f"time_reversed_{forwards.measure}"
        return replace(
            forwards, **arrays, measure=measure, correction=correction, coupling=None, diagnostics={}
        )

    def _shared_null(self) -> tuple[Null, int] | None:
        if self.correction != "max":
            return None
        if isinstance(self.test, Surrogates):
            return replace(self.test.null(), shared=True), self.test.n_resamples
        return Shift(shared=True), _DRAWS_FOR_A_MAXIMUM

    def _adjusted(self, sheet: Sheet) -> np.ndarray:
        if self.correction != "max":
            return adjust(sheet.pvalue, self.correction)
        at_least = np.zeros(len(sheet.value)) if isinstance(self.test, Surrogates) else sheet.pvalue
        return np.maximum(adjust_by_maximum(sheet.diagnostics["draws"].T, at_least), sheet.pvalue)

    def _arrays(self, plan: Plan, links: Sequence[Link], sheet: Sheet) -> dict[str, Any]:
        grid = Grid(self.nodes, links, plan.measure)
        searched = plan.parents is not None and plan.measure.source_past
        return grid.tested(sheet.value, sheet.pvalue, self._adjusted(sheet), self.alpha) | {
            "diagnostics": {
                name: grid.array(each, name) for name, each in sheet.diagnostics.items() if name != "draws"
            },
            "delay": grid.array(self._delays(plan.parents or {}, links)) if searched else None,
        }

    def _delays(self, parents: Mapping[int, Columns], links: Sequence[Link]) -> np.ndarray:
        def strongest(link: Link) -> float:
            block = self.nodes.blocks[link.source]
            return next((lag for channel, lag in parents[link.target] if channel in block), np.nan)

        return np.array([strongest(link) for link in links], dtype=float)

    def _record(self, plan: Plan, estimators: Sequence[Estimator], sheet: Sheet) -> dict[str, Any]:
        names = self.study.design.series.names
        parents = {
            self.nodes.names[node]: tuple((names[channel], int(lag)) for channel, lag in columns)
            for node, columns in (plan.parents or {}).items()
        }
        return joint_record(self.study, self.nodes, estimators, sheet.tests, sheet.notes) | {
            "measure": plan.measure.name,
            "side": plan.side,
            "conditioning": plan.conditioning,
            "parents": parents or None,
            "alpha": self.alpha,
            "correction": self.correction,
        }
