"""What a contrast measures again and again, each time on other trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Estimator
from causalinfo.core.query import Query
from causalinfo.core.windows import Window
from causalinfo.estimators.linear.localization import frequency_pvalues
from causalinfo.estimators.linear.routes import Panel, VarRoute
from causalinfo.execution.run import Run
from causalinfo.inference.answers import answer
from causalinfo.study.nodes import Nodes
from causalinfo.study.plans import Link

_POINTS_IN_A_BAND = 32


class Probe(ABC):
    """Values and p-values have the axes (link, ...), with time and then frequency behind."""

    @abstractmethod
    def values(self, design: Design, run: Run) -> np.ndarray: ...

    @abstractmethod
    def pvalues(self, design: Design, run: Run) -> np.ndarray:
        """By the default test."""

    def link_pvalues(self, design: Design, run: Run) -> np.ndarray:
        """(link,): whether the link exists at all, at any time or frequency."""
        return self.pvalues(design, run)

    def comparable_values(self, design: Design, run: Run) -> np.ndarray:
        """Values whose bias does not depend on the rest of the system, as a mean over subjects needs."""
        return self.values(design, run)


@dataclass(frozen=True)
class MeasureProbe(Probe):
    batches: Sequence[tuple[Estimator, Sequence[Query]]]

    @classmethod
    def of(cls, groups: Sequence[tuple[Estimator, Sequence[Link]]]) -> "MeasureProbe":
        return cls([(estimator, [link.query for link in links]) for estimator, links in groups])

    def values(self, design: Design, run: Run) -> np.ndarray:
        batches = (estimator.prepare(design, run).estimate(queries) for estimator, queries in self.batches)
        return np.array([each.value for batch in batches for each in batch])

    def pvalues(self, design: Design, run: Run) -> np.ndarray:
        batches = (
            answer(estimator.prepare(design, run), queries, "auto") for estimator, queries in self.batches
        )
        return np.array([each.outcome.pvalue for batch in batches for each in batch if each.outcome])


@dataclass(frozen=True)
class SpectralProbe(Probe):
    """Geweke's spectral index at some frequencies, in cycles per sample, or its mean over them."""

    time_domain: MeasureProbe
    nodes: Nodes
    panels: Sequence[Panel]
    cells: tuple[np.ndarray, np.ndarray]  # each link's source and target
    frequencies: np.ndarray
    averaged: bool

    def _route(self, design: Design) -> VarRoute:
        return VarRoute.of(design, design.depth, self.frequencies, self.panels)

    def values(self, design: Design, run: Run) -> np.ndarray:
        spectra = self._route(design).directed(self.panels, run)[self.cells]
        return spectra.mean(axis=-1) if self.averaged else spectra

    def link_pvalues(self, design: Design, run: Run) -> np.ndarray:
        return self.time_domain.pvalues(design, run)

    def comparable_values(self, design: Design, run: Run) -> np.ndarray:
        """A spectrum's bias depends on the other links. It doubles on half the rows, which cancels it."""
        middle = design.n_rows // 2
        halves = [self.values(design.subset(half), run) for half in (slice(middle), slice(middle, None))]
        return 2 * self.values(design, run) - np.mean(halves, axis=0)

    def pvalues(self, design: Design, run: Run) -> np.ndarray:
        route = self._route(design)
        by_frequency = frequency_pvalues(route, self.panels, self.nodes.blocks, run)[self.cells]
        pvalues = np.maximum(by_frequency, self.time_domain.pvalues(design, run)[:, None])
        return pvalues.min(axis=-1) if self.averaged else pvalues  # they are corrected for all frequencies


@dataclass(frozen=True)
class WindowedProbe(Probe):
    inner: Probe
    windows: Sequence[Window]

    def values(self, design: Design, run: Run) -> np.ndarray:
        return self._through_time(self.inner.values, design, run)

    def pvalues(self, design: Design, run: Run) -> np.ndarray:
        return self._through_time(self.inner.pvalues, design, run)

    def comparable_values(self, design: Design, run: Run) -> np.ndarray:
        return self._through_time(self.inner.comparable_values, design, run)

    def link_pvalues(self, design: Design, run: Run) -> np.ndarray:
        """A weak link shows best in the whole trial, and a brief one in its window."""
        briefly = len(self.windows) * self._through_time(self.inner.link_pvalues, design, run).min(axis=1)
        return np.minimum(2 * np.minimum(briefly, self.inner.link_pvalues(design, run)), 1)

    def _through_time(
        self, read: Callable[[Design, Run], np.ndarray], design: Design, run: Run
    ) -> np.ndarray:
        return np.stack([read(window.cut(design), run) for window in self.windows], axis=1)


def checked_frequencies(
    band: tuple[float, float] | None, frequencies: Sequence[float] | None, sfreq: float | None
) -> np.ndarray:
    """The frequencies asked for, or the midpoints of equal steps across the band, in the data's units."""
    if band is not None and frequencies is not None:
        raise ValueError("Give `band` for one average, or `frequencies` for a spectrum, but not both.")
    asked, nyquist = np.asarray(frequencies if band is None else band, dtype=float), (sfreq or 1) / 2
    shaped = asked.ndim == 1 and (len(asked) > 0 if band is None else len(asked) == 2)
    if not shaped or not (np.diff(asked) > 0).all() or not 0 <= asked[0] <= asked[-1] <= nyquist:
        unit = "Hz" if sfreq else "cycles per sample, as the data has no sfreq"
        raise ValueError(
            f"A band (low, high) or frequencies must rise from 0 to at most {nyquist:g} {unit}; got {asked}."
        )
    return asked if band is None else np.linspace(asked[0], asked[1], 2 * _POINTS_IN_A_BAND + 1)[1::2]
