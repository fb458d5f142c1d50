"""The estimates for many surrogates, which differ in one block."""

from functools import cache, cached_property
from importlib.util import find_spec

import numpy as np

from causalinfo.estimators.knn.neighbors import lanes
from causalinfo.estimators.knn.neighbors.estimates import Line, Rule, digamma_table, local_information
from causalinfo.estimators.knn.neighbors.simd import LANES, aligned
from causalinfo.estimators.knn.neighbors.tree import build_tree, in_leaves, leaf_boxes
from causalinfo.execution.run import Run

_ROWS_A_TASK = 512  # fixed, so that sums are added in one order whatever the number of threads
_TABLE_CELLS = 2**25
_GPU_CELLS = 2**28
_CELLS_WORTH_A_GPU = 10**6  # rows times draws; below this, "auto" does not wait for torch to load
_MOST_NEIGHBOURS_ON_A_GPU = 128  # they are held in registers
_ROWS_FOR_A_LINE = 3000
_MOST_ROWS_WITHOUT_GIVEN = 5000  # with nothing given, the lanes visit every row
_MOST_ROWS = 2**24  # float32 counts no further


class Batches:
    """Estimates I(moved; fixed | given) for any number of versions of the moved block.

    Blocks are (dimension, row). `moved` is the observed version.
    """

    def __init__(self, moved: np.ndarray, fixed: np.ndarray, given: np.ndarray, rule: Rule, run: Run) -> None:
        self.moved, self.fixed, self.given, self.rule, self.run = moved, fixed, given, rule, run
        self.width, self.rows = moved.shape
        self._anchor = given if len(given) else np.zeros((1, self.rows))  # a constant is as good as nothing
        span = self.rows if rule.clock is None else rule.clock[-1]
        self._fits_float32 = (
            rule.algorithm == 1
            and span < _MOST_ROWS
            and all(_stays_distinct(b, rule.k) for b in (moved, fixed, given))
        )
        self._on_a_line = (self.width, len(given), rule.window) == (1, 1, 0) and self.rows >= _ROWS_FOR_A_LINE

    @cached_property
    def observed(self) -> float:
        return float(local_information(self.moved, self.fixed, self.given, self.rule, self.run).mean())

    def size(self, draws: int) -> int:
        """How many of these draws to hand over at once: few enough for the cache, or for the GPU's memory."""
        if self._device(draws) != "cpu":
            return max(_GPU_CELLS // (self.rows * self.width), 1)
        groups = _TABLE_CELLS // (self.rows * self.width * LANES)
        return LANES * max(1, min(groups, 16 if self._on_a_line or self.rows < _ROWS_FOR_A_LINE else 3))

    def estimates(self, pool: np.ndarray, index: np.ndarray) -> np.ndarray:
        """(draw,): the estimate where the moved block's rows are `pool[index[draw]]`; `pool` is (row, dimension)."""
        if (device := self._device(len(index))) != "cpu":
            values = self.on_gpu(pool, index, device)
        elif self._fits_float32 and (len(self.given) or self.rows <= _MOST_ROWS_WITHOUT_GIVEN):
            sums = self._lane_sums(
                np.ascontiguousarray(pool, np.float32), np.ascontiguousarray(index, np.int32)
            )
            values = self._from_sums(sums)
        else:
            return np.array(self.run.map(lambda rows: self._alone(pool[rows].T), list(index)))
        for draw in np.flatnonzero(pool[index[:, 0], 0] == self.moved[0, 0]):
            if np.array_equal(pool[index[draw]].T, self.moved):  # a tie, which float32 must not break
                values[draw] = self.observed
        return values

    def on_gpu(self, pool: np.ndarray, index: np.ndarray, device: str) -> np.ndarray:
        from causalinfo.estimators.knn.neighbors.gpu import digamma_sums

        return self._from_sums(digamma_sums(pool, index, self.fixed, self._anchor, self.rule, device))

    def _from_sums(self, sums: np.ndarray) -> np.ndarray:
        return digamma_table(self.rows)[self.rule.k - 1] + sums / self.rows

    def _alone(self, moved: np.ndarray) -> float:
        return local_information(np.ascontiguousarray(moved), self.fixed, self.given, self.rule, Run()).mean()

    def _device(self, draws: int) -> str:
        if not self._fits_float32 or self.rule.k > _MOST_NEIGHBOURS_ON_A_GPU:
            return "cpu"
        device = self.run.torch_device(worth_a_gpu=self.rows * draws >= _CELLS_WORTH_A_GPU)
        if device == "cpu" or not _has_triton():
            return "cpu"
        from causalinfo.estimators.knn.neighbors.gpu import can_take

        return device if can_take(self.rows, self.width, device) else "cpu"

    @cached_property
    def _shared(self) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's given and fixed blocks. If it only searches, one tree over both serves it better."""
        if self._on_a_line:
            return np.concatenate([self.given, self.fixed]), self.fixed[:0]
        return self._anchor, self.fixed

    @cached_property
    def _order(self) -> np.ndarray:
        return build_tree(self._shared[0]).order

    @cached_property
    def _line(self) -> tuple[Line, np.ndarray]:
        """The given column sorted, and where its rows are in the tree."""
        line = Line(self.given[0].astype(np.float32))
        return line, np.argsort(self._order)[line.order]

    @cached_property
    def _layout(self) -> lanes.Layout:
        given, fixed = (in_leaves(block, self._order) for block in self._shared)
        boxes = np.full((-(-len(given) // LANES) * LANES, given.shape[1], 2), np.inf, np.float32)
        boxes[: len(given)] = leaf_boxes(given)
        by_lane = boxes.reshape(len(boxes) // LANES, LANES, given.shape[1], 2).transpose(0, 2, 3, 1).copy()
        clock = self.rule.times(self._order, np.float32)
        return lanes.Layout(given, fixed, by_lane, clock, self.rule.window, digamma_table(self.rows))

    def _lane_sums(self, pool: np.ndarray, index: np.ndarray) -> np.ndarray:
        layout, groups = self._layout, -(-len(index) // LANES)
        tables = aligned((groups, self.rows, self.width, LANES), np.float32)
        radii = np.empty((groups * LANES * self._on_a_line, self.rows), np.float32)
        run = self.run if self.rows * len(index) > 50_000 else Run()

        def fill(group: int) -> None:
            lanes.fill_table(pool, index[group * LANES : (group + 1) * LANES], self._order, tables[group])

        def serve(start: int) -> np.ndarray:
            sums, stop = np.zeros((groups, LANES)), min(start + _ROWS_A_TASK, self.rows)
            lanes.digamma_sums(
                layout, tables, start, stop, lanes.new_scratch(layout, self.rule.k), radii, sums
            )
            return sums

        run.map(fill, range(groups))
        sums = np.sum(run.map(serve, range(0, self.rows, _ROWS_A_TASK)), axis=0).ravel()[: len(index)]
        if self._on_a_line:
            sums += run.map(
                lambda draw: self._line_sum(pool[:, 0], index[draw], radii[draw]), range(len(index))
            )
        return sums

    def _line_sum(self, pool: np.ndarray, index: np.ndarray, radii: np.ndarray) -> float:
        """Σ ψ(n_z + 1) − ψ(n_mz + 1)."""
        (line, positions), psi = self._line, self._layout.digamma
        alone, with_moved = line.counts(radii.take(positions), [pool.take(index.take(line.order))])
        return psi.take(alone).sum() - psi.take(with_moved).sum()


@cache
def _has_triton() -> bool:
    """The kernels carry tuples through loops, which is new in Triton 3.4."""
    if not find_spec("triton"):
        return False
    import triton

    return tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 4)


def _stays_distinct(block: np.ndarray, k: int) -> bool:
    """Whether float32 leaves no large group of rows tied, which would bias the counts and slow the shells."""
    ascending = np.sort(block.astype(np.float32), axis=1)
    run = max(k, block.shape[1] // 500)
    return not (ascending[:, run:] == ascending[:, :-run]).any()
