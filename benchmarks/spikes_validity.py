"""Size, power and accuracy of the GLM and the discrete estimator.

python -m benchmarks spikes_validity [glm] [discrete] [accuracy] [recordings] [--runs N] [--fresh]
"""

import argparse
import json
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import causalinfo as ci
from benchmarks import harness
from causalinfo.simulate.markov import MARKOV_CHAINS, MarkovChain
from causalinfo.simulate.signals import autoregress
from causalinfo.simulate.spiking import SpikingNetwork, random_spiking_network


class Case(NamedTuple):
    """Channel 0 is the source, channel 1 the target, and any others are given."""

    draw: Callable[[Generator], Any]
    lags: int | str = "auto"


def bursting(rng: Generator, rows: int = 20_000) -> np.ndarray:
    """Neurons that switch between 3 Hz and bursts at 200 Hz, which last about 30 ms."""
    durations = rng.geometric([1 / 400, 1 / 30] * (rows // 100), (2, rows // 50))
    rates = [np.repeat([0.003, 0.2] * (rows // 100), each)[:rows] for each in durations]
    return rng.random((rows, 2)) < np.transpose(rates)


def volleys(rng: Generator) -> ci.TimeSeries:
    """Neurons that fire 50 bursts of 2 to 7 spikes, 3 to 6 ms apart, and nothing else."""

    def train() -> np.ndarray:
        starts = rng.uniform(0, 15_000, 50)
        return np.concatenate([start + np.cumsum(rng.integers(3, 7, rng.integers(2, 8))) for start in starts])

    return ci.bin_spikes([train(), train()], 1, stop=15_000)


def pacemakers(rng: Generator, rows: int = 20_000) -> np.ndarray:
    """Neurons that fire every 25 ms, give or take 2."""
    times = np.cumsum(rng.normal(25, 2, (2, rows // 20)), axis=1) + rng.uniform(0, 25, (2, 1))
    return ci.bin_spikes(times, 1, stop=rows).values


def locked(profile: Callable[[np.ndarray], np.ndarray], trials: int = 40, length: int = 500) -> Callable:
    rate = profile(np.arange(length))[:, None]
    return lambda rng: rng.random((trials, length, 2)) < rate


def gains(rng: Generator, *, shared: bool) -> np.ndarray:
    return rng.random((30, 700, 2)) < 0.03 * rng.gamma(4, 1 / 4, (30, 1, 1 if shared else 2))


def slow(rng: Generator, rows: int, root: float) -> np.ndarray:
    """(row, 2): independent AR(1) series of unit variance."""
    return autoregress(rng.normal(size=(2, rows + 5000)), root)[:, 5000:].T * np.sqrt(1 - root**2)


def reverse_link(rng: Generator) -> np.ndarray:
    kernel = np.zeros((6, 2, 2))
    kernel[:, 1, 0], kernel[:2, 0, 0], kernel[:2, 1, 1] = [1, 3, 3, 2, 1, 0.5], -5, -5
    return SpikingNetwork(kernel).sample(20_000, rng=rng)


def weak_link(weight: float) -> Callable:
    kernel = np.zeros((6, 2, 2))
    kernel[:, 0, 1] = weight
    return lambda rng: SpikingNetwork(kernel, 0.03).sample(20_000, rng=rng)


def counts(values: np.ndarray) -> ci.TimeSeries:
    return ci.TimeSeries(values, kinds="count")


def driven_counts(rng: Generator) -> np.ndarray:
    x = rng.negative_binomial(1, 1 / 3, 1000)
    return np.column_stack([x, rng.negative_binomial(1, 1 / (1 + 2 * np.exp(0.05 * np.roll(x, 1))))])


def periodic_stimulus(rng: Generator) -> np.ndarray:
    stimulus = np.sin(np.arange(5000) / 7)
    return np.column_stack([stimulus, rng.random(5000) < 0.05 + 0.02 * np.roll(stimulus, 3)])


def echo(rng: Generator, spikes: np.ndarray, delay: int) -> np.ndarray:
    return rng.random(len(spikes)) < 0.01 + 0.5 * np.roll(spikes, delay)


def sharp_chain(rng: Generator) -> np.ndarray:
    relay = echo(rng, source := rng.random(20_000) < 0.05, 3)
    return np.column_stack([source, echo(rng, relay, 9), relay])


def sharp_driver(rng: Generator) -> np.ndarray:
    driver = rng.random(20_000) < 0.05
    return np.column_stack([echo(rng, driver, 12), echo(rng, driver, 15), driver])


def joint_driver(combine: Callable, rate: float, gain: float, rows: int, channels: int) -> Callable:
    """The last two given channels drive both ends together, and any others do nothing."""

    def draw(rng: Generator) -> np.ndarray:
        given = rng.random((channels - 2, rows)) < rate
        odds = 0.02 + gain * combine(given[-1], given[-2])
        return np.column_stack([*(rng.random(rows) < np.roll(odds, delay) for delay in (1, 2)), *given])

    return draw


def tuned(curve: Callable[[np.ndarray], np.ndarray]) -> Callable:
    """Two cells whose rates follow the same position, which is given."""

    def draw(rng: Generator) -> np.ndarray:
        position = slow(rng, 4000, 0.9)[:, 0]
        return np.column_stack([*rng.poisson(curve(np.roll(position, 1)), (2, 4000)), position])

    return draw


def weekly(rng: Generator) -> np.ndarray:
    return rng.poisson(np.tile(rng.uniform(0.5, 6, (7, 2)), (70, 1)))


def shared_rate(rate: np.ndarray) -> Callable:
    return lambda rng: rng.random((*rate.shape, 2)) < rate[..., None]


@cache
def cat(condition: str) -> np.ndarray:
    return np.load(harness.reference_data() / f"kim2011_spikes/cat_m1_{condition}.npz")["x"]


def mismatched(condition: str) -> Callable:
    def draw(rng: Generator) -> np.ndarray:
        spikes = cat(condition)
        source, target = rng.choice(spikes.shape[2], 2, replace=False)
        order = rng.permutation(len(spikes))
        return np.stack([spikes[order, :, source], spikes[np.roll(order, 1), :, target]], axis=-1)

    return draw


def bump(time: np.ndarray) -> np.ndarray:
    return 0.01 + 0.08 * np.exp(-(((time - 200) / 50) ** 2))


def onset(time: np.ndarray) -> np.ndarray:
    return 0.01 + 0.4 * (time >= 128) * np.exp(-np.abs(time - 128) / 8)


GLM_NULLS = {
    "bursting": Case(bursting),
    "bursting, 3 lags": Case(bursting, 3),
    "50 volleys": Case(volleys),
    "50 volleys, 12 lags": Case(volleys, 12),
    "pacemakers, 5 lags": Case(pacemakers, 5),
    "shared bump": Case(locked(bump)),
    "shared sharp onset, 10 lags": Case(locked(onset), 10),
    "shared 40 Hz rhythm, 10 lags": Case(locked(lambda t: 0.03 + 0.025 * np.sin(t / 4)), 10),
    "shared bump, 5 trials, 20 lags": Case(locked(bump, 5), 20),
    "own gain in each trial, 20 lags": Case(lambda rng: gains(rng, shared=False), 20),
    "shared gain in each trial, 20 lags": Case(lambda rng: gains(rng, shared=True), 20),
    "slow rates, 20 lags": Case(
        lambda rng: rng.random((20_000, 2)) < expit(slow(rng, 20_000, 0.998) - 3.5), 20
    ),
    "rising counts, 2 lags": Case(lambda rng: counts(rng.poisson(np.linspace([1, 2], [6, 5], 1000))), 2),
    "overdispersed": Case(lambda rng: counts(rng.negative_binomial(0.5, 0.1, (1000, 2)))),
    "overdispersed, slow, 1 lag": Case(lambda rng: counts(rng.poisson(2 * np.exp(slow(rng, 1000, 0.9)))), 1),
    "log-normal rates, 3 lags": Case(lambda rng: counts(rng.poisson(rng.lognormal(0.5, 1.3, (500, 2)))), 3),
    "zero-inflated, 3 lags": Case(lambda rng: counts(rng.poisson(8 * (rng.random((500, 2)) < 0.3))), 3),
    "80 spikes each, 8 lags": Case(lambda rng: rng.random((5000, 2)) < 0.016, 8),
    "12 neurons of 100 spikes, 8 lags": Case(lambda rng: rng.random((2500, 12)) < 0.04, 8),
    "reverse of a link": Case(reverse_link),
    "smooth stimulus, 12 lags": Case(
        lambda rng: np.column_stack([slow(rng, 10_000, 0.98)[:, 0], bursting(rng, 10_000)[:, 0]]), 12
    ),
    "chain with sharp delays": Case(sharp_chain),
    "common driver with sharp delays": Case(sharp_driver),
    "place cells, given the position": Case(tuned(lambda z: 0.01 + 0.4 * np.exp(-2 * z**2))),
    "squared tuning, given the signal": Case(tuned(lambda z: 0.01 + 0.2 * z**2)),
    "XOR of two given trains": Case(joint_driver(np.logical_xor, 0.08, 0.3, 20_000, 4)),
    "coincidences of two given trains, 12 neurons": Case(joint_driver(np.logical_and, 0.1, 0.6, 20_000, 12)),
    "XOR of two given bits, 24 dense channels": Case(joint_driver(np.logical_xor, 0.5, 0.6, 3000, 24)),
    "own weekly patterns": Case(weekly),
}
CAT_NULLS = {f"cat, {each}, mismatched trials": Case(mismatched(each)) for each in ("movement", "rest")}
GLM_LINKS = {
    "excitation by 0.4": Case(weak_link(0.4)),
    "inhibition by 0.6": Case(weak_link(-0.6)),
    "periodic stimulus": Case(periodic_stimulus),
    "overdispersed link": Case(driven_counts),
}

_SECOND_ORDER = MarkovChain(lambda past: 0.05 + 0.9 * past[1], 2, order=2)
_STICKY = MarkovChain(lambda past: 0.05 + 0.9 * past[0], 2)
_ECHO = MarkovChain(lambda past: [0.05 + 0.9 * past[0, 1], 0.1 + 0.8 * past[0, 1]], 2)
DISCRETE_NULLS = {
    "bits": Case(lambda rng: rng.integers(2, size=(500, 2))),
    "bits, 4 lags": Case(lambda rng: rng.integers(2, size=(500, 2)), 4),
    "bits, 10 lags": Case(lambda rng: rng.integers(2, size=(2000, 2)), 10),
    "8 symbols, 1 lag": Case(lambda rng: rng.integers(8, size=(500, 2)), 1),
    "4 symbols, 3 channels, 2 lags": Case(lambda rng: rng.integers(4, size=(2000, 3)), 2),
    "rare symbols, 1 lag": Case(lambda rng: rng.geometric(0.6, (1000, 2)), 1),
    "rare spikes, 2 lags": Case(lambda rng: rng.random((5000, 2)) < 0.016, 2),
    "sticky chains, 3 lags": Case(lambda rng: _STICKY.sample(1000, rng=rng), 3),
    "second-order chains, 1 lag": Case(lambda rng: _SECOND_ORDER.sample(2000, rng=rng), 1),
    "reverse of a link": Case(lambda rng: _ECHO.sample(1000, rng=rng)),
    "thresholded AR(1), 1 lag": Case(lambda rng: slow(rng, 1000, 0.95) > 0, 1),
    "rounded noisy AR(1), 2 lags": Case(
        lambda rng: np.round(slow(rng, 2000, 0.95) + 0.5 * rng.normal(size=(2000, 2))).clip(-1, 1), 2
    ),
    "bursting, 3 lags": Case(lambda rng: bursting(rng, 10_000), 3),
    "shared sharp onset, 2 lags": Case(locked(onset, 30, 300), 2),
    "shared wave, 1 lag": Case(locked(lambda t: 0.5 + 0.3 * np.sin(t / 4), 20, 50), 1),
    "shared rising rate": Case(shared_rate(np.linspace(0.02, 0.3, 4000))),
    "shared step in rate": Case(shared_rate(np.repeat([0.05, 0.3], [1700, 2300]))),
    "shared rise over 30 trials": Case(shared_rate(np.linspace([0.02] * 200, 0.2, 30))),
    "shared peak, 5 trials": Case(locked(lambda t: 0.04 + 0.5 * np.exp(-(((t - 60) / 4) ** 2)), 5, 200)),
}
DISCRETE_LINKS = {
    "logistic": Case(lambda rng: MARKOV_CHAINS["logistic"].sample(200, rng=rng)),
    "logistic, 3 lags": Case(lambda rng: MARKOV_CHAINS["logistic"].sample(500, rng=rng), 3),
    "delayed": Case(lambda rng: MARKOV_CHAINS["delayed"].sample(500, rng=rng)),
    "parity, 5 lags": Case(lambda rng: MARKOV_CHAINS["parity"].sample(500, rng=rng), 5),
}


def rejections(estimator: str, cases: dict[str, Case], runs: int, fresh: bool) -> list[harness.Rejections]:
    def on(name: str, case: Case) -> harness.Rejections:
        def pvalue(seed: int) -> float:
            data = case.draw(np.random.default_rng(seed))
            options = {"given": "rest", "lags": case.lags, "estimator": estimator, "rng": seed, "n_jobs": 1}
            return ci.transfer_entropy(data, 0, 1, **options).pvalue

        return harness.rejections(f"spikes {estimator}", name, pvalue, runs=runs, fresh=fresh)

    return [on(name, case) for name, case in cases.items()]


def sizes(estimator: str, nulls: dict[str, Case], links: dict[str, Case], runs: int, fresh: bool) -> None:
    found = rejections(estimator, nulls, runs, fresh), rejections(estimator, links, min(runs, 200), fresh)
    print(f"\nThe default test of {estimator!r}\n\n{harness.size_table(*found)}")


def accuracy(runs: int) -> None:
    rows = []
    for name, chain in MARKOV_CHAINS.items():
        truth = chain.transfer_entropy(0, 1)
        for estimator in ("discrete", "glm"):
            row = {"Chain": name, "Exact": truth, "Estimator": estimator}
            for size, repeats in ((2000, runs), (200_000, 10)):
                options = {"lags": chain.order, "estimator": estimator, "test": None}
                found = [
                    ci.transfer_entropy(chain.sample(size, rng=s), 0, 1, **options) for s in range(repeats)
                ]
                row[f"RMSE, {size:,} rows"] = np.sqrt(np.mean([(each.value - truth) ** 2 for each in found]))
                if repeats == runs:
                    low, high = np.transpose([each.confidence_interval() for each in found])
                    row["95% interval covers"] = f"{np.mean((low <= truth) & (truth <= high)):.0%}"
            rows.append(row)
    print(f"\nBinary Markov chains, {runs} runs\n\n{harness.table(rows)}")


def recordings() -> None:
    folder = harness.reference_data()
    simulated = np.load(folder / "kim2011_spikes/sim_9neuron.npz")
    expected = json.loads((folder / "kim2011_spikes/expected.json").read_text())
    for n_windows in (2, 3):
        net = ci.network(
            simulated["x"], lags=2 * n_windows, estimator=ci.GLM(basis="windows"), self_links=True
        )
        errors = np.abs(net.diagnostics["deviance"].values - expected["recomputed"]["deviance"])
        worst = errors[:, np.equal(expected["windows_q_by_target"], n_windows)].max()
        print(f"Nine neurons, targets with {n_windows} windows: the deviances are within {worst:.1g}")
    net = ci.network(simulated["x"], self_links=True)
    wrong = np.count_nonzero((net.diagnostics["sign"] * net.significant).values != simulated["truth"])
    print(f"Nine neurons, default settings: {wrong} of the 81 signs differ from the truth")
    spikes, pvalues = cat("movement"), []
    for seed in range(5):  # each neuron from a trial of its own
        order = np.random.default_rng(seed).permutation(len(spikes))
        apart = np.stack(
            [spikes[np.roll(order, neuron), :, neuron] for neuron in range(spikes.shape[2])], axis=-1
        )
        pvalues += [p for p in ci.network(apart, coupling=False).pvalue.values.flat if not np.isnan(p)]
    print(
        f"Cat, 15 neurons from mismatched trials: {np.mean(np.less_equal(pvalues, 0.05)):.1%} of {len(pvalues)} links"
    )
    for number in (1, 2):
        recording = np.load(folder / f"grasshopper/recording{number}.npz")
        data = {
            "stimulus": np.log(recording["stimulus"] + 1e-6).reshape(-1, 10).mean(axis=1),
            "spikes": ci.bin_spikes([recording["spike_times_us"]], 500, stop=10**7).values[:, 0],
        }
        link = ci.transfer_entropy(data, "stimulus", "spikes")
        scan = ci.delay_scan(data, "stimulus", "spikes", delays=range(1, 41))
        print(f"Grasshopper {number}: {link.sentence()}; the delay is {scan.delay / 2} ms")


def recovery(runs: int) -> None:
    found = []
    for seed in range(runs):
        system = random_spiking_network(10, rng=seed)
        net = ci.network(system.sample(100_000, rng=seed), coupling=False, n_jobs=1)
        signs, truth = (
            np.nan_to_num(net.diagnostics["sign"] * net.significant),
            system.signs * (1 - np.eye(10)),
        )
        found.append(
            [np.count_nonzero(signs * truth > 0) / 30, np.mean(signs[signs != 0] != truth[signs != 0])]
        )
    print(
        "\nTen neurons: {:.1%} of the links found with their sign, {:.1%} false discoveries".format(
            *np.mean(found, 0)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["glm", "discrete", "accuracy", "recordings"])
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--fresh", action="store_true", help="discard stored runs")
    options = parser.parse_args()
    if "glm" in options.parts:
        nulls = GLM_NULLS | (CAT_NULLS if harness.reference_data() else {})
        sizes("glm", nulls, GLM_LINKS, options.runs, options.fresh)
    if "discrete" in options.parts:
        sizes("discrete", DISCRETE_NULLS, DISCRETE_LINKS, options.runs, options.fresh)
    if "accuracy" in options.parts:
        accuracy(options.runs)
        recovery(10)
    if "recordings" in options.parts and harness.reference_data():
        recordings()
