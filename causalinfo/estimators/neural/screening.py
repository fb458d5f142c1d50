"""Which inputs are worth wiring into a network. Each fold decides from its own training rows alone.

A `score` is the likelihood's derivative by the output, as (problem, fold, row), and 0 in held-out rows.
`allowed` is (problem, column): the positions in the table that each problem may use.
"""

import math
import threading

import torch
from torch import Tensor

from causalinfo.estimators.neural.sparse import PADDING, REACH

_FREQUENCIES = (0.8, 2.0, 3.5)
_WAVE_ROWS = 8192
_SPARE_STEPS = 6


class Screen:
    """Summaries of a (column, row) table that all its problems share."""

    def __init__(self, table: Tensor, training: Tensor) -> None:
        self.table, self.training = table, training
        self._stride = -(-table.shape[-1] // _WAVE_ROWS) | 1
        self._waves = torch.cat([_waves(part[:, :: self._stride]) for part in table.split(32)])
        self._squared_waves = self._waves.square()
        self._gram: Tensor | None = None
        self._lock = threading.Lock()

    def forward(self, allowed: Tensor, score: Tensor) -> Tensor:
        """The columns that forward selection picks to explain a centred score: (problem, fold, pick).

        Each problem goes on for a few steps after its last column that chance could not have given.
        """
        rows = int(self.training.sum(-1).min())
        selection = _Selection(self._centred_gram(), allowed, score @ self.table.T)
        picks: list[Tensor] = []
        unexplained = score.square().sum(-1, keepdim=True)
        spare = torch.full_like(allowed[:, :1, None], _SPARE_STEPS)
        while spare.any() and len(picks) < min(allowed.shape[-1], rows // 3):
            column, gain = selection.step()
            picks.append(column.masked_fill(spare == 0, PADDING))
            unexplained = unexplained - gain
            real = gain * (rows - len(picks)) > (2 * math.log(allowed.shape[-1]) + 6) * unexplained
            spare = torch.where(
                real.any(1, keepdim=True) & (spare > 0), _SPARE_STEPS, (spare - 1).clamp(min=0)
            )
        return torch.cat(picks, -1)

    def bends(self, allowed: Tensor, score: Tensor) -> Tensor:
        """How far the score is a curved function of each column: (problem, fold, column), scaled like χ²(1)."""
        return _combined(self._wave_statistics(allowed, score)[..., 1:])

    def spreads(self, allowed: Tensor, score: Tensor) -> Tensor:
        """How far the score's size depends on each column: a link to variance, or a factor of a product."""
        size = score.abs()
        mean = size.sum(-1, keepdim=True) / self.training.sum(-1, keepdim=True)
        return _combined(self._wave_statistics(allowed, (size - mean) * self.training))

    def own_bend(self, output: Tensor, score: Tensor) -> Tensor:
        """`bends` for the network's own output, which shows a curved function of many inputs: (problem, fold)."""
        output = output[..., :: self._stride]
        waves = _waves((output - output.mean(-1, keepdim=True)) / (output.std(-1, keepdim=True) + 1e-12))
        squares = _squared_t(self.thinned(score).unsqueeze(-2), waves, waves.square())
        return _combined(squares[..., 0, 1:])

    def products(self, columns: Tensor, score: Tensor) -> Tensor:
        """The squared t statistic of each product of two `columns`: (problem, fold, column, column)."""
        values = self.table[:, :: self._stride][columns].float().clamp_(-REACH, REACH)
        scored = values * self.thinned(score).unsqueeze(-2)
        return (scored @ values.mT).square() / (scored.square_() @ values.square_().mT + 1e-20)

    def thinned(self, score: Tensor) -> Tensor:
        score = score[..., :: self._stride]
        return (score / (score.abs().amax(-1, keepdim=True) + 1e-300)).float()

    def _wave_statistics(self, allowed: Tensor, score: Tensor) -> Tensor:
        first, last = int(allowed.min()), int(allowed.max()) + 1
        waves, squared = (each[first:last].flatten(0, 1) for each in (self._waves, self._squared_waves))
        squares = _squared_t(self.thinned(score), waves, squared).unflatten(-1, (last - first, -1))
        return squares.take_along_dim(allowed[:, None, :, None] - first, -2)

    def _centred_gram(self) -> Tensor:
        """(fold, column, column)."""
        with self._lock:
            if self._gram is None:
                parts = (self.table[:, rows == 0] for rows in self.training)
                held_out = torch.stack([part @ part.T for part in parts])
                gram = held_out.sum(0) - held_out
                self._gram = gram - gram[:, :, :1] * gram[:, :1] / gram[:, :1, :1]
            return self._gram


class _Selection:
    """Forward selection by a pivoted Cholesky factor of each fold's Gram matrix."""

    def __init__(self, gram: Tensor, allowed: Tensor, cross: Tensor) -> None:
        self._gram, self._folds = gram, torch.arange(len(gram), device=gram.device)
        self._allowed = allowed.unsqueeze(1).expand(-1, len(gram), -1)
        self._cross = cross.gather(-1, self._allowed)
        self._variance = gram.diagonal(dim1=1, dim2=2).expand_as(cross).gather(-1, self._allowed)
        self._floor = 1e-12 * self._variance + 1e-12
        self._factor = cross.new_empty(*cross.shape[:2], 0, allowed.shape[-1])
        self._steps = 0

    def step(self) -> tuple[Tensor, Tensor]:
        """The best column not yet explained by the others, and the sum of squares that it explains."""
        gains = (self._cross.square() / self._variance).masked_fill_(self._variance <= self._floor, 0)
        gain, best = gains.max(-1, keepdim=True)
        column = self._allowed.gather(-1, best)
        earlier = self._factor[..., : self._steps, :]
        explained = (earlier.take_along_dim(best.unsqueeze(-1), -1).mT @ earlier).squeeze(-2)
        scale = torch.where(gain > 0, self._variance.gather(-1, best).rsqrt(), 0)
        direction = (self._gram[self._folds, column[..., 0]].gather(-1, self._allowed) - explained) * scale
        self._append(direction)
        self._cross -= direction * (self._cross.gather(-1, best) * scale)
        self._variance -= direction.square()
        return column.masked_fill(gain == 0, PADDING), gain

    def _append(self, direction: Tensor) -> None:
        if self._steps == self._factor.shape[-2]:
            room = direction.new_empty(*direction.shape[:2], self._steps + 32, direction.shape[-1])
            self._factor = torch.cat([self._factor, room], -2)
        self._factor[..., self._steps, :] = direction
        self._steps += 1


def _waves(values: Tensor) -> Tensor:
    """Each variable, then ever faster cosines and sines of it, centred and orthonormal: (..., wave, row)."""
    values = values.float().unsqueeze(-2)
    phases = values * values.new_tensor(_FREQUENCIES)[:, None]
    waves = torch.stack([phases.cos(), phases.sin()], -2).flatten(-3, -2)
    basis = torch.cat([torch.ones_like(values), values, waves], -2).double()
    identity = torch.eye(basis.shape[-2], dtype=basis.dtype, device=basis.device)
    factor = torch.linalg.cholesky(basis @ basis.mT / basis.shape[-1] + 1e-6 * identity)
    return (torch.linalg.solve_triangular(factor, identity, upper=False)[..., 1:, :] @ basis).float()


def _squared_t(score: Tensor, features: Tensor, squared: Tensor) -> Tensor:
    """Of the mean of each feature times the score. The floor mutes the waves that a two-valued column lacks."""
    floor = 1e-3 * score.square().sum(-1, keepdim=True) + 1e-20
    return (score @ features.mT).square() / (score.square() @ squared.mT + floor)


def _combined(squares: Tensor) -> Tensor:
    """The best of the sums over the slowest waves, each less about what chance adds with each further wave."""
    further = torch.arange(squares.shape[-1], device=squares.device)
    return (squares.cumsum(-1) - 2.2 * further).amax(-1)
