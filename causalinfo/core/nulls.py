"""Surrogates: data as it might have been without the link."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Query
from causalinfo.core.run import Run


@dataclass(frozen=True, kw_only=True)
class Null(ABC):
    """With `shared`, a draw is the same for every query, as a maximum statistic needs."""

    name: ClassVar[str]
    shared: bool = False

    def generator(self, run: Run, design: Design, query: Query, draw: int) -> np.random.Generator:
        return run.generator(self.name, () if self.shared else design.key(query), draw)

    @abstractmethod
    def surrogate(self, design: Design, query: Query, rng: np.random.Generator) -> tuple[Design, Query]: ...


@dataclass(frozen=True, kw_only=True)
class Shift(Null):
    """The source, rotated in time."""

    name = "shift"

    def surrogate(self, design: Design, query: Query, rng: np.random.Generator) -> tuple[Design, Query]:
        channels = list(dict.fromkeys(channel for channel, _ in query.source))
        valid = np.flatnonzero(design.signals.valid)
        taken = np.arange(len(design.values))
        taken[valid] = np.roll(valid, rng.integers(len(valid) // 20 + 1, len(valid) - len(valid) // 20))
        cells = np.ix_(taken, channels)
        moved = [(design.series.n_channels + channels.index(channel), lag) for channel, lag in query.source]
        extended = design.extended(channels, design.series.values[cells], design.values[cells])
        return extended, Query.of(moved, query.target, query.given)
