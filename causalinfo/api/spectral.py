"""Granger causality by frequency."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import xarray as xr

from causalinfo.api.graphs import Grapher
from causalinfo.api.records import record
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.lags import LagsLike, require_positive_integer
from causalinfo.core.measures import TRANSFER_ENTROPY
from causalinfo.core.query import present
from causalinfo.core.signals import Evoked, within_gaps
from causalinfo.data.errors import DataError
from causalinfo.data.series import Channels, TimeSeries, as_series
from causalinfo.estimators.linear.gaussian import Gaussian, symbols_among
from causalinfo.estimators.linear.localization import frequency_pvalues
from causalinfo.estimators.linear.multitaper import Multitaper, MultitaperRoute, Tapering
from causalinfo.estimators.linear.routes import (
    Panel,
    Route,
    VarRoute,
    frequency_grid,
    make_panels,
    require_spectra_memory,
)
from causalinfo.execution.run import Rng, reproducible
from causalinfo.execution.workers import Workers
from causalinfo.inference.answers import TestLike
from causalinfo.inference.corrections import adjust, checked_correction
from causalinfo.inference.jackknife import Spread, interval_of_square
from causalinfo.results.graph import Network
from causalinfo.results.spectrum import Spectrum, frequencies_within
from causalinfo.study.mixing import reversal_score
from causalinfo.study.nodes import Nodes, NodesLike, open_nodes
from causalinfo.study.plans import full_plan, pairwise_plan
from causalinfo.study.study import Request, Study

Method = Literal["var", "multitaper"] | Multitaper

_CORRECTIONS = ("holm", "bonferroni", "fdr", "none")
_MAYBE_EXACT = 7  # rounding can leave an exact prediction with a value not much above this


@reproducible
def spectral_granger(
    data: Any,
    *,
    sfreq: float | None = None,
    channels: NodesLike = None,
    given: Channels | None = None,
    conditional: bool = True,
    method: Method = "var",
    lags: LagsLike = "auto",
    fmin: float | None = None,
    fmax: float | None = None,
    n_freqs: int | None = None,
    test: TestLike = "auto",
    alpha: float = 0.05,
    correction: str | None = "holm",
    confidence_level: float | None = None,
    time_reversed: bool = False,
    evoked: Evoked = "remove",
    background: BackgroundLike = "auto",
    rng: Rng = None,
    n_jobs: int | None = None,
    device: str = "auto",
    progress: bool | None = None,
) -> Spectrum:
    """Geweke's Granger causality at each frequency, for every pair of nodes, with PDC and DTF.

    Parameters
    ----------
    sfreq
        Samples per second, if the data does not say. Without it, frequencies are in cycles per sample.
    channels, given, conditional
        As in `network`: the nodes, nuisance channels, and whether each link is given the other nodes.
    method
        "var" fits an autoregression. "multitaper" or `Multitaper(...)` fits no model, and uses `lags` for
        the test alone.
    fmin, fmax
        The band to return. All is computed on the whole band, so they change no value and no p-value.
    n_freqs
        For "var", the number of frequencies from 0 to the Nyquist frequency.
    test
        The Gaussian estimator's test that a link must pass before any frequency counts; None for no test.
    alpha, correction
        The level, and the correction across links: "holm", "bonferroni", "fdr" or None. Across the
        frequencies of a link, the family-wise error is always controlled.
    confidence_level
        Such as 0.95, to get confidence bands as `low` and `high`.
    time_reversed
        Whether to add time-reversed scores and their test, the guard against sensor mixing.

    The other options are those of `transfer_entropy`.
    """
    correction, tapers = checked_correction(correction, alpha, _CORRECTIONS), _checked_method(method, n_freqs)
    if confidence_level is not None and not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level is {confidence_level}. It must lie between 0 and 1, or be None.")
    series, nodes = open_nodes(_with_rate(as_series(data), sfreq), channels, given)
    _refuse_lone_spikes(series.take(nodes.channels))
    if not tapers:
        require_spectra_memory(series.n_channels, n_freqs or len(frequency_grid(series.sfreq, 1)))
    if tapers and test is None and lags == "auto":  # only the check for mixing will use them
        lags = within_gaps(series, int(np.clip(series.lengths.max() // 4, 1, 10)))
    with Workers(rng, n_jobs, device, progress) as workers:
        study = Study.of(
            series, nodes.roles, [Gaussian()], workers.run, Request(lags, evoked, background, test)
        )
        spectra = _Spectra(study, nodes, workers, conditional, tapers, n_freqs)
        frequencies_within(spectra.frequencies, fmin, fmax)
        arrays, links = spectra.findings(test, correction, confidence_level, time_reversed=time_reversed)
    fields = spectra.fields(links)
    fields.update(alpha=alpha, correction=correction, confidence_level=confidence_level)
    return Spectrum(**spectra.labelled(arrays), **fields).crop(fmin, fmax)


def _checked_method(method: Method, n_freqs: int | None) -> Multitaper | None:
    if not isinstance(method, Multitaper) and method not in ("var", "multitaper"):
        raise ValueError(f"method is {method!r}. It must be 'var', 'multitaper' or Multitaper(...).")
    if n_freqs is not None and method != "var":
        raise ValueError("n_freqs is for method='var'. Multitaper(segment=...) sets the multitaper's grid.")
    if n_freqs is not None and require_positive_integer("n_freqs", n_freqs) < 2:
        raise ValueError("n_freqs is 1. It must be at least 2, for 0 and the Nyquist frequency.")
    return method if isinstance(method, Multitaper) else Multitaper() if method == "multitaper" else None


def _refuse_lone_spikes(series: TimeSeries) -> None:
    """Tests and bands leave out a part of the rows at a time, and such a channel is constant in one of the rests."""
    for name, values in zip(series.names, series.values.T, strict=True):
        if 1 in (
            np.count_nonzero(values > np.fmin.reduce(values)),
            np.count_nonzero(values < np.fmax.reduce(values)),
        ):
            raise DataError(
                f"Channel {name!r} is constant but for one sample, so it has no spectrum to fit. Leave it out."
            )


def _with_rate(series: TimeSeries, sfreq: float | None) -> TimeSeries:
    if sfreq is None:
        return series
    if not 0 < sfreq < np.inf:
        raise ValueError(f"sfreq is {sfreq}. It must be a positive number of samples per second.")
    if series.sfreq is not None and not np.isclose(sfreq, series.sfreq, rtol=1e-3):
        raise DataError(
            f"sfreq is {sfreq:g}, but the data says {series.sfreq:g} Hz. Leave sfreq out, or overrule the "
            "data with TimeSeries(data, sfreq=...)."
        )
    return series.replace(sfreq=float(sfreq))


@dataclass(frozen=True)
class _Spectra:
    """One call's data and choices. Each method gives a part of the result, as plain arrays."""

    study: Study
    nodes: Nodes
    workers: Workers
    conditional: bool
    tapers: Multitaper | None
    n_freqs: int | None

    def __post_init__(self) -> None:
        if reason := symbols_among(self.study.design, present(self.nodes.channels + self.nodes.given)):
            raise DataError(reason)

    @cached_property
    def panels(self) -> list[Panel]:
        return make_panels(self.nodes.blocks, self.nodes.given, conditional=self.conditional)

    @cached_property
    def route(self) -> Route:
        design, order = self.study.design, self.study.order.order
        if self.tapers:
            tapering = Tapering(design.at_depth(0), self.tapers)
            require_spectra_memory(design.series.n_channels, tapering.n_fft // 2)
            return MultitaperRoute.of(tapering, self.panels)
        frequencies = frequency_grid(design.series.sfreq, order, self.n_freqs)
        require_spectra_memory(design.series.n_channels, max(len(frequencies), order**2 // 4))
        return VarRoute.of(design, order, frequencies, self.panels)

    @property
    def frequencies(self) -> np.ndarray:
        """Rounded, so that whole numbers of Hz can be looked up."""
        sfreq = self.study.design.series.sfreq or 1
        return np.round(self.route.frequencies * sfreq, 12 - int(np.log10(sfreq)))

    def findings(
        self, test: TestLike, correction: str, level: float | None, *, time_reversed: bool
    ) -> tuple[dict[str, np.ndarray], Network | None]:
        """The result's arrays, and the time-domain network if one was needed."""
        arrays = self.route.measures(self.panels, self.workers.run)
        links = self.links(test) if test is not None or self._may_be_exact(arrays["value"]) else None
        if links and test is not None:
            arrays["pvalue"] = self.pvalues(links)
            arrays["adjusted_pvalue"] = _across_links(arrays["pvalue"], correction)
        if level is not None:
            arrays["low"], arrays["high"] = self.bands(arrays["value"], level)
        if time_reversed:
            arrays |= self.time_reversal(arrays.get("pvalue"))
        if links:
            exact = np.isinf(links.value.to_numpy())
            arrays["value"][exact] = arrays["total"][exact | exact.T] = np.inf
        return arrays, links

    def _may_be_exact(self, value: np.ndarray) -> bool:
        """A VAR without noise has no spectrum, so its values may be anything."""
        route = self.route
        noises = (route.models(panel)[1] for panel in self.panels) if isinstance(route, VarRoute) else ()
        return np.nanmax(value) > _MAYBE_EXACT or any(
            np.linalg.diagonal(each).min() < 1e-12 for each in noises
        )

    def links(self, test: TestLike) -> Network:
        """The same links in the time domain."""
        study, make_plan = self.study, full_plan if self.conditional else pairwise_plan
        plan = make_plan(self.nodes, study.lagging, TRANSFER_ENTROPY, "past", study.design.series.kinds)
        grapher = Grapher(study, self.nodes, self.workers, test, alpha=0.05, correction="none")
        return grapher.network(plan, dict.fromkeys(range(len(self.nodes.names)), Gaussian()))

    def pvalues(self, links: Network) -> np.ndarray:
        """A frequency counts only where its link passes too, so spectra keep all that test's robustness."""
        route, design = self.route, self.study.design
        if not isinstance(route, VarRoute):
            route = VarRoute.of(design, design.depth, route.frequencies, self.panels)
        by_frequency = frequency_pvalues(route, self.panels, self.nodes.blocks, self.workers.run)
        by_frequency[np.isinf(links.value.to_numpy())] = 0
        return np.maximum(by_frequency, links.pvalue.to_numpy()[..., None])

    def bands(self, value: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        run = self.workers.run
        refits = run.track(self.route.replicates(), self.route.n_groups, "confidence bands")
        spread = Spread.of(np.sqrt(value), (np.sqrt(refit.directed(self.panels, run)) for refit in refits))
        return interval_of_square(np.sqrt(value), spread, level)

    def time_reversal(self, forwards: np.ndarray | None) -> dict[str, np.ndarray]:
        """A score counts only where the frequency passes its own test, whose p-values are `forwards`."""
        run = self.workers.run

        def score(route: Route) -> np.ndarray:
            return reversal_score(*(each.directed(self.panels, run) for each in (route, route.reversed())))

        scores = score(self.route)
        if forwards is None:
            return {"time_reversed": scores}
        refits = run.track(self.route.replicates(), self.route.n_groups, "time reversal")
        pvalues = Spread.of(scores, map(score, refits)).family_pvalue_above_zero(scores)
        return {"time_reversed": scores, "time_reversed_pvalue": np.maximum(pvalues, forwards)}

    def fields(self, links: Network | None) -> dict[str, Any]:
        design = self.study.design
        fields = record(self.study, Gaussian()) | {"estimator": "var", "settings": "var"}
        if links:
            fields |= {"test": links.test, "notes": links.notes}
        if isinstance(self.route, MultitaperRoute):
            tapering = self.route.tapering
            fields |= {"estimator": "multitaper", "settings": repr(tapering.settings)}
            fields |= {} if links else {"lags": 0, "source_lags": (), "target_lags": ()}
            fields |= {"n_rows": tapering.n_rows, "n_missing": len(design.series.values) - tapering.n_rows}
        given = design.names(present(self.nodes.given))
        return fields | {"conditional": self.conditional, "given": given, "sfreq": design.series.sfreq}

    def labelled(self, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        names = list(self.nodes.names)
        coords = {"source": names, "target": names, "frequency": self.frequencies}
        template = xr.DataArray(arrays["value"], coords, list(coords))
        return {name: template.copy(deep=False, data=each) for name, each in arrays.items()}


def _across_links(pvalues: np.ndarray, correction: str) -> np.ndarray:
    """Each link is corrected by its smallest p-value, and its other frequencies by the same factor."""
    pvalues = np.maximum(pvalues, np.finfo(float).tiny)
    smallest = pvalues.min(axis=-1, keepdims=True)
    return np.minimum(pvalues / smallest * adjust(smallest, correction), 1)
