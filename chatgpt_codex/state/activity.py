"""The log of calls. It holds who called what and how it ended, never a token or a file's content."""

from __future__ import annotations

import contextlib
import itertools
import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from chatgpt_codex.state.store import Store

KEPT_CALLS = 100_000
_PRUNE_EVERY = 1000
_TABLES = (
    """CREATE TABLE activity (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, client TEXT NOT NULL, workspace TEXT NOT NULL,
        tool TEXT NOT NULL, target TEXT NOT NULL, outcome TEXT NOT NULL, milliseconds REAL NOT NULL)""",
)


class Entry(NamedTuple):
    time: float
    client: str
    workspace: str
    tool: str
    target: str
    outcome: str
    """`ok`, or an error code."""
    milliseconds: float


class Activity:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._count = itertools.count(_PRUNE_EVERY - 10)
        self.watchers: list[Callable[[Entry], None]] = []
        """Told of each entry on the caller's thread, so they must not block."""

    def record(self, entry: Entry) -> None:
        self.announce(entry)
        # The call has already happened: a full disk must not turn its result into a failure.
        with contextlib.suppress(sqlite3.OperationalError):
            self._store.require("activity", _TABLES)
            self._store.execute("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", entry)
            if next(self._count) % _PRUNE_EVERY == 0:
                self._store.execute(
                    "DELETE FROM activity WHERE id <= (SELECT max(id) FROM activity) - ?", (KEPT_CALLS,)
                )

    def announce(self, entry: Entry) -> None:
        """Show an entry without storing it, so that strangers cannot push real calls out of the log."""
        for watcher in self.watchers:
            watcher(entry)

    def recent(self, limit: int, workspace: str | None = None) -> list[Entry]:
        """The latest calls, oldest first. Those refused before they had a workspace count for every one."""
        self._store.require("activity", _TABLES)
        rows = self._store.rows(
            "SELECT * FROM activity WHERE workspace IN ('', coalesce(?, workspace)) ORDER BY id DESC LIMIT ?",
            (workspace, limit),
        )
        return [Entry(*row[1:]) for row in reversed(rows)]
