"""The tables of checkpoints, keyed by a workspace's folder, and their pruning by age and size.

Each change holds the content that it replaced, and a digest and a delta of what it left.
Whoever writes holds the folder's lock.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.database import Database
from chatgpt_codex.state.files import locked, sync_to_disk
from chatgpt_codex.workspace.fs.content import IDENTITY_PREFIX, Change, Version
from chatgpt_codex.workspace.history.atomic_write import may_rewrite
from chatgpt_codex.workspace.history.kept import KeptFiles, lost_references, size_of
from chatgpt_codex.workspace.history.records import Author

AREA = "checkpoints"
_TABLES = (
    # span: the first checkpoint of the command that made this one.
    # doubtful: its command ran long, or beside another caller's. While that runs, a plain undo passes over it.
    # dropped: commits that lost their last name, one a line.
    """CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, time REAL NOT NULL,
        author TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL,
        fingerprint TEXT, undoes INTEGER, undone INTEGER NOT NULL DEFAULT 0,
        span INTEGER, doubtful INTEGER NOT NULL DEFAULT 0, dropped TEXT NOT NULL DEFAULT '',
        files INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX checkpoints_of_root ON checkpoints (root)",
    "CREATE INDEX checkpoints_of_patch ON checkpoints (root, fingerprint) WHERE fingerprint IS NOT NULL",
    # latest: the newest checkpoint when the change was seen. old, new: mode, digest and whether it has hard links.
    """CREATE TABLE changes (
        id INTEGER PRIMARY KEY, checkpoint INTEGER NOT NULL, latest INTEGER NOT NULL, path BLOB NOT NULL,
        old TEXT, new TEXT, old_data BLOB NOT NULL, new_data BLOB NOT NULL)""",
    "CREATE INDEX changes_of_checkpoint ON changes (checkpoint, path)",
    # Edits that have begun and not ended.
    "CREATE TABLE unfinished (checkpoint INTEGER PRIMARY KEY, root BLOB NOT NULL)",
    # Commands that are running. keeper: the lock that their bridge holds while it lives.
    "CREATE TABLE spans (id INTEGER PRIMARY KEY, root BLOB NOT NULL, keeper TEXT NOT NULL, started REAL NOT NULL)",
)
_TO_VERSION_2 = (
    # From here on `old` and `new` end with the attributes, and a digest may be the identity of a kept file.
    # `old_data` may be text: the extent in a pack.
    # guessed: it was found by comparing, so it may be anyone's.
    "ALTER TABLE changes ADD COLUMN guessed INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE changes ADD COLUMN undone INTEGER NOT NULL DEFAULT 0",
    # delta: what it left, as `make_delta` gives it; NULL if that was too large.
    "ALTER TABLE changes ADD COLUMN delta BLOB",
    "UPDATE changes SET guessed = 1 WHERE checkpoint IN (SELECT id FROM checkpoints WHERE doubtful)",
    "UPDATE changes SET undone = 1 WHERE checkpoint IN (SELECT id FROM checkpoints WHERE undone)",
    # covers: the paths that an undo took back, as JSON; NULL for all.
    "ALTER TABLE checkpoints ADD COLUMN covers TEXT",
    # passed: a plain undo has said what it leaves of this one, and the next goes on to the one before.
    "ALTER TABLE checkpoints ADD COLUMN passed INTEGER NOT NULL DEFAULT 0",
    # unsaved: the paths that changed and cannot be brought back, as JSON.
    "ALTER TABLE checkpoints ADD COLUMN unsaved TEXT NOT NULL DEFAULT ''",
    # head: git's HEAD before the command. way_back: the git command that returns there, if it moved.
    "ALTER TABLE checkpoints ADD COLUMN head TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE checkpoints ADD COLUMN way_back TEXT NOT NULL DEFAULT ''",
    # journaled: the broker tells what this command writes, so nothing is compared for it.
    "ALTER TABLE spans ADD COLUMN journaled INTEGER NOT NULL DEFAULT 0",
)
VERSIONS = (_TABLES, _TO_VERSION_2)
_EXTENT = "CASE typeof(old_data) WHEN 'text' THEN old_data END"
LISTED = "(files OR dropped != '' OR unsaved != '')"
"""The checkpoints that changed something."""
_PREFIX = "c"
_ROW_BYTES = 200
_DAY = 24 * 3600
KEPT_SECONDS = 30 * _DAY
"""Of use: a longer pause between checkpoints counts as one day, as it may be a clock that jumped."""
KEPT_BYTES = 512 << 20
KEPT_CHECKPOINTS = 20_000
SPARED = 10
"""So many of the latest changes stay whatever their size, or the largest mistakes could not be undone."""


def to_blob(path: str) -> bytes:
    """A path as it is stored: a name need not be valid Unicode, as SQLite's text must."""
    return path.encode(errors="surrogatepass")


def from_blob(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")


class NewCheckpoint(NamedTuple):
    """What a new checkpoint says of itself."""

    author: Author
    label: str
    kind: str = "edit"
    """`edit`, `command` or `undo`."""
    fingerprint: str | None = None
    """Of the patch, to know it again."""
    undoes: int | None = None
    covers: Sequence[str] | None = None
    """The paths that an undo takes back, unless that is all of them."""


def id_of(number: int) -> str:
    return f"{_PREFIX}{number}"


def number_of(checkpoint: str) -> int:
    return int(checkpoint.removeprefix(_PREFIX))


def unsaved_by(checkpoint: sqlite3.Row) -> list[str]:
    """The paths that it changed and cannot bring back. The empty path stands for any."""
    return list(json.loads(checkpoint["unsaved"] or "[]"))


class CheckpointStore:
    def __init__(self, database: Database, root: Path, home: Path) -> None:
        """`home` is the private folder that holds every workspace's own."""
        database.require(AREA, *VERSIONS)
        self.database = database
        self.root = to_blob(str(root))
        self.folder = home / folder_name(self.root)
        self.kept = KeptFiles(self.folder / "kept")
        self.bytes_added = 0

    def add(self, connection: sqlite3.Connection, new: NewCheckpoint) -> int:
        covers = None if new.covers is None else json.dumps(new.covers)
        cursor = connection.execute(
            "INSERT INTO checkpoints (root, time, author, name, label, kind, fingerprint, undoes, covers) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self.root, time.time(), *new.author, new.label, new.kind, new.fingerprint, new.undoes, covers),
        )
        return cursor.lastrowid or 0

    def record(
        self,
        connection: sqlite3.Connection,
        checkpoint: int,
        changes: Sequence[Change],
        deltas: Mapping[str, bytes] | None = None,
        guessed: bool = False,
    ) -> None:
        """Add changes, as `kept.pack` gave them, to a checkpoint.

        An edit gives the `deltas` of its new content, which is also saved whole where recovery may need it.
        `guessed` changes have no known author, so only an undo that names their paths takes them back.
        """
        (latest,) = connection.execute("SELECT max(id) FROM checkpoints").fetchone()
        size = sum(map(size_of, lost_references(changes)))
        for change in changes:
            path, before, after = change
            old = before.extent or before.read() if before else b""
            new = after.read() if after and deltas is not None and may_rewrite(change) else b""
            delta = deltas.get(path) if deltas else None
            connection.execute(
                "INSERT INTO changes (checkpoint, latest, path, old, new, old_data, new_data, guessed, delta) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (checkpoint, latest, to_blob(path), to_tag(before), to_tag(after), old, new, guessed, delta),
            )
            size += (int(old.split()[2]) if isinstance(old, str) else len(old)) + len(new) + len(delta or b"")
        size += _ROW_BYTES * len(changes)
        connection.execute(
            "UPDATE checkpoints SET bytes = bytes + ?, files = files + ? WHERE id = ?",
            (size, sum(change.of_file for change in changes), checkpoint),
        )
        self.bytes_added += size

    def add_unsaved(self, checkpoint: int, paths: Iterable[str]) -> None:
        """Note paths that changed without a copy. A plain undo then stops at this checkpoint."""
        if added := set(paths):
            text = json.dumps(sorted(added.union(unsaved_by(self.find(id_of(checkpoint))))))
            self.database.execute("UPDATE checkpoints SET unsaved = ? WHERE id = ?", (text, checkpoint))

    def pass_over(self, checkpoint: int) -> None:
        self.database.execute("UPDATE checkpoints SET passed = 1 WHERE id = ?", (checkpoint,))

    def pending(self, checkpoint: int) -> dict[str, bool]:
        """Each path whose change is not undone, and whether its author is only guessed."""
        query = "SELECT path, max(guessed) FROM changes WHERE checkpoint = ? AND NOT undone GROUP BY path"
        return {from_blob(path): bool(guessed) for path, guessed in self.database.rows(query, (checkpoint,))}

    def mark_undone(self, connection: sqlite3.Connection, undo: int) -> None:
        """Mark what a finished undo took back. Undoing an undo brings back what that one undid, and so on."""
        paths: set[str] | None = None
        undone, query = True, "SELECT undoes, covers FROM checkpoints WHERE id = ? AND undoes IS NOT NULL"
        while row := connection.execute(query, (undo,)).fetchone():
            undo, covers = row
            if covers is not None:
                paths = set(json.loads(covers)) if paths is None else paths.intersection(json.loads(covers))
            update = "UPDATE changes SET undone = ? WHERE checkpoint = ?"
            if paths is None:
                connection.execute(update, (undone, undo))
            else:
                connection.executemany(update + " AND path = ?", [(undone, undo, to_blob(path)) for path in paths])
            connection.execute(
                "UPDATE checkpoints SET passed = passed AND ?, undone = ? AND NOT EXISTS "
                "(SELECT 1 FROM changes WHERE checkpoint = checkpoints.id AND NOT undone) WHERE id = ?",
                (undone, undone, undo),
            )
            undone = not undone

    def sync(self) -> None:
        """Make what is committed outlast a power cut, as a durable commit does, from any thread and with no lock."""
        log = os.open(f"{self.database.path}-wal", os.O_RDWR)
        try:
            sync_to_disk(log, getattr(os, "fdatasync", os.fsync))
        finally:
            os.close(log)

    def find(self, checkpoint: str) -> sqlite3.Row:
        number = re.fullmatch(rf"{_PREFIX}?([0-9]{{1,18}})", checkpoint.strip())
        row = self.latest("id = ?", int(number[1])) if number else None
        if row is None:
            raise BridgeError("not_found", phrase("edit.no_checkpoint", checkpoint=checkpoint[:40]))
        return row

    def latest(self, condition: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.newest(1, condition, *values)), None)

    def newest(self, limit: int, condition: str, *values: object) -> list[sqlite3.Row]:
        """The checkpoints that meet an SQL condition, newest first."""
        query = f"SELECT * FROM checkpoints WHERE root = ? AND {condition} ORDER BY id DESC LIMIT ?"
        return self.database.rows(query, (self.root, *values, limit))

    def of_command(self, first: int) -> list[sqlite3.Row]:
        """The checkpoints of the command that began with `first`, newest first."""
        return self.newest(-1, "id >= ? AND span = ?", first, first)

    def first_of_day(self, author: Author) -> int | None:
        """The author's first change in the day up to the latest, or if there is none, anyone's."""
        latest = self.latest("files")
        rows = latest and self.database.rows(
            "SELECT coalesce(min(CASE WHEN author = ? THEN id END), min(id)) FROM checkpoints "
            "WHERE root = ? AND files AND time > ?",
            (author.id or None, self.root, latest["time"] - _DAY),
        )
        return int(rows[0][0]) if rows else None

    def changes(self, *checkpoints: int) -> list[Change]:
        """What the checkpoints did to each path in all."""
        marks = ", ".join("?" * len(checkpoints))
        return self._net(f"checkpoint IN ({marks})", checkpoints)

    def changes_since(self, checkpoint: int) -> list[Change]:
        """Everything from that checkpoint on, even what an older command, still running then, went on to do."""
        return self._net(
            "latest >= ? AND checkpoint IN "
            "(SELECT id FROM checkpoints WHERE root = ? AND files AND (id >= ? OR span IS NOT NULL))",
            (checkpoint, self.root, checkpoint),
        )

    def later_writers(self, checkpoint: int, paths: Iterable[str]) -> list[int]:
        """The later checkpoints that changed any of these paths."""
        wanted = set(map(to_blob, paths))
        rows = self.database.rows(
            "SELECT checkpoint, path FROM changes "
            "WHERE checkpoint IN (SELECT id FROM checkpoints WHERE root = ? AND id > ?)",
            (self.root, checkpoint),
        )
        return sorted({number for number, path in rows if path in wanted})

    def kept_names(self) -> set[str]:
        """The packs in use, and the linked files that an undo may need."""
        rows = self.database.rows(
            f"SELECT old, {_EXTENT} FROM changes WHERE checkpoint IN (SELECT id FROM checkpoints WHERE root = ?) "
            "AND (typeof(old_data) = 'text' OR (old LIKE ? AND NOT undone))",
            (self.root, f"% {IDENTITY_PREFIX}%"),
        )
        return {extent.split()[0] if extent else tag.split()[1] for tag, extent in rows}

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        """Erase what is saved of some paths."""
        query = (
            f"SELECT id, path, {_EXTENT} FROM changes WHERE checkpoint IN (SELECT id FROM checkpoints WHERE root = ?)"
        )
        rows = [row for row in self.database.rows(query, (self.root,)) if unwanted(from_blob(row[1]))]
        for extent in filter(None, (row[2] for row in rows)):
            self.kept.erase(extent)
        numbers = [(row[0],) for row in rows]
        if numbers:
            with self.database.transaction() as connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.executemany("DELETE FROM changes WHERE id = ?", numbers)
            self.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def _net(self, condition: str, values: Sequence[object]) -> list[Change]:
        """For each path, from before the first change that meets an SQL condition to after the last."""
        rows = self.database.rows(
            f"SELECT a.path, a.id, a.old, (SELECT {_EXTENT} FROM changes WHERE id = first), z.id, z.new "
            f"FROM (SELECT min(id) AS first, max(id) AS last FROM changes WHERE {condition} GROUP BY path) "
            "JOIN changes a ON a.id = first JOIN changes z ON z.id = last",
            values,
        )
        changes = []
        for path, first, old, extent, last, new in rows:
            read = partial(self.kept.read, extent) if extent else partial(self.data, first, "old_data")
            after = from_tag(new, partial(self.data, last, "new_data"))
            changes.append(Change(from_blob(path), from_tag(old, read), after))
        return sorted(changes, key=lambda change: change.path)

    def data(self, number: int, column: str) -> bytes:
        row = self.database.row(f"SELECT {column} FROM changes WHERE id = ?", (number,))
        if row is None:
            raise BridgeError("not_found", phrase("edit.pruned"))
        return self.kept.read(row[0]) if isinstance(row[0], str) else bytes(row[0])


def to_tag(version: Version | None) -> str | None:
    return None if version is None else f"{version.mode:o} {version.digest} {version.linked:d} {version.attributes}"


def from_tag(tag: str | None, read: Callable[[], bytes]) -> Version | None:
    if tag is None:
        return None
    mode, digest, linked, *attributes = tag.split()
    return Version(int(mode, 8), digest, linked == "1", read, *attributes)


def folder_name(root: bytes) -> str:
    """Of the folder that holds a workspace's copies. Its lock lies beside it, and so outlasts it."""
    return hashlib.sha256(root).hexdigest()[:16]


def prune(database: Database, home: Path) -> None:
    _prune_checkpoints(database)
    wanted = {folder_name(row[0]) for row in database.rows("SELECT DISTINCT root FROM checkpoints")}
    for folder in home.iterdir():
        if folder.is_dir() and folder.name not in wanted:
            with locked(folder.with_suffix(".lock"), wait=False) as free:
                if free and not any(map(is_held, folder.glob("keeper-*.lock"))):
                    shutil.rmtree(folder, ignore_errors=True)


def _prune_checkpoints(database: Database) -> None:
    rows = database.rows(
        "SELECT id, time, bytes FROM checkpoints WHERE id NOT IN (SELECT checkpoint FROM unfinished) "
        "AND coalesce(span, 0) NOT IN (SELECT id FROM spans) ORDER BY id DESC"
    )
    later, age, total, changes, unwanted = time.time(), 0.0, 0, 0, []
    for count, (number, made, size) in enumerate(rows):
        total, changes = total + size, changes + bool(size)
        later, age = made, age + min(max(later - made, 0), _DAY)
        if age > KEPT_SECONDS or (changes > SPARED and total > KEPT_BYTES) or count >= KEPT_CHECKPOINTS:
            unwanted.append((number,))
    if unwanted:
        with database.transaction() as connection:
            connection.executemany("DELETE FROM changes WHERE checkpoint = ?", unwanted)
            connection.executemany("DELETE FROM checkpoints WHERE id = ?", unwanted)


def is_held(keeper: Path) -> bool:
    """Whether the process that made this lock still lives. The lock of one that died is cleared away."""
    if not keeper.exists():
        return False
    with locked(keeper, wait=False) as free:
        if not free:
            return True
    keeper.unlink(missing_ok=True)
    return False
