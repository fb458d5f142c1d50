"""KSG on innovations."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from causalinfo.core.protocol import Estimate
from causalinfo.core.query import Columns, Query
from causalinfo.estimators.kernel.densities import Densities
from causalinfo.estimators.kernel.estimator import Kernel
from causalinfo.estimators.knn.base import Nearest, rule_for
from causalinfo.estimators.knn.estimator import KSG
from causalinfo.estimators.knn.innovations import (
    NOISE_FLOOR,
    innovations,
    linear_information,
    linear_residuals,
    log_spread,
    main_components,
    most_linear,
    rounded_out,
    shrunk,
)
from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.estimators.knn.neighbors.estimates import Rule, local_entropy, local_information
from causalinfo.estimators.ties import HEAVY_ATOM, Reader, normal_scores
from causalinfo.execution.run import Run

_MOST_NEIGHBOURS = 16
_WIDER = 2.5
_WIDEST_GIVEN = 4  # columns; a wider block is summarised
_FEW_DIMENSIONS = 6
_ROWS_A_PART, _ROWS_A_SUMMARISED_PART = 10_000, 3000
_ROWS_A_WINDOW, _LONGEST_WINDOW = 60, 100
_GIVEN_WEIGHT = 0.4
_WEAK, _STRONG = 0.04, 0.15  # nats; between them the estimate passes from the direct form to the other
_COARSE_STEP = 0.4  # of the innovations' deviation; dithering a finer grid loses about 1% of its variance
_EXACT = "The source predicts the target exactly, so the information is infinite."


class _Space(NamedTuple):
    """Neighbour counts given one block."""

    given: np.ndarray
    rule: Rule
    run: Run
    rows_a_part: int = _ROWS_A_PART

    def information(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self._in_parts(source, normal_scores(target), self.given)

    def entropy(self, residual: np.ndarray) -> np.ndarray:
        """H(residual) − I(residual; given)."""
        nothing = self.given[:0]
        local = local_entropy(residual, nothing, self.rule, self.run)
        if len(self.given):
            local -= self._in_parts(self.given, normal_scores(residual), nothing)
        return local

    def _in_parts(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """In many dimensions the cost grows with the square of the rows while the bias hardly falls.

        A long recording is then dealt into parts, and neighbours are sought within each.
        """
        n_rows = x.shape[1]
        n_parts = -(-n_rows // self.rows_a_part) if len(x) + len(y) + len(z) > _FEW_DIMENSIONS else 1
        n_parts = max(min(n_parts, n_rows // (16 * self.rule.k + 8 * self.rule.window)), 1)
        local, dealt = np.empty(n_rows), self.run.generator("parts").permutation(n_rows)
        for rows in map(np.sort, np.array_split(dealt, n_parts)):
            rule = self.rule if self.rule.clock is None else self.rule._replace(clock=self.rule.clock[rows])
            local[rows] = local_information(x.take(rows, 1), y.take(rows, 1), z.take(rows, 1), rule, self.run)
        return local


class OnInnovations(Nearest):
    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        return [each._replace(notes=(_EXACT,) * math.isinf(each.value)) for each in super().estimate(queries)]

    def counted(self, query: Query) -> np.ndarray:
        return np.sum([self._counted(link) for link in query.chain()], axis=0)

    def _counted(self, query: Query) -> np.ndarray:
        """For one target column."""
        rng, is_wide = self._generator(query), len(query.given) > _WIDEST_GIVEN
        blocks = [*map(self.reader.dithered, (query.source, query.target)), self.reader.jittered(query.given)]
        x, y, z = blocks if is_wide else most_linear(blocks)
        both = np.concatenate([x, y])
        residuals = linear_residuals(both, z) if is_wide else innovations(both, z, rng)
        if self._is_coarse(query.source + query.target, residuals):
            textbook = KSG(k=self.estimator.k or 4, theiler=self.estimator.window)
            return textbook.prepare(self.design, self.run).local(query)
        if not is_wide:
            return self._beside_few(query, (x, y, z), residuals, rng)
        if _is_exact(residuals[-1:], linear_residuals(residuals[-1:], residuals[:-1])):
            return np.full(self.design.n_rows, np.inf)
        return self._beside_many(query, np.arcsinh(z), rng)

    def _beside_few(
        self, query: Query, blocks: Sequence[np.ndarray], residuals: np.ndarray, rng: Generator
    ) -> np.ndarray:
        x, y, z = blocks
        space = _Space(shrunk(z, _GIVEN_WEIGHT), self._value_rule(1), self.run)
        before = log_spread(residuals[-1], z, query.given)
        source, reduced = rounded_out(residuals[:-1]), residuals[-1:] / np.exp(before)

        def indirect() -> np.ndarray:
            predictors, wider = np.concatenate([x, z]), space._replace(rule=self._value_rule(_WIDER))
            full = innovations(y, predictors, rng)
            if _is_exact(residuals[-1:], full):
                return np.full(self.design.n_rows, np.inf)
            after = log_spread(full[0], predictors, query.source + query.given)
            full /= np.exp(after)
            gain = wider.entropy(reduced) + before - wider.entropy(full) - after
            return gain + space.information(source, full)

        return _blended(space, source, reduced, indirect)

    def _beside_many(self, query: Query, z: np.ndarray, rng: Generator) -> np.ndarray:
        """Neighbours cannot condition on many columns, so the kernel's density does, and a summary stands for them."""
        densities = self._densities
        density = densities.of(query.target[0], query.given)
        reduced = densities.verdict(density)
        source, summary = (
            block + NOISE_FLOOR * rng.standard_normal(block.shape)
            for block in (densities.residuals(density, query.source), densities.summary(density))
        )
        if not len(source):  # the conditions determine it
            return np.zeros(self.design.n_rows)
        given = shrunk(np.concatenate([summary, main_components(z)]), _GIVEN_WEIGHT)
        space = _Space(given, self._value_rule(2), self.run, _ROWS_A_SUMMARISED_PART)
        source = rounded_out(source)

        def indirect() -> np.ndarray:
            full = densities.verdict(density, query.source)
            return reduced.surprise - full.surprise + space.information(source, full.errors[None])

        # A curved gain may be the reduced model's misfit. A straight one is not, so it is trusted sooner.
        return _blended(space, source, reduced.errors[None], indirect, trust=2)

    @cached_property
    def _densities(self) -> Densities:
        return Densities(self.reader, Kernel().space())

    def entropy(self, target: Columns, given: Columns) -> float:
        total, rng = self.reader.log_scale(target), self.run.generator("innovations")
        for position in range(len(target)):
            y, z = (
                self.reader.dithered(target[position : position + 1]),
                self.reader.jittered(given + target[:position]),
            )
            space = _Space(shrunk(z, _GIVEN_WEIGHT), self._rule(_WIDER), self.run)
            total += space.entropy(innovations(y, z, rng)).mean()
        return float(total)

    def source_block(self, reader: Reader, columns: Columns) -> np.ndarray:
        return normal_scores(reader.dithered(columns))

    def batches(self, query: Query) -> Batches:
        """The source as it is, which is what named surrogates imitate, against the target's innovations."""
        z = self.reader.jittered(query.given)
        target = rounded_out(innovations(self.reader.smoothed(query.target), z, self._generator(query)))
        source = self.source_block(self.reader, query.source)
        return Batches(source, target, shrunk(z, _GIVEN_WEIGHT), self._rule(), self.run)

    def _is_coarse(self, columns: Columns, residuals: np.ndarray) -> bool:
        """Whether a column is in effect discrete. Its residuals would then reveal what was subtracted."""
        return any(
            ties.step > _COARSE_STEP * deviation or ties.atom > HEAVY_ATOM
            for ties, deviation in zip(map(self.reader.ties, columns), residuals.std(axis=1), strict=True)
        )

    def _value_rule(self, widening: float) -> Rule:
        """Two channels that each pass through states seem linked among rows close in time, so those are left out."""
        if self.estimator.theiler is None and self.design.depth:
            return self._rule(widening, min(self.design.n_rows // _ROWS_A_WINDOW, _LONGEST_WINDOW))
        return self._rule(widening)

    def _rule(self, widening: float = 1, window: int = 0) -> Rule:
        """More neighbours give less noise, where the density is smooth enough for them."""
        rows = max(self.design.n_rows - 2 * self.estimator.window, 0)
        k = self.estimator.k or min(max(round(rows**0.5 / 2.5), 2), _MOST_NEIGHBOURS)
        return rule_for(
            self.design, max(k, min(int(k * widening), rows // 16)), window or self.estimator.window
        )

    def _generator(self, query: Query) -> Generator:
        return self.run.generator("innovations", self.design.key(query))


def _blended(
    space: _Space,
    source: np.ndarray,
    target: np.ndarray,
    indirect: Callable[[], np.ndarray],
    trust: float = 0,
) -> np.ndarray:
    """Neighbour counts between the innovations, which give way to the indirect form as the link gets stronger.

    A strong link is a thin ridge, which neighbourhoods overreach. Regressing on the source as well moves most
    of it into two entropies of one dimension, at some cost in variance.
    """
    direct = space.information(source, target)
    # Neighbours lose much of a link among many columns, so a straight line may also show its strength.
    straight = linear_information(source, target)
    if max(direct.mean(), straight) < _WEAK:
        return direct
    other = indirect()
    strength = np.clip((max(direct.mean(), other.mean(), trust * straight) - _WEAK) / (_STRONG - _WEAK), 0, 1)
    return (1 - strength) * direct + strength * other


def _is_exact(reduced: np.ndarray, full: np.ndarray) -> bool:
    return bool(full.std() < 2 * NOISE_FLOOR and reduced.std() > 100 * NOISE_FLOOR)
