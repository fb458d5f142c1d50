"""Measures through time, with the trials as an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from causalinfo.api.grid import Grid
from causalinfo.api.pairs import measurement_fields
from causalinfo.api.records import joint_record
from causalinfo.background.removal import signals_of
from causalinfo.background.settings import Background, BackgroundLike
from causalinfo.core.design import Design
from causalinfo.core.lags import Lagging, LagsLike, require_positive_integer
from causalinfo.core.measures import DIRECTED_INFORMATION, MEASURES, Side, measure_named
from causalinfo.core.protocol import Estimate, Estimator, Outcome
from causalinfo.core.query import Query
from causalinfo.core.signals import Evoked
from causalinfo.core.windows import Window, count_windows, sliding_windows
from causalinfo.data.checks import remarks
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels
from causalinfo.estimators import EstimatorLike, choose_estimator
from causalinfo.estimators.linear.gaussian import Gaussian
from causalinfo.estimators.linear.indices import lautum_by_step
from causalinfo.execution.run import Rng, Run, reproducible
from causalinfo.execution.workers import CheckpointPath, Jobs, Workers
from causalinfo.inference.answers import Answer, TestLike
from causalinfo.inference.corrections import adjust, checked_correction
from causalinfo.results.course import Accumulation, TimeCourse
from causalinfo.selection.orders import Order
from causalinfo.study.assignment import assign, distinct, make_plans, suited_groups
from causalinfo.study.batches import Examiner, tabulate
from causalinfo.study.nodes import NodesLike, open_links, open_pair
from causalinfo.study.size import require_room_for_links
from causalinfo.study.study import Request, Study


@reproducible
def time_course(
    data: Any,
    source: Channels | None = None,
    target: Channels | None = None,
    *,
    window: float,
    step: float | None = None,
    measure: str = "transfer_entropy",
    channels: NodesLike = None,
    given: Channels | None = None,
    side: Side = "past",
    conditional: bool = True,
    search: bool | None = None,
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
) -> TimeCourse:
    """One link, or all of them, in sliding windows that pool the trials.

    `window` and `step` are in seconds, or in samples if the data has no sampling rate; the step defaults to
    half a window. A window of one sample is the pure ensemble estimate, which assumes no stationarity. Lags and
    parents are chosen once, and the correction covers all links and windows. Other options are as in `network`.
    """
    correction = checked_correction(correction, alpha, ("fdr", "holm", "bonferroni", "none"))
    asked = [(measure_named(measure), side)]
    series, nodes = open_links(data, source, target, channels, given)
    require_room_for_links(nodes.n_links, count_windows(series, window, step))
    assignment = assign(estimator, series, nodes)
    with Workers(rng, n_jobs, device, progress, checkpoint, steps=2) as workers:
        request = Request(lags, evoked, background, test, windowed=True)
        study = Study.of(series, nodes.roles, distinct(assignment), workers.run, request)
        (plan,) = make_plans(
            study, nodes, distinct(assignment), workers, asked, conditional=conditional, search=search
        )
        workers.step_done()
        windows, times = sliding_windows(study.design, window, step)
        groups = suited_groups(replace(study, design=windows[0].cut(study.design)), plan, assignment)
        links = [link for _, group in groups for link in group]
        batches = [(each, [link.query for link in group]) for each, group in groups]
        work = _InWindow(batches, test, len(links) * len(windows))
        by_window = workers.map(work, study.design, windows, "windows")
    sheet = tabulate([entry for by_link in zip(*by_window, strict=True) for entry in by_link])
    value, pvalue = (each.reshape(len(links), len(windows)) for each in (sheet.value, sheet.pvalue))
    return TimeCourse(
        **Grid(nodes, links, plan.measure, time=times).tested(
            value, pvalue, adjust(pvalue, correction), alpha
        ),
        **joint_record(study, nodes, [each for each, _ in groups], sheet.tests, sheet.notes),
        measure=measure,
        alpha=alpha,
        correction=correction,
        window=window,
    )


@dataclass(frozen=True)
class _InWindow:
    batches: Sequence[tuple[Estimator, Sequence[Query]]]
    test: TestLike
    family: int

    def __call__(self, design: Design, run: Run, window: Window) -> list[dict[str, Any]]:
        cut = window.cut(design)
        return [
            entry
            for estimator, queries in self.batches
            for entry in Examiner(estimator, self.test, self.family)(cut, run, queries)
        ]


@reproducible
def massey_information(
    data: Any,
    source: Channels,
    target: Channels,
    *,
    horizon: int | None = None,
    measure: str = "directed_information",
    given: Channels | None = None,
    side: Side = "present",
    lags: int | None = None,
    estimator: EstimatorLike = "auto",
    test: TestLike = "auto",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> Accumulation:
    """Massey's directed information over the first `horizon` samples, with the trials as the ensemble.

    It is the sum over i of I(source up to i; target at i | target before i, given up to i) (Amblard and Michel,
    Eqs. 15 and 35), by default over the whole trial. The p-value combines those of the terms by Fisher's method.

    Parameters
    ----------
    measure
        "transfer_entropy" and "instantaneous_exchange" are its two parts (Eq. 33). The former, with source and
        target exchanged, is the feedback of Eq. 20. "lautum" swaps the arguments of its divergence (Eq. 14),
        under a linear Gaussian model.
    lags
        Cuts the past short, which needs far fewer trials. That is exact only if nothing older helps to predict
        the target, with the source or without it.

    The other options are those of `transfer_entropy`.
    """
    if measure not in (allowed := (*MEASURES, "lautum")):
        raise ValueError(f"The measure is {measure!r}. It must be one of {allowed}.")
    if lautum := measure == "lautum":
        if estimator not in ("auto", "gaussian", Gaussian()):
            raise ValueError("Lautum information rests on a linear Gaussian model. Leave out `estimator`.")
        estimator = "gaussian"
    asked = DIRECTED_INFORMATION if lautum else measure_named(measure)
    series, roles = open_pair(data, source, target, given)
    steps = series.lengths.max() if horizon is None else require_positive_integer("horizon", horizon)
    if (reaching := int(np.count_nonzero(series.lengths >= steps))) < 10:
        raise DataError(
            f"The ensemble needs at least 10 trials of {steps} samples, and the data has {reaching}. "
            "For the rate in one long recording, use directed_information."
        )
    memory = int(steps) - 1 if lags is None else require_positive_integer("lags", lags)
    chosen, run = choose_estimator(estimator, series, roles.target), Run.of(rng, n_jobs, device, progress)
    # Each term is at one time, so its own mean is all that there is of an evoked response.
    # The terms condition on each trial's whole past, so they too take a background only if one is passed.
    evoked: Evoked = "remove" if isinstance(background, Background) else "keep"
    signals = signals_of(series, evoked, background, run, textbook=True)
    whole = Study(Design(signals, 0), Lagging.of(max(memory, 1)), Order(memory), run, remarks(series))
    first = int(signals.time[signals.valid].min())  # each trial's level uses up its first sample
    if steps - first == 1 and not asked.source_present:
        raise ValueError("The horizon holds one sample, which has no past to transfer anything. Lengthen it.")

    def term(step: int) -> Answer:
        past = tuple(range(1, min(step - first, memory) + 1))
        query = asked.query(roles, Lagging(past, past, past), side)
        if not query.source:  # the first sample has no past
            return Answer(Estimate(0.0), None)
        study = replace(whole, design=Window(step, step + 1).cut(whole.design.at_depth(len(past))))
        return study.answer(chosen, [query], test)[0]

    # The last term is the widest, so too few trials are refused first.
    terms = [term(step) for step in run.track(reversed(range(first, steps)), steps, "steps")][::-1]
    if lautum:  # it is zero exactly where the directed information is, and so keeps that test
        trials = Window(steps - 1, steps).cut(whole.design.at_depth(steps - 1 - first))
        values, reaching = lautum_by_step(trials, roles, side, memory), trials.n_rows
        terms = [
            each._replace(estimate=Estimate(value)) if 0 < each.estimate.value < np.inf else each
            for each, value in zip(terms, values, strict=True)
        ]
    by_time = xr.DataArray(
        [each.estimate.value for each in terms], {"time": series.times[first:steps]}, "time"
    )
    fields: dict[str, Any] = measurement_fields(whole, chosen, roles, _summed(terms)) | {"n_rows": reaching}
    return Accumulation(measure=measure, side=side, by_time=by_time, **fields)


def _summed(terms: Sequence[Answer]) -> Answer:
    """Without a link, each term is conditioned on all before it, so their p-values are independent."""
    notes = tuple(note for each in terms for note in each.notes)
    estimate = Estimate(sum(each.estimate.value for each in terms), notes)
    if not (outcomes := [each.outcome for each in terms if each.outcome]):
        return Answer(estimate, None)
    statistic = -2 * float(np.log([max(each.pvalue, 1e-300) for each in outcomes]).sum())
    df = 2 * len(outcomes)
    return Answer(
        estimate, Outcome(chdtrc(df, statistic), f"Fisher's method on {outcomes[-1].test}", statistic, df)
    )
