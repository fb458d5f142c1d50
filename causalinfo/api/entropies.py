"""Entropy rates."""

from typing import Any

from causalinfo.api.records import record
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import LagsLike
from causalinfo.core.measures import Roles, Side, checked_side
from causalinfo.core.query import Query, lagged, present
from causalinfo.core.signals import Evoked
from causalinfo.data.series import Channels, as_series
from causalinfo.estimators import EstimatorLike, choose_estimator
from causalinfo.execution.run import Rng, Run, reproducible
from causalinfo.results.entropy import EntropyRate
from causalinfo.study.nodes import involved
from causalinfo.study.study import Request, Study


@reproducible
def entropy_rate(
    data: Any,
    target: Channels,
    *,
    given: Channels | None = None,
    side: Side = "past",
    lags: LagsLike = "auto",
    estimator: EstimatorLike = "auto",
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> EntropyRate:
    """The uncertainty of the target's present given its own past (Amblard and Michel, Eq. 26).

    With `given`, it is causally conditioned on those channels (Eq. 17): on their past, or with
    `side="present"` on their present too. The plain rate less these is the transfer entropy and the directed
    information rate. The other options are those of `transfer_entropy`.
    """
    whole = as_series(data)
    series, (block, others) = involved(whole, [("target", whole.positions(target))], given)
    chosen, run = choose_estimator(estimator, series, block), Run.of(rng, n_jobs, device, progress)
    at_once = present(others) if checked_side(side) == "present" else ()
    study = Study.of(series, Roles((), block, others), [chosen], run, Request(lags, evoked, background))
    now, known = present(block), lagged(block + others, study.lagging.target) + at_once
    return EntropyRate(
        target=study.design.names(now),
        given=study.design.names(present(others)),
        side=side,
        value=float(study.prepare(chosen, [Query.of(known, now)]).entropy(now, known)),
        **record(study, chosen),
    )
