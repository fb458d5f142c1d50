"""Granger causality with no model: Wilson's factorisation of a spectral matrix.

A `spectrum` has axes (..., frequency, channel, channel), on the frequencies of a real FFT of even length.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalinfo.data.errors import DataError
from causalinfo.estimators.linear.spectra import (
    Causality,
    Reduction,
    block_causality,
    inverse,
    pair_causality,
)

_MAX_STEPS = 100
_TOLERANCE = 1e-6  # before the last of Newton's steps, which squares it


class Factor(NamedTuple):
    """spectrum = transfer @ cov @ transfer*, where `transfer` is causal, invertible and the identity at lag 0."""

    transfer: np.ndarray
    cov: np.ndarray

    def whitening_filter(self) -> np.ndarray:
        """As `spectra.whitening_filter` gives it for a VAR."""
        deviations = np.sqrt(np.diagonal(self.cov, axis1=-2, axis2=-1))[..., None, None, :]
        return inverse(self.transfer) * (deviations / deviations.mT)


def factorize(spectrum: np.ndarray) -> Factor:
    """Wilson's Newton iteration, started from each channel's own factor."""
    own = _scalar_factors(np.diagonal(spectrum, axis1=-2, axis2=-1).real)[..., None]
    spectrum = spectrum / (own * _adjoint(own))
    root = _product(own * np.eye(own.shape[-2]), _newton(spectrum))
    first = _lag_0(root)
    return Factor(_product(root, np.linalg.inv(first)[..., None, :, :]), first @ first.mT)


def factor_causality(spectrum: np.ndarray, full: Factor, sizes: Sequence[int], *, total: bool) -> Causality:
    """From each node to each other, given all other channels. `full` is the factor of `spectrum`."""
    if spectrum.shape[-1] == 2:
        return pair_causality(full.whitening_filter(), full.cov)
    with_innovations = _product(full.transfer, full.cov[..., None, :, :])

    def hide(node: slice) -> Reduction:
        kept = np.delete(np.arange(spectrum.shape[-1]), node)
        reduced = factorize(spectrum[..., kept[:, None], kept])
        cov, cross = np.zeros_like(full.cov), np.zeros_like(spectrum)
        cov[..., kept[:, None], kept] = reduced.cov
        cross[..., kept, :] = _product(inverse(reduced.transfer), with_innovations[..., kept, :])
        return Reduction(cov, cross)

    return block_causality(hide, full.cov, sizes, total=total)


def _newton(spectrum: np.ndarray) -> np.ndarray:
    identity = np.eye(spectrum.shape[-1])
    root = np.linalg.cholesky(_lag_0(spectrum))[..., None, :, :] + np.zeros_like(spectrum)
    target = np.linalg.cholesky(spectrum)
    for _ in range(_MAX_STEPS):
        whitened = _product(inverse(root), target)
        error = _product(whitened, _adjoint(whitened)) - identity
        root = root + _product(root, _causal_part(error, axis=-3))
        if np.abs(error).max() < _TOLERANCE:
            return root
    raise DataError(
        "Wilson's factorisation did not converge, as the spectrum is close to singular. Use a wider "
        "bandwidth, fewer channels or method='var', and downsample data that was low-pass filtered."
    )


def _scalar_factors(powers: np.ndarray) -> np.ndarray:
    """(..., frequency, channel): Kolmogorov's closed form."""
    return np.exp(_causal_part(np.log(powers), axis=-2))


def _causal_part(values: np.ndarray, axis: int) -> np.ndarray:
    """The positive lags. Lag 0 and the middle lag are shared equally with the negative ones."""
    taps = np.moveaxis(np.fft.irfft(values, axis=axis), axis, -1)
    n_taps = taps.shape[-1]
    taps = taps[..., : n_taps // 2 + 1]
    taps[..., [0, -1]] /= 2
    return np.moveaxis(np.fft.rfft(taps, n_taps), -1, axis)


def _lag_0(values: np.ndarray) -> np.ndarray:
    return np.trapezoid(values.real, axis=-3) / (values.shape[-3] - 1)


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().mT


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, written out for pairs, where a BLAS call for each would take most of the time."""
    if left.shape[-1] > 2:
        return left @ right
    return sum((left[..., :, k, None] * right[..., None, k, :] for k in range(left.shape[-1])), np.zeros(()))
