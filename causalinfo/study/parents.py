"""Each target's parents, found greedily: the few columns that a link into it must be conditioned on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Columns, lagged, present
from causalinfo.estimators.linear.sparse import Selection
from causalinfo.execution.run import Run
from causalinfo.execution.workers import Workers
from causalinfo.numerics.gram import Gram
from causalinfo.selection.forward import MAX_WITH_WEAK, log_pvalues, select, singly
from causalinfo.study.nodes import Nodes
from causalinfo.study.study import Study

LEVEL = 0.05  # the chance that a target gets a false parent, which only costs its tests a little power
MAX_NUISANCE_COLUMNS = 8  # more than these are searched like the nodes, and not all conditioned on
FEW_ROWS = 1000
_NEEDED_LEVEL = 0.005  # strict, since a copy of a parent among the conditions hides that parent's link
_INNOVATION_LAGS = 2


class Task(NamedTuple):
    target: Columns
    fixed: Columns
    candidates: Sequence[Columns]
    weak: Sequence[Columns] = ()


def search_parents(study: Study, nodes: Nodes, workers: Workers) -> dict[int, Columns]:
    """By target node, the lagged columns of other channels that predict it, the strongest first."""
    past = singly(lagged(nodes.channels + nodes.given, study.lagging.given))
    tasks = [Task(present(block), always_given(study, nodes, block), past) for block in nodes.blocks]
    parents = _run(study, workers, tasks, "parents")
    design = study.design
    if design.n_rows < FEW_ROWS and set(design.series.kinds) == {"continuous"}:
        return _with_linear_parents(study, nodes, parents)
    return parents


def _with_linear_parents(study: Study, nodes: Nodes, parents: Mapping[int, Columns]) -> dict[int, Columns]:
    """On few rows the feature test misses most parents, whose close copies would then pass for links."""
    past = lagged(nodes.channels + nodes.given, study.lagging.given)
    selection, scope = Selection(Gram(study.design, past + present(nodes.channels))), frozenset(past)

    def completed(found: Columns, block: Sequence[int]) -> Columns:
        now, given = present(block), always_given(study, nodes, block) + found
        linear = (each for column in now for each in selection.clear_parents(scope, column, LEVEL / 2))
        more = tuple(dict.fromkeys(column for column in linear if column not in given))
        more = more[: max(MAX_WITH_WEAK - len(found), 0)]
        # To a linear fit, a mere copy of a curved parent's effect looks like a parent too.
        needed = more and log_pvalues(study.design, [more], now, given)[0] < np.log(_NEEDED_LEVEL)
        return found + more if needed else found

    return {node: completed(parents[node], block) for node, block in enumerate(nodes.blocks)}


def search_neighbours(
    study: Study, nodes: Nodes, parents: Mapping[int, Columns], workers: Workers
) -> dict[int, Columns]:
    """By target node, what else predicts it once the other channels' present is on offer.

    A channel's present enters with its latest past, since what it shares with the target is its innovation.
    """
    channels, lags = nodes.channels + nodes.given, study.lagging.given
    past, tasks = singly(lagged(channels, lags)), []
    for node, block in enumerate(nodes.blocks):
        now = [
            lagged([channel], (0, *lags[:_INNOVATION_LAGS])) for channel in channels if channel not in block
        ]
        fixed = always_given(study, nodes, block, side_present=True) + parents[node]
        tasks.append(Task(present(block), fixed, now + past, weak=now))
    return _run(study, workers, tasks, "neighbours")


def always_given(study: Study, nodes: Nodes, block: Sequence[int], *, side_present: bool = False) -> Columns:
    """The target's own past, and the nuisance channels if they are few."""
    lags = study.lagging.given
    few = len(nodes.given) * len(lags) <= MAX_NUISANCE_COLUMNS
    return lagged(block, study.lagging.target) + lagged(nodes.given * few, (0,) * side_present + lags)


def _run(study: Study, workers: Workers, tasks: Sequence[Task], label: str) -> dict[int, Columns]:
    found = workers.map(_search, study.design, tasks, label)
    return {node: tuple((channel, lag) for channel, lag in columns) for node, columns in enumerate(found)}


def _search(design: Design, run: Run, task: Task) -> list[list[int]]:
    return [
        list(column) for column in select(design, task.target, task.fixed, task.candidates, LEVEL, task.weak)
    ]
