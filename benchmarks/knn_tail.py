"""How often the fitted tail's p-value falls below levels that a few hundred surrogates cannot reach.

Many draws of the default k-NN test's null stand for the truth. Tails are fitted to disjoint sets of them, and
each is asked which share of all the draws it would call significant.
"""

import argparse

import numpy as np
from scipy.optimize import brentq

import causalinfo as ci
from benchmarks.harness import table
from causalinfo.core.design import Design
from causalinfo.core.lags import Lagging
from causalinfo.core.measures import TRANSFER_ENTROPY, Roles
from causalinfo.estimators.knn.default_test import InCells
from causalinfo.execution.run import Run
from causalinfo.inference.resampling import tail_probability
from causalinfo.simulate import SYSTEMS

LEVELS = (1e-3, 1e-4)


def null_draws(system, rows, draws):
    design = Design.of(ci.TimeSeries(system.sample(rows, rng=0)), system.lags)
    query = TRANSFER_ENTROPY.query(Roles((0,), (1,), system.given), Lagging.of(system.lags))
    prepared = ci.KNN().prepare(design, Run())
    return np.concatenate(
        [prepared.resampled(query, InCells(), range(i, i + 512)) for i in range(0, draws, 512)]
    )


def rate(null, size, level):
    sets = null[: len(null) // size * size].reshape(-1, size)[:200]
    cuts = [brentq(lambda value, each=each: tail_probability(value, each) - level, -1, 10) for each in sets]
    return np.mean([np.mean(null > cut) for cut in cuts])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100_000)
    draws, rows = parser.parse_args().draws, []
    for name, length in [("persistent", 250), ("five_drivers", 250), ("rounded", 100)]:
        null = null_draws(SYSTEMS[name], length, draws)
        rates = {
            f"p ≤ {level:g}, {size} draws": f"{rate(null, size, level):.1e}"
            for level in LEVELS
            for size in (64, 499)
        }
        rows.append({"System": name, "Rows": length} | rates)
    print(table(rows))


if __name__ == "__main__":
    main()
