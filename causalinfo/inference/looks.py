"""The ways in which a test looks at a source's lags, and one p-value for them all."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from causalinfo.numerics.tails import log_f_tail

_NESTED_ORDERS = 1, 2, 4
_ORDERS_SHARE = 0.2  # of the level; the single lags have the rest


class Looks(NamedTuple):
    """Each look sums the χ² of some features of the source's columns, which are in order of lag.

    The first `n_nested` features are the columns, each given those before it. In a scan, the source's innovations
    follow: each column given the older ones.
    """

    n_nested: int
    members: np.ndarray  # (look, feature)
    shares: np.ndarray  # (look,): of the level
    delays: np.ndarray  # (look,): the lag of a look at a single one, and otherwise −1

    @property
    def scans(self) -> bool:
        return self.members.shape[1] > self.n_nested

    def mixtures(self, roots: np.ndarray) -> list[np.ndarray]:
        """Each kind of feature as orthonormal mixtures (source, coordinate, feature).

        `roots` (source, column, column) are the triangles of the sources' columns, the oldest first.
        """
        nested = np.linalg.qr(roots[..., ::-1][..., : self.n_nested]).Q
        innovations = np.broadcast_to(np.eye(roots.shape[-1])[::-1], roots.shape)
        return [nested, innovations] if self.scans else [nested]

    def features(self, columns: np.ndarray) -> np.ndarray:
        """(feature, row), from one source's (column, row). What the others determine of a column counts for nothing."""
        orthonormal, root = np.linalg.qr(columns[::-1].T)
        orthonormal *= np.abs(root.diagonal()) > 1e-11 * np.abs(root).max()
        return np.concatenate(self.mixtures(root[None]), axis=2)[0].T @ orthonormal.T

    def log_pvalues(self, chi_squares: np.ndarray, width: int, df: float) -> np.ndarray:
        """(..., look), from (..., feature), each with `width` degrees of freedom."""
        numerator = self.members.sum(axis=1) * width
        return log_f_tail(chi_squares @ self.members.T / numerator, numerator, df)


@lru_cache(maxsize=64)
def looks_at(lags: tuple[int, ...], *, scan: bool) -> Looks:
    """One look at all the columns; or in a scan, one at each lag and at the orders 1, 2, 4, 8 and so on."""
    if not scan:
        return Looks(len(lags), np.ones((1, len(lags))), np.ones(1), np.array([-1]))
    nested, innovations = np.array([lag for lag in lags if lag <= _NESTED_ORDERS[-1]]), np.array(lags)
    singles = np.unique(lags)
    orders = np.unique(np.minimum(2 ** np.arange((lags[-1] - 1).bit_length() + 1), lags[-1]))
    short = orders[:, None] <= _NESTED_ORDERS[-1]
    by_order = np.hstack([short & (nested <= orders[:, None]), ~short & (innovations <= orders[:, None])])
    by_lag = np.hstack([np.zeros((len(singles), len(nested))), innovations == singles[:, None]])
    shares = np.append(_ORDERS_SHARE * falling(np.sqrt(orders)), (1 - _ORDERS_SHARE) * by_delay(singles))
    return Looks(
        len(nested), np.vstack([by_order, by_lag]), shares, np.append(np.full(len(orders), -1), singles)
    )


def by_delay(lags: np.ndarray) -> np.ndarray:
    """Shares that add up to 1: half for the first few lags, and half spread evenly, as a delay may be anything."""
    return (falling(lags**2) + 1 / len(lags)) / 2


def falling(lags: np.ndarray) -> np.ndarray:
    """Shares that add up to 1. Short delays are the likelier."""
    shares = 1 / np.maximum(lags, 1)
    return shares / shares.sum()


def combined(log_pvalues: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The log of Cauchy's combination along the last axis, which holds however they depend (Liu and Xie, 2020).

    A look with nothing to see has a p-value near 1, which would outweigh any evidence. So the result is at most
    twice Bonferroni's bound. A tighter cap would leave too many middling p-values for them to be pooled.
    """
    if log_pvalues.shape[-1] == 1:
        return log_pvalues[..., 0]
    pvalues = np.exp(np.clip(log_pvalues, -600, -1e-4))
    pooled = np.log(np.arctan2(1, (1 / np.tan(np.pi * pvalues)) @ shares) / np.pi)
    return np.minimum(pooled, np.log(2) + np.min(log_pvalues - np.log(shares), axis=-1))
