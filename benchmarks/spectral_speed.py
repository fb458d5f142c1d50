"""All pairwise spectra of 16 channels by 80 trials, beside mne-connectivity and spectral_connectivity."""

import argparse
import logging
import warnings
from functools import partial
from itertools import permutations

import numpy as np

import causalinfo as ci
from benchmarks.harness import installed, seconds, table

SFREQ = 128.0
CHANNELS, TRIALS, SAMPLES = 16, 80, 384
LINKS_FOR_MNE = 16


def by_mne(data: np.ndarray, links: list[tuple[int, int]], lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and (link, frequency) values on the whole band. `data` is (trial, time, channel)."""
    from mne_connectivity import spectral_connectivity_epochs

    indices = tuple([[link[end]] for link in links] for end in (0, 1))
    with warnings.catch_warnings(action="ignore"):  # it warns of frequencies with under five cycles a trial
        found = spectral_connectivity_epochs(
            data.mT, method="gc", indices=indices, sfreq=SFREQ, fmin=0, gc_n_lags=lags, verbose="error"
        )
    return np.array(found.freqs), found.get_data()


def by_spectral_connectivity(data: np.ndarray) -> np.ndarray:
    """(source, target, frequency), with the tapers that are our default."""
    from spectral_connectivity import Connectivity, Multitaper

    logging.getLogger("spectral_connectivity").setLevel(logging.ERROR)
    tapered = Multitaper(data.swapaxes(0, 1), sampling_frequency=SFREQ, time_halfbandwidth_product=3)
    return Connectivity.from_multitaper(tapered).pairwise_spectral_granger_prediction()[0].T


def peer_seconds(data: np.ndarray, *, full: bool) -> dict[str, float]:
    links = list(permutations(range(CHANNELS), 2))
    given = links if full else links[:LINKS_FOR_MNE]
    timers = {
        "mne_connectivity": lambda: seconds(partial(by_mne, data, given, 20)) * len(links) / len(given),
        "spectral_connectivity": lambda: seconds(partial(by_spectral_connectivity, data)),
    }
    return {name: timers[name]() for name in installed(*timers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="give MNE every link, rather than scaling its time"
    )
    data = ci.simulate.random_var(CHANNELS, 5, radius=0.95, rng=0).sample(SAMPLES, trials=TRIALS, rng=0)
    peers = peer_seconds(data, full=parser.parse_args().full)
    jobs = {
        "VAR, 10 lags": {"lags": 10, "test": None},
        "VAR, 20 lags": {"lags": 20, "test": None},
        "VAR, order chosen": {"test": None},
        "multitaper": {"method": "multitaper", "test": None},
        "VAR, order chosen, with the test that the peers lack": {},
        "VAR, 20 lags, conditional, which the peers lack": {"lags": 20, "test": None, "conditional": True},
    }
    rows = []
    for job, options in jobs.items():
        options = {"sfreq": SFREQ, "conditional": False, "n_jobs": 1} | options
        ours = seconds(partial(ci.spectral_granger, data, **options))
        theirs = {f"{name} (s)": each for name, each in peers.items()}
        rows.append(
            {"Job": job, "ours (s)": ours, **theirs, "ratio": min(peers.values(), default=np.nan) / ours}
        )
    print(table(rows))


if __name__ == "__main__":
    main()
