"""The inventory: the one list of a workspace's files, for listing, search, history and the command sandbox."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.stat_key import StatKey
from chatgpt_codex.workspace.inventory.entries import ProtectedPaths

if TYPE_CHECKING:
    # Start-up imports this module, and should not pay for git and the worker pool.
    from chatgpt_codex.workspace.inventory.ignored import IgnoredTree
    from chatgpt_codex.workspace.inventory.tree import ProjectTree


_KEPT_PATHS = 50_000
_FILES_PER_BATCH = 256


class _ChangeLog:
    """Which paths changed in which generation, for as long as that fits."""

    def __init__(self) -> None:
        self._latest: dict[str, int] = {}
        """Oldest first."""
        self._oldest: int | None = None
        """The earliest generation that can be asked about. Until there is one, nothing is kept."""

    def open(self, generation: int) -> None:
        if self._oldest is None:
            self._oldest = generation

    def note(self, paths: Iterable[str], generation: int) -> None:
        if self._oldest is None:
            return
        for path in paths:
            self._latest.pop(path, None)
            self._latest[path] = generation
        if len(self._latest) > _KEPT_PATHS:
            for path in list(itertools.islice(self._latest, len(self._latest) - _KEPT_PATHS // 2)):
                self._oldest = self._latest.pop(path)

    def since(self, generation: int) -> set[str] | None:
        if self._oldest is None or generation < self._oldest:
            return None
        return set(itertools.takewhile(lambda path: self._latest[path] > generation, reversed(self._latest)))


class Listing(NamedTuple):
    """Some files, and whether all were found in time."""

    paths: list[str]
    """Shared: do not change it."""
    complete: bool


class Inventory:
    """Which files exist, and which changed. Project files are the regular files and links that are neither ignored
    nor secret. Any thread may call, and nothing happens between calls.

    `listing`, `batches`, `catch_up`, `refresh`, `refresh_all` and `protected` see every change made before they were
    called, whoever made it. The other methods answer as of the latest of those.
    """

    def __init__(self, paths: PathSandbox) -> None:
        from chatgpt_codex.workspace.inventory.disposable import may_go_unsaved
        from chatgpt_codex.workspace.inventory.tree import ProjectTree

        self._may_go_unsaved = may_go_unsaved
        self._paths = paths
        self._lock = threading.RLock()
        self._changes, self._ignored_changes = _ChangeLog(), _ChangeLog()
        self._ignored: IgnoredTree | None = None
        self._tree = ProjectTree(paths.root)
        self.generation = 0
        """Goes up whenever a change is found."""

    def listing(self, deadline: float = math.inf) -> Listing:
        """The project files, sorted, or those found by the deadline. Without events, much cheaper than `refresh`."""
        with self._polled(deadline) as tree:
            self._read(deadline)
            return Listing(tree.files.paths(), tree.is_read)

    def batches(self, deadline: float) -> Iterator[Listing]:
        """`listing` in no order, as the folders are read. Other threads wait until the last batch is taken."""
        # Watches slow the first reading, which a search is waiting for, so they are left to the next call.
        with self._polled(deadline, watch=self.generation > 0) as tree:
            given: set[str] = set()
            paths: list[str] = []
            for prefix in tree.read(deadline):
                given.add(prefix)
                paths += tree.files.paths_in(prefix)
                if len(paths) >= _FILES_PER_BATCH:
                    yield Listing(paths, True)
                    paths = []
            for prefix in itertools.filterfalse(given.__contains__, tree.folders):
                paths += tree.files.paths_in(prefix)
            complete = tree.is_read
        yield Listing(paths, complete)

    def catch_up(self, deadline: float) -> bool:
        """`refresh`, unless the deadline comes first. The next call goes on from there."""
        with self._polled(deadline) as tree:
            self._read(deadline)
            complete = tree.is_read and tree.files.refresh(deadline)
            if complete:
                self._log_changes()
                self._changes.open(self.generation)
            return complete

    def refresh(self) -> int:
        """Bring the project files and their stat keys up to date, and give the generation."""
        with self._lock:
            self.catch_up(math.inf)
            return self.generation

    def refresh_all(self) -> int:
        """`refresh`, and the same for what is ignored."""
        with self._lock:
            self.refresh()
            self._refresh_ignored()
            return self.generation

    def protected(self) -> ProtectedPaths:
        """What a command must be kept from right now, ignored folders included. Each part is sorted."""
        with self._lock:
            with self._polled(math.inf) as tree:
                self._read(math.inf)
            found = [*tree.protected.values(), *self._refresh_ignored().protected.values()]
        return ProtectedPaths(*(tuple(sorted(itertools.chain.from_iterable(parts))) for parts in zip(*found)))

    def file_count(self) -> int:
        with self._lock:
            return len(self._tree.files.paths())

    def stat_keys(self) -> dict[str, StatKey]:
        with self._lock:
            return self._tree.files.keys()

    def stat_key(self, path: str) -> StatKey | None:
        with self._lock:
            return self._tree.files.key_of(path)

    def folders(self) -> set[str]:
        with self._lock:
            return {prefix[:-1] for prefix in self._tree.folders if prefix}

    def is_project_folder(self, path: str) -> bool:
        with self._lock:
            return not path or f"{path}/" in self._tree.folders

    def ignored(self) -> set[str]:
        """The top-most ignored files and folders."""
        with self._lock:
            return {prefix + name for prefix, names in self._tree.ignored_children.items() for name in names}

    def may_go_unsaved(self, path: str, folder: bool = False) -> bool:
        """Whether a path, which need not exist, is a dependency, a cache or build output. It takes no lock."""
        return self._may_go_unsaved(self._tree, path, folder)

    def disposable(self) -> set[str]:
        """The top-most entries that may go unsaved."""
        with self._lock:
            return self._ignored.disposable() if self._ignored else set()

    def ignored_data(self) -> set[str]:
        """Every ignored file and folder that may not go unsaved."""
        with self._lock:
            data = self._ignored.data if self._ignored else {}
            return {(prefix + name).rstrip("/") for prefix, names in data.items() for name in names}

    def ignored_key(self, path: str) -> StatKey | None:
        """The stat key of one of `ignored_data`."""
        with self._lock:
            return self._ignored.key_of(path) if self._ignored else None

    def folder_key(self, path: str) -> StatKey | None:
        with self._lock:
            folder = self._tree.folders.get(path + "/")
            return folder.key if folder else None

    def take_unlogged(self) -> set[str]:
        """What `changed_since` leaves out, since this was last called: ignored data, and the attributes of folders."""
        with self._lock:
            found, self._tree.touched = self._tree.touched, set()
            if self._ignored:
                found |= self._ignored.changed_data or set()
                self._ignored.changed_data = set()
            return found - {""}

    def repositories(self) -> list[str]:
        """The folders below the root that hold a `.git`, outside what may go unsaved."""
        with self._lock:
            found = [*self._tree.protected.values(), *(self._ignored.protected.values() if self._ignored else ())]
            folders = {marker.rpartition("/")[0] for protected in found for marker in protected.repositories}
            return sorted(folder for folder in folders if folder and not self.may_go_unsaved(folder, folder=True))

    def secrets(self) -> list[str]:
        """The top-most secret entries outside ignored folders."""
        with self._lock:
            return [path for protected in self._tree.protected.values() for path in protected.secrets]

    def changed_since(self, generation: int) -> set[str] | None:
        """The project files and folders that came, went or may have changed; None if that is too long ago."""
        with self._lock:
            return self._changes.since(generation)

    def ignored_changed_since(self, generation: int) -> set[str] | None:
        """The same for the top-most ignored entries, since the generation that a `refresh_all` gave."""
        with self._lock:
            return self._ignored_changes.since(generation)

    def close(self) -> None:
        from chatgpt_codex.workspace.pool import WORKERS

        with self._lock:
            self._tree.close()
            if self._ignored:
                self._ignored.close()
        WORKERS.close()

    @contextlib.contextmanager
    def _polled(self, deadline: float, watch: bool = True) -> Iterator[ProjectTree]:
        """Hold the tree, with all that may have changed marked dirty."""
        if not self._lock.acquire(timeout=min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)):
            raise BridgeError("busy", "The workspace's files are still being counted. Send the call again.")
        try:
            if watch:
                self._tree.watch()
            self._tree.poll(self._paths.rules())
            yield self._tree
            self._log_changes()
        finally:
            self._lock.release()

    def _read(self, deadline: float) -> None:
        """Again after meeting a link that makes a file secret, as that file may have been listed first."""
        while list(self._tree.read(deadline)) and (rules := self._paths.rules()) is not self._tree.rules:
            self._tree.poll(rules)

    def _log_changes(self) -> None:
        if self._tree.changed:
            self.generation += 1
            self._changes.note(self._tree.changed, self.generation)
            self._tree.changed.clear()

    def _refresh_ignored(self) -> IgnoredTree:
        if self._ignored is None:
            from chatgpt_codex.workspace.inventory.ignored import IgnoredTree

            self._ignored = IgnoredTree(str(self._paths.root), self._tree)
        if changed := self._ignored.update(self._paths.rules()):
            self.generation += 1
            self._ignored_changes.note(changed, self.generation)
        self._ignored_changes.open(self.generation)
        return self._ignored


def installed_folders(root: Path, inventory: Inventory) -> list[str]:
    """Each `node_modules` and virtual environment, at any depth, as a relative path. One may be a link."""
    inventory.listing()
    # Of an environment that no ignore file names, the inventory ignores each entry rather than the folder.
    ignored = {path.removesuffix("/pyvenv.cfg") for path in inventory.ignored()}
    return sorted(
        path
        for path in ignored
        if os.path.isfile(f"{root}/{path}/pyvenv.cfg")
        or (path.rpartition("/")[2] == "node_modules" and os.path.isdir(f"{root}/{path}"))
    )
