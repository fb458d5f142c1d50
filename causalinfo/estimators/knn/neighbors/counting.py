"""Kernels that count the rows strictly within a radius of each row, the row itself included."""

from typing import Any

import numpy as np

from causalinfo.estimators.knn.neighbors.search import gather, scatter
from causalinfo.estimators.knn.neighbors.simd import (
    LANES,
    apart,
    bits,
    count_bits,
    fill,
    inlined,
    kernel,
    load,
    lowest_bit,
    maximum,
    minimum,
    pick,
    store,
    where,
)
from causalinfo.estimators.knn.neighbors.tree import Tree, push, push_children

_ROWS_IN_STEP = 2048


@kernel
def counts_within(
    tree: Tree,
    radii: np.ndarray,
    start: int,
    stop: int,
    stack: np.ndarray,
    reach: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """The counts of the rows in the leaves [start, stop), in boxes with a radius for each dimension.

    `radii` is (dimension, row), and may be a broadcast view; `reach` is (dimension, lane) scratch.
    """
    for leaf in range(start, stop):
        for d in range(len(reach)):
            gather(tree, leaf, radii[d], reach[d])
        counts[:], whole = 0, fill(reach, 0)
        depth = push(stack, 0, 0, 0, len(tree.points))
        while depth:
            depth -= 1
            node, first, last = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            touches, holds = _overlap(tree, reach, leaf, node)
            undecided = bits(touches) & ~bits(holds)
            if undecided and last - first > 2:
                depth = push_children(stack, depth, node, first, last, leaf)
                continue
            size = min(last * LANES, len(tree.order)) - first * LANES
            whole = where(holds, whole + fill(whole, size), whole)
            while undecided:
                lane = lowest_bit(undecided)
                undecided &= undecided - 1
                counts[lane] += _count_leaves(tree.points, reach, leaf, lane, first, last - 1)
        store(reach, 0, whole)
        for lane in range(LANES):
            counts[lane] += np.intp(reach[0, lane])
        scatter(tree, leaf, counts, out)


@inlined
def _overlap(tree: Tree, reach: np.ndarray, leaf: int, node: int) -> Any:
    """Which rows' boxes touch the node's box, and which hold all of it."""
    dimensions = len(reach)
    touches = holds = fill(reach, 0) < fill(reach, 1)
    for d in range(dimensions):
        query, radius = load(tree.points, (leaf * dimensions + d) * LANES), load(reach, d * LANES)
        box = 2 * (node * dimensions + d)
        low, high = pick(tree.boxes, box), pick(tree.boxes, box + 1)
        touches = touches & (apart(query, minimum(maximum(query, low), high)) < radius)
        holds = holds & (maximum(query - low, high - query) < radius)
    return touches, holds


@inlined
def _count_leaves(points: np.ndarray, reach: np.ndarray, leaf: int, lane: int, one: int, other: int) -> int:
    """How many rows of two leaves, which may be the same, lie inside the box of one row."""
    dimensions = len(reach)
    a = b = fill(reach, 0) < fill(reach, 1)
    for d in range(dimensions):
        query, radius = pick(points, (leaf * dimensions + d) * LANES + lane), pick(reach, d * LANES + lane)
        a = a & (apart(query, load(points, (one * dimensions + d) * LANES)) < radius)
        b = b & (apart(query, load(points, (other * dimensions + d) * LANES)) < radius)
    return count_bits(bits(a)) + count_bits(bits(b)) * (other != one)


@kernel
def spans_on_line(
    ascending: np.ndarray, values: np.ndarray, radii: np.ndarray, first: np.ndarray, last: np.ndarray
) -> None:
    """The slice of `ascending` that lies within each value's radius; `last` may be below `first` if empty."""
    for start in range(0, len(values), _ROWS_IN_STEP):
        rows = slice(start, start + _ROWS_IN_STEP)
        _bisect_in_step(ascending, values[rows], radii[rows], first[rows], last[rows])


@inlined
def _bisect_in_step(
    ascending: np.ndarray, values: np.ndarray, radii: np.ndarray, first: np.ndarray, last: np.ndarray
) -> None:
    """All rows halve their ranges together, so that no step waits for the one before."""
    first[:], last[:] = 0, 0
    size = len(ascending) + 1
    while size > 1:
        half = size >> 1
        for row in range(len(values)):
            first[row] += half * (values[row] - ascending[np.uintp(first[row] + half - 1)] >= radii[row])
            last[row] += half * (ascending[np.uintp(last[row] + half - 1)] - values[row] < radii[row])
        size -= half


@kernel
def counts_in_spans(
    values: np.ndarray, radii: np.ndarray, first: np.ndarray, last: np.ndarray, out: np.ndarray
) -> None:
    """The counts among `values[first:last]`. `values` is padded with at least one more vector."""
    for row in range(len(radii)):
        query, radius = pick(values, row), pick(radii, row)
        start, stop = first[row], max(first[row], last[row])
        total = 0
        for at in range(start & -LANES, stop & -LANES, LANES):
            total += count_bits(bits(apart(query, load(values, at)) < radius))
        out[row] = total + _before(values, stop, query, radius) - _before(values, start, query, radius)


@inlined
def _before(values: np.ndarray, position: int, query: Any, radius: Any) -> int:
    """The count in the vector that holds the position, up to that position."""
    inside = bits(apart(query, load(values, position & -LANES)) < radius)
    return count_bits(inside & ((1 << (position & (LANES - 1))) - 1))


@kernel
def discount_window(
    columns: np.ndarray, radii: np.ndarray, clock: np.ndarray, window: int, counts: np.ndarray
) -> None:
    """Take the other rows within the Theiler window off the counts. `clock` ascends."""
    first = 0
    for row in range(len(clock)):
        while clock[first] < clock[row] - window:
            first += 1
        for other in range(first, row):
            around_row = around_other = True
            for d in range(len(columns)):
                distance = abs(columns[d, row] - columns[d, other])
                around_row &= distance < radii[d, row]
                around_other &= distance < radii[d, other]
            counts[row] -= around_row
            counts[other] -= around_other
