"""The one SQLite file. Each area owns its tables and their version."""

from __future__ import annotations

import contextlib
import errno
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from chatgpt_codex.deadline import seconds_left
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import locked, open_private, private_folder

T = TypeVar("T")
_BUSY_SECONDS = 20
_BUSY_POLL_SECONDS = 0.002


class StoreError(OSError):
    """SQLite cannot read or write for now, as when the disk is full. Callers treat it as any failure of the disk."""


def _store_error(cause: sqlite3.OperationalError) -> StoreError:
    return StoreError(errno.EIO, f"the store cannot be used ({cause})")


class Database:
    """One connection, opened on first use and shared by all threads under a lock. Keep transactions short."""

    def __init__(self, path: Path, page_bytes: int = 4096) -> None:
        self.path = path
        self._page_bytes = page_bytes
        self._lock = threading.RLock()
        self._pause = threading.Condition(self._lock)
        self._connection: sqlite3.Connection | None = None
        self._ready: set[str] = set()

    def require(self, area: str, *versions: Sequence[str]) -> None:
        """Bring an area's tables up to date. `versions[n]` holds the statements that lead from version n to n + 1."""
        if area in self._ready:
            return
        if self._version(area) != len(versions):
            with self.transaction() as database:
                found = self._version(area)
                if found > len(versions):
                    raise BridgeError("store_too_new", phrase("state.too_new", file=self.path.name))
                for statements in versions[found:]:
                    for statement in statements:
                        database.execute(statement)
                database.execute("INSERT OR REPLACE INTO formats VALUES (?, ?)", (area, len(versions)))
        self._ready.add(area)

    def holds(self, area: str, *versions: Sequence[str]) -> bool:
        """Like `require` for a reader: it makes no tables, and says whether there are any."""
        if area not in self._ready and self._version(area):
            self.require(area, *versions)
        return area in self._ready

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[sqlite3.Row]:
        with self._lock:
            return self._when_free(lambda: self._connect().execute(sql, parameters).fetchall())

    def row(self, sql: str, parameters: Sequence[object] = ()) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, parameters)), None)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        """Run one statement, and return how many rows it changed."""
        with self._lock:
            return self._when_free(lambda: self._connect().execute(sql, parameters).rowcount)

    @contextlib.contextmanager
    def transaction(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing. Every commit survives a killed process; a `durable` one also survives a power cut."""
        with self._lock:
            try:
                with self._when_free(lambda: self._begin(durable)) as database:
                    yield database
            except sqlite3.OperationalError as error:
                raise _store_error(error) from error
            finally:
                if durable and self._connection:
                    self.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _when_free(self, action: Callable[[], T]) -> T:
        """Wait while another process is writing, and let other threads read meanwhile.

        A call may be half done here, so it waits past its deadline.
        """
        give_up = time.monotonic() + seconds_left() + _BUSY_SECONDS
        while True:
            try:
                return action()
            except sqlite3.OperationalError as error:
                if "database is locked" not in str(error) or time.monotonic() > give_up:
                    raise _store_error(error) from error
            self._pause.wait(_BUSY_POLL_SECONDS)

    def _begin(self, durable: bool) -> sqlite3.Connection:
        database = self._connect()
        if durable:
            database.execute("PRAGMA synchronous = FULL")
        database.execute("BEGIN IMMEDIATE")
        return database

    def _version(self, area: str) -> int:
        row = self.row("SELECT version FROM formats WHERE area = ?", (area,))
        return 0 if row is None else int(row[0])

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            # Switching a new file to WAL does not wait for other processes, so they take turns here.
            with locked(private_folder(self.path.parent) / (self.path.name + ".lock")):
                if not self.path.exists():
                    os.close(open_private(self.path, os.O_WRONLY))
                self._connection = self._open()
        return self._connection

    def _open(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        database.row_factory = sqlite3.Row
        try:
            database.execute(f"PRAGMA page_size = {self._page_bytes}")
            database.execute("PRAGMA synchronous = NORMAL")
            # For macOS, where a plain `fsync` stops at the drive's cache.
            database.execute("PRAGMA fullfsync = ON")
            database.execute("PRAGMA journal_mode = WAL")
            # A short log is soon written over rather than grown, which halves the time of a sync.
            database.execute("PRAGMA wal_autocheckpoint = 250")
            database.execute("CREATE TABLE IF NOT EXISTS formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL)")
        except sqlite3.DatabaseError as error:
            database.close()
            if isinstance(error, sqlite3.OperationalError):
                raise
            raise BridgeError("store_damaged", phrase("state.damaged", file=self.path.name, reason=error)) from error
        return database


def new_id(kind: str) -> str:
    """The id of a stored record, which cannot be guessed."""
    return f"{kind}_{os.urandom(10).hex()}"


def unknown_id() -> BridgeError:
    """A wrong id reads the same as one that is not the caller's."""
    return BridgeError("not_found", phrase("runs.unknown_id"))
