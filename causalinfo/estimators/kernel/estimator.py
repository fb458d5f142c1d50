"""Kernel Granger causality: how much better a nonlinear predictor does with the source than without."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.lags import require_positive_integer
from causalinfo.core.protocol import Estimate, Estimator, Forecast, Prepared, Test
from causalinfo.core.query import Column, Columns, Query
from causalinfo.estimators.kernel.densities import Densities
from causalinfo.estimators.kernel.kernels import (
    GaussianKernel,
    KernelRegression,
    PolynomialKernel,
    Space,
)
from causalinfo.estimators.kernel.ridge import time_folds
from causalinfo.estimators.ties import Reader
from causalinfo.execution.memory import require_memory
from causalinfo.execution.recent import RecentRows
from causalinfo.execution.run import Run
from causalinfo.inference.features import EXPLAINED
from causalinfo.inference.flexible_test import FlexibleTest
from causalinfo.numerics.smooth.spans import by_column, linear_span, remove

Loss = Callable[[np.ndarray, np.ndarray], Any]
Predict = Callable[[np.ndarray], np.ndarray]

WIDTHS = (2.0, 0.8, 0.35, 0.12, 0.04)
DEGREES = (2, 3)
LOSS_POWERS = {"squared": 2, "absolute": 1}
_SPARE_ROWS = 20
_EXACT = 100 * EXPLAINED
_TWO_PI_E = 2 * np.pi * np.e


@dataclass(frozen=True)
class Kernel(Estimator):
    """The likelihood ratio of two kernel regressions, on held-out stretches of time.

    Parameters
    ----------
    kernel
        "gaussian", or "polynomial" for a Volterra series. A linear part is always fitted beside it.
    width, degree
        The Gaussian kernel's width, in units of the predictors' total spread, or the polynomial's degree.
        By default they are chosen on held-out data, as the penalty always is.
    n_centres
        How many rows span the kernel's space (Nyström's method). By default it grows with the rows, to 150.
    regressor
        A scikit-learn regressor to use in place of the kernel. It is cloned and seeded.
    loss
        "squared", "absolute", or a function of (true values, predictions) such as scikit-learn's metrics.
        The value is the log ratio of the two risks, over the power with which the loss grows: for
        "squared", half of Geweke's index. By default the Gaussian kernel fits the target's whole density, and
        a polynomial or a regressor is judged by "squared".
    """

    name: ClassVar[str] = "kernel"
    max_columns: ClassVar[int | None] = 16

    kernel: str = "gaussian"
    _: KW_ONLY
    width: float | None = None
    degree: int | None = None
    n_centres: int | None = None
    regressor: Any = None
    loss: str | Loss | None = None

    def __post_init__(self) -> None:
        if self.kernel not in ("gaussian", "polynomial"):
            raise ValueError(
                f"The kernel is {self.kernel!r}. It must be 'gaussian' or 'polynomial'; "
                "a scikit-learn model goes in regressor=."
            )
        for name in ("degree", "n_centres"):
            if getattr(self, name) is not None:
                require_positive_integer(name, getattr(self, name))
        if self.width is not None and not (isinstance(self.width, Real) and 0 < self.width < np.inf):
            raise ValueError(f"width is {self.width!r}. It must be a positive number, or None to choose it.")
        if not (callable(self.loss) or self.loss in (None, *LOSS_POWERS)):
            raise ValueError(f"loss is {self.loss!r}. It must be one of {tuple(LOSS_POWERS)}, or a function.")
        self._check_combination()

    def _check_combination(self) -> None:
        unused = "degree" if self.kernel == "gaussian" else "width"
        if getattr(self, unused) is not None:
            raise ValueError(f"The {self.kernel} kernel has no {unused}. Leave it out, or change the kernel.")
        if self.regressor is None:
            return
        if isinstance(self.regressor, type) or not all(
            hasattr(self.regressor, m) for m in ("fit", "predict")
        ):
            raise ValueError(f"regressor is {self.regressor!r}. It must be an object with fit and predict.")
        if (self.kernel, self.width, self.n_centres) != ("gaussian", None, None):
            raise ValueError("A regressor replaces the kernel. Leave out the kernel and its settings.")

    def unsuitable(self, design: Design, queries: Sequence[Query]) -> str | None:
        series = design.series
        for channel in sorted({channel for query in queries for channel, _ in query.target}):
            if len(series.labels[channel]) > 2:
                return (
                    f"The kernel estimator predicts numbers, and {series.names[channel]!r} holds symbols. "
                    "Use the discrete or the neural estimator."
                )
        needed = 2 * max((len(query.scope) for query in queries), default=0) + _SPARE_ROWS + design.n_means
        if design.n_rows < needed:
            return (
                f"Too few rows: the kernel estimator needs {needed}, and the data has {design.n_rows}. "
                "Use fewer lags or channels, or longer data."
            )
        return None

    def prepare(self, design: Design, run: Run) -> "PreparedKernel":
        if self.n_centres is not None:
            centres = min(self.n_centres, design.n_rows)
            n_bytes = 8 * centres * (3 * design.n_rows + 10 * centres)
            require_memory(n_bytes, f"A kernel with {centres:,} centres", "Lower n_centres.")
        return PreparedKernel(self, design, run)

    def space(self) -> Space:
        if self.kernel == "gaussian":
            return Space([*map(GaussianKernel, [self.width] if self.width else WIDTHS)], self.n_centres)
        return Space([*map(PolynomialKernel, [self.degree] if self.degree else DEGREES)], self.n_centres)


class Model(NamedTuple):
    target: Column
    predictors: Columns
    source: Columns = ()  # further predictors, by which the model of the others is grown


class Risk(NamedTuple):
    """A model's mean held-out loss, and the power of the errors' scale with which that grows."""

    mean: float
    power: float
    entropy: float  # in the data's own units
    exact: bool


class PreparedKernel(Prepared):
    estimator: Kernel

    def __init__(self, estimator: Kernel, design: Design, run: Run) -> None:
        super().__init__(estimator, design, run)
        self._risks: dict[Model, Risk] = {}
        self._grown: dict[Model, Risk] = {}  # the same, by all of a model's predictors
        self._surprises: RecentRows[Model] = RecentRows()
        self._densities = Densities(Reader(design, run), estimator.space())

    def estimate(self, queries: Sequence[Query]) -> list[Estimate]:
        pairs = [self._model_pairs(query) for query in queries]
        families: dict[Model, list[Model]] = {}
        for model in dict.fromkeys(model for each in pairs for pair in each for model in pair):
            if model not in self._risks:
                families.setdefault(model._replace(source=()), []).append(model)
        self.run.map(self._judge, list(families.values()))
        return [
            _estimate([(self._risks[reduced], self._risks[full]) for reduced, full in each]) for each in pairs
        ]

    def tests(self) -> Mapping[str, Test]:
        return dict.fromkeys(("auto", "features"), self._test.outcomes)

    @cached_property
    def _test(self) -> FlexibleTest:
        return FlexibleTest(self.design, self.run)

    def local(self, query: Query) -> np.ndarray:
        if callable(self.estimator.loss):
            raise ValueError(f"Local values need a loss from {tuple(LOSS_POWERS)}, and not a function.")
        parts = [self._surprise(reduced) - self._surprise(full) for reduced, full in self._model_pairs(query)]
        return np.sum(parts, axis=0)

    def entropy(self, target: Columns, given: Columns) -> float:
        """The held-out cross-entropy, which bounds the true entropy from above.

        If these are the predictors of a link that was estimated, it is that of the link's full model.
        """
        total = 0.0
        for position, column in enumerate(target):
            model = Model(column, tuple(sorted(given + target[:position])))
            if model not in self._risks and model not in self._grown:
                self._judge([model])
            total += (self._risks.get(model) or self._grown[model]).entropy
        return total

    def held_out_losses(self, queries: Sequence[Query], values: Sequence[float]) -> list[float]:
        """Each link has a full model of its own, even where the predictors are the same."""
        return [
            sum(self._risks[each].entropy for pair in self._model_pairs(q) for each in pair) for q in queries
        ]

    def forecast(self, query: Query) -> Forecast:
        design, model = self.design, Model(query.target[0], query.predictors)
        widths = [design.signals.width(channel) for channel, _ in model.predictors]
        starts = dict(zip(model.predictors, np.cumsum([0, *widths[:-1]]), strict=True))
        if symbols := [column for column in query.source if len(design.series.labels[column[0]]) > 2]:
            raise ValueError(f"{design.names(symbols)[0]!r} holds symbols, so its effect has no slope.")
        truth, predictors = self._truth(model.target), design.numbers(model.predictors)
        if self.estimator.regressor is None:
            predict: Predict = self._regression(truth, predictors).predict
        else:
            predict = self._fitted_regressor(predictors, truth)
        given = design.raw([model.target])[:, 0]  # holds the mean and the background, which `truth` has lost

        def expected(shift: np.ndarray) -> np.ndarray:
            moved = predictors.copy()
            moved[:, [starts[column] for column in query.source]] += shift / [
                design.scale[channel] for channel, _ in query.source
            ]
            return given + self._scale(model.target) * (predict(moved) - truth)

        return expected

    def _model_pairs(self, query: Query) -> list[tuple[Model, Model]]:
        """The reduced and the full model of each link in the chain rule."""
        pairs = []
        for part in query.chain():
            reduced = Model(part.target[0], part.given)
            grows = self._has_density(reduced.target)
            pairs.append(
                (
                    reduced,
                    reduced._replace(source=tuple(sorted(part.source)))
                    if grows
                    else Model(reduced.target, part.predictors),
                )
            )
        return pairs

    def _has_density(self, target: Column) -> bool:
        settings = self.estimator
        is_plain = settings.loss is None and settings.regressor is None and settings.kernel == "gaussian"
        return is_plain and self.design.series.kinds[target[0]] == "continuous"

    def _surprise(self, model: Model) -> np.ndarray:
        found = self._surprises.get(model)
        return self._judge([model]) if found is None else found

    def _judge(self, family: Sequence[Model]) -> np.ndarray:
        """Records the risks of models that differ only in their source. Returns the last one's surprise.

        That is each row's negative log-likelihood, up to a constant, under the density that matches the loss.
        """
        target, given, _ = family[0]
        log_scale, density = np.log(self._scale(target)), None
        for model in family:
            whole = Model(target, tuple(sorted(given + model.source)))
            if self._has_density(target) and not self._is_exact(whole):
                density = density or self._densities.of(target, given)
                surprise = self._densities.verdict(density, model.source).surprise
                entropy = float(surprise.mean())
                risk = Risk(np.exp(2 * entropy) / _TWO_PI_E, 2, entropy + log_scale, exact=False)
            else:
                risk, surprise = _by_loss(*self._held_out(whole), self.estimator.loss or "squared", log_scale)
            self._risks[model] = self._grown[whole] = risk
            self._surprises.put(model, surprise)
        return surprise

    def _is_exact(self, model: Model) -> bool:
        """Whether a linear function leaves no error, and so no density to fit."""
        rows = slice(None, None, max(self.design.n_rows // (50 * len(model.predictors) + 500), 1))
        block = by_column(self.design.numbers([model.target, *model.predictors], rows))
        if np.abs(remove(block[0], linear_span(block[1:]))).max() > _EXACT:
            return False
        return bool(np.abs(np.subtract(*self._held_out(model))).max() <= _EXACT)

    def _held_out(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """The target, and its prediction from models that never saw that stretch of time."""
        truth, predictors = self._truth(model.target), self.design.numbers(model.predictors)
        predicted, (order, folds) = np.empty_like(truth), time_folds(len(truth))
        if self.estimator.regressor is None:
            predicted[order] = self._regression(truth, predictors).held_out
            return truth, predicted
        if not predictors.shape[1]:
            predictors = np.zeros((len(truth), 1))
        for rows in (order[fold] for fold in folds):
            predict = self._fitted_regressor(np.delete(predictors, rows, axis=0), np.delete(truth, rows))
            predicted[rows] = predict(predictors[rows])
        return truth, predicted

    def _regression(self, truth: np.ndarray, predictors: np.ndarray) -> KernelRegression:
        order, folds = time_folds(len(truth))
        return KernelRegression(truth[order], predictors.T[:, order], folds, self.estimator.space())

    def _fitted_regressor(self, predictors: np.ndarray, truth: np.ndarray) -> Predict:
        from sklearn.base import clone

        model = clone(self.estimator.regressor, safe=False)
        parameters = model.get_params() if hasattr(model, "get_params") else {}
        if unseeded := [
            key for key in parameters if key.endswith("random_state") and parameters[key] is None
        ]:
            model.set_params(**dict.fromkeys(unseeded, int(self.run.generator("regressor").integers(2**31))))
        model.fit(predictors, truth)
        return lambda new: np.ravel(model.predict(new))

    def _truth(self, column: Column) -> np.ndarray:
        return (self.design.raw if self._is_raw(column) else self.design.columns)([column])[:, 0]

    def _scale(self, column: Column) -> float:
        """The size of one unit of `_truth`, in the data's units."""
        return 1.0 if self._is_raw(column) else float(self.design.scale[column[0]])

    def _is_raw(self, column: Column) -> bool:
        """A user's regressor and loss get counts as they are, which a Poisson model needs."""
        return self.estimator.regressor is not None and self.design.series.kinds[column[0]] == "count"


def _by_loss(
    truth: np.ndarray, predicted: np.ndarray, loss: str | Loss, log_scale: float
) -> tuple[Risk, np.ndarray]:
    """The entropy is that of Gaussian errors, whatever the loss."""
    errors = np.abs(truth - predicted) + 1e-100  # keeps the logarithms finite
    exact = bool(errors.max() <= _EXACT)
    entropy = float(np.log(_TWO_PI_E * np.mean(np.square(errors))) / 2 + log_scale)
    if not callable(loss):
        power = LOSS_POWERS[loss]
        risk = float(np.mean(errors**power))
        return Risk(risk, power, entropy, exact), (np.log(risk) + errors**power / risk) / power
    risk, halved = (float(np.mean(loss(truth, each))) for each in (predicted, (truth + predicted) / 2))
    if not (exact or 0 < halved < risk < np.inf):
        raise ValueError(
            f"The loss gave {risk:.3g}, and {halved:.3g} with the errors halved. It must be positive "
            "and shrink with the errors: pass a loss such as mean_absolute_error, and not a score."
        )
    return Risk(risk, 1.0 if exact else float(np.log2(risk / halved)), entropy, exact), np.empty(0)


def _estimate(risks: Sequence[tuple[Risk, Risk]]) -> Estimate:
    diagnostics = {
        "reduced_risk": sum(reduced.mean for reduced, _ in risks),
        "full_risk": sum(full.mean for _, full in risks),
    }
    open_risks = [(reduced, full) for reduced, full in risks if not reduced.exact]
    if any(full.exact for _, full in open_risks):
        return Estimate(
            np.inf, ("The source predicts the target exactly, so the index is infinite.",), diagnostics
        )
    value = sum(np.log(reduced.mean / full.mean) / reduced.power for reduced, full in open_risks)
    return Estimate(float(value), (), diagnostics)
