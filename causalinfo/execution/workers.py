"""Spreads the tasks of one analysis over threads or a cluster, and resumes them from a checkpoint."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from causalinfo.core.design import Design
from causalinfo.execution.progress import opened
from causalinfo.execution.run import Rng, Run, reproducible, require_device

if TYPE_CHECKING:
    from causalinfo.execution.cluster import Cluster

Jobs = Any  # a count of threads, None for all cores, or a dask.distributed.Client
CheckpointPath = str | PathLike[str] | None
Work = Callable[[Design, Run, Any], Any]


class Workers:
    """Use it in a `with` block, which frees a cluster's copy of the data at the end.

    A verb says in how many `steps` it works, and marks the end of each with `step_done`. The time left then allows
    for those that have not begun, as if they were as long as the others.
    """

    def __init__(
        self,
        rng: Rng,
        n_jobs: Jobs,
        device: str,
        progress: bool | None,
        checkpoint: CheckpointPath = None,
        steps: int = 1,
    ) -> None:
        self._client = _dask_client(n_jobs)
        self._clusters: dict[int, tuple[Design, Cluster]] = {}
        # A cluster's GPUs are on its workers, and so the steps that run here do without one.
        device_here = "cpu" if self._client and str(device).startswith("cuda") else device
        self.run = Run.of(rng, None if self._client else n_jobs, device_here, progress)
        self._device, self._steps, self._closing = str(device), steps, ExitStack()
        self._checkpoint = None
        if checkpoint is not None:
            from causalinfo.execution.checkpoints import Checkpoint

            self._checkpoint = Checkpoint(checkpoint)

    def __enter__(self) -> Self:
        self._stage = self._closing.enter_context(opened("", self._steps, self.run.progress))
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.close()

    def step_done(self) -> None:
        self._stage.counted()

    def map(self, work: Work, design: Design, tasks: Sequence[Any], label: str) -> list[Any]:
        """`work(design, run, task)` for each task, in order.

        `work` and the tasks are small and can be pickled. An answer is made of lists, dicts with text keys,
        numbers, text and arrays, since a checkpoint keeps it as JSON.
        """
        keys = self._keys(work, design, tasks)
        answers = [self._checkpoint and self._checkpoint.get(key) for key in keys]
        waiting = [position for position, answer in enumerate(answers) if answer is None]
        alone = len(waiting) == 1 and not self._client
        run = self.run if alone else replace(self.run, n_jobs=1, device=self._device, progress=False)
        calls = [partial(_perform, work, run, tasks[position]) for position in waiting]

        def keep(turn: int, answer: Any) -> None:
            answers[waiting[turn]] = answer
            if self._checkpoint:
                self._checkpoint.put(keys[waiting[turn]], answer)

        if self._client and calls:
            n_threads = sum(self._client.nthreads().values()) or 1
            with opened(label, len(calls), self.run.progress, n_threads) as stage:
                for turn, answer in self._cluster(design).completed(calls):
                    keep(turn, stage.counted(answer))
        else:
            self.run.map(lambda turn: keep(turn, calls[turn](design)), range(len(calls)), label)
        return answers

    def _keys(self, work: Work, design: Design, tasks: Sequence[Any]) -> list[str]:
        if not self._checkpoint:
            return [""] * len(tasks)
        from causalinfo.execution.fingerprints import fingerprints

        return fingerprints(design, (work, self.run.seed, self._device), tasks)

    def _cluster(self, design: Design) -> "Cluster":
        from causalinfo.execution.cluster import Cluster

        if id(design) not in self._clusters:  # holding the design keeps its id from being reused
            cluster = self._closing.enter_context(closing(Cluster(self._client, design)))
            self._clusters[id(design)] = design, cluster
        return self._clusters[id(design)][1]


@reproducible
def _perform(work: Work, run: Run, task: Any, design: Design) -> Any:
    require_device(run.device)
    return work(design, run, task)


def _dask_client(n_jobs: Jobs) -> Any:
    """The client given as `n_jobs`, or that of an enclosing `joblib.parallel_config("dask")`."""
    if "distributed" not in sys.modules:
        return None
    if isinstance(n_jobs, sys.modules["distributed"].Client):
        return n_jobs
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)
