"""The likelihoods of a response, as functions of the linear predictor."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import betaln, gammaln

from causalinfo.compiling import compiled

FAMILIES = ("auto", "bernoulli", "poisson", "negative-binomial")

_SILENT = -80.0  # a predictor at which a response of 0 adds nothing to any sum
_FACTORS_PER_LOGARITHM = 256
_LEAST_DISPERSION = 1e-6


class Family(ABC):
    """A response (sample,), which is 0 at the samples in `gaps`: those that are not rows."""

    name: str
    dispersion = 0.0

    def __init__(self, response: np.ndarray, gaps: np.ndarray) -> None:
        self.response, self.gaps = response, gaps
        self.n_rows = len(response) - len(gaps)

    @cached_property
    def mean(self) -> float:
        return float(self.response.sum() / self.n_rows)

    def evaluate(self, predictor: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and each sample's score: the derivative by its predictor. Overwrites `predictor`."""
        predictor[self.gaps] = _SILENT
        linear = self.response @ predictor
        with np.errstate(over="ignore", invalid="ignore"):
            scores = np.exp(predictor, out=predictor)
            return float(linear + self._finish(scores)), scores

    @abstractmethod
    def _finish(self, exponentials: np.ndarray) -> float:
        """Turns exp(predictor) into the scores, and returns the rest of the log-likelihood."""

    @abstractmethod
    def weights(self, scores: np.ndarray) -> np.ndarray:
        """(sample,): minus the second derivative by the predictor."""

    @abstractmethod
    def log_probabilities(self, predictor: np.ndarray, response: np.ndarray) -> np.ndarray: ...

    def hazards(self, predictor: np.ndarray) -> np.ndarray:
        """(sample,): minus the log-probability of a response of 0. Overwrites `predictor`."""
        rates = self._exponentials(predictor)
        curvature = 1.0 if self.name == "bernoulli" else self.dispersion
        return np.log1p(curvature * rates) / curvature if curvature else rates

    def _exponentials(self, predictor: np.ndarray) -> np.ndarray:
        predictor[self.gaps] = _SILENT
        return np.exp(np.minimum(predictor, 300, out=predictor), out=predictor)

    @property
    @abstractmethod
    def constant_fit(self) -> tuple[float, float]:
        """The predictor and the mean weight of the model with an intercept alone."""


class Bernoulli(Family):
    name = "bernoulli"

    def _finish(self, exponentials: np.ndarray) -> float:
        return -_logistic_scores(exponentials, self.response)

    def weights(self, scores: np.ndarray) -> np.ndarray:
        size = np.abs(scores)
        return size * (1 - size)

    def log_probabilities(self, predictor: np.ndarray, response: np.ndarray) -> np.ndarray:
        return response * predictor - np.logaddexp(0, predictor)

    @property
    def constant_fit(self) -> tuple[float, float]:
        rate = np.clip(self.mean, 1e-12, 1 - 1e-12)
        return np.log(rate / (1 - rate)), rate * (1 - rate)


@compiled(fastmath={"reassoc"}, error_model="numpy")
def _logistic_scores(odds: np.ndarray, response: np.ndarray) -> float:
    """Overwrites the odds with the scores. Returns the sum of log(1 + odds), from logarithms of products."""
    total = 0.0
    for first in range(0, len(odds), _FACTORS_PER_LOGARITHM):
        block, observed = odds[first : first + _FACTORS_PER_LOGARITHM], response[first:]
        product = 1.0
        for i in range(len(block)):
            product *= 1 + block[i]
        total += np.log(product) if product < np.inf else np.log1p(block).sum()
        for i in range(len(block)):
            block[i] = observed[i] - block[i] / (1 + block[i])
    return total


class Counts(Family):
    """Negative binomial, with variance μ + dispersion·μ². Dispersion 0 is Poisson."""

    def __init__(self, response: np.ndarray, gaps: np.ndarray, dispersion: float = 0.0) -> None:
        super().__init__(response, gaps)
        self.dispersion = dispersion
        self.name = "negative-binomial" if dispersion else "poisson"

    @cached_property
    def _histogram(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.response[self.response > 0], return_counts=True)

    def _normaliser(self, dispersion: float) -> float:
        counts, frequencies = self._histogram
        return float(frequencies @ _log_normalisers(counts, dispersion))

    def _finish(self, exponentials: np.ndarray) -> float:
        rest = self._rest(exponentials, self.dispersion)
        spread = 1 + self.dispersion * exponentials if self.dispersion else None
        np.subtract(self.response, exponentials, out=exponentials)
        if spread is not None:
            exponentials /= spread
        return rest

    def _rest(self, rates: np.ndarray, dispersion: float) -> float:
        if not dispersion:
            return self._normaliser(0) - rates.sum()
        logarithms = np.log1p(dispersion * rates)
        return self._normaliser(dispersion) - self.response @ logarithms - logarithms.sum() / dispersion

    def weights(self, scores: np.ndarray) -> np.ndarray:
        dispersion, response = self.dispersion, self.response
        return np.maximum((response - scores) * (1 + dispersion * scores) / (1 + dispersion * response), 0)

    def log_probabilities(self, predictor: np.ndarray, response: np.ndarray) -> np.ndarray:
        rates, dispersion = np.exp(predictor), self.dispersion
        rest = (response + 1 / dispersion) * np.log1p(dispersion * rates) if dispersion else rates
        normalisers = np.where(response > 0, _log_normalisers(np.maximum(response, 1), dispersion), 0)
        return normalisers + response * predictor - rest

    @property
    def constant_fit(self) -> tuple[float, float]:
        rate = max(self.mean, 1e-12)
        return np.log(rate), rate / (1 + self.dispersion * rate)

    def adapted(self, predictor: np.ndarray, evidence: float) -> "Counts":
        """With the dispersion that fits best; a Poisson response gets one if its z score exceeds `evidence`."""
        rates, dispersion = self._exponentials(predictor), self.dispersion
        if not dispersion:
            excess, squares = ((self.response - rates) ** 2 - self.response).sum(), rates @ rates
            if excess <= evidence * np.sqrt(2 * squares):
                return self
            dispersion = np.clip(excess / squares, _LEAST_DISPERSION, 10)
        adapted = Counts(self.response, self.gaps, self._best_dispersion(rates, dispersion))
        adapted._histogram = self._histogram
        return adapted

    def _best_dispersion(self, rates: np.ndarray, dispersion: float, spacing: float = 0.003) -> float:
        """Newton's method on its logarithm, with differences for derivatives."""
        for _ in range(40):
            below, at, above = (self._rest(rates, dispersion * np.exp(h)) for h in (-spacing, 0, spacing))
            slope, curvature = (above - below) / (2 * spacing), (2 * at - above - below) / spacing**2
            step = slope / max(curvature, abs(slope), 1e-300)
            dispersion = max(dispersion * np.exp(step), _LEAST_DISPERSION)
            if slope * step < 1e-5 or dispersion == _LEAST_DISPERSION:
                break
        return float(dispersion)


def _log_normalisers(counts: np.ndarray, dispersion: float) -> np.ndarray:
    """The part of log P(count) that does not depend on the rate, for counts of 1 or more."""
    if not dispersion:
        return -gammaln(counts + 1)
    return counts * np.log(dispersion) - np.log(counts) - betaln(counts, 1 / dispersion)
