"""The background that an analysis found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from causalinfo.results.base import Result

if TYPE_CHECKING:
    import pandas as pd


class Curves(NamedTuple):
    """A few channels, with those that have a background first."""

    channels: tuple[str, ...]
    samples: np.ndarray  # evenly spaced positions in the recording, with the trials end to end
    data: np.ndarray  # (sample, channel), in the data's units
    fitted: np.ndarray


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FoundBackground(Result):
    """What the clock predicts of each channel. It prints in words, and `plot()` draws it over the data."""

    terms: Mapping[str, tuple[str, ...]]
    """By channel, in words. Channels with nothing beyond their mean and the evoked response are left out."""
    evoked: str | None
    """The evoked response that was removed, in words."""
    _curves: Curves | None = None  # not saved, so that a result can be shared without its recording

    def curves(self) -> Curves:
        """What `plot()` draws."""
        if self._curves is None:
            raise ValueError("This needs the data, which a loaded result does not hold.")
        return self._curves

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [(channel, term) for channel, terms in self.terms.items() for term in terms]
        return pd.DataFrame(rows, columns=["channel", "term"])

    def lines(self) -> list[str]:
        """One for each set of channels with the same terms."""
        from causalinfo.results import text

        channels: dict[tuple[str, ...], list[str]] = {}
        for channel, terms in self.terms.items():
            channels.setdefault(terms, []).append(channel)
        return [f"{text.block(names)}: {', '.join(terms)}" for terms, names in channels.items()]

    def __str__(self) -> str:
        lines = self.lines() + ([f"all channels: {self.evoked}"] if self.evoked else [])
        return (
            "\n  ".join(["Background:", *lines]) if lines else "Background: none beyond each channel's mean."
        )
