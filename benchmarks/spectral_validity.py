"""Spectral Granger causality: exactness, agreement with peers, size, coverage and time reversal."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import permutations

import numpy as np
from scipy import signal

import causalinfo as ci
from benchmarks.harness import installed, reference_data, rejections, size_table, system_rejections, table
from benchmarks.spectral_speed import SFREQ, by_mne, by_spectral_connectivity
from causalinfo.estimators.linear.spectra import var_causality
from causalinfo.numerics.statespace import geweke_indices
from causalinfo.simulate import LINEAR_NULLS, LINKS, NULLS, PAIR, VARProcess
from causalinfo.simulate.signals import autoregress, garch

# An oscillator at a fifth of the sampling rate drives channel 1, which drives channel 2.
CHAIN = VARProcess(
    [[[0.5, 0.4, 0], [0, 0.3, 0.6], [0, 0, 0.4]], [[-0.7, 0, 0], [0, -0.2, 0], [0, 0, 0]]],
    [[1, 0.2, 0], [0.2, 1, 0.1], [0, 0.1, 1]],
)
METHODS = ("var", "multitaper")
spectra = partial(ci.spectral_granger, n_jobs=1)


def exactness(_: argparse.Namespace) -> str:
    """From known coefficients, against regressions on 150 lags of the exact autocovariances."""
    frequencies, rows = np.linspace(0, 0.5, 2049), []
    for source, target, given in ([0], [1], []), ([0], [1], [2, 3, 4]), ([0, 1], [2, 3], [4]):
        indices, integrals = [], []
        for seed in range(10):
            process, n_channels = _dense_process(seed, 5), len(source + target + given)
            model = process.coefficients.mT, process.covariance
            expected = [
                2 * process.transfer_entropy(source, target, given=given, lags=150),
                2 * process.transfer_entropy(target, source, given=given, lags=150),
                2 * process.instantaneous_exchange(source, target, given=given, lags=150),
            ]
            indices.append(
                np.subtract(geweke_indices(*model, source, target, given), [*expected, sum(expected)])
            )
            process = _dense_process(seed, n_channels)
            model = process.coefficients.mT, process.covariance
            directed, total = var_causality(*model, (len(source), len(target)), frequencies, total=True)
            means = 2 * np.trapezoid([directed[0, 1], directed[1, 0], total[0, 1]], frequencies)
            integrals.append(means - np.array(geweke_indices(*model, source, target, given))[[0, 1, 3]])
        errors = {
            "Index, worst error": np.abs(indices).max(),
            "Integral, worst error": np.abs(integrals).max(),
        }
        rows.append(
            {"Source, target, given": f"{len(source)}, {len(target)}, {len(given)} channels"} | errors
        )
    return table(rows)


def _dense_process(seed: int, n_channels: int) -> VARProcess:
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(n_channels, 3 * n_channels))
    return VARProcess(
        rng.normal(size=(3, n_channels, n_channels)) * 0.25 / np.sqrt(n_channels), root @ root.T
    )


def agreement(_: argparse.Namespace) -> str:
    """All six pairwise spectra of the chain, from 400 trials of 512 samples, on the whole band."""
    data, links = CHAIN.sample(512, trials=400, rng=0), list(permutations(range(3), 2))
    cells, options = tuple(np.transpose(links)), {"conditional": False, "test": None, "evoked": "keep"}
    fitted = spectra(data, lags=20, n_freqs=257, **options).value.values[cells]
    tapered = spectra(data, method="multitaper", **options).value.values[cells]
    pairs = {"our VAR and our multitaper": (fitted, tapered)}
    if installed("mne_connectivity"):
        hertz, theirs = by_mne(data, links, 20)
        pairs["our VAR and mne-connectivity"] = fitted[:, np.rint(hertz / SFREQ * 512).astype(int)], theirs
    if installed("spectral_connectivity"):
        theirs = np.nan_to_num(by_spectral_connectivity(data)[cells])  # it gives NaN for values below 0
        pairs["our multitaper and spectral_connectivity"] = tapered, theirs
        pairs["our VAR and spectral_connectivity"] = fitted, theirs
    return table(
        {
            "Spectra": name,
            "Mean difference": np.abs(ours - theirs).mean(),
            "Largest difference": np.abs(ours - theirs).max(),
            "Peak value": ours.max(),
            "Correlation": f"{np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]:.5f}",
        }
        for name, (ours, theirs) in pairs.items()
    )


def size(options: argparse.Namespace) -> str:
    """How often any frequency of the link from channel 0 to channel 1 is significant."""

    def smallest(data: np.ndarray, system: ci.simulate.System, _: int) -> float:
        return spectra(data, channels=[0, 1], given=system.given or None, lags=system.lags).pvalue[0, 1].min()

    systems = [*LINEAR_NULLS.values(), *(NULLS[name] for name in ("reverse", "chain", "tight_driver"))]
    study = partial(system_rejections, "spectral", smallest, runs=options.runs, fresh=options.fresh)
    cases: dict[str, Callable[[int], float]] = {"all 20 links of 5 unlinked channels": _unlinked_network}
    troubles = "white noise", "GARCH noise", "a coloured source", "trends", "a shared hum"
    cases |= {f"a real link's stop band, with {each}": partial(_stop_band, each) for each in troubles}
    if folder := reference_data():
        eeg = np.load(folder / "eeglab_epochs" / "eeg.npz")["x"]
        cases["EEG, mismatched trials, before the stimulus"] = partial(_mismatched, eeg[:, :128])
        cases["EEG, mismatched trials, after it"] = partial(_mismatched, eeg[:, 128:256])
    more = [rejections("spectral", *case, runs=options.runs, fresh=options.fresh) for case in cases.items()]
    return size_table(study(systems) + more, study([LINKS["linear_link"]]))


def _unlinked_network(seed: int) -> float:
    data = autoregress(np.random.default_rng(seed).normal(size=(5, 1000)), 0.9, -0.6).T
    return spectra(data, lags=5).adjusted_pvalue.min()


def _stop_band(trouble: str, seed: int) -> float:
    """A real link through a high-pass filter, tested at the frequencies that the filter stops."""
    x, e = np.random.default_rng(seed).normal(size=(2, 2000))
    if trouble == "GARCH noise":
        volatility = garch(x, 0.15, 0.8) / x
        x, e = x * volatility, e * volatility
    if trouble == "a coloured source":
        x = autoregress(x, 0.9, -0.6)
    taps = signal.firwin(11, 0.8, window="blackman", pass_zero=False)
    data, time = np.c_[x, signal.lfilter(np.r_[0, taps], 1, x) + e], np.arange(2000)[:, None]
    data += {"trends": time * [0.005, 0.0075], "a shared hum": 2 * np.sin(0.5 * time + [0, 1])}.get(
        trouble, 0
    )
    return spectra(data, lags=11, fmax=0.15).pvalue[0, 1].min()


def _mismatched(eeg: np.ndarray, seed: int) -> float:
    rng = np.random.default_rng(seed)
    source, target = rng.choice(eeg.shape[-1], 2, replace=False)
    data = np.stack([eeg[..., source], np.roll(eeg[..., target], rng.integers(2, len(eeg) - 2), axis=0)], -1)
    return spectra(data, lags=10).pvalue[0, 1].min()


def coverage(options: argparse.Namespace) -> str:
    """How often the 95% band holds the true value of the link from channel 0 to 1, over runs and frequencies."""
    weak = VARProcess([[0.5, 0.25], [0, 0.5]])
    cases = {
        "pair, 2,000 rows": (PAIR, 2000, None, 1),
        "weak link, 500 rows, 4 lags": (weak, 500, None, 4),
        "chain, 40 trials of 128": (CHAIN, 128, 40, 4),
        "chain, 12 trials of 128": (CHAIN, 128, 12, 2),
    }
    return table(
        {"System": name} | {method: f"{_covered(*case, method, options.runs // 3):.1%}" for method in METHODS}
        for name, case in cases.items()
    )


def _covered(process: VARProcess, rows: int, trials: int | None, lags: int, method: str, runs: int) -> float:
    hits, sizes = [], [1] * len(process.covariance)
    for seed in range(runs):
        data = process.sample(rows, trials=trials, rng=seed)
        found = spectra(data, method=method, lags=lags, test=None, confidence_level=0.95)
        truth = var_causality(process.coefficients.mT, process.covariance, sizes, found.frequencies).directed[
            0, 1
        ]
        hits.append((found.low.values[0, 1] <= truth) & (truth <= found.high.values[0, 1]))
    return float(np.mean(hits))


def reversal(options: argparse.Namespace) -> str:
    """How often channel 0 seems to drive channel 1, before and after time reversal, and mixing is noted."""
    cases = {
        "one source in two sensors": partial(_sensors, linked=False),
        "two linked sources, mixed": partial(_sensors, linked=True),
        "a link with no mixing": lambda seed: LINKS["linear_link"].sample(2000, rng=seed),
        "no link and no mixing": lambda seed: NULLS["persistent"].sample(2000, rng=seed),
    }
    rows = []
    for name, draw in cases.items():
        shares = np.mean([_verdicts(draw(seed)) for seed in range(options.runs // 2)], axis=0)
        columns = "Network", "Network, reversed", "Spectrum", "Spectrum, reversed", "Mixing noted"
        rows.append(
            {"System": name} | {column: f"{x:.0%}" for column, x in zip(columns, shares, strict=True)}
        )
    return table(rows)


def _sensors(seed: int, *, linked: bool) -> np.ndarray:
    noise = np.random.default_rng(seed).normal(size=(3, 2000))
    if linked:
        return LINKS["linear_link"].sample(2000, rng=seed + 10**6) @ [[1, 0.5], [0.5, 1]] + 0.3 * noise[1:].T
    return (autoregress(noise[0], 0.9) + noise[1:] * [[0.5], [2]]).T


def _verdicts(data: np.ndarray) -> list[bool]:
    network = ci.network(data, lags=3, time_reversed=True, coupling=False, n_jobs=1)
    spectrum = spectra(data, lags=3, time_reversed=True)
    pvalues = network.pvalue, network.time_reversed.pvalue, spectrum.pvalue, spectrum.time_reversed_pvalue
    return [*(each.values[0, 1].min() <= 0.05 for each in pvalues), "mixing" in "".join(spectrum.notes)]


def main() -> None:
    parts = {part.__name__: part for part in (exactness, agreement, size, coverage, reversal)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--fresh", action="store_true", help="discard stored runs")
    options = parser.parse_args()
    for name in options.parts:
        print(f"{parts[name].__doc__}\n\n{parts[name](options)}\n", flush=True)


if __name__ == "__main__":
    main()
