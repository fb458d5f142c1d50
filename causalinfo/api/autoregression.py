"""The VAR model of a recording."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import xarray as xr

from causalinfo.api.records import background_of
from causalinfo.background.removal import signals_of
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.design import Design
from causalinfo.core.lags import Lags, LagsLike, is_automatic, require_positive_integer
from causalinfo.core.query import Columns, present
from causalinfo.core.signals import Evoked
from causalinfo.data.checks import remarks
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries, as_series
from causalinfo.estimators.linear.adjusted import Adjusted
from causalinfo.estimators.linear.diagnostics import durbin_watson, whiteness
from causalinfo.estimators.linear.equations import Equations
from causalinfo.estimators.linear.fit import order_criteria
from causalinfo.estimators.linear.gaussian import Gaussian, symbols_among
from causalinfo.estimators.linear.sparse import is_crowded
from causalinfo.execution.run import Run, reproducible
from causalinfo.numerics.gram import by_lag
from causalinfo.results.model import VARModel
from causalinfo.selection.orders import LINEAR_CEILING, Order, chosen_order, order_ceiling
from causalinfo.study.size import require_room_for_columns

_DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}


@reproducible
def fit_var(
    data: Any,
    *,
    channels: Channels | None = None,
    lags: LagsLike = "auto",
    exogenous: Channels | None = None,
    exogenous_lags: Iterable[int] = (0,),
    trend: Literal["constant", "linear", "quadratic"] = "constant",
    sparse: bool | None = None,
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
) -> VARModel:
    """One vector autoregression over all trials, by least squares.

    Parameters
    ----------
    channels
        Those to model; by default all that are not `exogenous`.
    lags
        The order, or `Lags(max=..., criterion="aic", "bic" or "hq")`. "auto" is Hannan and Quinn's.
    exogenous, exogenous_lags
        Channels that are inputs and are not modelled, and their exact lags, among which 0 is allowed.
    trend
        A polynomial in each sample's position in its trial.
    sparse
        Whether each equation keeps only the regressors that a stepwise search finds. By default it does
        where they are too many for the rows.
    background
        As in `transfer_entropy`. With a `trend` or `exogenous` inputs of your own, "auto" means none.
    """
    if trend not in _DEGREES:
        raise ValueError(f"trend is {trend!r}. It must be one of {tuple(_DEGREES)}.")
    series, size = _modelled_first(as_series(data), channels, exogenous)
    textbook = trend != "constant" or exogenous is not None
    require_room_for_columns(series, lags, [Gaussian()])
    whole = Design(signals_of(series, evoked, background, Run(), textbook=textbook))
    if reason := symbols_among(whole, present(range(series.n_channels))):
        raise DataError(reason)
    terms = _Terms(size, by_lag(range(size, series.n_channels), _input_lags(exogenous_lags)), _DEGREES[trend])
    (order, _, notes), criteria = _order(whole, terms, lags, Gaussian(sparse=sparse))
    model = _fit(terms.table(whole, order), terms, order, sparse)
    removed = ("The mean over trials (the evoked response) was removed.",) * whole.evoked_removed
    return replace(
        model,
        criteria=criteria,
        background=background_of(whole.signals),
        notes=remarks(series) + notes + removed + model.notes,
    )


@dataclass(frozen=True)
class _Terms:
    """What each equation holds. The first `size` channels are modelled."""

    size: int
    inputs: Columns
    degree: int

    def table(self, whole: Design, order: int) -> Adjusted:
        design = whole.at_depth(max([order, *(lag for _, lag in self.inputs)]))
        design.require_rows(self.degree + 3, "a VAR")
        time = design.time / whole.series.lengths.max()
        return Adjusted(design, time[:, None] ** np.arange(1, self.degree + 1))

    def fixed(self, table: Adjusted) -> Columns:
        return table.trend_columns + self.inputs


def _modelled_first(
    series: TimeSeries, channels: Channels | None, exogenous: Channels | None
) -> tuple[TimeSeries, int]:
    inputs = () if exogenous is None else series.positions(exogenous)
    unstated = tuple(position for position in range(series.n_channels) if position not in inputs)
    modelled = unstated if channels is None else series.positions(channels)
    if not modelled or set(modelled) & set(inputs):
        raise DataError("A VAR needs a channel to model, and none may be exogenous too. Give each one role.")
    return series.take(modelled + inputs), len(modelled)


def _input_lags(lags: Iterable[int]) -> list[int]:
    listed = list(lags) if isinstance(lags, Iterable) else []
    if not listed or not all(isinstance(lag, Integral) and lag >= 0 for lag in listed):
        raise ValueError(f"exogenous_lags is {lags!r}. It must list whole numbers from 0, such as [0, 1].")
    return sorted(set(map(int, listed)))


def _order(
    whole: Design, terms: _Terms, lags: LagsLike, estimator: Gaussian
) -> tuple[Order, xr.DataArray | None]:
    if not is_automatic(lags):
        return Order(require_positive_integer("lags, unless 'auto' or Lags(...),", lags)), None
    wanted, modelled = lags if isinstance(lags, Lags) else Lags(), range(terms.size)
    ceiling = wanted.max or order_ceiling(whole, LINEAR_CEILING)
    table = terms.table(whole, ceiling)
    if wanted.criterion == "auto" and (own := estimator.order_scores(whole, modelled, wanted.max)):
        return chosen_order(own, wanted), None
    scores = order_criteria(table, modelled, modelled, ceiling, terms.fixed(table))
    deciding = scores["hq" if wanted.criterion == "auto" else wanted.criterion]
    criteria = xr.DataArray(list(scores.values()), {"criterion": list(scores), "order": range(ceiling + 1)})
    return chosen_order(dict(enumerate(deciding.tolist())), wanted), criteria


def _is_sparse(table: Adjusted, n_regressors: int, sparse: bool | None) -> bool:
    return is_crowded(n_regressors, table.n_rows - table.n_means) if sparse is None else sparse


def _fit(table: Adjusted, terms: _Terms, order: int, sparse: bool | None) -> VARModel:
    design, targets = table.design, present(range(terms.size))
    past, fixed = by_lag(range(terms.size), range(1, order + 1)), terms.fixed(table)
    sparse = _is_sparse(table, len(past + fixed), sparse)
    needed = 3 * (len(fixed) + 2) if sparse else len(past + fixed + targets)
    design.require_rows(
        int(np.ceil(needed + design.n_means)), f"a VAR of {terms.size} channels and order {order}"
    )
    equations = Equations.of(table, past, fixed, targets, sparse=sparse)
    return VARModel(
        **_parameters(design, equations, past, terms),
        **_diagnostics(design, equations, order),
        sfreq=design.series.sfreq,
        n_rows=design.n_rows,
        n_missing=design.n_missing,
        notes=("The fit is sparse: the coefficients that a stepwise search left out are 0.",) * sparse,
    )


def _parameters(design: Design, equations: Equations, past: Columns, terms: _Terms) -> dict[str, Any]:
    """Labelled, and in the data's units."""
    scale, names = design.scale[: terms.size], list(design.series.names[: terms.size])
    own, of_time, of_inputs = np.split(equations.weights * scale, [len(past), len(past) + terms.degree])
    trend, errors = (
        _trend(design, of_time, np.vstack([own, of_inputs]), past + terms.inputs),
        equations.errors,
    )
    return {
        "coefficients": _by_lag(design, own, past),
        "covariance": xr.DataArray(
            equations.cov * np.outer(scale, scale), {"source": names, "target": names}
        ),
        "standard_errors": None if errors is None else _by_lag(design, errors[: len(past)] * scale, past),
        "exogenous": _by_lag(design, of_inputs, terms.inputs) if terms.inputs else None,
        "trend": xr.DataArray(trend, {"power": range(terms.degree + 1), "target": names}),
    }


def _trend(design: Design, of_time: np.ndarray, weights: np.ndarray, columns: Columns) -> np.ndarray:
    """(power, target). The intercept is what the other terms leave of each target's mean."""
    powers = np.arange(1.0, len(of_time) + 1)
    slopes = of_time / design.series.lengths.max() ** powers[:, None]
    means = _means(design, columns) / design.scale[[channel for channel, _ in columns]]
    explained = means @ weights + np.mean(design.time[:, None] ** powers, axis=0) @ slopes
    return np.vstack([_means(design, present(range(weights.shape[1]))) - explained, slopes])


def _by_lag(design: Design, weights: np.ndarray, columns: Columns) -> xr.DataArray:
    """(lag, source, target), from weights on standardised columns that run lag by lag."""
    channels, lags = (sorted(set(each)) for each in zip(*columns, strict=True))
    values = weights.reshape(len(lags), len(channels), -1) / design.scale[channels, None]
    names = np.array(design.series.names)
    return xr.DataArray(values, {"lag": lags, "source": names[channels], "target": names[: weights.shape[1]]})


def _means(design: Design, columns: Columns) -> np.ndarray:
    sums = [design.raw(columns, rows).sum(axis=0) for rows in design.chunks(len(columns))]
    return np.sum(sums, axis=0) / design.n_rows


def _diagnostics(design: Design, equations: Equations, order: int) -> dict[str, Any]:
    residuals, size = equations.residuals, len(equations.cov)
    n_coefficients = int(np.count_nonzero(equations.weights[: size * order]))
    targets = {"target": list(design.series.names[:size])}
    rows = {"trial": ("row", design.trial), "time": ("row", design.series.times[design.time])}
    return {
        "r_squared": xr.DataArray(equations.r_squared, targets),
        "durbin_watson": xr.DataArray(durbin_watson(design, residuals), targets),
        "whiteness": whiteness(design, residuals, order, n_coefficients)._asdict(),
        "_residuals": xr.DataArray(residuals * design.scale[:size], rows | targets, ("row", "target")),
    }
