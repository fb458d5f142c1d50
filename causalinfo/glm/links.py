"""The full and the reduced model behind each query, with the work that queries share done once."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Query
from causalinfo.glm.baseline import Baseline, Survey
from causalinfo.glm.families import Bernoulli, Counts, Family
from causalinfo.glm.fitting import Anchor, Fit, fit_afresh
from causalinfo.glm.layout import BasisOf, Block, Layout, Term, Timeline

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
        self.design, self.family, self.basis_of, self.baseline = design, family, basis_of, baseline
        self.timeline, self._survey = Timeline(design), Survey(design)
        self._fits: dict[Model, Fit] = {}
        self._lock = Lock()
        self._layout = lru_cache(2)(self._new_layout)
        self._scope_terms = lru_cache(256)(_terms)

    def link(self, query: Query) -> Link:
        """For a query with one target column.

        The matrix holds every channel's present, used or not, so that all measures and targets share it.
        """
        target, source = query.target[0][0], _terms(query.source)
        past, now = self._scope_terms(query.scope)
        past = dict(past)
        for channel, lags in source[0].items():
            past[channel] = tuple(lag for lag in past[channel] if lag not in lags)
        asked = [Term(*each) for each in source[0].items()] + [Term(channel, (0,)) for channel in source[1]]
        presents = [Term(channel, (0,)) for channel in {*past, *now, target}]
        terms = tuple(sorted({*asked, *presents, *(Term(*each) for each in past.items() if each[1])}))
        now = now - {target}
        with self._lock:
            layout = self._layout(terms)
        model = Model(terms, target, now if now - source[1] else frozenset())
        blocks = [
            block for channel in dict.fromkeys(t.channel for t in asked) for block in layout.blocks[channel]
        ]
        return Link(model, layout, _with_present(layout, now), layout.mask(asked), blocks)

    def _new_layout(self, terms: tuple[Term, ...]) -> Layout:
        if self.baseline == "auto":
            channels = sorted({term.channel for term in terms})
            baseline = self._survey.baseline(channels, in_time=any(term.lags[0] for term in terms))
        else:
            baseline = Baseline(self.baseline if isinstance(self.baseline, int) else None)
        return Layout(self.timeline, terms, self.basis_of, baseline)

    def anchor(self, link: Link) -> Anchor:
        model, matrix = link.model, link.layout.matrix
        active, dispersed = _with_present(link.layout, model.present), _DISPERSED.get(self.family, "never")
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
        large = self.design.n_rows * link.layout.matrix.n_columns >= _APPROXIMATE_FROM

        def fit(active: np.ndarray) -> Fit:
            return (large and not exact and anchor.approximate_neighbour(active)) or anchor.neighbour(active)

        return fit(link.full), fit(link.reduced)

    def log_probabilities(self, link: Link, fit: Fit) -> np.ndarray:
        """(row,)."""
        family, rows = self.response(link.model.target, fit.dispersion), self.timeline.rows
        return family.log_probabilities(
            link.layout.matrix.product(fit.coefficients)[rows], family.response[rows]
        )


def _terms(columns: Iterable[Column]) -> tuple[dict[int, tuple[int, ...]], frozenset[int]]:
    """Each channel's past lags, and the channels whose present is among the columns."""
    past, now = defaultdict(list), set()
    for channel, lag in sorted(columns):
        if lag:
            past[channel].append(lag)
        else:
            now.add(channel)
    return {channel: tuple(lags) for channel, lags in past.items()}, frozenset(now)


def _with_present(layout: Layout, channels: Iterable[int]) -> np.ndarray:
    return layout.past | layout.mask(Term(channel, (0,)) for channel in channels)
