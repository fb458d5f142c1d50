"""The kernel for many surrogates, 16 of which lie along the lanes.

Surrogates differ in one block, the moved one. A row's distances in the fixed and the given block are
therefore measured once, outwards in shells and only as far as some surrogate needs them.
"""

from typing import Any, NamedTuple

import numpy as np

from causalinfo.estimators.knn.neighbors.search import keep_smallest
from causalinfo.estimators.knn.neighbors.simd import (
    LANES,
    aligned,
    apart,
    bits,
    count_bits,
    fill,
    inlined,
    kernel,
    largest,
    load,
    maximum,
    minimum,
    pick,
    store,
    tally,
    where,
)

# For each byte, the places of its set bits.
_PLACES = np.array(
    [([place for place in range(8) if byte >> place & 1] + [0] * LANES)[:LANES] for byte in range(256)],
    np.uint32,
)
_LEAST_RADIUS = 1e-30


class Layout(NamedTuple):
    """What all surrogates share, in the order of a tree over the given block, as float32."""

    given: np.ndarray  # (leaf, dimension, lane)
    fixed: np.ndarray  # (leaf, dimension, lane)
    boxes: np.ndarray  # (leaf // 16, dimension, low or high, leaf % 16), of the given block
    clock: np.ndarray  # (position,)
    window: int
    digamma: np.ndarray  # ψ(count + 1) by count


class Scratch(NamedTuple):
    """One thread's notes on the row in hand."""

    gaps: np.ndarray  # (leaf,): distance to each leaf's box
    leaves: np.ndarray  # the leaves measured so far
    given: np.ndarray  # (position,): distance in the given block
    both: np.ndarray  # (position,): distance in the fixed and given blocks
    shells: np.ndarray  # positions, shell by shell of `both`, each shell padded to a multiple of 4
    floors: np.ndarray  # for each four entries of `shells`, their shell's inner radius
    inside: np.ndarray  # positions within the widest radius in the given block
    best: np.ndarray  # (k, lane)
    counts: np.ndarray  # (lane,)
    places: np.ndarray


def new_scratch(layout: Layout, k: int) -> Scratch:
    positions, leaves = len(layout.clock), len(layout.boxes) * LANES
    return Scratch(
        gaps=aligned((leaves,), np.float32),
        leaves=np.empty(leaves + LANES, np.uint32),
        given=aligned((positions,), np.float32),
        both=aligned((positions,), np.float32),
        shells=np.empty(4 * positions + LANES, np.uint32),
        floors=np.empty(positions, np.float32),
        inside=np.empty(positions + 2 * LANES, np.uint32),
        best=aligned((k, LANES), np.float32),
        counts=aligned((LANES,), np.float32),
        places=_PLACES,
    )


@kernel
def fill_table(pool: np.ndarray, index: np.ndarray, order: np.ndarray, table: np.ndarray) -> None:
    """Lay `pool[index[draw, row]]` out as (position, dimension, lane); spare lanes repeat the last draw."""
    for position in range(len(order)):
        for lane in range(LANES):
            entry = np.uintp(index[min(lane, len(index) - 1), order[position]])
            for d in range(pool.shape[1]):
                table[position, d, lane] = pool[entry, d]


@kernel
def digamma_sums(
    layout: Layout,
    tables: np.ndarray,
    start: int,
    stop: int,
    notes: Scratch,
    radii: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add ψ(n_z + 1) − ψ(n_fz + 1) − ψ(n_mz + 1) of the rows at [start, stop) to `out`, (group, lane).

    `tables` is the moved block as (group, position, dimension, lane). If `radii`, (draw, position), is not
    empty, it receives the k-th distances, and only the middle term is added: the caller does the others.
    """
    doubling = 2 ** (1 / (layout.given.shape[1] + layout.fixed.shape[1]))
    guess = 0.1
    for row in range(start, stop):
        _measure_gaps(layout, row, notes.gaps)
        reach, step, leaves, listed = np.float32(0), doubling, 0, 0
        for group in range(len(tables)):
            table, notes.best[:] = tables[group], np.inf
            radius, done = _merge(table, row, notes, 0, listed)
            while largest(radius) > reach:
                outer, before = np.float32(min(largest(radius), reach * step) if reach else guess), listed
                leaves, listed = _add_shell(layout, row, notes, reach, outer, leaves, listed)
                reach, step = outer, doubling if listed > before else step * step
                radius, done = _merge(table, row, notes, before, listed)
            with_fixed = _count_listed(table, 0, row, notes.shells, done, notes.both, radius)
            _add_digamma(out[group], -1, with_fixed, layout, notes)
            if len(radii):
                for lane in range(LANES):
                    radii[group * LANES + lane, row] = notes.best[-1, lane]
                continue
            size = _list_inside(row, notes, largest(radius), leaves)
            alone = _count_listed(table, 0, row, notes.inside, size, notes.given, radius)
            with_moved = _count_listed(table, table.shape[1], row, notes.inside, size, notes.given, radius)
            _add_digamma(out[group], 1, alone, layout, notes)
            _add_digamma(out[group], -1, with_moved, layout, notes)
        guess = max(-largest(fill(radius, 0) - radius), _LEAST_RADIUS)


@inlined
def _add_digamma(sums: np.ndarray, sign: int, counts: Any, layout: Layout, notes: Scratch) -> None:
    store(notes.counts, 0, counts)
    for lane in range(LANES):
        sums[lane] += sign * layout.digamma[np.uint32(notes.counts[lane])]


@inlined
def _coordinate(block: np.ndarray, row: int, d: int) -> Any:
    return pick(block, ((row >> 4) * block.shape[1] + d) * LANES + (row & 15))


@inlined
def _measure_gaps(layout: Layout, row: int, gaps: np.ndarray) -> None:
    dimensions = layout.given.shape[1]
    for batch in range(len(layout.boxes)):
        gap = fill(gaps, 0)
        for d in range(dimensions):
            query, at = _coordinate(layout.given, row, d), 2 * (batch * dimensions + d) * LANES
            gap = maximum(
                gap, maximum(load(layout.boxes, at) - query, query - load(layout.boxes, at + LANES))
            )
        store(gaps, batch * LANES, gap)


@inlined
def _append(listing: np.ndarray, size: int, mask: Any, base: int, places: np.ndarray) -> int:
    """Append `base` + lane for the lanes of the mask, and return the new size. Writes 24 entries ahead."""
    low, high = bits(mask) & 255, bits(mask) >> 8
    store(listing, size, load(places, low * LANES) + fill(places, base))
    store(listing, size + count_bits(low), load(places, high * LANES) + fill(places, base + 8))
    return size + count_bits(bits(mask))


@inlined
def _between(values: Any, inner: float, outer: float) -> Any:
    return (fill(values, inner) <= values) & (values < fill(values, outer))


@inlined
def _widen(distance: Any, block: np.ndarray, row: int, leaf: int) -> Any:
    for d in range(block.shape[1]):
        others = load(block, (leaf * block.shape[1] + d) * LANES)
        distance = maximum(distance, apart(_coordinate(block, row, d), others))
    return distance


@inlined
def _measure_leaf(layout: Layout, row: int, leaf: int, notes: Scratch) -> None:
    clock = load(layout.clock, leaf * LANES)
    allowed = fill(clock, layout.window) < apart(clock, pick(layout.clock, row))
    given = _widen(where(allowed, fill(clock, 0), fill(clock, np.inf)), layout.given, row, leaf)
    store(notes.given, leaf * LANES, given)
    store(notes.both, leaf * LANES, _widen(given, layout.fixed, row, leaf))


@inlined
def _add_shell(
    layout: Layout, row: int, notes: Scratch, inner: float, outer: float, leaves: int, listed: int
) -> tuple[int, int]:
    """List the rows whose distance in both blocks lies in [inner, outer). Returns the lists' new sizes."""
    measured, before = leaves, listed
    for at in range(0, len(notes.gaps), LANES):
        leaves = _append(notes.leaves, leaves, _between(load(notes.gaps, at), inner, outer), at, notes.places)
    for leaf in notes.leaves[measured:leaves]:
        _measure_leaf(layout, row, np.intp(leaf), notes)
    for leaf in notes.leaves[:leaves]:
        first = np.intp(leaf) * LANES
        listed = _append(
            notes.shells, listed, _between(load(notes.both, first), inner, outer), first, notes.places
        )
    store(notes.shells, listed, fill(notes.shells, row))  # the row itself is infinitely far away
    listed = (listed + 3) & ~3
    notes.floors[before >> 2 : listed >> 2] = inner
    return leaves, listed


@inlined
def _joint_distances(
    table: np.ndarray, dimensions: int, row: int, listing: np.ndarray, at: int, shared: np.ndarray
) -> Any:
    """From the row to four listed rows: the larger of the shared distance and each surrogate's own."""
    size = dimensions * LANES
    i, j = np.intp(listing[np.uintp(at)]), np.intp(listing[np.uintp(at + 1)])
    m, n = np.intp(listing[np.uintp(at + 2)]), np.intp(listing[np.uintp(at + 3)])
    a, b, c, e = pick(shared, i), pick(shared, j), pick(shared, m), pick(shared, n)
    for offset in range(0, size, LANES):
        query = load(table, row * size + offset)
        a = maximum(a, apart(query, load(table, i * size + offset)))
        b = maximum(b, apart(query, load(table, j * size + offset)))
        c = maximum(c, apart(query, load(table, m * size + offset)))
        e = maximum(e, apart(query, load(table, n * size + offset)))
    return a, b, c, e


@inlined
def _merge(table: np.ndarray, row: int, notes: Scratch, at: int, listed: int) -> tuple[Any, int]:
    """Take in listed rows until none can be a neighbour. Returns the k-th distances and where it stopped."""
    radius = load(notes.best, notes.best.size - LANES)
    while at < listed and bits(pick(notes.floors, at >> 2) < radius):
        a, b, c, e = _joint_distances(table, table.shape[1], row, notes.shells, at, notes.both)
        # For a few neighbours, merging costs less than mispredicting whether to.
        if len(notes.best) <= 4 or bits(minimum(minimum(a, b), minimum(c, e)) < radius):
            radius = keep_smallest(notes.best, a, b, c, e)
        at += 4
    return radius, at


@inlined
def _list_inside(row: int, notes: Scratch, radius: float, leaves: int) -> int:
    """List the rows within the radius in the given block, and return how many there are."""
    size = 0
    for leaf in notes.leaves[:leaves]:
        if notes.gaps[leaf] < radius:
            at = np.intp(leaf) * LANES
            size = _append(
                notes.inside, size, load(notes.given, at) < fill(notes.given, radius), at, notes.places
            )
    store(notes.inside, size, fill(notes.inside, row))
    return size


@inlined
def _count_listed(
    table: np.ndarray,
    dimensions: int,
    row: int,
    listing: np.ndarray,
    size: int,
    shared: np.ndarray,
    radius: Any,
) -> Any:
    one = two = fill(radius, 0)
    for at in range(0, size, 4):
        a, b, c, e = _joint_distances(table, dimensions, row, listing, at, shared)
        one, two = tally(tally(one, a < radius), b < radius), tally(tally(two, c < radius), e < radius)
    return one + two
