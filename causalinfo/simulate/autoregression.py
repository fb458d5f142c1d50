"""Gaussian vector autoregressions and their exact information measures.

The measures come from regressions on the process's autocovariances, a route that shares nothing with the
estimators and so can judge them.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from causalinfo.compiling import compiled

from .signals import BURN_IN, Seed

Channels = int | Sequence[int]
Columns = Sequence[tuple[int, int]]
Side = Literal["past", "present"]

_LIMIT_TOLERANCE = 1e-11
_MOST_COLUMNS = 8192


class VARProcess:
    """x[t] = x[t-1] @ coefficients[0] + x[t-2] @ coefficients[1] + ... + noise[t].

    `coefficients` is (lag, source, target), or (source, target) at order 1. `covariance` is that of the
    noise, and the identity unless given. Measures are in nats, and `lags=None` gives their limit over an
    infinite past.
    """

    def __init__(self, coefficients: ArrayLike, covariance: ArrayLike | None = None) -> None:
        self.coefficients = np.array(coefficients, dtype=float, ndmin=3, order="C")
        if self.coefficients.ndim != 3 or self.coefficients.shape[1] != self.coefficients.shape[2]:
            raise ValueError(f"coefficients must be (lag, source, target); got {self.coefficients.shape}.")
        self.order, self.n_channels = self.coefficients.shape[:2]
        self.covariance = np.eye(self.n_channels) if covariance is None else np.array(covariance, dtype=float)
        if self.covariance.shape != self.coefficients.shape[1:]:
            raise ValueError(
                f"covariance must be {self.coefficients.shape[1:]}; got {self.covariance.shape}."
            )

    def __repr__(self) -> str:
        return f"VARProcess({self.n_channels} channels, order {self.order}, radius {self.radius:.3g})"

    @property
    def graph(self) -> np.ndarray:
        """(source, target): whether any lag acts. The diagonal holds each channel's own past."""
        return np.any(self.coefficients != 0, axis=0)

    @cached_property
    def radius(self) -> float:
        """The largest modulus among the roots. The process is stationary below 1."""
        return float(np.abs(np.linalg.eigvals(self._companion)).max())

    def sample(self, rows: int, *, trials: int | None = None, rng: Seed = None) -> np.ndarray:
        """Draw (rows, channel), or (trials, rows, channel) with independent trials."""
        noise = np.random.default_rng(rng).standard_normal((trials or 1, BURN_IN + rows, self.n_channels))
        series = noise @ np.linalg.cholesky(self.covariance).T
        _recurse(series, self.coefficients)
        return np.ascontiguousarray(series[:, BURN_IN:] if trials else series[0, BURN_IN:])

    def autocovariance(self, lags: int) -> np.ndarray:
        """(lags + 1, channel, channel): entry [l, i, j] is Cov(x_i[t - l], x_j[t])."""
        terms = list(self._state_covariance[:, : self.n_channels].reshape(self.coefficients.shape))
        while len(terms) <= lags:
            terms.append(sum(terms[-lag] @ a for lag, a in enumerate(self.coefficients, 1)))
        return np.array(terms[: lags + 1])

    def column_covariance(self, columns: Columns) -> np.ndarray:
        """The covariance matrix of (channel, lag) columns."""
        channel, lag = np.array(columns).T
        ahead = self.autocovariance(lag.max())
        both_ways = np.concatenate([ahead[:0:-1].transpose(0, 2, 1), ahead])
        return both_ways[lag.max() + lag[:, None] - lag, channel[:, None], channel]

    def information(self, source: Columns, target: Columns, given: Columns = ()) -> float:
        """I(source; target | given) between blocks of (channel, lag) columns."""
        return self.entropy(target, given) - self.entropy(target, [*given, *source])

    def entropy(self, target: Columns, given: Columns = ()) -> float:
        """H(target | given) between blocks of (channel, lag) columns."""
        factor = linalg.cholesky(self.column_covariance([*given, *target]), lower=True)
        deviations = np.diag(factor)[len(given) :]
        return float(np.log(np.sqrt(2 * np.pi * np.e) * deviations).sum())

    def transfer_entropy(
        self,
        source: Channels,
        target: Channels,
        *,
        given: Channels = (),
        lags: int | None = None,
        side: Side = "past",
    ) -> float:
        """I(source's past; target's present | the pasts of target and given): half of Geweke's index."""

        def at(order: int) -> float:
            known = _past(target, order) + _side_information(given, order, side)
            return self.information(_past(source, order), _present(target), known)

        return self._limit(at) if lags is None else at(lags)

    def instantaneous_exchange(
        self,
        source: Channels,
        target: Channels,
        *,
        given: Channels = (),
        lags: int | None = None,
        side: Side = "past",
    ) -> float:
        """I(source's present; target's present | the pasts of source, target and given)."""

        def at(order: int) -> float:
            known = _past(source, order) + _past(target, order) + _side_information(given, order, side)
            return self.information(_present(source), _present(target), known)

        return self._limit(at) if lags is None else at(lags)

    def directed_information(
        self,
        source: Channels,
        target: Channels,
        *,
        given: Channels = (),
        lags: int | None = None,
        side: Side = "past",
    ) -> float:
        """I(source's past and present; target's present | the pasts of target and given)."""

        def at(order: int) -> float:
            known = _past(target, order) + _side_information(given, order, side)
            return self.information(_past(source, order) + _present(source), _present(target), known)

        return self._limit(at) if lags is None else at(lags)

    def _limit(self, at: Callable[[int], float]) -> float:
        order = 8 * self.order
        value = at(order)
        while 2 * order * self.n_channels <= _MOST_COLUMNS:
            order *= 2
            previous, value = value, at(order)
            if abs(value - previous) < _LIMIT_TOLERANCE:
                return value
        raise ValueError(f"The measure has not converged at {order} lags; ask for a finite number of lags.")

    @cached_property
    def _companion(self) -> np.ndarray:
        companion = np.eye(self.order * self.n_channels, k=-self.n_channels)
        companion[: self.n_channels] = self.coefficients.reshape(-1, self.n_channels).T
        return companion

    @cached_property
    def _state_covariance(self) -> np.ndarray:
        if self.radius >= 1:
            raise ValueError(f"Exact measures need a stationary process; the radius is {self.radius:.4g}.")
        noise = np.zeros_like(self._companion)
        noise[: self.n_channels, : self.n_channels] = self.covariance
        return linalg.solve_discrete_lyapunov(self._companion, noise)


def random_var(
    channels: int, order: int = 1, *, density: float = 0.2, radius: float = 0.9, rng: Seed = None
) -> VARProcess:
    """A sparse VAR with floor(density · channels²) links between distinct channels.

    Each link acts at one random lag with a random sign. All share the largest strength 0.99^k that keeps the
    roots within `radius`. With `radius=0.998` this is the usual benchmark of neural Granger causality.
    """
    if radius <= 0:
        raise ValueError(f"radius must be positive; got {radius}.")
    generator = np.random.default_rng(rng)
    source, target = random_links(channels, int(density * channels**2), generator)
    signs = np.zeros((order, channels, channels))
    signs[generator.integers(order, size=len(source)), source, target] = generator.choice(
        [-1, 1], len(source)
    )
    unstable, stable = -1, 2048
    while stable - unstable > 1:
        middle = (unstable + stable) // 2
        if VARProcess(0.99**middle * signs).radius <= radius:
            stable = middle
        else:
            unstable = middle
    return VARProcess(0.99**stable * signs)


def random_links(channels: int, links: int, generator: np.random.Generator) -> np.ndarray:
    """(2, links): the sources and targets of distinct ordered pairs, without self-links."""
    pairs = np.argwhere(~np.eye(channels, dtype=bool))
    if not 0 <= links <= len(pairs):
        raise ValueError(f"{channels} channels have room for {len(pairs)} links; {links} were asked for.")
    return pairs[generator.choice(len(pairs), links, replace=False)].T


def _columns(channels: Channels, lags: Iterable[int]) -> list[tuple[int, int]]:
    return [(int(channel), lag) for lag in lags for channel in np.atleast_1d(channels)]


def _past(channels: Channels, order: int) -> list[tuple[int, int]]:
    return _columns(channels, range(1, order + 1))


def _present(channels: Channels) -> list[tuple[int, int]]:
    return _columns(channels, [0])


def _side_information(channels: Channels, order: int, side: Side) -> list[tuple[int, int]]:
    if side not in ("past", "present"):
        raise ValueError(f"side must be 'past' or 'present'; got {side!r}.")
    return _columns(channels, range(0 if side == "present" else 1, order + 1))


@compiled()
def _recurse(series: np.ndarray, coefficients: np.ndarray) -> None:
    """Turn (trial, time, channel) noise into the process, in place."""
    lags, sources, targets = np.nonzero(coefficients)
    weights = np.array([coefficients[lags[i], sources[i], targets[i]] for i in range(len(lags))])
    for trial in series:
        for t in range(len(coefficients), len(trial)):
            for i in range(len(weights)):
                trial[t, targets[i]] += weights[i] * trial[t - 1 - lags[i], sources[i]]
