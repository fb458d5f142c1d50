"""A bounded store for local values, which are asked for right after their estimates."""

from typing import Generic, TypeVar

import numpy as np

Key = TypeVar("Key")

_RECENT_CELLS = 2**23


class RecentRows(Generic[Key]):
    """Keeps the latest arrays of one value a row, as many as fit in a fixed budget. Threads may share it."""

    def __init__(self) -> None:
        self._arrays: dict[Key, np.ndarray] = {}

    def get(self, key: Key) -> np.ndarray | None:
        return self._arrays.get(key)

    def put(self, key: Key, values: np.ndarray) -> None:
        values.flags.writeable = False
        self._arrays[key] = values
        for stale in list(self._arrays)[: -max(_RECENT_CELLS // max(len(values), 1000), 2)]:
            self._arrays.pop(stale, None)
