"""A design with trends among its columns and spectral lines taken out."""

from collections.abc import Iterator, Sequence

import numpy as np

from causalinfo.core.design import Design, Selection
from causalinfo.core.query import Column
from causalinfo.estimators.linear.lines import LineFilter

_CHUNK_CELLS = 2**22
_BATCH_ROWS = 2**14


class Adjusted:
    """A table for `Gram`. The column (−k, 0) is the k-th of `trends`, which has axes (row, term)."""

    def __init__(self, design: Design, trends: np.ndarray, lines: Sequence[float] = ()) -> None:
        self.design, self.stretches, self.n_rows = design, stretches_of(design), design.n_rows
        self.trend_columns = tuple((-k, 0) for k in range(1, trends.shape[1] + 1))
        self.trends = trends
        self.filters = {
            int(rows[0, 0]): LineFilter(lines, design.time[rows]) for rows in self.stretches if lines
        }

    @property
    def n_means(self) -> float:
        """The waves beside the lines count twice, which is worth this many fewer rows."""
        repeated = 2 * sum(each.n_waves for each in self.filters.values())
        return self.design.n_means + repeated * self.n_rows / (self.n_rows + repeated)

    def require_rows(self, needed: int, purpose: str) -> None:
        self.design.require_rows(needed, purpose)

    def chunks(self, width: int) -> Iterator[Selection]:
        return (rows.ravel() for rows in self.stretches)

    def columns(self, columns: Sequence[Column], rows: Selection = slice(None)) -> np.ndarray:
        """Where there are lines, `rows` must be one of the chunks."""
        values = self.design.columns([(max(channel, 0), lag) for channel, lag in columns], rows)
        for position, (channel, _) in enumerate(columns):
            if channel < 0:
                values[:, position] = self.trends[rows, -channel - 1]
        if self.filters:
            self.filters[int(np.asarray(rows)[0])].apply(values)
        return values


def stretches_of(design: Design) -> list[np.ndarray]:
    """The rows as arrays (stretch, step). A stretch is a trial, or as much of one as is held at a time."""
    longest = max(_CHUNK_CELLS // (design.series.n_channels * (design.depth + 1)), 1024)
    starts = np.flatnonzero(np.diff(design.trial, prepend=-1))
    lengths = np.diff(starts, append=design.n_rows)
    stretches = []
    for length in np.unique(lengths):
        trials = starts[lengths == length, None] + np.arange(length)
        for part in np.array_split(trials, -(-length // longest), axis=1):
            step = max(min(longest, _BATCH_ROWS) // part.shape[1], 1)
            stretches += [part[first : first + step] for first in range(0, len(part), step)]
    return stretches
