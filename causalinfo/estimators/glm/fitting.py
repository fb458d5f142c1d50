"""Maximum likelihood on subsets of a matrix's columns."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causalinfo.estimators.glm.families import Counts, Family
from causalinfo.estimators.glm.matrix import Matrix

# Keeps coefficients finite under separation, where it costs about 1e-5 in log-likelihood.
RIDGE = 1e-6

_GAIN_LEFT = 1e-6
_STEPS_PER_HESSIAN = 12
_MOST_STEPS = 400
_LONGEST_STEP = 6.0
# The z score of overdispersion at which Poisson gives way: in an anchor, and in a neighbour of a Poisson anchor.
_EVIDENCE_IN_ANCHOR, _EVIDENCE_IN_NEIGHBOUR = 2.0, 5.0


class Fit(NamedTuple):
    """`coefficients` and `gradient` cover all columns; the coefficients are 0 outside the model."""

    coefficients: np.ndarray
    log_likelihood: float
    gradient: np.ndarray
    dispersion: float = 0.0
    converged: bool = True


class Curvature:
    """A Hessian's block, factorised."""

    def __init__(self, hessian: np.ndarray, active: np.ndarray) -> None:
        block = hessian[active][:, active]
        block.flat[:: len(block) + 1] += RIDGE + 1e-12 * block.diagonal()
        self.factor = lapack.dpotrf(block.T, overwrite_a=True)[0]

    def solve(self, right: np.ndarray) -> np.ndarray:
        return lapack.dpotrs(self.factor, right)[0]

    def inverse(self) -> np.ndarray:
        upper = lapack.dpotri(self.factor)[0]
        return upper + np.triu(upper, 1).T


def maximise(
    matrix: Matrix, family: Family, active: np.ndarray, start: np.ndarray, curvature: Curvature
) -> Fit:
    """Limited-memory BFGS around `curvature`, which is renewed if that is slow to converge.

    A gradient costs time in proportion to the spikes, and a Hessian in proportion to their close pairs.
    """
    fit, scores = _evaluate(matrix, family, start)
    memory: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(_MOST_STEPS):
        if len(memory) == _STEPS_PER_HESSIAN:
            curvature, memory = Curvature(matrix.gram(family.weights(scores)), active), []
        slope = _slope(fit, active)
        step = _direction(slope, curvature, memory)
        if slope @ step < 2 * _GAIN_LEFT + 1e-13 * abs(fit.log_likelihood):
            return fit
        if (found := _line_search(matrix, family, active, fit, step)) is None:
            return fit  # what is left to gain is below rounding
        moved, scores = found
        memory.append(((moved.coefficients - fit.coefficients)[active], slope - _slope(moved, active)))
        fit = moved
    return fit._replace(converged=False)


def _evaluate(matrix: Matrix, family: Family, coefficients: np.ndarray) -> tuple[Fit, np.ndarray]:
    log_likelihood, scores = family.evaluate(matrix.product(coefficients))
    with np.errstate(invalid="ignore", over="ignore"):
        return Fit(coefficients, log_likelihood, matrix.project(scores), family.dispersion), scores


def _slope(fit: Fit, active: np.ndarray) -> np.ndarray:
    return (fit.gradient - RIDGE * fit.coefficients)[active]


def _penalised(fit: Fit) -> float:
    return fit.log_likelihood - RIDGE / 2 * (fit.coefficients @ fit.coefficients)


def _direction(
    slope: np.ndarray, curvature: Curvature, memory: list[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    if not memory:
        return curvature.solve(slope)
    step, change = memory[-1]
    if (bend := step @ change) <= 0:
        return _direction(slope, curvature, memory[:-1])
    share = step @ slope / bend
    direction = _direction(slope - share * change, curvature, memory[:-1])
    return direction + (share - change @ direction / bend) * step


def _line_search(
    matrix: Matrix, family: Family, active: np.ndarray, fit: Fit, step: np.ndarray
) -> tuple[Fit, np.ndarray] | None:
    length = min(1, max(_LONGEST_STEP, np.abs(fit.coefficients).max()) / np.abs(step).max())
    promised = _slope(fit, active) @ step
    for _ in range(25):
        coefficients = fit.coefficients.copy()
        coefficients[active] += length * step
        moved, scores = _evaluate(matrix, family, coefficients)
        if _penalised(moved) > _penalised(fit) + 0.01 * length * promised:
            return moved, scores
        length *= 0.4
    return None


def _with_dispersion(matrix: Matrix, family: Counts, active: np.ndarray, fit: Fit, evidence: float) -> Fit:
    """Fits the dispersion and the coefficients by turns. They are nearly orthogonal, so few turns are needed."""
    for _ in range(30):
        if (adapted := family.adapted(matrix.product(fit.coefficients), evidence)) is family:
            break
        scores = adapted.evaluate(matrix.product(fit.coefficients))[1]
        curvature = Curvature(matrix.gram(adapted.weights(scores)), active)
        before, family = fit, adapted
        fit = maximise(matrix, family, active, fit.coefficients, curvature)
        if abs(fit.log_likelihood - before.log_likelihood) < 1e-3:
            break
    return fit


def fit_afresh(matrix: Matrix, family: Family, active: np.ndarray, dispersed: str) -> Fit:
    """`dispersed` is "never", "always" or "auto"."""
    intercept, weight = family.constant_fit
    start = np.zeros(matrix.n_columns)
    start[0] = intercept
    fit = maximise(matrix, family, active, start, Curvature(weight * matrix.plain_gram, active))
    if dispersed == "never" or not isinstance(family, Counts):
        return fit
    return _with_dispersion(matrix, family, active, fit, _EVIDENCE_IN_ANCHOR if dispersed == "auto" else 0)


class Anchor:
    """A fitted model, from which models with a few columns more or fewer are reached in a few steps."""

    def __init__(self, matrix: Matrix, family: Family, active: np.ndarray, fit: Fit, dispersed: str) -> None:
        self.matrix, self.family, self.active, self.fit, self.dispersed = (
            matrix,
            family,
            active,
            fit,
            dispersed,
        )

    @cached_property
    def scores(self) -> np.ndarray:
        return self.family.evaluate(self.matrix.product(self.fit.coefficients))[1]

    @cached_property
    def hessian(self) -> np.ndarray:
        return self.matrix.gram(self.family.weights(self.scores))

    @cached_property
    def covariance(self) -> np.ndarray:
        """(column, column), 0 outside the model."""
        covariance = np.zeros_like(self.hessian)
        covariance[np.ix_(self.active, self.active)] = Curvature(self.hessian, self.active).inverse()
        return covariance

    def neighbour(self, active: np.ndarray) -> Fit:
        """The exact fit of another model."""
        if np.array_equal(active, self.active):
            return self.fit
        curvature = Curvature(self.hessian, active)
        start = np.where(active, self.fit.coefficients, 0)
        pull = self.fit.gradient - RIDGE * start + self.hessian @ (self.fit.coefficients - start)
        step = curvature.solve(pull[active])
        if np.abs(step).max() < 1:  # further away, the quadratic is a poor guide
            start[active] += step
        fit = maximise(self.matrix, self.family, active, start, curvature)
        if not fit.log_likelihood > self._floor:
            return fit_afresh(self.matrix, self.family, active, self.dispersed)
        if self.dispersed == "never" or not isinstance(self.family, Counts):
            return fit
        return _with_dispersion(self.matrix, self.family, active, fit, _EVIDENCE_IN_NEIGHBOUR)

    @cached_property
    def _floor(self) -> float:
        """No maximum lies below the constant model, so a fit that does was stuck at a start that overflows."""
        return self.family.evaluate(np.full(len(self.matrix.is_row), self.family.constant_fit[0]))[0] - 1e-3

    def approximate_neighbour(self, active: np.ndarray) -> Fit | None:
        """The fit of the quadratic around this model, if columns are only added or only dropped, and barely matter.

        Only the entries of the columns that differ are filled in.
        """
        added, dropped = np.flatnonzero(active & ~self.active), np.flatnonzero(self.active & ~active)
        if bool(len(added)) == bool(len(dropped)):
            return None
        coefficients, gradient = self.fit.coefficients.copy(), self.fit.gradient.copy()
        if len(added):
            cross = self.hessian[added]
            information = cross[:, added] - cross @ self.covariance @ cross.T + RIDGE * np.eye(len(added))
            coefficients[added] = effect = np.linalg.solve(information, gradient[added])
            gain = effect @ gradient[added] / 2
        else:
            effect = coefficients[dropped]
            gradient[dropped] = np.linalg.solve(self.covariance[np.ix_(dropped, dropped)], effect)
            gain = -effect @ gradient[dropped] / 2
        if np.abs(effect).max() > 0.5 or 2 * abs(gain) > len(effect) + 2 * np.sqrt(len(effect)):
            return None
        return Fit(coefficients, self.fit.log_likelihood + gain, gradient, self.fit.dispersion)
