"""One labelled array of a result, with all that is needed to draw it."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from causalinfo.plot.style import link_name, measure_name
from causalinfo.results.difference import Contrast
from causalinfo.results.fisher import FisherScores
from causalinfo.results.spectrum import Spectrum

_LINK = ("source", "target")
_NAMES = {"pdc": "Partial directed coherence", "dtf": "Directed transfer function"}


class Quantity(NamedTuple):
    """`arrays` holds `value`, and `significant`, `low` and `high` where the result has them."""

    arrays: xr.Dataset
    label: str
    signed: bool
    directed: bool
    axis_labels: dict[str, str]

    @classmethod
    def of(cls, result: Any, name: str, source: Any = None, target: Any = None) -> Self:
        """The array `name` of the result, for these sources and targets or for all."""
        if not isinstance(value := getattr(result, name, None), xr.DataArray):
            arrays = [name for name, each in result.contents().items() if isinstance(each, xr.DataArray)]
            raise ValueError(f"This result has no array {name!r}. It has {arrays}.")
        tested = name == "value" and getattr(result, "test", None)
        extras = ["significant"] * bool(tested) + ["low", "high"] * (name == "value")
        found = {each: getattr(result, each, None) for each in extras}
        dataset = xr.Dataset(
            {"value": value} | {k: v for k, v in found.items() if isinstance(v, xr.DataArray)}
        )
        signed = name in ("net", "time_reversed") or (
            isinstance(result, Contrast) and name not in ("first", "second")
        )
        directed = getattr(result, "measure", None) != "instantaneous_exchange"
        return cls(
            _picked(dataset, source, target), _label(result, name), signed, directed, _axis_labels(result)
        )

    @property
    def along(self) -> list[str]:
        """The dims besides source and target."""
        return [str(dim) for dim in self.arrays["value"].dims if dim not in _LINK]

    def axis_label(self, dim: str) -> str:
        return self.axis_labels.get(dim, dim.capitalize())

    def by_link(self) -> xr.Dataset:
        """The links along one dim, `link`, under their names: the significant ones first, then the strongest."""
        arrays = self.arrays.expand_dims([dim for dim in _LINK if dim not in self.arrays.dims])
        pairs = np.indices([arrays.sizes[dim] for dim in _LINK]).reshape(2, -1)
        arrays = arrays.isel(
            source=xr.DataArray(pairs[0], dims="link"), target=xr.DataArray(pairs[1], dims="link")
        )
        names = pd.DataFrame(
            {dim: arrays[dim].values if dim in arrays.coords else "" for dim in _LINK}, range(pairs.shape[1])
        )
        peak = abs(arrays["value"]).max(self.along).values
        found = (
            arrays["significant"].any(self.along).values if "significant" in arrays else np.zeros(len(peak))
        )
        kept = ~np.isnan(peak) & ((names["source"] != names["target"]).to_numpy() | (len(names) == 1))
        order = np.lexsort((-peak, ~found.astype(bool)))
        order = order[kept[order]]
        labels = [link_name(pair, self.directed) if any(pair) else "" for pair in names.to_numpy()[order]]
        return arrays.isel(link=order).assign_coords(link=labels).transpose("link", ...)

    def as_matrix(self) -> xr.Dataset:
        """(source, target): the mean over the other dims, significant where any part of it is."""
        if not set(_LINK) <= set(self.arrays.dims):
            raise ValueError("This result holds a single link, so it makes no matrix.")
        reduced = {"value": self.arrays["value"].mean(self.along)}
        if "significant" in self.arrays:
            reduced["significant"] = self.arrays["significant"].any(self.along)
        return xr.Dataset(reduced).transpose(*_LINK)


def _picked(arrays: xr.Dataset, source: Any, target: Any) -> xr.Dataset:
    for dim, names in zip(_LINK, (source, target), strict=True):
        if names is not None:
            wanted = [str(name) for name in np.atleast_1d(names)]
            known = np.atleast_1d(arrays[dim].values).tolist()
            if unknown := [name for name in wanted if name not in known]:
                raise ValueError(f"There is no {dim} {unknown[0]!r}. The nodes are {known}.")
            arrays = arrays.sel({dim: wanted}) if dim in arrays.dims else arrays
    return arrays


def _label(result: Any, name: str) -> str:
    if name in _NAMES:
        return _NAMES[name]
    if isinstance(result, FisherScores):
        label = "IGGC" if result.readout == "fisher" else f"The {result.readout} read-out"
    elif isinstance(result, Spectrum) or "granger" in result.measure:
        label = "Granger causality"
    else:
        label = f"{measure_name(result.measure)} (nats)"
    if isinstance(result, Contrast) and name in ("value", "difference"):
        return f"{label}, difference" if result.second is not None else label
    return label if name in ("value", "by_lag", "by_time") else f"{label}, {name.replace('_', ' ')}"


def _axis_labels(result: Any) -> dict[str, str]:
    labels = {"lag": "Lag (samples)"}
    if isinstance(result, Spectrum):
        labels["frequency"] = f"Frequency ({'Hz' if result.sfreq else 'cycles per sample'})"
    return labels
