"""Geweke's indices and Lautum information: readings of one linear fit."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from causalinfo.api.pairs import measurement_fields
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import Lagging, LagsLike
from causalinfo.core.measures import (
    DIRECTED_INFORMATION,
    INSTANTANEOUS_EXCHANGE,
    TRANSFER_ENTROPY,
    Measure,
    Roles,
    Side,
)
from causalinfo.core.protocol import Outcome
from causalinfo.core.query import Query
from causalinfo.core.signals import Evoked
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels
from causalinfo.estimators.linear.gaussian import Gaussian
from causalinfo.estimators.linear.indices import INDICES, Geweke, Lautum
from causalinfo.execution.run import Rng, Run, reproducible
from causalinfo.inference.answers import Answer, TestLike, answer
from causalinfo.results.geweke import GrangerIndex
from causalinfo.results.pair import Measurement, Origin
from causalinfo.study.nodes import open_pair
from causalinfo.study.study import Request, Study

_METHODS = ("state-space", "regression")
_MEASURES = {"directed": "granger", "instantaneous": INSTANTANEOUS_EXCHANGE.name, "total": "total"}


@reproducible
def granger(
    data: Any,
    source: Channels,
    target: Channels,
    *,
    given: Channels | None = None,
    index: Literal["directed", "instantaneous", "total"] = "directed",
    method: Literal["state-space", "regression"] = "state-space",
    lags: LagsLike = "auto",
    source_lags: Iterable[int] | None = None,
    target_lags: Iterable[int] | None = None,
    test: TestLike = "auto",
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> GrangerIndex:
    """Geweke's index: the log ratio of the target's residual variance without the source and with it.

    Parameters
    ----------
    index
        Which index is the result's `value`, with its test and interval. The test of the "total" is
        Bonferroni's over its three parts.
    method
        "state-space" derives the model without the source from the one full VAR, which gives the limit over
        an infinite past. "regression" fits it at the same lags. The test is the same for both.
    test
        "auto", "f", "f-system", "lr", "wald", "toda-yamamoto", "dumitrescu-hurlin" (for panels),
        `Surrogates(...)`, or None.

    The other options are those of `transfer_entropy`.
    """
    _require_one_of("index", index, tuple(INDICES))
    _require_one_of("method", method, _METHODS)
    series, roles = open_pair(data, source, target, given)
    run, both = Run.of(rng, n_jobs, device, progress), roles.source + roles.target
    request = Request(lags, evoked, background, test, source_lags, target_lags)
    study = Study.of(series, Roles(both, both, roles.given), [Gaussian()], run, request)
    estimator = Geweke(roles=roles, lagging=study.lagging, index=index, state_space=method == "state-space")
    queries = _parts(roles, study.lagging)
    if reason := estimator.unsuitable(study.design, queries):
        raise DataError(reason)
    fit = estimator.prepare(study.design, run)
    asked = {"directed": queries[:1], "instantaneous": queries[-1:], "total": queries}[index]
    found, (indices, form, notes) = _combined(answer(fit, asked, test)), fit.findings
    values = {name: max(float(value), 0.0) for name, value in indices._asdict().items()}
    estimate = found.estimate._replace(value=values[INDICES[index]], notes=found.estimate.notes + notes)
    return GrangerIndex(
        measure=_MEASURES[index],
        index=index,
        form=form,
        **values,  # type: ignore[arg-type]
        _origin=Origin(estimator, study.design, run, asked[0]),
        **measurement_fields(study, Gaussian(), roles, Answer(estimate, found.outcome)),
    )


def _lautum(measure: Measure, doc: str) -> Callable[..., Measurement]:
    name = f"lautum_{measure.name}"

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
        test: TestLike = "auto",
        evoked: Evoked = "remove",
        background: BackgroundLike = "auto",
        rng: Rng = None,
        n_jobs: int | None = None,
        device: str = "auto",
        progress: bool | None = None,
    ) -> Measurement:
        series, roles = open_pair(data, source, target, given)
        run, estimator = Run.of(rng, n_jobs, device, progress), Lautum()
        request = Request(lags, evoked, background, test, source_lags, target_lags)
        study = Study.of(series, roles, [estimator], run, request)
        query = measure.query(roles, study.lagging, side)
        (found,) = study.answer(estimator, [query], test)
        return Measurement(
            measure=name,
            side=side,
            _origin=Origin(estimator, study.design, run, query),
            **measurement_fields(study, Gaussian(), roles, found),
        )

    verb.__name__ = verb.__qualname__ = name
    verb.__doc__ = doc
    return reproducible(verb)


lautum_transfer_entropy = _lautum(
    TRANSFER_ENTROPY,
    """The nats a row lost by assuming the link where there is none, under a linear Gaussian model.

    It is transfer entropy's divergence with the arguments swapped, so it is zero exactly when that is, and
    has the same test. The options are those of `transfer_entropy`.
    """,
)
lautum_directed_information = _lautum(
    DIRECTED_INFORMATION,
    """`lautum_transfer_entropy` with the source's present counted too, as in `directed_information`.

    The arguments are swapped in each row, given the target's observed past. `massey_information` with
    `measure="lautum"` swaps them for whole sequences. The options are those of `transfer_entropy`.
    """,
)


def _require_one_of(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is {value!r}. It must be one of {allowed}.")


def _parts(roles: Roles, lagging: Lagging) -> list[Query]:
    """Forward, backward and instantaneous, all with one full model."""
    swapped = (
        Roles(roles.target, roles.source, roles.given),
        Lagging(lagging.target, lagging.source, lagging.given),
    )
    backward = TRANSFER_ENTROPY.query(*swapped)
    return [
        TRANSFER_ENTROPY.query(roles, lagging),
        *[backward] * bool(backward.source),
        INSTANTANEOUS_EXCHANGE.query(roles, lagging),
    ]


def _combined(answers: Sequence[Answer]) -> Answer:
    """Bonferroni's test over several parts."""
    outcomes = [each.outcome for each in answers if each.outcome]
    if len(answers) == 1:
        return answers[0]
    estimate = answers[0].estimate._replace(notes=sum((each.notes for each in answers), ()))
    if not outcomes:
        return Answer(estimate, None)
    least = min(outcomes, key=lambda outcome: outcome.pvalue)
    textbook = min(each.pvalue if each.textbook_pvalue is None else each.textbook_pvalue for each in outcomes)
    pvalue, textbook = (min(len(outcomes) * each, 1.0) for each in (least.pvalue, textbook))
    return Answer(
        estimate, Outcome(pvalue, least.test, textbook_pvalue=None if textbook == pvalue else textbook)
    )
