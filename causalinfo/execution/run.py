"""How a call runs: its random numbers, threads, device and progress bar."""

import hashlib
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, wraps
from numbers import Integral
from threading import Lock
from typing import ParamSpec, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import OpenBLASController, ThreadpoolController

from causalinfo.data.errors import DataError
from causalinfo.execution.devices import current_gpu, free_bytes, probe, share_out
from causalinfo.execution.progress import one_display, opened

Rng = int | np.random.Generator | None
Item = TypeVar("Item")
Answer = TypeVar("Answer")
Arguments = ParamSpec("Arguments")

_LEAST_FREE_BYTES = 2**30  # on a GPU that "auto" takes


@dataclass(frozen=True)
class Run:
    seed: int = 0
    n_jobs: int = 1
    device: str = "cpu"
    progress: bool | None = False

    @classmethod
    def of(cls, rng: Rng, n_jobs: int | None, device: str, progress: bool | None) -> "Run":
        """From the options as users give them. Their defaults are None, None, "auto" and None."""
        require_device(str(device))
        return cls(_seed(rng), _thread_count(n_jobs), str(device), progress)

    def torch_device(self, *, worth_a_gpu: bool = True) -> str:
        """The device for one job: "cpu", or a "cuda:N" on which a probe has run. Trying a GPU loads torch."""
        auto = self.device == "auto"
        if self.device == "cpu" or (auto and not (worth_a_gpu and _has_driver() and _has_cuda())):
            return "cpu"
        try:
            probe(gpu := self.device if ":" in self.device else current_gpu())
            return "cpu" if auto and free_bytes(gpu) < _LEAST_FREE_BYTES else gpu
        except Exception as error:  # the driver, torch and its libraries each have their own
            if auto:
                return "cpu"
            raise ValueError(
                f"device is {self.device!r}, but torch cannot compute on it ({error}). Use device='cpu' or 'auto'."
            ) from error

    def generator(self, *key: object) -> np.random.Generator:
        """The stream for one purpose, such as (null, query, draw); build keys of Python strings and ints.

        Hashing makes it independent of scheduling, and of any stream that a user made from the same seed.
        """
        digest = hashlib.blake2b(repr((self.seed, key)).encode(), digest_size=16).digest()
        return np.random.default_rng(int.from_bytes(digest))

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item], label: str = "") -> list[Answer]:
        """On `n_jobs` threads, in order. With a label, it counts towards the call's progress."""
        if self.n_jobs == 1 or len(items) < 2:
            return [function(item) for item in self.each(items, label)]
        if not label:
            return share_out(function, items, self.n_jobs)
        with opened(label, len(items), self.progress, self.n_jobs) as stage:
            return share_out(lambda item: stage.counted(function(item)), items, self.n_jobs)

    def each(self, items: Collection[Item], label: str) -> Iterator[Item]:
        """For a loop that counts towards the call's progress."""
        return self.track(items, len(items), label)

    def track(self, items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
        """Like `each`, for items that are made as they are needed."""
        if not label:
            yield from items
            return
        with opened(label, total, self.progress) as stage:
            for item in items:
                yield item
                stage.counted()


class _BlasHold:
    """The limit is the whole process's, so the first call in sets it and the last call out lifts it."""

    def __init__(self) -> None:
        self.lock, self.calls = Lock(), 0

    @cached_property
    def libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self.lock:
            if not self.calls:
                self.limit = self.libraries.limit(limits=1)
                OpenBLASController.clear_controlling_thread()  # or no other thread could lift the limit
            self.calls += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.calls -= 1
            if not self.calls:
                self.limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


_ONE_BLAS_THREAD = _BlasHold()


def reproducible(verb: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Wraps every public call. It holds BLAS to one thread, whose sums do not depend on the core count.

    It also gives the call one progress bar, and explains the failures that no check can always foresee.
    """

    @wraps(verb)
    def held(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        try:
            with _ONE_BLAS_THREAD, one_display():
                return verb(*args, **kwargs)
        except SystemError as error:  # what numba makes of a Ctrl-C that comes while a kernel returns
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        except MemoryError as error:
            raise DataError(
                f"The memory ran out ({str(error) or 'no more is allowed'}). Use fewer channels, lags or rows."
            ) from error
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # torch's, which may not be loaded
                raise
            raise DataError(
                "The GPU's memory ran out. Use device='cpu', or fewer channels, lags or rows."
            ) from error
        except np.linalg.LinAlgError as error:
            raise DataError(
                f"A model cannot be fitted ({error}): some channel hardly varies, or the others determine it. "
                "Leave out channels with very few spikes or changes, or use fewer lags."
            ) from error

    return held


def require_device(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise ValueError(f"device is {device!r}. It must be 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if device.startswith("cuda") and not _has_cuda():
        raise ValueError(f"device is {device!r}, but torch finds no CUDA GPU. Use device='cpu' or 'auto'.")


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


@cache
def _has_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


@cache
def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()
