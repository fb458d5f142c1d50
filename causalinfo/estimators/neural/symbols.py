"""IGGC from and into channels of several symbols."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from causalinfo.estimators.neural.density import Block, Density
from causalinfo.estimators.neural.fitted import Window
from causalinfo.estimators.neural.readouts import Derivatives
from causalinfo.estimators.neural.sparse import PADDING


def log_chances(densities: Sequence[Density], block: Block) -> Tensor:
    """(symbol, row), from each symbol's chance against all the others, scaled to add up to 1."""
    return logsigmoid(torch.stack([block.output(each.mean) for each in densities])).log_softmax(0)


def class_derivatives(
    densities: Sequence[Density], block: Block, response: Tensor, columns: Tensor
) -> Derivatives:
    """The outputs are the symbols' log chances, so IGGC is Σ p·(∂ ln p)²."""
    chances = log_chances(densities, block).exp()
    slopes = torch.stack(
        [(-block.output(each.mean)).sigmoid() * block.slopes(each.mean, columns) for each in densities]
    )
    seen = response == torch.arange(len(densities), device=response.device)[:, None]
    return Derivatives(slopes - (chances[:, None] * slopes).sum(0), chances, seen.double())


def layout(window: Window) -> tuple[Tensor, Tensor]:
    """The table's positions as (channel, lag, indicator), and a root of the covariance of each channel's indicators."""
    table, design = window.table, window.table.design
    widths = [design.signals.width(channel) for channel in range(window.n_channels)]
    positions = np.full((len(widths), len(window.lags), max(widths)), PADDING)
    roots = np.zeros((len(widths), max(widths), max(widths)))
    roots[:, 0, 0] = 1
    for channel, width in enumerate(widths):
        positions[channel, :, :width] = [table.positions([(channel, lag)]) for lag in window.lags]
        if width > 1:
            variances, directions = np.linalg.eigh(np.cov(design.numbers([(channel, 0)]).T))
            roots[channel, :width, :width] = (directions * np.sqrt(variances.clip(0))).T
    return table.tensor(positions), table.tensor(roots)


def pooled(found: Derivatives, roots: Tensor) -> Derivatives:
    """Without the axis of indicators in slopes (output, source, lag, indicator, row).

    The indicators are whitened, as a number is z-scored, and their Fisher information adds up. A slope and a
    score become their lengths over the indicators, and are held by two further outputs that have no information.
    """
    if roots.shape[-1] == 1:
        return found._replace(slopes=found.slopes[..., 0, :])
    white = found._replace(slopes=roots[:, None] @ found.slopes)
    lengths = [each.norm(dim=-2).copysign(each[..., 0, :]) for each in (white.slopes[0], white.flow())]
    slopes = torch.cat([torch.stack(lengths), white.slopes.movedim(3, 1).flatten(0, 1)])
    information, score = found.score.new_zeros(2, len(slopes), slopes.shape[-1])
    information[2:], score[1] = found.information.repeat_interleave(roots.shape[-1], 0), 1
    return Derivatives(slopes, information, score)
