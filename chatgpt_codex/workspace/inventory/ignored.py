"""The ignored parts of a workspace: which of them changed, and what in them a command must be kept from.

They can dwarf the project, so of build output only a digest of each folder is kept, and of installed packages and
tools' caches only the top level is read. The rest is data, which history saves, so each of its entries has a stat key.
"""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from chatgpt_codex.workspace.fs.dependencies import DEPENDENCY_FOLDERS, UNSEARCHED_FOLDERS
from chatgpt_codex.workspace.fs.directory import DirCursor, split
from chatgpt_codex.workspace.fs.secrets import SecretRules
from chatgpt_codex.workspace.fs.stat_key import StatKey, StatTuple, native, racy_safe, read_many, read_one
from chatgpt_codex.workspace.inventory.disposable import may_go_unsaved
from chatgpt_codex.workspace.inventory.entries import ProtectedPaths, read_entries
from chatgpt_codex.workspace.inventory.gitignore import DEPENDENCY_MARKERS, IgnoredKind
from chatgpt_codex.workspace.inventory.tree import ProjectTree, open_watcher


class _IgnoredDir(NamedTuple):
    """One folder inside the ignored folder `top`."""

    top: str
    marked: bool
    """Whether a marker in it showed it to be an environment or a cache, when it was last read."""
    is_data: bool
    digest: int | None = None
    children: frozenset[str] = frozenset()


class IgnoredTree:
    """The ignored folders, and the ignored files that lie directly in a project folder."""

    def __init__(self, root: str, tree: ProjectTree) -> None:
        self._root, self._tree = root, tree
        self._watcher = open_watcher(root)
        self._children: dict[str, dict[str, IgnoredKind]] = {}
        """The ignored entries of each project folder that has any."""
        self._files: dict[str, int] = {}
        self._dirs: dict[str, _IgnoredDir] = {}
        self._changed: set[str] = set()
        self._environments: set[str] = set()
        """Folders that would be data, but for a marker in them."""
        self.protected: dict[str, ProtectedPaths] = {}
        self.data: dict[str, dict[str, StatKey]] = {}
        """The data in each folder by name. The empty name is the folder itself, if that is ignored."""
        self.changed_data: set[str] | None = None
        """Kept once its reader has set it."""

    def update(self, rules: SecretRules) -> set[str]:
        """Catch up with the tree and the disk, and give the top-most ignored entries that came, went or changed."""
        dirty = self._poll()
        self._tree.replaced.clear()
        if self._tree.ignored_children != self._children:
            dirty |= self._follow_tree(self._tree.ignored_children)
        pending = sorted(dirty, reverse=True)
        with contextlib.closing(DirCursor(self._root)) as cursor:
            while pending:
                prefix = pending.pop()
                if prefix in self._children:
                    self._stat_files(prefix)
                elif prefix in self._dirs:
                    pending += self._read(cursor, prefix, rules)
        changed, self._changed = self._changed, set()
        return changed

    def key_of(self, path: str) -> StatKey | None:
        prefix, name = split(path)
        return self.data.get(prefix, {}).get(name) or self.data.get(path + "/", {}).get("")

    def disposable(self) -> set[str]:
        """The top-most entries that are not data."""
        tops = (prefix + name for prefix, names in self._children.items() for name in names)
        inner = (prefix[:-1] for prefix in self._environments)
        return {path for path in (*tops, *inner) if self.key_of(path) is None}

    def close(self) -> None:
        self._watcher.close()

    def _poll(self) -> set[str]:
        events = self._watcher.events()
        if events is None:
            return {*self._children, *self._dirs}
        # A folder that is moved or replaced takes the watches beneath it along, and they say nothing.
        replaced = [
            f"{event.folder}{event.name}/" if event.name else event.folder for event in events if event.recursive
        ]
        replaced += self._tree.replaced
        return {event.folder for event in events}.union(*map(self._beneath, set(replaced)))

    def _beneath(self, prefix: str) -> list[str]:
        found = [prefix]
        for folder in found:
            known = self._dirs.get(folder)
            found += [f"{folder}{name}/" for name in (known.children if known else self._children.get(folder, ()))]
        return found

    def _follow_tree(self, children: dict[str, dict[str, IgnoredKind]]) -> set[str]:
        """Take over the tree's ignored entries, and give the folders that this makes dirty."""
        before, self._children = self._children, dict(children)
        dirty = {prefix for prefix in before.keys() | children.keys() if before.get(prefix) != children.get(prefix)}
        for prefix in dirty:
            for name, _ in before.get(prefix, {}).items() - children.get(prefix, {}).items():
                self._changed.add(prefix + name)
                self._files.pop(prefix + name, None)
                self._drop(f"{prefix}{name}/")
            if prefix not in children:
                self._watcher.forget(prefix)
                if prefix not in self._dirs:
                    self._set_data(prefix, {}, 0)
        for prefix in list(dirty):
            for name, kind in children.get(prefix, {}).items() - before.get(prefix, {}).items():
                if kind is not IgnoredKind.FILE:
                    is_data = not may_go_unsaved(self._tree, prefix + name, folder=True)
                    self._dirs[f"{prefix}{name}/"] = _IgnoredDir(prefix + name, False, is_data)
                    dirty.add(f"{prefix}{name}/")
        return dirty

    def _stat_files(self, prefix: str) -> None:
        self._watcher.watch(prefix)
        names = [name for name, kind in self._children[prefix].items() if kind is IgnoredKind.FILE]
        began, stats = time.time_ns(), dict(zip(names, read_many(self._root, prefix, names)))
        data = {name: stats[name] for name in names if not may_go_unsaved(self._tree, prefix + name, folder=False)}
        self._set_data(prefix, data, began)
        for name, digest in zip(names, map(hash, stats.values())):
            if self._files.get(prefix + name) != digest:
                self._files[prefix + name] = digest
                self._changed.add(prefix + name)

    def _set_data(self, prefix: str, stats: dict[str, StatTuple | None], began: int) -> None:
        before = self.data.pop(prefix, {})
        after = {name: racy_safe(fields, began) for name, fields in stats.items() if fields}
        if after:
            self.data[prefix] = after
        if self.changed_data is not None:
            self.changed_data.update((prefix + name).rstrip("/") for name, _ in before.items() ^ after.items())

    def _read(self, cursor: DirCursor, prefix: str, rules: SecretRules) -> list[str]:
        """Returns the folders that are new in it."""
        known, began = self._dirs[prefix], time.time_ns()
        own = read_one(native(self._root, prefix[:-1])) if known.is_data else None
        try:
            handle = cursor.visit(prefix)
            self._watcher.watch(prefix)
            files, folders, protected = read_entries(handle, prefix, rules)
        except OSError:
            files, folders, protected = [], [], ProtectedPaths()
        stats = dict(zip(files, read_many(self._root, prefix, files)))
        digest = hash(frozenset((*stats.items(), *folders)))
        marked = not DEPENDENCY_MARKERS.isdisjoint(files + folders)
        is_data = known.is_data and not marked
        self._set_data(prefix, {**stats, "": own} if is_data else {}, began)
        (self._environments.add if known.is_data and marked else self._environments.discard)(prefix)
        children = frozenset(() if split(prefix[:-1])[1] in UNSEARCHED_FOLDERS else folders)
        self._dirs[prefix] = known._replace(marked=marked, digest=digest, children=children)
        self.protected[prefix] = protected
        if not any(protected):
            del self.protected[prefix]
        if digest != known.digest:
            self._changed.add(known.top)
        kept = known.children & children if marked == known.marked else frozenset()
        for name in known.children - kept:
            self._drop(f"{prefix}{name}/")
        new = {
            f"{prefix}{name}/": _IgnoredDir(known.top, False, is_data and name not in DEPENDENCY_FOLDERS)
            for name in children - kept
        }
        self._dirs.update(new)
        return list(new)

    def _drop(self, prefix: str) -> None:
        pending = [prefix] if prefix in self._dirs else []
        while pending:
            prefix = pending.pop()
            pending += [f"{prefix}{name}/" for name in self._dirs.pop(prefix).children]
            self.protected.pop(prefix, None)
            self._environments.discard(prefix)
            self._set_data(prefix, {}, 0)
            self._watcher.forget(prefix)
