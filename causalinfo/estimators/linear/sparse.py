"""Stepwise choice of regressors, for more of them than the rows can carry."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from causalinfo.core.design import Design
from causalinfo.core.query import Column, Columns, Query, present
from causalinfo.estimators.linear.textbook import is_instantaneous
from causalinfo.numerics.gram import Gram, by_lag, invert_triangle

_CROWDED = 0.4  # regressors for each row, beyond which least squares has little power left
_FEWEST_TO_SELECT_FROM = 50
_FEWEST_PROXIES = 5
_PROXY_SHARE = 0.1  # of a column's variance that the source explains, beyond chance
_COLLINEAR = 1e-9
_ORDER_LEVEL = 0.01  # the chance that noise alone raises the order


def is_crowded(n_regressors: int, free_rows: float) -> bool:
    many = n_regressors >= _FEWEST_TO_SELECT_FROM and n_regressors > _CROWDED * free_rows
    return many or n_regressors >= free_rows


class Selection:
    """Narrows queries to the conditioning columns that matter. Each choice is made once."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.free_rows = gram, gram.table.n_rows - gram.table.n_means
        self._parents: dict[tuple[frozenset[Column], Column, Columns], Columns] = {}
        self._proxies: dict[tuple[frozenset[Column], Columns], Columns] = {}

    def narrowed(self, query: Query) -> Query:
        """All the source's columns stay, chosen or not, so that choosing cannot inflate their test."""
        predicted = query.target + query.source * is_instantaneous(query)
        given = set(self.proxies(query.scope, query.source))
        for column in predicted:
            parents = self.parents(query.scope, column, len(predicted))
            if not set(parents).isdisjoint(query.source):  # the others were chosen for flattering it
                parents = self.parents(query.scope, column, len(predicted), barred=query.source)
            given.update(parents)
        return Query.of(query.source, query.target, given.difference(query.target))

    def parents(
        self, scope: frozenset[Column], target: Column, n_sharing: int = 1, barred: Columns = ()
    ) -> Columns:
        """The target's own lags and the columns that predict it; `n_sharing` targets share the rows."""
        if (key := (scope, target, barred)) not in self._parents:
            candidates = sorted(
                scope.difference([target], barred), key=lambda column: (column[0] != target[0], column)
            )
            room = int(self.free_rows // 3)
            n_own = min(sum(channel == target[0] for channel, _ in candidates), room // 2)
            index = self.gram.positions([*candidates, target])
            chosen = _stepwise(self.gram.matrix, np.array(index), n_own, room, self.free_rows)
            self._parents[key] = tuple(candidates[i] for i in chosen)
        return self._parents[key][: int(self.free_rows // 2 // n_sharing)]

    def clear_parents(self, scope: frozenset[Column], target: Column, level: float) -> dict[Column, float]:
        """Those parents that pass `level` over the whole scope, each with its χ² given the others."""
        parents = self.parents(scope, target)
        root = self.gram.root((*parents, target))
        inverse = invert_triangle(root[:-1, :-1])
        gains = (inverse @ root[:-1, -1]) ** 2 / np.sum(inverse**2, axis=1)
        evidence = (self.free_rows - len(parents)) * np.log1p(gains / root[-1, -1] ** 2)
        bar = chdtri(1, level / len(scope))
        return {parent: each for parent, each in zip(parents, evidence, strict=True) if each > bar}

    def proxies(self, scope: frozenset[Column], source: Columns) -> Columns:
        """The columns most like the source. A weak parent among them would otherwise pass for it."""
        if (scope, source) not in self._proxies:
            others = sorted(scope.difference(source))
            index, matrix = self.gram.positions(others), self.gram.matrix
            explained = (
                invert_triangle(self.gram.root(source)).T @ matrix[self.gram.positions(source)][:, index]
            )
            shares = np.sum(explained**2, axis=0) / np.maximum(matrix[index, index], 1e-300)
            best = np.argsort(-shares)[: int(min(max(len(source), _FEWEST_PROXIES), self.free_rows // 8))]
            best = best[shares[best] > _PROXY_SHARE + 2 * len(source) / self.free_rows]
            self._proxies[scope, source] = tuple(others[i] for i in best)
        return self._proxies[scope, source]


def sparse_order_scores(design: Design, targets: Sequence[int]) -> dict[int, float]:
    """For each order up to the design's depth, the clear evidence that it leaves out, and a token cost."""
    past, orders = (
        by_lag(range(design.series.n_channels), range(1, design.depth + 1)),
        np.arange(1, design.depth + 1),
    )
    selection, scope = Selection(Gram(design, past + present(targets))), frozenset(past)
    scores = orders / design.depth
    for target in present(targets):
        for (_, lag), evidence in selection.clear_parents(scope, target, _ORDER_LEVEL / len(targets)).items():
            scores[: lag - 1] += evidence
    return dict(zip(orders.tolist(), scores.tolist(), strict=True))


def _stepwise(matrix: np.ndarray, index: np.ndarray, n_forced: int, room: int, free_rows: float) -> list[int]:
    """Places in `index`, whose last entry is the response. The bar is what the best of pure noise reaches."""
    bar = 2 * np.log(max(len(index), 8))
    chosen = _forward(matrix, index, n_forced, room, free_rows, bar / 2)
    return _backward(matrix, index, chosen, n_forced, free_rows, bar)


def _forward(
    matrix: np.ndarray, index: np.ndarray, n_forced: int, room: int, free_rows: float, bar: float
) -> list[int]:
    """Adds the most useful column while its F statistic passes the bar; a Cholesky factor grows row by row."""
    factor, chosen = np.zeros((room, len(index))), list[int]()
    left, shared, floor = matrix[index, index], matrix[index[-1], index], _COLLINEAR * free_rows
    for step in range(min(room, len(index) - 1)):
        gains = np.where(left > floor, shared**2 / np.maximum(left, floor), 0)[:-1]
        best = step if step < n_forced else int(gains.argmax())
        if step >= n_forced and gains[best] * (free_rows - step) <= bar * max(left[-1], floor):
            break
        if left[best] > floor:
            factor[step] = (matrix[index[best], index] - factor[:step, best] @ factor[:step]) / left[
                best
            ] ** 0.5
            left, shared = left - factor[step] ** 2, shared - factor[step, -1] * factor[step]
            chosen.append(best)
    return chosen


def _backward(
    matrix: np.ndarray, index: np.ndarray, chosen: Sequence[int], n_forced: int, free_rows: float, bar: float
) -> list[int]:
    """Drops the least useful column while its F statistic is below the bar."""
    kept = list(chosen)
    while kept:
        precision = np.linalg.inv(matrix[np.ix_(index[kept], index[kept])])
        weights = precision @ matrix[index[kept], index[-1]]
        left = matrix[index[-1], index[-1]] - weights @ matrix[index[kept], index[-1]]
        gains = np.where(np.array(kept) < n_forced, np.inf, weights**2 / np.diag(precision))
        if gains.min() * (free_rows - len(kept)) > bar * max(left, _COLLINEAR * free_rows):
            break
        del kept[gains.argmin()]
    return kept
