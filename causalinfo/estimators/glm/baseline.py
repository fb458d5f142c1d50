"""Changes of rate that no channel causes: within a trial, from trial to trial, and over a recording."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from causalinfo.core.design import Design
from causalinfo.core.locking import locked_scale, may_be_locked

MOST_KNOTS = 1024

_FEWEST_KNOTS = 16
_FEWEST_ROWS_PER_KNOT = 32
_DRIFT_KNOTS = 16
_DRIFT_LEVEL = 1e-4
_PARTS = 8  # of a trial or of a stretch: their spread is the yardstick for differences between wholes
_ROWS_PER_LEVEL = 200


class Baseline(NamedTuple):
    spacing: int | None = None  # samples between knots in the time within a trial
    slow: str | None = None  # "trials": a level for each trial; "drift": knots over the whole recording

    def columns(self, design: Design) -> sparse.csr_array | None:
        """(row, column). The intercept stands in for the first column of each part."""
        parts = []
        if self.spacing:
            time = design.time - design.time.min()
            parts.append(_hats(time, -(-int(time.max()) // self.spacing)))
        if self.slow == "trials":
            parts.append(sparse.eye_array(design.series.n_trials, format="csr")[design.trial])
        if self.slow == "drift":
            parts.append(_hats(np.arange(design.n_rows), min(_DRIFT_KNOTS, design.n_rows // 64)))
        return sparse.hstack([part[:, 1:] for part in parts], format="csr") if parts else None

    @property
    def notes(self) -> tuple[str, ...]:
        slow = {
            "trials": "The rates differ between trials, so each trial has its own baseline level.",
            "drift": "The rates drift, so the baseline follows the time in the recording.",
        }
        return (slow[self.slow],) if self.slow else ()


def _hats(position: np.ndarray, n_intervals: int) -> sparse.csr_array:
    """Linear splines with evenly spaced knots."""
    n_intervals = max(n_intervals, 1)
    scaled = position * (n_intervals / max(position.max(), 1))
    knot = np.minimum(scaled.astype(int), n_intervals - 1)
    share = scaled - knot
    entries = np.column_stack([1 - share, share]).ravel(), np.column_stack([knot, knot + 1]).ravel()
    return sparse.csr_array((*entries, 2 * np.arange(len(knot) + 1)), (len(knot), n_intervals + 1))


class Survey:
    """Chooses the baseline for a set of channels.

    It must follow the sources' rates as well as the target's: whatever it misses in both reads as a link.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self._scales: dict[int, int | None] = {}
        self._changes: dict[tuple[int, str], tuple[float, float]] = {}

    def baseline(self, channels: Sequence[int], *, in_time: bool) -> Baseline:
        """`in_time` is False for a question without lags, whose rows may be in any order."""
        spacing = self._spacing(channels) if may_be_locked(self.design) else None
        return Baseline(spacing, self._slow(channels) if in_time else None)

    def _spacing(self, channels: Sequence[int]) -> int:
        design = self.design
        for channel in channels:
            if channel not in self._scales:
                values, labels = design.series.values[:, channel], design.series.labels[channel]
                self._scales[channel] = locked_scale(design, values, symbolic=bool(labels))
        span = int(np.ptp(design.time)) + 1
        wanted = min([span // _FEWEST_KNOTS, *(scale // 2 for c in channels if (scale := self._scales[c]))])
        return max(wanted, -(-span // MOST_KNOTS), -(-_FEWEST_ROWS_PER_KNOT * span // design.n_rows))

    def _slow(self, channels: Sequence[int]) -> str | None:
        for kind, edges in self._edges.items():
            for channel in channels:
                if (channel, kind) not in self._changes:
                    self._changes[channel, kind] = self._change(channel, edges, kind == "trials")
            pvalues, shares = np.transpose([self._changes[channel, kind] for channel in channels])
            # Levels would swallow a channel that mostly tells trials apart, such as the condition.
            if np.count_nonzero(pvalues < _DRIFT_LEVEL) > 1 and (kind == "drift" or shares.max() < 0.5):
                return kind
        return None

    @cached_property
    def _edges(self) -> dict[str, np.ndarray]:
        """For each kind of slow change that the rows allow, the edges of the wholes that it compares."""
        design, edges = self.design, {}
        if 2 < design.series.n_trials <= MOST_KNOTS:
            trials = np.append(np.flatnonzero(np.diff(design.trial, prepend=-1)), design.n_rows)
            if (
                len(trials) > 3
                and np.diff(trials).min() >= _PARTS
                and np.diff(trials).mean() >= _ROWS_PER_LEVEL
            ):
                edges["trials"] = trials
        if design.n_rows >= 4 * _PARTS**2:
            edges["drift"] = np.linspace(0, design.n_rows, _PARTS + 1).astype(int)
        return edges

    def _change(self, channel: int, edges: np.ndarray, aligned: bool) -> tuple[float, float]:
        """The p-value for equal means in the wholes, and the share of the variance that lies between them."""
        values = self.design.series.values[:, channel][self.design.rows]
        values = values - values.mean()
        starts = (edges[:-1, None] + np.diff(edges)[:, None] * np.arange(_PARTS) // _PARTS).ravel()
        means = (np.add.reduceat(values, starts) / np.diff(starts, append=len(values))).reshape(-1, _PARTS)
        if aligned:
            means -= means.mean(axis=0)
        between, within = means.mean(axis=1).var(ddof=1), means.var(axis=1, ddof=1).mean()
        ratio = _PARTS * between / max(within, 1e-12 * between, 1e-300)
        pvalue = fdtrc(len(means) - 1, (len(means) - aligned) * (_PARTS - 1), ratio)
        return float(pvalue), between * len(values) / max(values @ values, 1e-300)
