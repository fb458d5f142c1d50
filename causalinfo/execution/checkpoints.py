"""Finished tasks kept on disk, so that a killed run resumes."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from causalinfo import __version__
from causalinfo.core.design import Design
from causalinfo.data.errors import DataError

_APPLICATION_ID = 0x43494E46  # "CINF", in SQLite's header


class Checkpoint:
    """A SQLite table from a fingerprint of data, settings and task to that task's answer as JSON.

    Other data or settings have other fingerprints, so their answers are neither reused nor overwritten.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path) / "checkpoint.sqlite" if Path(path).is_dir() else Path(path)
        try:
            with self._database() as database:
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                    raise sqlite3.DatabaseError("it is another program's database")
                database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
        except sqlite3.DatabaseError as error:
            raise DataError(f"Cannot use {self.path} as a checkpoint: {error}. Give another path.") from error

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
            yield database

    def get(self, key: str) -> Any:
        """The stored answer, or None."""
        with self._database() as database:
            row = database.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0], object_hook=_decode)

    def put(self, key: str, answer: Any) -> None:
        with self._database() as database:
            database.execute("REPLACE INTO answers VALUES (?, ?)", (key, json.dumps(answer, default=_encode)))


def fingerprints(design: Design, work: object, tasks: list[Any]) -> list[str]:
    """One for each task. Pickles are only hashed, never stored; cloudpickle takes in a user function's code."""
    series, tested = design.series, design.for_test()
    labels = series.names, series.kinds, series.sfreq, series.conditions, series.stimuli
    shared = hashlib.blake2b(repr((__version__, labels, design.depth, design.scan)).encode())
    for array in (series.values.T, design.values.T, tested.values.T, series.lengths, design.rows):
        shared.update(np.ascontiguousarray(array).data)
    shared.update(cloudpickle.dumps(work))
    return [hashlib.blake2b(shared.digest() + cloudpickle.dumps(task)).hexdigest() for task in tasks]


def _encode(value: np.ndarray | np.generic) -> Any:
    return {"__array__": value.tolist()} if isinstance(value, np.ndarray) else value.item()


def _decode(entries: dict[str, Any]) -> Any:
    return np.array(entries["__array__"]) if "__array__" in entries else entries
