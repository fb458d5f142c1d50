"""The default model of `iggc`, its tuning included, against the published JRNGC recipe on the same core.

On Lorenz-96 the recipe takes minutes, so by default a short run is scaled to both its earliest possible stop
and its limit; --full times it whole. `--gpu` times VAR(100) on CUDA, and `--memory` measures long data.
"""

import argparse
from dataclasses import replace

import numpy as np

import causalinfo as ci
from benchmarks.harness import peak_memory, seconds, table
from benchmarks.neural_paper import WINDOWS, published_model, simulated

DATA = ("var10", "var50", "var100", "lorenz_f10", "lorenz_f40")
_SHORT_RUN = 150


def default_seconds(name: str, device: str = "cpu") -> float:
    data, _ = simulated(name, 0)
    return seconds(lambda: ci.iggc(data, lags=ci.Lags(max=WINDOWS[name]), n_jobs=1, device=device), budget=1)


def against_jrngc(name: str, *, full: bool) -> dict[str, object]:
    (data, _), recipe, ours = simulated(name, 0), published_model("jrngc", name), default_seconds(name)
    whole = full or name.startswith("var")
    model = recipe if whole else replace(recipe, steps=_SHORT_RUN)
    theirs = seconds(lambda: ci.iggc(data, lags=WINDOWS[name], model=model, device="cpu"), budget=0.5)
    times = [theirs] if whole else [theirs * steps / _SHORT_RUN for steps in (recipe.patience, recipe.steps)]
    return {
        "Data": name,
        "ours (s)": ours,
        "JRNGC (s)": " to ".join(f"{each:.3g}" for each in times),
        "ratio": " to ".join(f"{each / ours:.3g}" for each in times),
    }


def long_recording(model: str) -> None:
    run = ci.simulate.nonlinear_network(64, 100_000, rng=0)
    scores = ci.iggc(
        run.data,
        model=ci.models.JRNGC(steps=300) if model == "jrngc" else model,
        lags="auto" if model == "grown" else 5,
    )
    print(f"{model}: the strongest {run.graph.sum()} scores hold", end=" ")
    print(
        f"{run.graph.ravel()[np.argsort(-scores.value.values, axis=None)[: run.graph.sum()]].sum()} true links"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    for flag in ("--full", "--gpu", "--memory"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    if options.gpu:
        print(
            table(
                [
                    {
                        "Data": "var100",
                        "CUDA, once warm (s)": default_seconds("var100", "cuda"),
                        "target (s)": 1,
                    }
                ]
            )
        )
    elif options.memory:
        peaks = {model: peak_memory(long_recording, model) for model in ("grown", "jrngc")}
        print(
            table(
                {"100,000 rows of 64 channels": model, "GB": gb, "s": took}
                for model, (gb, took) in peaks.items()
            )
        )
    else:
        print(table(against_jrngc(name, full=options.full) for name in options.data))
