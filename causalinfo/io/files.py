"""Reads a recording from a file."""

import gzip
import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalinfo.data.adapters import as_frame, to_recording
from causalinfo.data.errors import DataError
from causalinfo.data.kinds import Kind
from causalinfo.data.missing import require_no_codes, without_codes
from causalinfo.data.recording import Recording
from causalinfo.data.series import TimeSeries
from causalinfo.io.edf import timing_of
from causalinfo.io.options import Options
from causalinfo.io.sheets import read_text, read_workbook
from causalinfo.io.tables import from_frame, listed_names

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".data", ".1d")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_FRAMES = {".dta": pd.read_stata, ".parquet": pd.read_parquet}
_ARRAYS = (".npy", ".npz", ".mat", ".nc")
_MNE = (".fif", ".edf", ".bdf", ".vhdr", ".set")


def read(
    path: Any,
    *,
    time: str | None = None,
    trial: str | Sequence[str] | None = None,
    series: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    missing: float | str | Sequence[float | str] = (),
    array: str | None = None,
    dims: str | Sequence[str] | None = None,
    sfreq: float | None = None,
    kinds: Kind | Mapping[str, Kind] | None = None,
    header: int | None = None,
    names: str | Sequence[str] = (),
    skip: str | int | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8-sig",
) -> TimeSeries:
    """Reads text, Excel, Stata, Parquet, NumPy, MATLAB or netCDF, and through MNE FIF, EDF, BrainVision or EEGLAB.

    Parameters
    ----------
    path
        A file, "-" for text on standard input, or a data frame that needs some of these options.
    time
        A table's time column, where its name and values do not reveal it. Times set the sampling rate and
        are never a channel, and no lag window crosses a gap in them.
    trial
        The column or columns that label each row's trial. One named "trial" or "epoch" is found by itself.
    series
        In a long table, the column or columns that name each row's series. Each series becomes a channel.
    ignore
        Columns or channels to leave out.
    missing
        The numbers or words that stand for a missing sample, such as -99.9.
    array
        The array, variable or sheet to read, in a file that holds several.
    dims
        The order of that array's axes, such as "channel,time,trial". The default is (trial,) time, channel.
        A wide table, whose times run across its header, is "channel,time".
    sfreq, kinds
        As for `TimeSeries`. They override what the file suggests.
    header
        The row of a text file or sheet that holds the names, counted from 1, or 0 if none does.
    names
        Names for a table's first columns, in place of those that it has or lacks, such as "year,month".
    skip
        A table's rows to leave out, numbered as in the messages: "2", "9-208" or "486-", or several with commas.
    decimal, date_format
        "." or ",", and a `strftime` format. They are needed only where the cells leave a doubt.
    encoding
        That of a text file.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal is {decimal!r}. It must be '.' or ','.")
    options = Options(
        time=time,
        trial=None if trial is None else _listed(trial),
        series=_listed(series),
        ignore=_listed(ignore),
        header=header,
        names=names.split(",") if isinstance(names, str) else names,
        skip=skip,
        dims=dims.split(",") if isinstance(dims, str) else dims,
        missing=_listed(missing),
        sfreq=sfreq,
        kinds=kinds,
        decimal=decimal,
        date_format=date_format,
    )
    if not isinstance(path, str | PathLike):
        if (frame := as_frame(path)) is None:
            raise DataError(
                f"Got a {type(path).__name__} in place of a path or a data frame. Use TimeSeries(data)."
            )
        return TimeSeries(from_frame(frame, options), sfreq=sfreq, kinds=kinds)
    path = Path(path).expanduser()
    name, suffix = path.name, Path(path.name.lower().removesuffix(".gz")).suffix
    if str(path) == "-":
        name, suffix = "standard input", ".txt"
    elif not path.stat().st_size:
        raise DataError(f"{name}: It is empty. Check that the export finished.")
    try:
        return TimeSeries(_load(path, suffix, array, encoding, options), sfreq=sfreq, kinds=kinds)
    except DataError as error:
        raise DataError(f"{name}: {error}") from error.__cause__


def _listed(stated: Any) -> list[Any]:
    return [] if stated is None else [stated] if np.isscalar(stated) else list(stated)


def _load(path: Path, suffix: str, array: str | None, encoding: str, options: Options) -> Recording:
    try:
        if suffix in _TEXT:
            content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
            content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
            return read_text(content.decode(encoding), options)
        if suffix in _WORKBOOKS:
            return read_workbook(path, array, options)
        if suffix in _FRAMES:
            return from_frame(_FRAMES[suffix](path), options)
        if suffix in _ARRAYS:
            return _read_arrays(path, suffix, array, options)
        if suffix in _MNE:
            return _chosen(to_recording(_read_with_mne(path, suffix)), options, has_codes=False)
    except (DataError, MemoryError):
        raise
    except UnicodeError:
        raise DataError(
            f"It is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or state its encoding, as in "
            "encoding='cp1252' or encoding='utf-16'."
        ) from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"It cannot be read as a {suffix} file: {error}") from error
    known = ", ".join((*_TEXT, *_WORKBOOKS, *_FRAMES, *_ARRAYS, *_MNE))
    raise DataError(f"The format {suffix!r} is unknown. Use {known}.")


def _read_arrays(path: Path, suffix: str, array: str | None, options: Options) -> Recording:
    from causalinfo.io import arrays

    if suffix == ".nc":
        return _chosen(arrays.read_netcdf(path, array, options.dims), options)
    variables = arrays.matlab_variables(path) if suffix == ".mat" else arrays.numpy_variables(path)
    found, rate = arrays.find_recording(variables, array, options.dims)
    recording = _chosen(found, options) if isinstance(found, Recording) else from_frame(found, options)
    return recording._replace(sfreq=rate or recording.sfreq)


def _chosen(recording: Recording, options: Options, has_codes: bool = True) -> Recording:
    """What is no table, less the channels to ignore and the missing samples."""
    if options.time or options.trial or options.series or options.names or options.skip is not None:
        raise DataError("It is not a table, so it has no columns to name and no rows to skip.")
    whole = TimeSeries(recording)
    named = listed_names(whole.names, [each for each in options.ignore if isinstance(each, str)])
    ignored = whole.positions([*named, *(each for each in options.ignore if not isinstance(each, str))])
    kept = [position for position in range(whole.n_channels) if position not in ignored]
    columns = {whole.names[i]: without_codes(recording.columns[i], options.missing) for i in kept}
    for name, values in columns.items():
        if has_codes and name not in options.declared:
            require_no_codes(values, name)
    return recording._replace(columns=list(columns.values()), names=list(columns), notes=whole.notes)


def _read_with_mne(path: Path, suffix: str) -> Any:
    try:
        import mne
    except ImportError:
        raise DataError("This format needs MNE. Install it with `pip install mne`.") from None

    with mne.use_log_level("error"):
        if suffix == ".fif" and mne.what(path) == "epochs":
            return mne.read_epochs(path)
        try:
            raw = mne.io.read_raw(path)
        except TypeError:  # how MNE says that an EEGLAB file holds epochs
            return mne.read_epochs_eeglab(path)
        if suffix in (".edf", ".bdf") and (pauses := timing_of(path).pauses):
            # MNE joins the records but keeps the annotations' times, so they would mark the wrong samples.
            marks = mne.read_annotations(path)
            for at, length in pauses:
                marks.onset[marks.onset > at] = np.maximum(marks.onset[marks.onset > at] - length, at)
            raw.set_annotations(marks)
        return raw
