"""What a user can declare of the background."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Background:
    """What the clock predicts of the channels: that which is declared here, beside that which is found.

    Parameters
    ----------
    periods
        The lengths of seasons, in samples. They need not be whole.
    lines
        The frequencies of hum: in Hz, or in cycles a sample if the data has no sampling rate.
    levels
        Whether each trial or unit has a level of its own. By default, that is found from the data.

    Examples
    --------
    >>> ci.granger(daily, "x", "y", background=ci.Background(periods=[365.25]))
    """

    periods: Iterable[float] = ()
    lines: Iterable[float] = ()
    levels: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "periods", _numbers("periods", self.periods, above=1))
        object.__setattr__(self, "lines", _numbers("lines", self.lines, above=0))
        if self.levels not in (True, False, None):
            raise ValueError(f"levels is {self.levels!r}. It must be True, False or None.")

    def frequencies(self, sfreq: float | None) -> list[float]:
        """The lines in cycles a sample, where sampling has folded them."""
        if sfreq is None and max(self.lines, default=0) > 0.5:
            raise ValueError(
                f"The lines {self.lines} look like Hz, and the data has no sampling rate. "
                "State it with TimeSeries(data, sfreq=...), or give cycles a sample."
            )
        cycles = [line / (sfreq or 1) for line in self.lines]
        return [abs(each - round(each)) for each in cycles]


BackgroundLike = Background | Literal["auto"] | None


def checked_background(background: BackgroundLike) -> Background | None:
    if background is None or isinstance(background, Background):
        return background
    if not isinstance(background, str) or background != "auto":
        raise ValueError(f"background is {background!r}. It must be 'auto', None or Background(...).")
    return Background()


def _numbers(name: str, values: Iterable[float], above: float) -> tuple[float, ...]:
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(each, Real) and above < each < np.inf for each in listed):
        raise ValueError(f"{name} is {values!r}. It must list numbers above {above}.")
    return tuple(map(float, listed))
