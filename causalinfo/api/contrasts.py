"""Whether links differ between conditions or groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from causalinfo.api.grid import Grid
from causalinfo.api.records import joint_record
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.design import Design
from causalinfo.core.lags import LagsLike, require_positive_integer
from causalinfo.core.measures import Side, measure_named
from causalinfo.core.protocol import Estimator
from causalinfo.core.signals import Evoked
from causalinfo.core.windows import count_windows, sliding_windows
from causalinfo.data.series import Channels
from causalinfo.estimators import EstimatorLike, estimator_named
from causalinfo.estimators.linear.routes import make_panels
from causalinfo.execution.memory import require_memory
from causalinfo.execution.run import Rng, reproducible
from causalinfo.execution.workers import CheckpointPath, Jobs, Workers
from causalinfo.inference.corrections import checked_correction
from causalinfo.inference.permutations import CONTRAST_CORRECTIONS, judge
from causalinfo.results.difference import Contrast
from causalinfo.study.assignment import assign, distinct, make_plans, suited_groups
from causalinfo.study.contrast_statistics import (
    MeasureProbe,
    Probe,
    SpectralProbe,
    WindowedProbe,
    checked_frequencies,
)
from causalinfo.study.nodes import Nodes, NodesLike, open_links
from causalinfo.study.permuting import Permuter
from causalinfo.study.plans import Link, cells
from causalinfo.study.pooling import (
    Unit,
    open_sides,
    pool_subjects,
    pool_trials,
    unit_of,
    with_equal_trials,
)
from causalinfo.study.study import Request, Study

_COPIES_OF_THE_SCORES = 6


@reproducible
def contrast(
    first: Any,
    second: Any = None,
    *,
    paired: bool = False,
    unit: Unit | None = None,
    source: Channels | None = None,
    target: Channels | None = None,
    measure: str = "transfer_entropy",
    band: tuple[float, float] | None = None,
    frequencies: Sequence[float] | None = None,
    window: float | None = None,
    step: float | None = None,
    channels: NodesLike = None,
    given: Channels | None = None,
    side: Side = "past",
    conditional: bool = True,
    search: bool | None = None,
    lags: LagsLike = "auto",
    estimator: EstimatorLike = "auto",
    n_resamples: int = 999,
    alpha: float = 0.05,
    correction: str | None = "auto",
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: Jobs = None,
    device: str = "auto",
    progress: bool | None = None,
    checkpoint: CheckpointPath = None,
) -> Contrast:
    """Tests first minus second, for one link or all, by permuting trials or subjects.

    Parameters
    ----------
    first, second
        Two conditions, each a recording in trials; or two groups, each a list with one recording for each
        subject. With one group alone, the test is whether its subjects have the link at all.
    paired
        Whether the trials, or the subjects, of the two sides correspond one to one.
    unit
        "trial" or "subject". Only subjects given as plain (time, channel) tables need it stated.
    source, target
        One link, in place of the whole network.
    band, frequencies
        Geweke's spectral index in place of `measure`: its mean over (low, high), or its value at each frequency.
    window, step
        Sliding windows, as in `time_course`.
    correction
        "auto" is "cluster" over time and frequency where there are any, and otherwise "max", the maximum
        statistic. Both cover all links. "fdr", "holm", "bonferroni" and None are there too.

    Each condition or subject is standardised and loses its own background. Lags and parents are chosen
    once, on all the data. The other options are those of `network`.
    """
    correction = checked_correction(correction, alpha, CONTRAST_CORRECTIONS)
    n_resamples, asked = (
        require_positive_integer("n_resamples", n_resamples),
        [(measure_named(measure), side)],
    )
    if spectral := band is not None or frequencies is not None:
        estimator = _spectral_estimator(estimator, measure, side, search)
    unit = unit or unit_of(first)
    recordings = open_sides([first] if second is None else [first, second], unit, paired)
    involved, nodes = open_links(recordings[0][0], source, target, channels, given)
    sides = [[series.pick(involved.names) for series in each] for each in recordings]
    size = nodes.n_links * (1 if window is None else count_windows(involved, window, step))
    size *= 1 if frequencies is None else np.size(frequencies)
    remedy = "Ask for fewer links, windows, frequencies or resamples."
    require_memory(8 * _COPIES_OF_THE_SCORES * size * n_resamples, f"A contrast of {size:,} values", remedy)
    request = Request(lags, evoked, background)
    with Workers(rng, n_jobs, device, progress, checkpoint, steps=2) as workers:
        cleaned = partial(
            request.signals, estimators=distinct(assign(estimator, sides[0][0], nodes)), run=workers.run
        )
        pool = (
            pool_subjects(sides, cleaned)
            if unit == "subject"
            else pool_trials(sides[0][0], sides[1][0], cleaned)
        )
        assignment = assign(estimator, pool.signals.series, nodes)
        estimators = distinct(assignment)
        study = Study.over(pool.signals, pool.notes, nodes.roles, estimators, workers.run, request)
        if unit == "trial":
            study = replace(study, design=with_equal_trials(study.design, pool.counts[0]))
        (plan,) = make_plans(study, nodes, estimators, workers, asked, conditional=conditional, search=search)
        workers.step_done()
        groups = suited_groups(study, plan, assignment)
        links = [link for _, group in groups for link in group]
        probe, axes = _probe(study.design, nodes, groups, conditional, band, frequencies, window, step)
        permuter = Permuter(pool, study.design, probe, workers, n_resamples, paired)
        found = permuter.trials() if unit == "trial" else permuter.subjects()
        at_least = np.zeros(len(links)) if second is None else permuter.link_pvalues()
    correction = ("cluster" if axes else "max") if correction == "auto" else correction
    pvalue, adjusted = judge(found.scores, at_least, correction, two_sided=second is not None)
    grid = Grid(nodes, links, plan.measure, **axes)
    test = "sign flips" if paired or second is None else "permutations"
    return Contrast(
        **grid.tested(found.first - (0 if found.second is None else found.second), pvalue, adjusted, alpha),
        **joint_record(study, nodes, [each for each, _ in groups], [f"{n_resamples} {test}"], ()),
        first=grid.array(found.first),
        second=None if found.second is None else grid.array(found.second),
        measure="spectral_granger" if spectral else measure,
        band=None if band is None else (band[0], band[1]),
        unit=unit,
        counts=pool.counts,
        paired=paired,
        n_resamples=n_resamples,
        alpha=alpha,
        correction=correction,
    )


def _spectral_estimator(estimator: EstimatorLike, measure: str, side: Side, search: bool | None) -> Estimator:
    chosen = estimator_named("gaussian" if estimator == "auto" else estimator)
    if (chosen.name, measure, side) != ("gaussian", "transfer_entropy", "past") or search:
        raise ValueError(
            "`band` and `frequencies` ask for Geweke's spectral index, which is linear and looks at the past alone. "
            "Leave out estimator, measure, side and search."
        )
    return chosen


def _probe(
    design: Design,
    nodes: Nodes,
    groups: Sequence[tuple[Estimator, Sequence[Link]]],
    conditional: bool,
    band: tuple[float, float] | None,
    frequencies: Sequence[float] | None,
    window: float | None,
    step: float | None,
) -> tuple[Probe, dict[str, np.ndarray]]:
    """The probe, and the coordinates of the axes that it adds to the links."""
    probe: Probe = (time_domain := MeasureProbe.of(groups))
    axes = {}
    if band is not None or frequencies is not None:
        asked = checked_frequencies(band, frequencies, design.series.sfreq)
        panels = make_panels(nodes.blocks, nodes.given, conditional=conditional)
        probe = SpectralProbe(
            time_domain,
            nodes,
            panels,
            cells(groups[0][1]),
            asked / (design.series.sfreq or 1),
            band is not None,
        )
        axes = {"frequency": asked} if band is None else {}
    if window is not None:
        windows, times = sliding_windows(design, window, step)
        return WindowedProbe(probe, windows), {"time": times} | axes
    if step is not None:
        raise ValueError("`step` moves a window, so it needs `window` too.")
    return probe, axes
