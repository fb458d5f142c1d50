"""A design with trends among its columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from causalinfo.core.design import Design, Selection
from causalinfo.core.query import Column


class Adjusted:
    """A table for `Gram`. The column (−k, 0) is the k-th of `trends`, which has axes (row, term)."""

    def __init__(self, design: Design, trends: np.ndarray) -> None:
        self.design, self.trends, self.n_rows, self.n_means = design, trends, design.n_rows, design.n_means
        self.trend_columns = tuple((-k, 0) for k in range(1, trends.shape[1] + 1))

    def require_rows(self, needed: int, purpose: str) -> None:
        self.design.require_rows(needed, purpose)

    def chunks(self, width: int) -> Iterator[Selection]:
        return self.design.chunks(width)

    def columns(self, columns: Sequence[Column], rows: Selection = slice(None)) -> np.ndarray:
        values = self.design.columns([(max(channel, 0), lag) for channel, lag in columns], rows)
        for position, (channel, _) in enumerate(columns):
            if channel < 0:
                values[:, position] = self.trends[rows, -channel - 1]
        return values
