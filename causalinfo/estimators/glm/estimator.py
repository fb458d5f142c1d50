"""Information as the likelihood ratio of two generalised linear models (Amblard and Michel, Eq. 57)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, expit

from causalinfo.core.design import Design
from causalinfo.core.lags import require_positive_integer
from causalinfo.core.protocol import Estimate, Estimator, Forecast, Outcome, Prepared, Test
from causalinfo.core.query import Columns, Query
from causalinfo.data.kinds import holds_counts
from causalinfo.estimators.glm.baseline import MOST_KNOTS, has_long_trials_to_fit
from causalinfo.estimators.glm.basis import BASES, history_basis
from causalinfo.estimators.glm.calibration import Chance, Spectra, chance_of, underdispersion
from causalinfo.estimators.glm.families import FAMILIES
from causalinfo.estimators.glm.fitting import Anchor, Fit
from causalinfo.estimators.glm.layout import Timeline, Train
from causalinfo.estimators.glm.links import Link, Models
from causalinfo.estimators.glm.misfit import Misfit
from causalinfo.estimators.glm.orders import history_scores
from causalinfo.estimators.glm.rescaling import time_rescaling
from causalinfo.execution.run import Run
from causalinfo.inference.deviance import information_interval
from causalinfo.inference.flexible_test import FlexibleTest

_MOST_SYMBOLS = 64
_WIDEST_WRITTEN_OUT, _FEW_CHANNELS, _FEW_ROWS = 32, 8, 2000
_WORTH_A_NOTE = 1.25  # the factor by which the default test must rescale a deviance for the result to say so
_WORTH_A_SECOND_LOOK = 0.1
_PATCHED = (
    "The model misses a sharp delay or a curved tuning, for which the value may credit the "
    "source. The test allows for it."
)


@dataclass(frozen=True, kw_only=True)
class GLM(Estimator):
    """A generalised linear model of spikes, counts or two symbols. Sources may be of any kind.

    Parameters
    ----------
    family
        "bernoulli", "poisson" or "negative-binomial". "auto" takes Bernoulli for a target of 0 and 1, and for
        other counts Poisson unless they are overdispersed.
    basis
        How a channel's lags become regressors: single "lags", "windows" of `width` lags, or `n_cosines` raised
        "cosines". "auto" takes single lags up to 8, and cosines for longer histories.
    baseline
        "auto" lets the rate follow the time within a trial, and the channels' backgrounds.
        "constant" is the textbook model. A number is the samples between knots within a trial.
    """

    name = "glm"

    family: str = "auto"
    basis: str = "auto"
    width: int = 2
    n_cosines: int | None = None
    baseline: str | int = "auto"

    def __post_init__(self) -> None:
        for option, allowed in (("family", FAMILIES), ("basis", BASES)):
            if getattr(self, option) not in allowed:
                raise ValueError(f"{option} is {getattr(self, option)!r}. It must be one of {allowed}.")
        require_positive_integer("width", self.width)
        if self.n_cosines is not None:
            require_positive_integer("n_cosines", self.n_cosines)
        if self.baseline not in ("auto", "constant"):
            require_positive_integer("baseline, unless 'auto' or 'constant',", self.baseline)

    @property
    def textbook(self) -> bool:
        return self.baseline == "constant"

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        series = design.series
        for channel in dict.fromkeys(channel for query in queries for channel, _ in query.target):
            if reason := self._unsuitable_target(design, channel):
                return reason
        for channel, labels in enumerate(series.labels):
            if len(labels) > _MOST_SYMBOLS:
                return (
                    f"Channel {series.names[channel]!r} has {len(labels)} symbols, and the GLM takes up to "
                    f"{_MOST_SYMBOLS}. Merge them, or use the discrete estimator."
                )
        if not isinstance(self.baseline, str) and series.lengths.max() > self.baseline * MOST_KNOTS:
            return (
                f"baseline={self.baseline} would put more than {MOST_KNOTS} knots in a trial of "
                f"{series.lengths.max()} samples. Space them more widely."
            )
        return None

    def _unsuitable_target(self, design: Design, channel: int) -> str | None:
        series = design.series
        name, values = series.names[channel], series.values[:, channel]
        if series.kinds[channel] == "continuous":
            remedy = "Use the Gaussian or the k-NN estimator."
            if holds_counts(values):
                remedy = f"If it does hold counts, say so with TimeSeries(data, kinds={{{name!r}: 'count'}})."
            return f"The GLM needs a target of counts or two symbols, and {name!r} is continuous. {remedy}"
        if len(series.labels[channel]) > 2:
            return (
                f"The GLM needs a target of counts or two symbols, and {name!r} has "
                f"{len(series.labels[channel])} symbols. Use the discrete estimator."
            )
        if self.family == "bernoulli" and np.nanmax(values) > 1:
            return (
                f"The Bernoulli family needs a target of 0 and 1, and {name!r} reaches {np.nanmax(values):g}. "
                "Use narrower bins or family='auto'."
            )
        return None

    def prepare(self, design: Design, run: Run) -> "PreparedGLM":
        return PreparedGLM(self, design, run)

    def order_scores(
        self, design: Design, targets: Sequence[int], ceiling: int | None
    ) -> dict[int, float] | None:
        if design.series.n_channels > 2 and not _has_sparse_target(design, targets):
            return None  # given channels may act jointly, which only the general search sees
        suited = [target for target in targets if not self._unsuitable_target(design, target)]
        return history_scores(design, suited, ceiling) if suited and not self.unsuitable(design, []) else None

    def basis_of(self, lags: np.ndarray) -> np.ndarray:
        return history_basis(lags, self.basis, self.width, self.n_cosines)


class _Look(NamedTuple):
    deviance: float
    chance: Chance


def _has_sparse_target(design: Design, targets: Sequence[int]) -> bool:
    timeline = Timeline(design)
    return any(timeline.spikes(Train(target)) is not None for target in targets)


class PreparedGLM(Prepared):
    estimator: GLM

    def __init__(self, estimator: GLM, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._estimates: dict[Query, Estimate] = {}

    @cached_property
    def _models(self) -> Models:
        settings = self.estimator
        baseline = settings.baseline if isinstance(settings.baseline, str) else int(settings.baseline)
        return Models(self.design, settings.family, settings.basis_of, baseline)

    @cached_property
    def _spectra(self) -> Spectra:
        return Spectra(self._models.timeline)

    @cached_property
    def _flexible(self) -> FlexibleTest:
        return FlexibleTest(self.design, self.run)

    def _by_anchor(self, queries: Sequence[Query]) -> Iterator[tuple[Anchor, list[tuple[Query, Link]]]]:
        """The queries' parts with one target column each, in runs that share a fitted model."""
        parts = sorted(
            dict.fromkeys(part for query in queries for part in query.chain()), key=lambda q: q.target
        )
        for _, run in groupby(
            ((part, self._models.link(part)) for part in parts), lambda each: each[1].model
        ):
            links = list(run)
            n_columns = max(int(link.full.sum()) for _, link in links)
            self.design.require_rows(n_columns + 2, f"a GLM of {n_columns} coefficients")
            yield self._models.anchor(links[0][1]), links

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        waiting = [part for query in queries for part in query.chain() if part not in self._estimates]
        for anchor, links in self._by_anchor(waiting):
            rng = self.run.generator("rescaling", self.design.names(links[0][0].target))
            check = dict(
                zip(("rescaling_distance", "rescaling_pvalue"), time_rescaling(anchor, rng), strict=True)
            )
            for query, link in links:
                self._estimates[query] = self._estimate(query, link, anchor, check)
        return [_sum([self._estimates[part] for part in query.chain()]) for query in queries]

    def _estimate(self, query: Query, link: Link, anchor: Anchor, check: dict[str, float]) -> Estimate:
        full, reduced = self._models.fits(link, anchor)
        value = max(full.log_likelihood - reduced.log_likelihood, 0) / self.design.n_rows
        diagnostics: dict[str, Any] = {
            "deviance": 2 * value * self.design.n_rows,
            "log_likelihood": full.log_likelihood,
            "family": "negative-binomial" if full.dispersion else anchor.family.name,
            "dispersion": full.dispersion,
        }
        series = self.design.series
        if series.kinds[link.model.target] == "count" and anchor.family.mean:
            diagnostics["bits_per_spike"] = value / np.log(2) / anchor.family.mean
        if all(len(series.labels[block.train.channel]) <= 2 for block in link.blocks):
            # A lag's weights add up to 1, so this is the excess of spikes after the source's, over all its lags.
            diagnostics["sign"] = int(np.sign(reduced.gradient[link.source].sum()))
            diagnostics["kernel"] = _kernel(query, link, full)
        stalled = ("A fit did not converge.",) * (not (full.converged and reduced.converged))
        return Estimate(value, stalled, diagnostics | check)

    def tests(self) -> Mapping[str, Test]:
        return {"auto": self._default, "lr": self._textbook}

    def _default(self, queries: Sequence[Query]) -> list[Outcome]:
        """The score test writes its columns out. Where that costs too much, the deviance takes the scores' place."""
        width, (target, _) = max(len(query.scope) for query in queries), queries[0].target[0]
        sparse = self._models.timeline.spikes(Train(target)) is not None and self.design.n_rows > _FEW_ROWS
        if not sparse and (width <= _WIDEST_WRITTEN_OUT or self.design.series.n_channels <= _FEW_CHANNELS):
            return self._flexible.outcomes(queries)
        varies = self.design.signals.recursive.size
        # A deviance cannot follow short trials, and that of a textbook model holds the background.
        if self.design.signals.tested or (varies and not has_long_trials_to_fit(self.design)):
            return self._flexible.linear.outcomes(queries)
        return self._calibrated(queries)

    def _textbook(self, queries: Sequence[Query]) -> list[Outcome]:
        outcomes = []
        for query, estimate in zip(queries, self.estimate(queries), strict=True):
            deviance, df = estimate.diagnostics["deviance"], self._df(query)
            outcomes.append(Outcome(float(chdtrc(df, deviance)) if df else 1.0, "lr", deviance, df))
        return outcomes

    def _df(self, query: Query) -> int:
        links = map(self._models.link, query.chain())
        return sum(
            link.layout.matrix.rank(link.full) - link.layout.matrix.rank(link.reduced) for link in links
        )

    def _calibrated(self, queries: Sequence[Query]) -> list[Outcome]:
        textbooks, looks = self._textbook(queries), dict(self._looks(queries))
        return [
            _larger(textbook, [looks[part] for part in query.chain()])
            for query, textbook in zip(queries, textbooks, strict=True)
        ]

    def _looks(self, queries: Sequence[Query]) -> Iterator[tuple[Query, tuple[_Look, _Look]]]:
        """Each part in the model as set, and in one that mends its misfit if it might pass for a link."""
        single_lags = self.estimator.basis != "windows"  # the user has said that a window's lags act alike
        for anchor, links in self._by_anchor(queries):
            power, scale = self._spectra.of_residuals(anchor), underdispersion(anchor)
            misfit = Misfit(self._models, links[0][1], anchor, single_lags=single_lags)
            for query, link in links:
                deviance = self._estimates[query].diagnostics["deviance"]
                first = _Look(deviance, chance_of(link, anchor, self._spectra, power, scale))
                suspect = first.chance.tail(deviance) <= _WORTH_A_SECOND_LOOK
                yield query, (first, (suspect and self._second_look(query, link, misfit)) or first)

    def _second_look(self, query: Query, link: Link, misfit: Misfit) -> _Look | None:
        model = misfit.given(query.source)
        if not model.patches:
            return None
        power, scale = self._spectra.of_residuals(model.anchor), underdispersion(model.anchor)
        chance = chance_of(link, model.anchor, self._spectra, power, scale)
        return _Look(model.deviance(link, query.source), chance)

    def local(self, query: Query) -> np.ndarray:
        local = np.zeros(self.design.n_rows)
        for link in map(self._models.link, query.chain()):
            full, reduced = self._models.fits(link, self._models.anchor(link), exact=True)
            if full.log_likelihood > reduced.log_likelihood:
                local += self._models.log_probabilities(link, full) - self._models.log_probabilities(
                    link, reduced
                )
        return local

    def forecast(self, query: Query) -> Forecast:
        link = self._models.link(query)
        anchor = self._models.anchor(link)
        full, _ = self._models.fits(link, anchor, exact=True)
        predictor = link.layout.matrix.product(full.coefficients)[self._models.timeline.rows]
        kernel, mean = _kernel(query, link, full), expit if anchor.family.name == "bernoulli" else np.exp
        return lambda shift: mean(predictor + shift @ kernel)

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        return information_interval(self.local(query), self._df(query), level)

    def entropy(self, target: Columns, given: Columns) -> float:
        links = (self._models.link(part) for part in Query.of((), target, given).chain())
        fits = (self._models.anchor(link).fit for link in links)
        return -sum(fit.log_likelihood for fit in fits) / self.design.n_rows


def _kernel(query: Query, link: Link, full: Fit) -> np.ndarray:
    """(source column,): the change in log odds or log rate for one unit of the source."""
    by_lag = {
        block.train.channel: block.basis @ full.coefficients[block.columns] / block.unit
        for block in link.blocks
    }
    return np.array([by_lag[channel][lag] for channel, lag in query.source])


def _sum(parts: list[Estimate]) -> Estimate:
    if len(parts) == 1:
        return parts[0]
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    deviance = sum(part.diagnostics["deviance"] for part in parts)
    return Estimate(sum(part.value for part in parts), notes, {"deviance": deviance})


def _larger(textbook: Outcome, parts: list[tuple[_Look, _Look]]) -> Outcome:
    first, second = (_corrected(textbook, looks) for looks in zip(*parts, strict=True))
    if second.pvalue <= first.pvalue:
        return first
    return second._replace(textbook_pvalue=textbook.pvalue, notes=(_PATCHED, *second.notes))


def _corrected(textbook: Outcome, parts: Sequence[_Look]) -> Outcome:
    if not isinstance(textbook.df, int) or not textbook.df:
        return textbook
    chance = Chance.of_sum([part.chance for part in parts], textbook.df)
    outcome = textbook._replace(
        pvalue=chance.tail(sum(part.deviance for part in parts)), test="calibrated lr"
    )
    if 1 / _WORTH_A_NOTE < max(chance.weights.mean(), chance.scale) < _WORTH_A_NOTE:
        return outcome
    note = (
        "The test allows for residuals that are serially dependent or wrongly dispersed, and for few spikes."
    )
    return outcome._replace(textbook_pvalue=textbook.pvalue, notes=(note,))
