"""Least squares that takes one sample at a time."""

import numpy as np

from causalinfo.compiling import compiled


@compiled()
def recursive_residuals(
    values: np.ndarray,
    valid: np.ndarray,
    trial: np.ndarray,
    time: np.ndarray,
    basis: np.ndarray,
    forgetting: float,
) -> np.ndarray:
    """Each sample's error when least squares forecasts it from its own trial, scaled to the noise's size."""
    size = basis.shape[1]
    residuals = np.full(len(values), np.nan)
    triangle, row, seen, fading = np.zeros((size, size + 1)), np.empty(size + 1), 0, np.sqrt(forgetting)
    for sample in range(len(values)):
        if trial[sample] != trial[sample - 1]:
            triangle[:], seen = 0, 0
        if not valid[sample]:
            continue
        row[:size], row[size] = basis[time[sample]], values[sample]
        for i in range(size):  # Givens rotations take the row into the triangle, and leave the residual
            length = np.hypot(fading * triangle[i, i], row[i])
            cos, sin = (fading * triangle[i, i] / length, row[i] / length) if length > 0 else (1.0, 0.0)
            for j in range(i, size + 1):
                old = fading * triangle[i, j]
                triangle[i, j], row[j] = cos * old + sin * row[j], cos * row[j] - sin * old
        seen += 1
        if seen > size:
            residuals[sample] = row[size]
    return residuals
