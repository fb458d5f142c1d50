"""A spike study: who excites or inhibits whom during movement, and which links differ from rest?

    python examples/spike_study.py                                # four simulated neurons
    python examples/spike_study.py movement.npz rest.npz --neurons 0 1 2 3 4

Each file holds binned spikes as (trial, time, neuron).
"""

import argparse

import numpy as np

import causalinfo as ci


def simulated_condition(trials, excitation, seed):
    """Neuron 0 excites neuron 1 by `excitation`, neuron 2 inhibits neuron 3, and all share a swell in rate."""
    rng = np.random.default_rng(seed)
    weights = np.zeros((4, 4))
    weights[0, 1], weights[2, 3] = excitation, -2.0
    spikes = np.zeros((trials, 500, 4))
    for t in range(2, 500):
        drive = -2.5 + 0.5 * np.sin(np.pi * t / 500) + spikes[:, t - 2] @ weights
        spikes[:, t] = rng.random((trials, 4)) < 1 / (1 + np.exp(-drive))
    return ci.TimeSeries(spikes, sfreq=1000)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", help="movement, then rest")
    parser.add_argument("--neurons", nargs="+", type=int, help="their positions; all by default")
    parser.add_argument("--resamples", type=int, default=99)
    options = parser.parse_args()
    if len(options.files) not in (0, 2):
        parser.error("give two files, movement and rest, or none")

    movement, rest = (
        map(ci.read, options.files)
        if options.files
        else (simulated_condition(30, 1.5, 0), simulated_condition(15, 0.3, 1))
    )
    net = ci.network(movement, channels=options.neurons, coupling=False)
    print("During movement", net, sep="\n", end="\n\n")
    change = ci.contrast(
        movement, rest, channels=options.neurons, lags=net.lags, n_resamples=options.resamples
    )
    print("Movement minus rest", change, sep="\n")


if __name__ == "__main__":
    main()
