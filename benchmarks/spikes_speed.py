"""The GLM beside statsmodels, and the discrete estimator beside infomeasure and JIDT, on one thread.

python -m benchmarks spikes_speed [--full]

--full adds a network of 100 neurons over a million bins, which takes minutes.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import causalinfo as ci
from benchmarks import harness
from causalinfo.simulate.markov import MARKOV_CHAINS
from causalinfo.simulate.spiking import random_spiking_network

SURROGATES = 200
PEER_SURROGATES = 10  # for infomeasure, whose time is scaled up


def nine_neurons() -> np.ndarray:
    if folder := harness.reference_data():
        return np.load(folder / "kim2011_spikes/sim_9neuron.npz")["x"]
    return random_spiking_network(9, lags=6, rng=0).sample(100_000, rng=0)


def statsmodels_fits(spikes: np.ndarray, lags: int, width: int) -> Callable[[], None]:
    """The full model of one target and a reduced one: 2 of the 90 fits that the directed links need."""
    import statsmodels.api as sm

    history = np.stack([spikes[lags - lag : -lag] for lag in range(1, lags + 1)], axis=2).astype(float)
    full = sm.add_constant(history.reshape(len(history), -1, width).sum(axis=2))

    def fits() -> None:
        for regressors in (full, full[:, : -lags // width]):
            sm.GLM(spikes[lags:, 0], regressors, family=sm.families.Binomial()).fit()

    return fits


def networks() -> None:
    spikes, windows = nine_neurons(), ci.GLM(basis="windows")
    jobs = {
        "3 windows, 81 directed links": ({"lags": 6, "estimator": windows, "coupling": False}, 6, 2),
        "3 windows, with the 36 instantaneous edges": ({"lags": 6, "estimator": windows}, 6, 2),
        "defaults: choice of lags, instantaneous edges": ({}, ci.network(spikes, test=None).lags, 1),
    }
    rows = [
        {"Nine neurons, 100,000 bins": name}
        | harness.side_by_side(
            partial(ci.network, spikes, self_links=True, n_jobs=1, **options),
            {"statsmodels": statsmodels_fits(spikes, lags, width)},
            scale={"statsmodels": 45},
            budget=0.3,
        )
        for name, (options, lags, width) in jobs.items()
    ]
    print(harness.table(rows), "\nstatsmodels is timed on 2 of its 90 fits, for the directed links alone.\n")


def symbol_peers(data: np.ndarray, lags: int, surrogates: int) -> dict[str, Callable[[], Any]]:
    x, y = (np.ascontiguousarray(column, dtype=np.int32) for column in data.T)
    peers = {}
    if harness.installed("infomeasure"):
        import infomeasure

        def with_infomeasure() -> None:
            options = {"measure": "te", "approach": "discrete", "src_hist_len": lags, "dest_hist_len": lags}
            estimator = infomeasure.estimator(x, y, **options)
            estimator.result()
            if surrogates:
                estimator.statistical_test(n_tests=PEER_SURROGATES)

        if len(data) <= (10_000 if surrogates else 100_000):
            peers["infomeasure"] = with_infomeasure
    if jidt := harness.jidt():
        import jpype

        def with_jidt() -> None:
            calculator = jidt.measures.discrete.TransferEntropyCalculatorDiscrete(
                int(data.max()) + 1, lags, lags
            )
            calculator.initialise()
            calculator.addObservations(jpype.JArray.of(x), jpype.JArray.of(y))
            calculator.computeAverageLocalOfObservations()
            if surrogates:
                calculator.computeSignificance(surrogates)

        peers["JIDT"] = with_jidt
    return peers


def symbols() -> None:
    tests = {
        "none": None,
        "default": "auto",
        "permutation": "permutation",
        "shift": ci.Surrogates("shift", n_resamples=SURROGATES),
    }
    estimator, rows = ci.Discrete(n_permutations=SURROGATES), []
    for size, lags in ((10_000, 1), (10_000, 4), (100_000, 1), (100_000, 4), (1_000_000, 1)):
        data = MARKOV_CHAINS["logistic"].sample(size, rng=0)
        theirs = {}
        for surrogates in (0, SURROGATES)[: 1 + (size < 1_000_000)]:
            scale = {"infomeasure": max(surrogates / PEER_SURROGATES, 1)}
            peers = symbol_peers(data, lags, surrogates).items()
            theirs[surrogates] = {
                name: harness.seconds(call, budget=0.2) * scale.get(name, 1) for name, call in peers
            }
        for name, test in tests.items():
            if (peers := theirs.get(SURROGATES * bool(test))) is not None:
                options = {
                    "lags": lags,
                    "test": test,
                    "estimator": ci.Discrete() if test == "auto" else estimator,
                }
                ours = partial(ci.transfer_entropy, data, 0, 1, **options)
                own = harness.side_by_side(ours, {}, budget=0.2)["ours (s)"]
                row = {"Rows": size, "Lags": lags, "Our test": name, "ours (s)": own}
                rows.append(row | {f"{peer} / ours": seconds / own for peer, seconds in peers.items()})
    print(harness.table(rows), f"\nWith a test, the peers draw {SURROGATES} permutations.")
    print(f"infomeasure is timed on {PEER_SURROGATES} of them, and on the smaller inputs only.")


def large_network(n_neurons: int = 100, bins: int = 1_000_000) -> None:
    system = random_spiking_network(n_neurons, rng=0)
    net = ci.network(system.sample(bins, rng=0), n_jobs=1)
    signs = np.nan_to_num(net.diagnostics["sign"] * net.significant)
    truth = system.signs * (1 - np.eye(n_neurons))
    print(
        f"\n{n_neurons} neurons, {bins:,} bins, order {net.lags}: {np.count_nonzero(signs * truth > 0)} of "
        f"{np.count_nonzero(truth)} links found with their sign, and {np.count_nonzero(signs[truth == 0])} others; "
        f"{np.mean(net.pvalue.values[system.signs == 0] <= 0.05):.1%} of the absent links have p ≤ 0.05",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    networks()
    symbols()
    if full:
        print("{:.1f} GB at the peak, {:.0f} s".format(*harness.peak_memory(large_network)))
