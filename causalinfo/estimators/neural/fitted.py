"""What `iggc` needs of any fitted model, and the one pass over the rows that reads it out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.query import lagged
from causalinfo.estimators.neural.models import READOUTS
from causalinfo.estimators.neural.readouts import LOCAL, Derivatives, in_nats, input_precision
from causalinfo.estimators.neural.table import Table


class Window(NamedTuple):
    """Every channel at these lags predicts the first `n_targets` channels. Its table is channel by channel."""

    table: Table
    lags: tuple[int, ...]
    n_targets: int

    @property
    def n_channels(self) -> int:
        return self.table.design.series.n_channels


class Fitted(ABC):
    window: Window
    order: int
    """The longest lag that it may use."""
    order_losses: dict[int, float] | None = None
    """The held-out loss of a row and target at each order tried."""
    gain: np.ndarray
    """(target,): a held-out row's log-likelihood, over that of a constant model."""
    n_held_out: int

    @abstractmethod
    def derivatives(self, rows: slice) -> Iterator[tuple[Tensor, Derivatives]]:
        """For each target: the sources that it depends on, and slopes of shape (output, source, lag, row)."""

    def native(self) -> np.ndarray | None:
        """(source, target): the model's own score, unless that is the largest mean absolute slope."""
        return None

    def diagnostics(self) -> dict[str, np.ndarray]:
        """Each of shape (target,)."""
        return {}

    @property
    def learned(self) -> np.ndarray:
        """(target,): whether it beats a constant by more than the luckiest of so many targets would."""
        return self.gain * self.n_held_out > 3 + np.log(len(self.gain))


class Extras(NamedTuple):
    """Which of a reading's large arrays are wanted."""

    local: str | None
    """The name of a read-out."""
    flow: bool
    fisher_matrix: bool


class Reading(NamedTuple):
    readouts: np.ndarray
    """(read-out, lag, source, target), in the order of `READOUTS`."""
    nats: np.ndarray
    """(source, target)."""
    local: np.ndarray | None
    """(row, source, target), summed over lags."""
    flow: np.ndarray | None
    """(row, lag, source, target)."""
    fisher_matrix: np.ndarray | None
    """(other lag, other source, lag, source, target)."""


def read(fitted: Fitted, extras: Extras) -> Reading:
    table, lags, n_targets = fitted.window
    n_rows, shape = table.design.n_rows, (n_targets, fitted.window.n_channels, len(lags))
    totals = torch.zeros(*shape, len(LOCAL), dtype=torch.float64, device=table.device)
    fisher = totals.new_zeros(*shape, len(lags))
    local = np.zeros((n_rows, shape[1], n_targets)) if extras.local else None
    flow = np.zeros((n_rows, *shape[::-1])) if extras.flow else None
    matrix = np.zeros((*shape, *shape[1:])) if extras.fisher_matrix else None
    for rows in table.chunks():
        for target, (sources, found) in enumerate(fitted.derivatives(rows)):
            totals[target, sources] += torch.stack([LOCAL[name](found).sum(-1) for name in READOUTS], -1)
            fisher[target, sources] += found.fisher_matrix()
            used = sources.cpu().numpy()
            if extras.local and local is not None:
                local[rows, used, target] = LOCAL[extras.local](found).sum(1).T.cpu().numpy()
            if flow is not None:
                flow[rows, :, :, target][..., used] = found.flow().cpu().numpy().T
            if matrix is not None:
                share = found._replace(slopes=found.slopes.flatten(1, 2)).fisher_matrix().cpu().numpy()
                inputs = used, np.arange(len(lags))
                matrix[target][np.ix_(*inputs, *inputs)] += share.reshape(2 * (len(used), len(lags))) / n_rows
    nats = _nats(fitted, fisher.cpu().numpy() / n_rows)
    return Reading(totals.cpu().numpy().T / n_rows, nats, local, flow, None if matrix is None else matrix.T)


def _nats(fitted: Fitted, fisher: np.ndarray) -> np.ndarray:
    """From (target, source, lag, lag) Fisher matrices."""
    lags, n_channels = [lag for lag in fitted.window.lags if lag <= fitted.order], fitted.window.n_channels
    precision = input_precision(fitted.window.table.design, lagged(range(n_channels), lags))
    precision = precision.reshape(n_channels, len(lags), n_channels, len(lags))
    blocks = np.broadcast_to(
        np.einsum("sksl->skl", precision), (len(fisher), n_channels, len(lags), len(lags))
    ).copy()
    if lags[0] == 0:  # a target's own present is no input, so it leaves the conditioning
        for target, block in enumerate(blocks):
            shared = precision[:, :, target, 0]
            block -= shared[:, :, None] * shared[:, None, :] / shared[target, 0]
            block[target, 0, 0] = 1
    return in_nats(fisher[..., : len(lags), : len(lags)], blocks).T
