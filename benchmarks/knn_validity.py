"""The size and power of the default k-NN test. Runs are stored, so an interrupted one resumes."""

import argparse

import numpy as np

import causalinfo as ci
from benchmarks.harder_systems import HARDER_LINKS, HARDER_NULLS
from benchmarks.harness import size_table, system_rejections
from causalinfo.simulate import LINKS, NULLS, SYSTEMS, System
from causalinfo.simulate.signals import autoregress, delay


def shaped(name, description, shape):
    """A null in which z sets the shape of x and, a step later, of y, which no regression removes."""

    def equations(rng, n):
        z = autoregress(rng.standard_normal(n), 0.8)
        return shape(z, *rng.standard_normal((2, n))), shape(delay(z), *rng.standard_normal((2, n))), z

    return name, System(name, description, equations, 1, (2,))


SHAPED = dict(
    [
        shaped("rounded_driver", "z + .2e, rounded", lambda z, e, _: np.round(z + 0.2 * e)),
        shaped("rectified_driver", "max(z + .5e, 0)", lambda z, e, _: np.maximum(z + 0.5 * e, 0)),
        shaped("two_modes", "±z + .3e", lambda z, e, coin: np.sign(coin) * z + 0.3 * e),
        shaped("skewed_driver", "exp(z + .3e)", lambda z, e, _: np.exp(z + 0.3 * e)),
    ]
)
EVERY = SYSTEMS | HARDER_NULLS | HARDER_LINKS | SHAPED
HARDEST = ["reverse", "chain", "band_passed"]
DRIFTING = [
    "random_walks",
    "trends",
    "quadratic_trends",
    "wide_band",
    "narrow_band",
    "garch_noise",
    "line_noise",
]
WEAK_LINKS = [name for name in LINKS if name != "pair"]
USUAL = {"estimator": ci.KSG(k=4), "test": ci.Surrogates("shift", early_stop=True)}

# By name: the nulls, the links, the rows, and the options that differ from the defaults.
STUDIES = {
    "given": (list(NULLS), WEAK_LINKS, None, {}),
    "auto": (list(NULLS), WEAK_LINKS, None, {"lags": "auto"}),
    "long": (HARDEST, [], 5000, {}),
    "harder": ([*DRIFTING, *HARDER_NULLS, *SHAPED], list(HARDER_LINKS), None, {}),
    "usual": (HARDEST, WEAK_LINKS, None, USUAL),
}


def study(name, runs, only, fresh):
    nulls, links, rows, options = STUDIES[name]

    def pvalue(data, system, seed):
        # The test is the same for both estimators; KSG's estimate is the cheaper.
        stated = {"given": list(system.given), "lags": system.lags, "estimator": "ksg"} | options
        return ci.transfer_entropy(data, 0, 1, rng=seed, n_jobs=1, **stated).pvalue

    def on(names, runs):
        systems = [EVERY[each] for each in names if not only or each in only]
        return system_rejections(f"knn {name}", pvalue, systems, runs=runs, rows=rows, fresh=fresh)

    return size_table(on(nulls, runs), on(links, min(runs, 200)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=list(STUDIES), default=list(STUDIES))
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", nargs="+", help="names of systems")
    parser.add_argument("--fresh", action="store_true", help="discard stored runs")
    arguments = parser.parse_args()
    for name in arguments.studies:
        print(f"{name}\n\n{study(name, arguments.runs, arguments.only, arguments.fresh)}\n", flush=True)


if __name__ == "__main__":
    main()
