"""The error of `knn` beside that of textbook KSG, and the coverage of their intervals, where the answer is exact."""

import argparse

import numpy as np

import causalinfo as ci
from benchmarks.exact_systems import exact_systems
from benchmarks.harness import table


def results(system, estimator, rows, runs):
    options = {"given": list(system.given), "lags": system.lags, "test": None, "n_jobs": 1}
    return [
        ci.transfer_entropy(system.sample(rows, 1000 + run), 0, 1, estimator=estimator, **options)
        for run in range(runs)
    ]


def system_row(system, rows, runs, intervals):
    row = {"System": system.name, "Lags": system.lags, "Truth": round(float(system.truth), 3)}
    for estimator in ("ksg", "knn"):
        found = results(system, estimator, rows, runs)
        row[f"{estimator} error"] = np.sqrt(np.mean([(each.value - system.truth) ** 2 for each in found]))
        if intervals:
            low, high = np.transpose([each.confidence_interval() for each in found])
            row[f"{estimator} covers"] = f"{np.mean((low <= system.truth) & (system.truth <= high)):.0%}"
            row[f"{estimator} width"] = np.mean(high - low)
    return row | {"Ratio": row["knn error"] / row["ksg error"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--intervals", action="store_true", help="also the coverage of 95%% intervals")
    arguments = parser.parse_args()
    rows = [system_row(each, arguments.rows, arguments.runs, arguments.intervals) for each in exact_systems()]
    ratios = np.array([row["Ratio"] for row in rows])
    print(
        f"Root mean square error in nats, {arguments.rows:,} rows, {arguments.runs} runs.\n\n{table(rows)}\n"
    )
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f}. Worst: {ratios.max():.2f}.")


if __name__ == "__main__":
    main()
