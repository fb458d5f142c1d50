"""The nonparametric route: a multitaper estimate of the spectral matrix, which is then factorised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Self

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.lags import require_positive_integer
from causalinfo.core.query import present
from causalinfo.data.errors import DataError
from causalinfo.estimators.linear.routes import Panel, Route, widest
from causalinfo.estimators.linear.spectra import Causality
from causalinfo.estimators.linear.wilson import factor_causality, factorize
from causalinfo.inference.jackknife import split_into_groups

_SHORTEST_SEGMENT = 32  # below this, tapering alone would hide a fifth of a link at lag 1
_SHORTEST_FFT = 128  # the factors are longer than the segments, and would wrap round
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True, kw_only=True)
class Multitaper:
    """Settings for `spectral_granger(method=...)`.

    Spectra are smoothed over ± `time_halfbandwidth` × sfreq / `segment` Hz, with 2 × `time_halfbandwidth` − 1
    tapers. It is 3 by default, or 2 for segments under 256 samples. `segment` is in samples: by default a
    trial, and for a long recording about four times the square root of its length.
    """

    time_halfbandwidth: float | None = None
    segment: int | None = None

    def __post_init__(self) -> None:
        width = self.time_halfbandwidth
        if width is not None and not (isinstance(width, Real) and 1 <= width < np.inf):
            raise ValueError(f"time_halfbandwidth is {width!r}. It must be a number of 1 or more.")
        if self.segment is not None:
            require_positive_integer("segment", self.segment)


def _default_segment(runs: np.ndarray) -> int:
    typical = int(np.quantile(runs, 0.25, weights=runs, method="inverted_cdf"))
    balanced = 2 ** round(np.log2(4 * np.sqrt(runs.sum())))  # between resolution and variance
    return typical if typical < 2 * balanced else balanced


class Tapering:
    """A recording cut into segments. Each segment under each taper is one estimate of the spectrum."""

    def __init__(self, design: Design, settings: Multitaper) -> None:
        from scipy.signal.windows import dpss

        length = settings.segment or _default_segment(np.diff(design.segments))
        width = settings.time_halfbandwidth or (3 if length >= 256 else 2)
        self.settings = Multitaper(time_halfbandwidth=width, segment=length)
        _require_long_enough(design, length, width)
        self.design, self.n_fft = design, max(length + length % 2, _SHORTEST_FFT)
        self.tapers = dpss(length, width, int(2 * width) - 1)
        self.starts = _segment_starts(design.segments, length)
        self.n_estimates = len(self.starts) * len(self.tapers)

    @property
    def n_rows(self) -> int:
        """How many samples some segment covers."""
        length = self.tapers.shape[1]
        return int(np.minimum(np.diff(self.starts), length).sum() + length)

    @cached_property
    def groups(self) -> np.ndarray:
        """(estimate,): the jackknife's groups. Estimates are numbered segment by segment."""
        segment, taper = np.divmod(np.arange(self.n_estimates), len(self.tapers))
        rows = self.starts[segment]
        start = self.design.time[rows] if self.design.evoked_removed else rows
        return split_into_groups(self.design.trial[rows], start * len(self.tapers) + taper)

    def products(self, estimates: np.ndarray) -> np.ndarray:
        """(frequency, channel, channel): the sum of these estimates."""
        n_channels, n_frequencies = self.design.series.n_channels, self.n_fft // 2 + 1
        total = np.zeros((n_frequencies, n_channels, n_channels), complex)
        step = max(_CELLS_AT_ONCE // (n_channels * self.n_fft), n_channels)
        for first in range(0, len(estimates), step):
            transforms = self._transforms(estimates[first : first + step])
            total += transforms @ transforms.conj().mT
        return total

    def _transforms(self, estimates: np.ndarray) -> np.ndarray:
        """(frequency, channel, estimate)."""
        segment, taper = np.divmod(estimates, len(self.tapers))
        segments, segment = np.unique(segment, return_inverse=True)
        rows = self.starts[segments, None] + np.arange(self.tapers.shape[1])
        values = self.design.columns(present(range(self.design.series.n_channels)), rows.ravel())
        values = values.T.reshape(-1, *rows.shape)
        values -= values.mean(axis=-1, keepdims=True)
        transforms = np.fft.rfft(values[:, segment] * self.tapers[taper], self.n_fft)
        return np.ascontiguousarray(np.moveaxis(transforms, -1, 0))


def _require_long_enough(design: Design, length: int, width: float) -> None:
    longest, needed = np.diff(design.segments).max(), max(_SHORTEST_SEGMENT, int(4 * width))
    if not needed <= length <= longest:
        raise DataError(
            f"These multitaper spectra need segments of at least {needed} samples with no gap. They would have "
            f"{length}, and the longest stretch of the data has {longest}. Change them, or use method='var'."
        )


def _segment_starts(edges: np.ndarray, length: int) -> np.ndarray:
    """Segments cover each run that is long enough, overlapping a little rather than leaving much out."""
    return np.concatenate(
        [
            np.linspace(first, stop - length, int(np.ceil((stop - first) / length - 0.1)), dtype=int)
            for first, stop in pairwise(edges)
            if stop - first >= length
        ]
    )


@dataclass(frozen=True)
class MultitaperRoute(Route):
    tapering: Tapering
    spectrum: np.ndarray  # (frequency, channel, channel), up to a factor
    frequencies: np.ndarray
    backwards: bool = False

    @classmethod
    def of(cls, tapering: Tapering, panels: Sequence[Panel]) -> Self:
        width = widest(panels)
        if tapering.n_estimates < (needed := 2 * width + 2):
            raise DataError(
                f"Too few rows: the spectral matrix of {width} channels needs {needed} tapered segments, and "
                f"there are {tapering.n_estimates}. Use a larger time_halfbandwidth, shorter segments, "
                "conditional=False or method='var'."
            )
        spectrum = tapering.products(np.arange(tapering.n_estimates))
        return cls(tapering, spectrum, np.fft.rfftfreq(tapering.n_fft))

    def _spectra(self, panel: Panel) -> np.ndarray:
        spectra = np.moveaxis(self.spectrum[:, panel.channels[:, :, None], panel.channels[:, None, :]], 0, 1)
        return spectra.conj() if self.backwards else spectra

    def causality(self, panel: Panel) -> Causality:
        spectra = self._spectra(panel)
        return factor_causality(spectra, factorize(spectra), panel.sizes, total=False)

    def description(self, panel: Panel) -> tuple[Causality, np.ndarray]:
        factor = factorize(spectra := self._spectra(panel))
        return factor_causality(spectra, factor, panel.sizes, total=True), factor.whitening_filter()

    def reversed(self) -> Self:
        return replace(self, backwards=not self.backwards)

    @property
    def n_groups(self) -> int:
        return int(self.tapering.groups.max()) + 1

    def replicates(self) -> Iterator[Self]:
        for group in range(self.n_groups):
            left_out = self.tapering.products(np.flatnonzero(self.tapering.groups == group))
            yield replace(self, spectrum=self.spectrum - left_out)
