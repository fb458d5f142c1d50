"""Geweke's measures by frequency, with partial directed coherence and the directed transfer function.

Hide a source, and the target gets a new, white innovation. Granger causality at a frequency is the part of
that innovation's power that is not coherent with the target's innovation in the full model. Both routes, from
a VAR and from a factorised spectrum, supply that cross-spectrum and share the rest.

A model's channels lie node after node, `sizes` giving each node's count. Any that follow are only
conditioned on. Frequencies are in cycles per sample, and leading axes hold a batch of models.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, combinations, pairwise, permutations
from typing import NamedTuple

import numpy as np

from causalinfo.numerics.statespace import HiddenFilter, hidden_filter, standardized


class Causality(NamedTuple):
    """What is on the diagonals has no meaning."""

    directed: np.ndarray  # (..., source, target, frequency)
    total: np.ndarray | None  # (..., source, target, frequency); may be None unless asked for


class Reduction(NamedTuple):
    """A model with one node hidden, laid out over all channels. The hidden node's rows have no meaning."""

    cov: np.ndarray  # (..., channel, channel): of its innovations
    cross: np.ndarray  # (..., frequency, channel, channel): of its innovations with the full model's


def node_slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def delays(lags: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(lag, frequency): the response of a delay by each lag."""
    return np.exp(-2j * np.pi * np.outer(lags, frequencies))


def response(taps: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(..., frequency): the response of real filters, whose last axis runs from lag 0."""
    interleaved = delays(np.arange(taps.shape[-1]), frequencies).view(float)  # halves the multiplications
    return (taps.reshape(-1, taps.shape[-1]) @ interleaved).view(complex).reshape(*taps.shape[:-1], -1)


def power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def var_causality(
    coefs: np.ndarray, cov: np.ndarray, sizes: Sequence[int], frequencies: np.ndarray, *, total: bool = False
) -> Causality:
    """From each node of a VAR to each other, given all its other channels."""
    coefs, cov = standardized(coefs, cov)
    if cov.shape[-1] == 2:
        return pair_causality(whitening_filter(coefs, cov, frequencies), cov)
    if max(sizes) == 1:
        return _single_channel_causality(coefs, cov, len(sizes), frequencies, total)
    return block_causality(lambda node: _hide(coefs, cov, node, frequencies), cov, sizes, total=total)


def pair_causality(whitening: np.ndarray, cov: np.ndarray) -> Causality:
    """Geweke's closed forms for a model of just two channels, from its `whitening_filter`."""
    correlation = (cov[..., 0, 1] / np.sqrt(cov[..., 0, 0] * cov[..., 1, 1]))[..., None]
    directed = np.zeros((*cov.shape, whitening.shape[-3]))
    total = (
        np.zeros_like(directed)
        - np.log((1 - correlation**2) * power(_determinant(whitening)))[..., None, None, :]
    )
    for s, t in (0, 1), (1, 0):
        caused = (1 - correlation**2) * power(whitening[..., t, s])
        intrinsic = power(whitening[..., s, s] - correlation * whitening[..., t, s])
        directed[..., s, t, :] = np.log1p(caused / intrinsic)
        total += np.log(caused + intrinsic)[..., None, None, :]
    return Causality(directed, total)


def block_causality(
    hide: Callable[[slice], Reduction], cov: np.ndarray, sizes: Sequence[int], *, total: bool
) -> Causality:
    """The measures for nodes of any size, from a function that hides one node."""
    nodes, channels = node_slices(sizes), np.arange(cov.shape[-1])
    pairs = {(s, t): np.r_[nodes[min(s, t)], nodes[max(s, t)]] for s, t in permutations(range(len(nodes)), 2)}
    spread, own, cross = {}, {}, {}
    for source, hidden in enumerate(nodes):
        reduced = hide(hidden)
        for target in set(range(len(nodes))) - {source}:
            spread[source, target] = _log_det(reduced.cov, channels[nodes[target]])
            own[source, target] = _log_det(reduced.cross, channels[nodes[target]])
            cross[source, target] = reduced.cross[..., nodes[target], pairs[source, target]]
    shape = (*cov.shape[:-2], len(nodes), len(nodes), reduced.cross.shape[-3])
    found = Causality(np.zeros(shape), np.zeros(shape) if total else None)
    for s, t in pairs:
        level = spread[s, t] + _log_det(cov, channels[nodes[t]])
        found.directed[..., s, t, :] = np.maximum(level[..., None] - 2 * own[s, t], 0)
    if found.total is not None:
        for s, t in combinations(range(len(nodes)), 2):
            level = spread[s, t] + spread[t, s] + _log_det(cov, pairs[s, t])
            joint = np.linalg.slogdet(np.concatenate([cross[t, s], cross[s, t]], axis=-2)).logabsdet
            found.total[..., s, t, :] = found.total[..., t, s, :] = level[..., None] - 2 * joint
    return found


def _log_det(matrix: np.ndarray, channels: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(matrix[..., channels[:, None], channels]).logabsdet


def _hide(coefs: np.ndarray, cov: np.ndarray, node: slice, frequencies: np.ndarray) -> Reduction:
    loading, transition, noise = (part[..., 0, :, :] for part in hidden_filter(coefs, cov, np.r_[node][None]))
    identity = np.eye(transition.shape[-1])
    cross = [
        cov + loading @ np.linalg.solve(advance * identity - transition, noise)
        for advance in np.exp(2j * np.pi * frequencies)
    ]
    return Reduction(cov + loading @ loading.mT, np.stack(cross, axis=-3))


def _single_channel_causality(
    coefs: np.ndarray, cov: np.ndarray, n_nodes: int, frequencies: np.ndarray, total: bool
) -> Causality:
    """`block_causality` for unit innovations and one channel a node, with no solve at each frequency.

    Each cross-spectrum is then a ratio of two polynomials of the VAR's order. For a block their degree and
    dynamic range would grow with its size, until no digit was left.
    """
    nodes = np.arange(n_nodes)
    kalman = hidden_filter(coefs, cov, nodes[:, None])
    index = np.log1p(kalman.added_variance()[..., nodes])
    denominator = _characteristic_polynomial(kalman.transition)
    numerators = _numerators(kalman, denominator)
    loading, shared = kalman.loading[..., nodes, :], response(denominator, frequencies)[..., None, :]

    def cross_spectra(noise: np.ndarray, at_lag_0: np.ndarray) -> np.ndarray:
        taps = np.einsum("...sti,...skit->...stk", loading, noise)
        return response(taps + at_lag_0[..., None] * denominator[..., None, :], frequencies)

    own = cross_spectra(numerators[..., nodes], np.ones_like(index))
    directed = np.maximum(index[..., None] + np.log(power(shared) / power(own)), 0)
    if not total:
        return Causality(directed, None)
    correlation = cov[..., :n_nodes, :n_nodes] * (1 - np.eye(n_nodes))
    other = cross_spectra(np.einsum("...skis->...ski", numerators[..., nodes])[..., None], correlation)
    joint = own * own.swapaxes(-2, -3) - other * other.swapaxes(-2, -3)
    level = index + index.mT + np.log1p(-(correlation**2))
    with np.errstate(divide="ignore"):  # on the diagonal
        ratio = power(shared) * power(shared).swapaxes(-2, -3) / power(joint)
    return Causality(directed, level[..., None] + np.log(ratio))


def _characteristic_polynomial(transition: np.ndarray) -> np.ndarray:
    """(..., lag): the taps of det(I − transition·z), interpolated, since multiplying out loses digits."""
    n_taps = transition.shape[-1] + 1
    circle = delays(np.ones(1), np.fft.rfftfreq(n_taps))
    return np.fft.irfft(np.prod(1 - np.linalg.eigvals(transition)[..., None] * circle, axis=-2), n_taps)


def _numerators(kalman: HiddenFilter, denominator: np.ndarray) -> np.ndarray:
    """(..., lag, state, channel): the error's covariances with past innovations, filtered by `denominator`."""
    taps = [np.zeros_like(kalman.noise_cross_cov)]
    for weight in np.moveaxis(denominator[..., :-1], -1, 0):
        taps.append(kalman.transition @ taps[-1] + weight[..., None, None] * kalman.noise_cross_cov)
    return np.stack(taps, axis=-3)


def whitening_filter(coefs: np.ndarray, cov: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(..., frequency, target, source): from the channels to their innovations, all in innovation units."""
    coefs = standardized(coefs, cov)[0]
    taps = np.concatenate([np.zeros_like(coefs[..., :1, :, :]) + np.eye(cov.shape[-1]), -coefs], axis=-3)
    return np.moveaxis(response(np.moveaxis(taps, -3, -1), frequencies), -1, -3)


def flow_shares(whitening: np.ndarray, sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Squared generalised PDC and DTF, each (..., source, target, frequency), from a `whitening_filter`."""
    members = np.repeat(np.eye(len(sizes) + 1), [*sizes, whitening.shape[-1] - sum(sizes)], axis=0)[:, :-1]

    def shares(weights: np.ndarray) -> np.ndarray:
        """Of each column's sum: added over a node's rows, and averaged over a node's columns."""
        weights = np.moveaxis(weights, -3, -1)
        weights = weights / weights.sum(axis=-3, keepdims=True)
        summed = (members.T @ weights.swapaxes(-2, -3)).swapaxes(-2, -3)
        return (members / sizes).T @ summed

    return shares(power(whitening)).swapaxes(-2, -3), shares(power(inverse(whitening)).mT)


def inverse(matrices: np.ndarray) -> np.ndarray:
    """`np.linalg.inv`, written out for pairs, where a LAPACK call for each would take most of the time."""
    if matrices.shape[-1] == 1:
        return 1 / matrices
    if matrices.shape[-1] > 2:
        return np.linalg.inv(matrices)
    return (
        matrices[..., ::-1, ::-1].mT
        * np.array([[1, -1], [-1, 1]])
        * (1 / _determinant(matrices))[..., None, None]
    )


def _determinant(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0, 0] * pairs[..., 1, 1] - pairs[..., 0, 1] * pairs[..., 1, 0]
