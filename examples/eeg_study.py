"""From MNE epochs to a group contrast: which links change after the stimulus, when, and in which band?

    python examples/eeg_study.py                                  # twelve simulated subjects
    python examples/eeg_study.py sub-*-epo.fif --channels Fz Cz Oz

Each file holds one subject's epochs, with a baseline before time 0. With fewer than three files, the first
subject's trials are the unit instead.
"""

import argparse

import mne
import numpy as np

import causalinfo as ci


def simulated_subject(seed):
    """Oz drives Fz throughout, twice as strongly after the stimulus, which also evokes a wave in all channels."""
    rng = np.random.default_rng(seed)
    sfreq, coupling = 128, 0.15 * rng.lognormal(0, 0.2)
    times = np.arange(-sfreq, sfreq) / sfreq
    data = rng.standard_normal((30, 3, len(times)))
    for t in range(2, len(times)):
        data[..., t] += 1.2 * data[..., t - 1] - 0.6 * data[..., t - 2]
        data[:, 0, t] += coupling * (1 + (times[t] >= 0)) * data[:, 2, t - 1]
    data += 8 * np.exp(-(((times - 0.3) / 0.08) ** 2))
    return mne.EpochsArray(
        data * 1e-6, mne.create_info(["Fz", "Cz", "Oz"], sfreq, "eeg"), tmin=-1, verbose="error"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", help="epochs in any format that causalinfo.read opens")
    parser.add_argument("--channels", nargs="+", default=["Fz", "Cz", "Oz"])
    parser.add_argument("--sfreq", type=float, help="for files that do not say")
    parser.add_argument(
        "--start", type=float, help="the time of an epoch's first sample, for files that do not say"
    )
    options = parser.parse_args()

    recordings = [ci.read(path) for path in options.files] or [simulated_subject(seed) for seed in range(12)]
    subjects = [
        ci.TimeSeries(each, sfreq=options.sfreq, start=options.start).pick(options.channels)
        for each in recordings
    ]
    if (span := -subjects[0].start) <= 0:
        parser.error(
            "the epochs have no baseline before time 0; --start gives the time of their first sample"
        )
    after, before = ([each.crop(*limits) for each in subjects] for limits in [(0, span), (-span, 0)])
    if len(subjects) < 3:
        after, before = after[0], before[0]

    print(ci.contrast(after, before, paired=True), end="\n\n")
    print(ci.contrast(after, before, paired=True, band=(8, 13)), end="\n\n")
    clusters = ci.contrast(
        after, before, paired=True, window=span / 4, frequencies=np.arange(4, 41, 4), n_resamples=199
    )
    found = clusters.to_frame().query("significant").groupby(["source", "target"])
    print(clusters.headline(), found[["time", "frequency"]].agg(["min", "max"]), sep="\n")


if __name__ == "__main__":
    main()
