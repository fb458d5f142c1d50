"""The time and memory of `compare` on real recordings, on all cores.

With `--against FOLDER`, it also times the version of causalinfo that lies in that folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .harness import reference_data, table
from .value_systems import sleep_recording

# A first, small call loads the compiled kernels and torch.
TIMED = """
import resource, sys, time, numpy, causalinfo
causalinfo.compare(causalinfo.simulate.example(600), progress=False)
start = time.perf_counter()
causalinfo.compare(numpy.load(sys.argv[1]), progress=False)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def recordings(folder):
    with np.load(folder / "eeg_rest" / "eeg.npz") as eeg:
        chosen = [list(eeg["channels"]).index(name) for name in ("Fz", "C3", "C4", "Oz")]
        rest = eeg["eyes_closed"][:5000, chosen].astype(float)
    return {
        "4 EEG channels, 5,000 rows": rest,
        "sleep, 3 channels, 34,000 rows": sleep_recording().to_numpy(float),
    }


def seconds_and_gigabytes(values, package):
    with tempfile.TemporaryDirectory() as scratch:
        np.save(path := Path(scratch) / "values.npy", values)
        environment = os.environ | {"PYTHONPATH": str(package.resolve())}
        printed = subprocess.check_output([sys.executable, "-c", TIMED, path], cwd=scratch, env=environment)
    return map(float, printed.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    other, rows = parser.parse_args().against, []
    for name, values in recordings(folder).items() if (folder := reference_data()) else ():
        seconds, gigabytes = seconds_and_gigabytes(values, Path(__file__).parents[1])
        rows.append({"Recording": name, "Seconds": seconds, "Peak GB": gigabytes})
        if other:
            theirs, _ = seconds_and_gigabytes(values, other)
            rows[-1] |= {"Other version (s)": theirs, "Ratio": theirs / seconds}
    print(table(rows))


if __name__ == "__main__":
    main()
