"""Information and entropy from neighbour counts, in float64. Blocks are C-contiguous (dimension, row)."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from causalinfo.estimators.knn.neighbors import counting, search
from causalinfo.estimators.knn.neighbors.simd import LANES, aligned
from causalinfo.estimators.knn.neighbors.tree import Tree, build_tree, new_stack
from causalinfo.execution.run import Run

_ROWS_WORTH_THREADS = 3000
_ROWS_WORTH_REORDERING = 30_000
_MOST_ROWS_FOR_A_LINE = 3000
_WORK_A_TASK = 8192  # at most, in leaves times the square of the dimensions; it sets how soon Ctrl-C is heard


class Rule(NamedTuple):
    """Which rows are a row's neighbours: the `k` nearest of those more than `window` away on the clock."""

    k: int
    algorithm: int = 1
    window: int = 0
    clock: np.ndarray | None = None  # (row,), ascending; the row numbers by default

    def times(self, order: np.ndarray, dtype: Any) -> np.ndarray:
        """The clock of these rows, padded to whole leaves."""
        times = np.zeros(-(-len(order) // LANES) * LANES, dtype)
        times[: len(order)] = order if self.clock is None else self.clock[order]
        return times


@lru_cache(maxsize=4)
def digamma_table(rows: int) -> np.ndarray:
    """ψ(count + 1) by count."""
    return digamma(np.arange(1.0, rows + 2))


def local_information(x: np.ndarray, y: np.ndarray, z: np.ndarray, rule: Rule, run: Run) -> np.ndarray:
    """(row,): the terms whose mean is the estimate of I(x; y | z) by Kraskov, Stögbauer and Grassberger."""
    joint = np.concatenate([x, z, y])
    spaces = [slice(0, len(x) + len(z)), slice(len(x), None), slice(len(x), len(x) + len(z))]
    tree = build_tree(joint)
    radii = np.broadcast_to(kth_distances(tree, rule, run), joint.shape)
    if rule.algorithm == 2:
        radii = _block_extents(tree, radii[0], (len(x), len(z), len(y)), rule, run)
    near_first = tree.order if joint.shape[1] >= _ROWS_WORTH_REORDERING else None
    del tree
    if (len(joint), len(z), rule.algorithm, rule.window) == (3, 1, 1, 0) and z.size < _MOST_ROWS_FOR_A_LINE:
        line, counts = Line(z[0]), np.empty(joint.shape, np.intp)
        counts[:, line.order] = line.counts(radii[0, line.order], [x[0, line.order], y[0, line.order]])
        alone, xz, yz = counts
    else:
        xz, yz, alone = _counts(joint, radii, spaces, near_first, rule, run)
    psi = digamma_table(joint.shape[1])
    if rule.algorithm == 1:
        return psi[rule.k - 1] + psi[alone] - psi[xz] - psi[yz]
    local = psi[rule.k - 1] - psi[xz - 1] - psi[yz - 1]
    if not len(z):
        return local + psi[alone] - 1 / rule.k
    return local + psi[alone - 1] - 2 / rule.k + 1 / xz + 1 / yz


def local_entropy(y: np.ndarray, z: np.ndarray, rule: Rule, run: Run) -> np.ndarray:
    """(row,): the terms of H(y | z) by Kozachenko and Leonenko, with one radius for both spaces."""
    joint = np.concatenate([z, y])
    radii = kth_distances(build_tree(joint), rule, run)
    (alone,) = _counts(joint, np.broadcast_to(radii, joint.shape), [slice(len(z))], None, rule, run)
    psi = digamma_table(len(radii))
    with np.errstate(divide="ignore"):
        return psi[alone] - psi[rule.k - 1] + len(y) * np.log(2 * radii)


def kth_distances(tree: Tree, rule: Rule, run: Run) -> np.ndarray:
    clock, radii = rule.times(tree.order, float), np.empty(len(tree.order))

    def serve(leaves: tuple[int, int]) -> None:
        best = aligned((rule.k, LANES), float)
        search.kth_distances(tree, clock, rule.window, *leaves, new_stack(), best, radii)

    _spread(serve, _leaf_ranges(tree.points.shape[1], len(radii), run), len(radii), run)
    return radii


def _block_extents(tree: Tree, radii: np.ndarray, widths: Sequence[int], rule: Rule, run: Run) -> np.ndarray:
    """(dimension, row): just beyond the farthest of the k neighbours, in each dimension's block."""
    clock, extents = rule.times(tree.order, float), np.empty((sum(widths), len(radii)))

    def serve(leaves: tuple[int, int]) -> None:
        scratch = aligned((len(extents), LANES), float)
        search.neighbour_extents(tree, clock, rule.window, radii, *leaves, new_stack(), scratch, extents)

    _spread(serve, _leaf_ranges(len(extents), len(radii), run), len(radii), run)
    for block in np.split(extents, np.cumsum(widths[:-1])):
        block[:] = np.nextafter(block.max(axis=0, initial=0), np.inf)
    return extents


def _counts(
    joint: np.ndarray,
    radii: np.ndarray,
    spaces: Sequence[slice],
    order: np.ndarray | None,
    rule: Rule,
    run: Run,
) -> list[np.ndarray]:
    """For each space, how many of the rows beyond the window lie strictly inside each row's radii.

    In an `order` that keeps near rows together, a long recording misses the cache far less.
    """
    rows = joint.shape[1]
    points, reach = joint, radii
    if order is not None:
        points = joint.take(order, axis=1)
        reach = np.broadcast_to(
            radii[: len(radii) if radii.strides[0] else 1].take(order, axis=1), radii.shape
        )
    counters = _spread(lambda space: _Counter(points[space], reach[space]), spaces, rows, run)
    tasks = [
        (counter, leaves) for counter in counters for leaves in _leaf_ranges(len(counter.points), rows, run)
    ]
    _spread(lambda task: task[0].serve(*task[1]), tasks, rows, run)
    found = [counter.others() for counter in counters]
    for counts, space in zip(found, spaces, strict=True):
        if order is not None:
            counts[order] = counts.copy()
        if rule.window:
            clock = np.arange(rows) if rule.clock is None else rule.clock
            counting.discount_window(joint[space], radii[space], clock, rule.window, counts)
    return found


class Line:
    """A sorted column, along which each radius holds one slice of the rows. No tree counts as quickly there."""

    def __init__(self, column: np.ndarray) -> None:
        self.order = np.argsort(column)
        self._ascending = column[self.order]

    def counts(self, radii: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
        """The other rows within the radii: on the line, then with each other column. All is in the line's order."""
        first, last = np.empty((2, len(radii)), np.intp)
        counts = np.empty((1 + len(others), len(radii)), np.intp)
        counting.spans_on_line(self._ascending, self._ascending, radii, first, last)
        np.subtract(last, first, out=counts[0])
        padded = aligned((len(radii) + LANES,), radii.dtype)
        for column, out in zip(others, counts[1:], strict=True):
            padded[: len(radii)] = column
            counting.counts_in_spans(padded, radii, first, last, out)
        return np.maximum(counts - 1, 0)


class _Counter:
    """Counts in one space: by a tree, by bisection in one dimension, and trivially in none."""

    def __init__(self, points: np.ndarray, radii: np.ndarray) -> None:
        self.points, self.radii = points, radii
        self.counts = np.full(points.shape[1], points.shape[1])
        self.index: Any = build_tree(points) if len(points) > 1 else np.sort(points)

    def serve(self, start: int, stop: int) -> None:
        if len(self.points) > 1:
            scratch = new_stack(), aligned((len(self.points), LANES), float), np.empty(LANES, np.intp)
            counting.counts_within(self.index, self.radii, start, stop, *scratch, self.counts)
        elif len(self.points):
            rows = slice(start * LANES, stop * LANES)
            last = self.counts[rows]
            first = np.empty_like(last)
            counting.spans_on_line(self.index[0], self.points[0, rows], self.radii[0, rows], first, last)
            last -= first

    def others(self) -> np.ndarray:
        """The counts less the row itself, which a radius of zero does not hold."""
        self.counts -= 1
        return np.maximum(self.counts, 0, out=self.counts)


def _leaf_ranges(width: int, rows: int, run: Run) -> list[tuple[int, int]]:
    leaves = -(-rows // LANES)
    shares = 4 * run.n_jobs if run.n_jobs > 1 and rows >= _ROWS_WORTH_THREADS else 1
    size = min(-(-leaves // shares), _WORK_A_TASK // max(width, 2) ** 2 + 1)
    return [(start, min(start + size, leaves)) for start in range(0, leaves, size)]


def _spread(work: Callable[[Any], Any], tasks: Sequence[Any], rows: int, run: Run) -> list[Any]:
    return run.map(work, tasks) if rows >= _ROWS_WORTH_THREADS else [work(task) for task in tasks]
