"""The scores of one target against any source, given a smooth function of the conditioning block.

The target and each source column lose what that function predicts of them. What is left of the target, and its
size, are then scored against a few features of what is left of the source. A false link needs both regressions to
err in the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from causalinfo.inference.features import Fit, Sources, bounded, with_ripple
from causalinfo.inference.looks import Looks, by_delay, combined
from causalinfo.inference.variances import Leverage, Regression, Rows, inflation, waves
from causalinfo.numerics.smooth.curves import normalise, squash, standardise
from causalinfo.numerics.smooth.regression import smooth_span
from causalinfo.numerics.smooth.spans import by_column, linear_span, remove
from causalinfo.numerics.tails import log_chi2_tail

LINEAR_SHARE = 0.5  # of the level; the rest goes to curves, products and the spread
_FAR_CURVES_SHARE = 0.2  # of the curves' part, in a scan
_RECENT_SIZES = 4, 16, 64  # rows over which the target's own past sets its spread
_BATCH_CELLS = 40_000


class Response(NamedTuple):
    """What is left of one target column, and of its size. Each has length 1."""

    mean: np.ndarray
    spread: np.ndarray


class Found(NamedTuple):
    """What the looks that are not linear found."""

    log_pvalues: np.ndarray  # (source, look)
    shares: np.ndarray  # (look,)
    at_spread: np.ndarray  # (look,)

    def of(self, looks: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(source,): the log p-value of these looks together, which is 0 if there are none."""
        shares = self.shares[looks]
        if not len(shares):
            return np.zeros(len(self.log_pvalues))
        return combined(self.log_pvalues[:, looks], shares / shares.sum())


class FeatureScores:
    """`target` is (row,) or (row, column), and `given` is (row, column). Rows are in time order.

    `linear` holds further conditions that enter as they are. `n_means` counts the means that were subtracted
    beforehand, such as one for each time of an evoked response. `spread` says whether to look at the size.

    `screening` is for choosing predictors. It fits fewer terms, and takes the target's residual to have no
    memory. Until every predictor is in, the missing ones give it a memory that would hide them.
    """

    def __init__(
        self,
        target: np.ndarray,
        given: np.ndarray,
        linear: np.ndarray | None = None,
        *,
        n_means: float = 1,
        screening: bool = False,
        spread: bool = True,
    ) -> None:
        responses, conditions = by_column(target), by_column(given)
        extra = conditions[:0] if linear is None else by_column(linear)
        self._n_rows, self._screening, self._spread = responses.shape[1], screening, spread
        basis = smooth_span(responses, conditions, extra, coarse=screening)
        self._fit = Fit(basis if screening else with_ripple(basis, responses, conditions))
        # Curves of a persistent condition fit slow noise, which hides how much a slow feature's score varies.
        self._spectrum = None if screening else Leverage.of(waves(self._fit.basis))
        self._n_linear = len(conditions) + len(extra)
        self._free_share = np.clip(1 - (n_means - 1) / self._n_rows, 0, 1)
        self.df = max(self._free_share * (self._n_rows - len(self._fit.basis)), 1)
        self._partners = bounded(conditions)
        # Whitened, so that a link to the small difference of two target columns shows.
        residuals = self._fit.residuals(linear_span(self._fit.residuals(responses)))
        self._residuals = residuals[residuals.any(axis=1)]
        self.responses = list(map(self._response, self._residuals))

    def _response(self, residual: np.ndarray, *, refitted: bool = False) -> Response:
        """The residual with its outliers tamed, and its size, both free of the conditioning block.

        If it was `refitted` to a source and is skewed, the error of that fit moves its size along with the source.
        So the size then loses its mean slope in the residual.
        """
        scaled, slack = standardise(residual), self._fit.slack
        tamed = squash(scaled / np.sqrt(slack), 2.0)
        size = np.square(tamed)
        slope = np.mean(2 * tamed * (1 - size / 4) ** 1.5) if refitted else 0
        mean, spread = remove(np.stack([squash(scaled, 6.0), size - slope * scaled]), self._fit.basis)
        # Leverage reshapes every residual alike, and large residuals follow large ones. Neither is a link.
        recent = [
            np.roll(uniform_filter1d(size, n, origin=(n - 1) // 2), 1)
            for n in _RECENT_SIZES
            if 8 * n < len(size)
        ]
        shapes = linear_span(self._fit.residuals(np.stack([slack, slack**2, slack**4, *recent])))
        return Response(*normalise(np.stack([mean, remove(spread, shapes)])))

    def log_pvalues(self, sources: Sequence[np.ndarray]) -> np.ndarray:
        """One for each source, a (row,) or (row, column) array, by all the looks at just its columns."""
        result, widths = (
            np.zeros(len(sources)),
            np.array([np.size(source) // len(source) for source in sources]),
        )
        for width in np.unique(widths[widths > 0]) if self.responses else ():
            members = np.flatnonzero(widths == width)
            size = max(1, _BATCH_CELLS // (width * self._n_rows))
            for batch in np.split(members, range(size, len(members), size)):
                block = Sources(np.stack([by_column(sources[index]) for index in batch]), self._fit)
                linear = [self._grouped(block.linear, 1, each.mean) for each in self.responses]
                both = np.column_stack(
                    [_equally(np.transpose(linear)), self._curved(block, self.responses).of()]
                )
                result[batch] = combined(both, np.array([LINEAR_SHARE, 1 - LINEAR_SHARE]))
        return result

    def linear_chi_squares(
        self, source: np.ndarray, looks: Looks, least: float, *, timed: bool
    ) -> np.ndarray:
        """(feature,), summed over the target's columns, for a source (row, column) in order of lag.

        `least` is a floor on each variance over the usual one.
        """
        features = looks.features(self._fit.residuals(by_column(source)))
        residuals = np.array([each.mean for each in self.responses])
        scores = features @ residuals.T
        left, predictors = 1 - np.square(scores), self._fit.basis
        if not looks.scans:
            left, residuals = 1 - np.square(scores).sum(axis=0), normalise(residuals - scores.T @ features)
            predictors = np.vstack([self._fit.basis, features])
        rows = Rows(features, residuals, predictors)
        n_curves = (len(self._fit.basis) - 1 - self._n_linear) // 4  # four count as one channel
        fit = Regression(self._n_rows, self._n_linear, n_curves, self._free_share, not looks.scans)
        variances = np.maximum(inflation([rows], fit, timed=timed), least)
        return (self.free_rows(looks) * np.square(scores) / np.maximum(left, 1e-15) / variances).sum(axis=1)

    def free_rows(self, looks: Looks) -> float:
        """The degrees of freedom that the linear looks leave."""
        return max(self.df - (1 if looks.scans else looks.n_nested), 1)

    def curved_log_pvalues(
        self, source: np.ndarray, far: np.ndarray, far_lags: np.ndarray, *, bends: bool
    ) -> tuple[np.ndarray, float]:
        """Of the looks that are not linear: all together, those at the mean and those at the spread; and their share.

        Every look is taken at `source`, and only the squares of the `far` columns. A look with nothing to see would
        waste its share of the level, so curves are left out unless the source `bends`.
        """
        sources = Sources(by_column(source)[None], self._fit, bends=bends)
        # These looks ask only about what a straight line leaves, so no bias of that line can reach them.
        lines = linear_span(sources.linear[0])
        responses = [
            # Outliers are tamed before the line goes: taming rare events afterwards would bring it back.
            Response(
                normalise(remove(response.mean, lines)),
                self._response(remove(residual, lines), refitted=True).spread,
            )
            for response, residual in zip(self.responses, self._residuals, strict=True)
        ]
        found = self._curved(sources, responses)
        near = np.concatenate([found.of(), found.of(~found.at_spread), found.of(found.at_spread)])
        share = (1 - LINEAR_SHARE) * found.shares.sum()
        if not len(far_lags):
            return near, share
        squares = normalise(np.square(bounded(self._fit.residuals(by_column(far)))))[:, None]
        each = [
            self._grouped(squares, np.sqrt(self._fit.slack.mean()), response.mean) for response in responses
        ]
        shares = np.append(1 - _FAR_CURVES_SHARE, _FAR_CURVES_SHARE * by_delay(far_lags))
        near[:2] = combined(np.column_stack([near[:2], [_equally(np.transpose(each))] * 2]), shares)
        return near, share

    def _curved(self, sources: Sources, responses: Sequence[Response]) -> Found:
        """The curves, the products and the spread."""
        found, shares, at_spread = [], [], []
        for response in responses:
            for look in sources.looks(self._partners, response.mean):
                if look.at_spread and not self._spread:
                    continue
                residual = response.spread if look.at_spread else response.mean
                log_pvalues = self._grouped(look.features, look.discount, residual, self._n_rows).reshape(
                    len(sources.linear), -1
                )
                found.append(_best_of(log_pvalues, look.n_rivals))
                shares += [look.share / log_pvalues.shape[1] / len(self.responses)] * log_pvalues.shape[1]
                at_spread += [look.at_spread] * log_pvalues.shape[1]
        return Found(np.hstack(found), np.array(shares), np.array(at_spread))

    def _grouped(
        self, groups: np.ndarray, discount: np.ndarray | float, residual: np.ndarray, df: float = 0
    ) -> np.ndarray:
        """(group,): the log p-value of each group's χ², from (group, feature, row)."""
        spectrum, rotation = np.linalg.eigh(groups @ groups.mT)
        kept = spectrum > 1e-12 * spectrum[:, -1:] + 1e-200
        features = (rotation.mT * (kept / np.sqrt(np.where(kept, spectrum, 1)))[..., None]) @ groups
        flat = features.reshape(-1, self._n_rows)
        fit = Regression(self._n_rows, free_share=self._free_share, holds_features=True)
        rows = Rows(flat, residual[None], flat[:0], self._spectrum)
        variances = inflation([rows], fit, timed=not self._screening)
        squares = np.square(features @ residual * discount) / variances.reshape(kept.shape)
        return log_chi2_tail(
            (df * self._free_share or self.df) * squares.sum(axis=1), np.maximum(kept.sum(axis=1), 1)
        )

    def best_pair(self, columns: np.ndarray, rows: slice) -> tuple[int, int]:
        """The two columns, given at `rows`, whose product best predicts the target: a lead, and no test."""
        factors = bounded(by_column(columns)).astype(np.float32)
        scores = np.zeros((len(factors),) * 2, np.float32)
        for response in self.responses:
            weighted = factors * response.mean[rows].astype(np.float32)
            variance = np.square(weighted) @ np.square(factors).T + 1e-9
            scores = np.maximum(scores, np.square(weighted @ factors.T) / variance)
        np.fill_diagonal(scores, -1)
        return divmod(int(scores.argmax()), len(scores))


def _equally(log_pvalues: np.ndarray) -> np.ndarray:
    return combined(log_pvalues, np.full(log_pvalues.shape[-1], 1 / log_pvalues.shape[-1]))


def _best_of(log_pvalues: np.ndarray, n_rivals: int) -> np.ndarray:
    """Šidák's correction, for a feature that was the most promising of so many."""
    exact = np.log(-np.expm1(n_rivals * np.log1p(-np.exp(np.clip(log_pvalues, -30, -1e-9)))))
    return np.where(log_pvalues > -30, exact, log_pvalues + np.log(n_rivals))
