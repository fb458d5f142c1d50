# mypy: disable-error-code="no-untyped-def, assignment, misc, var-annotated"
"""Triton kernels. A program serves ROWS rows of one leaf for DRAWS surrogates, which lie along the threads.

`shared` is (dimension, position), the given block and then the fixed one; `table` is the moved block as
(position, dimension, draw); `boxes` is (leaf, dimension, 2). Positions are those of a tree. Distances in
`shared` are the same for all surrogates, so a program measures them once, into its own part of `notes`.
Triton reads annotations as types of its own, so only constants have them.
"""

import triton
import triton.language as tl

LEAF = tl.constexpr(16)
INFINITY = tl.constexpr(float("inf"))

# If Triton knew that rows of the table are aligned, it would give each thread four draws of some tensors and
# one of others, and convert between the two through shared memory in the innermost loop.
_kernel = triton.jit(do_not_specialize=["draws"])


@_kernel
def kth_distances(
    shared,
    boxes,
    clock,
    table,
    notes,
    radii,
    leaves,
    draws,
    window,
    SHARED: tl.constexpr,
    MOVED: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    DRAWS: tl.constexpr,
):
    """Fill `radii`, (position, draw). The tree is over all of `shared`."""
    leaf, rows, lanes, notes = _place(notes, ROWS, DRAWS)
    own = _own(table, rows, lanes, draws, MOVED)
    is_row = tl.load(clock + rows)[:, None] >= 0
    best = ()
    for _ in tl.static_range(K):
        best += (tl.where(is_row, tl.full((ROWS, DRAWS), INFINITY, tl.float32), 0.0),)
    widest = tl.max(best[K - 1])
    for step in range(leaves):
        other = (leaf + leaves + (step + 1) // 2 * (step % 2 * 2 - 1)) % leaves  # outwards, on both sides
        if _gap(boxes, leaf, other, SHARED) < widest:
            barred = _barred(clock, rows, other, window)
            _note(notes, _widen(barred, shared, rows, other, leaves, 0, SHARED), ROWS)
            for lane in range(LEAF):
                noted = tl.load(notes + lane * ROWS + tl.arange(0, ROWS))[:, None]
                distance = _with_moved(noted, own, table, other * LEAF + lane, lanes, draws, MOVED)
                merged = (tl.minimum(best[0], distance),)
                for rank in tl.static_range(1, K):
                    merged += (tl.minimum(best[rank], tl.maximum(best[rank - 1], distance)),)
                best = merged
            widest = tl.max(best[K - 1])
    tl.store(radii + rows[:, None] * draws + lanes[None, :], best[K - 1])


@_kernel
def digamma_sums(
    shared,
    boxes,
    clock,
    table,
    notes,
    radii,
    digamma,
    sums,
    leaves,
    draws,
    window,
    GIVEN: tl.constexpr,
    SHARED: tl.constexpr,
    MOVED: tl.constexpr,
    ROWS: tl.constexpr,
    DRAWS: tl.constexpr,
):
    """Fill `sums`, (program, draw), with Σ ψ(n_z + 1) − ψ(n_fz + 1) − ψ(n_mz + 1). The tree is over the given block."""
    leaf, rows, lanes, notes = _place(notes, ROWS, DRAWS)
    own = _own(table, rows, lanes, draws, MOVED)
    radius = tl.load(radii + rows[:, None] * draws + lanes[None, :])
    widest = tl.max(radius)
    alone = tl.zeros((ROWS, DRAWS), tl.float32)
    with_fixed, with_moved = alone, alone
    for other in range(leaves):
        if _gap(boxes, leaf, other, GIVEN) < widest:
            given = _widen(_barred(clock, rows, other, window), shared, rows, other, leaves, 0, GIVEN)
            _note(notes, given, ROWS)
            _note(notes + LEAF * ROWS, _widen(given, shared, rows, other, leaves, GIVEN, SHARED), ROWS)
            for lane in range(LEAF):
                at = notes + lane * ROWS + tl.arange(0, ROWS)
                noted = tl.load(at)[:, None]
                alone += (noted < radius).to(tl.float32)
                with_fixed += (tl.load(at + LEAF * ROWS)[:, None] < radius).to(tl.float32)
                distance = _with_moved(noted, own, table, other * LEAF + lane, lanes, draws, MOVED)
                with_moved += (distance < radius).to(tl.float32)
    terms = _at(digamma, alone) - _at(digamma, with_fixed) - _at(digamma, with_moved)
    terms = tl.where(tl.load(clock + rows)[:, None] >= 0, terms, 0.0)
    tl.store(sums + tl.program_id(0) * draws + lanes, tl.sum(terms, axis=0))


@triton.jit
def _place(notes, ROWS: tl.constexpr, DRAWS: tl.constexpr):
    """This program's leaf, positions, draws and notes."""
    program = tl.program_id(1).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * DRAWS + tl.arange(0, DRAWS)
    return tl.program_id(0) * ROWS // LEAF, rows, lanes, notes + program * (2 * LEAF * ROWS)


@triton.jit
def _own(table, rows, lanes, draws, MOVED: tl.constexpr):
    own = ()
    for d in tl.static_range(MOVED):
        own += (tl.load(table + (rows[:, None] * MOVED + d) * draws + lanes[None, :]),)
    return own


@triton.jit
def _gap(boxes, leaf, other, WIDTH: tl.constexpr):
    gap = 0.0
    for d in tl.static_range(WIDTH):
        ours, theirs = boxes + 2 * (leaf * WIDTH + d), boxes + 2 * (other * WIDTH + d)
        gap = tl.maximum(
            gap, tl.maximum(tl.load(theirs) - tl.load(ours + 1), tl.load(ours) - tl.load(theirs + 1))
        )
    return gap


@triton.jit
def _barred(clock, rows, other, window):
    """(lane of the other leaf, row): infinite within the Theiler window, and 0 beyond it."""
    apart = tl.load(clock + other * LEAF + tl.arange(0, LEAF))[:, None] - tl.load(clock + rows)[None, :]
    return tl.where(tl.abs(apart) <= window, INFINITY, 0.0)


@triton.jit
def _widen(distance, shared, rows, other, leaves, FIRST: tl.constexpr, LAST: tl.constexpr):
    for d in tl.static_range(FIRST, LAST):
        column = shared + d * leaves * LEAF
        apart = tl.load(column + other * LEAF + tl.arange(0, LEAF))[:, None] - tl.load(column + rows)[None, :]
        distance = tl.maximum(distance, tl.abs(apart))
    return distance


@triton.jit
def _note(notes, distance, ROWS: tl.constexpr):
    """Hand distances to all threads, once they have read the last ones."""
    tl.debug_barrier()
    tl.store(notes + tl.arange(0, LEAF)[:, None] * ROWS + tl.arange(0, ROWS)[None, :], distance)
    tl.debug_barrier()


@triton.jit
def _with_moved(distance, own, table, position, lanes, draws, MOVED: tl.constexpr):
    for d in tl.static_range(MOVED):
        theirs = tl.load(table + (position * MOVED + d) * draws + lanes[None, :])
        distance = tl.maximum(distance, tl.abs(own[d] - theirs))
    return distance


@triton.jit
def _at(table, counts):
    return tl.load(table + counts.to(tl.int32))
