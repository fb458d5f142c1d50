"""The background that an analysis found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from causalinfo.results.base import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FoundBackground(Result):
    """What the clock predicts of each channel. It prints in words, and `plot()` draws it over the data."""

    terms: Mapping[str, tuple[str, ...]]
    """By channel, in words. Channels with nothing beyond their mean and the evoked response are left out."""
    evoked: str | None
    """The evoked response that was removed, in words."""
    shown: tuple[str, ...]
    """The channels that `data` and `fitted` hold: a few, with those that have a background first."""
    samples: np.ndarray
    """Evenly spaced positions in the recording, with the trials end to end."""
    data: np.ndarray
    fitted: np.ndarray
    """(sample, shown channel), in the data's units."""

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [(channel, term) for channel, terms in self.terms.items() for term in terms]
        return pd.DataFrame(rows, columns=["channel", "term"])

    def to_dict(self) -> dict[str, Any]:
        """The words alone."""
        return {
            "terms": {channel: list(terms) for channel, terms in self.terms.items()},
            "evoked": self.evoked,
        }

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
