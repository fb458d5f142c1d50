"""The default model of `iggc`, its tuning included, against the published JRNGC recipe on the same core.

The recipe runs for thousands of steps. By default a short run is timed and scaled up to the steps that a whole
run took on that data set; --full times whole runs. `--gpu` times VAR(100) on CUDA, and `--memory` long data.
"""

import argparse
import contextlib
from dataclasses import replace

import numpy as np

import causalinfo as ci
from benchmarks.harness import peak_memory, seconds, table
from benchmarks.neural_paper import WINDOWS, published_model, simulated

WHOLE_RUN_STEPS = {"var10": 0, "var50": 0, "var100": 0, "lorenz_f10": 0, "lorenz_f40": 0}


def default_seconds(name: str, device: str = "cpu") -> float:
    data, _ = simulated(name, 0)
    return seconds(lambda: ci.iggc(data, lags=ci.Lags(max=WINDOWS[name]), n_jobs=1, device=device), budget=1)


def recipe_seconds(name: str, steps: int | None) -> tuple[float, int]:
    """The seconds and the steps of a whole run, or of one cut to `steps`."""
    (data, _), recipe, taken = simulated(name, 0), published_model("jrngc", name), []

    def run() -> None:
        model = replace(recipe, steps=steps or recipe.steps)
        with contextlib.suppress(ci.DataError):  # a short run may learn nothing
            taken.append(ci.iggc(data, lags=WINDOWS[name], model=model, device="cpu").diagnostics["steps"][0])

    return seconds(run, budget=0.2), steps or int(taken[0])


def against_jrngc(name: str, *, full: bool) -> dict[str, object]:
    ours = default_seconds(name)
    if full:
        theirs, steps = recipe_seconds(name, None)
    else:
        (short, few), (longer, more), steps = (
            recipe_seconds(name, 100),
            recipe_seconds(name, 300),
            WHOLE_RUN_STEPS[name],
        )
        theirs = short + (longer - short) * (steps - few) / (more - few)
    return {"Data": name, "ours (s)": ours, "JRNGC (s)": theirs, "JRNGC steps": steps, "ratio": theirs / ours}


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
    parser.add_argument("--data", nargs="+", choices=WHOLE_RUN_STEPS, default=list(WHOLE_RUN_STEPS))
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
