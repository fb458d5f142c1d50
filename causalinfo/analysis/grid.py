"""From one value for each link to labelled arrays."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from causalinfo.analysis.plans import Link, cells
from causalinfo.analysis.setting import Nodes
from causalinfo.core.measures import INSTANTANEOUS_EXCHANGE, Measure


class Grid:
    """Lays (link, ...) out as (source, target, ...). For a single link, source and target are mere labels."""

    def __init__(self, nodes: Nodes, links: Sequence[Link], measure: Measure, **axes: np.ndarray) -> None:
        self.nodes, self.symmetric = nodes, measure == INSTANTANEOUS_EXCHANGE
        self.cells = cells(links)
        self.coords = xr.Coordinates({"source": list(nodes.names), "target": list(nodes.names), **axes})
        self.dims = ["source", "target", *axes]

    def matrix(self, values: np.ndarray) -> np.ndarray:
        size = len(self.nodes.names)
        matrix = np.full((size, size, *values.shape[1:]), np.nan)
        matrix[self.cells] = values
        if self.symmetric:
            matrix[self.cells[::-1]] = values
        return matrix

    def array(self, values: np.ndarray, name: str = "") -> xr.DataArray:
        """Axes beyond the grid's own are named for `name`."""
        matrix = self.matrix(values)
        further = [f"{name}_{axis}" for axis in range(matrix.ndim - len(self.dims))]
        array = xr.DataArray(matrix, self.coords, self.dims + further)
        return array.isel(source=0, target=1) if self.nodes.one_link else array

    def tested(
        self, value: np.ndarray, pvalue: np.ndarray, adjusted: np.ndarray, alpha: float
    ) -> dict[str, xr.DataArray]:
        """The four arrays of a Links result."""
        arrays = {
            "value": self.array(value),
            "pvalue": self.array(pvalue),
            "adjusted_pvalue": self.array(adjusted),
        }
        passed = arrays["adjusted_pvalue"].values <= alpha
        return arrays | {"significant": arrays["value"].copy(deep=False, data=passed)}
