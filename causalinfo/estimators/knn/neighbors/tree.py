"""A k-d tree in flat arrays, whose leaves each fill one vector."""

from typing import NamedTuple

import numpy as np

from causalinfo.estimators.knn.neighbors.simd import LANES, aligned, inlined, kernel

FAR = 1e30  # where the padding of the last leaf lies; finite, so that differences are never NaN


class Tree(NamedTuple):
    """Nodes lie in preorder. The node over leaves [first, last) splits them at (first + last) // 2."""

    order: np.ndarray  # (row,): the row at each position of the tree
    points: np.ndarray  # (leaf, dimension, lane)
    boxes: np.ndarray  # (node, dimension, 2): lowest and highest coordinates


def build_tree(columns: np.ndarray) -> Tree:
    """The tree of the points in `columns`, a C-contiguous (dimension, row) array."""
    dimensions, rows = columns.shape
    leaves = -(-rows // LANES)
    points = aligned((leaves, dimensions, LANES), columns.dtype)
    tree = Tree(
        np.arange(rows, dtype=np.uint32), points, np.empty((2 * leaves - 1, dimensions, 2), columns.dtype)
    )
    _grow(tree, columns, np.empty(rows, columns.dtype), new_stack(), np.empty(2 * leaves - 1, np.intp))
    return tree


def in_leaves(block: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A block in this order as float32 (leaf, dimension, lane), with its padding far away."""
    leaves = -(-len(order) // LANES)
    padded = np.full((len(block), leaves * LANES), FAR, np.float32)
    padded[:, : len(order)] = block[:, order]
    points = aligned((leaves, len(block), LANES), np.float32)
    points[:] = padded.reshape(len(block), leaves, LANES).transpose(1, 0, 2)
    return points


def leaf_boxes(points: np.ndarray) -> np.ndarray:
    """(leaf, dimension, 2): the lowest and highest coordinates."""
    return np.stack(
        [points.min(axis=2), points.max(axis=2, where=points < np.float32(FAR), initial=-FAR)], axis=2
    )


def new_stack() -> np.ndarray:
    """Room for the (node, first leaf, last leaf) that a walk has yet to visit."""
    return np.empty((64, 3), np.intp)


@inlined
def push(stack: np.ndarray, depth: int, node: int, first: int, last: int) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, first, last
    return depth + 1


@inlined
def push_children(stack: np.ndarray, depth: int, node: int, first: int, last: int, toward: int) -> int:
    """Stack both children, with the one on the side of the leaf `toward` on top."""
    middle = (first + last) >> 1
    left_on_top = int(toward < middle)
    push(stack, depth + left_on_top, node + 1, first, middle)
    push(stack, depth + 1 - left_on_top, node + 2 * (middle - first), middle, last)
    return depth + 2


@kernel
def _grow(tree: Tree, columns: np.ndarray, keys: np.ndarray, stack: np.ndarray, right: np.ndarray) -> None:
    order = tree.order
    depth = push(stack, 0, 0, 0, len(tree.points))
    while depth:
        depth -= 1
        node, first, last = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        start, stop, middle = first * LANES, min(last * LANES, len(order)), (first + last) >> 1
        right[node] = node + 2 * (middle - first)
        if last - first == 1:
            _fill_leaf(tree, columns, node, first)
            continue
        _split(columns, order[start:stop], keys[start:stop], middle * LANES - start)
        depth = push_children(stack, depth, node, first, last, 0)
    _merge_boxes(tree.boxes, right)


@inlined
def _fill_leaf(tree: Tree, columns: np.ndarray, node: int, leaf: int) -> None:
    filled = min(LANES, len(tree.order) - leaf * LANES)
    for dimension in range(len(columns)):
        low, high = np.inf, -np.inf
        for lane in range(filled):
            value = columns[dimension, tree.order[leaf * LANES + lane]]
            tree.points[leaf, dimension, lane] = value
            low, high = min(low, value), max(high, value)
        for lane in range(filled, LANES):
            tree.points[leaf, dimension, lane] = FAR
        tree.boxes[node, dimension, 0], tree.boxes[node, dimension, 1] = low, high


@inlined
def _merge_boxes(boxes: np.ndarray, right: np.ndarray) -> None:
    for node in range(len(boxes) - 1, -1, -1):
        if right[node] > node:
            for d in range(boxes.shape[1]):
                boxes[node, d, 0] = min(boxes[node + 1, d, 0], boxes[right[node], d, 0])
                boxes[node, d, 1] = max(boxes[node + 1, d, 1], boxes[right[node], d, 1])


@inlined
def _split(columns: np.ndarray, order: np.ndarray, keys: np.ndarray, rank: int) -> None:
    """Rearrange `order` so that its first `rank` rows are the lowest along the widest dimension."""
    column = columns[_widest(columns, order)]
    for position in range(len(order)):
        keys[position] = column[order[position]]
    start, stop = 0, len(order)
    while start < rank < stop:
        pivot = _pivot(keys, start, stop)
        cut = start + _partition(keys[start:stop], order[start:stop], pivot)
        if cut == start:  # the pivot is the least key: set all its ties aside at once
            cut += _partition(
                keys[start:stop], order[start:stop], np.nextafter(pivot, keys.dtype.type(np.inf))
            )
            start = min(cut, rank)
        elif cut <= rank:
            start = cut
        else:
            stop = cut


@inlined
def _widest(columns: np.ndarray, order: np.ndarray) -> int:
    """Judged on a sample, which is quicker and is not led astray by one outlier."""
    best, best_width = 0, -1.0
    for dimension in range(len(columns)):
        low, high = np.inf, -np.inf
        for sample in range(LANES):
            value = columns[dimension, order[sample * len(order) // LANES]]
            low, high = min(low, value), max(high, value)
        if high - low > best_width:
            best, best_width = dimension, high - low
    return best


@inlined
def _pivot(keys: np.ndarray, start: int, stop: int) -> float:
    """The median of three keys, at uneven places so that no period in the data lines them up."""
    size = stop - start
    a, b, c = keys[start + (size * 47 >> 8)], keys[start + (size * 131 >> 8)], keys[start + (size * 223 >> 8)]
    return max(min(a, b), min(max(a, b), c))


@inlined
def _partition(keys: np.ndarray, order: np.ndarray, pivot: float) -> int:
    """Move the keys below the pivot to the front, without a branch to mispredict, and count them."""
    below = np.uint64(0)
    for position in range(len(keys)):
        key, row = keys[position], order[position]
        keys[position], order[position] = keys[below], order[below]
        keys[below], order[below] = key, row
        below += np.uint64(key < pivot)
    return int(np.intp(below))
