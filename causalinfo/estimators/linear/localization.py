"""At which frequencies a link acts.

The hypothesis at one frequency is Breitung and Candelon's: the filter from the source's lags to the target
passes nothing there. It is linear in the coefficients, so it needs no surrogate that would also disturb the
reverse link or the other channels. The jackknife gives the coefficients' covariance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from causalinfo.estimators.linear.routes import Blocks, Panel, VarRoute, assemble, make_panels
from causalinfo.estimators.linear.spectra import delays, inverse, node_slices, response
from causalinfo.execution.run import Run


def frequency_pvalues(route: VarRoute, panels: Sequence[Panel], blocks: Blocks, run: Run) -> np.ndarray:
    """(source, target, frequency), each corrected for all the frequencies of its link."""
    weights = _weights(route, panels)
    refits = run.track(route.replicates(), route.n_groups, "frequency tests")
    replicates = np.stack([_weights(refit, panels) for refit in refits], axis=2)

    def both_ways(pairs: Panel) -> np.ndarray:
        pvalues = np.zeros((len(pairs.nodes), 2, 2, len(route.frequencies)))
        ends = [pairs.channels[:, node] for node in node_slices(pairs.sizes)]
        for source, target in (0, 1), (1, 0):
            link = ends[target][:, :, None], ends[source][:, None, :]
            refitted = np.moveaxis(replicates[link], 3, 1)
            pvalues[:, source, target] = _block_pvalues(weights[link], refitted, route.frequencies)
        return pvalues

    pair_panels = make_panels(blocks, conditional=False)
    return assemble(pair_panels, run.map(both_ways, pair_panels))


def _weights(route: VarRoute, panels: Sequence[Panel]) -> np.ndarray:
    """(target channel, source channel, lag), each from the model that holds both channels."""
    n_channels = route.design.series.n_channels
    weights = np.zeros((n_channels, n_channels, len(route.lags) - 1))
    for panel in panels:
        coefs = route.models(panel)[0]
        weights[panel.channels[:, :, None], panel.channels[:, None, :]] = np.moveaxis(coefs, 1, -1)
    return weights


def _block_pvalues(weights: np.ndarray, replicates: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(link, frequency), from (link, target, source, lag) weights and their jackknife, a second axis.

    A block too wide for the jackknife to estimate its covariance is tested in halves, by Bonferroni's rule.
    """
    n_groups, n_targets, n_sources = replicates.shape[1:4]
    if max(n_targets, n_sources) <= max(min(n_targets, n_sources) * (n_groups - 1) / 8, 1):
        return _response_pvalues(weights, replicates, frequencies)
    axis = -2 if n_sources > n_targets else -3
    halves = zip(np.array_split(weights, 2, axis), np.array_split(replicates, 2, axis), strict=True)
    return np.minimum(2 * np.minimum(*(_block_pvalues(*half, frequencies) for half in halves)), 1)


def _response_pvalues(weights: np.ndarray, replicates: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Hotelling's test of the complex response, whose target channels share one covariance once whitened."""
    n_links, n_groups, n_targets, n_sources, order = replicates.shape
    errors = (replicates - replicates.mean(axis=1, keepdims=True)) * np.sqrt(1 - 1 / n_groups)
    weights, errors = _with_whitened_targets(weights, errors)
    errors = errors.reshape(n_links, n_groups * n_targets, n_sources * order)
    lag_cov = (errors.mT @ errors).reshape(n_links, n_sources, order, n_sources, order).swapaxes(2, 3)
    precision = inverse(_double_response(lag_cov, frequencies, -1))
    gain = response(weights, frequencies)
    statistic = np.einsum("ltaf,lfab,ltbf->lf", gain.conj(), precision, gain, optimize=n_sources > 1).real

    # A response has two free parts, but only one at 0 and at the Nyquist frequency, where it is real.
    skew = precision @ _double_response(lag_cov, frequencies, 1)
    parts = 2 / (1 + np.einsum("lfab,lfba->lf", skew, skew.conj()).real / n_sources)
    n_errors = (n_groups - 1) * n_targets
    ratio = np.maximum(statistic, 0) * (n_errors - n_sources + 1) / (n_errors * n_sources)
    pvalues = fdtrc(parts * n_sources * n_targets, parts * (n_errors - n_sources + 1), ratio)
    return _over_all_frequencies(pvalues, order)


def _with_whitened_targets(weights: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mixes a block's target channels so that their errors are uncorrelated and of one size."""
    mixing = np.linalg.inv(np.linalg.cholesky(np.einsum("lgtsk,lgusk->ltu", errors, errors)))
    return np.einsum("ltu,lusk->ltsk", mixing, weights), np.einsum("ltu,lgusk->lgtsk", mixing, errors)


def _double_response(lag_cov: np.ndarray, frequencies: np.ndarray, sign: int) -> np.ndarray:
    """(link, frequency, source, source): a response's product with its conjugate (−1) or with itself (1)."""
    lags = np.arange(lag_cov.shape[-1])
    basis = delays(np.add.outer(lags, sign * lags).ravel(), frequencies).view(float)
    products = (lag_cov.reshape(-1, len(basis)) @ basis).view(complex)
    return np.moveaxis(products.reshape(*lag_cov.shape[:-2], -1), -1, 1)


def _over_all_frequencies(pvalues: np.ndarray, order: int) -> np.ndarray:
    """Adds Rice's count of the times that a χ² curve of this order would rise so high by chance (Davies)."""
    height = -2 * np.log(np.maximum(pvalues, np.finfo(float).tiny))
    length = np.pi * np.sqrt((order**2 - 1) / 12)
    return np.minimum(pvalues * (1 + length * np.sqrt(height / (2 * np.pi))), 1)
