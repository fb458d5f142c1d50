"""Information-geometric Granger causality (Bourigault and Mandic)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import xarray as xr

from causalinfo.api.records import record
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import Lagging, Lags, LagsLike, require_positive_integer
from causalinfo.core.signals import Evoked
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries
from causalinfo.estimators.neural.estimator import Neural
from causalinfo.estimators.neural.models import (
    READOUTS,
    Grown,
    LikelihoodName,
    Model,
    model_named,
    require_choice,
)
from causalinfo.estimators.neural.responses import (
    GLITCH_NOTE,
    MIN_ROWS,
    lag_ceiling,
    objection,
    ordinary_rows,
)
from causalinfo.execution.memory import require_memory
from causalinfo.execution.run import Rng, Run, reproducible
from causalinfo.results import text
from causalinfo.results.fisher import FisherScores
from causalinfo.selection.orders import Order
from causalinfo.study.nodes import Nodes, open_nodes
from causalinfo.study.study import Request, Study

if TYPE_CHECKING:
    from causalinfo.estimators.neural.ensemble import Member

_MEASURES = ("transfer_entropy", "directed_information")
_CLEAR_USE = 25  # rows times IGGC, which is about a squared t statistic
_EXACT_GAIN = 18  # nats a row, at which the residuals are about 1e-8 of the signal
_NOTHING_LEARNED = "predicts no channel better than a constant does, on held-out time"


@reproducible
def iggc(
    data: Any,
    *,
    lags: LagsLike = "auto",
    model: Any = "grown",
    likelihood: LikelihoodName = "auto",
    measure: str = "transfer_entropy",
    readout: str = "fisher",
    over_lags: Literal["sum", "max"] = "sum",
    ensemble: int = 1,
    local: bool = False,
    flow: bool = False,
    fisher_matrix: bool = False,
    channels: Channels | None = None,
    given: Channels | None = None,
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> FisherScores:
    """The Fisher information that each target's present holds about each source at each lag, under a network.

    Parameters
    ----------
    lags
        The order, or "auto" or `Lags(max=K)`, with which the default model chooses it on held-out time.
    model
        "grown" (the default, with nothing to tune), "residual-mlp", "jrngc", "cmlp", "clstm", "navar", "tcdf",
        settings from `ci.models`, or a `torch.nn.Module` as `models.Custom` describes.
    likelihood
        As for `Neural`. With "auto", only the default model learns variances.
    measure
        "directed_information" adds the other channels' present, as lag 0.
    readout
        What `value` and `by_lag` hold. With J a slope and σ the deviation: "fisher" (IGGC, E[J²]/σ²), "literal"
        (E[J⁴]/σ⁴), "empirical" (the mean squared score), "jacobian" (E[J²]) or "absolute" (E|J|).
    over_lags
        Whether `value` is the sum over lags or their maximum.
    ensemble
        How many fits to average. From two on, the result has their `spread`.
    local
        Whether to keep each row's value too.
    flow
        Whether to keep the signed flow of Eq. 4 in each row: the derivative of the target's log-likelihood by
        each source at each lag.
    fisher_matrix
        Whether to keep each target's whole Fisher matrix over the inputs (Eq. 18), of which IGGC is the diagonal.

    The other options are those of `network`.
    """
    model, estimator = model_named(model), Neural(likelihood=likelihood)
    ensemble = require_positive_integer("ensemble", ensemble)
    options = _Options(measure, readout, over_lags, ensemble, local, flow, fisher_matrix)
    series, nodes = open_nodes(data, channels, given)
    _require_suitable(series, nodes, model, likelihood, options)
    ceiling = _ceiling(series, lags) if isinstance(model, Grown) else None
    options.require_room(series, ceiling or (int(lags) if isinstance(lags, Integral) else 1))
    run = Run.of(rng, n_jobs, device, progress)
    study = Study.of(series, nodes.roles, [estimator], run, Request(ceiling or lags, evoked, background))
    study.design.require_rows(MIN_ROWS, "a network")
    options.require_room(series, study.design.depth)  # the order may only now be known
    if not (ordinary := ordinary_rows(study.design)).all():
        study = replace(study, design=study.design.subset(ordinary), notes=(*study.notes, GLITCH_NOTE))
    members = _fit(study, nodes, model, likelihood, options, choose_order=ceiling is not None)
    if ceiling:
        order = max(member.order for member in members)
        study = replace(study, order=Order(order, members[0].order_losses), lagging=Lagging.of(order))
    return _result(study, nodes, model, estimator, options, members)


@dataclass(frozen=True)
class _Options:
    measure: str
    readout: str
    over_lags: str
    ensemble: int
    local: bool
    flow: bool
    fisher_matrix: bool

    def __post_init__(self) -> None:
        require_choice("measure", self.measure, _MEASURES)
        require_choice("readout", self.readout, READOUTS)
        require_choice("over_lags", self.over_lags, ("sum", "max"))
        for name in ("local", "flow", "fisher_matrix"):
            require_choice(name, getattr(self, name), (False, True))

    def require_room(self, series: TimeSeries, order: int) -> None:
        n_lags, n_rows, n_channels = order + (self.measure == "directed_information"), *series.values.shape
        sizes = {
            "local": self.local * n_rows,
            "flow": self.flow * n_rows * n_lags,
            "fisher_matrix": self.fisher_matrix * n_channels * n_lags**2,
        }
        if asked := " and ".join(f"`{name}`" for name, size in sizes.items() if size):
            copies = 2 * self.ensemble + 1  # the members, their stack and its mean
            n_bytes = 8 * copies * sum(sizes.values()) * n_channels**2
            require_memory(n_bytes, f"Keeping {asked}", "Leave that out, or use fewer channels or lags.")

    def lags(self, study: Study) -> tuple[int, ...]:
        return (0,) * (self.measure == "directed_information") + tuple(range(1, study.design.depth + 1))


def _require_suitable(
    series: TimeSeries, nodes: Nodes, model: Model, likelihood: LikelihoodName, options: _Options
) -> None:
    if len(nodes.channels) > len(nodes.names):
        raise ValueError("iggc scores single channels. For regions, use network(estimator='neural').")
    if options.measure == "directed_information" and not isinstance(model, Grown):
        raise ValueError(
            f"The {model.name} model sees the past only. Use the default model for directed information."
        )
    if not isinstance(model, Grown) and max(map(len, series.labels)) > 2:
        raise DataError(f"The {model.name} model takes no channel of several symbols. Use the default model.")
    if reason := objection(series, nodes.channels, likelihood):
        raise DataError(reason)


def _ceiling(series: TimeSeries, lags: LagsLike) -> int | None:
    """The longest lag, where the order is to be chosen on held-out time."""
    wanted = Lags() if isinstance(lags, str) and lags == "auto" else lags
    if not isinstance(wanted, Lags) or wanted.criterion != "auto":
        return None
    return wanted.max or lag_ceiling(series)


def _fit(
    study: Study,
    nodes: Nodes,
    model: Model,
    likelihood: LikelihoodName,
    options: _Options,
    *,
    choose_order: bool,
) -> list["Member"]:
    from causalinfo.estimators.neural.ensemble import fit_member, open_window
    from causalinfo.estimators.neural.fitted import Extras

    window = open_window(study.design, options.lags(study), len(nodes.names), model, likelihood, study.run)
    extras = Extras(options.readout if options.local else None, options.flow, options.fisher_matrix)
    members = [
        fit_member(window, model, i, choose_order=choose_order, extras=extras)
        for i in range(options.ensemble)
    ]
    if not isinstance(model, Grown) and not all(member.learned.any() for member in members):
        raise DataError(
            f"The {model.name} model learned nothing: it {_NOTHING_LEARNED}, so its scores would be noise. "
            "Train it for other steps, at another rate or penalty, or use the default model."
        )
    return members


def _result(
    study: Study,
    nodes: Nodes,
    model: Model,
    estimator: Neural,
    options: _Options,
    members: Sequence["Member"],
) -> FisherScores:
    arrays: dict[str, Any] = _arrays(study, nodes, options, members)
    notes = _notes(study, arrays)
    if not arrays["learned"].any():
        warnings.warn(notes[0], RuntimeWarning, stacklevel=4)
        arrays |= {name: xr.zeros_like(each) for name, each in arrays.items() if "source" in each.dims}
    diagnostics = {name: arrays["gain"].copy(data=each) for name, each in members[0].diagnostics.items()}
    fields: dict[str, Any] = record(study, estimator, notes) | {
        "estimator": model.name,
        "settings": f"{model!r}, likelihood={estimator.likelihood!r}, ensemble={options.ensemble}",
    }
    return FisherScores(
        measure=options.measure,
        given=tuple(study.design.series.names[channel] for channel in nodes.given),
        readout=options.readout,
        over_lags=options.over_lags,
        diagnostics=diagnostics,
        **fields | arrays,
    )


def _arrays(
    study: Study, nodes: Nodes, options: _Options, members: Sequence["Member"]
) -> dict[str, xr.DataArray]:
    """The result's arrays, as means over the members, without the nuisance channels."""
    names, design, lags = list(nodes.names), study.design, list(options.lags(study))

    def stacked(arrays: Sequence[Any], **leading: Any) -> xr.DataArray:
        coords = leading | {"source": names, "target": names}
        return xr.DataArray(np.stack(arrays)[..., : len(names), :], coords, ("member", *coords))

    readouts = stacked([m.reading.readouts for m in members], readout=list(READOUTS), lag=lags)
    values = getattr(readouts.sel(readout=options.readout, drop=True), options.over_lags)("lag")
    jacobian = readouts.sel(readout="absolute", drop=True).max("lag")
    each = {
        "value": values,
        "readouts": readouts,
        "nats": stacked([member.reading.nats for member in members]),
        "native": jacobian if members[0].native is None else stacked([member.native for member in members]),
        "gain": xr.DataArray([member.gain for member in members], {"target": names}, ("member", "target")),
    }
    when = {"trial": ("row", design.trial), "time": ("row", design.series.times[design.time])}
    if options.local:
        each["local"] = stacked([m.reading.local for m in members], row=design.rows).assign_coords(when)
    if options.flow:
        each["flow"] = stacked([m.reading.flow for m in members], row=design.rows, lag=lags).assign_coords(
            when
        )
    if options.fisher_matrix:
        matrices = [np.asarray(m.reading.fisher_matrix)[:, : len(names)] for m in members]
        each["fisher_matrix"] = stacked(matrices, other_lag=lags, other_source=names, lag=lags).T
    arrays = {name: array.mean("member", skipna=False) for name, array in each.items()}
    arrays["learned"] = arrays["gain"].copy(
        data=np.mean([member.learned for member in members], axis=0) >= 0.5
    )
    return arrays | ({"spread": values.std("member", ddof=1)} if len(members) > 1 else {})


def _notes(study: Study, arrays: dict[str, xr.DataArray]) -> list[str]:
    learned, order = arrays["learned"], study.order
    if not learned.any():
        return [f"The model learned nothing: it {_NOTHING_LEARNED}. All scores are set to 0."]
    notes = []
    if unlearned := learned["target"].values[~learned.values].tolist():
        notes.append(
            f"No better than a constant on held-out time, so links into them are noise: {text.block(unlearned)}."
        )
    if exact := learned["target"].values[arrays["gain"].values > _EXACT_GAIN].tolist():
        notes.append(f"Predicted without error, so IGGC into them is in truth infinite: {text.block(exact)}.")
    longest = arrays["readouts"].sel(readout="fisher").isel(lag=-1)
    if order.scores is not None and float(longest.max()) * study.design.n_rows > _CLEAR_USE:
        notes.append(
            f"The model uses lag {int(longest['lag'])}, the longest allowed. Raise Lags(max=...) to look further."
        )
    return notes
