"""A contrast between conditions or groups."""

from dataclasses import dataclass

import xarray as xr

from causalinfo.results.links import Links


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Contrast(Links):
    """`difference`, also called `value`, is `first` − `second`; for one group alone it is the group's mean.

    The dims are source and target, unless one link was asked for, then time and frequency where they were.
    """

    first: xr.DataArray
    second: xr.DataArray | None
    band: tuple[float, float] | None
    unit: str
    """What was permuted: "trial" or "subject"."""
    counts: tuple[int, ...]
    paired: bool
    n_resamples: int

    @property
    def difference(self) -> xr.DataArray:
        return self.value

    def _columns(self) -> dict[str, xr.DataArray]:
        return (
            {} if self.second is None else {"first": self.first, "second": self.second}
        ) | super()._columns()

    def headline(self) -> str:
        compared = " against ".join(map(str, self.counts)) + f" {'paired ' * self.paired}{self.unit}s"
        band = f", mean from {self.band[0]:g} to {self.band[1]:g}" if self.band else ""
        return f"{super().headline()}, {compared}{band}"
