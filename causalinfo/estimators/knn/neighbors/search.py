"""Kernels that find neighbours. The 16 rows of a leaf lie along the lanes and walk the tree together.

Each kernel serves the leaves in [start, stop) and writes its answers at their rows' original places.
"""

from typing import Any

import numpy as np

from causalinfo.estimators.knn.neighbors.simd import (
    LANES,
    apart,
    bits,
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
from causalinfo.estimators.knn.neighbors.tree import FAR, Tree, push, push_children

_EVERY_LANE = (1 << LANES) - 1


@inlined
def _gap(tree: Tree, leaf: int, node: int) -> Any:
    """The distance from each row of the leaf to the node's box."""
    dimensions = tree.points.shape[1]
    gap = fill(tree.points, 0)
    for d in range(dimensions):
        query = load(tree.points, (leaf * dimensions + d) * LANES)
        box = 2 * (node * dimensions + d)
        gap = maximum(gap, maximum(pick(tree.boxes, box) - query, query - pick(tree.boxes, box + 1)))
    return gap


@inlined
def _distances(points: np.ndarray, leaf: int, other: int, lane: int) -> Any:
    """From each row of the leaf to four rows of the other leaf; four, to share the loop over dimensions."""
    dimensions = points.shape[1]
    a = b = c = e = fill(points, 0)
    for d in range(dimensions):
        query, at = load(points, (leaf * dimensions + d) * LANES), (other * dimensions + d) * LANES + lane
        a = maximum(a, apart(query, pick(points, at)))
        b = maximum(b, apart(query, pick(points, at + 1)))
        c = maximum(c, apart(query, pick(points, at + 2)))
        e = maximum(e, apart(query, pick(points, at + 3)))
    return a, b, c, e


@inlined
def keep_smallest(best: np.ndarray, a: Any, b: Any, c: Any, e: Any) -> Any:
    """Merge four vectors into `best`, (k, lane) and ascending in every lane. Returns its last row."""
    a, b, c, e = minimum(a, b), maximum(a, b), minimum(c, e), maximum(c, e)
    a, c, b, e = minimum(a, c), maximum(a, c), minimum(b, e), maximum(b, e)
    b, c = minimum(b, c), maximum(b, c)
    back1 = back2 = back3 = back4 = merged = fill(best, 0)
    for rank in range(len(best)):
        old = load(best, rank * LANES)
        from_one_or_two = minimum(maximum(back1, a), maximum(back2, b))
        merged = minimum(minimum(old, from_one_or_two), minimum(maximum(back3, c), maximum(back4, e)))
        store(best, rank * LANES, merged)
        back1, back2, back3, back4 = old, back1, back2, back3
    return merged


@inlined
def _unless_recent(distance: Any, now: Any, clock: np.ndarray, position: int, window: int) -> Any:
    return where(apart(now, pick(clock, position)) <= fill(now, window), fill(now, np.inf), distance)


@inlined
def _clocked_distances(tree: Tree, clock: np.ndarray, window: int, leaf: int, other: int, lane: int) -> Any:
    """`_distances`, infinite within the Theiler window (which holds the row itself)."""
    a, b, c, e = _distances(tree.points, leaf, other, lane)
    now, at = load(clock, leaf * LANES), other * LANES + lane
    return (
        _unless_recent(a, now, clock, at, window),
        _unless_recent(b, now, clock, at + 1, window),
        _unless_recent(c, now, clock, at + 2, window),
        _unless_recent(e, now, clock, at + 3, window),
    )


@inlined
def scatter(tree: Tree, leaf: int, values: np.ndarray, out: np.ndarray) -> None:
    for lane in range(min(LANES, len(tree.order) - leaf * LANES)):
        out[tree.order[leaf * LANES + lane]] = values[lane]


@inlined
def _close_rows(points: np.ndarray, best: np.ndarray, leaf: int, wanting: int, other: int) -> int:
    """The other leaf's rows, as bits, that some wanting row of the leaf would keep."""
    dimensions, close = points.shape[1], 0
    while wanting:
        one = lowest_bit(wanting)
        wanting &= wanting - 1
        two = lowest_bit(wanting | 1 << (LANES - 1))
        wanting &= wanting - 1
        a = b = fill(points, 0)
        for d in range(dimensions):
            rows, at = load(points, (other * dimensions + d) * LANES), (leaf * dimensions + d) * LANES
            a, b = (
                maximum(a, apart(rows, pick(points, at + one))),
                maximum(b, apart(rows, pick(points, at + two))),
            )
        close |= bits(a < pick(best, best.size - LANES + one)) | bits(b < pick(best, best.size - LANES + two))
    return close


@kernel
def kth_distances(
    tree: Tree,
    clock: np.ndarray,
    window: int,
    start: int,
    stop: int,
    stack: np.ndarray,
    best: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each row's distance to its k-th neighbour. `clock` is in tree order; `best` is (k, lane) scratch."""
    screened = tree.points.shape[1] > 4  # in many dimensions most rows of a visited leaf are of no use
    for leaf in range(start, stop):
        is_row = load(tree.points, leaf * tree.points.shape[1] * LANES) < fill(best, FAR)
        radius = where(is_row, fill(best, np.inf), fill(best, 0))
        for rank in range(len(best)):
            store(best, rank * LANES, radius)
        depth = push(stack, 0, 0, 0, len(tree.points))
        while depth:
            depth -= 1
            node, first, last = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            wanting = bits(_gap(tree, leaf, node) < radius)
            if not wanting:
                continue
            if last - first > 1:
                depth = push_children(stack, depth, node, first, last, leaf)
                continue
            close = _close_rows(tree.points, best, leaf, wanting, first) if screened else _EVERY_LANE
            while close:
                lane = lowest_bit(close) & ~3
                close &= ~(15 << lane)
                a, b, c, e = _clocked_distances(tree, clock, window, leaf, first, lane)
                radius = keep_smallest(best, a, b, c, e)
        scatter(tree, leaf, best[-1], out)


@kernel
def neighbour_extents(
    tree: Tree,
    clock: np.ndarray,
    window: int,
    radii: np.ndarray,
    start: int,
    stop: int,
    stack: np.ndarray,
    extents: np.ndarray,
    out: np.ndarray,
) -> None:
    """How far each row's neighbours within its radius (inclusive) reach along each dimension."""
    points, dimensions = tree.points, tree.points.shape[1]
    for leaf in range(start, stop):
        gather(tree, leaf, radii, extents[0])
        radius = load(extents, 0)
        has_room = fill(radius, 0) < radius
        extents[:] = 0
        depth = push(stack, 0, 0, 0, len(points))
        while depth:
            depth -= 1
            node, first, last = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            if not bits((_gap(tree, leaf, node) <= radius) & has_room):
                continue
            if last - first > 1:
                depth = push_children(stack, depth, node, first, last, leaf)
                continue
            for lane in range(0, LANES, 4):
                for step, distance in enumerate(_clocked_distances(tree, clock, window, leaf, first, lane)):
                    if bits(distance <= radius):
                        _extend(extents, points, leaf, first, lane + step, distance <= radius)
        for d in range(dimensions):
            scatter(tree, leaf, extents[d], out[d])


@inlined
def _extend(extents: np.ndarray, points: np.ndarray, leaf: int, other: int, lane: int, mask: Any) -> None:
    dimensions = points.shape[1]
    for d in range(dimensions):
        query = load(points, (leaf * dimensions + d) * LANES)
        reach = apart(query, pick(points, (other * dimensions + d) * LANES + lane))
        old = load(extents, d * LANES)
        store(extents, d * LANES, where(mask, maximum(old, reach), old))


@inlined
def gather(tree: Tree, leaf: int, values: np.ndarray, out: np.ndarray) -> None:
    """The values of a leaf's rows, and 0 for its padding."""
    for lane in range(LANES):
        position = leaf * LANES + lane
        out[lane] = values[tree.order[position]] if position < len(tree.order) else 0
