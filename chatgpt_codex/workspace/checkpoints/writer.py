"""An edit is all or nothing. What it replaces is saved durably, and marked unfinished, before any file is touched.

An unfinished edit, whether it failed or its process died, is settled by what the files hold: it is kept if it had
reached them all, and otherwise taken back. A file that someone has changed since is never touched.
"""

from __future__ import annotations

import contextlib
import sqlite3
import stat
from collections.abc import Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.checkpoints.ledger import Entry, Ledger
from chatgpt_codex.workspace.linediff import shared_start
from chatgpt_codex.workspace.paths import PathSandbox
from chatgpt_codex.workspace.swap import Swap, may_rewrite
from chatgpt_codex.workspace.versions import Change, Version, is_folder, look


class Writer:
    def __init__(self, paths: PathSandbox, ledger: Ledger) -> None:
        self._paths = paths
        self._ledger = ledger
        self._store = ledger.store

    def write(self, entry: Entry, changes: Sequence[Change]) -> int:
        """Make the changes as a new checkpoint."""
        with self._store.transaction(durable=True) as database:
            checkpoint = self._ledger.add(database, entry)
            self._ledger.record(database, checkpoint, changes, keep=True)
            database.execute("INSERT INTO unfinished VALUES (?, ?)", (checkpoint, self._ledger.root))
        swap = Swap(self._paths, checkpoint, changes)
        try:
            swap.prepare()
            swap.commit()
        except (OSError, BridgeError, KeyboardInterrupt):
            # What cannot be done now is done before the next edit.
            with contextlib.suppress(OSError, sqlite3.OperationalError):
                self._settle(checkpoint, failed=True)
            raise
        # One rename is whole by itself. Several must all outlast a power cut before the edit counts as finished.
        several = len(changes) > 1
        if several:
            swap.sync()
        with contextlib.suppress(sqlite3.OperationalError):
            self._finish(checkpoint, durable=several)
        return checkpoint

    def recover(self) -> None:
        for (checkpoint,) in self._store.rows("SELECT checkpoint FROM unfinished WHERE root = ?", (self._ledger.root,)):
            self._settle(checkpoint, failed=False)

    def _settle(self, checkpoint: int, failed: bool) -> None:
        changes = self._ledger.changes(checkpoint)
        Swap(self._paths, checkpoint, changes).discard_drafts()
        back, whole = [], not failed
        for change in changes:
            try:
                current = look(self._paths, change.path)
            except BridgeError:
                continue
            if change.left(current):
                back.append(change.taken_back(current))
            elif change.reversed().left(current):
                whole = whole and not change.of_file
            elif _is_half_done(change, current):
                back.append(Change(change.path, current, change.before))
                whole = False
        if whole:
            self._finish(checkpoint, durable=True)
            return
        swap = Swap(self._paths, checkpoint, back)
        try:
            swap.prepare()
            swap.commit()
        finally:
            swap.discard_drafts()
        swap.sync()
        with self._store.transaction(durable=True) as database:
            database.execute("DELETE FROM unfinished WHERE checkpoint = ?", (checkpoint,))
            database.execute("DELETE FROM changes WHERE checkpoint = ?", (checkpoint,))
            database.execute("DELETE FROM checkpoints WHERE id = ?", (checkpoint,))

    def _finish(self, checkpoint: int, durable: bool) -> None:
        with self._store.transaction(durable) as database:
            database.execute("DELETE FROM unfinished WHERE checkpoint = ?", (checkpoint,))
            # Undoing an undo brings back what that one undid, and so on down the chain.
            undone = True
            while row := database.execute("SELECT undoes FROM checkpoints WHERE id = ?", (checkpoint,)).fetchone():
                if row[0] is None:
                    break
                database.execute("UPDATE checkpoints SET undone = ? WHERE id = ?", (undone, row[0]))
                checkpoint, undone = row[0], not undone


def _is_half_done(change: Change, current: Version | None) -> bool:
    """Whether `current` is a state that only the edit itself, or taking it back, passes through."""
    if change.before is None or change.after is None:
        return False
    if current is None:
        return is_folder(change.before) != is_folder(change.after)
    if not (stat.S_ISREG(current.mode) and may_rewrite(change)):
        return False
    data, old, new = current.read(), change.before.read(), change.after.read()
    return _is_overwritten(data, old, new) or _is_overwritten(data, new, old)


def _is_overwritten(data: bytes, under: bytes, over: bytes) -> bool:
    """Whether `data` is `under` with a start of `over` written on top."""
    written = shared_start(data, over)
    return data[written:] == under[written:]
