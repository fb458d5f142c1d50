"""A pool of threads that Ctrl-C stops."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Event, get_ident
from typing import Any


def on_threads(function: Callable[[Any], Any], items: Sequence[Any], n_threads: int) -> list[Any]:
    """The answers in order. Python raises Ctrl-C in the main thread alone, so it is passed on to running tasks."""
    busy: set[int] = set()
    stopped, context = Event(), copy_context()

    def attend(item: Any) -> Any:
        try:
            busy.add(get_ident())
            return None if stopped.is_set() else context.copy().run(function, item)
        finally:
            busy.discard(get_ident())

    pool = ThreadPoolExecutor(n_threads)
    try:
        try:
            return list(pool.map(attend, items))
        except Exception:  # a task failed, and Ctrl-C may come while the others finish
            pool.shutdown(cancel_futures=True)
            raise
    except BaseException:
        stopped.set()
        for thread in tuple(busy):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
            )
        raise
    finally:
        pool.shutdown(cancel_futures=True)
