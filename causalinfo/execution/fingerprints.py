"""The keys of a checkpoint: hashes of everything that can change a task's answer."""

import dis
import hashlib
import sys
import uuid
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from causalinfo.core.design import Design
from causalinfo.core.signals import Signals

Definition = FunctionType | type | ModuleType

_KNOWN_BY_NAME = {"causalinfo", "cloudpickle", "numpy", *sys.stdlib_module_names}
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def fingerprints(design: Design, work: object, tasks: Sequence[Any]) -> list[str]:
    """One for each task."""
    shared = _digest((_own_source(), design, work))
    return [_digest((shared, task)) for task in tasks]


def _digest(thing: object) -> str:
    digest = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=digest.update), protocol=5).dump(thing)
    except Exception as error:  # a user's code may hold anything
        warnings.warn(
            f"The checkpoint cannot tell if your code changed ({error}), so it reuses nothing.", stacklevel=1
        )
        return uuid.uuid4().hex
    return digest.hexdigest()


class _Describer(cloudpickle.Pickler):
    """Writes pickles that are only ever hashed. They hold a user's code itself, where a plain one has its name."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Design | Signals):
            parts = _state(thing)
        elif isinstance(thing, Definition) and _module_of(thing).partition(".")[0] not in _KNOWN_BY_NAME:
            parts = _definition(thing)
        elif hasattr(type(thing), "cache_info"):  # functools.cache, which pickles as a name
            parts = [thing.__wrapped__]
        else:
            return super().reducer_override(thing)
        return list, (), None, iter(parts)


def _state(thing: Design | Signals) -> list[Any]:
    """Every attribute, so that a new one cannot be forgotten, but for those that are derived on first use."""
    derived = {name for name, each in vars(type(thing)).items() if isinstance(each, cached_property)}
    state = sorted((name, each) for name, each in vars(thing).items() if name not in derived)
    return [state, thing.standardized] if isinstance(thing, Signals) else state


def _module_of(thing: Definition) -> str:
    return thing.__name__ if isinstance(thing, ModuleType) else str(thing.__module__)


def _definition(thing: Definition) -> list[Any]:
    file = Path(getattr(sys.modules.get(_module_of(thing)), "__file__", None) or "")
    name = getattr(thing, "__qualname__", thing.__name__)
    # Following an installed library's globals would take in all of it. Only its closures and lambdas are opened.
    if _INSTALL_FOLDERS.intersection(file.parts) and "<" not in name:
        return [name, file.read_bytes()]
    if isinstance(thing, FunctionType):
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = _used_by(thing.__code__, thing.__globals__)
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, vars(thing), closure, *used]
    members = [
        (key, each)
        for key, each in vars(thing).items()
        if key != "_abc_impl" and (callable(each) or not key.startswith("__"))
    ]
    return [name, getattr(thing, "__bases__", ()), members]


def _used_by(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The global values that some code reads, and the modules that it imports."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield namespace.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            yield import_module(step.argval)
        elif isinstance(step.argval, CodeType):
            yield from _used_by(step.argval, namespace)


@cache
def _own_source() -> str:
    """Two installs from a repository can share a version number and differ in their answers."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
