"""Every suitable estimator on the same rows, lags and conditioning sets."""

from collections.abc import Mapping, Sequence
from typing import Any

from causalinfo.api.graphs import Grapher
from causalinfo.api.networks import asked_measures
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import LagsLike
from causalinfo.core.measures import Side
from causalinfo.core.protocol import Estimator
from causalinfo.core.signals import Evoked
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries
from causalinfo.estimators import EstimatorLike, estimator_named
from causalinfo.execution.run import Rng, reproducible
from causalinfo.execution.workers import CheckpointPath, Jobs, Workers
from causalinfo.inference.answers import TestLike
from causalinfo.inference.corrections import checked_correction
from causalinfo.results import text
from causalinfo.results.comparison import Comparison
from causalinfo.study.assignment import Assignment, by_estimator, make_plans, suited
from causalinfo.study.nodes import Nodes, NodesLike, open_nodes
from causalinfo.study.plans import Plan
from causalinfo.study.study import Request, Study

# The kinds of target that each estimator takes unless it is asked for by name.
_KINDS = {
    "gaussian": ("continuous",),
    "knn": ("continuous",),
    "kernel": ("continuous",),
    "glm": ("count",),
    "discrete": ("count", "symbol"),
    "neural": ("continuous", "count", "symbol"),
}
_KSG_REASON = "It is the textbook form of knn, which is more accurate. Name it in `estimators` to include it."


@reproducible
def compare(
    data: Any,
    *,
    measure: str = "transfer_entropy",
    estimators: Sequence[EstimatorLike] | Mapping[str, EstimatorLike] | None = None,
    channels: NodesLike = None,
    given: Channels | None = None,
    side: Side = "past",
    conditional: bool = True,
    search: bool | None = None,
    coupling: bool = True,
    lags: LagsLike = "auto",
    test: TestLike = "auto",
    alpha: float = 0.05,
    correction: str | None = "fdr",
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: Jobs = None,
    device: str = "auto",
    progress: bool | None = None,
    checkpoint: CheckpointPath = None,
) -> Comparison:
    """The network by each estimator that suits the data, with intervals, and their consensus.

    `estimators` lists names or settings objects, or maps labels to them. By default each target gets those
    that suit its kind. The other options are those of `network`.
    """
    asked, correction = asked_measures(measure, side, coupling), checked_correction(correction, alpha)
    series, nodes = open_nodes(data, channels, given)
    offered, left_out = _by_kind(series, nodes) if estimators is None else (_as_named(estimators, nodes), {})
    settings = [next(iter(assignment.values())) for assignment in offered.values()]
    request = Request(lags, evoked, background, test)
    with Workers(rng, n_jobs, device, progress, checkpoint, steps=1 + len(offered)) as workers:
        study = Study.of(series, nodes.roles, settings, workers.run, request)
        plans = make_plans(study, nodes, settings, workers, asked, conditional=conditional, search=search)
        workers.step_done()
        networks = {}
        for name, assignment in offered.items():
            seen = study.seen_by(next(iter(assignment.values())), request)
            grapher = Grapher(seen, nodes, workers, test, alpha, correction, appraised=True)
            kept = [_answerable(study, plan, assignment) for plan in plans]
            if reasons := list(dict.fromkeys(reason for _, reason in kept if reason)):
                left_out[name] = " ".join(filter(None, [left_out.get(name), reasons[0]]))
            if kept[0][0]:
                parts = [(plan, able) for plan, (able, _) in zip(plans, kept, strict=True) if able]
                networks[name] = grapher.mixed_graph(parts)
            workers.step_done()
    if not networks:
        raise DataError(
            "No estimator suits these data. " + " ".join(f"{name}: {left_out[name]}" for name in offered)
        )
    return Comparison(networks=networks, left_out=left_out)


def _as_named(
    estimators: Sequence[EstimatorLike] | Mapping[str, EstimatorLike], nodes: Nodes
) -> dict[str, Assignment]:
    if isinstance(estimators, Mapping):
        named = {str(label): estimator_named(each) for label, each in estimators.items()}
    else:
        listed = [estimators] if isinstance(estimators, str | Estimator) else estimators
        named = {each.name: each for each in map(estimator_named, listed)}
        if len(named) < len(listed):
            raise ValueError("Two of the estimators share a name. Pass a dict of label to estimator instead.")
    if not named:
        raise ValueError("`estimators` is empty. Name at least one, or leave it out for all that suit.")
    return {label: dict.fromkeys(range(len(nodes.names)), each) for label, each in named.items()}


def _by_kind(series: TimeSeries, nodes: Nodes) -> tuple[dict[str, Assignment], dict[str, str]]:
    offered: dict[str, Assignment] = {}
    left_out = {"ksg": _KSG_REASON}
    for name, kinds in _KINDS.items():
        fits = [all(series.kinds[channel] in kinds for channel in block) for block in nodes.blocks]
        if any(fits):
            offered[name] = dict.fromkeys(
                (node for node, fit in enumerate(fits) if fit), estimator_named(name)
            )
        if others := [node for node, fit in zip(nodes.names, fits, strict=True) if not fit]:
            which = f"so not {text.block(others)}" if any(fits) else "and there are none"
            left_out[name] = f"It takes {' and '.join(kinds)} targets, {which}."
    return offered, left_out


def _answerable(study: Study, plan: Plan, assignment: Assignment) -> tuple[Assignment, str | None]:
    """The targets whose links their estimator can answer, and the first reason against another."""
    able, reasons = {}, []
    for target, estimator in assignment.items():
        for _, links in by_estimator(plan.links, {target: estimator}):
            try:
                suited(study, estimator, links)
            except DataError as refusal:
                reasons.append(str(refusal))
            else:
                able[target] = estimator
    return able, next(iter(reasons), None)
