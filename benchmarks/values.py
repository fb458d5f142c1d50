"""How close each estimator's value comes to the truth, on hard simulations and on real recordings.

python -m benchmarks values [simulated] [real] [quarters] [--estimators NAME ...] [--runs N] [--only PATTERN]
"""

import argparse
import re
import time

import numpy as np

import causalinfo as ci

from .harness import reference_data, table
from .value_systems import REAL, SIMULATED, sleep_recording


def value(sample, estimator):
    if estimator == "consensus":
        nodes = {"channels": {"x": sample.source, "y": sample.target}, "given": sample.given}
        rivals = ["gaussian", "kernel", "neural"]  # k-NN is slow on wide blocks, and never gives the value
        found = ci.compare(sample.values, **nodes, estimators=rivals, lags=sample.lags, coupling=False)
        return float(found.consensus.value.loc["x", "y"])
    roles = {"source": sample.source, "target": sample.target, "given": sample.given}
    return ci.transfer_entropy(sample.values, **roles, lags=sample.lags, estimator=estimator, test=None).value


def errors(links, options):
    for name, link in links.items():
        if not re.search(options.only, name):
            continue
        seeds = range(options.first_seed, options.first_seed + options.runs)
        samples = [link.sample(np.random.default_rng(seed)) for seed in seeds]
        for estimator in options.estimators:
            start = time.process_time()
            values = np.array([value(sample, estimator) for sample in samples])
            yield {
                "System": name,
                "Truth": float(link.truth),
                "Estimator": estimator,
                "Mean": values.mean(),
                "Mean error": np.abs(values - link.truth).mean(),
                "Worst error": np.abs(values - link.truth).max(),
                "CPU seconds": (time.process_time() - start) / len(samples),
            }


def quarters(options):
    """Breathing to heart rate at five lags, in each quarter of the sleep recording."""
    night = sleep_recording()
    parts = [night.iloc[rows] for rows in np.array_split(np.arange(len(night)), 4)]
    for estimator in options.estimators:
        yield {"Estimator": estimator} | {
            f"Quarter {number}": ci.transfer_entropy(
                part, "chest_volume", "heart_rate", lags=5, estimator=estimator, test=None
            ).value
            for number, part in enumerate(parts, 1)
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["simulated", "real", "quarters"])
    parser.add_argument("--estimators", nargs="+", default=["knn", "kernel", "neural"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    if "simulated" in options.parts:
        print(table(errors(SIMULATED, options)), end="\n\n")
    if "real" in options.parts and reference_data():
        print(table(errors(REAL, options)), end="\n\n")
    if "quarters" in options.parts and reference_data():
        print(table(quarters(options)))


if __name__ == "__main__":
    main()
