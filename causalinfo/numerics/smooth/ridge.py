"""Ridge regression for every penalty at once, with exact held-out residuals."""

import numpy as np

from causalinfo.numerics.smooth.spans import MIN_SLACK, leverage, remove, row_blocks, transform_in_place

PENALTIES = np.append(np.inf, 10.0 ** np.arange(1, -9.1, -0.75))  # relative to the largest eigenvalue


class Ridge:
    """`free` is orthonormal and unpenalised. `penalised` is orthogonal to it, and is overwritten."""

    def __init__(self, free: np.ndarray, penalised: np.ndarray) -> None:
        spectrum, rotation = np.linalg.eigh(penalised @ penalised.T)
        largest = spectrum.max(initial=1e-9)
        kept = spectrum > 1e-11 * largest
        spectrum = spectrum[kept]
        self._free = free
        self._directions = transform_in_place(rotation[:, kept].T / np.sqrt(spectrum)[:, None], penalised)
        self._shrinkage = spectrum / (spectrum + largest * PENALTIES[:, None])
        self._slack = 1 - leverage(free)

    def loo_residuals(self, responses: np.ndarray) -> np.ndarray:
        """Each response's leave-one-out residuals, at its own best penalty."""
        residuals = remove(responses, self._free)
        for residual in residuals:
            coefficients = self._directions @ residual
            shrinkage = self._shrinkage[[self._best_penalty(residual, coefficients)]]
            for rows in row_blocks(len(residual)):
                residual[rows] = self._left_out(residual, coefficients, shrinkage, rows)[0]
        return residuals

    def _best_penalty(self, residual: np.ndarray, coefficients: np.ndarray) -> int:
        """The penalty with the least error, or infinity unless that is a standard error worse."""
        gain, spread = np.zeros((2, len(self._shrinkage)))
        for rows in row_blocks(len(residual)):
            errors = np.square(self._left_out(residual, coefficients, self._shrinkage, rows))
            gains = errors[0] - errors
            gain += gains.sum(axis=1)
            spread += np.einsum("ij,ij->i", gains, gains)
        return int(np.argmax(np.where(gain > np.sqrt(spread), gain, 0)))

    def _left_out(
        self, residual: np.ndarray, coefficients: np.ndarray, shrinkage: np.ndarray, rows: slice
    ) -> np.ndarray:
        directions = self._directions[:, rows]
        slack = self._slack[rows] - shrinkage @ np.square(directions)
        return (residual[rows] - (shrinkage * coefficients) @ directions) / np.maximum(slack, MIN_SLACK)
