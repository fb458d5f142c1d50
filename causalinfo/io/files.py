"""Reads a recording from a file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from causalinfo.data.adapters import to_recording
from causalinfo.data.errors import DataError
from causalinfo.data.kinds import Kind
from causalinfo.data.recording import Recording
from causalinfo.data.series import TimeSeries
from causalinfo.io.sheets import Sheet, read_text, read_workbook

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".1d")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_ARRAYS = (".npy", ".npz", ".mat", ".nc")
_MNE = (".fif", ".edf", ".bdf", ".vhdr", ".set")


def read(
    path: str | PathLike[str],
    *,
    time: str | None = None,
    trial: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    array: str | None = None,
    dims: str | Sequence[str] | None = None,
    sfreq: float | None = None,
    kinds: Kind | Mapping[str, Kind] | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8-sig",
) -> TimeSeries:
    """Reads CSV, TSV, Excel, NumPy, MATLAB or netCDF, and through MNE FIF, EDF, BrainVision or EEGLAB.

    Parameters
    ----------
    time
        A table's time column, where its name and values do not reveal it. Times set the sampling rate and
        are never a channel, and no lag window crosses a gap in them.
    trial
        The column or columns that label each row's trial. One named "trial" or "epoch" is found by itself.
    ignore
        Columns or channels to leave out.
    array
        The array, variable or sheet to read, in a file that holds several.
    dims
        The order of that array's axes, such as "channel,time,trial". The default is (trial,) time, channel.
    sfreq, kinds
        As for `TimeSeries`. They override what the file suggests.
    decimal, date_format
        "." or ",", and a `strftime` format. They are needed only where the cells leave a doubt.
    encoding
        That of a text file.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal is {decimal!r}. It must be '.' or ','.")
    path, ignored = Path(path).expanduser(), [ignore] if isinstance(ignore, str) else list(ignore)
    dims = dims.split(",") if isinstance(dims, str) else dims
    with _naming(path):
        if not path.stat().st_size:
            raise DataError("It is empty. Check that the export finished.")
        content = _load(path, array, dims, decimal, encoding)
        if isinstance(content, Sheet):
            recording = content.arranged(dims).without(ignored).recording(kinds, time, trial, date_format)
            return TimeSeries(recording, sfreq=sfreq, kinds=kinds)
        if time or trial:
            raise DataError("It is not a table, so it has no column for the time or the trial.")
        series = TimeSeries(content, sfreq=sfreq, kinds=kinds)
        return series.take(sorted(set(range(series.n_channels)) - set(series.positions(ignored))))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{path.name}: {error}") from error.__cause__


def _load(
    path: Path, array: str | None, dims: Sequence[str] | None, decimal: str | None, encoding: str
) -> Sheet | Recording:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in _TEXT:
            return read_text(path, encoding, decimal)
        if suffix in _WORKBOOKS:
            return read_workbook(path, array, decimal)
        if suffix in _ARRAYS:
            return _read_arrays(path, suffix, array, dims)
        if suffix in _MNE:
            return to_recording(_read_with_mne(path, suffix))
    except (DataError, MemoryError):
        raise
    except UnicodeError:
        raise DataError(
            f"It is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or state its encoding, as in "
            "encoding='cp1252' or encoding='utf-16'."
        ) from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"It cannot be read as a {suffix} file: {error}") from error
    raise DataError(
        f"The format {suffix!r} is unknown. Use {', '.join(_TEXT + _WORKBOOKS + _ARRAYS + _MNE)}."
    )


def _read_arrays(path: Path, suffix: str, array: str | None, dims: Sequence[str] | None) -> Sheet | Recording:
    from causalinfo.io import arrays

    if suffix == ".nc":
        return arrays.read_netcdf(path, array, dims)
    variables = arrays.matlab_variables(path) if suffix == ".mat" else arrays.numpy_variables(path)
    return arrays.find_recording(variables, array, dims)


def _read_with_mne(path: Path, suffix: str) -> Any:
    try:
        import mne
    except ImportError:
        raise DataError("This format needs MNE. Install it with `pip install mne`.") from None

    with mne.use_log_level("error"):
        if suffix == ".fif" and mne.what(path) == "epochs":
            return mne.read_epochs(path)
        try:
            return mne.io.read_raw(path)
        except TypeError:  # how MNE says that an EEGLAB file holds epochs
            return mne.read_epochs_eeglab(path)
