"""False and missed links of the default test, for any estimator.

python -m benchmarks default_test [simulated] [recordings] [--estimator NAME] [--runs N] [--only PATTERN]
"""

import argparse
import importlib.util
import re
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from scipy import special, stats

import causalinfo as ci
from causalinfo.core.measures import TRANSFER_ENTROPY
from causalinfo.estimators import estimator_named
from causalinfo.execution.run import Run, reproducible
from causalinfo.simulate import LINEAR_NULLS, LINKS, NULLS
from causalinfo.study.nodes import open_pair
from causalinfo.study.study import Request, Study

from . import linear_systems
from .harder_systems import HARDER_LINKS, HARDER_NULLS, SHAPED_NULLS
from .harness import Rejections, reference_data, size_table, table

LINEAR_IN_THE_MEAN = "variance_driver", "tight_driver", "reverse", "band_passed", "rounded"
# Where the two channels share a volatility, or their outliers, one's past does tell of the other's spread.
LINKED_IN_SPREAD = "shared_garch", "three outliers in both channels"
EVERY_SYSTEM = (
    NULLS
    | LINEAR_NULLS
    | HARDER_NULLS
    | SHAPED_NULLS
    | {each.name: each for each in linear_systems.NULLS}
    | LINKS
    | HARDER_LINKS
)


@reproducible
def default_pvalue(data, source, target, estimator, *, given=(), lags="auto", seed=0):
    """That of `transfer_entropy`, without the cost of the estimate. NaN stands for a refusal."""
    try:
        (series, roles), chosen = open_pair(data, source, target, list(given)), estimator_named(estimator)
        study = Study.of(series, roles, [chosen], Run(seed), Request(lags, "remove", "auto"))
        queries = [TRANSFER_ENTROPY.query(roles, study.lagging)]
        return study.prepare(chosen, queries).tests()["auto"](queries)[0].pvalue
    except ci.DataError:
        return np.nan


def _on_system(options, name):
    system, seeds = EVERY_SYSTEM[name], (zlib.crc32(f"{name} {run}".encode()) for run in range(options.runs))
    test = partial(default_pvalue, given=system.given, lags="auto" if options.auto else system.lags)
    return Rejections(
        name, np.array([test(system.sample(rng=s), 0, 1, options.estimator, seed=s) for s in seeds])
    )


def simulated(options, spread):
    links = [*LINKS, *HARDER_LINKS]
    nulls = [name for name in EVERY_SYSTEM if name not in (*links, *LINKED_IN_SPREAD)]
    if options.estimator == "gaussian":
        nulls, links = [*LINEAR_NULLS, *LINEAR_IN_THE_MEAN, *(each.name for each in linear_systems.NULLS)], []
    chosen = ([name for name in names if re.search(options.only, name)] for names in (nulls, links))
    return size_table(*(list(spread(partial(_on_system, options), names)) for names in chosen))


@cache
def scorecard():
    """The module that comes with the reference data: pairs of channels that cannot be linked, and planted links."""
    spec = importlib.util.spec_from_file_location(
        "scorecard", reference_data().parent / "tools" / "scorecard.py"
    )
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def _drawn(background, delay, gain, estimator, rng):
    """Counts, or three symbols, whose odds follow the background. A planted link acts through the source's draws."""
    latent = np.moveaxis(stats.zscore(background.reshape(-1, 2)).reshape(background.shape).clip(-3, 3), -1, 0)

    def draw(drive):
        if estimator == "glm":
            return rng.poisson(2 * np.exp(drive / 2))
        return (rng.random(drive.shape)[..., None] < special.expit(drive[..., None] + [-0.8, 0.8])).sum(
            axis=-1
        )

    x = draw(latent[0])
    y = draw(latent[1][..., delay:] + gain * stats.zscore(x, axis=None)[..., :-delay])
    return ci.TimeSeries(np.stack([x[..., delay:], y], -1), kinds="count" if estimator == "glm" else "symbol")


def _on_case(options, name):
    """(run, 3): the p-values of no link, of the reverse of a strong link, and of a weak link."""
    case, estimator, found = (
        (scorecard().real_cases() | scorecard().made_cases())[name],
        options.estimator,
        [],
    )
    for seed in range(options.first_seed, options.first_seed + options.runs):
        values = case.background(rng := np.random.default_rng(seed))
        weak = np.sqrt((20 if estimator == "gaussian" else 60) / values[..., 0].size)
        if estimator in (
            "glm",
            "discrete",
        ):  # a row of these holds a third of the information that a number does
            data = [_drawn(values, case.delay, gain, estimator, rng) for gain in (0, 0.7, weak * 3**0.5)]
        else:
            data = [values, *(scorecard().planted(values, case.delay, gain) for gain in (0.7, weak))]
        found.append(
            [default_pvalue(each, s, 1 - s, estimator) for each, s in zip(data, (0, 1, 0), strict=True)]
        )
    return np.where(np.isnan(found), [0, 0, 1], found)


def recordings(options, spread):
    if not reference_data():
        return ""
    names = [
        name for name in scorecard().real_cases() | scorecard().made_cases() if re.search(options.only, name)
    ]
    pvalues = np.array(list(spread(partial(_on_case, options), names)))
    rows = [
        {"Background": name}
        | {
            column: f"{rate:.0%}"
            for column, rate in zip(("Unlinked", "Backwards", "Found"), (p <= 0.05).mean(axis=0), strict=True)
        }
        | {"False at 0.001": np.count_nonzero(p[:, :2] <= 0.001)}
        for name, p in zip(names, pvalues, strict=True)
    ]
    return f"{table(rows)}\n\n{scorecard().summary(pvalues)}"


STUDIES = {study.__name__: study for study in (simulated, recordings)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default both")
    parser.add_argument("--estimator", default="gaussian")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0, help="of the recordings")
    parser.add_argument("--auto", action="store_true", help="automatic lags on the simulated systems too")
    parser.add_argument("--only", default="", help="a pattern that the names must match")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for name in options.studies or STUDIES:
            print(f"## {name}\n\n{STUDIES[name](options, pool.map)}\n", flush=True)


if __name__ == "__main__":
    main()
