"""What the broker's commands changed in a workspace, in order. A path is saved just before a command first changes it.

A change is exact if the path still holds what its command left there. If someone else has written it too, the change
is guessed, so a plain undo leaves it. Whoever calls here holds `lock`.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.content import (
    Change,
    Version,
    identity_of,
    is_file,
    load,
    reference_to,
    same,
)
from chatgpt_codex.workspace.fs.directory import DirCursor, DirHandle, split
from chatgpt_codex.workspace.fs.settings import SettingKind, setting_kind
from chatgpt_codex.workspace.history.kept import KeptFiles
from chatgpt_codex.workspace.history.recording.spool import Spool
from chatgpt_codex.workspace.history.recording.written import Writers, WrittenFile, follow_writers
from chatgpt_codex.workspace.history.records import BRIDGE, NOTHING, JobJournal, Writer

MAX_COPIED_BYTES = 1 << 30
"""For one command."""
_LINKED_PAST_BYTES = 64 << 20
"""Once a command has copied so much, what it removes or moves is kept by a hard link instead."""
_CLOSING_SECONDS = 1
_WRITING_SECONDS = 0.25
_NO_WRITERS = Writers()
_REFS = re.compile(r"\.git/(?:.*/)?(?:HEAD|packed-refs|refs/|reftable/)")
_OWNERS_OWN = re.compile(r"\.git/(?:hooks/|(?:description|info/(?:exclude|attributes))\Z)")
"""What git does not change in a repository. Any program can take its name."""
_FOR_EDITORS = re.compile(r"/\.git/(?:.*/)?(?:[A-Z_]+MSG|git-rebase-todo)\Z")
"""What git hands to an editor or a hook. Their changes to it are git's own."""


@dataclass(eq=False)
class JournalEntry:
    """One command's changes to one path, with nobody else's in between."""

    job: CommandJournal
    path: str
    before: Version | None
    offset: int = -1
    """In the spool."""
    file: WrittenFile | None = None
    """What the command left there."""
    change: Change | None = None
    """Known once the entry is closed."""
    guessed: bool = False


class Journal:
    def __init__(self, root: Path, folder: Path, kept: KeptFiles, may_go_unsaved: Callable[[str, bool], bool]) -> None:
        self.root, self.folder, self.kept, self.may_go_unsaved = f"{root}/", folder, kept, may_go_unsaved
        self.lock = threading.RLock()
        self.jobs: dict[int, CommandJournal] = {}
        self.latest: dict[str, JournalEntry] = {}
        """The entries that are not closed."""
        self._entries: dict[JournalEntry, None] = {}
        self.references: set[str] = set()
        self.writers = _NO_WRITERS

    def begin(self, span: int) -> CommandJournal:
        self.jobs[span] = CommandJournal(self, span)
        return self.jobs[span]

    def end(self, span: int) -> None:
        """The command's processes have ended, though the kernel may still be closing their files."""
        own = [entry for entry in self.latest.values() if entry.job.span == span]
        deadline = time.monotonic() + _CLOSING_SECONDS
        self.writers.catch_up()
        for file in (entry.file for entry in own if entry.file):
            while file.writers and not file.is_foreign and time.monotonic() < deadline:
                self.writers.catch_up(wait=_CLOSING_SECONDS / 10)
        self.close_entries(own)

    def adopt(self, span: int) -> None:
        """Take over what a dead bridge had saved. A file is the command's if it has not changed since just after."""
        job = self.begin(span)
        job.wrote_refs = True
        with _Disk(self.root, {}) as disk:
            for path, before, written in job.spool.unrecorded():
                if path not in self.latest:
                    info = disk.lstat(path)
                    is_later = info is not None and info.st_ctime > written + _WRITING_SECONDS
                    file = info and WrittenFile(self.root + path, info)
                    self.add(JournalEntry(job, path, before, file=file, guessed=is_later))
        self.end(span)

    def paths(self, span: int | None = None) -> set[str]:
        """Those that one command, or any, has changed, and that are in no checkpoint yet."""
        return {entry.path for entry in self._entries if span in (None, entry.job.span)}

    def ready(self, paths: Collection[str]) -> list[list[JournalEntry]]:
        """Close the entries of `paths`, but for files that a command still has open, and give them in groups."""
        self.writers.catch_up()
        wanted = [entry for entry in self._entries if entry.path in paths]
        self.close_entries(entry for entry in wanted if not entry.change and not (entry.file and entry.file.writers))
        closed = [entry for entry in wanted if entry.change and entry in self._entries]
        moved = {entry.change.after.digest for entry in closed if entry.change and entry.change.after}
        for entry in closed:
            if entry.before and entry.before.is_reference:
                if entry.before.digest in moved:
                    self.kept.release_moved(entry.before.digest)
                elif not self.kept.holds(entry.before.digest):
                    entry.job.unsaved.add(entry.path)
        return _grouped(closed)

    def recorded(self, entries: Sequence[JournalEntry]) -> None:
        """They are one command's, and are in a checkpoint now."""
        entries[0].job.is_recorded = True
        entries[0].job.spool.mark_recorded([entry.offset for entry in entries])
        for entry in entries:
            del self._entries[entry]

    def forget(self, span: int) -> None:
        """All of the command is in checkpoints."""
        self.jobs.pop(span).spool.remove()
        if not self.jobs:
            self.references.clear()
            self.writers.forget_all()

    def close(self) -> None:
        self.writers.close()
        self.writers = _NO_WRITERS

    def add(self, entry: JournalEntry) -> None:
        self._entries[entry], self.latest[entry.path] = None, entry
        if entry.before and entry.before.is_reference:
            self.references.add(entry.before.digest)

    def opened(self, file: WrittenFile, descriptor: int) -> None:
        try:
            if self.writers is _NO_WRITERS:
                self.writers = follow_writers()
            self.writers.opened(file, descriptor)
        except OSError:
            file.is_foreign = True

    def close_entries(self, entries: Iterable[JournalEntry]) -> None:
        with _Disk(self.root, {}) as disk:
            for entry in sorted(entries, key=lambda entry: entry.path):
                self.close_entry(entry, disk)

    def close_entry(self, entry: JournalEntry, disk: _Disk) -> None:
        before, file, after = entry.before, entry.file, None
        del self.latest[entry.path]
        if info := disk.lstat(entry.path):
            after = reference_to(info)
            if after.digest not in self.references:
                # Its digest is all that is wanted.
                after = (disk.load(entry.path, info) or after)._replace(read=bytes)
        entry.change = Change(entry.path, before, after)
        if same(before, after):
            del self._entries[entry]
        elif not _is_as_left(file, disk.lstat(entry.path)) or (
            file and file.was_opened and self.writers.is_held_by_others(file)
        ):
            entry.guessed = True

    def drop(self, entry: JournalEntry) -> None:
        """It changed nothing after all."""
        del self.latest[entry.path], self._entries[entry]


class CommandJournal(JobJournal):
    def __init__(self, journal: Journal, span: int) -> None:
        self.lock, self.span = journal.lock, span
        self.spool = Spool(journal.folder, span)
        self.unsaved: set[str] = set()
        self.disposable: set[str] = set()
        """The top-most dependencies, caches and build output that it changed."""
        self.wrote_refs = False
        """Whether it may have moved one of git's branches, or HEAD."""
        self.is_recorded = False
        """Whether any of its changes is in a checkpoint."""
        self._journal = journal
        self._disposable_folders = {"": False}
        self._made_repositories: set[str] = set()

    def replacing(self, path: str, writer: Writer) -> contextlib.AbstractContextManager[None]:
        # Git only ever rewrites its config, whatever a program that removes it is called.
        names = self._wanted([path], BRIDGE if path.endswith("/.git/config") else writer)
        return self._around(names, writer, in_place=False)

    def rewriting(self, path: str, writer: Writer) -> contextlib.AbstractContextManager[None]:
        return self._around([] if self._is_for_editor(path) else self._wanted([path], writer), writer, in_place=True)

    def altering(self, path: str, writer: Writer, only_times: bool) -> contextlib.AbstractContextManager[None]:
        entry = self._journal.latest.get(path.removeprefix(self._journal.root))
        # How it leaves a file that it has open is seen when it closes it.
        is_open = entry is not None and entry.job is self and entry.file is not None and entry.file.writers > 0
        return NOTHING if is_open or (only_times and entry is None) else self.rewriting(path, writer)

    def moving(self, moves: Sequence[tuple[str, str]], writer: Writer) -> contextlib.AbstractContextManager[None]:
        if len(moves) == 1 and self._is_for_editor(moves[0][1]):
            return self.replacing(moves[0][0], writer)
        return self._around([name for move in moves for name in self._moved(move, writer)], writer, in_place=False)

    def opened(self, path: str, descriptor: int, flags: int) -> None:
        entry = self._journal.latest.get(path.removeprefix(self._journal.root))
        if entry and entry.file and flags & (os.O_WRONLY | os.O_RDWR):
            self._journal.opened(entry.file, descriptor)

    def catch_up(self) -> None:
        with self.lock:
            self._journal.writers.catch_up()

    def _is_for_editor(self, path: str) -> bool:
        return bool(_FOR_EDITORS.search(path)) and path.removeprefix(self._journal.root) not in self._journal.latest

    def _moved(self, move: tuple[str, str], writer: Writer) -> list[str]:
        """A cache may be built under a temporary name, and then moved to where nothing is saved."""
        entry = self._journal.latest.get(move[0].removeprefix(self._journal.root))
        if entry and entry.job is self and entry.before is None:
            return [entry.path, *self._wanted(move[1:], writer)]
        return self._wanted(move, writer)

    def _wanted(self, paths: Sequence[str], writer: Writer) -> list[str]:
        """The paths of one change, relative to the root: all if any is to be saved."""
        root = self._journal.root
        names = [path[len(root) :] for path in paths if path.startswith(root)]
        for name in names:
            if self._is_saved(name, writer):
                return names
        if ".git/" in paths[-1] and any(map(_REFS.search, paths)):
            self.wrote_refs = True
        return []

    def _is_saved(self, name: str, writer: Writer) -> bool:
        top, found, _ = f"/{name}/".partition("/.git/")
        is_gits = bool(found) and not self._is_saved_git_data(name, top[1:], writer)
        if is_gits or name in self._journal.latest:
            return name in self._journal.latest
        if self._is_disposable_folder(name.rpartition("/")[0]):
            return False
        if is_disposable := self._journal.may_go_unsaved(name, False):
            self.disposable.add(name)
        return not is_disposable

    def _is_disposable_folder(self, folder: str) -> bool:
        known, unknown = self._disposable_folders, []
        while folder not in known:
            unknown.append(folder)
            folder = folder.rpartition("/")[0]
        for inner in reversed(unknown):
            known[inner] = known[folder] or self._journal.may_go_unsaved(inner, True)
            self.disposable.update([inner] if known[inner] and not known[folder] else [])
            folder = inner
        return known[folder]

    def _is_saved_git_data(self, name: str, work_tree: str, writer: Writer) -> bool:
        """What git does to its own repository is git's to take back, unless this command made that repository."""
        top = self._journal.root + work_tree
        if name.endswith(".git") and not os.path.lexists(os.path.join(top, ".git")):
            self._made_repositories.add(work_tree)
        if work_tree in self._made_repositories or _OWNERS_OWN.search(name):
            return True
        folder = writer.git_folder()
        is_own_git = folder is not None and (not work_tree or f"{folder}/".startswith(f"{top}/"))
        return not is_own_git and not name.endswith(".lock")

    def _around(self, names: Sequence[str], writer: Writer, in_place: bool) -> contextlib.AbstractContextManager[None]:
        return self._changing(names, _Disk(self._journal.root, writer.folders), in_place) if names else NOTHING

    @contextlib.contextmanager
    def _changing(self, names: Sequence[str], disk: _Disk, in_place: bool) -> Iterator[None]:
        journal = self._journal
        journal.writers.catch_up()
        files: dict[int, WrittenFile] = {}
        with disk:
            entries = [self._entry(name, disk, in_place, files) for name in sorted(set(names))]
        yield
        with disk:
            for entry in filter(None, entries):
                path, info = journal.root + entry.path, disk.lstat(entry.path)
                entry.file = info and (files.get(info.st_ino) or WrittenFile(path, info))
                if entry.file and info:
                    entry.file.saw(path, info)
                elif entry.before is None:
                    journal.drop(entry)

    def _entry(self, name: str, disk: _Disk, in_place: bool, files: dict[int, WrittenFile]) -> JournalEntry | None:
        """The entry that a change to `name` joins. What is there is added to `files`."""
        journal, path = self._journal, self._journal.root + name
        entry, info = journal.latest.get(name), disk.lstat(name)
        if entry and not (entry.job is self and _is_as_left(entry.file, info)):
            journal.close_entry(entry, disk)
            entry = None
        if entry is None:
            entry = JournalEntry(self, name, info and self._version(name, info, disk, in_place))
            entry.file = info and (files.get(info.st_ino) or WrittenFile(path, info))
            try:
                entry.offset, entry.before = self.spool.add(name, entry.before)
            except OSError:
                # The disk is full, and this may be the command that frees it.
                if is_file(entry.before):
                    self.unsaved.add(name)
                    return None
            journal.add(entry)
        if info and entry.file:
            files[info.st_ino] = entry.file
            if not in_place and journal.references and (identity := identity_of(info)) in journal.references:
                journal.kept.keep(path, identity)
        return entry

    def _version(self, name: str, info: os.stat_result, disk: _Disk, in_place: bool) -> Version:
        """A reference that no link keeps is enough for a file that is only moved, or not written after all."""
        may_link = stat.S_ISREG(info.st_mode) and setting_kind(name, info.st_mode) is SettingKind.NONE
        reference, copied = reference_to(info), self.spool.size * may_link
        is_kept = not in_place and copied > _LINKED_PAST_BYTES
        if copied > MAX_COPIED_BYTES or (
            is_kept and self._journal.kept.keep(self._journal.root + name, reference.digest)
        ):
            return reference
        return disk.load(name, info) or reference


def _grouped(entries: Sequence[JournalEntry]) -> list[list[JournalEntry]]:
    """Few groups, each of one command and with no path twice, in an order that keeps each path's changes in theirs."""
    groups: list[list[JournalEntry]] = []
    earliest: dict[str, int] = {}
    own: dict[CommandJournal, int] = {}
    # From the newest back, an entry joins its command's earliest group if that precedes all later changes to its path.
    for entry in reversed(entries):
        if own.get(entry.job, -1) <= earliest.get(entry.path, -1):
            own[entry.job] = len(groups)
            groups.append([])
        earliest[entry.path] = own[entry.job]
        groups[own[entry.job]].append(entry)
    return groups[::-1]


class _Disk:
    """The workspace's files, reached through no link. Leave the context before a folder moves."""

    def __init__(self, root: str, held: Mapping[str, int]) -> None:
        self._root, self._held = root, held
        self._cursor = DirCursor(root[:-1])

    def __enter__(self) -> _Disk:
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.close()

    def lstat(self, path: str) -> os.stat_result | None:
        """None also for a socket or a FIFO, which hold nothing to bring back."""
        prefix, name = split(path)
        try:
            info = self._folder(prefix).lstat(name)
        except OSError:
            return None
        return info if stat.S_IFMT(info.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else None

    def load(self, path: str, info: os.stat_result) -> Version | None:
        """None if it is too large, or cannot be read."""
        try:
            return Version.of(load(self._folder(split(path)[0]), path, info))
        except (OSError, BridgeError):
            return None

    def _folder(self, prefix: str) -> DirHandle:
        held = self._held.get((self._root + prefix)[:-1])
        return self._cursor.visit(prefix) if held is None else DirHandle(held)


def _is_as_left(file: WrittenFile | None, info: os.stat_result | None) -> bool:
    return file.is_as_left(info) if file and info else not file and not info
