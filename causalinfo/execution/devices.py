"""Which GPU a call means, whether it works, and which thread may use it. Only asking about one loads torch."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from threading import RLock
from typing import Any

from causalinfo.execution.threads import on_threads

GPU_TURN = RLock()
"""Held for each batch on a GPU, so that no two are in its memory at once."""

_callers_gpu: ContextVar[int | None] = ContextVar("callers_gpu", default=None)  # set on a pool's threads only


class _HandedBack(Exception):
    """Stops a task on a pool's thread, for the calling thread to do."""


def share_out(function: Callable[[Any], Any], items: Sequence[Any], n_threads: int) -> list[Any]:
    """`on_threads`, but a task that meets `require_calling_thread` starts again here, after the others."""
    gpu, handed_back = _chosen_gpu(), object()

    def attempt(item: Any) -> Any:
        _callers_gpu.set(gpu)
        with suppress(_HandedBack):
            return function(item)
        return handed_back

    answers = zip(items, on_threads(attempt, items, n_threads), strict=True)
    return [function(item) if answer is handed_back else answer for item, answer in answers]


def require_calling_thread() -> None:
    """For work that will keep tensors on a GPU. Side by side, such tasks would only multiply its memory."""
    if _callers_gpu.get() is not None:
        raise _HandedBack


def current_gpu() -> str:
    """What "cuda" means in the calling thread. A new thread would start on GPU 0, whatever was chosen."""
    import torch

    index = _callers_gpu.get()
    return f"cuda:{torch.cuda.current_device() if index is None else index}"


def free_bytes(gpu: str) -> int:
    """With what torch has reserved and is not using, which the driver counts as taken."""
    import torch

    with GPU_TURN:  # or another thread's batch would make the memory look short
        reusable = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
        return torch.cuda.mem_get_info(gpu)[0] + reusable


@cache
def probe(gpu: str) -> None:
    """Raises if torch cannot compute there: it calls a card available even if it has no kernels for it.

    This also loads CUDA's linear algebra, which fails if two threads ask for it at once (pytorch#90613).
    """
    import torch

    with GPU_TURN:
        identity = torch.eye(2, dtype=torch.float64, device=gpu)
        torch.linalg.cholesky(identity @ identity).cpu()


def _chosen_gpu() -> int:
    """The index of `current_gpu`, without starting CUDA. `torch.cuda.set_device` would have started it."""
    if (index := _callers_gpu.get()) is not None:
        return index
    if "torch" not in sys.modules:
        return 0
    import torch

    return torch.cuda.current_device() if torch.cuda.is_initialized() else 0
