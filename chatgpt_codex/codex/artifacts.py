"""The evidence of a planner step or an agent's run: a growing event log, and artifacts that never change."""

from __future__ import annotations

import codecs
import hashlib
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple, Optional, TypedDict

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES, abridged, json_size, to_json
from chatgpt_codex.state.config import format_time
from chatgpt_codex.state.database import new_id, unknown_id
from chatgpt_codex.state.files import open_private, write_private
from chatgpt_codex.state.home import State

LOG_BYTES = 32 << 20
_EVENT_CHARACTERS = 16_000
_TABLES = (
    """CREATE TABLE artifacts (
        id TEXT PRIMARY KEY, subject TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT NOT NULL)""",
    "CREATE INDEX artifacts_by_subject ON artifacts (subject)",
)


class Artifact(NamedTuple):
    """One stored file of evidence, such as a diff."""

    id: str
    subject: str
    name: str
    size: int
    sha256: str


class TextPage(TypedDict):
    """The part of a file that one reply holds. `size` is that of the whole file, in bytes."""

    content: str
    size: int
    next_offset: Optional[int]


class Evidence:
    """The evidence of one `subject`: a step's id, or any other id that can name a folder."""

    def __init__(self, state: State, subject: str) -> None:
        self._state = state
        self._subject = subject
        self.folder = state.home / "evidence" / subject
        self.log_path = self.folder / "events.v1.jsonl"
        state.store.require("evidence", _TABLES)

    def log(self, kind: str, text: str) -> None:
        """Append one event. A long one keeps its head and tail; a full log ends by saying so."""
        self._state.folder("evidence", self._subject)
        with open(open_private(self.log_path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            if file.tell() < LOG_BYTES:
                file.write(_event(kind, abridged(text, _EVENT_CHARACTERS)))
                if file.tell() >= LOG_BYTES:
                    file.write(_event("bridge", "The log is full; later events are left out."))

    def add(self, name: str, data: bytes) -> Artifact:
        artifact = Artifact(new_id("artifact"), self._subject, name, len(data), hashlib.sha256(data).hexdigest())
        write_private(self._state.folder("evidence", self._subject) / artifact.id, data)
        self._state.store.execute("INSERT INTO artifacts VALUES (?, ?, ?, ?, ?)", artifact)
        return artifact

    def artifacts(self) -> list[Artifact]:
        """Oldest first."""
        rows = self._state.store.rows("SELECT * FROM artifacts WHERE subject = ? ORDER BY rowid", (self._subject,))
        return [Artifact(**row) for row in rows]

    def path(self, artifact: Artifact) -> Path:
        return self.folder / artifact.id

    def remove(self) -> None:
        self._state.store.execute("DELETE FROM artifacts WHERE subject = ?", (self._subject,))
        shutil.rmtree(self.folder, ignore_errors=True)


def find_artifact(state: State, artifact_id: str) -> Artifact:
    state.store.require("evidence", _TABLES)
    row = state.store.row("SELECT * FROM artifacts WHERE id = ?", (artifact_id,))
    if row is None:
        raise unknown_id()
    return Artifact(**row)


def read_page(path: Path, offset: int, budget: int = CONTENT_BYTES) -> TextPage:
    """As much as a reply holds from byte `offset` on, ending between characters."""
    size = path.stat().st_size
    if offset > size:
        raise BridgeError("invalid_arguments", f"`offset` is past the end, which is at {size}.")
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(min(budget, size - offset))
    while True:
        text, used = codecs.utf_8_decode(data, "backslashreplace", offset + len(data) == size)
        if json_size(text) <= budget:
            return {"content": text, "size": size, "next_offset": offset + used if offset + used < size else None}
        data = data[: len(data) * budget // json_size(text) - 1]


def _event(kind: str, text: str) -> bytes:
    return to_json({"time": format_time(time.time()), "kind": kind, "text": text}) + b"\n"
