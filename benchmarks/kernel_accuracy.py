"""The accuracy of the kernel estimator's values. `default_test` measures its test."""

import argparse

import numpy as np

import causalinfo as ci
from benchmarks.exact_systems import exact_systems
from benchmarks.harness import table
from benchmarks.knn_accuracy import results
from causalinfo.simulate import SYSTEMS

# Half the log ratio of the residual variances without and with x.
EXACT = {
    "pair": np.log(2) / 2,
    "squared_link": np.log(1.18) / 2,
    "chain": 0,
    "squared_driver": 0,
    "reverse": 0,
}


def squared_loss(rows, runs=20):
    def error(system, kernel):
        options = {
            "given": list(system.given),
            "lags": system.lags,
            "estimator": ci.Kernel(kernel, loss="squared"),
            "test": None,
        }
        values = [ci.transfer_entropy(system.sample(rows, rng=s), 0, 1, **options).value for s in range(runs)]
        return float(np.sqrt(np.mean(np.square(np.subtract(values, EXACT[system.name])))))

    return table(
        {"System": name, "Exact": float(exact)}
        | {f"RMSE, {kernel}": error(SYSTEMS[name], kernel) for kernel in ("gaussian", "polynomial")}
        for name, exact in EXACT.items()
    )


def default_row(system, rows, runs=40):
    found = results(system, "kernel", rows, runs)
    low, high = np.transpose([each.confidence_interval() for each in found])
    return {
        "System": system.name,
        "Lags": system.lags,
        "Truth": float(system.truth),
        "RMSE": float(np.sqrt(np.mean([(each.value - system.truth) ** 2 for each in found]))),
        "Covers": f"{np.mean((low <= system.truth) & (system.truth <= high)):.0%}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    rows = parser.parse_args().rows
    print(table(default_row(system, rows) for system in exact_systems()), squared_loss(rows), sep="\n\n")


if __name__ == "__main__":
    main()
