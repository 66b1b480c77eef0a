"""What happens to the files in a workspace's folders, in order. Installed packages and git's objects are left out."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator

assert sys.platform == "linux"

from chatgpt_codex.workspace.fs import UNSEARCHED_FOLDERS, SecretRules, inotify, is_git_data
from chatgpt_codex.workspace.inventory.tree import open_watcher

MODIFY, CLOSE_WRITE, OPEN, OVERFLOW = inotify.MODIFY, inotify.CLOSE_WRITE, inotify.OPEN, inotify.OVERFLOW
CLOSE_READ, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x10, 0x40, 0x80, 0x100, 0x200
UNSEEN = 1 << 20
"""It came or changed while its folder was not watched, so anyone may have read it."""
CARRIED = 1 << 21
"""Its folder was renamed."""
CLOCK_SLACK_SECONDS = 0.02
"""How far a file's times may lag behind the clock."""

_MASK = MODIFY | CLOSE_WRITE | CLOSE_READ | OPEN | inotify.ENTRIES
_MASK |= inotify.ONLY_FOLDER | inotify.DO_NOT_FOLLOW | inotify.NOT_UNLINKED

Event = tuple[int, str]
"""A mask and a file's absolute path."""


class FolderEvents:
    def __init__(self, root: str, rules: SecretRules, on_link: Callable[[], None]) -> None:
        """`on_link` is called when the rules have learnt of a link, whose target is watched from then on."""
        self._root, self._rules, self._on_link = root, rules, on_link
        self._followed = rules.links.known if rules.links else frozenset()
        self._met: list[str] = []
        """The links that are yet to be followed."""
        self.queue = inotify.EventQueue()
        self._folders: dict[int, str] = {}
        """A folder that was moved away has an empty path."""
        self._unwatched: set[str] = set()
        """Those past the system's limit of watches, or on a shared disk. Their times are compared instead."""
        with contextlib.closing(open_watcher(root)) as probe:
            probe.watch("")
            self._is_local = probe.events() is not None
        self.drained_at = time.time()

    def add(self, top: str) -> list[Event]:
        """Watch a folder and those below it, unless that is done."""
        with contextlib.suppress(OSError):
            if self._folders.get(self.queue.watch(top, _MASK)) == top:
                return []
        return [*self._scan(top), *self._follow()]

    def drain(self, thorough: bool = True) -> list[Event]:
        """Unless `thorough`, the folders without a watch are passed over."""
        since, now, events = self.drained_at, time.time(), list[Event]()
        doubtful = set(self._unwatched) if thorough else set()
        for watch, mask, name in self.queue.drain():
            folder = self._folders.get(watch)
            if mask & inotify.OVERFLOW:
                doubtful = {*self._folders.values(), *self._unwatched} - {""}
            elif mask & inotify.GONE:
                self._folders.pop(watch, None)
            elif folder and not mask & inotify.IS_FOLDER:
                events.append((mask, f"{folder}/{name}"))
                if mask & (CREATE | MOVED_TO) and os.path.islink(events[-1][1]):
                    self._met.append(events[-1][1])
            elif folder and mask & MOVED_FROM:
                below = f"{folder}/{name}/"
                self._folders.update({w: "" for w, path in self._folders.items() if f"{path}/".startswith(below)})
            elif folder and mask & (CREATE | MOVED_TO) and self._descends(folder, name):
                events += self._scan(f"{folder}/{name}")
        for folder in doubtful:
            with contextlib.suppress(OSError):
                events += self._compare(folder, since - CLOCK_SLACK_SECONDS, doubtful)
        events += self._follow()
        if thorough or not self._unwatched:
            self.drained_at = now
        if doubtful:
            events.append((inotify.OVERFLOW, ""))
        return events

    def _compare(self, folder: str, since: float, known: set[str]) -> Iterator[Event]:
        if os.lstat(folder).st_ctime >= since:
            for name, is_folder, is_link in _list(folder):
                is_new = os.lstat(path := f"{folder}/{name}").st_ctime >= since
                if is_new and not is_folder:
                    yield UNSEEN, path
                    self._met += [path] * is_link
                elif is_folder and (is_new or path not in known) and self._descends(folder, name):
                    yield from [] if path in self._unwatched else self.add(path)

    def _scan(self, top: str) -> Iterator[Event]:
        pending = [top]
        for folder in pending:
            with contextlib.suppress(OSError):
                kind = self._watch(folder)
                for name, is_folder, is_link in _list(folder):
                    if not is_folder:
                        yield kind, f"{folder}/{name}"
                        self._met += [f"{folder}/{name}"] * is_link
                    elif self._descends(folder, name):
                        pending.append(f"{folder}/{name}")

    def _follow(self) -> Iterator[Event]:
        """Events for the files that are secret from now on, as the links that were met lead to them."""
        links, prefix = self._rules.links, f"{self._root}/"
        while links and self._met:
            met, self._met = self._met, []
            links.follow(self._rules, [link.removeprefix(prefix) for link in met if link.startswith(prefix)])
            # Another thread may have met a link first.
            known = links.known
            targets, self._followed = {target for _, target in known - self._followed}, known
            for target in targets:
                self._on_link()
                with contextlib.suppress(OSError):
                    yield from self._add_target(target)

    def _add_target(self, target: str) -> Iterator[Event]:
        path = self._root
        for part in target.split("/"):
            self._watch(path)
            path = f"{path}/{part}"
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            yield CARRIED, path
            return
        for kind, file in self._scan(path):
            # What is older than the link was not saved through it, and so was no secret to whoever read it.
            with contextlib.suppress(OSError):
                yield kind if os.lstat(file).st_ctime >= self.drained_at - CLOCK_SLACK_SECONDS else CARRIED, file

    def _watch(self, folder: str) -> int:
        """The kind of event for the files that are in it."""
        try:
            watch = self.queue.watch(folder, _MASK)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            self._unwatched.add(folder)
            return UNSEEN
        self._unwatched.update([] if self._is_local else [folder])
        kind, self._folders[watch] = CARRIED if watch in self._folders else UNSEEN, folder
        return kind

    def _descends(self, folder: str, name: str) -> bool:
        own, links = os.path.basename(folder), self._rules.links
        if links and links.known and links.is_linked(f"{folder}/{name}".removeprefix(f"{self._root}/")):
            return True
        if is_git_data(folder.removeprefix(self._root)):
            return name in ("modules", "worktrees") or not (own == ".git" or os.path.exists(f"{folder}/HEAD"))
        return name != "__pycache__" and (folder == self._root or own not in UNSEARCHED_FOLDERS)


def _list(folder: str) -> list[tuple[str, bool, bool]]:
    """Each name, and whether it is a folder or a link. A job may have just set the folder's access time."""
    try:
        descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOATIME)
    except PermissionError:
        # Only its owner may ask for that.
        descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        return [(e.name, e.is_dir(follow_symlinks=False), e.is_symlink()) for e in os.scandir(descriptor)]
    finally:
        os.close(descriptor)
