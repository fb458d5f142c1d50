"""Threads stop on Ctrl-C, and leave the process's settings as they were."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import OpenBLASController, threadpool_limits

from causalinfo.execution import run


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_stops_tasks_that_would_never_end():
    script = """
import os, signal, threading, time, causalinfo as ci
signal.signal(signal.SIGINT, signal.default_int_handler)
def endless(source, rng):
    os.write(1, b"running\\n")
    while True:
        time.sleep(0.01)
data = ci.simulate.PAIR.sample(100, trials=3, rng=0)
try:
    ci.time_course(data, window=20, lags=1, test=ci.Surrogates(endless), n_jobs=2)
except KeyboardInterrupt:
    print(threading.active_count(), "thread;", ci.network(data, n_jobs=2).significant.sum().item(), "link")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert [child.stdout.readline() for _ in range(2)] == ["running\n"] * 2
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=300)[0] == "1 thread; 1 link\n"
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("cause", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, SystemError)]
)
def test_ctrl_c_that_numba_wrapped_comes_out_as_itself(cause, raised):
    def kernel():
        raise SystemError("returned a result with an exception set") from cause()

    with pytest.raises(raised):
        run.reproducible(kernel)()


def overlap(hold, inside):
    """Two threads enter `hold`, and the first to enter is the first to leave. Gives what the second sees then."""
    first_in, second_in = threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(hold(lambda: (first_in.set(), second_in.wait())))
        first_in.wait()
        return pool.submit(hold(lambda: (second_in.set(), first.result(), inside())[-1])).result()


def test_overlapping_calls_restore_blas():
    def counts():
        return {library["num_threads"] for library in run._ONE_BLAS_THREAD.libraries.info()}

    limit = threadpool_limits(2)
    OpenBLASController.clear_controlling_thread()  # as in a process that began with two threads
    before = counts()
    assert overlap(run.reproducible, counts) == {1}
    assert counts() == before
    limit.restore_original_limits()
    OpenBLASController.clear_controlling_thread()


def test_overlapping_calls_restore_torch():
    import torch

    from causalinfo.estimators.neural.runtime import single_threaded

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert overlap(single_threaded(), torch.get_num_threads) == 1
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(before)
