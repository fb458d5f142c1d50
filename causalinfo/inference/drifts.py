"""Changes in time that two channels can share without any link."""

import numpy as np
from numpy.polynomial.legendre import legvander

from causalinfo.numerics.smooth.curves import normalise, squash, standardise
from causalinfo.numerics.smooth.spans import extend_span, linear_span, remove
from causalinfo.numerics.smooth.structure import STEP_SCORE, best_step

TREND_DEGREE = 3
MAX_JUMPS = 4
ROWS_PER_TERM = 20


def drifts(responses: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(term, row): a slow trend, and a step at each moment when the responses' level or spread jumps."""
    n_rows = responses.shape[1]
    room = max(n_rows - len(given), 0) // ROWS_PER_TERM
    trends = legvander(np.linspace(-1, 1, n_rows), min(room, TREND_DEGREE)).T[1:]
    if room <= TREND_DEGREE:
        return trends
    sizes = np.abs(squash(standardise(remove(responses, linear_span(given))), 2.0))
    return np.concatenate(
        [trends, _jumps(np.concatenate([responses, sizes]), min(room - TREND_DEGREE, MAX_JUMPS))]
    )


def _jumps(signals: np.ndarray, count: int) -> np.ndarray:
    time, known = np.arange(signals.shape[1]), linear_span(signals[:0])
    for _ in range(count):
        score, moment = best_step(time, normalise(remove(signals, known)) * np.sqrt(len(time)), known)
        if score < STEP_SCORE:
            break
        known = extend_span(known, normalise((time > moment)[None].astype(float)))
    return known[1:]
