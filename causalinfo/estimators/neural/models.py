"""The models that `iggc` can fit, as frozen settings. This module loads no torch."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, get_args

LikelihoodName = Literal["auto", "gaussian", "heteroscedastic", "bernoulli", "poisson"]
READOUTS = ("fisher", "literal", "empirical", "jacobian", "absolute")


def require_choice(name: str, value: object, allowed: tuple[Any, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is {value!r}. It must be one of {allowed}.")


def _at_least(default: float, least: float = 0, *, below: float = float("inf")) -> Any:
    return field(default=default, metadata={"least": least, "below": below})


@dataclass(frozen=True, kw_only=True)
class Model:
    name: ClassVar[str]

    def __post_init__(self) -> None:
        for setting in fields(self):
            if not setting.metadata:
                continue
            value, least, below = getattr(self, setting.name), *setting.metadata.values()
            kind, noun = (Integral, "a whole number") if setting.type is int else (Real, "a number")
            if isinstance(value, bool) or not (isinstance(value, kind) and least <= value < below):
                limit = f" and below {below}" * (below < float("inf"))
                raise ValueError(f"{setting.name} is {value!r}. It must be {noun} of {least} or more{limit}.")


@dataclass(frozen=True, kw_only=True)
class Grown(Model):
    """The default: a sparse network for each target, which chooses its inputs and penalty on held-out time.

    `units` is the most sigmoid units that a target gets. They are tried where the linear and product terms
    seem to leave a curve, and if `eager` also wherever products help. Held-out time decides whether they stay.
    """

    name = "grown"
    units: int = _at_least(8, below=65)
    folds: int = _at_least(5, 2, below=21)
    eager: bool = True


@dataclass(frozen=True, kw_only=True)
class Recipe(Model):
    """A model with fixed settings, trained by gradient descent. The defaults are the published ones.

    The last `held_out` share of the rows is never trained on. Training takes at most `steps` steps of
    `batch` rows, and stops after `patience` steps without a new best loss; 0 means never.
    """

    rate: float = _at_least(1e-3)
    steps: int = _at_least(10_000, 1)
    patience: int = _at_least(1000)
    batch: int = _at_least(1024, 1)
    held_out: float = _at_least(0.15, 0.01, below=0.9)


@dataclass(frozen=True, kw_only=True)
class JRNGC(Recipe):
    """One residual network for all targets, with a penalty on its Jacobian (Zhou et al., 2024).

    `norm` is "frobenius", estimated by random projection, or "l1". The defaults are those for Lorenz-96.
    """

    name = "jrngc"
    hidden: int = _at_least(100, 1)
    blocks: int = _at_least(5)
    dropout: float = _at_least(0.2, below=1)
    penalty: float = _at_least(1e-4)
    norm: Literal["frobenius", "l1"] = "frobenius"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("norm", self.norm, ("frobenius", "l1"))


@dataclass(frozen=True, kw_only=True)
class ResidualMLP(JRNGC):
    """The network of Bourigault and Mandic (Eqs. 66 to 68), whose block has an identity skip."""

    name = "residual-mlp"
    blocks: int = _at_least(1)


@dataclass(frozen=True, kw_only=True)
class CMLP(Recipe):
    """A perceptron for each target, with a group penalty on its first layer (Tank et al., 2021)."""

    name = "cmlp"
    hidden: int = _at_least(100, 1)
    penalty: float = _at_least(0.002)
    ridge: float = _at_least(0.01)
    groups: Literal["group", "sparse-group", "hierarchical"] = "hierarchical"
    rate: float = _at_least(0.05)
    steps: int = _at_least(50_000, 1)
    patience: int = _at_least(500)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("groups", self.groups, ("group", "sparse-group", "hierarchical"))


@dataclass(frozen=True, kw_only=True)
class CLSTM(Recipe):
    """An LSTM for each target, with a group penalty on each source's input weights (Tank et al., 2021).

    The published `penalty` of 10 and `rate` of 0.001 are for raw Lorenz-96 data, whose variance is about 20.
    These defaults are for z-scored data.
    """

    name = "clstm"
    hidden: int = _at_least(100, 1)
    penalty: float = _at_least(0.1)
    ridge: float = _at_least(0.01)
    rate: float = _at_least(0.05)
    steps: int = _at_least(20_000, 1)
    patience: int = _at_least(250)


@dataclass(frozen=True, kw_only=True)
class NAVAR(Recipe):
    """A network for each source, whose contributions to each target add up (Bussmann et al., 2021)."""

    name = "navar"
    hidden: int = _at_least(10, 1)
    dropout: float = _at_least(0.5, below=1)
    penalty: float = _at_least(0.1)
    decay: float = _at_least(1e-3)
    rate: float = _at_least(3e-4)
    steps: int = _at_least(32_000, 1)
    patience: int = _at_least(0)
    batch: int = _at_least(32, 1)


@dataclass(frozen=True, kw_only=True)
class TCDF(Recipe):
    """Attention over sources and a causal convolution of each, for each target (Nauta et al., 2019).

    It is fed the past only. It has the published single level, with a kernel as long as the lags.
    """

    name = "tcdf"
    rate: float = _at_least(0.01)
    steps: int = _at_least(1000, 1)
    patience: int = _at_least(0)


@dataclass(frozen=True, kw_only=True)
class Custom(Recipe):
    """Any `torch.nn.Module` from (row, lag, channel), oldest lag first, to (row, channel).

    For a learned variance it returns (row, channel, 2): the mean, and the logarithm of the deviation. A copy
    is trained, and the state with the best held-out loss is kept. `penalty` weighs JRNGC's Frobenius penalty.
    """

    name = "custom"
    module: Any
    penalty: float = _at_least(0.0)
    rate: float = _at_least(3e-3)
    patience: int = _at_least(300)


MODELS: dict[str, type[Model]] = {m.name: m for m in (Grown, JRNGC, ResidualMLP, CMLP, CLSTM, NAVAR, TCDF)}


def model_named(model: Any) -> Model:
    """From a name, settings or a torch module."""
    if isinstance(model, Model):
        return model
    if hasattr(model, "named_parameters") and not isinstance(model, type):
        return Custom(module=model)
    if isinstance(model, str) and model in MODELS:
        return MODELS[model]()
    raise ValueError(
        f"The model is {model!r}. It must be one of {tuple(MODELS)}, settings such as models.CMLP(hidden=20), "
        "or a torch.nn.Module."
    )


def require_likelihood(name: object) -> None:
    require_choice("likelihood", name, get_args(LikelihoodName))
