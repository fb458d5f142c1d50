"""A vector autoregression, fitted or known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries
from causalinfo.estimators.linear.fit import spectral_radius
from causalinfo.estimators.linear.routes import frequency_grid, require_spectra_memory
from causalinfo.estimators.linear.spectra import flow_shares, var_causality, whitening_filter
from causalinfo.execution.run import reproducible
from causalinfo.numerics.statespace import conditional_indices, geweke_indices
from causalinfo.results import text
from causalinfo.results.base import Result


class Indices(NamedTuple):
    """Geweke's log variance ratios between two blocks, in the limit of an infinite past."""

    forward: float
    backward: float
    instantaneous: float
    total: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VARModel(Result):
    """x[t] = Σ x[t − lag] @ coefficients[lag] + exogenous and trend terms + noise, in the data's units.

    `fit_var` makes one from data, and `VARModel.from_coefficients` from known numbers.
    """

    coefficients: xr.DataArray
    """(lag, source, target)."""
    covariance: xr.DataArray
    """(source, target): of the innovations."""
    sfreq: float | None = None
    trend: xr.DataArray | None = None
    """(power, target): a polynomial in the sample's position in its trial. Power 0 is the intercept."""
    exogenous: xr.DataArray | None = None
    """(lag, source, target): the weights of the inputs."""
    standard_errors: xr.DataArray | None = None
    """Of `coefficients`, for white residuals of constant variance. A sparse fit has none."""
    criteria: xr.DataArray | None = None
    """(criterion, order): AIC, BIC and HQ, where the order was chosen by one of them."""
    r_squared: xr.DataArray | None = None
    durbin_watson: xr.DataArray | None = None
    whiteness: Mapping[str, float] = field(default_factory=dict)
    """The portmanteau test of the residuals: its "statistic", "df", "pvalue" and "lags"."""
    n_rows: int | None = None
    n_missing: int = 0
    background: Any = None
    """What the clock predicts of the channels, which was taken out before the fit."""
    notes: tuple[str, ...] = ()
    _residuals: xr.DataArray | None = None

    @classmethod
    def from_coefficients(
        cls,
        coefficients: ArrayLike,
        covariance: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
        sfreq: float | None = None,
    ) -> "VARModel":
        """`coefficients` has axes (lag, source, target), or just the last two; statsmodels swaps those two.

        The innovations' `covariance` is the identity unless given.
        """
        weights = np.array(coefficients, dtype=float, ndmin=3)
        size = weights.shape[-1]
        noise = np.eye(size) if covariance is None else np.array(covariance, dtype=float)
        labels = [str(name) for name in (range(size) if names is None else names)]
        _check(weights, noise, labels)
        coords = {"source": labels, "target": labels}
        by_lag = {"lag": np.arange(1, len(weights) + 1)} | coords
        return cls(
            coefficients=xr.DataArray(weights, by_lag), covariance=xr.DataArray(noise, coords), sfreq=sfreq
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.covariance["source"].to_numpy().tolist())

    @property
    def order(self) -> int:
        return len(self.coefficients)

    @cached_property
    def spectral_radius(self) -> float:
        """The modulus of the largest root."""
        return spectral_radius(self.coefficients.to_numpy().mT)

    @property
    def stable(self) -> bool:
        return self.spectral_radius < 1

    @property
    def residuals(self) -> xr.DataArray:
        """(row, target), with each row's trial and time."""
        if self._residuals is None:
            raise ValueError("This needs the data, which a loaded or known model does not hold.")
        return self._residuals

    @reproducible
    def granger(self, source: Channels, target: Channels, *, given: Channels | None = None) -> Indices:
        """Geweke's indices, given some channels or the "rest". Any others are left out of the model."""
        positions = TimeSeries(dict.fromkeys(self.names, np.arange(3.0))).positions
        blocks = [positions(block) for block in (source, target)]
        rest = tuple(c for c in range(len(self.names)) if c not in blocks[0] + blocks[1])
        everything = isinstance(given, str) and given == "rest"
        blocks.append(rest if everything else positions([] if given is None else given))
        if not (blocks[0] and blocks[1]) or len(set().union(*blocks)) < sum(map(len, blocks)):
            raise DataError(
                "The source and the target need a channel each, and no channel may have two roles."
            )
        return Indices(*map(float, geweke_indices(*self._stable_arrays(), *blocks)))

    @reproducible
    def granger_matrix(self) -> xr.DataArray:
        """(source, target): each directed index given all other channels."""
        return self.covariance.copy(data=conditional_indices(*self._stable_arrays()))

    @reproducible
    def spectra(self, n_freqs: int | None = None) -> xr.Dataset:
        """Conditional "granger" causality, "total" interdependence, "pdc" and "dtf", as in `spectral_granger`."""
        arrays, sizes = self._stable_arrays(), (1,) * len(self.names)
        require_spectra_memory(len(sizes), n_freqs or len(frequency_grid(self.sfreq, self.order)))
        frequencies = frequency_grid(self.sfreq, self.order, n_freqs)
        causality = var_causality(*arrays, sizes, frequencies, total=True)
        found = (
            causality.directed,
            causality.total,
            *flow_shares(whitening_filter(*arrays, frequencies), sizes),
        )
        coords: dict[str, Any] = {"source": list(self.names), "target": list(self.names)}
        coords["frequency"] = frequencies * (self.sfreq or 1)
        named = zip(("granger", "total", "pdc", "dtf"), found, strict=True)
        spectra = xr.Dataset({name: (list(coords), each) for name, each in named}, coords)
        return spectra.where(spectra["source"] != spectra["target"])

    def to_frame(self) -> pd.DataFrame:
        """One row for each lag, source and target."""
        columns = {"coefficient": self.coefficients, "standard_error": self.standard_errors}
        table = xr.Dataset({name: each for name, each in columns.items() if each is not None})
        return table.to_dataframe(self.coefficients.dims).reset_index()

    def __str__(self) -> str:
        rows = f", fitted on {self.n_rows:,} rows" if self.n_rows else ""
        stability = (
            f"{'Stable' if self.stable else 'Unstable'}: the largest root is {self.spectral_radius:.4g}."
        )
        lines = [f"VAR({self.order}) of {text.block(self.names)}{rows}", stability]
        if self.whiteness.get("df"):
            lines.append(f"Whiteness of the residuals: {text.p_equals(self.whiteness['pvalue'])}.")
        if self.r_squared is not None:
            lines.append(f"R² from {float(self.r_squared.min()):.3g} to {float(self.r_squared.max()):.3g}.")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def _stable_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.stable:
            raise DataError(
                f"The model is unstable (a root of {self.spectral_radius:.4f}), so its indices have no limit. "
                "Difference or detrend the data, or use granger(method='regression')."
            )
        if not _is_positive_definite(self.covariance.to_numpy()):
            raise DataError(
                "The innovations are linearly dependent, so some indices are infinite. Use granger."
            )
        return self.coefficients.to_numpy().mT, self.covariance.to_numpy()


def _check(weights: np.ndarray, noise: np.ndarray, names: list[str]) -> None:
    size = weights.shape[-1]
    if weights.shape[1:] != (size, size) or not weights.size or not np.isfinite(weights).all():
        raise ValueError(
            f"The coefficients have shape {weights.shape}. They must be finite, as (lag, source, target)."
        )
    if noise.shape != (size, size) or not _is_positive_definite(noise):
        raise ValueError(f"The covariance must be a symmetric, positive definite matrix of {size} by {size}.")
    if len(set(names)) != size or len(names) != size:
        raise ValueError(f"names is {names}. It must hold {size} different names.")


def _is_positive_definite(matrix: np.ndarray) -> bool:
    if not (np.isfinite(matrix).all() and (np.diag(matrix) > 0).all()):
        return False
    correlation = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    return bool(np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-12)
