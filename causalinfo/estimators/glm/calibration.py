"""How far a deviance strays from χ² when the model is wrong or spikes are few."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import chdtrc

from causalinfo.estimators.glm.fitting import Anchor
from causalinfo.estimators.glm.layout import Block, Timeline, Train
from causalinfo.estimators.glm.links import Link
from causalinfo.inference.deviance import matched_tail

_BANDS = 2048
_SMALLEST_BURST = 2
_POOLED = 16  # Fourier frequencies
_FEWEST_LOGARITHMIC_BANDS = 200
_WORST_POISSON_DEVIANCE = (
    1.17  # the largest mean of one Poisson cell's deviance, reached near an expected 1.3
)


class Spectra:
    """Bartlett's variance of the score, which holds whatever serial dependence the model has missed.

    It is the product of the residuals' and the source's spectra. They are summed into bands that are
    narrow near 0, where slow changes of rate lie, so that a link costs nothing that grows with the rows.
    """

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.length = timeline, fft.next_fast_len(timeline.size, real=True)
        n_frequencies = self.length // 2 + 1
        low, even = (
            np.geomspace(1, n_frequencies, _FEWEST_LOGARITHMIC_BANDS),
            np.linspace(1, n_frequencies, _BANDS),
        )
        edges = np.unique(np.concatenate([low, even]).round().astype(int))
        self.starts, self.widths = edges[:-1], np.diff(edges)
        angles = 2 * np.pi * (self.starts + (self.widths - 1) / 2) / self.length
        self.cosines = np.cos(np.arange(timeline.design.depth + 1)[:, None] * angles)
        # The residuals' spectrum is taken as level over pools of bands, except at the very lowest frequencies.
        pool = np.where(
            self.starts < 4 * _POOLED, 4 * np.log(self.starts), 4 * _POOLED + self.starts / _POOLED
        )
        self.pools = np.unique(pool.astype(int), return_inverse=True)[1]
        self.pool_widths = np.bincount(self.pools, self.widths)
        self._sources: dict[Train, np.ndarray] = {}

    def _power(self, signal: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft(signal, self.length)
        return np.add.reduceat(spectrum.real**2 + spectrum.imag**2, self.starts)

    def of_residuals(self, anchor: Anchor) -> np.ndarray:
        """(band,): their power over what the model expects, which is 1 throughout if the model is right."""
        expected = max(anchor.family.weights(anchor.scores).sum(), 1e-9)
        return (np.bincount(self.pools, self._power(anchor.scores)) / self.pool_widths / expected)[self.pools]

    def _of_source(self, train: Train) -> np.ndarray:
        if train not in self._sources:
            design, rows = self.timeline.design, self.timeline.rows
            values = self.timeline.signal(train)[rows]
            if design.evoked_removed:
                values -= (np.bincount(design.time, values) / np.maximum(np.bincount(design.time), 1))[
                    design.time
                ]
            signal = np.zeros(self.timeline.size)
            signal[rows] = values - values.mean()
            self._sources[train] = self._power(signal) + 1e-100
        return self._sources[train]

    def inflation(self, link: Link, residual_power: np.ndarray) -> np.ndarray:
        """The weights of the χ² variables, of one degree of freedom each, whose sum the deviance follows."""
        return np.concatenate([self._inflation(link, block, residual_power) for block in link.blocks])

    def freedom(self, link: Link, residual_power: np.ndarray) -> float:
        """The degrees of freedom of that estimate, which are few where both spectra have one narrow peak."""
        products = (self._of_source(block.train) * (residual_power + 1e-9) for block in link.blocks)
        shares = (np.bincount(self.pools, each) / each.sum() for each in products)
        return min(2 / (share**2 / self.pool_widths).sum() for share in shares)

    def _inflation(self, link: Link, block: Block, residual_power: np.ndarray) -> np.ndarray:
        given, asked = link.reduced[block.columns], link.source[block.columns]
        basis = np.hstack([block.basis[:, given], block.basis[:, asked]])
        lags = np.flatnonzero(basis.any(axis=1))
        power, gaps = self._of_source(block.train), np.abs(lags[:, None] - lags)
        white, actual = (
            basis[lags].T @ (self.cosines[: len(block.basis)] @ each)[gaps] @ basis[lags]
            for each in (power, power * residual_power)
        )
        # The last rows of the whitening matrix give the source's regressors less what the given ones explain.
        root = np.linalg.cholesky(white + 1e-10 * np.diag(white.diagonal()))
        whitening = np.linalg.inv(root)[np.count_nonzero(given) :]
        return np.linalg.eigvalsh(whitening @ actual @ whitening.T)


def chance_of(
    link: Link, anchor: Anchor, spectra: Spectra, residual_power: np.ndarray, scale: float
) -> "Chance":
    """Where coincidences or spikes are few, the deviance's mean exceeds its degrees of freedom."""
    family, n_columns = anchor.family, np.count_nonzero(link.full)
    rate = min(family.mean, 1 - family.mean) if family.name == "bernoulli" else family.mean
    rate, burst = max(rate / (1 + family.dispersion * rate), 1e-300), _burst_size(link)
    expected = np.maximum(rate * _rows_reached(link) / burst, 0.1)
    sparseness = np.minimum(1 + (1 + 1 / expected) / (6 * expected), _WORST_POISSON_DEVIANCE).mean()
    crowding = 1 + n_columns / family.n_rows + min(n_columns / (rate * family.n_rows), 1) / 8
    # A few overlaps of whole bursts give the score an excess kurtosis, which for Student's t is 6 / freedom.
    kurtosis = (1 - 1 / burst) / max(expected.sum(), len(expected))
    freedom = 1 / (1 / spectra.freedom(link, residual_power) + kurtosis / 6)
    return Chance(spectra.inflation(link, residual_power) * sparseness * crowding, scale, freedom)


def _rows_reached(link: Link) -> np.ndarray:
    """(source regressor,): in effect, the number of rows in which each is not 0."""
    gram, reached = link.layout.matrix.plain_gram, []
    for block in link.blocks:
        columns = block.columns[link.source[block.columns]]
        sparse = gram[0, columns] ** 2 / np.maximum(gram[columns, columns], 1e-300)
        reached.append(np.where(block.sparse, sparse, gram[0, 0]))
    return np.concatenate(reached)


def _burst_size(link: Link) -> float:
    """How many spikes of the target come together within its lags; 1 unless it is sparse and clearly bursts."""
    gram, block = link.layout.matrix.plain_gram, link.layout.blocks[link.model.target][0]
    now, past = block.columns[0], block.columns[1:]
    if not block.sparse or not gram[0, now]:
        return 1.0
    size = 1 + 2 * (gram[now, past].sum() / gram[0, now] - gram[0, past].sum() / gram[0, 0])
    return float(size) if size > _SMALLEST_BURST else 1.0


def underdispersion(anchor: Anchor) -> float:
    """The variance of counts over the model's, where it is clearly less; otherwise 1."""
    if anchor.family.name == "bernoulli":
        return 1.0
    squares, expected = anchor.scores**2, max(anchor.family.weights(anchor.scores).sum(), 1e-9)
    fitted = 1 + np.count_nonzero(anchor.active) / anchor.family.n_rows
    return float(np.clip(fitted * (squares.sum() + 2 * np.sqrt(squares @ squares)) / expected, 1e-6, 1))


class Chance(NamedTuple):
    """Two accounts of a deviance without the link: a sum of χ² variables with `weights`, and χ² times `scale`."""

    weights: np.ndarray
    scale: float
    freedom: float  # of the weights, which are estimates

    @classmethod
    def of_sum(cls, parts: Sequence["Chance"], df: int) -> "Chance":
        weights = np.sort(np.concatenate([part.weights for part in parts]))[-df:]
        return cls(
            np.maximum(weights, 1e-6), max(part.scale for part in parts), min(part.freedom for part in parts)
        )

    def tail(self, deviance: float) -> float:
        """The larger of the two p-values."""
        weights = self.weights
        reach = weights.mean() * self.freedom  # the logarithm turns F into χ²
        discounted = reach * np.log1p(deviance / reach) * (1 + (len(weights) - 1) / (2 * self.freedom))
        weighted = matched_tail(discounted, weights.sum(), 2 * (weights**2).sum(), 8 * (weights**3).sum())
        return max(weighted, float(chdtrc(len(weights), deviance / self.scale)))
