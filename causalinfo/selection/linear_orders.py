"""The evidence on the order that one Gram matrix holds. Scores are by order from 1, and the lowest is best."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, chdtri

from causalinfo.core.design import Design
from causalinfo.core.query import Columns, lagged, present
from causalinfo.estimators.linear.fit import order_criteria
from causalinfo.numerics.gram import Gram, by_lag

ECHO_LEVEL = 0.1


def at_least(scores: np.ndarray, order: int, margin: float) -> np.ndarray:
    """The scores, with those of shorter orders raised so that none of them is best."""
    floor = scores[order - 1 :].min() + margin
    return np.concatenate([np.maximum(scores[: order - 1], floor), scores[order - 1 :]])


class LinearEvidence:
    """For orders up to the design's depth, on its rows."""

    def __init__(self, design: Design, targets: Sequence[int], sources: Sequence[int]) -> None:
        self._design, self._targets, self._sources = design, targets, sources
        self._channels = range(design.series.n_channels)
        self._past = by_lag(self._channels, range(1, design.depth + 1))
        self._gram = Gram(design, self._past + present(targets))
        self._free_rows = design.n_rows - design.n_means

    def scores(self, level: float) -> np.ndarray:
        """Hannan and Quinn's criterion, with the sources in the model only if they pass `level`.

        The criterion charges for all the coefficients of a lag, so one that alone passes is let in too.
        """
        joint, statistics = self._criterion(self._channels), self._sequential_statistics()
        beyond_doubt = statistics.max(axis=(1, 2)) > chdtri(1, level / 2 / statistics.size)
        for lag in np.flatnonzero(beyond_doubt).tolist():
            joint = at_least(joint, lag + 1, statistics[lag].max() / self._free_rows)
        if set(self._sources) & set(self._targets):
            return joint
        others = [channel for channel in self._channels if channel not in self._sources]
        alone = self._criterion(others)
        lags = range(1, max(joint.argmin(), alone.argmin()) + 2)
        source = lagged(self._sources, lags)
        statistic = self._statistic(source, present(self._targets), lagged(others, lags))
        clear = chdtrc(len(source) * len(self._targets), statistic) < level / 2
        return joint if clear or beyond_doubt[alone.argmin() + 1 :].any() else alone

    def echoed_lag(self, order: int, target: int) -> int:
        """A longer lag of the target or the side information that explains the source away, or else `order`.

        A source that echoes the target would otherwise pass for that lag, however weak it is.
        """
        sources = [c for c in self._sources if c != target]
        others = [channel for channel in self._channels if channel not in sources]
        lags, now = range(1, order + 1), present([target])
        source, given = lagged(sources, lags), lagged(others, lags)
        statistic = self._statistic(source, now, given)
        longer = lagged(others, range(order + 1, self._design.depth + 1))
        if not (source and longer) or chdtrc(len(source), statistic) > ECHO_LEVEL:
            return order
        left = [self._statistic(source, now, (*given, column)) for column in longer]
        return longer[int(np.argmin(left))][1] if min(left) < statistic / 2 else order

    def last_faint_lag(self, order: int, level: float) -> int:
        """The longest at which a target depends on another channel: singly, or in a run beyond `order`. Or 0."""
        singles = self._sequential_statistics()[:, np.not_equal.outer(self._channels, self._targets)]
        peaks = np.flatnonzero(singles.max(axis=1) > chdtri(1, level / 2 / singles.size)) + 1
        gains = np.cumsum(singles[order:] - 2, axis=0)  # by Akaike's criterion
        lengths = gains.argmax(axis=0) + 1
        runs = chdtrc(lengths, gains.max(axis=0) + 2 * lengths) < level / 8 / len(lengths)
        return int(np.append(peaks, order + lengths[runs]).max(initial=0))

    def _criterion(self, channels: Sequence[int]) -> np.ndarray:
        return order_criteria(self._design, channels, self._targets, self._design.depth, gram=self._gram)[
            "hq"
        ][1:]

    def _sequential_statistics(self) -> np.ndarray:
        """(lag, channel, target): the χ² of each column, given all shorter lags and the channels before it."""
        width = len(self._past)
        squares = np.square(self._gram.root(self._gram.columns)[:, width:])
        left = np.cumsum(squares[::-1], axis=0)[::-1][: width + 1]
        statistics = (self._free_rows - np.arange(1, width + 1))[:, None] * np.log(left[:-1] / left[1:])
        return statistics.reshape(self._design.depth, -1, len(self._targets))

    def _statistic(self, source: Columns, target: Columns, given: Columns) -> float:
        """The likelihood-ratio χ²."""
        left = self._gram.root(given + source + target)[len(given) :, -len(target) :]
        reduced, full = (np.linalg.slogdet(part.T @ part).logabsdet for part in (left, left[len(source) :]))
        return float((self._free_rows - len(given) - len(source)) * (reduced - full))
