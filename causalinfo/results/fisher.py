"""Information-geometric Granger causality, read out of a fitted network."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from causalinfo.results.base import Finding
from causalinfo.results.links import as_html, as_text

_SMALLEST_SHOWN = 0.01  # of the largest value between two channels


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FisherScores(Finding):
    """How strongly each target's predicted distribution responds to each source, in standard units.

    The diagonal holds each channel's own past. These are scores: `network(estimator="neural")` tests edges.
    """

    measure: str
    given: tuple[str, ...]
    readout: str
    over_lags: str
    value: xr.DataArray
    """(source, target): `by_lag`, summed or at its maximum."""
    readouts: xr.DataArray
    """(readout, lag, source, target). Lags beyond the chosen order hold 0."""
    nats: xr.DataArray
    """(source, target): IGGC on the scale of transfer entropy; NaN where inputs outnumber rows."""
    native: xr.DataArray
    """(source, target): the score that the model's authors use."""
    gain: xr.DataArray
    """(target,): a held-out row's log-likelihood in nats, over that of a constant model."""
    learned: xr.DataArray
    """(target,): whether that gain is beyond chance."""
    spread: xr.DataArray | None = None
    """(source, target): the standard deviation of `value` over an ensemble's members."""
    local: xr.DataArray | None = None
    """(row, source, target), with each row's trial and time. Its mean over rows is `by_lag` summed over lags."""
    flow: xr.DataArray | None = None
    """(row, lag, source, target): the derivative of the target's log-likelihood by that input, with its sign."""
    fisher_matrix: xr.DataArray | None = None
    """(target, source, lag, other_source, other_lag): the mean Fisher information. Its diagonal is IGGC."""

    @property
    def by_lag(self) -> xr.DataArray:
        """(lag, source, target)."""
        return self.readouts.sel(readout=self.readout, drop=True)

    def to_frame(self) -> pd.DataFrame:
        """One row for each source and target, with the lag at which the value peaks."""
        peak = self.by_lag.idxmax("lag").where(self.value > 0).astype(float)
        columns = {
            "value": self.value,
            "spread": self.spread,
            "nats": self.nats,
            "native": self.native,
            "lag": peak,
        }
        frame = xr.Dataset({name: each for name, each in columns.items() if each is not None})
        return frame.to_dataframe(["source", "target"]).reset_index().astype({"lag": "Int64"})

    def headline(self) -> str:
        if not self.learned.any():
            return "IGGC: the model learned nothing, so there are no scores"
        name = "IGGC" if self.readout == "fisher" else f"The {self.readout} read-out"
        return f"{name}, {'summed over lags' if self.over_lags == 'sum' else 'at its largest lag'}; scores, not tests"

    def summary(self) -> pd.DataFrame:
        """The links between two channels that are not negligible, largest first."""
        frame = self.to_frame().query("source != target").drop(columns="native")
        frame = frame[frame["value"] > _SMALLEST_SHOWN * frame["value"].max()]
        return frame.sort_values("value", ascending=False, kind="stable")

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.headline(), as_text(self.summary()), self.footer()]))

    def _repr_html_(self) -> str:
        return as_html(self.headline(), self.summary(), self.footer())
