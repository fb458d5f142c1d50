"""Finds where the responses bend: in which columns and pairs, and along which sums, steps and triples.

Each stage fits the clearest remaining pattern and looks again, so that a strong effect neither hides a
weak one nor lends its weight to a column that merely correlates with its cause.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from causalinfo.numerics.smooth.curves import (
    cosines,
    half_wave,
    highest_order,
    normalise,
    squash,
    standardise,
)
from causalinfo.numerics.smooth.spans import extend_span, linear_span, remove
from causalinfo.numerics.tails import log_chi2_tail

SEARCH_ROWS = 5000
MAX_STAGES = 10
MAX_SUMS = 3
MAX_PAIR_SUMS = 2
MAX_STEPS = 3
MAX_TRIPLE_COLUMNS = 16
STAGE_LEVEL = np.log(1e-3)
STEP_SCORE = 20  # a χ² that the best of all thresholds passes by chance about once in a thousand
_SCORED_ORDERS = 6
_KNOTS = np.linspace(-2, 2, 9)[:, None]

Pattern = tuple[float, Callable[[], None]]  # its corrected log p-value, and how to fit it


class Structure:
    """The nonlinear patterns of `responses` in standardised `columns`.

    `curve_weights` and `pair_weights` are about 1 where there is only noise. With `derive`, weighted sums
    of the columns join them as further columns, and `special_terms` holds steps and triple products.
    """

    def __init__(self, responses: np.ndarray, columns: np.ndarray, *, derive: bool = True) -> None:
        sample = slice(None, None, -(-columns.shape[1] // SEARCH_ROWS))
        self._responses, self._given, self._derive = responses[:, sample], columns[:, sample], derive
        self._basis = linear_span(self._given)
        self._sums = self._linear_predictors()
        self._steps: list[tuple[int, float]] = []
        self._triples: list[tuple[int, ...]] = []
        self._refresh()
        self._found_curves, self._found_pairs = np.zeros(len(self._waves)), np.zeros((len(columns),) * 2)
        self._search()

    def with_sums(self, columns: np.ndarray) -> np.ndarray:
        return np.concatenate([columns, standardise(self._sums @ columns)])

    def special_terms(self, columns: np.ndarray) -> np.ndarray:
        """(term, row), from the output of `with_sums`."""
        terms = [columns[column] > threshold for column, threshold in self._steps]
        terms += [columns[list(triple)].prod(axis=0) for triple in self._triples]
        return normalise(np.array(terms, float).reshape(-1, columns.shape[1]))

    @property
    def n_patterns(self) -> int:
        found = np.count_nonzero(self._found_curves) + np.count_nonzero(self._found_pairs) // 2
        return int(found) + len(self._triples)

    def _refresh(self) -> None:
        self._columns = self.with_sums(self._given)
        self._waves = half_wave(self._columns)
        self._probes = normalise(cosines(self._waves, _SCORED_ORDERS + 1)[2:])

    def _linear_predictors(self) -> np.ndarray:
        """A curve of a response's linear prediction covers a saturating sum of many columns."""
        if not self._derive or len(self._given) == 1:
            return np.empty((0, len(self._given)))
        gram = self._given @ self._given.T
        gram[np.diag_indices_from(gram)] += 1e-9 * self._given.shape[1]
        return np.linalg.solve(gram, self._given @ self._responses[:MAX_SUMS].T).T

    def _search(self) -> None:
        for stage in range(MAX_STAGES + 1):
            guides = self._guides()
            curves, pairs = self._curve_evidence(guides), self._pair_evidence(guides)
            patterns = [self._best_curve(curves), self._best_pair(pairs), *self._best_triple(guides)]
            log_pvalue, take = min(patterns, key=lambda pattern: pattern[0])
            if log_pvalue > STAGE_LEVEL or stage == MAX_STAGES or len(self._basis) > guides.shape[1] / 3:
                break
            take()
        self.curve_weights = np.sqrt(np.maximum(np.maximum(curves.max(axis=1), self._found_curves), 1))
        self.pair_weights = np.sqrt(np.maximum(np.maximum(pairs, self._found_pairs), 1))

    def _guides(self) -> np.ndarray:
        """What is left of the responses, with tame tails and unit variance; 0 where nothing is."""
        residuals = remove(self._responses, self._basis)
        residuals[np.linalg.norm(residuals, axis=1) < 1e-7 * np.linalg.norm(self._responses, axis=1)] = 0
        return normalise(squash(standardise(residuals), 4.0)) * np.sqrt(residuals.shape[1])

    def _curve_evidence(self, guides: np.ndarray) -> np.ndarray:
        """(column, response): the mean χ² of the column's cosines."""
        return np.square(self._probes @ guides.T).mean(axis=0)

    def _pair_evidence(self, guides: np.ndarray) -> np.ndarray:
        """(column, column): the mean χ² of the products of their first two cosines, for the best response."""
        n_columns, n_rows = self._given.shape
        factors = np.concatenate([normalise(self._waves[:n_columns].copy()), self._probes[0, :n_columns]])
        evidence = np.zeros((n_columns, n_columns))
        for guide in guides:
            scores = n_rows * np.square((factors * guide) @ factors.T)
            evidence = np.maximum(evidence, scores.reshape(2, n_columns, 2, n_columns).mean(axis=(0, 2)))
        np.fill_diagonal(evidence, 0)
        return evidence

    def _best_curve(self, evidence: np.ndarray) -> Pattern:
        open_evidence = evidence.max(axis=1) * (self._found_curves == 0)
        open_evidence[len(self._given) :] *= 0.8  # a sum must do clearly better than its main column
        column = int(open_evidence.argmax())
        log_pvalue = log_chi2_tail(open_evidence[column] * _SCORED_ORDERS, _SCORED_ORDERS)
        return float(log_pvalue + np.log(evidence.size)), partial(self._take_curve, column, evidence[column])

    def _best_pair(self, evidence: np.ndarray) -> Pattern:
        open_evidence = evidence * (self._found_pairs == 0)
        left, right = divmod(int(open_evidence.argmax()), len(evidence))
        log_pvalue = log_chi2_tail(open_evidence[left, right] * 4, 4) + np.log(evidence.size)
        return float(log_pvalue), partial(self._take_pair, left, right, evidence[left, right])

    def _best_triple(self, guides: np.ndarray) -> list[Pattern]:
        if not (self._derive and 3 <= len(self._given) <= MAX_TRIPLE_COLUMNS):
            return []
        waves = normalise(self._waves[: len(self._given)].copy())
        left, right = np.array(list(combinations(range(len(waves)), 2))).T
        pairs = normalise(waves[left] * waves[right])
        scores = np.max([np.square(pairs @ (waves * guide).T) for guide in guides], axis=0)
        scores *= (right[:, None] < np.arange(len(waves))) / (np.square(pairs) @ np.square(waves).T + 1e-300)
        pair, third = divmod(int(scores.argmax()), len(waves))
        triple = (int(left[pair]), int(right[pair]), third)
        log_pvalue = log_chi2_tail(scores.max(), 1) + np.log(scores.size)
        return [] if triple in self._triples else [(float(log_pvalue), partial(self._take_triple, triple))]

    def _take_curve(self, column: int, evidence: np.ndarray) -> None:
        self._found_curves[column] = evidence.max()
        if (index := column - len(self._given)) >= 0:
            response = self._responses[evidence.argmax()]
            self._sums[index] = _refined(self._sums[index], self._given, response, self._basis)
            self._refresh()
        terms = cosines(self._waves[column], highest_order(self._given.shape[1]))
        terms[0] = np.square(self._columns[column])
        self._fit(terms)
        if self._derive:
            self._take_steps(column)

    def _take_pair(self, left: int, right: int, evidence: float) -> None:
        self._found_pairs[left, right] = self._found_pairs[right, left] = evidence
        if self._derive and np.count_nonzero(self._found_pairs) <= 2 * MAX_PAIR_SUMS:
            self._take_diagonal(left, right)
        factors = cosines(self._waves[[left, right]], 3)
        terms = (factors[:, None, 0] * factors[None, :, 1]).reshape(-1, factors.shape[2])
        terms[0] = self._columns[left] * self._columns[right]
        self._fit(terms)

    def _take_diagonal(self, left: int, right: int) -> None:
        """A surface with a crease, such as |a − b|, needs many products but only one curve of a sum."""
        sums = np.zeros((2, len(self._given)))
        sums[:, left], sums[:, right] = 1, (1, -1)
        probes = normalise(cosines(half_wave(standardise(sums @ self._given)), _SCORED_ORDERS + 1)[2:])
        evidence = np.square(probes @ self._guides().T).mean(axis=0)
        best = int(evidence.max(axis=1).argmax())
        if evidence[best].max() > 2 * evidence[1 - best].max():  # a plain product bends along both alike
            self._sums = np.vstack([self._sums, sums[best]])
            self._found_curves = np.append(self._found_curves, 0)
            self._take_curve(len(self._found_curves) - 1, evidence[best])

    def _take_triple(self, triple: tuple[int, ...]) -> None:
        self._triples.append(triple)
        self._fit(self._columns[list(triple)].prod(axis=0, keepdims=True))

    def _take_steps(self, column: int) -> None:
        """Cosines ring around a jump, so each curve that is found is searched for some."""
        for _ in range(MAX_STEPS):
            score, threshold = best_step(self._columns[column], self._guides(), self._basis)
            if score < STEP_SCORE:
                break
            self._steps.append((column, threshold))
            self._fit((self._columns[[column]] > threshold).astype(float))

    def _fit(self, terms: np.ndarray) -> None:
        self._basis = extend_span(self._basis, normalise(terms))


def best_step(column: np.ndarray, guides: np.ndarray, basis: np.ndarray) -> tuple[float, float]:
    """The χ² of the best threshold, given the basis, and that threshold."""
    order = np.argsort(column)
    below = np.cumsum(basis[:, order], axis=1)[:, :-1]
    variance = np.arange(1, len(column)) - np.einsum("ij,ij->j", below, below)
    totals = np.cumsum(remove(guides, basis)[:, order], axis=1)[:, :-1]
    scores = np.square(totals).max(axis=0) / np.maximum(variance, 1) * (np.diff(column[order]) > 1e-9)
    best = int(scores.argmax())
    return float(scores[best]), float(column[order[best : best + 2]].mean())


def _refined(weights: np.ndarray, columns: np.ndarray, response: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The weights of the sum along which the response bends, by Gauss-Newton steps (projection pursuit)."""
    for _ in range(5):
        weights = weights / np.std(weights @ columns)
        total = weights @ columns
        units = np.tanh(2 * (total - _KNOTS))
        slope = 2 * _coefficients(units, response, basis) @ (1 - np.square(units))
        along = columns @ total / (total @ total)  # stretching the sum only changes the curve
        sideways = slope * (columns - np.outer(along, total))
        step = _coefficients(np.concatenate([sideways, units]), response, basis)[: len(columns)]
        step -= (step @ along) * weights
        weights = weights + step / max(1, 2 * np.std(step @ columns))
    return weights


def _coefficients(terms: np.ndarray, response: np.ndarray, basis: np.ndarray) -> np.ndarray:
    terms = remove(terms, basis)
    return np.linalg.lstsq(terms @ terms.T, terms @ response, rcond=1e-9)[0]
