"""What every input form is reduced to before it becomes a TimeSeries."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np


class Recording(NamedTuple):
    """One 1-D array per channel, of any dtype and possibly masked, with the trials end to end."""

    columns: Sequence[np.ndarray]
    lengths: Sequence[int]
    names: Sequence[str] | None = None
    sfreq: float | None = None
    start: float = 0.0
    notes: tuple[str, ...] = ()
    conditions: Sequence[Hashable] | None = None
    stimuli: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()  # the channels whose text is labels, even where it spells numbers
