"""Lays surrogates out on a GPU, and runs the Triton kernels on them."""

import warnings
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch

from causalinfo.estimators.knn.neighbors import gpu_kernels
from causalinfo.estimators.knn.neighbors.estimates import Rule, digamma_table, local_information
from causalinfo.estimators.knn.neighbors.simd import LANES
from causalinfo.estimators.knn.neighbors.tree import build_tree, in_leaves, leaf_boxes
from causalinfo.execution.devices import GPU_TURN, free_bytes
from causalinfo.execution.run import Run

DRAWS = 128
_REGISTERS = 128  # a thread's, for its rows' neighbours and coordinates


def rows_a_program(k: int, moved: int) -> int:
    return min(LANES, 1 << max(_REGISTERS // (k + moved), 1).bit_length() - 1)


def can_take(rows: int, moved: int, device: str) -> bool:
    with GPU_TURN:  # so that the kernels are tried once
        return _kernels_work(device) and _draws_at_once(rows, moved, device) > 0


@cache
def _kernels_work(device: str) -> bool:
    """Whether they give the CPU's value on a small problem. Triton needs a C compiler, and a card that it knows."""
    rows, rule = 2 * LANES, Rule(4)
    moved, fixed, given = np.random.default_rng(0).standard_normal((3, 1, rows))
    expected = local_information(moved, fixed, given, rule, Run()).mean() - digamma_table(rows)[rule.k - 1]
    try:
        (found,) = digamma_sums(moved.T, np.arange(rows)[None], fixed, given, rule, device) / rows
        failure = None if abs(found - expected) < 1e-6 else f"they gave {found:.6f} for {expected:.6f}"
    except Exception as error:  # the compilers and the driver each have their own
        failure = str(error) or repr(error)
    if failure:
        message = f"The k-NN kernels do not work on {device} ({failure}), so the surrogates run on the CPU."
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    return not failure


def _draws_at_once(rows: int, moved: int, device: str) -> int:
    """A multiple of `DRAWS` that takes at most half of the free memory. It is 0 if none does."""
    # For each row and draw: three copies of the moved columns, the index, and the radii with their copies.
    return free_bytes(device) // (2 * rows * (12 * moved + 24) * DRAWS) * DRAWS


def digamma_sums(
    pool: np.ndarray, index: np.ndarray, fixed: np.ndarray, given: np.ndarray, rule: Rule, device: str
) -> np.ndarray:
    """(draw,): what the CPU's `digamma_sums` adds up over all rows."""
    with GPU_TURN:
        size = (
            len(index)
            if device == "cpu"
            else max(_draws_at_once(index.shape[1], pool.shape[1], device), DRAWS)
        )
        parts = np.split(index, range(size, len(index), size))
        return np.concatenate([_batch(pool, part, fixed, given, rule, device) for part in parts])


def _batch(
    pool: np.ndarray, index: np.ndarray, fixed: np.ndarray, given: np.ndarray, rule: Rule, device: str
) -> np.ndarray:
    shared, moved = np.concatenate([given, fixed]), pool.shape[1]
    draws, leaves = -(-len(index) // DRAWS) * DRAWS, -(-index.shape[1] // LANES)
    rows = rows_a_program(rule.k, moved)
    grid = (leaves * LANES // rows, draws // DRAWS)
    sizes = leaves, draws, rule.window
    constants = {"SHARED": len(shared), "MOVED": moved, "ROWS": rows, "DRAWS": DRAWS}
    with torch.cuda.device(device) if device != "cpu" else nullcontext():
        table = torch.zeros((index.shape[1], moved, draws), dtype=torch.float32, device=device)
        table[:, :, : len(index)] = _sent(pool, device)[torch.from_numpy(index).to(device)].permute(1, 2, 0)
        notes = table.new_empty((*grid, 2 * LANES * rows))
        radii, sums = (
            table.new_empty((leaves * LANES, draws)),
            table.new_empty((grid[0], draws), dtype=torch.float64),
        )
        searched, arrays = _by_tree(shared, len(shared), table, rule)
        gpu_kernels.kth_distances[grid](*arrays, notes, radii, *sizes, K=rule.k, **constants)
        counted, arrays = _by_tree(shared, len(given), table, rule)
        radii[: len(counted)] = radii[torch.argsort(searched)[counted]]
        digamma = torch.tensor(digamma_table(len(counted)), device=device)
        gpu_kernels.digamma_sums[grid](
            *arrays, notes, radii, digamma, sums, *sizes, GIVEN=len(given), **constants
        )
        return sums.sum(dim=0)[: len(index)].cpu().numpy()


def _by_tree(shared: np.ndarray, width: int, table: torch.Tensor, rule: Rule) -> tuple[torch.Tensor, tuple]:
    """The order of a tree over the first `width` dimensions, and the kernels' inputs in that order."""
    order, device = build_tree(shared[:width]).order, table.device
    points, clock = in_leaves(shared, order), rule.times(order, np.float32)
    clock[len(order) :] = -1  # marks the padding
    positions = torch.from_numpy(np.resize(order, len(clock)).astype(np.int64)).to(device)
    arrays = points.transpose(1, 0, 2), leaf_boxes(points[:, :width]), clock
    return positions[: len(order)], (*(_sent(array, device) for array in arrays), table[positions])


def _sent(array: np.ndarray, device: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(array, np.float32, order="C")).to(device)
