"""Size and power of contrasts and cluster tests, and how well a time course locates an onset."""

import argparse

import numpy as np
from scipy.signal import butter, sosfiltfilt

import causalinfo as ci
from benchmarks.harness import rejections, size_table, table

SAMPLES = 128
TIME = np.arange(SAMPLES)[:, None]


def trials(rng, count, coupling=0.2, samples=SAMPLES):
    """x drives y; a third channel is independent of both."""
    return ci.simulate.VARProcess([[[0.6, coupling, 0], [0, 0.5, 0], [0, 0, 0.8]]]).sample(
        samples, trials=count, rng=rng
    )


def waveform(size, period):
    return size * np.exp(-(((TIME - 50) / 25) ** 2)) * np.sin(2 * np.pi * (TIME - 3 * np.arange(3)) / period)


def with_trial_gains(rng, data):
    return data * rng.lognormal(0, 0.5, (len(data), 1, 3))


def with_hum(rng, data, size):
    phase = rng.uniform(0, 2 * np.pi, (len(data), 1, 1)) + np.arange(3)
    return data + size * np.sin(1.5 * TIME + phase)


def band_passed(data):
    return sosfiltfilt(butter(4, (0.06, 0.1), "band", fs=1, output="sos"), data, axis=1)


def group(rng, subjects, count, coupling=0.2):
    return [
        trials(rng, count, coupling * rng.lognormal(0, 0.25)) * rng.lognormal(0, 1) for _ in range(subjects)
    ]


def resonant_group(rng, coupling):
    """Channel 1 drives channel 0, and both ring. The bias of the absent link from 0 to 1 depends on `coupling`."""
    process = ci.simulate.VARProcess([[[1.2, 0], [coupling, 1.2]], -0.6 * np.eye(2)])
    return [process.sample(SAMPLES, trials=10, rng=rng) for _ in range(16)]


def switched_on(rng, count, coupling):
    data = rng.standard_normal((count, SAMPLES, 2))
    for t in range(1, SAMPLES):
        data[:, t] += 0.5 * data[:, t - 1]
        data[:, t, 1] += coupling * (t >= SAMPLES // 2) * data[:, t - 1, 0]
    return data


PAIRED, WINDOWS = {"paired": True}, {"window": 32, "step": 32}
SPECTRUM = {"frequencies": np.linspace(0.02, 0.48, 12)}
KNN = {"estimator": "knn", "source": 0, "target": 1, "lags": 1, "n_resamples": 19}

# Each gives the data of the two sides, and the options.
NULLS = {
    "40 against 40 trials": lambda r: (trials(r, 40), trials(r, 40), {}),
    "20 against 80 trials": lambda r: (trials(r, 20), trials(r, 80), {}),
    "10 against 10 trials": lambda r: (trials(r, 10), trials(r, 10), {}),
    "20 against 80, gain × 5": lambda r: (trials(r, 20), 5 * trials(r, 80), {}),
    "20 against 80, other evoked response": lambda r: (
        trials(r, 20) + waveform(4, 20),
        trials(r, 80) + waveform(1, 45),
        {},
    ),
    "6 against 6, other evoked response": lambda r: (
        trials(r, 6) + waveform(4, 20),
        trials(r, 6) + waveform(2, 45),
        {},
    ),
    "20 against 80, gain varies by trial": lambda r: (
        *(with_trial_gains(r, trials(r, n)) for n in (20, 80)),
        {},
    ),
    "paired, evoked against baseline": lambda r: (3 * trials(r, 30) + waveform(6, 20), trials(r, 30), PAIRED),
    "paired, 128 against 48 samples": lambda r: (trials(r, 30), trials(r, 30, samples=48), PAIRED),
    "20 against 80, lags='auto'": lambda r: (trials(r, 20), trials(r, 80), {"lags": "auto"}),
    "band, 20 against 80": lambda r: (trials(r, 20), 5 * trials(r, 80), {"band": (0.05, 0.15)}),
    "clusters in time, 20 against 80, evoked": lambda r: (
        trials(r, 20) + waveform(4, 20),
        trials(r, 80),
        WINDOWS,
    ),
    "clusters in frequency, 20 against 80": lambda r: (trials(r, 20), 5 * trials(r, 80), SPECTRUM),
    "k-NN, 5 against 20, gain × 5": lambda r: (trials(r, 5, samples=48), 5 * trials(r, 20, samples=48), KNN),
    "groups of 8 and 16, 10 and 40 trials each": lambda r: (group(r, 8, 10), group(r, 16, 40), {}),
    "groups, clusters in time and frequency": lambda r: (
        group(r, 8, 10),
        group(r, 8, 10),
        WINDOWS | SPECTRUM,
    ),
    "groups, band, only the reverse link differs": lambda r: (
        resonant_group(r, 0.4),
        resonant_group(r, 0.1),
        {"source": 0, "target": 1, "band": (0.06, 0.1)},
    ),
    "40 against 40, only the reverse link differs": lambda r: (
        trials(r, 40, 0.5),
        trials(r, 40, 0.1),
        {"source": 1, "target": 0},
    ),
    "no link, hum in one condition": lambda r: (with_hum(r, trials(r, 20, 0), 1), trials(r, 20, 0), {}),
    "no link, groups filtered unlike": lambda r: (
        group(r, 8, 5, 0),
        [band_passed(each) for each in group(r, 8, 5, 0)],
        {},
    ),
    "no link, discrete, rates 0.2 and 0.03": lambda r: (
        *(r.random((20, 100, 2)) < rate for rate in (0.2, 0.03)),
        {"estimator": "discrete", "source": 0, "target": 1},
    ),
    "one group of 12, no link": lambda r: (group(r, 12, 10, 0), None, {}),
}
LINKS = {
    "coupling 0.2 against 0.1, 40 trials each": lambda r: (trials(r, 40), trials(r, 40, 0.1), {}),
    "the same, 20 against 80": lambda r: (trials(r, 20), trials(r, 80, 0.1), {}),
    "the same, 80 against 20": lambda r: (trials(r, 80), trials(r, 20, 0.1), {}),
    "the same, 40 each, clusters in frequency": lambda r: (trials(r, 40), trials(r, 40, 0.1), SPECTRUM),
    "the same, 40 each, clusters in time": lambda r: (trials(r, 40), trials(r, 40, 0.1), WINDOWS),
    "the same, groups of 12, 20 trials each": lambda r: (group(r, 12, 20), group(r, 12, 20, 0.1), {}),
}


def family_pvalue(case, seed, *, linked):
    """The corrected p-value: the smallest of all under a null, and that of x → y under a link."""
    first, second, options = case(np.random.default_rng(seed))
    adjusted = ci.contrast(
        first, second, rng=seed, n_jobs=1, **{"lags": 2, "n_resamples": 59} | options
    ).adjusted_pvalue
    return float((adjusted[0, 1] if linked else adjusted).min())


def onset_errors(runs, window=16):
    """How far the first of the significant windows that last to the end lies from the onset, in windows."""
    errors = []
    for seed in range(runs):
        course = ci.time_course(
            switched_on(np.random.default_rng(seed), 40, 0.2), 0, 1, window=window, lags=2
        )
        lasting = np.logical_and.accumulate(course.significant.values[::-1])[::-1]
        errors.append(abs(course.value.time.values[lasting].min(initial=1e9) - SAMPLES // 2) / window)
    return np.array(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--fresh", action="store_true", help="ignore stored runs")
    options = parser.parse_args()

    def study(cases, runs, linked):
        return [
            rejections(
                "contrast",
                name,
                lambda seed, case=case: family_pvalue(case, seed, linked=linked),
                runs=runs,
                fresh=options.fresh,
            )
            for name, case in cases.items()
        ]

    print(size_table(study(NULLS, options.runs, False), study(LINKS, options.runs // 3, True)), end="\n\n")
    errors = onset_errors(options.runs // 3)
    print(table([{"Onset runs": len(errors), "Within one window": f"{np.mean(errors <= 1):.0%}"}]))
