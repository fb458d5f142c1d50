"""Two other readings of the Gaussian fit: Geweke's indices, and Lautum information."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from causalinfo.core.design import Design
from causalinfo.core.lags import Lagging
from causalinfo.core.measures import Roles, Side
from causalinfo.core.protocol import Prepared
from causalinfo.core.query import Columns, Query, lagged, present
from causalinfo.data.errors import DataError
from causalinfo.estimators.linear.effects import EXACT_RATIO, ROUNDING
from causalinfo.estimators.linear.fit import VarFit, spectral_radius, var_columns
from causalinfo.estimators.linear.gaussian import Gaussian, LeastSquares
from causalinfo.estimators.linear.intervals import index_interval
from causalinfo.execution.run import Run
from causalinfo.numerics.gram import Gram, invert_triangle
from causalinfo.numerics.statespace import GewekeIndices, geweke_indices

INDICES = {"directed": "forward", "instantaneous": "instantaneous", "total": "total"}

_NO_LIMIT = "{}, so there is no state-space value. These are the values of separate regressions."


@dataclass(frozen=True, kw_only=True)
class Geweke(Gaussian):
    """The settings behind one call of `granger`."""

    roles: Roles
    lagging: Lagging
    index: str
    state_space: bool

    def prepare(self, design: Design, run: Run) -> "GewekeFit":
        return GewekeFit(self, design, run)


class GewekeFit(LeastSquares):
    estimator: Geweke

    @staticmethod
    def nats(ratios: np.ndarray) -> np.ndarray:
        """Doubled, so that surrogates are on the index's scale."""
        return 2 * LeastSquares.nats(ratios)

    def gram(self, queries: Sequence[Query]) -> Gram:
        return self._gram

    @cached_property
    def findings(self) -> tuple[GewekeIndices, str, tuple[str, ...]]:
        """The indices, their form, and why that is not the one asked for."""
        obstacle = self._obstacle() if self.estimator.state_space else None
        if self.estimator.state_space and not obstacle:
            if indices := _limits(self._var, self.estimator.roles):
                return indices, "state-space", ()
            obstacle = "The fit is too close to unstable"
        indices = self._at_these_lags(self._gram.root(self._regression_columns))
        return indices, "regression", (_NO_LIMIT.format(obstacle),) * bool(obstacle)

    def interval(self, query: Query, level: float) -> tuple[float, float]:
        limit = self.findings[1] == "state-space"
        indices, name = self._in_the_limit if limit else self._at_these_lags, INDICES[self.estimator.index]
        (source, target, _), lagging = self.estimator.roles, self.estimator.lagging
        n_lags = {"forward": len(lagging.source), "instantaneous": 1}
        n_tested = len(source) * len(target) * n_lags.get(name, len(lagging.source + lagging.target) + 1)
        columns = self._var_columns if limit else self._regression_columns

        def index(root: np.ndarray) -> float:
            if (found := indices(root)) is None:
                raise DataError("The fit is too close to unstable for an interval. Use method='regression'.")
            return float(getattr(found, name))

        return index_interval(self.design, self._gram, columns, index, n_tested, level)

    def local(self, query: Query) -> np.ndarray:
        raise ValueError("Geweke's index has no local values. transfer_entropy(estimator='gaussian') has.")

    @cached_property
    def _blocks(self) -> tuple[Columns, ...]:
        """The past of the side information, of the target and of the source; the source's and target's present."""
        roles, lagging = self.estimator.roles, self.estimator.lagging
        return (*map(lagged, roles[::-1], lagging[::-1]), present(roles.source), present(roles.target))

    @property
    def _regression_columns(self) -> Columns:
        return sum(self._blocks, ())

    @property
    def _var_columns(self) -> Columns:
        return var_columns(range(self.design.series.n_channels), self.design.depth)

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.design, self._regression_columns + present(self.estimator.roles.given))

    @cached_property
    def _var(self) -> VarFit:
        return self._fit(self._gram.root(self._var_columns))

    def _fit(self, root: np.ndarray) -> VarFit:
        return VarFit.from_root(root, self.design.series.n_channels, self.design.n_rows - self.design.n_means)

    def _obstacle(self) -> str | None:
        if len(self._gram.columns) != len(self._var_columns):
            return "Lags were picked out"
        if self.design.n_rows - self.design.n_means < len(self._var_columns):
            return "The rows are too few for a model of all the channels"
        if np.diag(self._var.root).min() < ROUNDING * np.sqrt(self.design.n_rows):
            return "A channel is predicted without error"
        if (radius := spectral_radius(self._var.coefs)) >= 1:
            return f"The fit is unstable (a root of {radius:.4f})"
        return None

    def _in_the_limit(self, root: np.ndarray) -> GewekeIndices | None:
        return _limits(self._fit(root), self.estimator.roles)

    def _at_these_lags(self, root: np.ndarray) -> GewekeIndices:
        root = root / np.sqrt(self.design.n_rows)
        edges = np.cumsum([len(block) for block in self._blocks])
        _, target_past, source_past, source, target = np.split(root[edges[0] :], edges[:-1], axis=1)
        past = np.hstack([target_past, source_past])
        target_full = _log_det(target, past)
        parts = np.array(
            [
                _log_det(target, target_past) - target_full,
                _log_det(source, source_past) - _log_det(source, past),
                target_full - _log_det(target, np.hstack([past, source])),
            ]
        )
        parts[parts > np.log(EXACT_RATIO)] = np.inf
        return GewekeIndices._make([*parts, parts.sum()])


def _limits(fit: VarFit, roles: Roles) -> GewekeIndices | None:
    """None where rounding defeats the Riccati equation, as with many lags of a narrow band."""
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        indices = geweke_indices(fit.coefs, fit.cov, *roles)
        return indices if all(index > -1e-6 for index in indices) else None
    return None


def _log_det(block: np.ndarray, given: np.ndarray) -> float:
    """Of the residual products of `block`'s columns."""
    noise = np.diag(np.linalg.qr(np.hstack([given, block]), mode="r"))[given.shape[1] :]
    return float(np.log(np.maximum(noise**2, ROUNDING**2)).sum())


@dataclass(frozen=True, kw_only=True)
class Lautum(Gaussian):
    """The divergence of mutual information with its arguments swapped."""

    def prepare(self, design: Design, run: Run) -> Prepared:
        return LautumFit(self, design, run)


class LautumFit(LeastSquares):
    @staticmethod
    def nats(ratios: np.ndarray) -> np.ndarray:
        return np.sum(ratios - np.log1p(np.minimum(ratios, EXACT_RATIO)) / 2, axis=-1)

    def local(self, query: Query) -> np.ndarray:
        raise ValueError(
            "Lautum information averages over rows that were never seen, so it has no local values."
        )


def lautum_by_step(design: Design, roles: Roles, side: Side, memory: int) -> np.ndarray:
    """(step,): the terms of D(without the link ‖ with it) over whole sequences, of which each row holds one.

    Both laws draw each sample by its regression on those before it, up to `memory` steps back. Without the link
    the target's regressions leave the source out, and the other channels' stay as they are.
    """
    source, target, given = roles
    at_one_time = given + source + target if side == "present" else source + target + given
    columns = tuple((channel, lag) for lag in range(design.depth, -1, -1) for channel in at_one_time)
    widest = (min(memory, design.depth) + 1) * len(at_one_time)
    design.require_rows(
        int(widest + design.n_means), "Lautum information, whose rows are trials without gaps,"
    )
    root, (channels, lags) = Gram(design, columns).root(columns), np.transpose(columns)
    of_source, of_target = np.isin(channels, source), np.isin(channels, target)
    linked, unlinked = np.zeros((2, len(columns), len(columns)))  # a column's weights give its innovation
    for i in range(len(columns)):
        seen = np.flatnonzero(lags[: i + 1] <= lags[i] + memory)
        for weights, used in ((linked, seen), (unlinked, seen[~(of_source[seen] & of_target[i])])):
            part = np.asarray(np.linalg.qr(root[: i + 1, used], mode="r"))
            weights[used, i] = invert_triangle(part)[:, -1] * np.sign(part[-1, -1])
    # The variance that the linked law's innovations have under the other law.
    variances = np.square(solve_triangular(unlinked, linked)).sum(axis=0)
    terms = (variances - 1) / 2 - np.log(np.diag(linked) / np.diag(unlinked))
    return np.where(of_target, terms, 0).reshape(design.depth + 1, -1).sum(axis=1)
