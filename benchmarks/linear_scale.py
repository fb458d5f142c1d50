"""Peak memory and time of the Gaussian network on long, wide recordings."""

import argparse

import numpy as np
from scipy.signal import lfilter

import causalinfo as ci

from .harness import machine, peak_memory, table

ORDER = 10


def chain_network(channels, rows, test):
    """Each channel drives the next. The recording itself counts towards the peak."""
    rng, data, driver = np.random.default_rng(0), np.empty((rows, channels)), np.zeros(rows)
    for channel in range(channels):
        data[:, channel] = driver = lfilter(
            [1], [1, -0.5], rng.standard_normal(rows) + 0.3 * np.roll(driver, 1)
        )
    found = ci.network(data, lags=ORDER, test=test, n_jobs=1).significant.to_numpy()
    if not np.diag(found, 1).all() or found.sum() > 1.2 * channels:
        raise AssertionError(f"{found.sum()} links were found, where the chain has {channels - 1}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="256 channels and 300,000 rows")
    channels, rows = (256, 300_000) if parser.parse_args().full else (64, 100_000)
    measured = {test: peak_memory(chain_network, channels, rows, test) for test in ("f", "auto")}
    print(f"{machine()}. {channels} channels, order {ORDER}, {rows:,} rows, one thread.\n")
    print(f"The lagged design would take {8 * rows * channels * (ORDER + 1) / 1e9:.1f} GB.\n")
    print(
        table(
            {"Test": test, "Peak (GB)": peak, "Seconds": seconds}
            for test, (peak, seconds) in measured.items()
        )
    )


if __name__ == "__main__":
    main()
