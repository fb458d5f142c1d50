"""The target's density given its predictors: a centre and a spread by kernel regression, and a shape of errors.

Arrays are (column, row), and rows come fold by fold.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from causalinfo.estimators.kernel.kernels import LinearTerms, Metric, Space, spread_rows
from causalinfo.estimators.kernel.ridge import FoldedRidge, even_slices
from causalinfo.estimators.ties import normal_scores
from causalinfo.numerics.smooth.curves import squash, standardise
from causalinfo.numerics.spread import log_sizes, news_of, spread_terms
from causalinfo.numerics.warp import Warp

FREEDOM = 5  # of the Student's t by which centre and spread are fitted; the final shape is free
PILOT_ROWS = 2000
_MOST_ROUNDS = 3
_STRONG = 0.05  # nats
_FARTHEST = 4.0  # deviations
_TINY = 1e-30
_NEWS_A_CHANNEL = 5
_ALIKE = 0.7  # a correlation
_SETTLED = 0.03  # nats gained in a round
_WIDEST = 4.0  # how far a row's log spread may lie from the median
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class Inputs(NamedTuple):
    """Predictors as they are and as normal scores, and the channel of each."""

    values: np.ndarray
    scores: np.ndarray
    channels: np.ndarray

    def coordinates(self) -> np.ndarray:
        """For a kernel: the scores, and the news of a persistent channel, whose steps the scores are too coarse for."""
        news = np.arcsinh(2 * news_of(self.values, self.channels))
        news /= news.std(axis=1, keepdims=True) + _TINY
        differs = np.abs(np.mean(news * self.scores, axis=1)) < _ALIKE
        more_recent = np.tril(self.channels[:, None] == self.channels, -1).sum(axis=1)
        return np.concatenate(
            [self.scores, news[differs & (more_recent < _NEWS_A_CHANNEL)]], dtype=np.float32
        )


class Fit(NamedTuple):
    """Held-out errors, and the log of their predicted spread."""

    errors: np.ndarray
    log_spread: np.ndarray

    @property
    def standard(self) -> np.ndarray:
        return self.errors * np.exp(-self.log_spread)

    def loss(self) -> float:
        return float(
            np.mean(self.log_spread + (FREEDOM + 1) / 2 * np.log1p(np.square(self.standard) / FREEDOM))
        )


class Verdict(NamedTuple):
    """For each row, by fits that did not see its fold: minus the log density, and the standardised error."""

    surprise: np.ndarray
    errors: np.ndarray


class Regression(NamedTuple):
    """A version of the target, and its terms. Single precision is enough once its linear part is gone."""

    left: np.ndarray
    cost: np.ndarray  # what turns its surprise into the target's own
    linear: np.ndarray
    groups: list[np.ndarray]

    def at(self, rows: np.ndarray) -> "Regression":
        return Regression(
            self.left[rows], self.cost[rows], self.linear[:, rows], [g[:, rows] for g in self.groups]
        )

    def verdict(self, fit: Fit) -> Verdict:
        return Verdict(self.cost + fit.log_spread + _shape_surprise(fit.standard), fit.standard)


class Density:
    """Of a target given some predictors, and grown from there by any source."""

    def __init__(
        self, target: np.ndarray, given: Inputs, folds: Sequence[slice], space: Space, *, atomic: bool
    ) -> None:
        self._given, self._folds, self._space = given, folds, space
        self._few = spread_rows(len(target), PILOT_ROWS)
        warp, scores = Warp.of(target), normal_scores(target[None])[0]
        cost = _warp_surprise(warp, target) - np.square(scores) / 2 - _LOG_ROOT_TWO_PI
        # In the values as they are, a density would collapse onto one that many rows share.
        self._versions = [(True, scores, cost), (False, target, np.zeros(len(target)))][: 1 if atomic else 2]
        plain, self._coordinates = self._regressions(given), given.coordinates()
        self._curves = self._kernel_terms(
            self._coordinates, np.array([each.left for each in plain]), plain[-1].linear
        )
        chosen = self._best(plain, self._curves)
        self._scored, self._regression = self._versions[chosen][0], _with(plain[chosen], self._curves)
        self._fitter = _Fitter(self._regression, folds)
        self._before, self._fit = self._fitter.run()
        self._target = self._versions[chosen][1]

    def verdict(self) -> Verdict:
        return self._regression.verdict(self._fit)

    def summary(self) -> np.ndarray:
        """(2, row): the predicted centre and log spread, which stand for the predictors."""
        return np.array([self._target - self._fit.errors, self._fit.log_spread])

    def residuals(self, source: Inputs) -> np.ndarray:
        """What the terms that predict the target leave of a source, whitened."""
        news = _independent(source.scores if self._scored else source.values, self._regression.linear)
        if not (self._curves and len(news)):
            return news
        ridge = FoldedRidge([self._regression.linear, *self._curves], self._folds)
        return np.array([each - ridge.predictions(each) for each in news])

    def verdict_with(self, source: Inputs) -> Verdict:
        """The last round of the fit is done again with the source's terms, so that all other luck cancels.

        One round cannot follow a strong link, which is therefore also fitted from the start.
        """
        columns, regression = source.scores if self._scored else source.values, self._regression
        news = _independent(columns, regression.linear)
        both = Inputs(*map(np.concatenate, zip(self._given, source, strict=True)))
        curves = self._kernel_terms(
            np.concatenate([self._coordinates, own := source.coordinates()]),
            self._fit.standard[None],
            np.concatenate([regression.linear, news]),
            len(own),
        )
        sizes = spread_terms(source.scores, news_of(columns, source.channels))
        fit = self._fitter.extended(self._before, news.clip(-_FARTHEST, _FARTHEST), [sizes, *curves])
        verdict = regression.verdict(fit)
        if self._fit.loss() - fit.loss() < _STRONG:
            return verdict
        plain, curves = self._regressions(both), self._curves + curves
        regression = _with(plain[self._best(plain, curves)], curves)
        afresh = regression.verdict(_Fitter(regression, self._folds).run()[1])
        return min(verdict, afresh, key=lambda each: each.surprise.mean())

    def _regressions(self, inputs: Inputs) -> list[Regression]:
        found = []
        for scored, target, cost in self._versions:
            columns = inputs.scores if scored else inputs.values
            linear = LinearTerms(columns)(columns)
            left = target - (linear @ target / len(target)) @ linear
            sizes = spread_terms(inputs.scores, news_of(columns, inputs.channels))
            found.append(Regression(left, cost, linear.astype(np.float32), [sizes]))
        return found

    def _best(self, regressions: Sequence[Regression], curves: list[np.ndarray]) -> int:
        """Which version of the target a short fit on a sample of the rows finds more likely."""

        def surprise(regression: Regression) -> float:
            pilot = _with(regression, curves).at(self._few)
            return float(pilot.verdict(_Fitter(pilot, even_slices(len(self._few))).start()).surprise.mean())

        return int(np.argmin([surprise(each) for each in regressions])) if len(regressions) > 1 else 0

    def _kernel_terms(
        self, scores: np.ndarray, errors: np.ndarray, linear: np.ndarray, n_new: int = 0
    ) -> list[np.ndarray]:
        """No group, unless the errors or their size bend with some column, or with one of the last `n_new`."""
        if not len(scores):
            return []
        errors = squash(standardise(errors), _FARTHEST)
        metric = Metric(scores, np.vstack([errors, np.log1p(np.square(errors[-1]))]))
        if not metric.bends[-n_new:].any():
            return []
        if (
            n_new and not self._curves
        ):  # the reduced model left no curves that these terms could take credit for
            n_new = 0
        points, few = metric(scores).astype(np.float32), self._few
        kernel = self._space.best_kernel(points[:, few], linear[:, few], errors[-1, few], n_new)
        return [self._space.terms(points, kernel, n_new)(points)]


class _Fitter:
    """Fits centre and spread in turn: first by plain regressions, then by rounds of Fisher's scoring."""

    def __init__(self, regression: Regression, folds: Sequence[slice]) -> None:
        self._left, self._folds = regression.left, folds
        self._terms = [regression.linear, *regression.groups]
        self._spreads = FoldedRidge([regression.linear[:1], *regression.groups], folds)

    def start(self) -> Fit:
        centred = self._left - np.median(self._left)
        weights = 1 / (FREEDOM + np.square(centred / (2 * np.median(np.abs(centred)) + _TINY)))
        errors = self._left - FoldedRidge(self._terms, self._folds, weights).predictions(self._left)
        return _levelled(errors, self._spreads.predictions(log_sizes(errors)))

    def run(self) -> tuple[Fit, Fit]:
        """The fit before the last round, and after it."""
        fit = self.start()
        for _ in range(_MOST_ROUNDS):
            before = fit
            self._centres = FoldedRidge(self._terms, self._folds, _precisions(before))
            self._centre = self._centres.solve(self._centre_response(before))
            errors = self._left - self._centres.held_out(self._centre)
            self._spread = self._spreads.solve(_spread_response(errors, before))
            fit = _levelled(errors, self._spreads.held_out(self._spread))
            if before.loss() - fit.loss() < _SETTLED:
                break
        return before, fit

    def extended(self, before: Fit, linear: np.ndarray, groups: Sequence[np.ndarray]) -> Fit:
        """The last round again, with more terms. The others keep their penalties."""
        centres = self._centres.extended([linear, *groups])
        errors = self._left - centres.predictions(self._centre_response(before), self._centre)
        spreads = self._spreads.extended([linear[:0], *groups])
        return _levelled(errors, spreads.predictions(_spread_response(errors, before), self._spread))

    def _centre_response(self, fit: Fit) -> np.ndarray:
        return self._left - fit.errors + fit.errors * (FREEDOM + 3) / (FREEDOM + np.square(fit.standard))


def _spread_response(errors: np.ndarray, fit: Fit) -> np.ndarray:
    squares = np.square(fit._replace(errors=errors).standard)
    return fit.log_spread + (squares - 1) / (FREEDOM + squares) * (FREEDOM + 3) / 2


def _with(regression: Regression, curves: list[np.ndarray]) -> Regression:
    return regression._replace(groups=regression.groups + curves)


def _independent(columns: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """What the columns add to whitened linear terms, whitened in turn."""
    left = columns - (columns @ linear.T / linear.shape[1]) @ linear
    return LinearTerms(left, least=1e-5)(left)[1:].astype(np.float32)


def _precisions(fit: Fit) -> np.ndarray:
    return np.exp(2 * (np.median(fit.log_spread) - fit.log_spread))


def _levelled(errors: np.ndarray, log_spread: np.ndarray) -> Fit:
    """With the spread bounded, and at the level that suits the Student's t."""
    middle = np.median(log_spread)
    log_spread = log_spread.clip(middle - _WIDEST, middle + _WIDEST)
    squares, level = np.square(errors * np.exp(-log_spread)) + _TINY, 1.0
    for _ in range(8):
        level *= np.mean((FREEDOM + 1) * squares / (FREEDOM * level + squares))
    return Fit(errors, log_spread + np.log(level) / 2)


def _shape_surprise(errors: np.ndarray) -> np.ndarray:
    """By the best Student's t, or by a free shape if that pays for its knots, as for skewed errors."""
    squares = np.square(errors)

    def student(log_freedom: float) -> np.ndarray:
        freedom, level = np.exp(log_freedom), 1.0
        for _ in range(6):
            shares = 1 / (freedom * level + squares)
            level = shares @ squares / shares.sum() + _TINY
        constant = special.betaln(freedom / 2, 0.5) + np.log(freedom * level) / 2
        return constant + (freedom + 1) / 2 * np.log1p(squares / (freedom * level))

    found = optimize.minimize_scalar(lambda each: student(each).mean(), bounds=(0, 6), options={"xatol": 0.1})
    return min(student(found.x), _warp_surprise(Warp.of(errors), errors), key=np.mean)


def _warp_surprise(warp: Warp, values: np.ndarray) -> np.ndarray:
    """By the density that the warp makes normal. It was fitted to all rows, so each knot costs one nat (Akaike)."""
    return (
        np.square(warp(values)) / 2
        + _LOG_ROOT_TWO_PI
        - warp.log_slope(values)
        + len(warp.knots) / len(values)
    )
