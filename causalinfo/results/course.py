"""Measures through time."""

from dataclasses import dataclass

import xarray as xr

from causalinfo.results.links import Links
from causalinfo.results.pair import Measurement


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TimeCourse(Links):
    """Values in nats with dims (source, target, time), or (time,) for one link. A time is a window's centre."""

    window: float
    """In seconds, or in samples if the data has no sampling rate."""

    def method(self) -> str:
        return f"{super().method()}, windows of {self.window:g}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Accumulation(Measurement):
    """A measure summed over a finite horizon."""

    by_time: xr.DataArray
    """The terms of the sum."""

    def method(self) -> str:
        return f"{super().method()}, summed over {len(self.by_time)} steps"
