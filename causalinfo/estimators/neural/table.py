"""A design's columns as tensors, and its rows in folds."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, pairwise, starmap

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from causalinfo.background.offers import regressors
from causalinfo.core.design import Design, Selection
from causalinfo.core.query import Column, Columns
from causalinfo.estimators.neural.runtime import placed
from causalinfo.estimators.neural.sparse import FIRST_INPUT
from causalinfo.execution.devices import require_calling_thread
from causalinfo.execution.memory import require_memory
from causalinfo.execution.run import Run

_COUNTED = ("bernoulli", "poisson")
DISCRETE = (*_COUNTED, "categorical")
_EVENTS_PER_BASELINE_STEP = 40


class Table:
    """Hands out (column, row) blocks: ones, zeros, the `columns`, and then the baselines of discrete targets.

    A column of several symbols takes one position for each of its indicators. `likelihoods` names each target
    channel's likelihood.
    """

    def __init__(self, design: Design, columns: Columns, likelihoods: Mapping[int, str], run: Run) -> None:
        require_memory(
            64 * len(columns) ** 2, f"A network on {len(columns):,} inputs", "Use fewer lags or channels."
        )
        run = placed(run, design.n_rows * len(columns) * len(likelihoods))
        self.design, self.columns, self.likelihoods, self.run = design, columns, likelihoods, run
        self.device = torch.device(run.device)
        edges = list(accumulate((design.signals.width(c) for c, _ in columns), initial=FIRST_INPUT))
        self._positions = dict(zip(columns, starmap(range, pairwise(edges)), strict=True))
        counted = [c for c, name in likelihoods.items() if name in _COUNTED]
        timed = [c for c in counted if design.evoked_removed or design.signals.found[c].fitted is not None]
        self._baselines = {channel: _baseline(design, channel) for channel in timed}
        self.width = edges[-1] + len(timed)

    def positions(self, columns: Iterable[Column]) -> list[int]:
        return [position for column in columns for position in self._positions[column]]

    def inputs(self, target: int, columns: Iterable[Column]) -> list[int]:
        """The positions of `columns`, and of the target's baseline if it has one."""
        first = self.width - len(self._baselines)
        return self.positions(columns) + [first + i for i, c in enumerate(self._baselines) if c == target]

    def read(self, rows: Selection) -> Tensor:
        return self.tensor(self.values(rows))

    def values(self, rows: Selection) -> np.ndarray:
        values = self.design.numbers(self.columns, rows).T
        constants = np.broadcast_to([[1.0], [0.0]], (FIRST_INPUT, values.shape[1]))
        baselines = [baseline[None, rows] for baseline in self._baselines.values()]
        return np.concatenate([constants, values, *baselines], out=np.empty((self.width, values.shape[1])))

    def response(self, target: int, rows: Selection) -> Tensor:
        read = self.design.raw if self.likelihoods[target] in DISCRETE else self.design.columns
        return self.tensor(read([(target, 0)], rows)[:, 0])

    def chunks(self) -> Iterator[slice]:
        return self.design.chunks(max(self.width, 512))

    def tensor(self, values: np.ndarray) -> Tensor:
        if self.device.type == "cuda":
            require_calling_thread()
        return torch.as_tensor(values, device=self.device)


def _baseline(design: Design, channel: int) -> np.ndarray:
    """(row,): the logarithm of the other trials' smoothed rate at each row's time, z-scored.

    An evoked response cannot be subtracted from counts, so it becomes an input. Without one, the background does.
    """
    if not design.evoked_removed:
        return regressors(design, [channel]).sum(axis=1)
    counts, time = design.raw([(channel, 0)])[:, 0], design.time
    events, visits = np.bincount(time, counts), np.bincount(time).astype(float)
    width = max(_EVENTS_PER_BASELINE_STEP / max(events.mean(), 1e-3) / 2.5, 0.2)
    impulse = np.zeros(2 * int(4 * width + 1) + 1)
    impulse[len(impulse) // 2] = 1
    own = gaussian_filter1d(impulse, width, mode="constant").max()
    events, visits = (gaussian_filter1d(each, width, mode="constant")[time] for each in (events, visits))
    rate = np.log((events - own * counts + own * counts.mean() + 1e-9) / visits)
    return (rate - rate.mean()) / (rate.std() + 1e-12)
