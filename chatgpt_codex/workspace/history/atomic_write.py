"""Writes a list of changes to disk, each by a rename.

New content is first written beside its place, so a full disk stops an edit before any file is touched, and a reader
sees the old file or the new. Only a file that must keep its identity is rewritten.
"""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import stat
import sys
from collections.abc import Callable, Iterator, Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import retry_on_sharing_violation, sync_to_disk
from chatgpt_codex.workspace.fs.attributes import OpenEntry, open_folder, write_attributes, write_link_attributes
from chatgpt_codex.workspace.fs.content import (
    Change,
    Version,
    all_folders_above,
    folders_above,
    is_folder,
    load,
    reference_to,
    same,
    same_data,
)
from chatgpt_codex.workspace.fs.directory import DirCursor, DirHandle, split
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.history.background import BackgroundThread
from chatgpt_codex.workspace.history.kept import KeptFiles
from chatgpt_codex.workspace.history.syncing import syncing

_WINDOWS = sys.platform == "win32"


def may_rewrite(change: Change) -> bool:
    """Whether a crash could leave the file half written: it has hard links, or Windows may hold it open."""
    return _stays_regular(change) if _WINDOWS else _keeps_links(change)


def _stays_regular(change: Change) -> bool:
    return all(v is not None and stat.S_ISREG(v.mode) and not v.is_reference for v in (change.before, change.after))


def _keeps_links(change: Change) -> bool:
    _, before, after = change
    return bool(before and after and before.linked and after.linked) and _stays_regular(change)


def _is_same_file(change: Change) -> bool:
    return change.after is not None and change.after.is_reference and same_data(change.before, change.after)


class AtomicWrite:
    """The temp files are named after `checkpoint`, so that whoever cleans up after a crash finds them."""

    def __init__(
        self,
        paths: PathSandbox,
        kept: KeptFiles,
        background: BackgroundThread,
        checkpoint: int,
        changes: Sequence[Change],
    ) -> None:
        self._paths, self._kept, self._background = paths, kept, background
        self._temp_start = f".chatgpt-codex-{checkpoint}-"
        self._changes = sorted(changes, key=lambda change: change.path)
        self._temp_files: dict[str, tuple[str, str]] = {}
        self._sources = {c.before.digest: c.path for c in changes if c.before and c.before.is_reference}

    def prepare(self) -> None:
        made = {change.path for change in self._changes if is_folder(change.after) and not is_folder(change.before)}
        with self._cursor() as cursor, syncing(len(self._changes)) as sync:
            for number, change in enumerate(self._changes):
                _require_replaceable(change)
                path, _, wanted = change
                if wanted is None or is_folder(wanted) or _keeps_links(change) or _is_same_file(change):
                    continue
                home = next((folder + "/" for folder in folders_above(path) if folder not in made), "")
                name = f"{self._temp_start}{number}.tmp"
                self._temp_files[path] = home, name
                if wanted.is_reference:
                    self._link(wanted.digest, path, cursor.visit(home), name)
                else:
                    _create(cursor.visit(home), name, wanted, sync)

    def commit(self) -> None:
        """Remove from the bottom up, then make from the top down."""
        with self._cursor() as cursor:
            for change in reversed(self._changes):
                if _clears(change):
                    _remove(cursor, change)
        with self._cursor() as cursor, self._cursor() as homes:
            for change in self._changes:
                if wanted := change.after:
                    self._install(cursor, homes, change._replace(before=None) if _clears(change) else change, wanted)

    def sync(self) -> None:
        folders = {posixpath.dirname(change.path) for change in self._changes}
        # Not every file system can sync a folder.
        with contextlib.suppress(OSError), syncing(len(folders)) as sync:
            for folder in self._visit(folders):
                if folder.descriptor is not None:
                    with contextlib.suppress(OSError):
                        sync(folder.descriptor)

    def discard_temp_files(self) -> None:
        for folder in self._visit({"", *all_folders_above(change.path for change in self._changes)}):
            with contextlib.suppress(OSError):
                for entry in folder.entries():
                    if entry.name.startswith(self._temp_start) and entry.name.endswith(".tmp"):
                        folder.unlink(entry.name)

    def _link(self, identity: str, path: str, folder: DirHandle, name: str) -> None:
        """Give a file that is moved back, or was kept, a new name."""
        if identity in self._sources:
            with self._paths.parent(self._sources[identity]) as (home, old):
                os.link(old, name, src_dir_fd=home.descriptor, dst_dir_fd=folder.descriptor, follow_symlinks=False)
        elif self._kept.holds(identity):
            os.link(self._kept.path(identity), name, dst_dir_fd=folder.descriptor, follow_symlinks=False)
        else:
            raise BridgeError("not_found", phrase("edit.not_kept", path=quoted(path)))

    def _cursor(self) -> contextlib.closing[DirCursor]:
        return contextlib.closing(DirCursor(str(self._paths.root)))

    def _visit(self, folders: set[str]) -> Iterator[DirHandle]:
        """Those that are still there."""
        with self._cursor() as cursor:
            for path in sorted(folders):
                with contextlib.suppress(OSError):
                    yield cursor.visit(path and path + "/")

    def _install(self, cursor: DirCursor, homes: DirCursor, change: Change, wanted: Version) -> None:
        prefix, name = split(change.path)
        folder = cursor.visit(prefix)
        if is_folder(wanted):
            _make_folder(folder, name, wanted)
        elif change.path not in self._temp_files:
            if _is_due(folder, change) and not wanted.is_reference:
                self._rewrite(folder, name, wanted)
        else:
            above, temp = self._temp_files[change.path]
            home = folder if above == prefix else homes.visit(above)
            if not _is_due(folder, change) or not self._replaced(change, home, temp, folder):
                home.unlink(temp)
        if wanted.is_reference and folder.lstat(name).st_mode != wanted.mode:
            os.chmod(name, stat.S_IMODE(wanted.mode), dir_fd=folder.descriptor, follow_symlinks=False)

    def _replaced(self, change: Change, home: DirHandle, temp: str, folder: DirHandle) -> bool:
        """Rename the temp file into place. Where Windows refuses, as the file is open elsewhere, rewrite the file."""
        name = posixpath.basename(change.path)
        try:
            with self._background.freeing(folder, name):
                retry_on_sharing_violation(lambda: home.replace(temp, name, folder))
        except PermissionError:
            if change.after is None or not may_rewrite(change):
                raise
            self._rewrite(folder, name, change.after)
            return False
        return True

    def _rewrite(self, folder: DirHandle, name: str, version: Version) -> None:
        data = version.read()
        with self._paths.rewriting, open(folder.open(name, os.O_WRONLY), "wb") as file:
            file.write(data)
            file.truncate()
            file.flush()
            write_attributes(OpenEntry(file.fileno(), folder.path(name)), version.attributes, version.mode)
            sync_to_disk(file.fileno())


def _is_due(folder: DirHandle, change: Change) -> bool:
    """The last look before a file is touched, as an editor takes no lock. False if there is nothing left to do.

    Where letter case is ignored it also sees a file that is spelt otherwise, which a rename would destroy.
    """
    try:
        info = folder.lstat(split(change.path)[1])
        by_reference = change.before and change.before.is_reference
        current = reference_to(info) if by_reference else Version.of(load(folder, change.path, info))
    except FileNotFoundError:
        current = None
    if same(current, change.after):
        return False
    if not same_data(current, change.before):
        raise BridgeError("conflict", phrase("edit.changed_meanwhile", path=quoted(change.path)))
    return True


def _remove(cursor: DirCursor, change: Change) -> None:
    prefix, name = split(change.path)
    try:
        folder = cursor.visit(prefix)
        if is_folder(change.before):
            retry_on_sharing_violation(lambda: folder.rmdir(name))
        elif _is_due(folder, change._replace(after=None)):
            retry_on_sharing_violation(lambda: folder.unlink(name))
    except OSError as error:
        # A folder stays while it holds something else.
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY, errno.EEXIST):
            raise


def _require_replaceable(change: Change) -> None:
    """Windows neither replaces nor deletes a read-only file, and so could not clear away its temp file either."""
    if _WINDOWS and change.before and stat.S_ISREG(change.before.mode) and not change.before.mode & stat.S_IWUSR:
        raise BridgeError("permission_denied", phrase("edit.read_only", path=quoted(change.path)))


def _clears(change: Change) -> bool:
    """Whether what is there must go first, as a rename cannot replace it."""
    _, before, after = change
    return before is not None and (after is None or is_folder(before) != is_folder(after))


def _create(folder: DirHandle, name: str, version: Version, sync: Callable[[int], None]) -> None:
    if stat.S_ISLNK(version.mode):
        folder.symlink(os.fsdecode(version.read()), name)
        write_link_attributes(folder, name, version.attributes)
        return
    # Until it has its own group and ACL, the mode could open it to the wrong people.
    mode = 0o600 if version.attributes and not _WINDOWS else version.mode & 0o777
    descriptor = folder.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        rest = memoryview(version.read())
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        write_attributes(OpenEntry(descriptor, folder.path(name)), version.attributes, version.mode)
        sync(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(folder: DirHandle, name: str, version: Version) -> None:
    with contextlib.suppress(FileExistsError):
        folder.mkdir(name)
    # It must stay open to its owner, to be filled, and a new one keeps the group that it inherits.
    inherited = 0 if version.attributes else folder.lstat(name).st_mode & stat.S_ISGID
    with open_folder(folder, name) as entry:
        write_attributes(entry, version.attributes, version.mode | stat.S_IRWXU | inherited)
