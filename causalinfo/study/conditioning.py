"""Small conditioning sets, from each target's parents."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from causalinfo.core.measures import Measure, Side, checked_side
from causalinfo.core.query import Columns, Query, lagged, present
from causalinfo.execution.workers import Workers
from causalinfo.selection.forward import log_pvalues
from causalinfo.study.nodes import Nodes
from causalinfo.study.parents import always_given, search_neighbours
from causalinfo.study.plans import Link, Plan, node_pairs
from causalinfo.study.study import Study

MAX_SOURCE_COLUMNS = 4  # a wider source is cut to its chosen lags, where its link is beyond doubt
BEYOND_DOUBT = 0.001  # for all links together: the most that this cut adds to the false positives
_MARGIN = 2  # on the log p-value, since the search's test does not allow for a memory in the residual
ROOM_FOR_SOURCE_PARENTS = 10


def parents_plan(
    study: Study,
    nodes: Nodes,
    parents: Mapping[int, Columns],
    measure: Measure,
    side: Side,
    workers: Workers,
) -> Plan:
    """Each link given the target's own past and its other parents, and its neighbours if the present counts."""
    blankets = parents
    if side_present := checked_side(side) == "present":
        neighbours = search_neighbours(study, nodes, parents, workers)
        blankets = {node: parents[node] + neighbours[node] for node in parents}
    planner = _Planner(study, nodes, blankets, measure, side_present)
    pairs = list(node_pairs(nodes, measure, study.design.series.kinds))
    links = workers.run.map(lambda pair: Link(*pair, planner.query(*pair)), pairs)
    return Plan(measure, side, "parents", links, parents)


@dataclass(frozen=True)
class _Planner:
    study: Study
    nodes: Nodes
    blankets: Mapping[int, Columns]  # by node: given these, the other columns say nothing more of it
    measure: Measure
    side_present: bool

    def query(self, source: int, target: int) -> Query:
        now, block = present(self.nodes.blocks[target]), self.nodes.blocks[source]
        tested = self.measure.source(block, self.study.lagging.source)
        fixed = always_given(
            self.study, self.nodes, self.nodes.blocks[target], side_present=self.side_present
        )
        given = fixed + tuple(column for column in self.blankets[target] if column[0] not in block)
        if not self.measure.source_past:
            given += lagged(block, self.study.lagging.source)
        if self.measure.source_present:
            given = self._with_source_parents(given, source, now + tested)
        return Query.of(self._narrowed(tested, target, given), now, given)

    def _with_source_parents(self, given: Columns, source: int, barred: Columns) -> Columns:
        """The test is valid without these. They isolate the source's innovation, so the value needs them."""
        further = tuple(column for column in self.blankets[source] if column not in given + barred)
        return given + further[: max(0, ROOM_FOR_SOURCE_PARENTS - len(given))]

    def _narrowed(self, tested: Columns, target: int, given: Columns) -> Columns:
        """Lags that were chosen for fitting well would inflate the test of a doubtful link."""
        chosen = tuple(column for column in tested if column in self.blankets[target] or column[1] == 0)
        if len(tested) <= MAX_SOURCE_COLUMNS or chosen == tested or all(lag == 0 for _, lag in chosen):
            return tested
        n_links = len(self.nodes.blocks) * (len(self.nodes.blocks) - 1)
        (evidence,) = log_pvalues(self.study.design, [tested], present(self.nodes.blocks[target]), given)
        is_clear = evidence < _MARGIN * np.log(BEYOND_DOUBT / n_links)
        return chosen if is_clear else tested
