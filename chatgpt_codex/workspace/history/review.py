"""The history as the owner reviews it: searched by file, and with the diff of what each change itself did.

What a change left comes from its delta, or else from any later change that replaced just that, or else from the disk.
The queries wait for no lock.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.content import Change, Version, is_file, look, same_data
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes
from chatgpt_codex.workspace.history.changeset import alters_file, listed_name
from chatgpt_codex.workspace.history.delta import DELTA_BYTES, apply_delta, make_delta
from chatgpt_codex.workspace.history.diff import is_shown, lines_between
from chatgpt_codex.workspace.history.recording.lost_commits import dropped_by
from chatgpt_codex.workspace.history.store import LISTED, CheckpointStore, from_blob, from_tag, id_of, unsaved_by

_PAGE_CHARACTERS = 4 << 20
_FILES_READ_BACK = 200
_STANDING = "root = ? AND time >= ? AND time < ? AND files AND kind != 'undo' AND NOT checkpoints.undone"


class CheckpointFile(NamedTuple):
    """A file of a checkpoint. A repository's own files go by its `.git`."""

    path: str
    undone: bool
    guessed: bool
    """Whether it changed while a command ran, with no proof that the command wrote it."""


class ListedChange(NamedTuple):
    """A checkpoint, with what the owner needs to find it and take it back."""

    id: str
    time: float
    author: str
    label: str
    kind: str
    files: list[CheckpointFile]
    undoes: str
    undone_by: str
    """The latest undo of it that still stands."""
    unsaved: list[str]
    dropped: list[str]


class ChatWork(NamedTuple):
    """The checkpoints of one chat that still stand, oldest first."""

    author_id: str
    author: str
    first: float
    last: float
    checkpoints: list[str]


class ReviewDiff(NamedTuple):
    """Whole files of a diff."""

    diff: str
    next_offset: int | None
    not_kept: list[str]
    """Files whose new content was too large to store, and is no longer anywhere."""
    guessed: list[str]


class _Span(NamedTuple):
    """Changes to one file, each of which began where the one before ended."""

    change: Change
    guessed: bool


class Review:
    def __init__(self, paths: PathSandbox, store: CheckpointStore) -> None:
        self._paths, self._store, self._database = paths, store, store.database

    def search(self, text: str, before: int, limit: int) -> list[ListedChange]:
        """The checkpoints below the number `before`, newest first, with `text` as their id or in a label or path."""
        rows = self._store.newest(
            limit,
            f"id < ? AND {LISTED} AND ('c' || id = ? OR instr(lower(label), lower(?)) "
            "OR EXISTS (SELECT 1 FROM changes WHERE checkpoint = checkpoints.id "
            "AND instr(lower(CAST(path AS TEXT)), lower(?))))",
            before,
            *[text] * 3,
        )
        undos = self._store.newest(-1, "id > ? AND undoes AND NOT undone", rows[-1]["id"]) if rows else []
        undone_by = {undo["undoes"]: id_of(undo["id"]) for undo in reversed(undos)}
        return [self._listed(row, undone_by.get(row["id"], "")) for row in rows]

    def files(self, checkpoint: str) -> list[CheckpointFile]:
        query = "SELECT path, old, new, undone, guessed FROM changes WHERE checkpoint = ? ORDER BY path"
        found: dict[str, CheckpointFile] = {}
        for blob, old, new, undone, guessed in self._database.rows(query, (self._store.find(checkpoint)["id"],)):
            if is_file(from_tag(old, bytes)) or is_file(from_tag(new, bytes)):
                path = listed_name(from_blob(blob))
                known = found.get(path, CheckpointFile(path, True, False))
                found[path] = CheckpointFile(path, known.undone and bool(undone), known.guessed or bool(guessed))
        return list(found.values())

    def chats(self, since: float, until: float) -> list[ChatWork]:
        query = f"SELECT author, name, time, id FROM checkpoints WHERE {_STANDING} ORDER BY author, id"
        found = self._database.rows(query, (self._store.root, since, until))
        groups = (list(rows) for _, rows in itertools.groupby(found, lambda row: row["author"]))
        work = [
            ChatWork(
                rows[0]["author"], rows[0]["name"], rows[0]["time"], rows[-1]["time"], [id_of(r["id"]) for r in rows]
            )
            for rows in groups
        ]
        return sorted(work, key=lambda chat: chat.first)

    def diff_of_checkpoint(self, checkpoint: str, offset: int) -> ReviewDiff:
        return self._diff(self._spans("checkpoint = ?", self._store.find(checkpoint)["id"]), offset)

    def diff_of_chat(self, author_id: str, since: float, until: float, offset: int) -> ReviewDiff:
        """A file that someone else changed in between is there once for each side of that."""
        condition = f"NOT undone AND checkpoint IN (SELECT id FROM checkpoints WHERE {_STANDING} AND author = ?)"
        return self._diff(self._spans(condition, self._store.root, since, until, author_id), offset)

    def keep_results(self, checkpoints: Sequence[int]) -> None:
        """Store the deltas of a command that has just ended, whose record has only digests. Hold the folder's lock."""
        query = "SELECT checkpoint, id, path, new FROM changes WHERE checkpoint = ? AND new != '' AND delta IS NULL"
        rows = [row for checkpoint in checkpoints for row in self._database.rows(query, (checkpoint,))]
        room, deltas, rules = DELTA_BYTES, [], self._paths.rules()
        for checkpoint, number, blob, new in rows[:_FILES_READ_BACK]:
            path = from_blob(blob)
            info = self._paths.lstat(path) if is_shown(rules, path) else None
            left = self._on_disk(path, from_tag(new, bytes)) if info and info.st_size <= room else None
            if left and is_file(left):
                delta = make_delta(self._store.data(number, "old_data"), left.read())
                deltas.append({"delta": delta, "change": number, "id": checkpoint})
                room -= len(delta)
        if deltas:
            with self._database.transaction() as connection:
                connection.executemany("UPDATE changes SET delta = :delta WHERE id = :change", deltas)
                connection.executemany("UPDATE checkpoints SET bytes = bytes + length(:delta) WHERE id = :id", deltas)
            self._store.bytes_added += DELTA_BYTES - room

    def _listed(self, row: sqlite3.Row, undone_by: str) -> ListedChange:
        return ListedChange(
            id=id_of(row["id"]),
            time=row["time"],
            author=row["name"],
            label=row["label"],
            kind=row["kind"],
            files=self.files(id_of(row["id"])),
            undoes=id_of(row["undoes"]) if row["undoes"] else "",
            undone_by=undone_by,
            unsaved=list(map(escape_invalid_bytes, unsaved_by(row))),
            dropped=list(dropped_by(row)),
        )

    def _spans(self, condition: str, *values: object) -> list[_Span]:
        query = f"SELECT id, path, old, new, guessed FROM changes WHERE {condition} ORDER BY path, id"
        spans: list[_Span] = []
        for number, blob, old, new, guessed in self._database.rows(query, values):
            path = from_blob(blob)
            before = from_tag(old, functools.partial(self._store.data, number, "old_data"))
            after = from_tag(new, functools.partial(self._left, number, path, new))
            if spans and spans[-1].change.path == path and same_data(spans[-1].change.after, before):
                earlier = spans.pop()
                before, guessed = earlier.change.before, guessed or earlier.guessed
            spans.append(_Span(Change(path, before, after), bool(guessed)))
        rules = self._paths.rules()
        return [span for span in spans if alters_file(span.change) and is_shown(rules, span.change.path)]

    def _diff(self, spans: Sequence[_Span], offset: int) -> ReviewDiff:
        texts, not_kept, size = [], [], 0
        while offset < len(spans) and size < _PAGE_CHARACTERS:
            change = spans[offset].change
            try:
                texts.append("".join(lines_between(*change)))
                size += len(texts[-1])
            except BridgeError:
                not_kept.append(escape_invalid_bytes(change.path))
            offset += 1
        guessed = sorted({escape_invalid_bytes(span.change.path) for span in spans if span.guessed})
        return ReviewDiff("".join(texts), offset if offset < len(spans) else None, not_kept, guessed)

    def _left(self, number: int, path: str, tag: str) -> bytes:
        row, left = self._database.row("SELECT delta FROM changes WHERE id = ?", (number,)), from_tag(tag, bytes)
        if row and row["delta"] is not None:
            return apply_delta(self._store.data(number, "old_data"), row["delta"])
        if left and left.is_reference:
            return b""
        if found := self._on_disk(path, left):
            return found.read()
        later = self._database.row(
            "SELECT id FROM changes WHERE id > ? AND instr(old, ?) LIMIT 1", (number, tag.split()[1])
        )
        return self._store.data(later["id"] if later else 0, "old_data")

    def _on_disk(self, path: str, wanted: Version | None) -> Version | None:
        with contextlib.suppress(BridgeError, OSError):
            current = look(self._paths, path)
            return current if same_data(current, wanted) else None
        return None
