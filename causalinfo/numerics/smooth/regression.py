"""Regression on a conditioning block: linear terms in full, and as many smooth ones as the rows allow."""

import numpy as np

from causalinfo.numerics.smooth.basis import MAX_TERMS, nonlinear_terms, term_budget
from causalinfo.numerics.smooth.ridge import Ridge
from causalinfo.numerics.smooth.spans import by_column, extend_span, linear_span, remove_in_place

_COARSE_TERMS = 64


def loo_residuals(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What a smooth function of `given` leaves of `values`, each row predicted from all the others.

    `values` is (row,) or (row, column), and the result has its shape and units. `given` is (row, column)
    and may have no columns. Each column of `values` gets its own penalty, and keeps its linear residuals
    unless the smooth terms predict clearly better. The cost is linear in the rows.
    """
    responses, conditions = by_column(values), by_column(given)
    linear = linear_span(conditions)
    terms, priority = nonlinear_terms(
        responses, conditions, min(term_budget(linear), MAX_TERMS), sparing=True
    )
    terms *= priority[:, None] ** 1.5
    ridge = Ridge(linear, remove_in_place(terms, linear))
    return ridge.loo_residuals(responses).T.reshape(np.shape(values))


def smooth_span(responses: np.ndarray, given: np.ndarray, extra: np.ndarray, *, coarse: bool) -> np.ndarray:
    """An orthonormal basis of `extra`, and of the linear and smooth terms of `given` that suit `responses`.

    A test projects on it without shrinkage: what a penalty leaves of a common cause looks like a link.
    """
    linear = linear_span(np.concatenate([given, extra]))
    budget = min(term_budget(linear), _COARSE_TERMS if coarse else MAX_TERMS)
    terms, priority = nonlinear_terms(responses, given, budget, fine=not coarse)
    terms *= priority[:, None] / priority.max(initial=1)
    return extend_span(linear, terms)
