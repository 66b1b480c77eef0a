"""What a path holds at one moment: a file, a link or a folder. `None` stands for nothing."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import retry_on_sharing_violation
from chatgpt_codex.workspace.fs.attributes import OpenEntry, needs_rewrite, open_folder, owner_of, read_attributes
from chatgpt_codex.workspace.fs.directory import DirCursor, DirHandle, split
from chatgpt_codex.workspace.fs.names import on_disk, quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox

MAX_FILE_BYTES = 32 << 20
"""The largest file that a checkpoint saves, and so the largest that a file tool changes."""
IDENTITY_PREFIX = "file-"
# Windows makes up the executable bits from a file's name.
_KEPT_BITS = 0o666 if sys.platform == "win32" else 0o7777


class Content(NamedTuple):
    mode: int
    """As `lstat` or git gives it."""
    data: bytes
    """A link's data is its target, and a folder has none."""
    linked: bool = False
    """Whether a new file could not take its place: it has other hard links, or an owner that cannot be given."""
    attributes: str = ""
    """Its owner, ACL and extended attributes, as `read_attributes` gives them. Empty if unknown."""


class Version(NamedTuple):
    """A `Content` known by its digest, so that the bytes of many files need not be in memory at once."""

    mode: int
    digest: str
    linked: bool
    read: Callable[[], bytes]
    attributes: str = ""
    extent: str = ""
    """Where a pack holds its bytes, if one does."""

    @classmethod
    def of(cls, content: Content) -> Version:
        digest = hashlib.sha256(content.data).hexdigest()
        return cls(content.mode, digest, content.linked, lambda: content.data, content.attributes)

    @property
    def is_reference(self) -> bool:
        """Whether it stands for one file on this disk, by that file's identity, and holds no bytes."""
        return self.digest.startswith(IDENTITY_PREFIX)


def identity_of(info: os.stat_result) -> str:
    """The same for one file under any name, until it is written."""
    return f"{IDENTITY_PREFIX}{info.st_ino}-{info.st_size}-{info.st_mtime_ns}"


def reference_to(info: os.stat_result) -> Version:
    return Version(info.st_mode, identity_of(info), False, bytes)


class Change(NamedTuple):
    path: str
    before: Version | None
    after: Version | None

    @property
    def of_file(self) -> bool:
        """Whether more than a folder changes."""
        return is_file(self.before) or is_file(self.after)

    def reversed(self) -> Change:
        return Change(self.path, self.after, self.before)

    def left(self, current: Version | None) -> bool:
        """Whether `current` is what the change left. The mode counts if it set that, and attributes if only those."""
        if not (self.before and self.after and current and self.of_file):
            return same_data(current, self.after)
        if self.before.mode != self.after.mode:
            return same_data(current, self.after) and current.mode == self.after.mode
        if same_data(self.before, self.after) and not _same_attributes(self.before, self.after):
            return same_data(current, self.after) and _same_attributes(current, self.after)
        return same_data(current, self.after)

    def taken_back(self, current: Version | None) -> Change:
        """From `current` to what was there before, keeping a mode or attributes that someone has set since."""
        wanted = self.before
        if wanted and self.after and current and stat.S_IFMT(wanted.mode) == stat.S_IFMT(current.mode):
            if _same_attributes(wanted, self.after):
                wanted = wanted._replace(attributes=current.attributes)
            if wanted.mode == self.after.mode:
                wanted = wanted._replace(mode=current.mode)
        return Change(self.path, current, wanted)


def is_folder(version: Version | Content | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode)


def is_file(version: Version | Content | None) -> bool:
    """Whether it is a file or a link."""
    return version is not None and not stat.S_ISDIR(version.mode)


def same_data(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.digest == other.digest and stat.S_IFMT(one.mode) == stat.S_IFMT(other.mode)


def same(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.digest == other.digest and one.mode == other.mode and _same_attributes(one, other)


def _same_attributes(one: Version, other: Version) -> bool:
    return one.attributes == other.attributes or not (one.attributes and other.attributes)


def folders_above(path: str) -> Iterator[str]:
    """From the nearest up, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def all_folders_above(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        for folder in folders_above(path):
            if folder in found:
                break
            found.add(folder)
    return found


def new_mode(kind: int) -> int:
    """The mode that the system gives a new file, link or folder."""
    if kind == stat.S_IFLNK:
        return kind
    return kind | (0o777 if kind == stat.S_IFDIR else 0o666) & _KEPT_BITS & ~own_umask()


def with_executable(mode: int, executable: bool) -> int:
    """`mode` with the right to run for whoever may read, or for nobody."""
    if bool(mode & stat.S_IXUSR) == executable or not stat.S_ISREG(mode):
        return mode
    return mode | (mode & 0o444) >> 2 & _KEPT_BITS if executable else mode & ~0o111


def too_large(path: str) -> BridgeError:
    return BridgeError("too_large", phrase("edit.too_large", path=quoted(path), limit=MAX_FILE_BYTES >> 20))


def look(paths: PathSandbox, path: str) -> Version | None:
    """What is at exactly `path` now. No link is followed, and no other letter case counts."""
    with contextlib.closing(Looker(paths)) as looker:
        return looker.look(path)


class Looker:
    """`look` for many paths. In sorted order, each folder is opened and its spelling checked once."""

    def __init__(self, paths: PathSandbox) -> None:
        self._root = str(paths.root)
        self._cursor = DirCursor(self._root)
        self._spelt_so = {""}

    def look(self, path: str) -> Version | None:
        prefix, name = split(path)
        try:
            folder = self._cursor.visit(prefix)
            info = folder.lstat(name)
            return Version.of(load(folder, path, info)) if self._is_spelt_so(path) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def close(self) -> None:
        self._cursor.close()

    def _is_spelt_so(self, path: str) -> bool:
        checked = []
        while path not in self._spelt_so:
            checked.append(path)
            path, _, name = path.rpartition("/")
            if on_disk(os.path.join(self._root, path), name) != name:
                return False
        self._spelt_so.update(checked)
        return True


def load(folder: DirHandle, path: str, info: os.stat_result) -> Content:
    """The content of `path`, which `folder` holds and `info` describes."""
    kind, name = stat.S_IFMT(info.st_mode), path.rpartition("/")[2]
    if kind == stat.S_IFLNK:
        return Content(kind, os.fsencode(folder.readlink(name)), attributes=owner_of(info))
    mode = kind | info.st_mode & _KEPT_BITS
    if kind == stat.S_IFDIR:
        with contextlib.suppress(PermissionError), open_folder(folder, name) as entry:
            return Content(mode, b"", attributes=read_attributes(entry, info))
        return Content(mode, b"")
    if kind != stat.S_IFREG:
        raise BridgeError("not_a_file", phrase("edit.special_file", path=quoted(path)))
    if info.st_size > MAX_FILE_BYTES:
        raise too_large(path)
    descriptor = retry_on_sharing_violation(lambda: folder.open(name))
    try:
        # A file object would cost five more system calls, for each file of a large tree.
        data = os.read(descriptor, info.st_size + 1)
        if len(data) != info.st_size:
            data += b"".join(iter(lambda: os.read(descriptor, io.DEFAULT_BUFFER_SIZE), b""))
        linked = info.st_nlink > 1 or needs_rewrite(folder, name, info)
        return Content(mode, data, linked, read_attributes(OpenEntry(descriptor, folder.path(name)), info))
    finally:
        os.close(descriptor)


@functools.cache
def own_umask() -> int:
    """Asking changes it for a moment, so it is asked once."""
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
