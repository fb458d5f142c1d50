"""Backgrounds are fitted to each channel alone. Here they compete with the past of all the channels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import lagged, present
from causalinfo.core.signals import Signals
from causalinfo.estimators.linear.sparse import Selection
from causalinfo.numerics.gram import Gram
from causalinfo.selection.forward import QUICK_ROWS, thinned

_JUDGES = 12
_TIGHT = 0.25  # of the variance that is left once the backgrounds are out
_FEW_COLUMNS, _MOST_COLUMNS = 100, 2000


class Rivalry:
    """Two stepwise linear models of each channel: on the data as it is, and on the data less its backgrounds."""

    def __init__(self, design: Design) -> None:
        self.design, found = thinned(design, QUICK_ROWS), design.signals.found
        self.past = lagged(range(len(found)), range(1, design.depth + 1))
        self.with_background = [channel for channel, each in enumerate(found) if each.fitted is not None]
        are_numbers = all(len(labels) <= 2 for labels in design.series.labels)
        has_stimuli = any(each.stimulus for each in found)
        self.applies = bool(self.with_background) and are_numbers and not has_stimuli

    def are_dynamics(self) -> bool:
        """Whether most channels are better predicted with their backgrounds left in.

        A network that resonates shows a steady wave in each channel. Taking those out would break its equations.
        """
        if not self.applies or self.design.series.n_channels < 3 or not 0 < len(self.past) <= _MOST_COLUMNS:
            return False
        judges = self.with_background[:: -(-len(self.with_background) // _JUDGES)]
        return bool(np.mean(self._ratios(judges) < 1) > 0.5)

    def is_blurred(self, targets: Sequence[int]) -> bool:
        """Whether the errors in the fitted backgrounds are most of what is left of some target."""
        is_small = 0 < len(self.past) <= min(_FEW_COLUMNS, self.design.n_rows / 4)
        return self.applies and is_small and bool((self._ratios(targets) < _TIGHT).any())

    def _ratios(self, channels: Sequence[int]) -> np.ndarray:
        """The variance left with the backgrounds in, over that with them out. Each regressor pays Schwarz's price."""
        left, n_rows = np.empty((2, len(channels))), self.design.n_rows
        for row, (design, selection) in zip(left, self._models, strict=True):
            for place, channel in enumerate(channels):
                parents = selection.parents(frozenset(self.past), (channel, 0))
                spread = selection.gram.root((*parents, (channel, 0)))[-1, -1] * design.scale[channel]
                row[place] = spread**2 * n_rows ** (len(parents) / n_rows)
        return left[0] / left[1]

    @cached_property
    def _models(self) -> list[tuple[Design, Selection]]:
        design = self.design
        whole = Design(Signals(design.series, design.signals.evoked), design.depth, design.rows)
        columns = self.past + present(range(design.series.n_channels))
        return [(each, Selection(Gram(each, columns))) for each in (whole, design)]
