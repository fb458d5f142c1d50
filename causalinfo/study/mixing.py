"""Sensor mixing: one source seen by several noisy sensors is true Granger causality, but no interaction.

Mixing makes two channels alike at lag 0, and looks the same when the recording is played backwards. A real
influence changes its direction (Haufe and others, 2013).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from causalinfo.core.design import Design
from causalinfo.core.measures import Roles
from causalinfo.estimators.linear.fit import var_columns
from causalinfo.execution.run import Run
from causalinfo.inference.jackknife import Spread, row_groups

_LIKELY_MIXED = 0.2  # the innovations' correlation when each sensor's noise has three times the source's size
_FALSE_ALARMS = 1e-3
_ROWS_TO_INSPECT = 600
_REGRESSORS_TO_INSPECT = (50, 3000)
_FEWEST_FREE_ROWS = 20


def time_reversal(
    values: Callable[[Design], np.ndarray], design: Design, run: Run, *, n_groups: int = 20
) -> tuple[np.ndarray, np.ndarray]:
    """Time-reversed scores and their one-sided p-values, each (source, target), for any estimator.

    `values` estimates the (source, target) matrix on any rows. It is called twice, and twice more for each of
    the jackknife's `n_groups`. With no groups, the p-values are NaN.
    """
    backwards = design.backwards()

    def score(rows: np.ndarray) -> np.ndarray:
        return reversal_score(values(design.subset(rows)), values(backwards.subset(rows[::-1])))

    scores = score(np.ones(design.n_rows, dtype=bool))
    if not n_groups:
        return scores, np.full_like(scores, np.nan)
    groups = row_groups(design, n_groups)
    rests = run.track((groups != group for group in np.unique(groups)), groups.max() + 1, "time reversal")
    return scores, Spread.of(scores, map(score, rests)).pvalue_above_zero(scores)


def reversal_score(forwards: np.ndarray, backwards: np.ndarray) -> np.ndarray:
    """The net value less that of the reversed recording, for arrays that begin with (source, target)."""
    with np.errstate(invalid="ignore"):  # an exact prediction is infinite
        change = forwards - backwards
        return change - change.swapaxes(0, 1)


def mixing_notes(design: Design, roles: Roles) -> tuple[str, ...]:
    """A note if a source and a target share much at lag 0 that no channel's past explains.

    It fits a VAR to the first rows alone, so its cost does not grow with the recording.
    """
    channels = [channel for channel, kind in enumerate(design.series.kinds) if kind == "continuous"]
    if len(channels) < 2 or not design.depth:
        return ()
    # A short VAR clears most data. Too few lags can look like mixing, so a long one has the last word.
    for order in sorted(
        {min(design.depth, max(width // len(channels), 1)) for width in _REGRESSORS_TO_INSPECT}
    ):
        correlation = _clear_correlations(design, channels, order, roles)
        if not (count := int(np.count_nonzero(correlation))):
            return ()
    strongest = np.unravel_index(np.abs(correlation).argmax(), correlation.shape)
    first, second = (design.series.names[channels[each]] for each in strongest)
    others = f", the most of {count} such pairs" * (count > 1)
    return (
        f"{first!r} and {second!r} correlate at lag 0 beyond what the past explains "
        f"(r = {correlation[strongest]:.2f}{others}). Sensor mixing is likely if these are nearby sensors; "
        "slow sampling or a hidden common input does the same. Check directions with time_reversed=True in "
        "network or spectral_granger.",
    )


def _clear_correlations(design: Design, channels: Sequence[int], order: int, roles: Roles) -> np.ndarray:
    """The innovations' correlations, once for each link; 0 where they are small or chance could give them."""
    width = order * len(channels)
    if (df := min(design.n_rows, max(_ROWS_TO_INSPECT, 3 * width)) - width) < _FEWEST_FREE_ROWS:
        return np.zeros(0)
    residuals = _residuals(design.columns(var_columns(channels, order), slice(df + width)), width)
    correlation = residuals.T @ residuals
    np.fill_diagonal(correlation, 0)
    if np.abs(correlation).max() <= _LIKELY_MIXED:
        return np.zeros(0)
    asked = np.outer(np.isin(channels, roles.source), np.isin(channels, roles.target))
    asked = np.triu(asked | asked.T, 1)
    persistence = np.einsum("rc,rc->c", residuals[1:], residuals[:-1])
    shared = np.abs(np.outer(persistence, persistence))
    error = np.sqrt((1 + shared) / (1 - shared) / df)  # Bartlett's, for residuals that are not white
    chance = np.tanh(-ndtri(_FALSE_ALARMS / max(2 * asked.sum(), 1)) * error)
    return np.where(asked & (np.abs(correlation) > np.maximum(chance, _LIKELY_MIXED)), correlation, 0)


def _residuals(block: np.ndarray, width: int) -> np.ndarray:
    """Of the later columns on the first `width`, scaled to unit length."""
    block -= block.mean(axis=0)
    products = block.T @ block
    ridge = 1e-12 * len(block) * np.eye(width)
    weights = np.linalg.solve(products[:width, :width] + ridge, products[:width, width:])
    residuals = block[:, width:] - block[:, :width] @ weights
    return residuals / np.sqrt(np.einsum("rc,rc->c", residuals, residuals) + 1e-12)
