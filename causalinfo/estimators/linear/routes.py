"""From a design to the spectra of a network, by a VAR or by multitaper estimates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from causalinfo.core.design import Design
from causalinfo.estimators.linear.spectra import Causality, flow_shares, var_causality, whitening_filter
from causalinfo.execution.memory import require_memory
from causalinfo.execution.run import Run
from causalinfo.inference.jackknife import row_groups
from causalinfo.numerics.gram import Gram, by_lag

Blocks = Sequence[Sequence[int]]

_CHANNELS_IN_A_PANEL = 256  # enough to hide Python's overhead, and few enough to stay in the cache


class Panel(NamedTuple):
    """Models of one shape, which are computed together."""

    nodes: np.ndarray  # (model, node)
    channels: np.ndarray  # (model, channel): node after node, and then the nuisance channels
    sizes: tuple[int, ...]


def make_panels(blocks: Blocks, given: Sequence[int] = (), *, conditional: bool) -> list[Panel]:
    """One model of all the nodes, or one of each pair."""
    by_shape: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for nodes in combinations(range(len(blocks)), len(blocks) if conditional else 2):
        by_shape.setdefault(tuple(len(blocks[node]) for node in nodes), []).append(nodes)
    panels = []
    for sizes, models in by_shape.items():
        channels = np.array([[*chain(*(blocks[node] for node in nodes)), *given] for nodes in models])
        step = max(_CHANNELS_IN_A_PANEL // channels.shape[1], 1)
        panels += [
            Panel(np.array(models[i : i + step]), channels[i : i + step], sizes)
            for i in range(0, len(models), step)
        ]
    return panels


def widest(panels: Sequence[Panel]) -> int:
    """The number of channels in the largest model."""
    return max(panel.channels.shape[1] for panel in panels)


def assemble(panels: Sequence[Panel], parts: Sequence[np.ndarray]) -> np.ndarray:
    """From each panel's (model, source, target, ...) to one (source, target, ...), NaN on the diagonal."""
    nodes = np.arange(max(panel.nodes.max() for panel in panels) + 1)
    whole = np.empty((len(nodes), len(nodes), *parts[0].shape[3:]))
    for panel, part in zip(panels, parts, strict=True):
        whole[panel.nodes[:, :, None], panel.nodes[:, None, :]] = part
    whole[nodes, nodes] = np.nan
    return whole


class Route(ABC):
    """Second moments of a recording, from which the spectra of any of its channels follow."""

    frequencies: np.ndarray
    """In cycles per sample."""

    @abstractmethod
    def causality(self, panel: Panel) -> Causality:
        """Without the total."""

    @abstractmethod
    def description(self, panel: Panel) -> tuple[Causality, np.ndarray]:
        """With the total, and with the models' whitening filters."""

    @abstractmethod
    def reversed(self) -> Self:
        """The same recording played backwards."""

    @abstractmethod
    def replicates(self) -> Iterator[Self]:
        """The same recording less each of its `n_groups` groups in turn."""

    @property
    @abstractmethod
    def n_groups(self) -> int: ...

    def directed(self, panels: Sequence[Panel], run: Run) -> np.ndarray:
        """(source, target, frequency)."""
        return assemble(panels, [found.directed for found in run.map(self.causality, panels)])

    def measures(self, panels: Sequence[Panel], run: Run) -> dict[str, np.ndarray]:
        def measure(panel: Panel) -> tuple[np.ndarray | None, ...]:
            causality, whitening = self.description(panel)
            return *causality, *flow_shares(whitening, panel.sizes)

        found = zip(*run.map(measure, panels, "spectra"), strict=True)
        names = "value", "total", "pdc", "dtf"
        return {name: assemble(panels, parts) for name, parts in zip(names, found, strict=True)}


@dataclass(frozen=True)
class VarRoute(Route):
    design: Design
    gram: Gram
    lags: tuple[int, ...]
    """The columns that play lags 1, 2 and so on, and then the present."""
    frequencies: np.ndarray
    rows_needed: int

    @classmethod
    def of(cls, design: Design, order: int, frequencies: np.ndarray, panels: Sequence[Panel]) -> Self:
        width = widest(panels)
        needed = int(np.ceil(width * (order + 1) + design.n_means))
        design.require_rows(needed, f"a VAR of {width} channels and order {order}")
        gram = Gram(design, by_lag(range(design.series.n_channels), range(order + 1)))
        return cls(design, gram, (*range(1, order + 1), 0), frequencies, needed)

    def models(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """`coefs` (model, lag, target, source) and `cov` (model, channel, channel)."""
        n_models, n_channels = panel.channels.shape
        index = np.array(self.lags)[:, None] * self.design.series.n_channels + panel.channels[:, None, :]
        roots = self.gram.roots(index.reshape(n_models, -1))
        weights = _back_substitute(roots, n_channels)
        noise = roots[:, -n_channels:, -n_channels:]
        return weights.reshape(n_models, -1, n_channels, n_channels).mT, noise.mT @ noise / self.design.n_rows

    def causality(self, panel: Panel) -> Causality:
        return var_causality(*self.models(panel), panel.sizes, self.frequencies)

    def description(self, panel: Panel) -> tuple[Causality, np.ndarray]:
        models = self.models(panel)
        causality = var_causality(*models, panel.sizes, self.frequencies, total=True)
        return causality, whitening_filter(*models, self.frequencies)

    def reversed(self) -> Self:
        return replace(self, lags=tuple(max(self.lags) - lag for lag in self.lags))

    @cached_property
    def groups(self) -> np.ndarray:
        return row_groups(self.design)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    def replicates(self) -> Iterator[Self]:
        spare = int(np.bincount(self.groups).max())
        self.design.require_rows(self.rows_needed + spare, "a test or an interval for these spectra")
        for group in range(self.n_groups):
            yield replace(self, gram=_Remainder(self.gram, self.design, self.groups == group))


class _Remainder(Gram):
    """A Gram matrix less some of its rows, for the cost of reading those rows."""

    def __init__(self, whole: Gram, design: Design, left_out: np.ndarray) -> None:
        self.table, self.columns, self.position = design.subset(~left_out), whole.columns, whole.position
        self.whole, self.part = whole, Gram(design.subset(left_out), whole.columns)
        apart = whole.means - self.part.means
        self.means = whole.means + apart * self.part.table.n_rows / self.table.n_rows
        self.between = apart * np.sqrt(design.n_rows * self.part.table.n_rows / self.table.n_rows)
        self.matrix = whole.matrix - self.part.matrix - np.outer(self.between, self.between)

    @cached_property
    def _whole_root(self) -> np.ndarray:
        """For filtered data: the subtraction is done where the whole is the identity, and so loses no digits."""
        root, part = self.whole._whole_root, self.part
        blocks = (part.centred(self.columns, rows) for rows in part.table.chunks(len(root)))
        left = np.eye(len(root))
        for block in chain([self.between[None]], blocks):
            whitened = solve_triangular(root, block.T, trans="T", check_finite=False)
            left -= whitened @ whitened.T
        factor, failed = lapack.dpotrf(left)
        return super()._whole_root if failed else factor @ root


def _back_substitute(roots: np.ndarray, n_responses: int) -> np.ndarray:
    """(model, regressor, response): the least-squares weights, from triangles with the responses last."""
    split = roots.shape[-1] - n_responses
    return np.array([lapack.dtrtrs(root[:split, :split], root[:split, split:])[0] for root in roots])


def require_spectra_memory(n_channels: int, cells_a_link: int) -> None:
    """A cell is one link at one frequency: its measures, and the complex arrays behind them."""
    require_memory(
        128 * cells_a_link * n_channels**2, "These spectra", "Use fewer channels, frequencies or lags."
    )


def frequency_grid(sfreq: float | None, order: int, n_freqs: int | None = None) -> np.ndarray:
    """From 0 to the Nyquist frequency in cycles per sample; by default with a point at each whole Hz."""
    if n_freqs is not None:
        return np.linspace(0, 0.5, n_freqs)
    n_fft = int(np.clip(round(sfreq or 1), 1, 2048))
    while n_fft < max(400, 8 * order) or n_fft % 2:
        n_fft *= 2
    return np.fft.rfftfreq(n_fft)
