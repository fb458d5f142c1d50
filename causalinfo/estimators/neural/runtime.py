"""Where fits run. Torch's threads and random state change no result, and a fit leaves them as they were."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import torch

from causalinfo.execution.devices import GPU_TURN, free_bytes, require_calling_thread
from causalinfo.execution.run import Answer, Item, Run

_GLOBAL_GENERATOR = threading.RLock()
_COUNTS_TO_RESTORE: dict[int, int] = {}  # by thread
_CPU_CELLS, _MOST_CELLS = 2**21, 2**29
_BYTES_PER_CELL = 128  # twice what a batch takes at its peak
_WORK_WORTH_A_GPU = 10**7  # a few seconds on one core; smaller fits are many small calls


def placed(run: Run, work: int) -> Run:
    """`run` with its device settled for fits of so many rows × inputs × targets. A GPU gets one thread."""
    if run.device == "auto":
        run = replace(run, device=run.torch_device(worth_a_gpu=work >= _WORK_WORTH_A_GPU))
    if run.device == "cpu":
        return run
    require_calling_thread()
    return replace(run, device=run.torch_device(), n_jobs=1)


def cells_at_once(device: torch.device) -> int:
    """The size of a batch of fits, in folds × rows × columns."""
    if device.type != "cuda":
        return _CPU_CELLS
    fitting = max(free_bytes(str(device)) // _BYTES_PER_CELL, 1)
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
    with single_threaded(), GPU_TURN if run.device.startswith("cuda") else nullcontext():
        return run.map(single_threaded()(function), items, label)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Initialisers and dropout draw from torch's global generators, so these are lent out and put back."""
    gpus = [device.index] if device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(gpus):
        for generator in [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)]:
            generator.manual_seed(seed)
        yield
