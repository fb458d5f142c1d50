"""Tasks on a Dask cluster, through joblib's backend. Needs the `cluster` extra."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import joblib
from distributed import Client, WorkerPlugin

from causalinfo.core.design import Design

# By name, on each worker and on the client, where joblib runs the tasks if the cluster has a single thread.
_designs: dict[str, Design] = {}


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
        _designs[self.name] = design
        client.register_plugin(_Holder(self.name, design))

    def completed(self, calls: Sequence[Callable[[Design], Any]]) -> Iterator[tuple[int, Any]]:
        """Each call's position and answer, as they finish."""
        tasks = [joblib.delayed(partial(_call, self.name, i, call))() for i, call in enumerate(calls)]
        with joblib.parallel_config(backend="dask", client=self.client):
            yield from joblib.Parallel(n_jobs=-1, batch_size=1, return_as="generator_unordered")(tasks)

    def close(self) -> None:
        _designs.pop(self.name, None)
        self.client.unregister_worker_plugin(self.name)


def _call(name: str, position: int, call: Callable[[Design], Any]) -> tuple[int, Any]:
    return position, call(_designs[name])
