"""The time-rescaling check of a fitted model, in its form for discrete time."""

import numpy as np
from scipy.special import kolmogorov

from causalinfo.estimators.glm.fitting import Anchor


def time_rescaling(anchor: Anchor, rng: np.random.Generator) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance of the rescaled intervals from the uniform, and its p-value.

    An interval runs from one bin with a spike to the next. Each spike is put at a random point of its bin,
    which makes the intervals exactly exponential under the right model, however wide the bins.
    """
    family = anchor.family
    hazard = family.hazards(anchor.matrix.product(anchor.fit.coefficients))
    spikes = np.flatnonzero(family.response > 0)
    if not len(spikes):
        return 0.0, 1.0
    within = -np.log1p(rng.random(len(spikes)) * np.expm1(-hazard[spikes]))
    hazard[spikes] = within
    intervals = np.add.reduceat(hazard[: spikes[-1] + 1], np.concatenate(([0], spikes[:-1] + 1)))
    excess = np.sort(-np.expm1(-intervals)) - np.arange(len(spikes)) / len(spikes)
    distance, root = max(excess.max(), 1 / len(spikes) - excess.min()), np.sqrt(len(spikes))
    return float(distance), float(kolmogorov(distance * (root + 0.12 + 0.11 / root)))
