"""The least-squares VAR and the criteria for its order, in the units of `Design.columns`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causalinfo.core.query import Columns, present
from causalinfo.numerics.gram import Gram, Table, by_lag


class VarFit(NamedTuple):
    coefs: np.ndarray  # (lag, target, source), lag 1 first
    cov: np.ndarray  # (channel, channel): the residuals' products over `df`
    df: float  # the residual degrees of freedom of each equation
    root: np.ndarray  # of the columns in the order of `var_columns`

    @classmethod
    def from_root(cls, root: np.ndarray, n_channels: int, free_rows: float) -> "VarFit":
        """`free_rows` is the number of rows less the means and other terms that were partialled out."""
        width = len(root) - n_channels
        weights = lapack.dtrtrs(root[:width, :width], root[:width, width:])[0]
        noise, df = root[width:, width:], free_rows - width
        return cls(_as_coefs(weights), noise.T @ noise / df, df, root)


def var_columns(channels: Sequence[int], order: int) -> Columns:
    """Lag 1 of every channel, then lag 2 and so on, and the present last."""
    return by_lag(channels, [*range(1, order + 1), 0])


def order_criteria(
    table: Table,
    channels: Sequence[int],
    targets: Sequence[int],
    ceiling: int,
    fixed: Columns = (),
    gram: Gram | None = None,
) -> dict[str, np.ndarray]:
    """The criteria "aic", "bic" and "hq" at orders 0 to `ceiling`, on the table's rows; the lowest is best.

    Each is the log determinant of the targets' residual covariance, plus a penalty on each coefficient.
    The `fixed` columns are regressors at every order. A `gram` that holds the columns saves a pass.
    """
    columns = fixed + by_lag(channels, range(1, ceiling + 1)) + present(targets)
    table.require_rows(int(np.ceil(len(columns) + table.n_means)), f"comparing orders up to {ceiling}")
    explained = (gram or Gram(table, columns)).root(columns)[:, -len(targets) :]
    widths = len(fixed) + len(channels) * np.arange(ceiling + 1)
    n_rows = table.n_rows - table.n_means + 1
    noise = np.array([np.diag(np.linalg.qr(explained[width:], mode="r")) for width in widths])
    fit = np.log(noise**2 / n_rows).sum(axis=1)
    penalties = {"aic": 2, "bic": np.log(n_rows), "hq": 2 * np.log(np.log(n_rows))}
    return {name: fit + each * len(targets) * (widths + 1) / n_rows for name, each in penalties.items()}


def spectral_radius(coefs: np.ndarray) -> float:
    """The largest modulus among the roots of the companion matrix. A stable model has one below 1."""
    order, n_channels, _ = coefs.shape
    companion = np.eye(order * n_channels, k=-n_channels)
    companion[:n_channels] = coefs.swapaxes(0, 1).reshape(n_channels, -1)
    return float(np.abs(np.linalg.eigvals(companion)).max())


def _as_coefs(weights: np.ndarray) -> np.ndarray:
    """From (..., lag and source, target) to (..., lag, target, source)."""
    n_channels = weights.shape[-1]
    return weights.reshape(*weights.shape[:-2], -1, n_channels, n_channels).mT
