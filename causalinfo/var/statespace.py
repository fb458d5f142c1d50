"""Geweke's indices from one VAR, through the Kalman filter for the channels that are left out.

Leaving channels out of a VAR gives a model of infinite order, which no second regression reaches. But the
only unknowns are the last few values of the hidden channels, so a Riccati equation of that size gives the
reduced model exactly, and serves every target.

`coefs` has axes (..., lag, target, source) with lag 1 first, and `cov`, the covariance of the innovations,
has axes (..., channel, channel). Leading axes hold a batch of models.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MAX_DOUBLINGS = 50  # each one doubles the length of the past that the filter has seen
_FORGOTTEN = 1e-9  # the next correction is of the order of this number's square


class HiddenFilter(NamedTuple):
    """The steady Kalman filter for the last values of hidden channels, given the past of all others.

    Its error `d` obeys `d[t+1] = transition @ d[t] + noise`, and a visible channel's innovation in the
    reduced model is its innovation in the full model plus `loading @ d[t]`.
    """

    loading: np.ndarray  # (..., hidden set, channel, state)
    error_cov: np.ndarray  # (..., hidden set, state, state)
    transition: np.ndarray  # (..., hidden set, state, state)
    noise_cross_cov: np.ndarray  # (..., hidden set, state, channel): of the noise with the full innovations

    def added_variance(self) -> np.ndarray:
        """What hiding adds to each visible channel's innovation variance: (..., hidden set, channel)."""
        return np.sum((self.loading @ self.error_cov) * self.loading, axis=-1)


class GewekeIndices(NamedTuple):
    """Log ratios of innovation variances: twice the information rates in nats."""

    forward: np.ndarray
    backward: np.ndarray
    instantaneous: np.ndarray
    total: np.ndarray


def geweke_indices(
    coefs: np.ndarray,
    cov: np.ndarray,
    source: Sequence[int],
    target: Sequence[int],
    given: Sequence[int] = (),
) -> GewekeIndices:
    """The indices between two blocks of channels, given the past of a third; all others are left out."""
    n_source, n_target = len(source), len(target)
    joint = reduced_covariance(coefs, cov, [*source, *target, *given])
    source_alone = _block_log_det(reduced_covariance(coefs, cov, [*source, *given]), 0, n_source)
    target_alone = _block_log_det(reduced_covariance(coefs, cov, [*target, *given]), 0, n_target)
    source_joint = _block_log_det(joint, 0, n_source)
    target_joint = _block_log_det(joint, n_source, n_target)
    both = _block_log_det(joint, 0, n_source + n_target)
    return GewekeIndices(
        forward=target_alone - target_joint,
        backward=source_alone - source_joint,
        instantaneous=source_joint + target_joint - both,
        total=source_alone + target_alone - both,
    )


def conditional_indices(coefs: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """Each directed index given all other channels: (..., source, target), NaN on the diagonal."""
    coefs, cov = standardized(coefs, cov)
    channels = np.arange(cov.shape[-1])
    indices = np.log1p(hidden_filter(coefs, cov, channels[:, None]).added_variance())
    indices[..., channels, channels] = np.nan
    return indices


def reduced_covariance(coefs: np.ndarray, cov: np.ndarray, kept: Sequence[int]) -> np.ndarray:
    """The innovation covariance of the `kept` channels, in that order, given their own infinite past."""
    hidden = np.setdiff1d(np.arange(cov.shape[-1]), kept)
    if hidden.size:
        kalman = hidden_filter(*standardized(coefs, cov), hidden[None])
        loading = kalman.loading[..., 0, :, :] * _deviations(cov)[..., None]
        cov = cov + loading @ kalman.error_cov[..., 0, :, :] @ loading.mT
    return cov[..., list(kept), :][..., list(kept)]


def standardized(coefs: np.ndarray, cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same model in units that give every innovation a variance of 1."""
    deviations = _deviations(cov)
    rows, columns = deviations[..., :, None], deviations[..., None, :]
    return coefs * (columns / rows)[..., None, :, :], cov / (rows * columns)


def hidden_filter(coefs: np.ndarray, cov: np.ndarray, hidden: np.ndarray) -> HiddenFilter:
    """One filter for each row of `hidden`, an array of channel positions with axes (hidden set, member)."""
    n_hidden = hidden.shape[1]
    select = np.eye(cov.shape[-1])[hidden]
    precision = np.linalg.inv(cov)[..., None, :, :]
    loading = np.moveaxis(coefs[..., hidden], (-4, -2), (-2, -4))
    loading = loading.reshape(*loading.shape[:-2], -1)

    # Regressing the hidden innovations on the visible ones leaves uncorrelated state and observation noise.
    own_noise = np.linalg.inv(select @ precision @ select.mT)
    own_dynamics = own_noise @ select @ precision @ loading
    observed = loading - select.mT @ own_dynamics
    information = observed.mT @ precision @ observed
    companion = np.zeros_like(information) + np.eye(loading.shape[-1], k=-n_hidden)
    companion[..., :n_hidden, :] = own_dynamics
    state_noise = np.zeros_like(information)
    state_noise[..., :n_hidden, :n_hidden] = own_noise

    error_cov = solve_riccati(companion, information, state_noise)
    transition = np.linalg.solve(np.eye(loading.shape[-1]) + information @ error_cov, companion.mT).mT
    noise_cross_cov = -transition @ error_cov @ observed.mT
    noise_cross_cov[..., :n_hidden, :] += own_noise @ select
    return HiddenFilter(loading, error_cov, transition, noise_cross_cov)


def solve_riccati(dynamics: np.ndarray, information: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Solve `P = dynamics P (I + information P)⁻¹ dynamics' + noise` for a stack of equations.

    The doubling algorithm needs about ten products of small matrices. scipy's solver takes one equation at
    a time, and factorises a pencil that grows with the number of visible channels.
    """
    identity = np.eye(dynamics.shape[-1])
    solution = noise
    for _ in range(_MAX_DOUBLINGS):
        update = np.linalg.inv(identity + solution @ information)
        step = dynamics @ update
        solution, information, dynamics = (
            solution + step @ solution @ dynamics.mT,
            information + dynamics.mT @ information @ update @ dynamics,
            step @ dynamics,
        )
        if np.abs(dynamics).max() < _FORGOTTEN:
            return (solution + solution.mT) / 2
    raise np.linalg.LinAlgError("The reduced model has no steady state: a hidden channel is not stationary.")


def _deviations(cov: np.ndarray) -> np.ndarray:
    return np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))


def _block_log_det(cov: np.ndarray, start: int, size: int) -> np.ndarray:
    block = slice(start, start + size)
    return np.linalg.slogdet(cov[..., block, block]).logabsdet
