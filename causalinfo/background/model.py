"""A channel as terms of time plus an autoregression. The terms compete with the channel's own past."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import lapack

from causalinfo.core.signals import history_of
from causalinfo.numerics.tails import log_f_tail

OWN_LAGS = 8
_ROWS_A_LAG = 25
_MOST_A_ROW = 30  # noise variances


class Term(NamedTuple):
    """Some regressors, or a mean for each phase of a `period`."""

    kind: str  # "trend", "steps", "bump", "wave", "season", "growth" or "response"
    columns: np.ndarray  # (column, sample)
    at: tuple[float, ...] = ()  # the samples of steps, of a kink or of a bump's top, or a cycle's length
    period: int = 0
    n_rivals: float = 1  # the candidates that it was chosen from

    @property
    def size(self) -> int:
        return len(self.columns) + max(self.period - 1, 0)


class Channel:
    """One unbroken recording of a channel, which holds 0 where it is not `valid`."""

    def __init__(self, values: np.ndarray, valid: np.ndarray) -> None:
        history = history_of(valid)
        self.values, self.valid, self.length = values, valid, len(values)
        affordable = min(np.count_nonzero(valid) // _ROWS_A_LAG, history.mean() // 2)
        self.order = int(np.clip(affordable, 1, OWN_LAGS))
        self.is_row = history[self.order :] >= self.order
        self.n_rows = int(np.count_nonzero(self.is_row))

    def windows(self, signal: np.ndarray) -> np.ndarray:
        """(lag, sample from `order` on): the signal at the lags from `order` down to 0, centred on the rows."""
        return self.centred(
            np.array([signal[first : first + len(self.is_row)] for first in range(self.order + 1)])
        )

    def centred(self, columns: np.ndarray) -> np.ndarray:
        """It may overwrite them."""
        if self.n_rows == len(self.is_row):
            columns -= columns.sum(axis=1, keepdims=True) / self.n_rows
            return columns
        return (columns - (columns @ self.is_row / self.n_rows)[:, None]) * self.is_row

    def filtered(self, columns: np.ndarray, taps: np.ndarray) -> np.ndarray:
        return self.centred(np.array([np.correlate(column, taps) for column in columns]))

    def phase_means(self, signal: np.ndarray, period: int) -> np.ndarray:
        """(sample,). A slow curve is taken out first, since a trend would leave a sawtooth in them."""
        curves = (
            legvander(np.linspace(-1, 1, self.length), min(self.length // (2 * period), 3)).T * self.valid
        )
        phase, means = np.arange(self.length) % period, np.zeros(self.length)
        for _ in range(2):
            even = signal * self.valid - least_squares(curves, signal - means) @ curves
            means = (np.bincount(phase, even) / np.maximum(np.bincount(phase, self.valid), 1))[phase]
        return means


class Model:
    """The fit of some terms, by least squares on data that the autoregression has whitened."""

    def __init__(self, channel: Channel, terms: Sequence[Term] = ()) -> None:
        self.channel, self.terms = channel, tuple(terms)
        self.period = max((term.period for term in terms), default=0)
        self.df = channel.n_rows - channel.order - 1 - sum(term.size for term in terms)
        self.season = self.response = np.zeros(channel.length)
        self._autoregress(channel.values) if not terms else self._fit()

    def _fit(self) -> None:
        channel, columns = self.channel, np.vstack([term.columns for term in self.terms])
        taps, weights = np.eye(channel.order + 1)[-1], np.zeros(len(columns))
        for _ in range(3 if self.period and len(columns) else 2):
            if len(columns):
                both = channel.filtered(np.vstack([columns, channel.values - self.season]), taps)
                weights = least_squares(both[:-1], both[-1])
            left = channel.values - weights @ columns
            if self.period:
                self.season = channel.phase_means(left, self.period)
            self._autoregress(left - self.season)
            taps = self.taps
        responding = np.repeat(
            [t.kind == "response" for t in self.terms], [len(t.columns) for t in self.terms]
        )
        self.response = (weights * responding) @ columns

    def _autoregress(self, left: np.ndarray) -> None:
        self.left = left
        self.windows = self.channel.windows(left)
        self.whitening = whitening(self.windows @ self.windows.T)
        self.taps = self.whitening[:, -1] / self.whitening[-1, -1]
        self.squares = float(self.whitening[-1, -1] ** -2)
        self.innovations = self.taps @ self.windows

    @property
    def n_spans(self) -> float:
        """How many times the recording holds the autoregression's memory of its level."""
        return float(self.channel.n_rows * self.taps.sum() / max(np.abs(np.cumsum(self.taps[:-1])).sum(), 1))

    def log_pvalue(self, simpler: "Model", inflation: float = 1) -> float:
        """Of the F test of what this model adds to a simpler one."""
        added = max(simpler.df - self.df, 1)
        noise = self.squares / max(self.df, 1)
        # No row may count for much, or two glitches would make a season.
        gain = np.minimum(
            np.square(simpler.innovations) - np.square(self.innovations), _MOST_A_ROW * noise
        ).sum()
        if self.df < added or gain <= 0:
            return 0.0
        # Nor may a burst of noise, or a cluster of rare events, pass for a change of level.
        change = np.square(simpler.innovations - self.innovations)
        noise = max(noise, change @ np.square(self.innovations) / change.sum())
        return float(log_f_tail(gain / noise / added / inflation, added, self.df))


def least_squares(columns: np.ndarray, response: np.ndarray) -> np.ndarray:
    return lapack.dpotrs(_root(columns @ columns.T), columns @ response)[0]


def whitening(products: np.ndarray) -> np.ndarray:
    """The upper triangle that makes columns with these inner products orthonormal."""
    return lapack.dtrtri(_root(products))[0]


def _root(products: np.ndarray) -> np.ndarray:
    """A faint ridge allows for filtered data, and for columns that repeat others."""
    products.flat[:: len(products) + 1] += 1e-11 * products.diagonal() + 1e-30
    return lapack.dpotrf(products, clean=True)[0]
