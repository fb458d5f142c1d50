"""MNE's objects as a Recording."""

from pathlib import Path
from typing import Any

import numpy as np

from causalinfo.data.errors import DataError
from causalinfo.data.recording import Recording
from causalinfo.io.edf import Timing, timing_of

# Triggers, head position, the state of the MEG system, and its reference sensors.
_NO_SIGNALS = {"stim", "chpi", "syst", "ias", "exci", "ref_meg"}
_JOINS = ("boundary", "new segment")


def from_raw(raw: Any) -> Recording:
    if not all(projector["active"] for projector in raw.info["projs"]):  # as Epochs do by default
        raw = raw.copy().load_data(verbose="error").apply_proj(verbose="error")
    names, sfreq, timing = _signal_names(raw), raw.info["sfreq"], _file_timing(raw)
    values = raw.get_data(names, reject_by_annotation="NaN", verbose="error").copy()
    # A join between two runs has no duration, so MNE masks nothing there.
    joins = [
        mark["onset"] for mark in raw.annotations if any(w in mark["description"].lower() for w in _JOINS)
    ]
    samples = {round((onset - raw.first_time) * sfreq) for onset in joins + [at for at, _ in timing.pauses]}
    breaks = [sample for sample in samples if 0 < sample < raw.n_times]
    values[:, breaks] = np.nan
    notes = []
    if breaks:
        notes.append(f"The recording is joined from {len(breaks) + 1} parts. No lag window crosses a join.")
    if timing.seconds_lost:
        notes.append(
            f"The file is truncated: it ends {timing.seconds_lost:g} s earlier than its header says."
        )
    if upsampled := [name for name in timing.upsampled if name in names]:
        notes.append(
            f"The channels {upsampled} were recorded at a lower sampling rate, and MNE resampled them to "
            f"{sfreq:g} Hz. That mixes their past and future, so their links cannot be trusted. Leave them out."
        )
    return Recording(list(values), [raw.n_times], names, sfreq, notes=tuple(notes))


def from_epochs(epochs: Any) -> Recording:
    names = _signal_names(epochs)
    values = epochs.get_data(names, verbose="error")
    label_of = {code: label for label, code in epochs.event_id.items()}
    conditions = [label_of.get(code, code) for code in epochs.events[:, 2].tolist()]
    columns, lengths = [each.ravel() for each in values.swapaxes(0, 1)], [values.shape[2]] * len(values)
    return Recording(columns, lengths, names, epochs.info["sfreq"], float(epochs.tmin), conditions=conditions)


def from_source_estimate(estimate: Any) -> Recording:
    """Each vertex is a channel, named by its source space and its number."""
    if estimate.data.ndim != 2:
        raise DataError(
            "The source estimate holds a vector at each vertex. Project it onto one direction first."
        )
    spaces = ("lh", "rh") if hasattr(estimate, "lh_data") else range(len(estimate.vertices))
    names = [
        f"{space} {vertex}" for space, each in zip(spaces, estimate.vertices, strict=True) for vertex in each
    ]
    return Recording(list(estimate.data), [len(estimate.times)], names, estimate.sfreq, float(estimate.tmin))


def _signal_names(instance: Any) -> list[str]:
    types = zip(instance.ch_names, instance.get_channel_types(), strict=True)
    return [name for name, kind in types if kind not in _NO_SIGNALS and name not in instance.info["bads"]]


def _file_timing(raw: Any) -> Timing:
    paths = [Path(name) for name in raw.filenames if name]
    if len(paths) == 1 and paths[0].suffix.lower() in (".edf", ".bdf") and paths[0].is_file():
        return timing_of(paths[0])
    return Timing([], [], 0.0)
