"""Geweke's indices between two blocks."""

from dataclasses import dataclass
from typing import ClassVar

from causalinfo.results.pair import Measurement


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GrangerIndex(Measurement):
    """Log ratios of residual variances, which are twice the information in nats.

    `value`, its test and its interval are those of the `index` that was asked for. The other fields give
    all the indices of the same model: `total` = `forward` + `backward` + `instantaneous`.
    """

    unit: ClassVar[str] = ""

    index: str
    form: str
    """Either "state-space", for the limit over an infinite past, or "regression", at these lags."""
    forward: float
    backward: float
    instantaneous: float
    total: float

    def method(self) -> str:
        return f"Geweke's {self.index} index in {self.form} form, {super().method()}"
