"""The full and the reduced model behind each query, with the work that queries share done once."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from threading import Lock
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Query, present
from causalinfo.estimators.glm.baseline import Baselines
from causalinfo.estimators.glm.families import Bernoulli, Counts, Family
from causalinfo.estimators.glm.fitting import Anchor, Fit, fit_afresh
from causalinfo.estimators.glm.layout import BasisOf, Block, Layout, Term, Timeline

# Rows times regressors from which a source that plainly does nothing is dropped without a refit.
_APPROXIMATE_FROM = 5e7
_DISPERSED = {"auto": "auto", "negative-binomial": "always"}


class Model(NamedTuple):
    """What identifies an anchor: the matrix's terms, the target, and the channels whose present it uses."""

    terms: tuple[Term, ...]
    target: int
    present: frozenset[int]


class Link(NamedTuple):
    """One query's place in a matrix. `full` and `source` are masks over the columns."""

    model: Model
    layout: Layout
    full: np.ndarray
    source: np.ndarray
    blocks: list[Block]  # the source's

    @property
    def reduced(self) -> np.ndarray:
        return self.full & ~self.source


class Models:
    """`baseline` is "auto", "constant", or the samples between knots."""

    def __init__(self, design: Design, family: str, basis_of: BasisOf, baseline: str | int) -> None:
        self.design, self.family, self.basis_of = design, family, basis_of
        self.timeline, self._baselines = Timeline(design), Baselines(design, baseline)
        self._fits: dict[Model, Fit] = {}
        self._lock = Lock()
        self._layout = lru_cache(2)(self._new_layout)
        self._scope = lru_cache(1024)(_Scope)

    def link(self, query: Query) -> Link:
        """For a query with one target column."""
        target, asked = query.target[0][0], _terms(query.source)
        scope = self._scope(query.scope)
        terms, now = scope.terms, scope.present - {target}
        if not scope.distinct.issuperset([*asked, Term(target, (0,))]):
            terms = _split(terms, asked, target)
        with self._lock:
            layout = self._layout(terms)
        # If nothing is given at lag 0, the links into a target all start from the model of the past alone.
        given_now = now.difference(channel for channel, lag in query.source if not lag)
        model = Model(terms, target, now if given_now else frozenset())
        blocks = [
            block for channel in dict.fromkeys(t.channel for t in asked) for block in layout.blocks[channel]
        ]
        return Link(model, layout, layout.with_present(now), layout.mask(asked), blocks)

    def _new_layout(self, terms: tuple[Term, ...]) -> Layout:
        baseline = self._baselines.columns(sorted({term.channel for term in terms}))
        return Layout(self.timeline, terms, self.basis_of, baseline)

    def anchor(self, link: Link) -> Anchor:
        model, matrix = link.model, link.layout.matrix
        active, dispersed = link.layout.with_present(model.present), _DISPERSED.get(self.family, "never")
        if (fit := self._fits.get(model)) is None:
            fit = self._fits[model] = fit_afresh(matrix, self.response(model.target), active, dispersed)
        return Anchor(matrix, self.response(model.target, fit.dispersion), active, fit, dispersed)

    def response(self, target: int, dispersion: float = 0.0) -> Family:
        values, gaps = self.timeline.response(target), self.timeline.gaps
        if self.family == "bernoulli" or (self.family == "auto" and values.max() <= 1):
            return Bernoulli(values, gaps)
        return Counts(values, gaps, dispersion)

    def fits(self, link: Link, anchor: Anchor, *, exact: bool = False) -> tuple[Fit, Fit]:
        """The full model and the reduced one."""
        matrix = link.layout.matrix
        n_regressors = matrix.n_columns - (matrix.of_baseline.stop - matrix.of_baseline.start)
        large = self.design.n_rows * n_regressors >= _APPROXIMATE_FROM

        def fit(active: np.ndarray) -> Fit:
            return (large and not exact and anchor.approximate_neighbour(active)) or anchor.neighbour(active)

        return fit(link.full), fit(link.reduced)

    def log_probabilities(self, link: Link, fit: Fit) -> np.ndarray:
        """(row,)."""
        family, rows = self.response(link.model.target, fit.dispersion), self.timeline.rows
        return family.log_probabilities(
            link.layout.matrix.product(fit.coefficients)[rows], family.response[rows]
        )


class _Scope:
    """Its terms hold every channel's present, used or not, so that all measures and targets share one matrix."""

    def __init__(self, columns: frozenset[Column]) -> None:
        self.present = frozenset(channel for channel, lag in columns if not lag)
        self.terms = _terms(columns.union(present(channel for channel, _ in columns)))
        self.distinct = frozenset(self.terms)


def _terms(columns: Iterable[Column]) -> tuple[Term, ...]:
    """Each channel's present, and its past."""
    groups = groupby(sorted(columns), lambda column: (column[0], column[1] > 0))
    return tuple(Term(channel, tuple(lag for _, lag in group)) for (channel, _), group in groups)


def _split(terms: Sequence[Term], asked: Sequence[Term], target: int) -> tuple[Term, ...]:
    """With the source's lags as terms of their own, and the target's present."""
    taken = {(term.channel, lag) for term in asked for lag in term.lags}
    rests = (
        Term(channel, tuple(lag for lag in lags if (channel, lag) not in taken)) for channel, lags in terms
    )
    return tuple(sorted({*asked, Term(target, (0,)), *(rest for rest in rests if rest.lags)}))
