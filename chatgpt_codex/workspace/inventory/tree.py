"""The project's folders, kept up to date in two steps: `poll` marks folders and files dirty, and `read` reads the
dirty folders. The stat cache then sees to the files.

What is dirty stays so until it is done, so a deadline can interrupt any step and lose nothing. A folder is watched,
and its stat key taken, before it is read, so a change during the reading is found by the next poll.
"""

from __future__ import annotations

import contextlib
import heapq
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from chatgpt_codex.workspace.fs.directory import DirCursor
from chatgpt_codex.workspace.fs.secrets import SecretRules
from chatgpt_codex.workspace.fs.stat_key import StatKey, native, read_all, stat_key
from chatgpt_codex.workspace.inventory.entries import DirEntries, ProtectedPaths, read_entries
from chatgpt_codex.workspace.inventory.gitignore import (
    IGNORE_FILE,
    Classified,
    IgnoredKind,
    IgnoreScope,
    IgnoreSettings,
    apply_ignore_rules,
)
from chatgpt_codex.workspace.inventory.stat_cache import StatCache
from chatgpt_codex.workspace.inventory.watcher import FsEvent, Watcher

RESCAN_SECONDS = 60
"""Events miss a write through a hard link made outside the workspace, so they are not trusted for longer."""


class _Folder:
    __slots__ = ("children", "inherited", "key", "location", "scope")

    def __init__(self, location: str) -> None:
        self.location = location
        self.inherited: IgnoreScope | None = None
        self.scope: IgnoreScope | None = None
        self.key: StatKey | None = None
        self.children: list[str] = []


class ProjectTree:
    """The folders that are not ignored, by prefix: `src/lib/`, or the empty one for the root."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.rules = SecretRules((), (), ())
        self.changed: list[str] = []
        """The paths that came, went or changed. Its reader empties it."""
        self.files = StatCache(str(root), self.changed)
        self.folders = {"": _Folder(str(root))}
        self.protected: dict[str, ProtectedPaths] = {}
        self.ignored_children: dict[str, dict[str, IgnoredKind]] = {}
        """These two hold only the folders that have any."""
        self.replaced: set[str] = set()
        """The folders with ignored entries that may be other folders by now. Its reader empties it."""
        self.touched: set[str] = set()
        """The folders whose mode or attributes may have changed. Its reader empties it."""
        self._watcher = Watcher()
        self._watching = False
        self._settings: dict[str, IgnoreSettings] = {}
        self._ignore_keys: dict[str, StatKey | None] = {}
        self._dirty: dict[str, bool] = {"": True}
        """Folders to read, and whether everything beneath is dirty too."""
        self._queue = [""]
        self._scanned = time.monotonic()

    def watch(self) -> None:
        """Use change events from now on, where there are any. They add a quarter to the cost of reading a folder."""
        if not self._watching:
            self._watcher, self._watching = open_watcher(str(self._root)), True
            for prefix in self.folders:
                self._watcher.watch(prefix)
            self._scan()

    def poll(self, rules: SecretRules) -> None:
        """Mark dirty whatever may have changed."""
        if rules is not self.rules:
            self.rules = rules
            self._mark_dirty("", True)
        for prefix, settings in self._settings.items():
            if settings.refresh():
                self._mark_dirty(prefix, True)
        events = self._watcher.events()
        if events is None or time.monotonic() - self._scanned > RESCAN_SECONDS or self._root_was_replaced():
            self._scan()
        for event in events or ():
            self._handle(event)

    @property
    def is_read(self) -> bool:
        return not self._queue

    def read(self, deadline: float) -> Iterator[str]:
        """Read the dirty folders, parents first, and give each one as it is done."""
        with contextlib.closing(DirCursor(str(self._root))) as cursor:
            while self._queue and time.monotonic() < deadline:
                prefix = heapq.heappop(self._queue)
                recursive = self._dirty.pop(prefix)
                if prefix in self.folders:
                    self._read(cursor, prefix, recursive)
                    yield prefix

    def scope_of(self, prefix: str) -> IgnoreScope | None:
        """The ignore rules inside a project folder that has been read."""
        folder = self.folders.get(prefix)
        return folder.scope if folder else None

    def close(self) -> None:
        self._watcher.close()

    def _root_was_replaced(self) -> bool:
        root = self.folders[""]
        now = stat_key(root.location)
        return (now and now.inode) != (root.key and root.key.inode)

    def _scan(self) -> None:
        self._scanned = time.monotonic()
        self.files.all_dirty = True
        self.replaced.update(self.ignored_children)
        stats = read_all([folder.location for folder in self.folders.values()])
        for (prefix, folder), fields in zip(self.folders.items(), stats):
            if fields != folder.key:
                self._mark_dirty(prefix, False)
        for prefix, key in self._ignore_keys.items():
            if self._ignore_file_key(prefix) != key:
                self._mark_dirty(prefix, False)

    def _handle(self, event: FsEvent) -> None:
        if event.moved or event.name == IGNORE_FILE:
            self._mark_dirty(event.folder, False)
        if event.recursive:
            self._mark_dirty(f"{event.folder}{event.name}/" if event.name else event.folder, True)
        else:
            self.files.mark_dirty(event.folder, [event.name])

    def _mark_dirty(self, prefix: str, recursive: bool) -> None:
        if prefix not in self._dirty:
            heapq.heappush(self._queue, prefix)
        self._dirty[prefix] = recursive or self._dirty.get(prefix, False)

    def _read(self, cursor: DirCursor, prefix: str, recursive: bool) -> None:
        try:
            entries, scope = self._open(cursor, prefix)
            classified, protected = apply_ignore_rules(scope, prefix, entries), entries.protected
        except OSError:
            classified, protected = Classified([], {}, {}), ProtectedPaths()
        self.files.set_files(prefix, classified.files, recursive)
        self.protected.pop(prefix, None)
        if any(protected):
            self.protected[prefix] = protected
        self.ignored_children.pop(prefix, None)
        if classified.ignored:
            self.ignored_children[prefix] = classified.ignored
            if recursive:
                self.replaced.add(prefix)
        folder = self.folders[prefix]
        self._drop(f"{prefix}{name}/" for name in folder.children if name not in classified.folders)
        folder.children = list(classified.folders)
        for name, inherited in classified.folders.items():
            path = f"{prefix}{name}/"
            child = self.folders.get(path)
            if child is None:
                child = self.folders[path] = _Folder(native(str(self._root), path[:-1]))
                self.changed.append(path[:-1])
            if recursive or child.inherited != inherited:
                child.inherited = inherited
                self._mark_dirty(path, recursive)

    def _open(self, cursor: DirCursor, prefix: str) -> tuple[DirEntries, IgnoreScope]:
        folder = self.folders[prefix]
        folder.key = stat_key(folder.location)
        self.touched.add(prefix[:-1])
        handle = cursor.visit(prefix)
        self._watcher.watch(prefix)
        entries = read_entries(handle, prefix, self.rules)
        if IGNORE_FILE in entries.files:
            self._ignore_keys[prefix] = self._ignore_file_key(prefix)
        else:
            self._ignore_keys.pop(prefix, None)
        scope = folder.inherited
        if scope is None or entries.protected.repositories:
            settings = self._settings.get(prefix) or IgnoreSettings(self._root, prefix)
            self._settings[prefix] = settings
            scope = IgnoreScope(settings, settings.ignore_files)
        else:
            self._settings.pop(prefix, None)
        folder.scope = scope.entering(handle, prefix, entries)
        return entries, folder.scope

    def _ignore_file_key(self, prefix: str) -> StatKey | None:
        return stat_key(native(str(self._root), prefix + IGNORE_FILE))

    def _drop(self, prefixes: Iterable[str]) -> None:
        pending = list(prefixes)
        while pending:
            prefix = pending.pop()
            pending += [f"{prefix}{name}/" for name in self.folders.pop(prefix).children]
            self.changed.append(prefix[:-1])
            self.files.set_files(prefix, [], False)
            self.replaced.discard(prefix)
            self.touched.discard(prefix[:-1])
            self._watcher.forget(prefix)
            for table in (self.protected, self.ignored_children, self._settings, self._ignore_keys):
                table.pop(prefix, None)


def open_watcher(root: str) -> Watcher:
    if sys.platform == "linux" and os.environ.get("CHATGPT_CODEX_WATCH") != "off":
        from chatgpt_codex.workspace.inventory.inotify import Inotify

        return Inotify(root)
    return Watcher()
