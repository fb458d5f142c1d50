"""How a call runs: its random numbers, threads, device and progress bar."""

import hashlib
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, wraps
from numbers import Integral
from threading import Lock
from typing import ParamSpec, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Rng = int | np.random.Generator | None
Item = TypeVar("Item")
Answer = TypeVar("Answer")
Arguments = ParamSpec("Arguments")

_SECONDS_BEFORE_A_BAR = 2


@dataclass(frozen=True)
class Run:
    seed: int = 0
    n_jobs: int = 1
    device: str = "cpu"
    progress: bool | None = False

    @classmethod
    def of(cls, rng: Rng, n_jobs: int | None, device: str, progress: bool | None) -> "Run":
        """From the options as users give them. Their defaults are None, None, "auto" and None."""
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
            raise ValueError(f"device is {device!r}. It must be 'auto', 'cpu', 'cuda' or 'cuda:N'.")
        if str(device).startswith("cuda") and not _has_cuda():
            raise ValueError(
                f"device is {device!r}, but torch finds no CUDA GPU. Use device='cpu' or 'auto'."
            )
        return cls(_seed(rng), _thread_count(n_jobs), str(device), progress)

    def torch_device(self) -> str:
        """`device` with "auto" settled. On a machine with an NVIDIA driver this loads torch."""
        if self.device != "auto":
            return self.device
        return "cuda" if _has_driver() and _has_cuda() else "cpu"

    def generator(self, *key: object) -> np.random.Generator:
        """The stream for one purpose, such as (null, query, draw); build keys of Python strings and ints.

        Hashing makes it independent of scheduling, and of any stream that a user made from the same seed.
        """
        digest = hashlib.blake2b(repr((self.seed, key)).encode(), digest_size=16).digest()
        return np.random.default_rng(int.from_bytes(digest))

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item], label: str = "") -> list[Answer]:
        """On `n_jobs` threads, in order. With a label, long work shows a bar."""
        if self.n_jobs == 1 or len(items) < 2:
            return list(self.track(map(function, items), len(items), label))
        with ThreadPoolExecutor(self.n_jobs) as pool:  # on Ctrl-C, its map cancels what has not started
            return list(self.track(pool.map(function, items), len(items), label))

    def track(self, items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
        shown = self.progress if self.progress is not None else _is_watched()
        if not (shown and label):
            return items
        from tqdm.auto import tqdm

        return tqdm(items, label, total, leave=False, delay=0 if self.progress else _SECONDS_BEFORE_A_BAR)


class _BlasHold:
    """The limit is the whole process's, so the first call in sets it and the last call out lifts it."""

    def __init__(self) -> None:
        self.lock, self.calls, self.restore = Lock(), 0, ExitStack()

    @cached_property
    def libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self.lock:
            if not self.calls:
                self.restore.enter_context(self.libraries.limit(limits=1))
            self.calls += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.calls -= 1
            if not self.calls:
                self.restore.close()


_ONE_BLAS_THREAD = _BlasHold()


def reproducible(verb: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Holds BLAS to one thread, whose sums do not depend on the core count. `Run.map` spreads the work."""

    @wraps(verb)
    def held(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        with _ONE_BLAS_THREAD:
            return verb(*args, **kwargs)

    return held


def _seed(rng: Rng) -> int:
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**63))
    if rng is not None and not isinstance(rng, Integral):
        raise ValueError(f"rng is {rng!r}. It must be an integer, a numpy Generator or None.")
    return int(rng or 0)


def _thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs is {n_jobs!r}. It must be a count, -1 or None for all cores, or -2 for all but one."
        )
    return int(n_jobs) if n_jobs and n_jobs > 0 else max(1, _core_count() + 1 + (n_jobs or -1))


@cache
def _core_count() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@cache
def _has_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


@cache
def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()
