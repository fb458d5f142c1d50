"""Results in netCDF files.

The root holds two attributes: the format's version, and a JSON outline of the result. Each array is the
variable `values` of a group named for its place in the result. Loading builds only this package's result types.

The file ends with the SHA-256 of all its other bytes, which netCDF readers ignore.
"""

import hashlib
import json
import os
import pkgutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from causalinfo import results
from causalinfo.data.errors import DataError
from causalinfo.results.base import Result

FORMAT_VERSION = 4  # each format has only added fields, which older results load with their defaults
_FIRST_WITH_A_CHECKSUM = 3
_CHECKSUM_BYTES = 32
_FILE_SIZE_FIELD = {0: slice(40, 48), 2: slice(28, 36), 3: slice(28, 36)}  # by version of HDF5's superblock


def save(result: Result, path: str | PathLike[str]) -> None:
    path = Path(path).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path.name}: the folder {path.parent} does not exist.")
    groups: dict[str, xr.Dataset] = {}
    outline = json.dumps(_outline(result, "", groups))
    root = xr.Dataset(attrs={"causalinfo_format": FORMAT_VERSION, "outline": outline})
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        xr.DataTree.from_dict({"/": root, **groups}).to_netcdf(draft, engine="h5netcdf")
        with draft.open("rb+") as written:
            written.write(hashlib.file_digest(written, "sha256").digest())
            written.flush()
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | PathLike[str]) -> Any:
    """The result that `result.save(path)` wrote. Nothing in the file is run."""
    path = Path(path).expanduser().resolve(strict=True)
    try:
        has_checksum = _verify(path)
        with xr.open_datatree(path, engine="h5netcdf", decode_timedelta=False, phony_dims="sort") as tree:
            version = tree.attrs["causalinfo_format"]
            if version <= FORMAT_VERSION:
                if version >= _FIRST_WITH_A_CHECKSUM and not has_checksum:
                    raise ValueError("its checksum is gone")
                return _rebuild(
                    json.loads(tree.attrs["outline"]), lambda group: tree[group].to_dataset()["values"].load()
                )
    except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise DataError(
            f"{path} is damaged, or is not a result that causalinfo saved ({error}). "
            "Restore it from a copy, or compute it again. Recordings open with read()."
        ) from error
    raise DataError(
        f"{path} has format {version}, and this causalinfo reads up to {FORMAT_VERSION}. Upgrade it."
    )


def _verify(path: Path) -> bool:
    """True for a right checksum, and False for a file that ends where HDF5 says it does, as the older formats do.

    Anything else is refused before HDF5 sees it, since damage can send that library into an endless loop.
    """
    content = np.memmap(path, mode="r").data
    if len(content) == int.from_bytes(content[_FILE_SIZE_FIELD.get(content[8], slice(0))], "little"):
        return False
    if hashlib.sha256(content[:-_CHECKSUM_BYTES]).digest() != content[-_CHECKSUM_BYTES:]:
        raise ValueError("its checksum does not match")
    return True


def _outline(value: Any, place: str, groups: dict[str, xr.Dataset]) -> Any:
    """JSON for `value`, in which every object is tagged with its type. Its arrays go into `groups`."""
    if isinstance(value, Result):
        return {"result": type(value).__name__, "fields": _outline(value.contents(), place, groups)}
    if isinstance(value, xr.DataArray | np.ndarray):
        group = place if place not in groups else f"{place}_{len(groups)}"
        groups[group] = xr.DataArray(value).to_dataset(name="values")
        return (
            {"labelled": group, "name": value.name} if isinstance(value, xr.DataArray) else {"array": group}
        )
    if isinstance(value, Mapping):
        places = {key: f"{place}.{key if str(key).isidentifier() else 'item'}".lstrip(".") for key in value}
        return {"dict": [[key, _outline(item, places[key], groups)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_outline(item, place, groups) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(outline: Any, read: Callable[[str], xr.DataArray]) -> Any:
    match outline:
        case {"result": name, "fields": fields}:
            return _result_types()[name](**_rebuild(fields, read))
        case {"labelled": group, "name": name}:
            return read(group).rename(name)
        case {"array": group}:
            return read(group).values
        case {"dict": items}:
            return {key: _rebuild(item, read) for key, item in items}
        case {"tuple": items}:
            return tuple(_rebuild(items, read))
        case list():
            return [_rebuild(item, read) for item in outline]
    return outline


def _result_types() -> dict[str, type[Result]]:
    def descendants(base: type[Result]) -> Iterator[type[Result]]:
        for child in base.__subclasses__():
            yield from (child, *descendants(child))

    for module in pkgutil.iter_modules(results.__path__, f"{results.__name__}."):
        import_module(module.name)
    return {
        each.__name__: each for each in descendants(Result) if each.__module__.startswith(results.__name__)
    }
