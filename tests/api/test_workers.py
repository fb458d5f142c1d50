"""The same numbers, bit for bit, however the work is spread or interrupted."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

import causalinfo as ci
from causalinfo.execution import run, workers

DATA = ci.simulate.nonlinear_network(6, 500, rng=0).data
OPTIONS = {"estimator": "knn", "lags": 2}


@pytest.fixture(scope="module")
def expected():
    return ci.network(DATA, n_jobs=1, **OPTIONS).to_dict()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def performed(monkeypatch):
    """The tasks that are really computed in this process."""
    tasks, perform = [], workers._perform
    monkeypatch.setattr(workers, "_perform", lambda *arguments: tasks.append(1) or perform(*arguments))
    return tasks


def finished_tasks(path):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database,
    ):
        return database.execute("SELECT count(*) FROM answers").fetchone()[0]
    return 0


def wait_for_tasks(path, count):
    deadline = time.monotonic() + 300
    while finished_tasks(path) < count and time.monotonic() < deadline:
        time.sleep(0.002)


def test_two_threads(expected):
    assert ci.network(DATA, n_jobs=2, **OPTIONS).to_dict() == expected


def test_a_cluster_keeps_no_data_afterwards(expected, client):
    assert ci.network(DATA, n_jobs=client, **OPTIONS).to_dict() == expected
    held = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "causalinfo" in name])
    assert not any(held.values())


def test_joblibs_dask_backend_runs_a_contrast(client):
    first, second = (ci.simulate.PAIR.sample(50, trials=12, rng=seed) for seed in (0, 1))
    here = ci.contrast(first, second, lags=1, n_resamples=59)
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    with joblib.parallel_config(backend="dask"):
        assert ci.contrast(first, second, lags=1, n_resamples=59).to_dict() == here.to_dict()
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before


def test_a_killed_worker(expected, client, tmp_path):
    victim, done_by_then = next(iter(client.run(os.getpid).values())), []

    def kill():
        wait_for_tasks(tmp_path / "run", 7)
        os.kill(victim, signal.SIGKILL)
        done_by_then.append(finished_tasks(tmp_path / "run"))

    killer = threading.Thread(target=kill)
    killer.start()
    assert ci.network(DATA, n_jobs=client, checkpoint=tmp_path / "run", **OPTIONS).to_dict() == expected
    killer.join()
    assert done_by_then[0] < finished_tasks(tmp_path / "run")


def test_a_killed_run_resumes(expected, tmp_path, performed):
    np.save(tmp_path / "data.npy", DATA)
    call = f"ci.network(np.load('data.npy'), checkpoint='run', n_jobs=1, **{OPTIONS})"
    script = f"import causalinfo as ci, numpy as np; {call}"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as child:
        wait_for_tasks(tmp_path / "run", 8)
        child.kill()
    assert ci.network(DATA, checkpoint=tmp_path / "run", n_jobs=2, **OPTIONS).to_dict() == expected
    assert 0 < len(performed) <= finished_tasks(tmp_path / "run") - 8


@pytest.mark.parametrize("change", [{"data": DATA[::-1]}, {"lags": 1}, {"test": "lr"}, {"rng": 1}])
def test_a_checkpoint_of_other_data_or_settings_is_not_reused(change, tmp_path, performed):
    call = {"data": DATA, "lags": 2, "test": "f", "checkpoint": tmp_path}
    first = ci.network(**call).to_dict()
    count = len(performed)
    ci.network(**call | change)
    assert len(performed) == 2 * count
    assert ci.network(**call).to_dict() == first
    assert len(performed) == 2 * count


def test_another_file_is_not_overwritten(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(ci.DataError, match="as a checkpoint"):
        ci.network(DATA, checkpoint=path)
    assert path.read_text() == "my notes"


def test_a_cluster_whose_workers_are_still_queued(expected, monkeypatch):
    """Its one worker comes once the call has said that it waits, and then does all the work."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 0, "threads_per_worker": 1}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        monkeypatch.setattr("causalinfo.execution.cluster.tell", lambda line: cluster.scale(1))
        assert ci.network(DATA, n_jobs=client, **OPTIONS).to_dict() == expected
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 6


def test_the_device_is_checked_on_the_workers(client, monkeypatch):
    with pytest.raises(ValueError, match="must be 'auto'"):
        ci.network(DATA, n_jobs=client, device="tpu", lags=1)
    monkeypatch.setattr(run, "_has_cuda", lambda: False)

    def pretend(has_cuda):
        from causalinfo.execution import run

        run._has_cuda = lambda: has_cuda

    client.run(pretend, True)
    assert (
        ci.network(DATA, n_jobs=client, device="cuda", lags=1).to_dict() == ci.network(DATA, lags=1).to_dict()
    )
    client.run(pretend, False)
    with pytest.raises(ValueError, match="finds no CUDA GPU"):
        ci.network(DATA, n_jobs=client, device="cuda", lags=1)
