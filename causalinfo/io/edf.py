"""What an EDF or BDF file says of its timing, and MNE does not pass on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np


class Timing(NamedTuple):
    pauses: list[tuple[float, float]]  # seconds: where each lies in the joined records, and how long it was
    upsampled: list[str]  # the channels that were recorded more slowly than the fastest
    seconds_lost: float  # by how much the file falls short of its header


def timing_of(path: Path) -> Timing:
    with path.open("rb") as file:
        fixed = file.read(256)
        n_signals = int(_text(fixed[252:]))
        signals = file.read(256 * n_signals)
        labels = [_text(signals[16 * i :][:16]) for i in range(n_signals)]
        counts = [int(_text(signals[216 * n_signals + 8 * i :][:8])) for i in range(n_signals)]
        offsets = np.cumsum([0, *counts]) * (3 if path.suffix.lower() == ".bdf" else 2)
        first, duration = file.tell(), float(_text(fixed[244:252]))
        n_records = (path.stat().st_size - first) // offsets[-1]
        annotations = [i for i, label in enumerate(labels) if label.endswith("DF Annotations")]
        starts = []
        # In a discontinuous file, each record's annotations begin with the time at which it starts.
        for record in range(n_records if fixed[195:197] == b"+D" and annotations else 0):
            file.seek(first + record * offsets[-1] + offsets[annotations[0]])
            starts.append(float(file.read(32).partition(b"\x14")[0]))
    rates = {label: counts[i] for i, label in enumerate(labels) if i not in annotations}
    fastest, lengths = max(rates.values()), np.diff(starts) - duration
    return Timing(
        [((i + 1) * duration, lengths[i]) for i in np.flatnonzero(lengths > duration / fastest / 2)],
        [label for label, count in rates.items() if count < fastest],
        max(int(_text(fixed[236:244])) - n_records, 0) * duration,
    )


def _text(field: bytes) -> str:
    return field.decode("latin-1").strip(" \0")
