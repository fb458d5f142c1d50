"""What a source adds to a linear regression, for many queries at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.core.query import Column, Columns, Query
from causalinfo.numerics.gram import Gram, duals_of

EXACT_RATIO = 1e14  # a ratio of explained to unexplained variance that only rounding keeps finite
ROUNDING = 1e-10  # a residual this small beside its column leaves nothing to explain
_QUERIES_TO_SHARE_A_FIT = 8
_BATCH_CELLS = 2**21


class Effects(NamedTuple):
    """One entry for each query."""

    ratios: np.ndarray  # (query, canonical pair): the variance that the source explains over what is left
    n_source: np.ndarray
    n_target: np.ndarray
    df: np.ndarray  # the full model's residual degrees of freedom

    @property
    def log_ratio(self) -> np.ndarray:
        """ln(restricted / full residual variance): twice the information in nats."""
        return np.log1p(self.ratios).sum(axis=1)


class Family(NamedTuple):
    """Queries of one shape that share a full model."""

    scope: frozenset[Column]
    inside: bool  # whether each target is in the scope, and so a regressor for the others
    shape: tuple[int, int, int]  # the numbers of predictors, of source columns and of target columns
    members: list[int]  # their places among all the queries


class FullModel:
    """One factorisation that serves a family, in coordinates where the columns are orthonormal.

    `directions` (source, coordinate, column) span what each source adds to the rest of the scope, and
    `residuals` (target, coordinate, column) span what the full model leaves of each target. `effects`
    (query, source column, target column) are the fitted responses along the former, in units of the latter.
    """

    def __init__(self, gram: Gram, family: Family, queries: Sequence[Query]) -> None:
        self.sources, self.source_of = _distinct([queries[i].source for i in family.members])
        self.targets, self.target_of = _distinct([queries[i].target for i in family.members])
        self.inside, self.n_predictors = family.inside, len(family.scope)
        outside = () if family.inside else sorted({column for target in self.targets for column in target})
        self.columns = (*sorted(family.scope), *outside)
        self.root = gram.root(self.columns)
        position = {column: i for i, column in enumerate(self.columns)}
        source_index, target_index = (
            np.array([[position[column] for column in block] for block in blocks])
            for blocks in (self.sources, self.targets)
        )
        self.directions = self._duals(source_index)
        if family.inside:
            self.residuals = self._duals(target_index)
            self.effects = self._from_cosines(self._projected(self.residuals))
        else:
            responses = _whitened(self.root.T[target_index].mT, self.n_predictors)
            self.residuals = responses * (np.arange(len(self.root)) >= self.n_predictors)[:, None]
            effects = self._projected(responses)
            self.effects = effects * (
                1 + _squares(effects) > ROUNDING**2 * _squares(responses)[self.target_of]
            )

    def _duals(self, index: np.ndarray) -> np.ndarray:
        size = self.n_predictors
        return np.pad(duals_of(self.root[:size, :size], index), [(0, 0), (0, len(self.root) - size), (0, 0)])

    def _projected(self, responses: np.ndarray) -> np.ndarray:
        table = flat(self.directions) @ flat(responses).T
        return table.reshape(len(self.sources), -1, *responses.shape[::2])[self.source_of, :, self.target_of]

    @staticmethod
    def _from_cosines(cosines: np.ndarray) -> np.ndarray:
        """Two blocks' partial correlations are the cosines between their duals."""
        if cosines.shape[2] == 1:
            return cosines / np.sqrt(np.maximum(1 - _squares(cosines), 0.1 / EXACT_RATIO))
        squares, axes = np.linalg.eigh(cosines.mT @ cosines)
        return cosines @ (axes / np.sqrt(np.maximum(1 - squares, 0.1 / EXACT_RATIO))[:, None]) @ axes.mT


def effects_of(gram: Gram, queries: Sequence[Query]) -> Effects:
    groups = families(queries)
    ratios = np.zeros((len(queries), max(min(family.shape[1:]) for family in groups)))
    shapes, alone = np.empty((len(queries), 3), dtype=int), defaultdict[tuple[int, int, int], list[int]](list)
    for family in groups:
        shapes[family.members] = family.shape
        if len(family.members) < _QUERIES_TO_SHARE_A_FIT:
            alone[family.shape] += family.members
        else:
            store_ratios(ratios, family.members, FullModel(gram, family, queries).effects)
    for (size, _, width), members in alone.items():
        step = max(_BATCH_CELLS // (size + width) ** 2, 1)
        for batch in (members[first : first + step] for first in range(0, len(members), step)):
            store_ratios(ratios, batch, _separate_effects(gram, [queries[i] for i in batch]))
    n_predictors, n_source, n_target = shapes.T
    return Effects(ratios, n_source, n_target, gram.table.n_rows - gram.table.n_means - n_predictors)


def families(queries: Sequence[Query]) -> list[Family]:
    members = defaultdict(list)
    for i, (source, target, scope) in enumerate(queries):
        inside = target[0] in scope
        if len(target) > 1 and any((column in scope) != inside for column in target):
            scope, inside = scope.difference(target), False
        members[scope, inside, len(source), len(target)].append(i)
    return [
        Family(scope, inside, (len(scope) - inside * r, q, r), places)
        for (scope, inside, q, r), places in members.items()
    ]


def columns_of(queries: Sequence[Query]) -> list[Column]:
    """Every column that these queries involve."""
    scopes, targets = {query.scope for query in queries}, {query.target for query in queries}
    return sorted(set().union(*scopes, *targets))


def ratios_of(root: np.ndarray, n_source: int, n_target: int) -> np.ndarray:
    """One query's ratios, from the root of its conditioning, source and target columns in that order."""
    return _ratios(_last_effects(root[None], n_source, n_target))[0]


def store_ratios(ratios: np.ndarray, members: Sequence[int] | np.ndarray, effects: np.ndarray) -> None:
    ratios[members, : min(effects.shape[1:])] = _ratios(effects)


def _ratios(effects: np.ndarray) -> np.ndarray:
    if min(effects.shape[1:]) == 1:
        found = np.sum(effects**2, axis=(1, 2))[:, None]
    else:
        found = np.linalg.svd(effects, compute_uv=False) ** 2
    return np.where(found > EXACT_RATIO, np.inf, found)


def _separate_effects(gram: Gram, queries: Sequence[Query]) -> np.ndarray:
    """As `FullModel.effects`, with one small factorisation for each query; all have one shape."""
    roots = gram.roots(np.array([gram.positions(q.given + q.source + q.target) for q in queries]))
    return _last_effects(roots, len(queries[0].source), len(queries[0].target))


def _last_effects(roots: np.ndarray, n_source: int, n_target: int) -> np.ndarray:
    fitted, noise = roots[:, -n_source - n_target : -n_target, -n_target:], roots[:, -n_target:, -n_target:]
    left = _squares(fitted) + _squares(noise) > ROUNDING**2 * _squares(roots[:, :, -n_target:])
    return (fitted * left) @ np.linalg.inv(noise)


def flat(blocks: np.ndarray) -> np.ndarray:
    """From (block, coordinate, column) to (block and column, coordinate)."""
    return blocks.mT.reshape(-1, blocks.shape[1])


def _squares(blocks: np.ndarray) -> np.ndarray:
    return np.square(blocks).sum(axis=1, keepdims=True)


def _whitened(blocks: np.ndarray, first: int) -> np.ndarray:
    """Each block's columns, mixed as little as makes them orthonormal from coordinate `first` on."""
    if blocks.shape[2] == 1:
        return blocks / np.sqrt(_squares(blocks[:, first:]))
    _, sizes, axes = np.linalg.svd(blocks[:, first:], full_matrices=False)
    return blocks @ (axes.mT / sizes[:, None]) @ axes


def _distinct(blocks: Sequence[Columns]) -> tuple[list[Columns], np.ndarray]:
    places: dict[Columns, int] = {}
    index = np.array([places.setdefault(block, len(places)) for block in blocks])
    return list(places), index
