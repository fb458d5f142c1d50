"""The mark that spike sorting leaves on neurons from one electrode."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import pdtr

from causalinfo.data.series import TimeSeries

_SPARSE_BELOW = 0.25
_DEAD_SHARE = 0.15  # of the coincidences that chance would give; an edge between bins lets a few through
_DEAD_SECONDS = 1e-3
_WIDEST_BIN = 2.5e-3  # in a wider one, a dead time takes too few of the coincidences to explain their absence
_LEVEL = 1e-3
_SAMPLES_TO_INSPECT = 2**20
_PAIRS_NAMED = 4


def dead_time_remarks(series: TimeSeries) -> tuple[str, ...]:
    """Names the pairs of spike trains that all but never fire in the same bin, or in the same millisecond."""
    trains = _spike_times(series)
    if len(trains) < 2 or (series.sfreq and 1 / series.sfreq > _WIDEST_BIN):
        return ()
    names, merged = list(trains), max(int(_DEAD_SECONDS * (series.sfreq or 0) / 2), 1)
    n_bins = min(len(series.values), _SAMPLES_TO_INSPECT) // merged + 1
    counts = np.array([len(times) for times in trains.values()])
    entries = (
        np.ones(counts.sum()),
        np.concatenate(list(trains.values())) // merged,
        np.append(0, np.cumsum(counts)),
    )
    spikes = csr_array(entries, (len(names), n_bins))
    observed, expected = (spikes @ spikes.T).toarray(), np.outer(counts, counts) / n_bins
    dead = (observed <= _DEAD_SHARE * expected) & (pdtr(observed, expected) < _LEVEL / (len(names) - 1) ** 2)
    if not (pairs := [f"{names[i]!r} and {names[j]!r}" for i, j in np.argwhere(np.triu(dead, 1))]):
        return ()
    more = f"; {len(pairs) - _PAIRS_NAMED} more pairs" if len(pairs) > _PAIRS_NAMED else ""
    that = "That" if series.sfreq else "In bins of about a millisecond, that"
    return (
        f"Some neurons almost never fire together ({'; '.join(pairs[:_PAIRS_NAMED])}{more}). {that} is likely an "
        "artefact of spike sorting (dead time), and so is any inhibition between them within a millisecond or two.",
    )


def _spike_times(series: TimeSeries) -> dict[str, np.ndarray]:
    trains = {}
    for name, kind, values in zip(series.names, series.kinds, series.values.T, strict=True):
        if kind == "count" and (fired := values[:_SAMPLES_TO_INSPECT] > 0).mean() < _SPARSE_BELOW:
            trains[name] = np.flatnonzero(fired)
    return trains
