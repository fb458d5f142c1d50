"""Keeps torch's threads and random state from changing a result, and a fit from changing theirs."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from causalinfo.execution.run import Answer, Item, Run

_GLOBAL_GENERATOR = threading.RLock()
_COUNTS_TO_RESTORE: dict[int, int] = {}  # by thread
_CPU_CELLS, _MOST_CELLS = 2**21, 2**29
_BYTES_PER_CELL = 128  # twice what a batch takes at its peak


def cells_at_once(device: torch.device) -> int:
    """The size of a batch of fits, in folds × rows × columns."""
    if device.type != "cuda":
        return _CPU_CELLS
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    fitting = max((torch.cuda.mem_get_info(device)[0] + reusable) // _BYTES_PER_CELL, 1)
    # A power of two, so that small changes in the free memory leave the batches as they are.
    return min(1 << (fitting.bit_length() - 1), _MOST_CELLS)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Sums on one thread do not depend on the core count. The setting belongs to the calling thread."""
    thread = threading.get_ident()
    if thread in _COUNTS_TO_RESTORE:
        yield
        return
    # A new thread starts with the count that was set last, which is 1 while another thread is in here.
    _COUNTS_TO_RESTORE[thread] = max([torch.get_num_threads(), *_COUNTS_TO_RESTORE.values()])
    try:
        torch.set_num_threads(1)
        yield
    finally:
        torch.set_num_threads(_COUNTS_TO_RESTORE[thread])
        del _COUNTS_TO_RESTORE[thread]


def spread(
    run: Run, function: Callable[[Item], Answer], items: Sequence[Item], label: str = ""
) -> list[Answer]:
    """`Run.map`, with torch on one thread in each task."""
    with single_threaded():
        return run.map(single_threaded()(function), items, label)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Initialisers and dropout draw from torch's global generators, so these are lent out and put back."""
    gpus = [device.index or 0] if device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(gpus):
        for generator in [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)]:
            generator.manual_seed(seed)
        yield
