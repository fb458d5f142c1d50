"""The result of a scan over delays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import xarray as xr

from causalinfo.results.pair import Measurement

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DelayScan(Measurement):
    """The transfer entropy at the best `delay`, in samples. `pvalue` is corrected for all the delays tried."""

    delay: int
    by_lag: xr.DataArray
    """The transfer entropy at each delay."""
    pvalue_by_lag: xr.DataArray
    """The corrected p-value of each delay; NaN without a test."""

    def to_frame(self) -> "pd.DataFrame":
        """One row for each delay."""
        table = xr.Dataset({"value": self.by_lag, "pvalue": self.pvalue_by_lag})
        return table.rename(lag="delay").to_dataframe().reset_index()

    def sentence(self) -> str:
        return f"{super().sentence()}, at delay {self.delay}"

    def _lags_text(self) -> str:
        delays = self.by_lag["lag"].values
        return f"best of {len(delays)} delays from {delays[0]} to {delays[-1]}, target order {self.lags}"
