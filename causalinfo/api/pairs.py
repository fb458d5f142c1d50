"""The measures from one block of channels to another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from causalinfo.api.records import record
from causalinfo.background.settings import BackgroundLike
from causalinfo.core import measures
from causalinfo.core.design import Design
from causalinfo.core.lags import Lagging, LagsLike
from causalinfo.core.measures import Measure, Roles, Side
from causalinfo.core.protocol import Estimator
from causalinfo.core.query import Query, present
from causalinfo.core.signals import Evoked
from causalinfo.data.checks import remarks
from causalinfo.data.series import Channels, TimeSeries
from causalinfo.estimators import EstimatorLike, choose_estimator
from causalinfo.execution.run import Rng, Run, reproducible
from causalinfo.inference.answers import Answer, TestLike
from causalinfo.results.pair import Decomposition, Measurement, Origin
from causalinfo.selection.orders import Order
from causalinfo.study.nodes import open_pair
from causalinfo.study.study import Request, Study

_PARAMETERS = """

    Parameters
    ----------
    data
        Anything that `TimeSeries` takes.
    source, target, given
        A name, a position, or a list of them. `given="rest"` means all other channels.
    side
        Whether `given` is taken up to its "past" or its "present".
    lags, source_lags, target_lags
        `lags` is the order, "auto" or `Lags(...)`. The other two list exact lags, and override it.
    estimator
        A name or a settings object. "auto" takes k-NN for a continuous target, the GLM for counts, and the
        discrete estimator for symbols. Wide blocks get the kernel or the neural estimator, and so does a
        mixture of signals and symbols.
    test
        "auto", a textbook test by name, `Surrogates(...)`, or None for the estimate alone.
    evoked
        "remove" discounts what aligned trials all share; "keep" does not.
    background
        "auto" finds what the clock predicts of each channel, and takes it out. `Background(...)` declares some of
        it, and None turns it off. Textbook tests by name, and "ksg", take none unless one is passed.
    rng, n_jobs, device, progress
        The seed, the threads (all cores by default), "auto", "cpu" or "cuda", and whether to show a bar.
    """


def _verb(measure: Measure, summary: str) -> Callable[..., Measurement]:
    def verb(
        data: Any,
        source: Channels,
        target: Channels,
        *,
        given: Channels | None = None,
        side: Side = "past",
        lags: LagsLike = "auto",
        source_lags: Iterable[int] | None = None,
        target_lags: Iterable[int] | None = None,
        estimator: EstimatorLike = "auto",
        test: TestLike = "auto",
        evoked: Evoked = "remove",
        background: BackgroundLike = "auto",
        rng: Rng = None,
        n_jobs: int | None = None,
        device: str = "auto",
        progress: bool | None = None,
    ) -> Measurement:
        series, roles = open_pair(data, source, target, given)
        chosen, run = _choose(estimator, series, roles.target), Run.of(rng, n_jobs, device, progress)
        request = Request(lags, evoked, background, test, source_lags, target_lags)
        study = Study.of(series, roles, [chosen], run, request)
        query = measure.query(roles, study.lagging, side)
        return _measure(study, chosen, test, side, [(measure.name, roles, query)])[0]

    verb.__name__ = verb.__qualname__ = measure.name
    verb.__doc__ = summary + _PARAMETERS
    return reproducible(verb)


transfer_entropy = _verb(
    measures.TRANSFER_ENTROPY,
    "What the source's past tells of the target's present, beyond the past of the target and of `given`.",
)
instantaneous_exchange = _verb(
    measures.INSTANTANEOUS_EXCHANGE,
    "What the presents of source and target share, beyond the past of both and of `given`.",
)
directed_information = _verb(
    measures.DIRECTED_INFORMATION,
    "The directed information rate: transfer entropy plus instantaneous exchange.",
)


@reproducible
def mutual_information(
    data: Any,
    source: Channels,
    target: Channels,
    *,
    given: Channels | None = None,
    estimator: EstimatorLike = "auto",
    test: TestLike = "auto",
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> Measurement:
    """I(source; target | given) between simultaneous samples. The options are those of `transfer_entropy`."""
    series, roles = open_pair(data, source, target, given)
    chosen, run = _choose(estimator, series, roles.target), Run.of(rng, n_jobs, device, progress)
    steps = np.diff(series.values, axis=0)
    if background == "auto" and ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)).any():
        background = None  # rows that are sorted by a channel are in no order of time
    design = Design(Request(1, evoked, background, test).signals(series, [chosen], run), 0)
    study = Study(design, Lagging((), (), ()), Order(0), run, remarks(series))
    return _measure(
        study, chosen, test, "present", [("mutual_information", roles, Query.of(*map(present, roles)))]
    )[0]


@reproducible
def decompose(
    data: Any,
    source: Channels,
    target: Channels,
    *,
    given: Channels | None = None,
    side: Side = "past",
    lags: LagsLike = "auto",
    estimator: EstimatorLike = "auto",
    test: TestLike = "auto",
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> Decomposition:
    """Splits the dependence of two blocks into forward, backward and instantaneous parts, on the same rows.

    The options are those of `transfer_entropy`. A sum's p-value is Bonferroni's over its parts.
    """
    series, roles = open_pair(data, source, target, given)
    both = roles.source + roles.target
    chosen, run = _choose(estimator, series, both), Run.of(rng, n_jobs, device, progress)
    study = Study.of(
        series, Roles(both, both, roles.given), [chosen], run, Request(lags, evoked, background, test)
    )
    transfer, exchange = measures.TRANSFER_ENTROPY, measures.INSTANTANEOUS_EXCHANGE
    asked = [(transfer, roles), (transfer, Roles(roles.target, roles.source, roles.given)), (exchange, roles)]
    questions = [(measure.name, each, measure.query(each, study.lagging, side)) for measure, each in asked]
    if roles.given:
        intrinsic_query, extrinsic_query = measures.side_coupling(roles, study.lagging)
        questions.append((exchange.name, Roles(roles.given, roles.target, roles.source), intrinsic_query))
        questions.append((exchange.name, Roles(roles.given, roles.target), extrinsic_query))
    forward, backward, instantaneous, *coupling = _measure(study, chosen, test, side, questions)
    intrinsic, extrinsic = coupling or [_derived(instantaneous, exchange.name, 0.0)] * 2
    return Decomposition(
        forward=forward,
        backward=backward,
        instantaneous=instantaneous,
        total=_sum("total", [forward, backward, instantaneous]),
        directed=_sum(measures.DIRECTED_INFORMATION.name, [forward, instantaneous]),
        extra=_derived(forward, "extra", intrinsic.value - extrinsic.value),
        intrinsic=intrinsic,
        extrinsic=extrinsic,
    )


def _choose(estimator: EstimatorLike, series: TimeSeries, targets: Sequence[int]) -> Estimator:
    """The width is that of the query at one lag. Further lags of the same channels cost k-NN no accuracy."""
    return choose_estimator(estimator, series, targets, series.n_channels + len(targets) - 1)


def _measure(
    study: Study,
    estimator: Estimator,
    test: TestLike,
    side: Side,
    questions: Sequence[tuple[str, Roles, Query]],
) -> list[Measurement]:
    queries = [query for _, _, query in questions]
    answers = study.answer(estimator, queries, test)
    return [
        Measurement(
            measure=name,
            side=side,
            _origin=Origin(estimator, study.design, study.run, query),
            **measurement_fields(study, estimator, roles, each),
        )
        for (name, roles, query), each in zip(questions, answers, strict=True)
    ]


def measurement_fields(study: Study, estimator: Estimator, roles: Roles, found: Answer) -> dict[str, Any]:
    """All that a Measurement takes from its study and its answer."""
    names = {role: study.design.names(present(block)) for role, block in roles._asdict().items()}
    tested = (
        {} if found.outcome is None else found.outcome._asdict() | {"pvalue": float(found.outcome.pvalue)}
    )
    tested.pop("parts", None)
    estimated = {"value": float(found.estimate.value), "diagnostics": dict(found.estimate.diagnostics)}
    return names | tested | estimated | record(study, estimator, found.notes)


def _derived(like: Measurement, measure: str, value: float, **fields: Any) -> Measurement:
    blank: dict[str, Any] = dict.fromkeys(("pvalue", "statistic", "df", "null", "textbook_pvalue", "_origin"))
    return replace(like, measure=measure, value=value, diagnostics={}, **blank | fields)


def _sum(measure: str, parts: Sequence[Measurement]) -> Measurement:
    pvalues = [part.pvalue for part in parts if part.pvalue is not None]
    return _derived(
        parts[0],
        measure,
        sum(part.value for part in parts),
        pvalue=min(1.0, len(pvalues) * min(pvalues)) if pvalues else None,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
