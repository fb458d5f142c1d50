"""Keeps torch's threads and random state from changing a result, and a fit from changing theirs."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from causalinfo.execution.run import Answer, Item, Run

_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Sums on one thread do not depend on the core count. The setting belongs to the calling thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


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
