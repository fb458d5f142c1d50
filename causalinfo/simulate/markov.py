"""Markov chains of a few discrete channels, with their exact measures."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import entr, expit

from causalinfo.compiling import compiled

from .signals import Seed

Column = tuple[int, int]  # channel, lag

_MOST_STATES = 2**22


class MarkovChain:
    """Binary channels that are drawn independently of each other, given the last `order` steps.

    `probability(past)` takes bits (lag, channel), from lag 1, and gives each channel's chance of a 1.
    """

    def __init__(
        self, probability: Callable[[np.ndarray], Sequence[float]], n_channels: int, order: int = 1
    ) -> None:
        self.n_channels, self.order = n_channels, order
        self._require_small(order + 1)
        # A state's bit number (lag - 1) * n_channels + channel holds that column.
        pasts = _bits(n_channels * order).reshape(-1, order, n_channels)
        self._chances = np.array([probability(past) for past in pasts], dtype=float)
        if self._chances.shape != (len(pasts), n_channels) or not (abs(self._chances - 0.5) <= 0.5).all():
            raise ValueError(f"probability must return {n_channels} numbers from 0 to 1.")

    def sample(self, rows: int, *, trials: int | None = None, rng: Seed = None) -> np.ndarray:
        """Stationary bits (rows, channel), or (trials, rows, channel)."""
        generator = np.random.default_rng(rng)
        starts = generator.choice(len(self._chances), trials or 1, p=self._stationary)
        bits = _run(self._chances, starts, generator.random((trials or 1, rows, self.n_channels)))
        return bits if trials else bits[0]

    def transfer_entropy(
        self, source: int, target: int, *, given: Iterable[int] = (), lags: int | None = None
    ) -> float:
        """In nats, at `lags` lags: by default the chain's order."""
        past = range(1, (lags or self.order) + 1)
        side = [(channel, lag) for channel in (target, *given) for lag in past]
        return self.information([(source, lag) for lag in past], [(target, 0)], side)

    def information(
        self, source: Sequence[Column], target: Sequence[Column], given: Sequence[Column] = ()
    ) -> float:
        """I(source; target | given) in nats, for columns (channel, lag)."""
        return self.entropy(target, given) - self.entropy(target, [*given, *source])

    def entropy(self, target: Sequence[Column], given: Sequence[Column] = ()) -> float:
        """H(target | given) in nats."""
        joint = self._window(max(self.order, *(lag + 1 for _, lag in (*target, *given))))

        def entropy_of(columns: Sequence[Column]) -> float:
            kept = sum(1 << (lag * self.n_channels + channel) for channel, lag in set(columns))
            return float(entr(np.bincount(np.arange(len(joint)) & kept, joint)).sum())

        return entropy_of([*target, *given]) - entropy_of(given)

    def _window(self, steps: int) -> np.ndarray:
        """The distribution of so many steps in a row, with the latest in the lowest bits."""
        self._require_small(steps)
        joint = self._stationary
        for _ in range(self.order, steps):
            joint = self._extended(joint)
        return joint

    def _extended(self, joint: np.ndarray) -> np.ndarray:
        return (joint.reshape(-1, len(self._chances), 1) * self._transitions).ravel()

    @cached_property
    def _transitions(self) -> np.ndarray:
        """(state, next step)."""
        chances = self._chances[:, None]
        return np.where(_bits(self.n_channels), chances, 1 - chances).prod(axis=2)

    @cached_property
    def _stationary(self) -> np.ndarray:
        state = np.full(len(self._chances), 1 / len(self._chances))
        for _ in range(1_000_000):
            # Averaging with the last state makes a periodic chain converge too.
            before, state = state, (state + self._extended(state).reshape(-1, len(state)).sum(axis=0)) / 2
            if np.abs(state - before).sum() < 1e-14:
                return state / state.sum()
        raise ValueError("The chain mixes too slowly for its stationary distribution to be found.")

    def _require_small(self, steps: int) -> None:
        if 2 ** (self.n_channels * steps) > _MOST_STATES:
            raise ValueError(
                f"{steps} steps of {self.n_channels} channels have more than {_MOST_STATES} states."
            )


def _bits(count: int) -> np.ndarray:
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1


@compiled()
def _run(chances: np.ndarray, starts: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    n_trials, n_rows, n_channels = uniforms.shape
    bits = np.empty(uniforms.shape, np.int64)
    for trial in range(n_trials):
        state = starts[trial]
        for row in range(n_rows):
            step = 0
            for channel in range(n_channels):
                bits[trial, row, channel] = uniforms[trial, row, channel] < chances[state, channel]
                step |= bits[trial, row, channel] << channel
            state = (state << n_channels | step) % len(chances)
    return bits


MARKOV_CHAINS = {
    "noisy_copy": MarkovChain(lambda past: [0.5, 0.1 + 0.8 * past[0, 0]], 2),
    "logistic": MarkovChain(lambda past: expit([2 * past[0, 0] - 1, past[0] @ [1.2, 0.8] - 1]), 2),
    "feedback": MarkovChain(lambda past: expit([past[0] @ [0.5, -1.0], past[0] @ [1.5, 1.0] - 1.5]), 2),
    "sparse": MarkovChain(lambda past: expit([-2.5, past[0] @ [2.0, -1.0] - 3]), 2),
    "delayed": MarkovChain(lambda past: expit([0, 1.5 * past[1, 0] - 0.75]), 2, order=2),
    "parity": MarkovChain(lambda past: [0.5, 0.15 + 0.7 * (past[0, 0] ^ past[0, 1])], 2),
}
"""Pairs in which x (channel 0) drives y (channel 1). A logistic model is exact for all but "parity"."""
