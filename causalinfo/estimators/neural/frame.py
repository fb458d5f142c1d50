"""The rows that one of the estimator's fits sees, with each channel as it is or as normal scores."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.design import Design
from causalinfo.estimators.neural.grower import deal, sample
from causalinfo.estimators.neural.likelihoods import Student
from causalinfo.estimators.neural.table import DISCRETE, Table
from causalinfo.execution.run import Run
from causalinfo.numerics.warp import Warp

EXACT = 1e-8
"""The size of residuals that are nothing but rounding error."""
_MOST_ROWS, _MOST_CELLS = 2**17, 2**22
MANY_ROWS = 20_000  # beyond which three folds are enough
_BLOCKS_PER_FOLD = 16
_ROWS_TO_CHOOSE = 4096


class Line(NamedTuple):
    """Centres a column and divides it by a deviation that outliers cannot inflate. It acts like a `Warp`."""

    centre: float = 0.0
    deviation: float = 1.0

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        low, centre, high = np.quantile(values, [0.05, 0.5, 0.95])
        return cls(centre, (high - low) / 3.29 if high - low > 1e-6 else 1.0)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.deviation

    def undo(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.deviation + self.centre

    def log_slope(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), -math.log(self.deviation))


Scale = Line | Warp


class Channel:
    """A continuous channel's present in the rows of a design, in the units of its columns."""

    def __init__(self, design: Design, channel: int, run: Run) -> None:
        self._design, self._channel, self._run = design, channel, run

    @cached_property
    def values(self) -> np.ndarray:
        """Values that repeat are spread over their step of the grid, or a density would collapse on them."""
        design, present = self._design, [(self._channel, 0)]
        distinct, which, counts = np.unique(
            design.raw(present)[:, 0], return_inverse=True, return_counts=True
        )
        gaps = np.diff(distinct) if len(distinct) > 1 else np.ones(1)
        steps = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))[: len(counts)] * (counts > 1)
        offsets = (
            self._run.generator("dither", design.series.names[self._channel]).random(design.n_rows) - 0.5
        )
        return design.columns(present)[:, 0] + offsets * steps[which] / design.scale[self._channel]

    @cached_property
    def scales(self) -> tuple[Line, Warp]:
        return Line.of(self.values), Warp.of(self.values)

    def log_slope(self, scale: Scale) -> np.ndarray:
        """(row,): what a log density on this scale gains in the data's own units.

        A warp has seen all rows, so it is charged the nat for each knot that holding rows out would cost.
        """
        charge = len(scale.knots) / len(self.values) if isinstance(scale, Warp) else 0
        return scale.log_slope(self.values) - charge - math.log(self._design.scale[self._channel])


class Frame:
    """A table with one target, its folds, and the `rows` that are fitted.

    If `free`, no likelihood was asked for by name, so the target may be warped and its distribution a mixture.
    `member` picks the split into folds and all other draws.
    """

    def __init__(
        self, table: Table, channels: Sequence[Channel], folds: int, member: int, *, free: bool
    ) -> None:
        ((self.target, likelihood),) = table.likelihoods.items()
        self.table, self.continuous, self._channels = table, likelihood not in DISCRETE, channels
        self.free, self._member = free, member
        n_rows, generator = table.design.n_rows, self.generator("folds")
        self.n_folds = min(folds, 3) if n_rows > MANY_ROWS else folds
        self.fold = deal(n_rows, self.n_folds, min(_BLOCKS_PER_FOLD, max(n_rows // 100, 1)), generator)
        self.rows = sample(n_rows, min(_MOST_ROWS, _MOST_CELLS // table.width), generator)
        self.scales = self._likeliest_scales()

    def generator(self, purpose: str) -> np.random.Generator:
        name = self.table.design.series.names[self.target]
        return self.table.run.generator("neural", purpose, name, self._member)

    def values(self, rows: np.ndarray, shift: np.ndarray | float = 0) -> Tensor:
        """(position, row), on the chosen scales. `shift` is added before those."""
        values = self.table.values(rows) + shift
        for column in self.table.columns:
            if column[0] in self.scales:
                (position,) = self.table.positions([column])
                values[position] = self.scales[column[0]](values[position])
        return self.table.tensor(values)

    def response(self, rows: np.ndarray) -> Tensor:
        if not self.continuous:
            return self.table.response(self.target, rows)
        return self.table.tensor(self.scales[self.target](self._channels[self.target].values[rows]))

    def log_slope(self) -> np.ndarray | float:
        return self._channels[self.target].log_slope(self.scales[self.target]) if self.continuous else 0

    def by_fold(self, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Each fold, with the places in `rows` of those that it holds out, a few megabytes at a time."""
        for fold in range(self.n_folds):
            places = np.flatnonzero(self.fold[rows] == fold)
            size = max(_MOST_CELLS // 8 // self.table.width, 1)
            yield from ((slice(fold, fold + 1), places[i : i + size]) for i in range(0, len(places), size))

    def _likeliest_scales(self) -> dict[int, Scale]:
        """Normal scores for the target's channel, for the others, for both or for none: by a linear model's fit."""
        kinds = self.table.design.series.kinds
        others = {c for c, _ in self.table.columns if kinds[c] == "continuous" and c != self.target}
        if not self.continuous:
            return {c: self._channels[c].scales[1] for c in others}
        rows, found = self.rows[:: -(-len(self.rows) // _ROWS_TO_CHOOSE)], []
        for own, other in product(range(1 + self.free), range(1 + bool(others))):
            self.scales = {c: self._channels[c].scales[other] for c in others}
            self.scales[self.target] = self._channels[self.target].scales[own]
            residuals = trust(self.values(rows), self.response(rows))[1]
            deviation = residuals.abs().mean().clamp(min=EXACT)
            squares = (residuals / deviation).square()
            loss = float(Student.of(squares).surprise(squares).mean() + deviation.log())
            loss -= self._channels[self.target].log_slope(self.scales[self.target])[rows].mean()
            found.append((loss + 2 * other / len(rows), self.scales))  # a tie leaves the others as they are
        return min(found, key=lambda each: each[0])[1]


def trust(values: Tensor, response: Tensor) -> tuple[Tensor, Tensor]:
    """A weight for each row that keeps outliers from deciding a linear fit, and the residuals of that fit."""
    usual = (6 / torch.maximum(values.abs().amax(0), response.abs())).clamp(max=1).square()
    weights, ridge = usual, 1e-9 * torch.eye(len(values), dtype=values.dtype, device=values.device)
    for _ in range(2):
        weighted = values * weights
        solution, _ = torch.linalg.solve_ex(weighted @ values.T + ridge, weighted @ response)
        residuals = response - solution.nan_to_num(0, 0, 0) @ values
        weights = usual / (1 + (residuals / (5 * residuals.abs().median() + EXACT)).square())
    return weights, residuals
