"""Every public function and command with its defaults: on a small input, a large one, and ten times that."""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir

import numpy as np
import pandas as pd

import causalinfo as ci
from benchmarks.harness import table

CHANNELS, TRIAL = 6, 100
SMALL = 500


def signals(rows):
    return ci.simulate.nonlinear_network(CHANNELS, rows, rng=77).data


def epochs(rows):
    return signals(rows).reshape(-1, TRIAL, CHANNELS)


def spikes(rows):
    return ci.simulate.random_spiking_network(CHANNELS, rng=77).sample(rows, rng=77)


def spike_times(rows):
    return [np.flatnonzero(train) / 1000 for train in spikes(rows).T]


def csv(rows):
    pd.DataFrame(signals(rows), columns=list("abcdef")).to_csv("data.csv", index=False)
    return "data.csv"


def result(rows):
    return ci.time_course(signals(rows), window=100, step=100, lags=1, test=None)


def command(*words):
    script = "from causalinfo.cli import main; main()"
    return lambda path: subprocess.run(
        [sys.executable, "-c", script, words[0], path, *words[1:]], check=True, capture_output=True
    )


def pair(verb, **options):
    return lambda data: getattr(ci, verb)(data, 0, 1, **options)


def save_and_load(found):
    found.save("result.nc")
    ci.load("result.nc")


# Each name has its input, the call, and the rows of the large input.
CALLS = {
    "read": (csv, ci.read, 50_000),
    "bin_spikes": (spike_times, lambda times: ci.bin_spikes(times, 0.001), 100_000),
    "save and load": (result, save_and_load, 20_000),
    "transfer_entropy": (signals, pair("transfer_entropy"), 20_000),
    **{
        f"transfer_entropy, {name}": (make, pair("transfer_entropy", estimator=name), 20_000)
        for name, make in [
            ("gaussian", signals),
            ("ksg", signals),
            ("kernel", signals),
            ("neural", signals),
            ("glm", spikes),
            ("discrete", spikes),
        ]
    },
    **{
        verb: (signals, pair(verb), 20_000)
        for verb in (
            "instantaneous_exchange",
            "directed_information",
            "mutual_information",
            "decompose",
            "granger",
            "lautum_transfer_entropy",
        )
    },
    "delay_scan": (signals, pair("delay_scan"), 5_000),
    "entropy_rate": (signals, lambda data: ci.entropy_rate(data, 0), 20_000),
    "fit_var": (signals, ci.fit_var, 20_000),
    "spectral_granger": (signals, ci.spectral_granger, 20_000),
    "iggc": (signals, ci.iggc, 5_000),
    "network": (signals, ci.network, 20_000),
    "network, spikes": (spikes, ci.network, 20_000),
    "network, knn": (signals, lambda data: ci.network(data, estimator="knn"), 2_000),
    "compare": (signals, ci.compare, 2_000),
    "time_course": (epochs, lambda data: ci.time_course(data, window=20), 20_000),
    "massey_information": (
        lambda rows: signals(rows).reshape(-1, 5, CHANNELS),
        pair("massey_information"),
        5_000,
    ),
    "contrast": (epochs, lambda data: ci.contrast(data, data[::-1, ::-1]), 10_000),
    "causalinfo test": (csv, command("test", "--source", "a", "--target", "b"), 20_000),
    "causalinfo network": (csv, command("network"), 20_000),
    "causalinfo compare --report": (
        csv,
        command("compare", "--channels", "a,b,c", "--report", "out.html"),
        2_000,
    ),
}


def measure(name):
    """In a process of its own, from small to large, so that the peak is the last size's."""
    make, call, large = CALLS[name]
    row = {"Call": name, "Large rows": f"{large:,}"}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        call(make(SMALL))  # imports and compiles
        for label, rows in ("Small", SMALL), ("Large", large), ("× 10", 10 * large):
            data, start = make(rows), time.perf_counter()
            call(data)
            row[f"{label} (s)"] = time.perf_counter() - start
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return row | {"Peak at × 10 (GB)": round(peak * 1024 / 1e9, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", help="all by default")
    rows = []
    for name in parser.parse_args().calls or CALLS:
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as child:
            rows.append(child.submit(measure, name).result())
        print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    print(table(rows))
