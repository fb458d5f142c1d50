"""What makes channels unusable together, and what deserves a remark."""

import numpy as np
from scipy.linalg import lapack

from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries
from causalinfo.data.sorting import dead_time_remarks

_DEPENDENT_BELOW = 1e-9  # an eigenvalue of the correlations; rounding to float32 leaves about 1e-13
_ROWS_A_CHANNEL = 32
_ANGLE_SAMPLES = 20_000
_OUTLIER_DEVIATIONS = 15
_OVERLAP_SAMPLES = 12


def require_usable(series: TimeSeries, valid: np.ndarray) -> None:
    """Refuses infinite, empty, constant, duplicate and linearly dependent channels, and wrapped angles."""
    _require_finite(series)
    values = series.values if valid.all() else series.values[valid]
    if not len(values):
        name = series.names[np.isnan(series.values).sum(axis=0).argmax()]
        raise DataError(f"No sample is present in all channels; {name!r} lacks the most. Leave it out.")
    if flat := [series.names[p] for p in np.flatnonzero(values.min(axis=0) == values.max(axis=0))]:
        others = f" The same goes for {', '.join(map(repr, flat[1:]))}." if flat[1:] else ""
        raise DataError(f"Channel {flat[0]!r} is constant, so it carries nothing. Leave it out.{others}")
    _require_no_angles(series, values)
    if series.n_channels > 1 and len(values) > 8:
        _require_independent(series, values)


def _require_finite(series: TimeSeries) -> None:
    if (infinite := np.isinf(series.values)).any():
        sample, channel = np.argwhere(infinite)[0]
        trial = f" of trial {series.trial_of_sample[sample]}" if series.n_trials > 1 else ""
        raise DataError(
            f"Channel {series.names[channel]!r} is infinite at sample {series.time_of_sample[sample]}{trial}. "
            "Correct it, or set it to NaN to leave it out."
        )


def _require_no_angles(series: TimeSeries, values: np.ndarray) -> None:
    part = values[:_ANGLE_SAMPLES]
    spans = np.ptp(part, axis=0)
    for turn in (2 * np.pi, 360.0):
        for position in np.flatnonzero((0.95 * turn < spans) & (spans < 1.001 * turn)):
            name = series.names[position]
            guessed = series.kinds[position] == "continuous" and name not in series.declared
            if guessed and _wraps(part[:, position] / turn):
                raise DataError(
                    f"Channel {name!r} holds angles that wrap around, and the jumps make false links. Unwrap "
                    "them (numpy.unwrap), or give the cosine and sine as one block of channels. To take them "
                    "as they are, declare the channel's kind as 'continuous'."
                )


def _wraps(turns: np.ndarray) -> bool:
    """Whether values fill one turn, and their jumps from end to end are ordinary steps on the circle."""
    from_centre, steps = np.abs(turns - (0.5 if turns.min() >= 0 else 0)), np.diff(turns)
    jumps, others = steps[np.abs(steps) > 0.5], steps[np.abs(steps) <= 0.5]
    if from_centre.max() > 0.501 or np.mean(from_centre > 0.45) < 0.02 or len(jumps) < 2:
        return False
    if np.median(1 - np.abs(jumps)) > 1.5 * np.abs(others).max(initial=0):
        return False  # a square wave leaps over a gap that it never enters
    usual, at_jumps = (np.exp(2j * np.pi * each).mean() for each in (steps, jumps))
    return bool((usual.conjugate() * at_jumps).real > 0.25)


def require_one_rate(series: TimeSeries) -> None:
    """Refuses a channel that was sampled less often than the others, as a quarterly one among monthly ones."""
    present = ~np.isnan(series.values)
    for position in np.flatnonzero(present.sum(axis=0) < present.sum(axis=0).max()):
        steps = np.diff(np.flatnonzero(present[:, position]))
        if len(steps) > 1 and steps.min() > 1:
            step = int(np.median(steps))
            every = {2: "second", 3: "third", 4: "fourth"}.get(step)
            share = f"every {every} sample" if every else f"one sample in {step}"
            raise DataError(
                f"Channel {series.names[position]!r} has only {share}, so no lag window is whole. Bring the "
                "channels to its rate, by keeping only its rows or by averaging the others, or leave it out."
            )


def _require_independent(series: TimeSeries, values: np.ndarray) -> None:
    # Independence in a part implies it in the whole, so a long recording is seldom read to its end.
    if _plainly_independent(values[: _ROWS_A_CHANNEL * series.n_channels]):
        return
    involved = _dependent_channels(series, values)
    names = ", ".join(repr(series.names[position]) for position in involved)
    if len(involved) == 2:
        raise DataError(f"Channels {names} are duplicates up to scale and offset. Leave one of them out.")
    if involved:
        raise DataError(
            f"Channels {names} are linearly dependent, most likely through a total, an average reference, "
            "interpolation or the removal of ICA components. Leave a total out. For EEG, use a physical "
            "reference or source space: dropping one channel "
            "lifts this error, but the links found then depend on which one is dropped."
        )


def _plainly_independent(values: np.ndarray) -> bool:
    floor = 1e3 * _DEPENDENT_BELOW + 4 * _rounding_share(values)
    return not lapack.dpotrf(_correlation_of_steps(values) - np.diag(floor))[1]


def _rounding_share(values: np.ndarray) -> np.ndarray:
    """(channel,): the share of the steps' variance that comes from rounding to a few decimals, or else 0.

    Only units far below the usual change of step count. Coarser ones are the signal itself, as in counts, or
    are all that tells smooth channels apart.
    """
    steps, some = np.diff(values, axis=0), values[:: len(values) // 256 + 1]
    usual = np.median(np.abs(np.diff(steps[:256], axis=0)), axis=0)
    coarsest = 10 ** np.floor(np.log10(np.where(usual > 0, usual, 1) / 8))
    unit = np.zeros(values.shape[1])
    for candidate in np.outer([1e-4, 1e-3, 1e-2, 0.1, 1], coarsest):
        whole = np.abs(some / candidate - np.rint(some / candidate)) < 0.01
        unit = np.where((usual > 0) & (whole.mean(axis=0) > 0.9), candidate, unit)
    # A rounded value errs with the variance unit² / 12, and a step holds two of them.
    return unit**2 / 6 / np.maximum(np.mean(steps**2, axis=0), np.finfo(float).tiny)


def _correlation_of_steps(values: np.ndarray) -> np.ndarray:
    """Differences keep an exact dependence and lose the near one that trends bring. A flat channel gets zeros."""
    steps = values[1:] - values[:-1]
    products = steps.T @ steps
    size = np.sqrt(products.diagonal())
    return products / np.maximum(np.outer(size, size), np.finfo(float).tiny)


def _dependent_channels(series: TimeSeries, values: np.ndarray) -> list[int]:
    correlation, floor = _correlation_of_steps(values), _DEPENDENT_BELOW + 2 * _rounding_share(values)
    if (twins := np.argwhere(np.abs(np.triu(correlation, 1)) > 1 - (floor + floor[:, None]) / 2)).size:
        return list(twins[0])
    numeric = np.flatnonzero([kind != "symbol" for kind in series.kinds])
    if len(numeric) < 3 or len(values) < 2 * len(numeric):
        return []
    spread, directions = np.linalg.eigh((correlation - np.diag(floor))[np.ix_(numeric, numeric)])
    by_chance = max(1e-3, 5 * np.sqrt(floor.max() / len(values)))  # the weight of a channel that has no part
    return list(numeric[np.linalg.norm(directions[:, spread < 0], axis=1) > by_chance])


def remarks(series: TimeSeries) -> tuple[str, ...]:
    """What a user should know of the data before trusting a result."""
    continuous = [position for position, kind in enumerate(series.kinds) if kind == "continuous"]
    found = [*series.notes, *dead_time_remarks(series)]
    if outliers := [where for position in continuous if (where := _worst_outlier(series, position))]:
        more = f" and in {len(outliers) - 3} more channels" if len(outliers) > 3 else ""
        found.append(
            f"Gross outliers can make or hide links; mask them if they are artefacts: {'; '.join(outliers[:3])}{more}."
        )
    if continuous and series.aligned and (count := _overlapping_trials(series, continuous[0])):
        found.append(
            f"{count} of {series.n_trials} epochs overlap the one before, so the trials are not independent; crop them."
        )
    return tuple(found)


def _worst_outlier(series: TimeSeries, position: int) -> str | None:
    values = series.values[:, position]
    thinned = values[:: max(1, len(values) // 256)]
    thinned = np.sort(thinned[~np.isnan(thinned)])
    if len(thinned) < 20:
        return None
    low, centre, high = (thinned[int(share * len(thinned))] for share in (0.16, 0.5, 0.84))
    distance = max(np.fmax.reduce(values) - centre, centre - np.fmin.reduce(values))
    if low == high or (deviations := 2 * distance / (high - low)) < _OUTLIER_DEVIATIONS:
        return None
    return f"{series.names[position]!r} at sample {np.nanargmax(np.abs(values - centre))} ({deviations:.0f} deviations)"


def _overlapping_trials(series: TimeSeries, position: int) -> int:
    """How many trials begin with a stretch of the one before. Differences see through baseline removal."""
    steps = np.diff(series.values[:, position].reshape(series.n_trials, -1))
    offsets = steps.shape[1] - _OVERLAP_SAMPLES
    if offsets < 1:
        return 0
    tolerance = 1e-3 * np.abs(steps[1:, :_OVERLAP_SAMPLES]).mean(axis=1, keepdims=True)
    matches = np.ones((series.n_trials - 1, offsets), dtype=bool)
    for step in range(_OVERLAP_SAMPLES):
        matches &= np.abs(steps[:-1, 1 + step : 1 + step + offsets] - steps[1:, [step]]) < tolerance
    return int(matches.any(axis=1).sum())
