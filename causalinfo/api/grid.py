"""From one value for each link to labelled arrays."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from causalinfo.core.measures import INSTANTANEOUS_EXCHANGE, Measure
from causalinfo.study.nodes import Nodes
from causalinfo.study.plans import Link, cells


class Grid:
    """Lays (link, ...) out as (source, target, ...). For a single link, source and target are mere labels."""

    def __init__(self, nodes: Nodes, links: Sequence[Link], measure: Measure, **axes: np.ndarray) -> None:
        self.nodes, self.symmetric = nodes, measure == INSTANTANEOUS_EXCHANGE
        self.cells = cells(links)
        self.axes = axes

    def matrix(self, values: np.ndarray) -> np.ndarray:
        size = len(self.nodes.names)
        matrix = np.full((size, size, *values.shape[1:]), np.nan)
        matrix[self.cells] = values
        if self.symmetric:
            matrix[self.cells[::-1]] = values
        return matrix

    def array(self, values: np.ndarray, name: str = "") -> xr.DataArray:
        """Axes beyond the grid's own are named for `name`."""
        return self._labelled(self.matrix(values), name)

    def tested(
        self, value: np.ndarray, pvalue: np.ndarray, adjusted: np.ndarray, alpha: float
    ) -> dict[str, Any]:
        """The four arrays of a Links result."""
        matrices = {
            "value": self.matrix(value),
            "pvalue": self.matrix(pvalue),
            "adjusted_pvalue": self.matrix(adjusted),
        }
        matrices["significant"] = matrices["adjusted_pvalue"] <= alpha
        return {name: self._labelled(matrix) for name, matrix in matrices.items()}

    def _labelled(self, matrix: np.ndarray, name: str = "") -> xr.DataArray:
        square = _square(self.nodes.names)
        if matrix.ndim == 2:
            array = square.copy(deep=False, data=matrix)
        else:
            further = [f"{name}_{axis}" for axis in range(matrix.ndim - 2 - len(self.axes))]
            array = xr.DataArray(matrix, {**square.coords, **self.axes}, [*square.dims, *self.axes, *further])
        return array.isel(source=0, target=1) if self.nodes.one_link else array


@lru_cache(maxsize=8)
def _square(names: tuple[str, ...]) -> xr.DataArray:
    """Building labels takes longer than a small linear network does, and copying them does not."""
    return xr.DataArray(
        np.broadcast_to(np.nan, (len(names),) * 2), {"source": list(names), "target": list(names)}
    )
