"""Geweke's indices from one VAR, through the Kalman filter for the channels that are left out.

Leaving channels out of a VAR gives a model of infinite order, which no second regression reaches. But the
only unknowns are the last few values of the hidden channels, so a Riccati equation of that size gives the
reduced model exactly, and serves every target. It is solved for a square root, by rotations alone: the lags of
filtered data are so alike that their covariance does not fit in double precision.

`coefs` has axes (..., lag, target, source) with lag 1 first, and `cov`, the covariance of the innovations,
has axes (..., channel, channel). Leading axes hold a batch of models.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_FIRST_EQUATIONS = 64  # a small model starts from a longer stretch, and often needs no doubling
_MAX_DOUBLINGS = 50  # each one doubles the length of the past that the filter has seen
_FORGOTTEN = 1e-7  # the error that is left is about this number's square


class HiddenFilter(NamedTuple):
    """The steady Kalman filter for the last values of hidden channels, given the past of all others.

    Its error `d` is scaled to a unit covariance and obeys `d[t+1] = transition @ d[t] + noise`. A visible
    channel's innovation in the reduced model is its innovation in the full model plus `loading @ d[t]`.
    """

    loading: np.ndarray  # (..., hidden set, channel, state)
    transition: np.ndarray  # (..., hidden set, state, state)
    noise_cross_cov: np.ndarray  # (..., hidden set, state, channel): of the noise with the full innovations

    def added_variance(self) -> np.ndarray:
        """What hiding adds to each visible channel's innovation variance: (..., hidden set, channel)."""
        return np.sum(self.loading**2, axis=-1)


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
    apart = [*source, *given], [*target, *given]
    if n_source == n_target:  # one batch halves the time of a small model
        alone = _reduced_covariances(coefs, cov, apart)
    else:
        alone = [reduced_covariance(coefs, cov, kept) for kept in apart]
    source_alone, target_alone = _block_log_det(alone[0], 0, n_source), _block_log_det(alone[1], 0, n_target)
    source_joint, target_joint = _block_log_det(joint, 0, n_source), _block_log_det(joint, n_source, n_target)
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
    return _reduced_covariances(coefs, cov, [kept])[0]


def _reduced_covariances(
    coefs: np.ndarray, cov: np.ndarray, kept: Sequence[Sequence[int]]
) -> list[np.ndarray]:
    """`reduced_covariance` for several sets of one size."""
    hidden = np.array([sorted(set(range(cov.shape[-1])).difference(each)) for each in kept])
    covs = cov[..., None, :, :]
    if hidden.size:
        coefs, correlation = standardized(coefs, cov)
        noise_root = np.linalg.cholesky(correlation)[..., None, :, :]
        loading = _steady_state(coefs, noise_root, hidden)[0] * _deviations(covs)[..., None]
        covs = covs + loading @ loading.mT
    return [covs[..., i, :, :].take(each, axis=-1).take(each, axis=-2) for i, each in enumerate(kept)]


def standardized(coefs: np.ndarray, cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same model in units that give every innovation a variance of 1."""
    deviations = _deviations(cov)
    rows, columns = deviations[..., :, None], deviations[..., None, :]
    return coefs * (columns / rows)[..., None, :, :], cov / (rows * columns)


def hidden_filter(coefs: np.ndarray, cov: np.ndarray, hidden: np.ndarray) -> HiddenFilter:
    """One filter for each row of `hidden`, an array of channel positions with axes (hidden set, member)."""
    n_hidden, noise_root = hidden.shape[1], np.linalg.cholesky(cov)[..., None, :, :]
    loading, equations, root = _steady_state(coefs, noise_root, hidden)
    # One more step of the filter is a rotation, which takes the error and the innovations to the next error.
    known = np.concatenate([root, np.zeros((*root.shape[:-1], n_hidden))], axis=-1)
    rotation, triangle = np.linalg.qr(np.concatenate([known, equations], axis=-2))
    signs = np.sign(_diagonal(triangle)[..., n_hidden:] * _diagonal(root))
    step, size = signs[..., None] * rotation[..., n_hidden:].mT, root.shape[-1]
    transition, noise = step[..., :size], step[..., size:]
    return HiddenFilter(loading, transition, noise @ noise_root.mT)


def _steady_state(
    coefs: np.ndarray, noise_root: np.ndarray, hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The filter's loading, one sample's equations, and the root of its information."""
    # Each sample gives one equation a channel in the hidden values, the oldest first, with white errors.
    weights, n_hidden = coefs[..., ::-1, :, :][..., hidden].swapaxes(-4, -2), hidden.shape[1]
    weights = weights.reshape(*weights.shape[:-2], -1)
    own = np.broadcast_to(np.eye(coefs.shape[-1])[hidden].mT, (*weights.shape[:-1], n_hidden))
    equations = np.linalg.inv(noise_root) @ np.concatenate([-weights, own], axis=-1)
    root = _steady_information_root(_triangle(equations), n_hidden)
    return np.linalg.solve(root.mT, weights.mT).mT, equations, root


def _steady_information_root(equations: np.ndarray, n_hidden: int) -> np.ndarray:
    """The triangle R for which (R'R)⁻¹ solves the Riccati equation, by doubling.

    A stretch of time leaves equations between the states at its two ends. Joining two stretches and
    eliminating the state between them doubles its length, until one end says nothing of the other.
    """
    size = equations.shape[-1] - n_hidden
    stretch, memory = _first_stretch(equations, n_hidden), np.ones(equations.shape[:-2])
    for _ in range(_MAX_DOUBLINGS):
        root, coupling = stretch[..., :size, :size], stretch[..., :size, size:]
        measured = np.linalg.matrix_norm(np.linalg.solve(root.mT, coupling.mT))
        # Doubling squares a small memory, even once rounding keeps the measured one from falling.
        memory = np.where(memory < 0.1, np.minimum(measured, memory**2), measured)
        if memory.max() < _FORGOTTEN:
            return root
        stretch = _doubled(stretch)
    raise np.linalg.LinAlgError(
        "The reduced model has no steady state, as a hidden channel is not stationary or has no noise. "
        "Remove trends and pure oscillations, or leave such channels out."
    )


def _first_stretch(equations: np.ndarray, n_hidden: int) -> np.ndarray:
    """A triangle with columns for the state at the end of the stretch, and then for that at its start."""
    *batch, n_rows, width = equations.shape
    size = width - n_hidden
    n_steps = max(size // n_hidden, _FIRST_EQUATIONS // n_rows)
    n_new = n_steps * n_hidden
    rows = np.arange(n_steps * n_rows).reshape(n_steps, n_rows, 1)
    columns = np.arange(-size, n_new - size, n_hidden)[:, None, None] + np.arange(width)
    shifted = np.zeros((*batch, rows.size, n_new + size))
    shifted[..., rows, columns] = equations[..., None, :, :]  # negative columns put the start last
    return _triangle(shifted)[..., n_new - size :, n_new - size :]


def _doubled(stretch: np.ndarray) -> np.ndarray:
    n_rows, size = stretch.shape[-2], stretch.shape[-1] // 2
    middle, end, start = (slice(first, first + size) for first in range(0, 3 * size, size))
    joined = np.zeros((*stretch.shape[:-2], 2 * n_rows, 3 * size))
    joined[..., :n_rows, middle] = joined[..., n_rows:, end] = stretch[..., :size]
    joined[..., :n_rows, start] = joined[..., n_rows:, middle] = stretch[..., size:]
    return _triangle(joined)[..., size:, size:]


def _triangle(equations: np.ndarray) -> np.ndarray:
    """Equivalent equations, rotated into an upper triangle."""
    return np.asarray(np.linalg.qr(equations, mode="r"))


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _deviations(cov: np.ndarray) -> np.ndarray:
    return np.sqrt(_diagonal(cov))


def _block_log_det(cov: np.ndarray, start: int, size: int) -> np.ndarray:
    if size == 1:
        return np.log(cov[..., start, start])
    block = slice(start, start + size)
    return np.linalg.slogdet(cov[..., block, block]).logabsdet
