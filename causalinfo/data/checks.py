"""What makes channels unusable together, and what deserves a remark."""

import numpy as np
from scipy.linalg import lapack

from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries
from causalinfo.data.sorting import dead_time_remarks

_DEPENDENT_BELOW = 1e-9  # an eigenvalue of the correlations; rounding to float32 leaves about 1e-13
_ROWS_A_CHANNEL = 32
_OUTLIER_DEVIATIONS = 15
_OVERLAP_SAMPLES = 12


def require_usable(series: TimeSeries, valid: np.ndarray) -> None:
    """Refuses infinite, empty, constant, duplicate and linearly dependent channels."""
    _require_finite(series)
    values = series.values if valid.all() else series.values[valid]
    if not len(values):
        name = series.names[np.isnan(series.values).sum(axis=0).argmax()]
        raise DataError(f"No sample is present in all channels; {name!r} lacks the most. Leave it out.")
    for position in np.flatnonzero(values.min(axis=0) == values.max(axis=0)):
        raise DataError(
            f"Channel {series.names[position]!r} is constant, so it carries nothing. Leave it out."
        )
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
            f"Channels {names} are linearly dependent, most likely through an average reference, interpolation "
            "or the removal of ICA components. Use a physical reference or source space: dropping one channel "
            "lifts this error, but the links found then depend on which one is dropped."
        )


def _plainly_independent(values: np.ndarray) -> bool:
    correlation = _correlation_of_steps(values)
    return not lapack.dpotrf(correlation - 1e3 * _DEPENDENT_BELOW * np.eye(len(correlation)))[1]


def _correlation_of_steps(values: np.ndarray) -> np.ndarray:
    """Differences keep an exact dependence and lose the near one that trends bring. A flat channel gets zeros."""
    steps = values[1:] - values[:-1]
    products = steps.T @ steps
    size = np.sqrt(products.diagonal())
    return products / np.maximum(np.outer(size, size), np.finfo(float).tiny)


def _dependent_channels(series: TimeSeries, values: np.ndarray) -> list[int]:
    correlation = _correlation_of_steps(values)
    if (twins := np.argwhere(np.abs(np.triu(correlation, 1)) > 1 - _DEPENDENT_BELOW)).size:
        return list(twins[0])
    numeric = np.flatnonzero([kind != "symbol" for kind in series.kinds])
    if len(numeric) < 3 or len(values) < 2 * len(numeric):
        return []
    spread, directions = np.linalg.eigh(correlation[np.ix_(numeric, numeric)])
    return list(numeric[np.linalg.norm(directions[:, spread < _DEPENDENT_BELOW], axis=1) > 1e-3])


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
