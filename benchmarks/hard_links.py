"""Links that a cautious test loses, and what null p-values do when they are pooled. All with default settings.

python -m benchmarks hard_links [awkward_nulls] [stimuli] [recordings] [odd_channels] [pooling] [--runs 100]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from scipy import signal, stats

import causalinfo as ci
from causalinfo.simulate.signals import autoregress, delay

from .harness import reference_data, table


def _gaussian(data, source=0, target=1, **options):
    return ci.transfer_entropy(data, source, target, estimator="gaussian", n_jobs=1, **options).pvalue


def _shares(options, run):
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(run, range(options.runs))))


@cache
def _recordings(family):
    with np.load(reference_data() / "real_series" / "series.npz") as pool:
        return [pool[key].astype(float) for key in pool if key.startswith(f"{family}/")]


def _stimulus_run(estimator, seed):
    rng, time = np.random.default_rng(seed), np.arange(400)
    blocks, pulses = (
        (time // 20 % 2).astype(float),
        np.isin(time, rng.choice(390, 2, replace=False)).astype(float),
    )
    response = signal.lfilter(stats.gamma.pdf(np.arange(20), 6), 1, blocks)
    noise = autoregress(rng.standard_normal((2, 400)), 0.5)
    cases = [
        (blocks, 2 * response + noise[0]),
        (blocks, noise[0]),
        (pulses, autoregress(8 * delay(pulses), 0.5) + noise[0]),
        (pulses, noise[0]),
        (2 * response + noise[1], 2 * response + noise[0]),
    ]
    return [
        ci.transfer_entropy(np.column_stack(each), 0, 1, estimator=estimator, n_jobs=1).pvalue
        for each in cases
    ]


def stimuli(options):
    names = [
        "a block stimulus and its slow response",
        "the stimulus and no response (no link)",
        "two pulses with a large response",
        "the pulses and no response (no link)",
        "two responses to unrecorded blocks (no link)",
    ]
    found = {
        name: (_shares(options, partial(_stimulus_run, name)) <= 0.05).mean(axis=0)
        for name in ("gaussian", "kernel")
    }
    return table(
        {"System": name} | {key: f"{rates[i]:.0%}" for key, rates in found.items()}
        for i, name in enumerate(names)
    )


def _alpha_run(seed):
    """Two stretches of an occipital channel with the eyes closed, in 1 s epochs, and a link between them."""
    rng, eeg = np.random.default_rng(seed), np.load(reference_data() / "eeg_rest" / "eeg.npz")
    occipital = [i for i, name in enumerate(eeg["channels"]) if name.upper().startswith(("O", "PO"))]
    x, y = (
        eeg["eyes_closed"][start : start + 4800, rng.choice(occipital)]
        for start in rng.permutation([0, 4800])
    )
    epochs = np.stack([x, y + 0.06 * np.roll(x, 4) * y.std() / x.std()], -1).reshape(30, 160, 2)
    series = ci.TimeSeries(epochs, sfreq=160)
    result = ci.granger(series, 0, 1, n_jobs=1)
    terms = [term for terms in result.background.terms.values() for term in terms]
    return (
        result.pvalue <= 0.05,
        _gaussian(series, test="f") <= 0.05,
        any("Hz" in t and "at 60" not in t and "at 59" not in t for t in terms),
    )


def recordings(options):
    """Beside the F test, which on these has no false links to speak of."""
    if not (folder := reference_data()):
        return ""
    fmri, finance = np.zeros(2, int), np.zeros(2, int)
    for scan in _recordings("fmri"):
        networks = (
            ci.network(scan, measure="instantaneous_exchange", side="present", coupling=False, test=test)
            for test in ("auto", "f")
        )
        fmri += [len(each.edges) for each in networks]
    for path in sorted((folder / "known_graphs").glob("finance_[0-9]*")):
        stored = np.load(path)
        networks = (
            ci.network(stored["x"], side="present", coupling=False, test=test) for test in ("auto", "f")
        )
        finance += [np.count_nonzero(each.significant.values & stored["truth"]) for each in networks]
    *alpha, called_hum = _shares(options, _alpha_run).sum(axis=0)
    rows = {
        "Instantaneous edges in three resting fMRI scans": fmri,
        "True links of the simulated markets, with side='present'": finance,
        f"A real alpha rhythm planted in 1 s epochs, of {options.runs} (called hum in {called_hum})": alpha,
    }
    return table({"Data": name, "Default": ours, "F test": plain} for name, (ours, plain) in rows.items())


def _odd_run(seed):
    """The recall among eight ordinary channels, with a ninth of each kind."""
    rng, time, truth = np.random.default_rng(seed), np.arange(400), np.eye(8, k=1, dtype=bool)
    data = ci.simulate.VARProcess(0.5 * np.eye(8) + 0.16 * truth).sample(400, rng=rng)
    noise = autoregress(rng.standard_normal(400), 0.5)
    filled = np.where(time % 100 < 90, noise, noise[time // 100 * 100 + 89])
    seasonal = noise + 3 * rng.standard_normal(52)[time % 52]
    ninth = (
        noise,
        seasonal,
        noise + 5 * np.sin(1.5 * time),
        noise + 4 * (time // 80 % 2) + time / 40,
        noise.cumsum(),
        filled,
    )
    return [
        ci.network(np.column_stack([data, each]), coupling=False, n_jobs=1)
        .significant.values[:8, :8][truth]
        .mean()
        for each in ninth
    ]


def odd_channels(options):
    names = "ordinary", "a season of 52", "hum", "a trend and steps", "a random walk", "gaps filled forward"
    recalls = _shares(options, _odd_run).mean(axis=0)
    return table(
        {"The ninth channel": name, "Recall": f"{each:.1%}"}
        for name, each in zip(names, recalls, strict=True)
    )


def _pooling_run(seed):
    rng, runs = np.random.default_rng(seed), _recordings("eeg")
    subjects = [autoregress(rng.standard_normal((2, 200)), 0.5).T for _ in range(100)]
    group = ci.contrast(subjects, unit="subject", source=0, target=1, n_jobs=1, rng=seed).pvalue.item()
    stretches = [run[start : start + 1600, rng.integers(8)] for run in runs for start in range(0, 9600, 2400)]
    network = ci.network(np.column_stack(stretches), coupling=False, n_jobs=1)
    families = [_recordings(name) for name in ("monthly", "daily", "sleep", "fmri", "economy")]
    moves = []
    for pool in families:
        first, second = (pool[i] for i in rng.choice(len(pool), 2, replace=False))
        rows = min(len(first), len(second), 700) - 20 + rng.integers(20)
        pair = np.column_stack([first[:rows, 0], second[:rows, 0]])
        moves.append(abs(np.log10(_gaussian(pair) / _gaussian(pair[:-1]))) > 2)
    return (
        group <= 0.05,
        bool(network.edges),
        np.mean(moves),
        *(np.nanmean(network.pvalue <= p) * 12 / 11 for p in (0.05, 0.5)),
    )


def pooling(options):
    if not reference_data():
        return ""
    names = [
        "`contrast` rejects on one group of 100 unlinked subjects",
        "A network of 12 unrelated EEG channels shows an edge",
        "One more row moves a real pair's p-value a hundredfold",
        "Links of those EEG networks with p ≤ 0.05",
        "Links of those EEG networks with p ≤ 0.5",
    ]
    shares = _shares(options, _pooling_run).mean(axis=0)
    return table({"Event": name, "Share": f"{each:.1%}"} for name, each in zip(names, shares, strict=True))


def _ramps(rng):
    return [np.linspace(0, 4, n)[:, None] + rng.standard_normal((n, 2)) for n in rng.integers(40, 120, 20)]


def _parity(rng):
    bits = rng.random((2, 3000)) < 0.5
    odds = 0.1 + 0.6 * (bits[0] ^ bits[1])
    return np.column_stack([rng.random(3000) < np.roll(odds, 1), rng.random(3000) < np.roll(odds, 2), *bits])


def _weekly(rng, days):
    return rng.uniform(0.5, 6, (7, 2))[days % 7]


def _weekly_signal(rng):
    rates = _weekly(rng, np.arange(490))
    return ci.TimeSeries(
        np.column_stack([rates[:, 0] + rng.standard_normal(490), rng.poisson(rates[:, 1])]),
        kinds={"1": "count"},
    )


def _weekly_counts(rng, trials, days):
    firsts = rng.integers(7, size=(trials, 1))
    return ci.TimeSeries(rng.poisson(_weekly(rng, firsts + np.arange(days))), kinds="count")


def _peak(rng, trials):
    return rng.random((trials, 200, 2)) < 0.04 + 0.5 * np.exp(-(((np.arange(200)[:, None] - 60) / 4) ** 2))


def _regions(rng):
    own, regional = (autoregress(rng.standard_normal((2, n, 30)), 0.5) for n in (40, 4))
    return (own + regional[:, rng.integers(4, size=40)]).transpose(1, 2, 0)


def _units(rng, units, waves, shared):
    """Both channels of a unit hold the `shared` (unit, wave)."""
    return (autoregress(rng.standard_normal((2, units, waves)), 0.3) + shared).transpose(1, 2, 0)


def _gains(rng):
    distance = (np.arange(100)[:, None] - [35, 40]) / 8
    response = 5 * np.exp(-(distance**2)) * np.cos(1.5 * distance)
    return _units(rng, 40, 100, 0) + rng.normal(1, 0.4, (40, 1, 1)) * response


def _far_driver(rng):
    driver, *noise = rng.standard_normal((3, 1000))
    slow = np.convolve(delay(driver), np.full(15, 0.08))[:1000]
    return np.column_stack([driver + noise[0] / 2, slow + noise[1], driver])


AWKWARD = {
    "growth by a random rate": (
        "gaussian",
        lambda rng: np.exp(rng.normal(0.02, 0.02, (200, 2)).cumsum(axis=0)),
    ),
    "a trend with a kink": ("gaussian", lambda rng: _units(rng, 1, 200, 0.3 * np.arange(-120, 80).clip(0))),
    "three years of monthly data": (
        "gaussian",
        lambda rng: _units(rng, 1, 36, 2 * np.sin(np.arange(36) * np.pi / 6)),
    ),
    "a given driver that acts over 15 lags": ("gaussian", _far_driver),
    "30 units of 5 waves, with levels": (
        "gaussian",
        lambda rng: _units(rng, 30, 5, rng.normal(0, 1.5, (30, 1))),
    ),
    "30 units of 12 waves, with drifts": (
        "gaussian",
        lambda rng: _units(rng, 30, 12, rng.normal(0, 0.3, (30, 1)) * np.arange(12)),
    ),
    "10 units of 100 waves, with a step in each": (
        "gaussian",
        lambda rng: _units(rng, 10, 100, 3 * (np.arange(100) > rng.integers(20, 80, (10, 1)))),
    ),
    "an evoked response whose gain both channels share": ("gaussian", _gains),
    "40 units in four regions with shocks of their own": ("gaussian", _regions),
    "five years of monthly data": (
        "gaussian",
        lambda rng: (
            np.tile(2 * rng.standard_normal((12, 2)), (5, 1))
            + autoregress(rng.standard_normal((2, 60)), 0.5).T
        ),
    ),
    "a ramp over each trial's own length": ("gaussian", _ramps),
    "two given bits drive both ends by their XOR": ("glm", _parity),
    "weekly patterns, a continuous source": ("glm", _weekly_signal),
    "weekly patterns, 20 weeks": ("glm", partial(_weekly_counts, trials=1, days=140)),
    "weekly patterns, 5 trials from different days": ("glm", partial(_weekly_counts, trials=5, days=98)),
    "weekly patterns, 12 trials from different days": ("glm", partial(_weekly_counts, trials=12, days=42)),
    "a peak that 2 trials share": ("discrete", partial(_peak, trials=2)),
    "a peak that 3 trials share": ("discrete", partial(_peak, trials=3)),
}


def _awkward_run(seed):
    return [
        ci.transfer_entropy(
            draw(np.random.default_rng(seed)), 0, 1, given="rest", estimator=name, n_jobs=1
        ).pvalue
        for name, draw in AWKWARD.values()
    ]


def awkward_nulls(options):
    return table(
        {
            "No link": name,
            "Estimator": estimator,
            "p ≤ 0.05": f"{np.mean(p <= 0.05):.1%}",
            "p ≤ 0.001": f"{np.mean(p <= 0.001):.1%}",
        }
        for (name, (estimator, _)), p in zip(AWKWARD.items(), _shares(options, _awkward_run).T, strict=True)
    )


STUDIES = {study.__name__: study for study in (awkward_nulls, stimuli, recordings, odd_channels, pooling)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    for name in options.studies or STUDIES:
        print(f"## {name}\n\n{STUDIES[name](options)}\n", flush=True)


if __name__ == "__main__":
    main()
