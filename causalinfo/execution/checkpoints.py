"""Finished tasks kept on disk, so that a killed run resumes."""

import hashlib
import json
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from causalinfo.data.errors import DataError

_APPLICATION_ID = b"CINF"  # bytes 68 to 71 of SQLite's header
_SEAL = b"causalinfo answer "  # starts each answer, and so tells a checkpoint whose header is damaged
_TABLE = "CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT)"
_NOT_DAMAGE = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR


class Checkpoint:
    """A SQLite table from a task's fingerprint to its answer, as JSON after a checksum of both."""

    def __init__(self, path: str | PathLike[str]) -> None:
        path = Path(path).expanduser()
        self.path = path / "checkpoint.sqlite" if path.is_dir() else path
        if self.path.is_file() and self.path.stat().st_size and not _is_a_checkpoint(self.path):
            raise DataError(f"Cannot use {self.path} as a checkpoint: it is another file. Give another path.")
        if not self._opens_whole():
            self._rebuild()

    def get(self, key: str) -> Any:
        """The stored answer, or None if it is absent or damaged."""
        with self._database() as database:
            query = "SELECT CAST(answer AS BLOB) FROM answers WHERE key = ? AND answer NOT NULL"
            (stored,) = database.execute(query, (key,)).fetchone() or (b"",)
        text = stored.partition(b"\n")[2]
        return json.loads(text, object_hook=_decode) if stored == _sealed(key, text) else None

    def put(self, key: str, answer: Any) -> None:
        stored = _sealed(key, json.dumps(answer, default=_encode).encode())
        with self._database() as database:
            database.execute("REPLACE INTO answers VALUES (?, ?)", (key, stored))

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.text_factory = bytes  # damaged text need not be UTF-8
                yield database
        except (sqlite3.DatabaseError, UnicodeError) as error:
            raise DataError(f"Cannot use {self.path} as a checkpoint: {error}. Give another path.") from error

    def _opens_whole(self) -> bool:
        """Makes the table if there is none. Writing the header shows that answers can be written too."""
        try:
            with self._database() as database:
                database.execute("BEGIN IMMEDIATE")
                database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
                database.execute(_TABLE.replace("TABLE", "TABLE IF NOT EXISTS"))
                found = database.execute(
                    "SELECT * FROM pragma_integrity_check, (SELECT max(sql) FROM sqlite_master)"
                )
                return found.fetchall() == [(b"ok", _TABLE.encode())]
        except DataError as refusal:
            if getattr(refusal.__cause__, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                raise
            return False

    def _rebuild(self) -> None:
        """A new file with the rows that can still be read. `get` checks each before it is used."""
        rows: list[tuple[bytes, bytes]] = []
        with suppress(DataError), self._database() as database:
            rows += database.execute("SELECT key, answer FROM answers")
        aside = self.path.replace(f"{self.path}.damaged")
        warnings.warn(
            f"The damaged checkpoint is now {aside}. What it lost is computed again.",
            stacklevel=1,
        )
        self._opens_whole()
        with self._database() as database:
            database.executemany("REPLACE INTO answers VALUES (CAST(? AS TEXT), ?)", rows)


def _is_a_checkpoint(path: Path) -> bool:
    """By the stamp in its header; or, where that is flipped or zeroed, by an answer in it."""
    with path.open("rb") as file:
        start = file.read(2**20)
    plausible = start.startswith(b"SQLite format 3") or not any(start[68:72])
    return start[68:72] == _APPLICATION_ID or (plausible and _SEAL in start)


def _sealed(key: str, text: bytes) -> bytes:
    return _SEAL + hashlib.sha256(key.encode() + text).hexdigest().encode() + b"\n" + text


def _encode(value: np.ndarray | np.generic) -> Any:
    return {"__array__": value.tolist()} if isinstance(value, np.ndarray) else value.item()


def _decode(entries: dict[str, Any]) -> Any:
    return np.array(entries["__array__"]) if "__array__" in entries else entries
