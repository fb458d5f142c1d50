"""Fits a model several times over, and reads each fit out."""

from typing import NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.query import lagged
from causalinfo.estimators.neural.fitted import Extras, Fitted, Reading, Window, read
from causalinfo.estimators.neural.grown import FittedGrown, Terms
from causalinfo.estimators.neural.models import Grown, LikelihoodName, Model, Recipe
from causalinfo.estimators.neural.responses import likelihood_for
from causalinfo.estimators.neural.runtime import single_threaded
from causalinfo.estimators.neural.table import Table
from causalinfo.estimators.neural.training import FittedRecipe
from causalinfo.execution.run import Run


class Member(NamedTuple):
    """What is kept of one fit. The fields are those of `Fitted`."""

    reading: Reading
    native: np.ndarray | None
    order: int
    order_losses: dict[int, float] | None
    gain: np.ndarray
    learned: np.ndarray
    diagnostics: dict[str, np.ndarray]


def open_window(
    design: Design, lags: tuple[int, ...], n_targets: int, model: Model, likelihood: LikelihoodName, run: Run
) -> Window:
    names = {target: likelihood_for(design.series, target, likelihood) for target in range(n_targets)}
    if isinstance(model, Recipe) and likelihood == "auto":  # as published, they have one variance a target
        names = {target: "gaussian" if name == "heteroscedastic" else name for target, name in names.items()}
    return Window(Table(design, lagged(range(design.series.n_channels), lags), names, run), lags, n_targets)


@single_threaded()
def held_out_orders(design: Design, n_targets: int, model: Grown, likelihood: LikelihoodName) -> np.ndarray:
    """The order, up to the design's depth, that each of the first channels needs."""
    window = open_window(design, tuple(range(1, design.depth + 1)), n_targets, model, likelihood, Run())
    return Terms(window, model, 0, choose_order=True).orders


@single_threaded()
def fit_member(window: Window, model: Model, member: int, *, choose_order: bool, extras: Extras) -> Member:
    fitted: Fitted
    if isinstance(model, Recipe):
        fitted = FittedRecipe(window, model, member)
    else:
        assert isinstance(model, Grown)
        fitted = FittedGrown(Terms(window, model, member, choose_order=choose_order))
    summary = fitted.order, fitted.order_losses, fitted.gain, fitted.learned, fitted.diagnostics()
    return Member(read(fitted, extras), fitted.native(), *summary)
