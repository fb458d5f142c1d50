"""The consensus of `compare` beside each estimator: links found, their kinds, and the cover of intervals.

python -m benchmarks consensus [kinds] [recordings] [--runs N] [--estimators NAME ...]
"""

import argparse
import re
from functools import cache

import numpy as np
import pandas as pd
from scipy import integrate, stats

import causalinfo as ci

from .default_test import scorecard
from .harness import reference_data, table

ROWS = 600
NODES = "abcde"
LINKS = [("a", "b"), ("a", "c"), ("d", "e")]
# The strengths run from links that are found in a third of the runs to plain ones.
STRENGTHS = {"linear": (0.1, 0.35), "curved": (0.08, 0.3), "variance": (0.08, 0.3)}
# The default p-values at less cost: k-NN and the kernel share a test, which the kernel's settings do not touch.
EVERY_TEST = ["gaussian", ci.Kernel(n_centres=2, width=1), "neural"]


def _response(kind, strength, x):
    """The target's mean and deviation."""
    return {
        "linear": (strength * x, 1 + 0 * x),
        "curved": (strength * (x**2 - 1), 1 + 0 * x),
        "variance": (0 * x, np.exp(strength * x)),
    }[kind]


@cache
def truth(kind, strength):
    """The entropy of the target's innovation, less that given a standard normal source, by quadrature."""
    x, weights = np.polynomial.hermite_e.hermegauss(80)
    weights, (mean, deviation), y = (
        weights / weights.sum(),
        _response(kind, strength, x),
        np.linspace(-30, 30, 3001),
    )
    density = stats.norm.pdf(y[:, None], mean, deviation) @ weights
    whole = -integrate.trapezoid(density * np.log(density + 1e-300), y)
    return whole - weights @ np.log(2 * np.pi * np.e * deviation**2) / 2


def sample(kind, rng):
    """Five channels with three links of one kind, and each link's value given the other channels."""
    noise = dict(zip(NODES, rng.standard_normal((len(NODES), ROWS)), strict=True))
    values, truths = dict(noise), {}
    for source, target in LINKS:
        strength = round(rng.uniform(*STRENGTHS[kind]), 2)
        mean, deviation = _response(kind, strength, np.roll(noise[source], 1))
        values[target], truths[source, target] = mean + deviation * noise[target], truth(kind, strength)
        for t in range(1, ROWS):
            values[target][t] += 0.4 * values[target][t - 1]
    return values, truths


def kinds(options):
    frames = []
    for number, kind in enumerate(STRENGTHS):
        for seed in options.seeds:
            values, truths = sample(kind, np.random.default_rng([number, seed]))
            found = ci.compare(values, estimators=options.estimators, lags=1, coupling=False)
            frame = found.to_frame().assign(true_kind=kind)
            frame["truth"] = [truths.get(link, 0.0) for link in zip(frame.source, frame.target, strict=True)]
            frames.append(frame)
    links = pd.concat(frames)
    parts = {**dict(iter(links.groupby("true_kind", sort=False))), "all": links}
    prefixes = {"consensus": ""} | {name: f"{name}_" for name in found}
    for title, score in (("F1", _f1), ("Links covered", _cover), ("Mean error on links", _error)):
        rows = (
            {title: name} | {k: score(part, p) for k, part in parts.items()} for name, p in prefixes.items()
        )
        print(table(rows), end="\n\n")
    real = links[(links.truth > 0) & links.significant]
    print(table(pd.crosstab(real.true_kind, real.kind).reset_index().to_dict("records")), end="\n\n")
    print(table(pd.crosstab(real.true_kind, real.estimator).reset_index().to_dict("records")), end="\n\n")
    absent = links[links.truth == 0]
    print(
        f"Absent links: {(absent.pvalue <= 0.05).mean():.1%} at p ≤ 0.05, and {(absent.low <= 0).mean():.1%} covered."
    )


def _f1(links, prefix):
    found, real = links[f"{prefix}adjusted_pvalue"] <= 0.05, links.truth > 0
    return 2 * (found & real).sum() / (found.sum() + real.sum())


def _cover(links, prefix):
    real = links[links.truth > 0]
    return real.truth.between(real[f"{prefix}low"], real[f"{prefix}high"]).mean()


def _error(links, prefix):
    return (links[f"{prefix}value"] - links.truth)[links.truth > 0].abs().mean()


def recordings(options):
    """The scorecard's cases. One comparison of an unlinked pair tests both directions."""
    card, nulls, links = scorecard(), [], []

    def pvalues(values):
        found = ci.compare(values, estimators=options.estimators or EVERY_TEST, coupling=False).consensus
        return found.pvalue.values[[0, 1], [1, 0]]

    for name, case in (card.real_cases() | card.made_cases()).items():
        if not re.search(options.only, name):
            continue
        for seed in options.seeds:
            values = case.background(np.random.default_rng(seed))
            links.append(pvalues(card.planted(values, case.delay, np.sqrt(60 / values[..., 0].size)))[0])
            nulls += [pvalues(values)[0], pvalues(card.planted(values, case.delay, 0.7))[1]]
        count = len(options.seeds)
        false, found = np.less_equal(nulls[-2 * count :], 0.05), np.less_equal(links[-count:], 0.05)
        print(f"{name:32} false {false.mean():4.0%}  found {found.mean():4.0%}", flush=True)
    false, tail = (np.less_equal(nulls, level).mean() for level in (0.05, 0.001))
    print(f"false links {false:.1%}, at 0.001 {tail:.2%}; found {np.less_equal(links, 0.05).mean():.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["kinds", "recordings"])
    parser.add_argument("--estimators", nargs="+")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.runs)
    if "kinds" in options.parts:
        kinds(options)
    if "recordings" in options.parts and reference_data():
        recordings(options)


if __name__ == "__main__":
    main()
