"""Granger causality by frequency."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from causalinfo.results import text
from causalinfo.results.base import Finding

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_LINKS_PRINTED = 12


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Spectrum(Finding):
    """Geweke's spectral measures. Arrays have dims (source, target, frequency), with NaN on the diagonal.

    Frequencies are in Hz, or in cycles per sample where `sfreq` is None.
    """

    value: "xr.DataArray"
    """Granger causality from source to target, in the units of Geweke's index (twice the nats)."""
    total: "xr.DataArray"
    """The pair's whole interdependence: `value` both ways, plus `instantaneous`."""
    pdc: "xr.DataArray"
    """Squared generalised partial directed coherence: the target's share of the source's direct outflow."""
    dtf: "xr.DataArray"
    """The squared directed transfer function, free of units: the source's share of the target's inflow."""
    conditional: bool
    given: tuple[str, ...]
    sfreq: float | None
    alpha: float
    correction: str
    pvalue: "xr.DataArray | None" = None
    """Corrected for all the frequencies of its own link."""
    adjusted_pvalue: "xr.DataArray | None" = None
    """Corrected for all the links as well."""
    confidence_level: float | None = None
    low: "xr.DataArray | None" = None
    high: "xr.DataArray | None" = None
    """With `low`, a confidence interval for `value` at each frequency."""
    time_reversed: "xr.DataArray | None" = None
    """`net` less the same with time reversed: about 0 for mixed sensors, positive where the source leads."""
    time_reversed_pvalue: "xr.DataArray | None" = None
    """One-sided, never below `pvalue`, and like it corrected for the frequencies of its own link alone."""

    @property
    def frequencies(self) -> np.ndarray:
        return self.value["frequency"].to_numpy()

    @property
    def significant(self) -> "xr.DataArray | None":
        return None if self.adjusted_pvalue is None else self.adjusted_pvalue <= self.alpha

    @property
    def net(self) -> "xr.DataArray":
        """Source to target, less target to source."""
        return self.value - self._backward()

    @property
    def instantaneous(self) -> "xr.DataArray":
        """What neither direction explains of `total`. It can be negative at some frequencies."""
        return self.total - self.value - self._backward()

    def _backward(self) -> np.ndarray:
        return self.value.to_numpy().swapaxes(0, 1)

    def crop(self, fmin: float | None = None, fmax: float | None = None) -> Self:
        """The frequencies from `fmin` to `fmax`, both included, with every number as it was."""
        inside = frequencies_within(self.frequencies, fmin, fmax)
        arrays = {name: array.isel(frequency=inside) for name, array in self._by_frequency().items()}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def band_average(self, fmin: float | None = None, fmax: float | None = None) -> "xr.DataArray":
        """(source, target): the mean of `value` over a band, by default all the frequencies held."""
        return _average(self.crop(fmin, fmax).value)

    def bands(self, bands: Mapping[str, tuple[float, float]]) -> "xr.Dataset":
        """The measures averaged over named bands, such as {"alpha": (8, 12)}: (source, target, band).

        A band's p-value is its smallest, which is valid however many bands are looked at.
        """
        import xarray as xr

        summaries = [self.crop(*limits)._summary() for limits in bands.values()]
        return xr.concat(summaries, "band").assign_coords(band=list(bands)).transpose(..., "band")

    def _summary(self) -> "xr.Dataset":
        import xarray as xr

        arrays = self._by_frequency() | {"instantaneous": self.instantaneous, "net": self.net}
        summary = {
            name: array.min("frequency", skipna=False) if name.endswith("pvalue") else _average(array)
            for name, array in arrays.items()
            if name not in ("low", "high")
        }
        if self.adjusted_pvalue is not None:
            summary["significant"] = summary["adjusted_pvalue"] <= self.alpha
        return xr.Dataset(summary)

    def _by_frequency(self) -> dict[str, "xr.DataArray"]:
        return {
            name: array
            for name, array in self.contents().items()
            if "frequency" in getattr(array, "dims", ())
        }

    def to_frame(self) -> "pd.DataFrame":
        """One row for each link and frequency."""
        import xarray as xr

        arrays = self._by_frequency() | {"instantaneous": self.instantaneous}
        tested = {} if self.significant is None else {"significant": self.significant}
        frame = xr.Dataset(arrays | tested).to_dataframe(self.value.dims).reset_index()
        return frame[frame["source"] != frame["target"]].reset_index(drop=True)

    def __str__(self) -> str:
        mean, peak = self.band_average().to_numpy(), self.value.to_numpy()
        shown = ~np.isnan(mean) if self.significant is None else self.significant.to_numpy().any(axis=-1)
        links = sorted(map(tuple, np.argwhere(shown)), key=lambda link: -mean[link])
        lines = [self._link_line(link, mean[link], peak[link].argmax()) for link in links[:_LINKS_PRINTED]]
        lines += [f"  and {len(links) - _LINKS_PRINTED} more"] * (len(links) > _LINKS_PRINTED)
        return "\n".join([self._heading(len(links)), *lines, self.footer()])

    def _lags_text(self) -> str:
        if self.estimator == "var":
            return super()._lags_text()
        return self.settings + (f", tested at {super()._lags_text()}" if self.test else "")

    def _heading(self, n_found: int) -> str:
        n_nodes, kind = self.value.sizes["source"], "Conditional" if self.conditional else "Pairwise"
        heading = f"{kind} spectral Granger causality of {n_nodes} nodes, {self._span(self.frequencies)}"
        heading += f", given {text.block(self.given)}" if self.given else ""
        if self.significant is None:
            return heading
        level = f"{self.alpha:g}; family-wise over frequencies, {self.correction!r} over links"
        return f"{heading}: {n_found} of {n_nodes * (n_nodes - 1)} links significant ({level})"

    def _link_line(self, link: tuple[int, ...], mean: float, peak: int) -> str:
        source, target = self.value["source"].to_numpy()[list(link)]
        height, where = self.value.to_numpy()[link][peak], self._span(self.frequencies[[peak]])
        line = f"  {source} → {target}: mean {text.number(mean)}, peak {text.number(height)} at {where}"
        for label, pvalues in (
            ("adjusted", self.adjusted_pvalue),
            ("time-reversed", self.time_reversed_pvalue),
        ):
            if pvalues is not None:
                line += f", {label} {text.p_equals(pvalues.to_numpy()[link].min())}"
        return line

    def _span(self, frequencies: np.ndarray) -> str:
        ends = " to ".join(dict.fromkeys(f"{frequency:.4g}" for frequency in frequencies[[0, -1]]))
        return f"{ends} {'Hz' if self.sfreq else 'cycles per sample'}"


def frequencies_within(frequencies: np.ndarray, fmin: float | None, fmax: float | None) -> np.ndarray:
    """The positions of the frequencies in a band. A band that reaches past them is refused."""
    first, last = frequencies[[0, -1]]
    low, high = first if fmin is None else fmin, last if fmax is None else fmax
    step = np.ptp(frequencies) / (len(frequencies) - 1) if len(frequencies) > 1 else np.inf
    rounding = 1e-9 * last
    inside = np.flatnonzero((low - rounding <= frequencies) & (frequencies <= high + rounding))
    if not inside.size or low < first - step or high > last + step:
        raise ValueError(
            f"The band from {low:g} to {high:g} must hold some of the frequencies and stay within them: they "
            f"run from {first:g} to {last:g} in steps of {step:.3g}. They are in Hz only if sfreq is given."
        )
    return inside


def _average(array: "xr.DataArray") -> "xr.DataArray":
    if not (width := np.ptp(array["frequency"].to_numpy())):
        return array.isel(frequency=0, drop=True)
    return array.integrate("frequency") / width
