"""Makes an edit all or nothing: what it replaces is saved durably, and marked unfinished, before any file is touched.

An unfinished edit, whether it failed or its process died, is settled by what the files hold: it is kept if it had
reached them all, and otherwise taken back. A file that someone has changed since is never touched.
"""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from collections.abc import Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.content import Change, Version, is_folder, too_large
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import shared_start
from chatgpt_codex.workspace.history.atomic_write import AtomicWrite, may_rewrite
from chatgpt_codex.workspace.history.background import BackgroundThread, Task
from chatgpt_codex.workspace.history.changeset import ChangeSet
from chatgpt_codex.workspace.history.delta import deltas_of
from chatgpt_codex.workspace.history.kept import lost_references
from chatgpt_codex.workspace.history.store import CheckpointStore, NewCheckpoint

_FINISH = "DELETE FROM unfinished WHERE checkpoint = ?"


class Transaction:
    def __init__(self, paths: PathSandbox, store: CheckpointStore) -> None:
        self._paths, self._store, self._kept, self._database = paths, store, store.kept, store.database
        self._background = BackgroundThread()
        self._writer = functools.partial(AtomicWrite, paths, store.kept, self._background)

    def write(self, new: NewCheckpoint, changes: Sequence[Change], meanwhile: Sequence[Task]) -> int:
        """Make the changes as a new checkpoint. `meanwhile` is done while the disk is waited for."""
        for identity, path in lost_references(changes).items():
            if not self._kept.keep(os.path.join(self._paths.root, path), identity):
                raise too_large(path)
        # One rename is whole by itself. Several must all outlast a power cut before the edit counts as finished.
        several, packed, deltas = len(changes) > 1, self._kept.pack(changes), deltas_of(changes)
        with self._database.transaction(durable=several) as connection:
            checkpoint = self._store.add(connection, new)
            self._store.record(connection, checkpoint, packed, deltas)
            connection.execute("INSERT INTO unfinished VALUES (?, ?)", (checkpoint, self._store.root))
        write = self._writer(checkpoint, changes)
        try:
            with self._background.doing(self._store.sync, *meanwhile):
                write.prepare()
            write.commit()
        except (OSError, BridgeError, KeyboardInterrupt):
            # What cannot be done now is done before the next edit.
            with contextlib.suppress(OSError, BridgeError):
                self._settle(checkpoint, failed=True)
            raise
        if several:
            write.sync()
        with contextlib.suppress(OSError):
            self._finish(checkpoint, durable=several)
        return checkpoint

    def recover(self) -> None:
        for (checkpoint,) in self._database.rows(
            "SELECT checkpoint FROM unfinished WHERE root = ?", (self._store.root,)
        ):
            try:
                self._settle(checkpoint, failed=False)
            except BridgeError:
                # Someone has since put something in its way. It stays a checkpoint, or no edit could ever follow.
                self._finish(checkpoint, durable=True)

    def close(self) -> None:
        self._background.close()

    def _settle(self, checkpoint: int, failed: bool) -> None:
        changes, whole = self._store.changes(checkpoint), not failed
        self._writer(checkpoint, changes).discard_temp_files()
        with contextlib.closing(ChangeSet(self._paths)) as back:
            back.find_references(changes)
            for change in changes:
                try:
                    current = back.found(change.path)
                except BridgeError:
                    continue
                if change.left(current):
                    back.put(change.path, change.taken_back(current).after)
                elif change.reversed().left(current):
                    whole = whole and not change.of_file
                elif _is_half_done(change, current):
                    back.put(change.path, change.before)
                    whole = False
            write = None if whole else self._writer(checkpoint, back.changes())
        if write is None:
            self._finish(checkpoint, durable=True)
            return
        try:
            write.prepare()
            write.commit()
        finally:
            write.discard_temp_files()
        write.sync()
        with self._database.transaction(durable=True) as connection:
            connection.execute(_FINISH, (checkpoint,))
            connection.execute("DELETE FROM changes WHERE checkpoint = ?", (checkpoint,))
            connection.execute("DELETE FROM checkpoints WHERE id = ?", (checkpoint,))

    def _finish(self, checkpoint: int, durable: bool) -> None:
        with self._database.transaction(durable) as connection:
            connection.execute(_FINISH, (checkpoint,))
            self._store.mark_undone(connection, checkpoint)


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
