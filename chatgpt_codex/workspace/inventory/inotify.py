"""The inventory's watcher on Linux."""

from __future__ import annotations

import contextlib
import errno
import sys

from chatgpt_codex.workspace.fs import disks, inotify
from chatgpt_codex.workspace.inventory.watcher import FsEvent, Watcher

assert sys.platform == "linux"

_MASK = inotify.MODIFY | inotify.ATTRIB | inotify.CLOSE_WRITE | inotify.ENTRIES
_MASK |= inotify.ONLY_FOLDER | inotify.DO_NOT_FOLLOW | inotify.NOT_UNLINKED


class Inotify(Watcher):
    """A watcher that closes itself, and so falls back to scans, once it cannot see every change."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._queue: inotify.EventQueue | None = None
        with contextlib.suppress(OSError):
            self._queue = inotify.EventQueue()
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}

    def watch(self, folder: str) -> None:
        if self._queue is None:
            return
        path = f"{self._root}/{folder}".rstrip("/")
        try:
            watch = self._queue.watch(path, _MASK)
        except OSError as error:
            # A folder that is gone or closed to us is reported by its parent. Anything else is the watch limit.
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                self.close()
            return
        # On a share, files change without this kernel's knowledge.
        if disks.is_local(path) is False:
            self.close()
        elif self._watches.get(folder) != watch or self._folders.get(watch) != folder:
            self.forget(folder)
            self._folders[watch], self._watches[folder] = folder, watch

    def forget(self, folder: str) -> None:
        watch = self._watches.pop(folder, -1)
        # A moved folder keeps its watch, which may already serve the new name.
        if self._queue and self._folders.get(watch) == folder:
            del self._folders[watch]
            self._queue.forget(watch)

    def events(self) -> set[FsEvent] | None:
        if self._queue is None:
            return None
        found, overflowed = set(), False
        for watch, mask, name in self._queue.drain():
            overflowed |= bool(mask & inotify.OVERFLOW)
            if watch in self._folders:
                recursive = bool(mask & inotify.IS_FOLDER) or not name
                found.add(FsEvent(self._folders[watch], name, bool(mask & inotify.ENTRIES), recursive))
        return None if overflowed else found

    def close(self) -> None:
        if self._queue:
            self._queue.close()
        self._queue = None
        self._folders.clear()
