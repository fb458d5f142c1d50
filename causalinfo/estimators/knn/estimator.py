"""The k-nearest-neighbour estimators. Their engine is loaded when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Integral, Real
from typing import ClassVar

from causalinfo.core.design import Design
from causalinfo.core.lags import require_positive_integer
from causalinfo.core.protocol import Estimator, Prepared
from causalinfo.core.query import Query
from causalinfo.execution.run import Run


@dataclass(frozen=True, kw_only=True)
class Neighbours(Estimator):
    """What the two estimators share."""

    max_columns: ClassVar[int] = 12

    k: int | None = None
    theiler: int | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            require_positive_integer("k", self.k)
        if isinstance(self.window, bool) or not isinstance(self.window, Integral) or self.window < 0:
            raise ValueError(f"theiler is {self.theiler!r}. It must be a whole number of samples, 0 or more.")

    @property
    def window(self) -> int:
        """The Theiler window that the user asked for."""
        return 0 if self.theiler is None else self.theiler

    def rows_needed(self, design: Design, columns: int) -> int:
        """Enough for each row to have k neighbours beyond its Theiler window."""
        return (self.k or 2) + min(2 * self.window + 1, int(design.series.lengths.max()))

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        series, scopes = design.series, {query.scope for query in queries}
        columns = frozenset().union(*scopes, *(query.target for query in queries))
        for channel in sorted({channel for channel, _ in columns}):
            if len(series.labels[channel]) > 2:
                return (
                    f"Channel {series.names[channel]!r} holds symbols, which have no distances between them. "
                    "Use the discrete estimator."
                )
        needed = self.rows_needed(design, max(map(len, scopes), default=0))
        if design.n_rows < needed:
            return (
                f"Too few rows: {self!r} needs {needed}, and the data has {design.n_rows} at lag {design.depth}. "
                "Use fewer lags or channels, a smaller k or Theiler window, or longer data."
            )
        return None


@dataclass(frozen=True, kw_only=True)
class KSG(Neighbours):
    """The textbook estimator of Kraskov, Stögbauer and Grassberger, in the maximum norm on z-scored channels.

    Parameters
    ----------
    k
        The number of neighbours.
    theiler
        Rows of the same trial this close in time are never neighbours, and are left out of all counts.
    algorithm
        1 counts within one radius, and 2 within the neighbours' extent in each block.
    noise
        The standard deviation of noise to add to every column, in z-scores. By default only tied values get
        some, too little to reach the next value; 0 leaves ties as they are.
    """

    name = "ksg"

    k: int = 4
    theiler: int = 0
    algorithm: int = 1
    noise: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive_integer("k", self.k)
        if self.algorithm not in (1, 2):
            raise ValueError(f"algorithm is {self.algorithm!r}. It must be 1 or 2.")
        if self.noise is not None and not (
            isinstance(self.noise, Real) and isfinite(self.noise) and self.noise >= 0
        ):
            raise ValueError(f"noise is {self.noise!r}. It must be 0 or more, or None to break only ties.")

    @property
    def textbook(self) -> bool:
        return True

    def prepare(self, design: Design, run: Run) -> Prepared:
        from causalinfo.estimators.knn.textbook import Textbook

        return Textbook(self, design, run)


@dataclass(frozen=True, kw_only=True)
class KNN(Neighbours):
    """KSG on innovations: what a smooth regression on the conditioning block leaves of source and target.

    It estimates the same quantity as `KSG`, with far less bias.

    Parameters
    ----------
    k
        The number of neighbours. By default it grows with the rows, up to 16, or 32 beside a wide block.
    theiler
        Rows of the same trial this close in time are never neighbours, and are left out of all counts. By
        default that is a sixtieth of the rows, up to 100, for the value of any measure with lags.
    """

    name = "knn"

    def rows_needed(self, design: Design, columns: int) -> int:
        return max(super().rows_needed(design, columns), columns + 8)

    def prepare(self, design: Design, run: Run) -> Prepared:
        from causalinfo.estimators.knn.residual import OnInnovations

        return OnInnovations(self, design, run)
