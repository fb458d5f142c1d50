"""The accuracy of the kernel estimator's values. `default_test` measures its test."""

import argparse

import numpy as np

import causalinfo as ci
from benchmarks.harness import table
from causalinfo.simulate import SYSTEMS

# Half the log ratio of the residual variances without and with x.
EXACT = {
    "pair": np.log(2) / 2,
    "squared_link": np.log(1.18) / 2,
    "chain": 0,
    "squared_driver": 0,
    "reverse": 0,
}


def accuracy(rows, runs=20):
    def error(system, kernel):
        options = {
            "given": list(system.given),
            "lags": system.lags,
            "estimator": ci.Kernel(kernel),
            "test": None,
        }
        values = [ci.transfer_entropy(system.sample(rows, rng=s), 0, 1, **options).value for s in range(runs)]
        return float(np.sqrt(np.mean(np.square(np.subtract(values, EXACT[system.name])))))

    return table(
        {"System": name, "Exact": float(exact)}
        | {f"RMSE, {kernel}": error(SYSTEMS[name], kernel) for kernel in ("gaussian", "polynomial")}
        for name, exact in EXACT.items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    print(accuracy(parser.parse_args().rows))


if __name__ == "__main__":
    main()
