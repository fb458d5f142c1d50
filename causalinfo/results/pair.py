"""Results for one source and one target."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from causalinfo.core.design import Design
from causalinfo.core.protocol import Estimator, Prepared
from causalinfo.core.query import Query
from causalinfo.execution.run import Run, reproducible
from causalinfo.inference.effects import Effect, effects_of
from causalinfo.results import text
from causalinfo.results.base import Finding, Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

ARROWS = {"instantaneous_exchange": "↔", "directed_information": "⇒", "mutual_information": ";", "total": "⇔"}


class Interval(NamedTuple):
    low: float
    high: float


class Origin(NamedTuple):
    """What a result needs to compute more on request."""

    estimator: Estimator
    design: Design
    run: Run
    query: Query

    def prepare(self) -> Prepared:
        return self.estimator.prepare(self.design, self.run)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Measurement(Finding):
    """One measure from a source block to a target block: `value` in nats, and `pvalue` unless `test=None`."""

    unit: ClassVar[str] = " nats"

    measure: str
    source: tuple[str, ...]
    target: tuple[str, ...]
    given: tuple[str, ...]
    side: str = "past"
    value: float
    pvalue: float | None = None
    statistic: float | None = None
    df: int | tuple[int, int] | None = None
    null: np.ndarray | None = None
    """The statistic for each surrogate, where the test drew any."""
    textbook_pvalue: float | None = None
    """The textbook test's p-value, where at 0.05 it would decide otherwise than the default test."""
    _origin: Origin | None = None

    @reproducible
    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """An interval for `value`, computed when asked for."""
        if not 0 < confidence_level < 1:
            raise ValueError(f"confidence_level is {confidence_level}. It must lie between 0 and 1.")
        origin = self._require_origin()
        return Interval(*origin.prepare().interval(origin.query, confidence_level))

    @reproducible
    def local_values(self) -> "xr.DataArray":
        """Each row's share of `value`, which is their mean, with its trial and time."""
        import xarray as xr

        origin = self._require_origin()
        design = origin.design
        coords = {"trial": ("row", design.trial), "time": ("row", design.series.times[design.time])}
        return xr.DataArray(origin.prepare().local(origin.query), coords, "row", name=self.measure)

    @property
    def effect(self) -> "xr.DataArray":
        """By lag, the mean slope of the target's forecast in the data's units, computed when asked for.

        Its coordinates `low` and `high` are a 95% interval. Blocks add the dims `source` and `target`.
        """
        import xarray as xr

        lags = sorted({lag for _, _, lag in self._effects})
        coords: dict[str, Any] = {"source": list(self.source), "target": list(self.target), "lag": lags}
        slopes = np.array([self._effects[each].slope for each in product(*coords.values())])
        slope, low, high = slopes.T.reshape(3, *map(len, coords.values()))
        dims = tuple(coords)
        effect = xr.DataArray(slope, coords | {"low": (dims, low), "high": (dims, high)}, dims, "effect")
        return effect.squeeze([end for end in dims[:2] if effect.sizes[end] == 1])

    def effect_curve(
        self, lag: int | None = None, *, source: str | None = None, target: str | None = None
    ) -> "xr.DataArray":
        """The target's forecast, less its mean, against the source's `value`, with `low` and `high`.

        Of the lags and channels that are not named, it takes those whose curve spans the most.
        """
        import xarray as xr

        wanted = source, target, lag
        if not (
            curves := {
                key: effect
                for key, effect in self._effects.items()
                if all(asked in (None, own) for asked, own in zip(wanted, key, strict=True))
            }
        ):
            raise ValueError(f"No (source, target, lag) matches {wanted}. There are {list(self._effects)}.")
        key = max(curves, key=lambda each: np.ptp(curves[each].curve[0]))
        curve, low, high = curves[key].curve
        coords = {"value": curves[key].edges, "low": ("value", low), "high": ("value", high)}
        return xr.DataArray(curve, coords | dict(zip(("source", "target", "lag"), key, strict=True)), "value")

    @cached_property
    @reproducible
    def _effects(self) -> dict[tuple[str, str, int], Effect]:
        estimator, design, run, query = self._require_origin()
        names = design.series.names
        return {
            (names[channel], names[target[0]], lag): effect
            for target in query.target
            for (channel, lag), effect in effects_of(
                estimator, design, run, Query.of(query.source, [target], query.given)
            ).items()
        }

    def _require_origin(self) -> Origin:
        if self._origin is None:
            raise ValueError("This needs the data, which a loaded or derived result does not hold.")
        return self._origin

    def to_frame(self) -> "pd.DataFrame":
        names = {role: ", ".join(getattr(self, role)) for role in ("source", "target", "given")}
        frame = super().to_frame().assign(**names)
        first = [*names, "measure", "value", "pvalue"]
        return frame.reindex(columns=list(dict.fromkeys([*first, *frame.columns])))

    def sentence(self) -> str:
        """The finding in one line."""
        link = text.link(self.source, ARROWS.get(self.measure, "→"), self.target, self.given)
        parts = [f"{link}: {text.number(self.value)}{self.unit * bool(np.isfinite(self.value))}"]
        if "bits_per_spike" in self.diagnostics:
            parts[0] += f" ({text.number(self.diagnostics['bits_per_spike'])} bits per spike)"
        if self.pvalue is not None:
            parts.append(text.p_equals(self.pvalue))
        if self.textbook_pvalue is not None:
            parts.append(f"textbook {text.p_equals(self.textbook_pvalue)}")
        if self.null is not None and len(self.null):
            parts.append(f"null mean {text.number(self.null.mean())}")
        return ", ".join(parts)

    def __str__(self) -> str:
        return f"{self.sentence()}\n{self.footer()}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Decomposition(Result):
    """The dependence between two blocks, in its parts (Amblard and Michel, Eqs. 34 to 44).

    `total` = `forward` + `backward` + `instantaneous`, and `directed` = `forward` + `instantaneous`.
    `extra` = `intrinsic` − `extrinsic` is ΔI: what the transfer entropy gains when the side information's
    present is given too. Without side information all three are 0.
    """

    forward: Measurement
    backward: Measurement
    instantaneous: Measurement
    total: Measurement
    directed: Measurement
    extra: Measurement
    intrinsic: Measurement
    extrinsic: Measurement

    @property
    def background(self) -> Any:
        return self.total.background

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat({name: part.to_frame() for name, part in self.contents().items()}).droplevel(1)

    def __str__(self) -> str:
        parts = list(self.contents().items())[: None if self.forward.given else 5]
        return "\n".join([*(f"{name:<14}{part.sentence()}" for name, part in parts), self.total.footer()])
