"""What a model has missed of its inputs. A source that is tied to those inputs would get the credit for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from causalinfo.core.query import Column
from causalinfo.estimators.glm import events
from causalinfo.estimators.glm.fitting import Anchor
from causalinfo.estimators.glm.layout import Block, Timeline, Train
from causalinfo.estimators.glm.links import Link, Models
from causalinfo.estimators.glm.matrix import Matrix
from causalinfo.execution.memory import require_memory

_LEVEL = 1e-3
_ROUNDS = 3
_LAGS_AT_ONCE, _CURVES_AT_ONCE = 4, 2  # for one channel in one round
_MOST_PATCHES = 24  # in one round
_MOST_KNOTS = 16
_PRODUCT_COST = 2**28  # rows × factors², in the search for pairs


class Patch(NamedTuple):
    """More `regressors` (regressor, sample), which are functions of these `columns`."""

    columns: tuple[Column, ...]
    regressors: np.ndarray
    evidence: float

    def is_free_of(self, source: Sequence[Column]) -> bool:
        return set(self.columns).isdisjoint(source)


class Patched(NamedTuple):
    """A fitted model whose matrix has the regressors of some patches inserted at `first`."""

    anchor: Anchor
    first: int
    patches: tuple[Patch, ...] = ()

    def plus(self, patches: Sequence[Patch], models: Models, target: int) -> "Patched":
        anchor, old = self.anchor, self.anchor.matrix
        n_new, at = sum(len(patch.regressors) for patch in patches), old.of_dense.stop
        n_bytes = 24 * (n_new + len(old.dense)) * len(old.is_row)
        require_memory(n_bytes, "The GLM's default test", "Use fewer rows, or test='lr'.")
        dense = np.vstack([old.dense, *(patch.regressors for patch in patches)])
        matrix = Matrix(old.is_row, dense, old.baseline, old.histories)
        start = anchor.fit._replace(
            coefficients=np.insert(anchor.fit.coefficients, at, np.zeros(n_new)),
            gradient=matrix.project(anchor.scores),
        )
        before, active = (np.insert(anchor.active, at, [used] * n_new) for used in (False, True))
        fit = Anchor(matrix, anchor.family, before, start, anchor.dispersed).neighbour(active)
        fitted = Anchor(matrix, models.response(target, fit.dispersion), active, fit, anchor.dispersed)
        return Patched(fitted, self.first, (*self.patches, *patches))

    def deviance(self, link: Link, source: Sequence[Column]) -> float:
        """Of the link, with all patches but the source's own, and discounted for their coefficients."""
        kept = [patch.is_free_of(source) for patch in self.patches for _ in patch.regressors]
        full, reduced = (
            self.anchor.neighbour(np.insert(mask, self.first, kept)) for mask in (link.full, link.reduced)
        )
        crowding = 1 + sum(kept) / self.anchor.family.n_rows
        return 2 * max(full.log_likelihood - reduced.log_likelihood, 0) / crowding


class Misfit:
    """Of one anchor: single lags that its basis cannot follow, curved tuning, and inputs that act together."""

    def __init__(self, models: Models, link: Link, anchor: Anchor, *, single_lags: bool) -> None:
        self.models, self.target, self.single_lags = models, link.model.target, single_lags
        self.plain = Patched(anchor, anchor.matrix.of_dense.stop)
        self._blocks = [block for blocks in link.layout.blocks.values() for block in blocks]

    def given(self, source: Sequence[Column]) -> Patched:
        """The model to test this source in: the plain one, unless it misfits something else."""
        return self._patched if any(patch.is_free_of(source) for patch in self._found) else self.plain

    @cached_property
    def _found(self) -> list[Patch]:
        return self._search(self.plain.anchor)

    @cached_property
    def _patched(self) -> Patched:
        model = self.plain.plus(self._found, self.models, self.target)
        for _ in range(_ROUNDS - 1):
            if not (found := self._search(model.anchor)):
                break
            model = model.plus(found, self.models, self.target)
        return model

    def _search(self, anchor: Anchor) -> list[Patch]:
        level = _LEVEL / sum(len(block.basis) for block in self._blocks)
        scores, weights = anchor.scores, anchor.family.weights(anchor.scores)
        found = chain(
            self._products(scores), *(self._of_block(b, scores, weights, level) for b in self._blocks)
        )
        return nlargest(_MOST_PATCHES, found, key=lambda patch: patch.evidence)

    def _of_block(
        self, block: Block, scores: np.ndarray, weights: np.ndarray, level: float
    ) -> Iterator[Patch]:
        """The lags at which a score test fails, worst first."""
        timeline, channel = self.models.timeline, block.train.channel
        lags = self._lags(block)
        if self.single_lags and len(lags) > np.count_nonzero(self.plain.anchor.active[block.columns]):
            evidence = _single_lag_evidence(timeline, block, lags, scores, weights)
            for i in _worst(evidence, chdtri(1, level), _LAGS_AT_ONCE):
                signal = timeline.signal(block.train)[None]
                yield Patch(((channel, int(lags[i])),), np.roll(signal, lags[i], axis=1), evidence[i])
        if len(lags) and timeline.design.series.kinds[channel] == "continuous":
            hats = _tuning_curves(timeline, channel)
            evidence = sum((_evidence(hat, lags, scores, weights) for hat in hats), np.zeros(len(lags)))
            for i in _worst(evidence, chdtri(max(len(hats), 1), level), _CURVES_AT_ONCE):
                yield Patch(((channel, int(lags[i])),), np.roll(hats, lags[i], axis=1), evidence[i])

    def _lags(self, block: Block) -> np.ndarray:
        return np.flatnonzero(block.basis[:, self.plain.anchor.active[block.columns]].any(axis=1))

    def _products(self, scores: np.ndarray) -> Iterator[Patch]:
        """The pairs of single lags at which a score test fails, worst first."""
        timeline, (samples, scores) = self.models.timeline, _weighty(scores)
        kept = self._factors[: int(np.sqrt(_PRODUCT_COST / max(len(samples), 1)))]
        if len(kept) < 2 or not len(samples):
            return
        factors = np.array(
            [timeline.at(train, samples - lag) - mean for train, lag, mean in kept], np.float32
        )
        weighted = factors * scores.astype(np.float32)
        # By its own squares, so that a few lucky coincidences count for little.
        variances = np.square(weighted) @ np.square(factors).T + 1e-9
        evidence = np.triu(np.square(weighted @ factors.T) / variances, 1)
        for pair in _worst(evidence.ravel(), chdtri(1, 2 * _LEVEL / evidence.size), _LAGS_AT_ONCE):
            both = [kept[i] for i in divmod(pair, len(kept))]
            product = np.prod(
                [np.roll(timeline.signal(train) - mean, lag) for train, lag, mean in both], axis=0
            )
            yield Patch(
                tuple((train.channel, lag) for train, lag, _ in both), product[None], evidence.flat[pair]
            )

    @cached_property
    def _factors(self) -> list[tuple[Train, int, float]]:
        """Each train at each lag, with its mean. Those that tell most of the target alone come first."""
        timeline, response = self.models.timeline, self.models.timeline.response(self.target)
        scores = (response - response[timeline.rows].mean()) * timeline.is_row
        weights, ranked = timeline.is_row * scores[timeline.rows].var(), []
        for block in self._blocks:
            lags, mean = self._lags(block), timeline.mean(block.train)
            # Of those that show nothing alone, as in a parity, the latest come first.
            evidence = np.maximum(
                _single_lag_evidence(timeline, block, lags, scores, weights), chdtri(1, _LEVEL)
            )
            ranked += [
                (-each, lag, block.train, mean) for each, lag in zip(evidence, lags.tolist(), strict=True)
            ]
        return [(train, lag, mean) for _, lag, train, mean in sorted(ranked)]


def _weighty(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Samples and scores with nearly the same sums: all the large ones, and a few that stand for the many small."""
    sizes = np.abs(scores)
    step = scores @ scores / (sizes.sum() + 1e-300) + 1e-300
    samples = np.flatnonzero(np.diff(np.floor(np.cumsum(np.minimum(sizes / step, 1))), prepend=0))
    return samples, np.copysign(np.maximum(sizes[samples], step), scores[samples])


def _worst(evidence: np.ndarray, bar: float, most: int) -> list[int]:
    return [i for i in np.argsort(-evidence)[:most] if evidence[i] > max(bar, evidence.max() / 4)]


def _single_lag_evidence(
    timeline: Timeline, block: Block, lags: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    if not block.sparse or (spikes := timeline.spikes(block.train)) is None:
        return _evidence(timeline.signal(block.train), lags, scores, weights)
    score, variance = (
        events.triggered_sums(events.Events.of([spikes[0]], [spikes[1] ** power]), each, 1, len(block.basis))
        for power, each in ((1, scores), (2, weights))
    )
    return score[0, lags] ** 2 / (variance[0, lags] + 1)  # the 1 discounts a few lucky coincidences


def _evidence(signal: np.ndarray, lags: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(lag,): the squared z score of the signal as a further regressor."""
    centred = signal - signal @ weights / max(weights.sum(), 1e-9)
    squares, size = centred**2, len(signal)
    return np.array(
        [(centred[: size - k] @ scores[k:]) ** 2 / (squares[: size - k] @ weights[k:] + 1) for k in lags]
    )


def _tuning_curves(timeline: Timeline, channel: int) -> np.ndarray:
    """(knot, sample): linear splines in the channel's value as given, less the two at the ends."""
    values = timeline.along(timeline.design.series.values[:, channel])
    n_intervals = min(int(len(timeline.rows) ** 0.3), _MOST_KNOTS)
    knots = np.unique(np.quantile(values[timeline.rows], np.linspace(0, 1, n_intervals + 1)))
    hats = [np.interp(values, knots, heights) for heights in np.eye(len(knots))[1:-1]]
    return np.reshape(hats, (-1, timeline.size))
