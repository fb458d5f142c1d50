"""Size and power of the kernel estimator's default test, and the accuracy of its estimate.

python -m benchmarks kernel_validity [--runs 300] [--rows N] [--auto] [--fresh] [--accuracy]
"""

import argparse

import numpy as np
from causalinfo.inference.queries import feature_test

import causalinfo as ci
from benchmarks.harder_systems import HARDER_LINKS, HARDER_NULLS
from benchmarks.harness import size_table, system_rejections, table
from causalinfo.core.measures import TRANSFER_ENTROPY
from causalinfo.execution.run import Run
from causalinfo.simulate import LINEAR_NULLS, LINKS, NULLS, SYSTEMS
from causalinfo.study.nodes import open_pair

# Where one volatility drives both, x's past does tell of y's spread: that is a link to this test.
ALL_NULLS = {
    name: each for name, each in (NULLS | LINEAR_NULLS | HARDER_NULLS).items() if name != "shared_garch"
}
ALL_LINKS = LINKS | HARDER_LINKS
# Half the log ratio of the residual variances without and with x.
EXACT = {
    "pair": np.log(2) / 2,
    "squared_link": np.log(1.18) / 2,
    "chain": 0,
    "squared_driver": 0,
    "reverse": 0,
}


def pvalue(data, system, lags):
    """That of `transfer_entropy(..., estimator="kernel")`, without the cost of the estimate."""
    series, roles = open_pair(data, 0, 1, list(system.given))
    setting = Setting.of(series, roles, [ci.Kernel()], Run(), lags=lags)
    query = TRANSFER_ENTROPY.query(roles, setting.lagging)
    return feature_test(setting.design, setting.run).outcomes([query])[0].pvalue


def sizes(*, runs, rows, auto, fresh, names):
    def study(systems):
        return system_rejections(
            "kernel auto" if auto else "kernel",
            lambda data, system, _: pvalue(data, system, "auto" if auto else system.lags),
            [each for each in systems.values() if not names or each.name in names],
            runs=runs,
            rows=rows,
            fresh=fresh,
        )

    return size_table(study(ALL_NULLS), study(ALL_LINKS))


def accuracy(rows, runs=20):
    def error(system, kernel):
        options = {
            "given": list(system.given),
            "lags": system.lags,
            "estimator": ci.Kernel(kernel),
            "test": None,
        }
        values = [ci.transfer_entropy(system.sample(rows, rng=s), 0, 1, **options).value for s in range(runs)]
        return float(np.sqrt(np.mean(np.square(np.subtract(values, EXACT[system.name])))))

    return table(
        {"System": name, "Exact": float(exact)}
        | {f"RMSE, {kernel}": error(SYSTEMS[name], kernel) for kernel in ("gaussian", "polynomial")}
        for name, exact in EXACT.items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="systems; all by default")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--auto", action="store_true", help="choose the lags from the data")
    parser.add_argument("--fresh", action="store_true", help="discard stored runs")
    parser.add_argument("--accuracy", action="store_true", help="the estimate's error instead")
    options = vars(parser.parse_args())
    print(accuracy(options["rows"] or 2000) if options.pop("accuracy") else sizes(**options))


if __name__ == "__main__":
    main()
