"""Tables 1 to 3 and Figure 2 of Bourigault and Mandic, ours beside the published figures."""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score

import causalinfo as ci
from benchmarks.harness import RUNS, reference_data, table

WINDOWS = {"var10": 5, "var50": 10, "var100": 10, "lorenz_f10": 5, "lorenz_f40": 5, "netsim": 5}
BEST_PUBLISHED = {
    "var10": ".978 / .936",
    "var50": ".992 / .977",
    "var100": ".940 / .851",
    "lorenz_f10": "1 / 1",
    "lorenz_f40": ".984 / .976",
    "netsim": ".816 / .618",
}
WITH_LAG = {  # JRNGC's, from Table 1
    "var10": ".982 / .889",
    "var50": ".999 / .972",
    "var100": ".964 / .673",
    "lorenz_f10": "1 / .996",
    "lorenz_f40": ".997 / .963",
}
# AUROC without lags, in the order of WINDOWS: the model's own score, and IGGC read out of it.
PUBLISHED = {
    "jrngc": ((0.960, 0.992, 0.879, 1.0, 0.974, 0.816), None),
    "residual-mlp": (None, (0.949, 0.991, 0.878, 1.0, 0.976, 0.810)),
    "navar": ((0.976, 0.960, 0.887, 0.993, 0.900, 0.770), None),
    "cmlp": ((0.978, None, 0.940, 0.997, 0.981, None), (0.938, None, 0.870, 1.0, 0.984, None)),
    "clstm": ((0.931, None, 0.845, 0.974, 0.896, None), None),
    "tcdf": (None, None),
}


def simulated(name: str, seed: int, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A data set by the paper's protocol, and its (source, target) truth."""
    if name.startswith("var"):
        process = ci.simulate.random_var(int(name[3:]), 3 if name == "var10" else 5, radius=0.998, rng=seed)
        return process.sample(rows or 600, rng=seed + 1000), process.graph
    if name == "nonlinear":
        run = ci.simulate.nonlinear_network(10, rows or 500, links=20, rng=seed)
    else:
        run = ci.simulate.lorenz96(rows=rows or 500, forcing=int(name[-2:]), rng=seed)
    return run.data, run.graph


def stored(name: str, seed: int, *, with_tail: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The paper's own inputs. NetSim has one data set, and counts its diagonal as links."""
    folder = Path(os.environ["CAUSALINFO_REFERENCE_DATA"])
    if name == "netsim":
        file = np.load(folder / "netsim" / "sim3.npz")
        return file["x"][0], file["truth"] + np.eye(15) > 0
    file = np.load(folder / "neural_benchmarks" / f"{name}_seed{seed}.npz")
    tail = [file["x_eval"]] if with_tail and "x_eval" in file else []
    return np.concatenate([file["x"], *tail]), file["truth"] > 0


def stored_by_lag(name: str, seed: int) -> np.ndarray:
    """The (lag, source, target) truth over the model's whole window. Lorenz-96 has every link at lag 1."""
    file = np.load(
        Path(os.environ["CAUSALINFO_REFERENCE_DATA"], "neural_benchmarks", f"{name}_seed{seed}.npz")
    )
    truth = file["truth_lag"] if "truth_lag" in file else file["truth"][None]
    return np.pad(truth > 0, [(0, WINDOWS[name] - len(truth)), (0, 0), (0, 0)])


def areas(score: np.ndarray, truth: np.ndarray) -> list[float]:
    """AUROC and trapezoid AUPRC with the diagonal, as in the paper; average precision; both off the diagonal."""
    precision, recall, _ = precision_recall_curve(truth.ravel(), score.ravel())
    off = np.broadcast_to(~np.eye(truth.shape[-1], dtype=bool), truth.shape)
    return [
        roc_auc_score(truth.ravel(), score.ravel()),
        auc(recall, precision),
        average_precision_score(truth.ravel(), score.ravel()),
        roc_auc_score(truth[off], score[off]),
        average_precision_score(truth[off], score[off]),
    ]


def area_row(runs: list[list[float]]) -> dict[str, str]:
    roc, prc, precision, off_roc, off_precision = np.mean(runs, axis=0)
    return {
        "AUROC / AUPRC": f"{roc:.4f} / {prc:.4f}",
        "AP": f"{precision:.3f}",
        "Off the diagonal, AUROC / AP": f"{off_roc:.3f} / {off_precision:.3f}",
    }


def default_areas(load: Callable, name: str, seeds: range, **options) -> dict[str, str]:
    runs = []
    for seed in seeds:
        data, truth = load(name, seed)
        scores = ci.iggc(data, lags=ci.Lags(max=WINDOWS.get(name, 5)), rng=seed, **options)
        runs.append(areas(scores.value.values, truth))
    return area_row(runs)


def default_model(options: argparse.Namespace) -> None:
    """The default model on the inputs of Tables 1 and 2."""
    if not reference_data():
        return
    seeds = range(options.seeds)
    rows = [
        {"Data": name, "Best in the paper, without lag": best} | default_areas(stored, name, seeds)
        for name, best in BEST_PUBLISHED.items()
    ]
    rows.append(
        {"Data": "netsim, directed information"}
        | default_areas(stored, "netsim", seeds, measure="directed_information")
    )
    print(table(rows))


def with_lag(options: argparse.Namespace) -> None:
    """The default model under Table 1's scoring "with lag", in which each lag of each link is a case."""
    if not reference_data():
        return
    rows = []
    for name, published in WITH_LAG.items():
        runs = []
        for seed in range(options.seeds):
            scores = ci.iggc(stored(name, seed)[0], lags=ci.Lags(max=WINDOWS[name]), rng=seed)
            runs.append(areas(scores.by_lag.values, stored_by_lag(name, seed)))
        rows.append({"Data": name, "JRNGC in the paper": published} | area_row(runs))
    print(table(rows))


def netsim_present(options: argparse.Namespace) -> None:
    """NetSim by directed information, with the diagonal granted, as it is to a partial correlation."""
    if not reference_data():
        return
    (data, truth), runs = stored("netsim", 0), {}
    for seed in range(options.seeds):
        common = {"measure": "directed_information", "rng": seed}
        net = ci.network(data, estimator="neural", test=None, coupling=False, **common)
        scores = {"iggc": ci.iggc(data, lags=ci.Lags(max=5), **common).value, "network": net.value}
        for name, score in scores.items():
            runs.setdefault(name, []).append(
                areas(np.where(np.eye(15), 2 * float(score.max()), score), truth)
            )
    print(table({"By": name} | area_row(each) for name, each in runs.items()))


def fresh_systems(options: argparse.Namespace) -> None:
    """The default model on systems and seeds that played no part in its design."""
    seeds = range(7000, 7000 + options.seeds)
    rows = [
        {"Data": name} | default_areas(simulated, name, seeds)
        for name in ("var10", "var50", "lorenz_f10", "lorenz_f40", "nonlinear")
    ]
    print(table(rows))


def published_model(model: str, name: str, *, full: bool = True) -> ci.models.Model:
    settings = ci.models.MODELS[model]()
    if isinstance(settings, ci.models.JRNGC) and name.startswith("var"):
        settings = replace(settings, blocks=int(model != "jrngc"), hidden=50, penalty=1e-2)
    if model == "clstm" and not full:
        settings = replace(settings, hidden=20, steps=4000)
    return replace(settings, held_out=1 / 6)


def published_run(model: str, name: str, seed: int, options: argparse.Namespace) -> np.ndarray:
    """The areas of the native score and of IGGC, and the CPU seconds. Each run is kept, as it takes minutes."""
    path = RUNS / "neural_paper" / f"{model}-{name}-{seed}{'-full' * options.full}.npy"
    if not path.exists():
        data, truth = stored(name, seed, with_tail=True)
        settings, start = published_model(model, name, full=options.full), time.process_time()
        scores = ci.iggc(
            data, lags=WINDOWS[name], model=settings, over_lags="max", rng=seed, device=options.device
        )
        found = [*areas(scores.native.values, truth)[:2], *areas(scores.value.values, truth)[:2]]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, [*found, time.process_time() - start])
    return np.load(path)


def reference_models(options: argparse.Namespace) -> None:
    """The published models on seed 0; with --full, on all seeds and data sets, and cLSTM at its published size."""
    if not reference_data():
        return
    rows = []
    for model in options.models:
        for name in WINDOWS if options.full else ("var10", "lorenz_f10", "lorenz_f40"):
            runs = [
                published_run(model, name, seed, options)
                for seed in range(options.seeds if options.full else 1)
            ]
            mean = np.mean(runs, axis=0)
            native, read_out = (column and column[list(WINDOWS).index(name)] for column in PUBLISHED[model])
            rows.append(
                {"Model": model, "Data": name}
                | {"Native, paper": native, "Native, ours": f"{mean[0]:.3f} / {mean[1]:.3f}"}
                | {"IGGC, paper": read_out, "IGGC, ours": f"{mean[2]:.3f} / {mean[3]:.3f}"}
            )
    print(table(rows))


def cascade(response: Callable, rows: int, noise: float, seed: int) -> np.ndarray:
    """Five channels, each 0.4 of its past plus the response to its predecessor's past plus noise."""
    data = noise * np.random.default_rng(seed).standard_normal((rows, 5))
    data[:, 0] /= noise
    for t in range(1, rows):
        data[t] += 0.4 * data[t - 1]
        data[t, 1:] += response(data[t - 1, :-1])
    return data


def robustness(options: argparse.Namespace) -> None:
    """Table 3, on our own cascades: the change in the scores when each channel x becomes x + tanh x."""
    truth, rows = np.eye(5) + np.eye(5, k=1) > 0, []
    systems = {
        "linear": (lambda x: 0.6 * x, ".985, .992, -30%"),
        "nonlinear": (lambda x: np.sin(1.5 * x), ".747, .720, -19%"),
    }
    for name, (response, paper) in systems.items():
        fits = []
        for seed in range(options.seeds):
            data = cascade(response, 1000, 0.5, seed)
            fits.append(
                [
                    ci.iggc(each, lags=2, ensemble=2).readouts.sum("lag")
                    for each in (data, data + np.tanh(data))
                ]
            )
        row = {"Cascade": name, "Paper: AUROC of Jacobian, of IGGC, change": paper}
        for readout in ("jacobian", "fisher"):
            before, after = np.array(
                [[each.sel(readout=readout) for each in pair] for pair in fits]
            ).swapaxes(0, 1)
            row[f"{readout} AUROC"] = np.mean([areas(score, truth)[0] for score in before])
            row[f"{readout} change"] = f"{np.abs(after - before).sum() / before.sum():.1%}"
        rows.append(row)
    print(table(rows))


def noise_levels(options: argparse.Namespace) -> None:
    """Figure 2, on the linear cascade's first link: E[J²] / (σ² IGGC), which the paper has tending to 1."""
    rows = []
    for noise in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0):
        data = cascade(lambda x: 0.6 * x, 5000, noise, 0)[:, :2]
        scores = ci.iggc(data, lags=1, likelihood="gaussian")
        ratio = float(scores.readouts.sel(readout="jacobian")[0, 0, 1] / scores.value[0, 1])
        variances = {
            "held-out": float(scores.diagnostics["variance"][1]),
            "true": noise**2 / data[:, 1].var(),
        }
        rows.append(
            {"σ": noise} | {f"With the {name} σ": f"{ratio / each:.4f}" for name, each in variances.items()}
        )
    print(table(rows))


def recovery(options: argparse.Namespace) -> None:
    """Theorems 3 and 4: AUROC, and the share of runs in which every link outranks every absent one."""
    rows = []
    for name in ("var10", "nonlinear", "lorenz_f10"):
        row = {"Data": name}
        for length in (60, 125, 250, 500, 1000):
            pairs = [simulated(name, seed, length) for seed in range(8000, 8000 + options.seeds)]
            found = np.array(
                [areas(ci.iggc(data, lags=ci.Lags(max=5)).value.values, truth)[0] for data, truth in pairs]
            )
            row[f"{length} rows"] = f"{found.mean():.3f} ({np.mean(found > 1 - 1e-9):.0%})"
        rows.append(row)
    print(table(rows))


PARTS = {
    part.__name__: part
    for part in (
        default_model,
        with_lag,
        netsim_present,
        fresh_systems,
        robustness,
        noise_levels,
        recovery,
        reference_models,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="auto", help="for the reference models")
    parser.add_argument("--full", action="store_true", help=reference_models.__doc__)
    options = parser.parse_args()
    for name in options.parts:
        print(f"\n{PARTS[name].__doc__}\n")
        PARTS[name](options)
