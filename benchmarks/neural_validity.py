"""The neural estimator's graphs, and the accuracy of its values. `default_test` measures its test on pairs."""

import argparse

import numpy as np

import causalinfo as ci
from benchmarks.harness import Rejections, reference_data, table
from benchmarks.neural_paper import stored
from causalinfo.simulate.markov import MARKOV_CHAINS


def graphs(options: argparse.Namespace) -> None:
    """`network(estimator="neural")` with its defaults on the paper's inputs, off the diagonal."""
    if not reference_data():
        return
    rows = []
    for name in options.data:
        pvalues, found, truths = [], [], []
        for seed in range(options.seeds):
            data, truth = stored(name, seed)
            net, off = ci.network(data, estimator="neural", coupling=False), ~np.eye(len(truth), dtype=bool)
            for kept, array in (
                (pvalues, net.pvalue.values),
                (found, net.significant.values),
                (truths, truth),
            ):
                kept.extend(array[off])
        found, true = np.array(found), np.array(truths)
        absent = Rejections(name, np.array(pvalues)[~true])
        rows.append(
            {"Data": name, "Absent edges": len(absent.pvalues)}
            | {"p ≤ 0.05": f"{absent.rate():.1%}", "p ≤ 0.001": f"{absent.rate(0.001):.2%}"}
            | {
                "True edges found": f"{found[true].mean():.1%}",
                "False among found": f"{1 - true[found].mean():.1%}",
            }
        )
    print(table(rows))


def accuracy(options: argparse.Namespace) -> None:
    """Errors on random three-channel VARs of 10,000 rows, over their links at 2 lags."""
    errors: dict[str, list[float]] = {
        "Transfer entropy (nats)": [],
        "IGGC in nats": [],
        "IGGC (relative)": [],
    }
    for seed in range(options.seeds):
        process = ci.simulate.random_var(3, 2, density=0.35, rng=seed)
        data = process.sample(10_000, rng=seed)
        net = ci.network(data, estimator="neural", lags=2, test=None, coupling=False)
        scores = ci.iggc(data, lags=2)
        closed = (process.coefficients**2).sum(0) * data.var(0)[:, None] / np.diag(process.covariance)
        for source, target in np.argwhere(process.graph):
            exact = process.transfer_entropy(source, target, given=[3 - source - target], lags=2)
            found = net.value[source, target] - exact, scores.nats[source, target] - exact
            for kept, error in zip(
                errors.values(),
                (*found, scores.value[source, target] / closed[source, target] - 1),
                strict=True,
            ):
                kept.append(float(error))
    print(
        table(
            {"Quantity": name, "Mean error": np.mean(each), "Largest": np.abs(each).max()}
            for name, each in errors.items()
        )
    )


def intervals(options: argparse.Namespace) -> None:
    """Binary Markov chains of 4,000 rows: the exact transfer entropy, and how often the 95% interval holds it."""
    rows = []
    for name, chain in MARKOV_CHAINS.items():
        exact, common = (
            chain.transfer_entropy(0, 1),
            {"lags": chain.order, "estimator": "neural", "test": None},
        )
        results = [
            ci.transfer_entropy(chain.sample(4000, rng=seed), 0, 1, **common) for seed in range(options.seeds)
        ]
        held = sum(low <= exact <= high for low, high in (result.confidence_interval() for result in results))
        mean = np.mean([result.value for result in results])
        rows.append(
            {"Chain": name, "Exact": exact, "Mean estimate": mean, "Held": f"{held} of {len(results)}"}
        )
    print(table(rows))


PARTS = {part.__name__: part for part in (graphs, accuracy, intervals)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", nargs="+", default=["var10", "lorenz_f10"], help="for the graphs")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fresh", action="store_true", help="discard stored runs")
    options = parser.parse_args()
    for name in options.parts:
        print(f"\n{PARTS[name].__doc__}\n")
        PARTS[name](options)
