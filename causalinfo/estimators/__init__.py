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
_WIDER = {"knn": "kernel", "kernel": "neural"}
_ROWS_A_COLUMN = 20  # with fewer, the wider estimators have too little to learn from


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
        if "continuous" not in series.kinds:
            return "discrete"  # which takes no signals as inputs
        is_binary = all(len(series.labels[target]) == 2 for target in targets)
        return "glm" if is_binary else "neural"
    if kinds == {"count"}:
        return "glm"
    has_symbols = max(map(len, series.labels)) > 2
    return (
        "kernel" if has_symbols else continuous
    )  # k-NN and the Gaussian estimator take no symbols as inputs


def choose_estimator(
    estimator: EstimatorLike, series: TimeSeries, targets: Sequence[int], width: int = 0
) -> Estimator:
    """For a single measure. "auto" moves on from an estimator that cannot handle `width` columns."""
    if estimator != "auto":
        return estimator_named(estimator)
    name = default_for(series, targets, "knn")
    if len(series.values) >= _ROWS_A_COLUMN * width:
        while name in _WIDER and width > (estimator_named(name).max_columns or width):
            name = _WIDER[name]
    return estimator_named(name)
