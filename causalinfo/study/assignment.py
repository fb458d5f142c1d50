"""Which estimator answers which link of a network, and given what."""

from collections.abc import Mapping, Sequence

from causalinfo.core.measures import Measure, Side
from causalinfo.core.protocol import Estimator
from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries
from causalinfo.estimators import EstimatorLike, default_for, estimator_named
from causalinfo.execution.workers import Workers
from causalinfo.study.conditioning import parents_plan
from causalinfo.study.nodes import Nodes
from causalinfo.study.parents import search_parents
from causalinfo.study.plans import Link, Plan, full_plan, pairwise_plan
from causalinfo.study.study import Study

Assignment = Mapping[int, Estimator]  # the estimator for each target node; links into others are left out

_ROWS_A_COLUMN = 4  # with fewer, an estimator that has a limit is given the parents alone


def assign(estimator: EstimatorLike, series: TimeSeries, nodes: Nodes) -> Assignment:
    """Targets whose kinds call for the same estimator share one object."""
    targets = [1] if nodes.one_link else range(len(nodes.blocks))
    if estimator != "auto":
        return dict.fromkeys(targets, estimator_named(estimator))
    names = {node: default_for(series, nodes.blocks[node], "gaussian") for node in targets}
    chosen = {name: estimator_named(name) for name in set(names.values())}
    return {node: chosen[name] for node, name in names.items()}


def distinct(assignment: Assignment) -> list[Estimator]:
    return list({id(each): each for each in assignment.values()}.values())


def make_plans(
    study: Study,
    nodes: Nodes,
    estimators: Sequence[Estimator],
    workers: Workers,
    asked: Sequence[tuple[Measure, Side]],
    *,
    conditional: bool,
    search: bool | None,
) -> list[Plan]:
    """With `search=None`, parents are searched for if an estimator has a limit, and used if it is passed."""
    lagging, kinds = study.lagging, study.design.series.kinds
    if nodes.one_link or not conditional:
        if search:
            raise ValueError("search=True needs a whole network with conditional=True.")
        return [pairwise_plan(nodes, lagging, measure, side, kinds) for measure, side in asked]
    plans = [full_plan(nodes, lagging, measure, side, kinds) for measure, side in asked]
    limit = min((each.max_columns for each in estimators if each.max_columns), default=None)
    searching = limit is not None if search is None else search
    if not searching:
        return plans
    parents = search_parents(study, nodes, workers)
    widest = 0 if search else min(limit or 0, study.design.n_rows // _ROWS_A_COLUMN)
    return [
        plan._replace(parents=parents)
        if len(plan.links[0].query.predictors) <= widest
        else parents_plan(study, nodes, parents, plan.measure, plan.side, workers)
        for plan in plans
    ]


def by_estimator(links: Sequence[Link], assignment: Assignment) -> list[tuple[Estimator, list[Link]]]:
    groups: dict[int, tuple[Estimator, list[Link]]] = {}
    for link in links:
        if (estimator := assignment.get(link.target)) is not None:
            groups.setdefault(id(estimator), (estimator, []))[1].append(link)
    return list(groups.values())


def suited(study: Study, estimator: Estimator, links: Sequence[Link]) -> Estimator:
    """The estimator as it sets itself for these links, if it can answer them."""
    queries = [link.query for link in links]
    estimator = estimator.for_network(study.design, queries)
    if reason := estimator.unsuitable(study.design, queries):
        raise DataError(reason)
    return estimator


def suited_groups(study: Study, plan: Plan, assignment: Assignment) -> list[tuple[Estimator, list[Link]]]:
    return [(suited(study, each, links), links) for each, links in by_estimator(plan.links, assignment)]
