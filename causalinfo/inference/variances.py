"""How much more a score varies than it would with white noise of constant size.

A score is the sum over rows of a feature of the source times the target's residual. One sandwich over the rows
allows for noise that changes in size, and the same sandwich over frequencies allows for noise with a memory.
"""

from collections.abc import Iterable

import numpy as np
from numba import njit
from scipy import fft

_LEAST_SLACK = 1e-3  # of 1 − leverage
# Least squares is biased for a feature that lies at few frequencies, as near a unit root: where the residual feeds
# back into it (Stambaugh, 1999), and through each fitted lag. The variance that covers this, for a single frequency:
_BIAS_BY_FEEDBACK, _BIAS_A_PREDICTOR = 6.0, 0.05
_BROAD = 0.01  # a concentration of power below which that bias is negligible


def inflation(
    chunks: Iterable[tuple[np.ndarray, np.ndarray]],
    n_rows: int,
    n_predictors: int = 0,
    *,
    fitted: bool = False,
    timed: bool = True,
) -> np.ndarray:
    """(feature, residual): the variance of each score over the usual one, and never less than 1.

    Each chunk holds consecutive rows of the features (feature, row) and of the residuals (residual, row). Over all
    chunks, each of those has length 1. Unless the residuals' model has `fitted` the features, each one's effect
    is first taken out, so that a few large responses stay evidence. Without `timed`, the noise has no memory.
    """
    by_row, by_frequency, leads, effects = _Sandwich(1, fitted), _Sandwich(2, fitted), _Leads(), np.zeros(1)
    for features, residuals in chunks:
        effects = effects if fitted else effects + features @ residuals.T
        by_row.add(features, residuals, n_rows)
        if timed:
            length = features.shape[1]
            size = fft.next_fast_len(length, real=True)
            waves = (fft.rfft(each, size).view(each.dtype) for each in (features, residuals))
            concentration = by_frequency.add(*waves, n_rows * size / length / 2, 2 / size)
            leads.add(features, residuals, concentration > _BROAD * length / n_rows)
    if not timed:
        return by_row.variance(effects)
    narrowness = np.maximum(by_frequency.concentration[:, None] - 4 / n_rows, 0)  # beyond that of white noise
    persistence = narrowness * (
        _BIAS_BY_FEEDBACK * leads.squared_correlation() + _BIAS_A_PREDICTOR * n_predictors
    )
    return np.maximum(by_row.variance(effects), by_frequency.variance(effects)) + persistence


class _Sandwich:
    """The jackknife's form (HC3), over cells that each hold `parts` numbers: a row's one, or a frequency's two."""

    def __init__(self, parts: int, fitted: bool) -> None:
        self.parts, self.fitted = parts, fitted
        self.concentration = self.squares = self.crossed = self.own = np.zeros(1)

    def add(
        self, features: np.ndarray, residuals: np.ndarray, n_cells: float, scale: float = 1
    ) -> np.ndarray:
        """`scale` makes the squares add up to 1. Returns the sum of the squares of each feature's shares."""
        weights, concentration, own = _weights(features, self.parts, scale)
        self.concentration = self.concentration + concentration
        squares = np.square(residuals)
        squares = squares if self.parts == 1 else squares[:, ::2] + squares[:, 1::2]
        self.squares = self.squares + n_cells * scale * (weights @ squares.T).astype(float)
        if not self.fitted:
            weighted = features * np.repeat(weights, self.parts, axis=1)
            self.crossed = self.crossed + n_cells * scale * (weighted @ residuals.T).astype(float)
            self.own = self.own + n_cells * own[:, None]
        return concentration

    def variance(self, effects: np.ndarray) -> np.ndarray:
        """An excess counts as far as it stands out from its own noise, which would otherwise cost power."""
        left = np.maximum(1 - effects**2, _LEAST_SLACK)
        excess = np.maximum(
            (self.squares - 2 * effects * self.crossed + effects**2 * self.own) / left - 1, 1e-9
        )
        return 1 + np.maximum(excess - 2 / self.parts * self.concentration[:, None] / excess, 0)


class _Leads:
    """How the residual moves the feature's next value. With a persistent feature, that biases the score."""

    def __init__(self) -> None:
        self.products = self.squares = np.zeros(1)

    def add(self, features: np.ndarray, residuals: np.ndarray, asked: np.ndarray) -> None:
        products, squares = np.zeros((2, len(features), len(residuals))), np.zeros((2, len(features), 1))
        changes = features[asked].astype(float)
        for order in range(
            2 if asked.any() else 0
        ):  # the second differences serve a doubly persistent feature
            changes = np.diff(changes)
            products[order, asked] = changes @ residuals[:, order:-1].T
            squares[order, asked, 0] = np.vecdot(changes, changes)
        self.products, self.squares = self.products + products, self.squares + squares

    def squared_correlation(self) -> np.ndarray:
        return np.max(np.square(self.products) / (self.squares + 1e-300), axis=0)


@njit(cache=True, nogil=True, fastmath={"reassoc", "nnan"}, error_model="numpy")
def _weights(features: np.ndarray, parts: int, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's share of a feature, raised by what a fit takes from that cell's residual.

    Also the sums of the shares times themselves, and times those weights.
    """
    kind = features.dtype.type
    weights = np.empty((len(features), features.shape[1] // parts), features.dtype)
    concentration, own = np.empty(len(features)), np.empty(len(features))
    for column in range(len(features)):
        values, cells, plain, weighted = features[column], weights[column], kind(0), kind(0)
        if parts == 1:
            for i in range(len(cells)):
                cells[i] = values[i] * values[i]
        else:
            for i in range(len(cells)):
                cells[i] = values[2 * i] * values[2 * i] + values[2 * i + 1] * values[2 * i + 1]
        for i in range(len(cells)):
            share = cells[i] * kind(scale)
            slack = max(kind(1) - share * kind(1 / parts), kind(_LEAST_SLACK))
            cells[i] = share / (slack * slack)
            plain += share * share
            weighted += share * cells[i]
        concentration[column], own[column] = plain, weighted
    return weights, concentration, own
