"""Links whose value in nats is known: hard simulated ones, and ones that are built from real recordings."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from .harness import reference_data

STRETCH = 6000


class Sample(NamedTuple):
    """(time, channel) values, and the channels of each role."""

    values: np.ndarray
    source: list[int]
    target: list[int]
    given: list[int]
    lags: int | str


class KnownLink(NamedTuple):
    truth: float
    sample: Callable[[np.random.Generator], Sample]


def _delayed(x, y):
    """Independent pairs of rows as a series, whose transfer entropy at lag 1 is their mutual information."""
    columns = list(range(x.shape[1] + y.shape[1]))
    return Sample(np.hstack([x[1:], y[:-1]]), columns[: x.shape[1]], columns[x.shape[1] :], [], 1)


def _switches(rng, count=1, noise=0, rows=10_000):
    """A target follows its source only after a value of its own above zero."""
    x, y = rng.standard_normal((2, rows, count + noise))
    for t in range(1, rows):
        driven = 0.9 * x[t - 1, :count] + np.sqrt(0.19) * y[t, :count]
        y[t, :count] = np.where(y[t - 1, :count] < 0, y[t, :count], driven)
    columns = list(range(2 * (count + noise)))
    return Sample(np.hstack([x, y]), columns[: count + noise], columns[count + noise :], [], 1)


def _student(rng, rows=10_000):
    values = rng.standard_normal((rows, 10)) / np.sqrt(rng.chisquare(2, (rows, 1)) / 2)
    return _delayed(values[:, :5], values[:, 5:])


def _student_truth(freedom=2, width=5):
    def term(n):
        return special.gammaln(n / 2) - n / 2 * special.digamma(n / 2)

    return term(freedom) + term(freedom + 2 * width) - 2 * term(freedom + width)


def _two_pairs(rng, rows, width, correlation):
    x, y = rng.standard_normal((2, rows, width))
    y[:, :2] = correlation * x[:, :2] + np.sqrt(1 - correlation**2) * y[:, :2]
    return x, y


def _twisted(values, plane):
    """Each row is rotated in one plane, by a third of its squared length."""
    generator = np.zeros((3, 3))
    generator[plane], generator[plane[::-1]] = 1, -1
    angles = np.square(values).sum(axis=1) / 3
    return np.einsum("rij,rj->ri", linalg.expm(angles[:, None, None] * generator), values)


def _spiral(rng, rows=10_000):
    x, y = _two_pairs(rng, rows, 3, 0.8)
    return _delayed(_twisted(x, (0, 1)), _twisted(y, (1, 2)))


def _warped(rng, rows=1000):
    warps = (lambda v: v**3, lambda v: np.exp(-v), lambda v: np.log(v - v.min() + 1))
    return _delayed(*(warps[rng.integers(3)](side) for side in _two_pairs(rng, rows, 2, 0.75)))


_SWITCH = -np.log(0.19) / 4
SIMULATED = {
    "switch": KnownLink(_SWITCH, _switches),
    "switch among 9 noise columns": KnownLink(_SWITCH, partial(_switches, noise=9)),
    "10 switches": KnownLink(10 * _SWITCH, partial(_switches, count=10)),
    "Student's t": KnownLink(_student_truth(), _student),
    "spiral": KnownLink(-np.log(1 - 0.8**2), _spiral),
    "warped": KnownLink(-np.log(1 - 0.75**2), _warped),
}


@cache
def sleep_recording():
    return pd.read_csv(reference_data() / "santa_fe_b" / "santa_fe_b.csv")


@cache
def _recording(family):
    """(time, channel), long enough for two stretches."""
    if family == "sleep":
        return sleep_recording().to_numpy(float)
    with np.load(reference_data() / "real_series" / "series.npz") as pool:
        return np.vstack([pool[key] for key in pool if key.startswith(f"{family}/")]).astype(float)


def _stretch(rng, values):
    start = rng.integers(len(values) - STRETCH + 1)
    return values[start : start + STRETCH, rng.integers(values.shape[1])]


def _distant(rng, family):
    """One stretch from each half of a recording."""
    halves = rng.permutation(2)
    parts = np.array_split(_recording(family), 2)
    return Sample(np.column_stack([_stretch(rng, parts[half]) for half in halves]), [0], [1], [], "auto")


def _planted(rng, family):
    """A real channel drives both ends of a link, whose signal is half as strong as its noise."""
    z = stats.zscore(_stretch(rng, _recording(family)))
    x, noise = 0.7 * z + rng.standard_normal(STRETCH), rng.standard_normal(STRETCH)
    y = noise + np.roll(np.sqrt(0.5) * x + z + np.tanh(2 * z), 1)
    return Sample(np.column_stack([x, y, z])[1:], [0], [1], [2], "auto")


_FAMILIES = "sleep", "eeg", "lfp"
REAL = {f"distant {each}": KnownLink(0.0, partial(_distant, family=each)) for each in _FAMILIES} | {
    f"planted beside {each}": KnownLink(np.log(1.5) / 2, partial(_planted, family=each)) for each in _FAMILIES
}
