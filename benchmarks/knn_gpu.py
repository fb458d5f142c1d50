"""1000 time-shift surrogates of KSG on a CUDA GPU, beside the times to beat on an H100 and the CPU's values."""

from functools import partial

import numpy as np
import torch

import causalinfo as ci
from benchmarks.harness import installed, seconds, table
from causalinfo.simulate import PAIR

JOBS = [(10_000, 5, 0.15), (100_000, 1, 3.0)]  # rows, lags, seconds to beat
CHECKED = 48  # draws depend on their number alone, so the CPU repeats just the first


def shift_test(data, lags, device, draws):
    test = ci.Surrogates("shift", n_resamples=draws)
    return ci.transfer_entropy(data, 0, 1, lags=lags, estimator="ksg", test=test, device=device).null


def measure(rows, lags, target):
    run = partial(shift_test, PAIR.sample(rows, rng=0), lags)
    difference = np.abs(run("cuda", 1000)[:CHECKED] - run("cpu", CHECKED)).max()
    return {
        "Rows": rows,
        "Dimensions": 2 * lags + 1,
        "Seconds": seconds(partial(run, "cuda", 1000), budget=2),
        "To beat": target,
        "Largest difference from the CPU (nats)": difference,
    }


def main():
    if not (torch.cuda.is_available() and installed("triton")):
        print("Not run: this needs a CUDA GPU and Triton.")
        return
    print(f"{torch.cuda.get_device_name()}\n\n{table(measure(*job) for job in JOBS)}")


if __name__ == "__main__":
    main()
