"""Nonlinear networks of 2,000 rows beside PCMCI with CMIknn, and the search on two real recordings.

PCMCI with CMIknn takes hours, so its time is a floor: the tests that it cannot avoid, each timed on a few
of its 500 shuffles. `--full` adds 20 and 50 channels, and the 50-channel k-NN network on two cores.
"""

import argparse
import time

import numpy as np

import causalinfo as ci
from benchmarks.harness import installed, reference_data, seconds, table
from benchmarks.networks_validity import MAX_DELAY, our_network
from causalinfo.execution.workers import Workers
from causalinfo.simulate import nonlinear_network
from causalinfo.study.nodes import open_nodes
from causalinfo.study.parents import search_parents
from causalinfo.study.study import Request, Study

SHUFFLES, TIMED_SHUFFLES = 500, 10


def cmiknn_seconds(n_conditions):
    """One test of 2,000 rows at CMIknn's default settings, on one thread."""
    from tigramite.independence_tests.cmiknn import CMIknn

    values = np.random.default_rng(0).normal(size=(2000, 2 + n_conditions))
    arguments = values[:, :1], values[:, 1:2], values[:, 2:] if n_conditions else None

    def timed(shuffles):
        # Its own choice of block length fails under recent NumPy; fixing the length only saves it time.
        test = CMIknn(sig_samples=shuffles, sig_blocklength=1, workers=1)
        return seconds(lambda: test.run_test_raw(*arguments), clock=time.process_time)

    return (timed(2 + TIMED_SHUFFLES) - timed(2)) * SHUFFLES / TIMED_SHUFFLES


def once(call, clock=time.process_time):
    started = clock()
    call()
    return clock() - started


def beside_pcmci(sizes):
    """PCMCI tests every lagged link once with no conditions, and again given at least both own pasts."""
    per_link = cmiknn_seconds(0) + cmiknn_seconds(2) if installed("tigramite") else np.nan
    our_network(nonlinear_network(3, 200, rng=0).data, "knn")  # loads the compiled kernels
    for channels in sizes:
        data, floor = nonlinear_network(channels, rng=0).data, per_link * channels**2 * MAX_DELAY
        for estimator in ("knn", "kernel"):
            ours = once(lambda data=data, estimator=estimator: our_network(data, estimator))
            row = {"Channels": channels, "Estimator": estimator, "ours (s)": ours}
            yield row | {"PCMCI with CMIknn, at least (s)": floor, "ratio": floor / ours}


def search_seconds(path, given):
    """Choosing the lags, and then every channel's parents, on one thread."""
    series, nodes = open_nodes(ci.read(path), None, given)
    workers, started = Workers(0, 1, "cpu", False), time.process_time()
    study = Study.of(series, nodes.roles, [ci.KNN()], workers.run, Request("auto", "remove", "auto"))
    row = {"Recording": path.stem, "Order": study.order.order, "Lags (s)": time.process_time() - started}
    return row | {"Parents (s)": once(lambda: search_parents(study, nodes, workers))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    print(table(beside_pcmci([5, 20, 50] if full else [5])), flush=True)
    if folder := reference_data():
        recordings = {"fmri_rest/fmri_timeseries.csv": [0, 1, 2], "santa_fe_b/santa_fe_b.csv": None}
        print(f"\n{table(search_seconds(folder / name, given) for name, given in recordings.items())}")
    if full:
        data = nonlinear_network(50, rng=0).data
        wall = once(lambda: ci.network(data, estimator="knn", n_jobs=2), time.perf_counter)
        print(f"\n50 channels by k-NN on two cores, with the instantaneous edges: {wall:.0f} s")


if __name__ == "__main__":
    main()
