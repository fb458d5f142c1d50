"""The estimators, each a package with its own engine, and the choice among them."""

from collections.abc import Sequence
from importlib import import_module

from causalinfo.core.protocol import Estimator
from causalinfo.data.series import TimeSeries

EstimatorLike = str | Estimator

# By name: the module and the settings class. A module is loaded when its estimator is first used.
ESTIMATORS = {
    "gaussian": ("linear.gaussian", "Gaussian"),
    "knn": ("knn.estimator", "KNN"),
    "ksg": ("knn.estimator", "KSG"),
    "kernel": ("kernel.estimator", "Kernel"),
    "neural": ("neural.estimator", "Neural"),
    "glm": ("glm.estimator", "GLM"),
    "discrete": ("discrete.estimator", "Discrete"),
}


def estimator_named(estimator: EstimatorLike) -> Estimator:
    if isinstance(estimator, Estimator):
        return estimator
    if not isinstance(estimator, str) or estimator not in ESTIMATORS:
        raise ValueError(
            f"The estimator is {estimator!r}. It must be 'auto', one of {tuple(ESTIMATORS)}, "
            "or a settings object such as KSG(k=4)."
        )
    module, settings = ESTIMATORS[estimator]
    return getattr(import_module(f"{__name__}.{module}"), settings)()


def default_for(series: TimeSeries, targets: Sequence[int], continuous: str) -> str:
    """The estimator that "auto" stands for, by the kind of the targets."""
    kinds = {series.kinds[target] for target in targets}
    if "symbol" in kinds:
        binary = all(len(series.labels[target]) == 2 for target in targets)
        return (
            "glm" if binary and "continuous" in series.kinds else "discrete"
        )  # which takes no signals as inputs
    if kinds == {"count"}:
        return "glm"
    return (
        "kernel" if max(map(len, series.labels)) > 2 else continuous
    )  # the others take no symbols as inputs


def choose_estimator(estimator: EstimatorLike, series: TimeSeries, targets: Sequence[int]) -> Estimator:
    """For a single measure."""
    return estimator_named(default_for(series, targets, "knn") if estimator == "auto" else estimator)
