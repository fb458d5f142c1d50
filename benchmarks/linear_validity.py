"""The Gaussian estimator's power, intervals and sparse fit, on systems whose truth is known.

Runs are stored, so a stopped study resumes; --fresh starts again, as changed code calls for.
"""

import argparse

import numpy as np
from sklearn.metrics import roc_auc_score

import causalinfo as ci
from causalinfo import simulate
from causalinfo.simulate.signals import autoregress, delay, garch

from . import linear_systems
from .harness import reference_data, rejections, size_table, system_rejections, table

EEG_WINDOWS = {"before the stimulus": slice(0, 128), "after the stimulus": slice(128, 256)}
WIDE_NETWORKS = [  # rows, channels, root, the innovations' correlation, lags
    (100, 60, 0.8, 0, 2),
    (150, 90, 0.6, 0.3, "auto"),
    (100, 19, 0.8, 0, 2),
    (60, 45, 0.8, 0, 1),
    (150, 55, 0.6, 0.3, 1),
]


def tested(test, systems, options):
    def pvalue(data, system, seed):
        return ci.transfer_entropy(
            data, 0, 1, given=system.given, lags=system.lags, estimator="gaussian", test=test, n_jobs=1
        ).pvalue

    return system_rejections(f"gaussian {test}", pvalue, systems, runs=options.runs, fresh=options.fresh)


def beside_f(results):
    """The size table of the default test, with the F test's rate on the same data as a last column."""
    default, textbook = results("auto"), results("f")
    cells = ["F test, p ≤ 0.05", "---", *(f"{each.rate():.1%}" for each in textbook), ""]
    return "\n".join(
        f"{line} {cell} |" for line, cell in zip(size_table(default).splitlines(), cells, strict=True)
    )


def power(options):
    found = zip(*(tested(test, linear_systems.WEAK_LINKS, options) for test in ("auto", "f")), strict=True)
    return table(
        {
            "System": ours.name,
            "Default": f"{ours.rate():.1%}",
            "F test": f"{plain.rate():.1%}",
            "Points lost": f"{100 * (plain.rate() - ours.rate()):.1f}",
        }
        for ours, plain in found
    )


def eeg(options):
    """Two channels from different trials share no link. The trials are far enough apart not to overlap."""
    if not (folder := reference_data()):
        return ""
    epochs = np.load(folder / "eeglab_epochs" / "eeg.npz")["x"]

    def study(test, name, lags):
        def pvalue(seed):
            rng = np.random.default_rng(seed)
            source, target = np.moveaxis(epochs[:, EEG_WINDOWS[name], rng.choice(32, 2, replace=False)], 2, 0)
            data = np.stack([np.roll(source, rng.integers(3, 78), axis=0), target], axis=-1)
            evoked = "keep" if test == "f" else "remove"
            return ci.granger(
                data, 0, 1, lags=lags, test=test, method="regression", evoked=evoked, n_jobs=1
            ).pvalue

        label = f"{name}, order {lags}"
        return rejections(f"gaussian {test} eeg", label, pvalue, runs=options.runs, fresh=options.fresh)

    return beside_f(lambda test: [study(test, name, lags) for name in EEG_WINDOWS for lags in (2, 10)])


def _garch_pair(rows, rng):
    x, noise = np.random.default_rng(rng).standard_normal((2, rows + 200))
    return np.column_stack([x, autoregress(0.3 * delay(x) + garch(noise, 0.1, 0.8), 0.5)])[200:]


def intervals(options):
    mixed = simulate.VARProcess([[0.5, 0.3], [0.2, 0.4]], [[1, 0.5], [0.5, 1]])
    persistent = simulate.VARProcess([[0.9, 1], [0, 0]])
    weak = simulate.VARProcess([[0, 0.3], [0, 0.5]])
    systems = {
        "x white; y = .5y + x + e": (simulate.PAIR, simulate.PAIR.sample, 1, 500),
        "x AR 0.9; y = x + e": (persistent, persistent.sample, 1, 500),
        "y = .5y + .3x + e, order 5": (weak, weak.sample, 5, 300),
        "y = .5y + .3x + GARCH noise": (weak, _garch_pair, 1, 1000),
        "feedback and correlated noise": (mixed, mixed.sample, 2, 500),
        "the same, 100 rows": (mixed, mixed.sample, 1, 100),
    }
    return table({"System": name} | _coverage(*each, options.runs // 2) for name, each in systems.items())


def _coverage(process, sample, lags, rows, runs):
    forward, backward = process.transfer_entropy(0, 1), process.transfer_entropy(1, 0)
    coupling, finite = process.instantaneous_exchange(0, 1), process.transfer_entropy(0, 1, lags=lags)
    asked = {
        "Transfer entropy": (finite, ci.transfer_entropy, {"estimator": "gaussian"}),
        "Lautum": (np.expm1(2 * finite) - finite, ci.lautum_transfer_entropy, {}),
        "Directed": (2 * forward, ci.granger, {}),
        "Instantaneous": (2 * coupling, ci.granger, {"index": "instantaneous"}),
        "Total": (2 * (forward + backward + coupling), ci.granger, {"index": "total"}),
    }
    samples = [sample(rows, rng=seed) for seed in range(runs)]

    def covered(truth, verb, settings):
        found = [verb(data, 0, 1, lags=lags, test=None, **settings).confidence_interval() for data in samples]
        return f"{np.mean([low <= truth <= high for low, high in found]):.1%}"

    return {name: covered(*each) if each[0] > 1e-9 else "" for name, each in asked.items()}


def sparse(options):
    if not (folder := reference_data()):
        return ""
    rows = []
    for size in (50, 100):
        scores = [
            _recovery(np.load(folder / "neural_benchmarks" / f"var{size}_seed{seed}.npz"))
            for seed in range(5)
        ]
        columns = (
            "AUROC",
            "Absent links, p ≤ 0.05",
            "Absent links, p ≤ 0.001",
            "True links found",
            "False discoveries",
        )
        rows.append(
            {"Data": f"VAR({size})"}
            | {n: f"{v:.4f}" for n, v in zip(columns, np.mean(scores, 0), strict=True)}
        )
    return table(rows)


def _recovery(stored):
    net, between = (
        ci.network(stored["x"], lags=10, coupling=False, n_jobs=1),
        ~np.eye(len(stored["truth"]), dtype=bool),
    )
    truth, value, pvalue, found = (
        np.asarray(each)[between] for each in (stored["truth"] == 1, net.value, net.pvalue, net.significant)
    )
    absent = pvalue[~truth]
    return (
        roc_auc_score(truth, value),
        np.mean(absent <= 0.05),
        np.mean(absent <= 0.001),
        found[truth].mean(),
        1 - truth[found].mean(),
    )


def wide(options):
    """Networks with no links and few rows, where the false discovery rate rests on the far tail."""
    return table(_empty_networks(*job, options.runs // 50) for job in WIDE_NETWORKS)


def _empty_networks(rows, channels, root, correlation, lags, runs):
    samples = (linear_systems.unlinked(rows, channels, root, correlation, seed) for seed in range(runs))
    nets = [ci.network(data, lags=lags, coupling=False, n_jobs=1) for data in samples]
    pvalues = np.array([net.pvalue.values[~np.eye(channels, dtype=bool)] for net in nets])
    return {
        "Data": f"{rows} rows, {channels} channels, root {root}, correlation {correlation}, {lags=}",
        "Fit": "sparse" if "sparse" in str(nets[0]) else "dense",
        "p ≤ 0.05": f"{np.mean(pvalues <= 0.05):.1%}",
        "p ≤ 0.001": f"{np.mean(pvalues <= 0.001):.2%}",
        "Runs with an edge": f"{sum(net.significant.values.any() for net in nets)} of {runs}",
    }


STUDIES = {study.__name__: study for study in (power, eeg, intervals, sparse, wide)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--fresh", action="store_true")
    options = parser.parse_args()
    for name in options.studies or STUDIES:
        print(f"## {name}\n\n{STUDIES[name](options)}\n", flush=True)


if __name__ == "__main__":
    main()
