"""Tasks on a Dask cluster. Needs the `cluster` extra."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from distributed import Client, WorkerPlugin, as_completed

from causalinfo.core.design import Design
from causalinfo.execution.progress import tell

_designs: dict[str, Design] = {}  # by name, on each worker


class _Holder(WorkerPlugin):
    """Brings the design to each worker once. Unlike scattered data, it also reaches a worker that restarts."""

    def __init__(self, name: str, design: Design) -> None:
        self.name, self.design = name, design

    def setup(self, worker: object) -> None:
        _designs[self.name] = self.design

    def teardown(self, worker: object) -> None:
        _designs.pop(self.name, None)


class Cluster:
    def __init__(self, client: Client, design: Design) -> None:
        self.client, self.name = client, f"causalinfo-{uuid.uuid4().hex}"
        self._unfinished = as_completed(loop=client.loop)
        client.register_plugin(_Holder(self.name, design))
        if not client.nthreads():
            tell("The cluster has no workers yet. The work starts when the first one does.")

    def completed(self, calls: Sequence[Callable[[Design], Any]]) -> Iterator[tuple[int, Any]]:
        """Each call's position and answer, as they finish.

        Joblib's Dask backend would give up on workers that are still queued, and run all here if it saw just one.
        """
        tasks = (partial(_call, self.name, i, call) for i, call in enumerate(calls))
        self._unfinished.update(
            [self.client.submit(task, key=f"causalinfo-{uuid.uuid4().hex}") for task in tasks]
        )
        return (future.result() for future in self._unfinished)

    def close(self) -> None:
        self.client.cancel(list(self._unfinished.futures))
        self.client.unregister_worker_plugin(self.name)


def _call(name: str, position: int, call: Callable[[Design], Any]) -> tuple[int, Any]:
    return position, call(_designs[name])
