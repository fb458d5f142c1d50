"""How much more a score varies than it would with white noise of constant size.

A score is the sum over rows of a feature of the source times the target's residual. One sandwich over the rows
allows for noise that changes in size, and the same sandwich over frequencies allows for noise with a memory.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import fft

from causalinfo.compiling import compiled

_LEAST_SLACK = 1e-3  # of 1 − leverage
# These three were set on simulated walks and narrow-band noise.
_BIAS_BY_FEEDBACK, _BIAS_A_CHANNEL, _BIAS_A_PREDICTOR = 4, 9, 0.05
_AT_A_UNIT_ROOT = 0.1  # the least concentration of power that a random walk is likely to show
_FEEDBACK_LAGS = 4


class Leverage(NamedTuple):
    """Of some orthonormal predictors: their squares summed in each row, or in each part of a frequency."""

    squares: np.ndarray
    n_predictors: int

    @classmethod
    def of(cls, predictors: np.ndarray) -> "Leverage":
        return cls(np.einsum("cr,cr->r", predictors, predictors), len(predictors))


def waves(columns: np.ndarray) -> np.ndarray:
    """(column, part): the real and imaginary parts of each frequency in turn."""
    return fft.rfft(columns, fft.next_fast_len(columns.shape[1], real=True)).view(columns.dtype)


class Rows(NamedTuple):
    """Consecutive rows, as (column, row). Over all the rows, each column has length 1."""

    features: np.ndarray
    residuals: np.ndarray
    predictors: np.ndarray  # orthonormal, for their leverage; may be empty
    spectrum: Leverage | None = None  # of the `waves` of other predictors, to stand in for theirs


class Regression(NamedTuple):
    """The fit that left the residuals."""

    n_rows: int
    n_predictors: int = 0
    n_further: int = 0  # curves, and channels beyond the two of the link
    free_share: float = 1  # of the rows, after means for each time or phase
    holds_features: bool = (
        False  # if not, each one's effect is taken out here, so that large responses stay evidence
    )


def inflation(
    chunks: Iterable[Rows], fit: Regression, n_sources: int = 1, *, timed: bool = True
) -> np.ndarray:
    """(feature, residual): the variance of each score over the usual one, and never less than 1.

    The features are those of `n_sources` in turn. Without `timed`, there is only the sandwich over the rows.
    """
    by_row, by_frequency, feedback, effects = _Sandwich(1, fit), _Sandwich(2, fit), _Feedback(), np.zeros(1)
    for rows in chunks:
        effects = effects if fit.holds_features else effects + rows.features @ rows.residuals.T
        by_row.add(rows.features, rows.residuals, Leverage.of(rows.predictors), 1, 1)
        if timed:
            length = rows.features.shape[1]
            size = fft.next_fast_len(length, real=True)
            # In a scan only the rows get the model's leverage, which spares transforming its predictors.
            seen = rows.predictors if fit.holds_features else rows.predictors[:0]
            leverage = rows.spectrum or Leverage.of(waves(seen))
            concentration = by_frequency.add(
                waves(rows.features), waves(rows.residuals), leverage, 2 / size, size / length
            )
            feedback.add(rows, concentration > _AT_A_UNIT_ROOT / 10 * length / fit.n_rows)
    variance = by_row.variance(effects)
    if (
        not fit.holds_features
    ):  # a slow change of size acts on all lags alike, and their median has less noise
        by_source = by_row.sandwich(effects).reshape(n_sources, -1, variance.shape[1])
        medians = np.repeat(np.median(by_source, axis=1), by_source.shape[1], axis=0)
        variance = np.maximum(variance, credible(medians, by_row.concentration[:, None]))
    if not timed:
        return variance
    bias = _bias(by_frequency.concentration[:, None], feedback.squared_correlation(), fit)
    return np.maximum(variance, by_frequency.variance(effects, fit.free_share)) + bias


def _bias(concentration: np.ndarray, feedback: np.ndarray, fit: Regression) -> np.ndarray:
    """The variance that covers the bias of least squares for a feature at few frequencies, as near a unit root.

    It comes where the residual feeds back into the feature (Stambaugh, 1999), and through each fitted term.
    """
    narrowness = np.maximum(concentration - 4 / fit.n_rows, 0)  # beyond that of white noise
    at_the_root = _BIAS_BY_FEEDBACK * np.minimum(narrowness / _AT_A_UNIT_ROOT, 1) ** 2 * feedback**1.5
    return at_the_root + narrowness * (
        _BIAS_A_CHANNEL * fit.n_further * feedback + fit.n_predictors * _BIAS_A_PREDICTOR
    )


class _Sandwich:
    """The jackknife's form (HC3), over cells that each hold `parts` numbers: a row's one, or a frequency's two."""

    def __init__(self, parts: int, fit: Regression) -> None:
        self.parts, self.n_rows, self.fitted = parts, fit.n_rows, fit.holds_features
        self.concentration = self.squares = self.crossed = self.own = np.zeros(1)

    def add(
        self, features: np.ndarray, residuals: np.ndarray, leverage: Leverage, scale: float, padding: float
    ) -> np.ndarray:
        """`scale` turns squares into shares of a column. Returns the sum of each feature's squared shares."""
        slack = 1 - self._by_cell(leverage.squares) * (scale * padding / self.parts)
        usual = (1 - leverage.n_predictors / self.n_rows) ** 2  # the degrees of freedom allow for this much
        if self.parts == 2:  # HC2, since the full correction costs a persistent source too much power
            slack, usual = np.sqrt(np.maximum(slack, 0)), np.sqrt(usual)
        own_leverage = 0 if leverage.n_predictors and self.fitted else padding / self.parts
        weights, concentration, own = _weights(features, self.parts, scale, slack, own_leverage)
        gain = usual * self.n_rows * padding / self.parts
        self.concentration = self.concentration + concentration
        self.squares = self.squares + gain * scale * (weights @ self._by_cell(np.square(residuals)).T).astype(
            float
        )
        if not self.fitted:
            weighted = features * np.repeat(weights, self.parts, axis=1)
            self.crossed = self.crossed + gain * scale * (weighted @ residuals.T).astype(float)
            self.own = self.own + gain * own[:, None]
        return concentration

    def _by_cell(self, squares: np.ndarray) -> np.ndarray:
        return squares if self.parts == 1 else squares[..., ::2] + squares[..., 1::2]

    def sandwich(self, effects: np.ndarray) -> np.ndarray:
        return (self.squares - 2 * effects * self.crossed + effects**2 * self.own) / np.maximum(
            1 - effects**2, _LEAST_SLACK
        )

    def variance(self, effects: np.ndarray, discount: float = 1) -> np.ndarray:
        return credible(discount * self.sandwich(effects), 4 * self.concentration[:, None])


def credible(variance: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """An excess over 1 counts as far as its square stands out from its `noise`, which would otherwise cost power."""
    excess = np.maximum(variance - 1, 1e-9)
    return 1 + np.maximum(excess - noise / excess, 0)


class _Feedback:
    """How far the residual moves a persistent feature over the next few rows."""

    def __init__(self) -> None:
        self.products = self.squares = np.zeros(1)

    def add(self, rows: Rows, asked: np.ndarray) -> None:
        products, squares = np.zeros((2, len(asked), len(rows.residuals))), np.zeros((2, len(asked), 1))
        levels = rows.features[asked].astype(float)
        for order in range(
            2 if asked.any() else 0
        ):  # a doubly persistent feature shows it in its differences
            changes = levels[:, _FEEDBACK_LAGS:] - levels[:, :-_FEEDBACK_LAGS]
            products[order, asked] = changes @ rows.residuals[:, order:][:, : changes.shape[1]].T
            squares[order, asked, 0] = np.vecdot(changes, changes) / _FEEDBACK_LAGS
            levels = np.diff(levels)
        self.products, self.squares = self.products + products, self.squares + squares

    def squared_correlation(self) -> np.ndarray:
        return np.minimum(np.max(np.square(self.products) / (self.squares + 1e-300), axis=0), 1)


@compiled(fastmath={"reassoc", "nnan"}, error_model="numpy")
def _weights(
    features: np.ndarray, parts: int, scale: float, slack: np.ndarray, own_leverage: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's share of a feature, raised by what the fit takes from that cell's residual.

    Also the sums of the shares times themselves, and times those weights.
    """
    kind = features.dtype.type
    weights, concentration, own = (
        np.empty((len(features), len(slack)), features.dtype),
        np.empty(len(features)),
        np.empty(len(features)),
    )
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
            left = max(min(slack[i], kind(1) - share * kind(own_leverage)), kind(_LEAST_SLACK))
            cells[i] = share / (left * left)
            plain += share * share
            weighted += share * cells[i]
        concentration[column], own[column] = plain, weighted
    return weights, concentration, own
