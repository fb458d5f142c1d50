"""The network search against tigramite's PCMCI on nonlinear networks, and on graphs with no links.

python -m benchmarks networks_validity recovery [--channels 5 20 50] [--seeds 3] [--estimators knn kernel]
python -m benchmarks networks_validity null [--runs 300] [--estimators knn kernel] [--fresh]
"""

import argparse
import time

import numpy as np

import causalinfo as ci
from benchmarks.harness import installed, rejections, table
from causalinfo.inference.corrections import adjust
from causalinfo.simulate import nonlinear_network

MAX_DELAY = 3
ALPHA = 0.05


def our_network(data, estimator, n_jobs=1):
    """Default settings, automatic lags included; the instantaneous edges are left out, as in PCMCI."""
    return ci.network(data, estimator=estimator, coupling=False, n_jobs=n_jobs)


def pcmci(data, test):
    """(source, target, lag): the p-values of PCMCI, which is told the longest delay."""
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    search = PCMCI(DataFrame(data.copy()), test)
    return search.run_pcmci(tau_min=1, tau_max=MAX_DELAY, pc_alpha=ALPHA)["p_matrix"][:, :, 1:]


def pcmci_graph(data):
    """With partial correlation, at the same false discovery rate as ours."""
    from tigramite.independence_tests.parcorr import ParCorr

    pvalues = pcmci(data, ParCorr())
    pvalues[np.diag_indices(len(pvalues))] = np.nan
    return (adjust(pvalues, "fdr") <= ALPHA).any(axis=2), None


def our_graph(data, estimator):
    net = our_network(data, estimator)
    return net.significant.values.astype(bool), net.delay.values


def score(method, channels, seeds):
    """Links are counted over all the seeds, and a channel's own past is no link."""
    found = true = hits = right_delays = 0
    started = time.process_time()
    for seed in range(seeds):
        system = nonlinear_network(channels, max_delay=MAX_DELAY, rng=1000 * channels + seed)
        graph, delays = method(system.data)
        truth = system.graph & ~np.eye(channels, dtype=bool)
        found, true, hits = found + graph.sum(), true + truth.sum(), hits + (graph & truth).sum()
        right_delays += (graph & truth & (delays == system.delays)).sum()
    return {
        "F1": float(2 * hits / (found + true)),
        "Found": f"{hits} of {true}",
        "False": found - hits,
        "Right delay": None if delays is None else right_delays,
        "CPU s a network": (time.process_time() - started) / seeds,
    }


def recovery(options):
    methods = {name: lambda data, name=name: our_graph(data, name) for name in options.estimators}
    if options.peer and installed("tigramite"):
        methods["PCMCI, ParCorr"] = pcmci_graph
    return table(
        {"Channels": channels, "Method": name} | score(method, channels, options.seeds)
        for channels in options.channels
        for name, method in methods.items()
    )


def null(options):
    def smallest(estimator, seed):
        data = nonlinear_network(5, options.rows, links=0, rng=seed).data
        return np.nanmin(our_network(data, estimator).adjusted_pvalue)

    def row(estimator):
        study = f"empty graph {options.rows}"
        found = rejections(
            study, estimator, lambda s: smallest(estimator, s), runs=options.runs, fresh=options.fresh
        )
        return {"Estimator": estimator, "Runs": options.runs, "Runs with any link": found.count()}

    return table(map(row, options.estimators))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=["recovery", "null"], default="recovery")
    parser.add_argument("--estimators", nargs="*", default=["knn", "kernel"])
    parser.add_argument("--channels", nargs="+", type=int, default=[5, 20, 50])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--rows", type=int, default=500, help="of the graphs with no links")
    parser.add_argument("--fresh", action="store_true", help="discard stored runs")
    options = parser.parse_args()
    print({"recovery": recovery, "null": null}[options.study](options))


if __name__ == "__main__":
    main()
