"""The mixed causality graph of a recording."""

from dataclasses import replace
from typing import Any

from causalinfo.api.graphs import Grapher
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import LagsLike
from causalinfo.core.measures import INSTANTANEOUS_EXCHANGE, TRANSFER_ENTROPY, Measure, Side, measure_named
from causalinfo.core.signals import Evoked
from causalinfo.data.series import Channels
from causalinfo.estimators import EstimatorLike
from causalinfo.execution.run import Rng, reproducible
from causalinfo.execution.workers import CheckpointPath, Jobs, Workers
from causalinfo.inference.answers import TestLike
from causalinfo.inference.corrections import checked_correction
from causalinfo.results.graph import Network
from causalinfo.study.assignment import assign, distinct, make_plans
from causalinfo.study.nodes import NodesLike, open_nodes
from causalinfo.study.study import Request, Study


@reproducible
def network(
    data: Any,
    *,
    measure: str = "transfer_entropy",
    channels: NodesLike = None,
    given: Channels | None = None,
    side: Side = "past",
    conditional: bool = True,
    search: bool | None = None,
    coupling: bool = True,
    self_links: bool = False,
    time_reversed: bool = False,
    lags: LagsLike = "auto",
    estimator: EstimatorLike = "auto",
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
) -> Network:
    """Every directed link and every instantaneous coupling, corrected for their number.

    Parameters
    ----------
    measure
        "transfer_entropy", "directed_information" or "instantaneous_exchange".
    channels
        The nodes: channels, or a dict of region name to channels. By default, all that are not `given`.
    given
        Nuisance channels, which are conditioned on and are not nodes.
    conditional
        Whether each link is conditioned on the other nodes, or is pairwise.
    search
        Whether to find each target's parents and condition on those alone. By default, that is done where
        the estimator cannot condition on everything.
    coupling
        Whether to estimate the instantaneous edges too, given the other nodes' present.
    self_links
        Whether to fill the diagonal with what each node's own past tells of it, as part of the same family.
    time_reversed
        Whether to add time-reversed scores and their test, the guard against sensor mixing.
    estimator
        "auto" takes the Gaussian estimator for continuous targets, the GLM for counts, and the discrete
        estimator for symbols. Beside continuous channels, a target of several symbols gets the neural estimator.
    alpha, correction
        The level, and "fdr", "holm", "bonferroni", "max" (the maximum statistic) or None.
    n_jobs
        The number of threads (all cores by default), or a `dask.distributed.Client`.
    checkpoint
        A file that keeps finished work, so that the same call resumes after it was killed.

    The other options are those of `transfer_entropy`.
    """
    asked, correction = asked_measures(measure, side, coupling), checked_correction(correction, alpha)
    if time_reversed and measure == INSTANTANEOUS_EXCHANGE.name:
        raise ValueError("time_reversed=True checks directions, and instantaneous exchange has none.")
    if self_links and measure != TRANSFER_ENTROPY.name:
        raise ValueError(
            f"self_links=True needs transfer entropy: {measure} would ask about the target's own present."
        )
    series, nodes = open_nodes(data, channels, given)
    nodes = nodes._replace(self_links=self_links)
    assignment = assign(estimator, series, nodes)
    estimators = distinct(assignment)
    with Workers(rng, n_jobs, device, progress, checkpoint, steps=2) as workers:
        study = Study.of(
            series, nodes.roles, estimators, workers.run, Request(lags, evoked, background, test)
        )
        plans = make_plans(study, nodes, estimators, workers, asked, conditional=conditional, search=search)
        workers.step_done()
        grapher = Grapher(study, nodes, workers, test, alpha, correction)
        graph = grapher.mixed_graph([(plan, assignment) for plan in plans])
        if time_reversed:
            return replace(graph, time_reversed=grapher.time_reversed(plans[0], assignment, graph))
        return graph


def asked_measures(measure: str, side: Side, coupling: bool) -> list[tuple[Measure, Side]]:
    """The measure, and then the graph's undirected edges (Amblard and Michel, Definition 6)."""
    edges: tuple[Measure, Side] = INSTANTANEOUS_EXCHANGE, "present"
    return [(measure_named(measure), side), *[edges] * coupling]
