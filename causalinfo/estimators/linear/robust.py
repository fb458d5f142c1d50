"""The default test: the F test, corrected for each of its assumptions that the data breaks."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Outcome
from causalinfo.core.query import Query
from causalinfo.estimators.linear.adjusted import Adjusted, stretches_of
from causalinfo.estimators.linear.drift import Drift
from causalinfo.estimators.linear.effects import (
    Effects,
    Family,
    FullModel,
    effects_of,
    families,
    store_ratios,
)
from causalinfo.estimators.linear.lines import find_lines
from causalinfo.estimators.linear.sandwich import shrinkage
from causalinfo.estimators.linear.scores import Terms
from causalinfo.estimators.linear.screen import Signs, screen
from causalinfo.estimators.linear.seasons import find_period, phase_indicators
from causalinfo.estimators.linear.textbook import f_test
from causalinfo.execution.run import Run
from causalinfo.numerics.gram import Gram

_CLEARLY_NULL = 0.25  # corrections could only raise such a p-value, which changes no decision
_REASONS = (
    "The test allows for the bias that comes with a source close to a unit root.",
    "The test allows for signs that the noise changes in size along with a source.",
    "The test allows for signs that the residuals are not white (filtering, or too few lags).",
    "The test allows for signs that trials, or stretches of time, disagree by more than chance.",
)


class RobustTest:
    """Where nothing is found amiss, its outcomes are exactly those of the F test."""

    def __init__(self, design: Design, run: Run) -> None:
        self.design, self.run, self.stretches = design, run, stretches_of(design)
        self.drift, self.lines = Drift.of(design), find_lines(design)
        self.period = find_period(design, beside_a_line=bool(self.lines))
        self.table: Adjusted | None = None
        if self.drift.degree or self.lines or self.period > 1:
            terms = np.hstack([self.drift.terms(design), phase_indicators(design, self.period)])
            self.table = Adjusted(design, terms, self.lines)
        self._adjusted_gram: Gram | None = None

    def outcomes(self, gram: Gram, queries: Sequence[Query], plain: Effects) -> list[Outcome]:
        textbook, exact = f_test(plain).outcomes("f"), (plain.log_ratio == 0) | (plain.log_ratio == np.inf)
        gram, queries, effects, shared = self._adjusted(gram, queries, plain)
        doubtful = np.flatnonzero((f_test(effects).pvalue < _CLEARLY_NULL) & ~exact)
        ratios, flags = effects.ratios.copy(), np.zeros((len(queries), len(_REASONS)), dtype=bool)
        asked = [queries[i] for i in doubtful.tolist()]
        groups = families(asked)
        corrected = self.run.map(lambda family: self._corrected(gram, family, asked), groups, "testing")
        for family, (shrunk, found) in zip(groups, corrected, strict=True):
            flags[doubtful[family.members]] = found
            store_ratios(ratios, doubtful[family.members], shrunk)
        robust, outcomes = f_test(effects._replace(ratios=ratios)).outcomes("robust f"), textbook.copy()
        for i in np.flatnonzero((flags.any(axis=1) | bool(shared)) & ~exact).tolist():
            notes = shared + tuple(compress(_REASONS, flags[i]))
            outcomes[i] = robust[i]._replace(textbook_pvalue=textbook[i].pvalue, notes=notes)
        return outcomes

    def _adjusted(
        self, gram: Gram, queries: Sequence[Query], plain: Effects
    ) -> tuple[Gram, Sequence[Query], Effects, tuple[str, ...]]:
        """The same regressions with trends and seasons fitted and lines taken out, as far as the rows allow."""
        if (table := self.table) is None:
            return gram, queries, plain, ()
        lost = table.n_means - self.design.n_means + len(table.trend_columns)
        if np.min(plain.df - plain.n_target) < lost:
            return gram, queries, plain, ()
        wider = {scope: scope.union(table.trend_columns) for scope in {query.scope for query in queries}}
        queries = [Query(source, target, wider[scope]) for source, target, scope in queries]
        latest = self._adjusted_gram
        if latest is None or latest.columns != gram.columns + table.trend_columns:
            latest = self._adjusted_gram = Gram(table, gram.columns + table.trend_columns)
        return latest, queries, effects_of(latest, queries), self._adjustments()

    def _adjustments(self) -> tuple[str, ...]:
        sfreq = self.design.series.sfreq
        places = ", ".join(f"{line * (sfreq or 1):.3g}" for line in self.lines)
        steps = f" and {len(self.drift.steps)} step(s) in the mean" if self.drift.steps else ""
        trend = f"A channel drifts, so the test fits a trend of degree {self.drift.degree}{steps}."
        hum = f"The test leaves out line noise at {places} {'Hz' if sfreq else 'cycles a sample'}."
        season = f"A pattern repeats every {self.period} samples, so the test fits a mean for each of them."
        return (trend,) * bool(self.drift.degree) + (hum,) * bool(places) + (season,) * (self.period > 1)

    def _corrected(
        self, gram: Gram, family: Family, queries: Sequence[Query]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The family's effects, shrunk until their variance is the F test's, and flags (query, reason)."""
        n_queries, (_, width, n_targets) = len(family.members), family.shape
        effects, signs, discount = self._inspected(
            Terms(gram, FullModel(gram, family, queries), self.stretches)
        )
        shrink = np.eye(width) - discount
        suspect = np.reshape(signs, (len(signs), n_queries, -1)).max(axis=(0, 2))
        if (pairs := np.repeat(suspect, n_targets)).any():
            fewer = family._replace(members=list(compress(family.members, suspect)))
            their_terms = Terms(gram, FullModel(gram, fewer, queries), self.stretches)
            shrink[pairs] = shrinkage(their_terms, Signs(*(sign[pairs] for sign in signs))) @ shrink[pairs]
        flags = [discount.any(axis=(1, 2)), signs.uneven, signs.correlated | signs.coloured, signs.clustered]
        by_query = np.reshape(flags, (len(flags), n_queries, -1)).max(axis=2).T
        return _shrunk(effects, shrink).reshape(n_queries, n_targets, width).mT, by_query

    def _inspected(self, terms: Terms) -> tuple[np.ndarray, Signs, np.ndarray]:
        """Only what is needed of each pair, so that a wide model's matrices are freed before the next."""
        return terms.effects, screen(terms), self._persistence(terms.model, terms.pairs)

    def _persistence(self, model: FullModel, pairs: np.ndarray) -> np.ndarray:
        """(pair, column, column): the share of the effect to discount, along each persistent level.

        A second root near 1 makes the source's changes persistent too, so it counts along every axis.
        """
        among = sorted({channel for channel, lag in model.columns if lag})
        targets = np.array([channel for block in model.targets for channel, _ in block])[pairs[:, 1]]
        width = model.directions.shape[2]
        discount = np.zeros((len(pairs), width, width))
        for place, source in enumerate(model.sources):
            own = pairs[:, 0] == place
            for column in {channel: (channel, lag) for channel, lag in source[::-1] if lag}.values():
                excess = self.drift.excess_variance(column[0], targets[own], among)
                if excess.any():
                    level = model.directions[place].T @ model.root[:, model.columns.index(column)]
                    axes = [np.outer(level, level) / (level @ level), np.eye(width)]
                    discount[own] += np.tensordot(excess, axes, 1)
        if discount.any():
            excesses, vectors = np.linalg.eigh(discount)
            discount = (vectors * (1 - (1 + np.maximum(excesses, 0)) ** -0.5)[:, None]) @ vectors.mT
        return discount


def _shrunk(effects: np.ndarray, shrink: np.ndarray) -> np.ndarray:
    """It is the cosines that shrink, as they are what the null's variance applies to."""
    total, shrunk = 1 + np.sum(effects**2, axis=1, keepdims=True), (shrink @ effects[..., None])[..., 0]
    return shrunk / np.sqrt(np.maximum(total - np.sum(shrunk**2, axis=1, keepdims=True), 1))
