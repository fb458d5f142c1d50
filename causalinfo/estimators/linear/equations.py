"""The equations of a VAR with further terms, fitted in full or sparsely, with their residuals."""

from typing import NamedTuple

import numpy as np

from causalinfo.core.query import Columns
from causalinfo.estimators.linear.sparse import Selection
from causalinfo.numerics.gram import Gram, Table, invert_triangle


class Equations(NamedTuple):
    """In the table's units. The regressors are the past and then the fixed terms."""

    weights: np.ndarray  # (regressor, target)
    errors: np.ndarray | None  # the weights' standard errors; those after selection would mislead
    cov: np.ndarray  # (target, target)
    residuals: np.ndarray  # (row, target)
    r_squared: np.ndarray

    @classmethod
    def of(
        cls, table: Table, past: Columns, fixed: Columns, targets: Columns, *, sparse: bool
    ) -> "Equations":
        gram, size = Gram(table, past + fixed + targets), len(targets)
        if sparse:
            weights, spreads = _sparse_weights(gram, past, fixed, targets), None
        else:
            weights, spreads = _solve(gram.root(gram.columns), size)
        filters, residuals = np.vstack([-weights, np.eye(size)]), np.empty((table.n_rows, size))
        for rows in table.chunks(len(gram.columns)):
            residuals[rows] = gram.centred(gram.columns, rows) @ filters
        products = residuals.T @ residuals
        df = table.n_rows - table.n_means - np.count_nonzero(weights, axis=0)
        cov = products / np.sqrt(np.outer(df, df))
        errors = None if spreads is None else np.outer(spreads, np.sqrt(np.diag(cov)))
        return cls(weights, errors, cov, residuals, 1 - np.diag(products) / np.diag(gram.matrix)[-size:])


def _solve(root: np.ndarray, n_targets: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and their standard errors for noise of variance 1."""
    inverse = invert_triangle(root[:-n_targets, :-n_targets])
    return inverse @ root[:-n_targets, -n_targets:], np.linalg.norm(inverse, axis=1)


def _sparse_weights(gram: Gram, past: Columns, fixed: Columns, targets: Columns) -> np.ndarray:
    selection, scope = Selection(gram), frozenset(past + fixed)
    weights = np.zeros((len(scope), len(targets)))
    for place, target in enumerate(targets):
        kept = tuple(dict.fromkeys(fixed + selection.parents(scope, target)))
        weights[gram.positions(kept), place] = _solve(gram.root((*kept, target)), 1)[0][:, 0]
    return weights
