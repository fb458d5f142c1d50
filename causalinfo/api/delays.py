"""The delay of a link."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from causalinfo.api.pairs import measurement_fields
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import LagsLike, exact_lags, is_automatic
from causalinfo.core.measures import TRANSFER_ENTROPY, Roles, Side
from causalinfo.core.protocol import Estimator
from causalinfo.core.signals import Evoked, Signals, within_gaps
from causalinfo.data.checks import remarks
from causalinfo.data.series import Channels, TimeSeries
from causalinfo.estimators import EstimatorLike, choose_estimator
from causalinfo.execution.run import Rng, Run, reproducible
from causalinfo.inference.answers import TestLike, answer
from causalinfo.inference.corrections import adjust
from causalinfo.results.pair import Origin
from causalinfo.results.scan import DelayScan
from causalinfo.selection.orders import Order
from causalinfo.study.nodes import open_pair
from causalinfo.study.study import Request, Study

_LONGEST_DELAY = 50
_SUPPORT = 0.001  # corrected p-values below this say nothing of which delay is the better


@reproducible
def delay_scan(
    data: Any,
    source: Channels,
    target: Channels,
    *,
    delays: Iterable[int] | None = None,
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
) -> DelayScan:
    """The transfer entropy from one lag of the source at a time, on the same rows, and the lag where it peaks.

    `delays` are in samples: by default 1 to 50, or fewer in short trials and between frequent gaps. `lags` is the
    order of the target and of `given` alone. The p-value is the peak's, corrected by Holm's method for all the delays.
    The other options are those of `transfer_entropy`.
    """
    series, roles = open_pair(data, source, target, given)
    chosen, run = choose_estimator(estimator, series, roles.target), Run.of(rng, n_jobs, device, progress)
    request, tried = Request(lags, evoked, background, test), _delays(series, delays)
    signals = request.signals(series, [chosen], run)
    order = _order_without_source(signals, roles, chosen, run, request)
    request = request._replace(lags=order.order, source_lags=tried)
    study = Study.over(signals, remarks(series), roles, [chosen], run, request)
    study = study.with_far_side_lags(roles) if is_automatic(lags) else study
    queries = [TRANSFER_ENTROPY.query(roles, study.lagging._replace(source=(d,)), side) for d in tried]
    study = replace(study, order=order, notes=study.notes + order.notes)
    prepared = replace(study, run=replace(run, n_jobs=1, progress=False)).prepare(chosen, queries)
    answers = run.map(lambda query: answer(prepared, [query], test, len(queries))[0], queries, "delays")
    values = xr.DataArray([float(each.estimate.value) for each in answers], {"lag": list(tried)}, "lag")
    pvalues = adjust(np.array([each.outcome.pvalue if each.outcome else np.nan for each in answers]), "holm")
    best = _peak(values.values, pvalues)
    corrected: dict[str, Any] = (
        {} if test is None else {"pvalue": float(pvalues[best]), "textbook_pvalue": None}
    )
    return DelayScan(
        measure=TRANSFER_ENTROPY.name,
        side=side,
        delay=tried[best],
        by_lag=values,
        pvalue_by_lag=values.copy(data=pvalues),
        _origin=Origin(chosen, study.design, run, queries[best]),
        **measurement_fields(study, chosen, roles, answers[best]) | corrected,
    )


def _peak(values: np.ndarray, pvalues: np.ndarray) -> int:
    """The largest value among the delays that the test supports, so that a noisy estimate cannot win."""
    supported = ~(pvalues > max(pvalues.min(), _SUPPORT))  # all of them, if there was no test
    return int(np.argmax(np.where(supported, values, -np.inf)))


def _delays(series: TimeSeries, delays: Iterable[int] | None) -> tuple[int, ...]:
    if delays is None:
        longest = int(np.clip(np.median(series.lengths) // 4, 1, _LONGEST_DELAY))
        return tuple(range(1, within_gaps(series, longest) + 1))
    if not isinstance(delays, Iterable) or not (listed := exact_lags("delays", delays)):
        raise ValueError(f"delays is {delays!r}. It must list the delays to try, such as range(1, 31).")
    return listed


def _order_without_source(
    signals: Signals, roles: Roles, estimator: Estimator, run: Run, request: Request
) -> Order:
    """With the source in view, its delay would be taken for the order."""
    rest, width = signals.of_channels(roles.target + roles.given), len(roles.target)
    alone = Roles((), tuple(range(width)), tuple(range(width, rest.series.n_channels)))
    return Study.over(rest, (), alone, [estimator], run, request._replace(source_lags=[1])).order
