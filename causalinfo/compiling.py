"""The decorator of compiled kernels."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` that lets other threads run, and keeps the machine code on disk if any folder can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # numba found no folder for its cache
            return numba.njit(nogil=True, **options)(function)

    return decorate
