"""The changes of one edit, gathered in memory. Gathering them reads files and writes none."""

from __future__ import annotations

import re
import stat
from collections.abc import Iterable, Iterator, Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.limits import listed
from chatgpt_codex.workspace.fs import text
from chatgpt_codex.workspace.fs.content import (
    MAX_FILE_BYTES,
    Change,
    Content,
    Looker,
    Version,
    all_folders_above,
    folders_above,
    identity_of,
    is_file,
    is_folder,
    new_mode,
    reference_to,
    same,
    too_large,
    with_executable,
)
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.history.records import FileChange
from chatgpt_codex.workspace.patch.textfile import TextFile

_HELD_BYTES = 64 << 20
"""Past this, what was found is read again when it is needed."""


class ChangeSet:
    """It holds the folders that it last looked in, until `changes` or `close`."""

    def __init__(self, paths: PathSandbox) -> None:
        self.paths = paths
        self._looker = Looker(paths)
        self._found: dict[str, Version | None] = {}
        self._wanted: dict[str, Version | None] = {}
        self._held = 0
        self._vacated: set[str] = set()
        self._removed: dict[tuple[int, str], str] = {}
        """The attributes of what this removes, by mode and digest. A new file with the same has been moved."""

    def found(self, path: str) -> Version | None:
        """What was on disk when this first looked."""
        if path not in self._found:
            version = self._looker.look(path)
            if version and stat.S_ISREG(version.mode):
                self._held += len(version.read())
                if self._held > _HELD_BYTES:
                    version = version._replace(read=lambda: self._read_again(path))
            self._found[path] = version
        return self._found[path]

    def find_references(self, changes: Sequence[Change]) -> None:
        """Have each file that a change knows by reference found as one."""
        for path, before, after in changes:
            identities = [version.digest for version in (before, after) if version and version.is_reference]
            info = self.paths.lstat(path) if identities else None
            if info and (identity_of(info) in identities or info.st_size > MAX_FILE_BYTES):
                self._found[path] = reference_to(info)

    def get(self, path: str) -> Version | None:
        return self._wanted[path] if path in self._wanted else self.found(path)

    def touches(self, path: str) -> bool:
        return path in self._wanted

    def put(self, path: str, version: Version | None) -> None:
        current = self.get(path)
        if current and version is None:
            self._removed[current.mode, current.digest] = current.attributes
        self._wanted[path] = version

    def write(self, path: str, mode: int, data: bytes) -> None:
        """Give a file new content. It keeps its hard links and attributes, and a moved file its attributes."""
        if len(data) > MAX_FILE_BYTES:
            raise too_large(path)
        current = self.get(path)
        version = Version.of(Content(mode, data, current is not None and current.linked))
        if current and stat.S_IFMT(current.mode) == stat.S_IFMT(mode):
            self.put(path, version._replace(attributes=current.attributes))
        else:
            self.put(path, version._replace(attributes=self._removed.get((mode, version.digest), "")))

    def write_text(self, name: str, content: str, encoding: str | None, revision: str | None, overwrite: bool) -> str:
        """Create or replace a file, keeping its BOM and line endings. Returns its relative path."""
        path = self.paths.resolve_for_write(name)
        old = self.get(path)
        if is_folder(old) or name.endswith("/"):
            raise BridgeError("not_a_file", phrase("edit.is_folder", path=quoted(path)))
        old_data = old and old.read()
        like = None if old_data is None or text.is_binary(old_data, encoding) else old_data
        data = TextFile(like, encoding).replaced(content)
        if data != old_data:
            _require_overwrite(path, old_data, revision, overwrite)
        self.write(path, old.mode if old else new_mode(stat.S_IFREG), data)
        return path

    def replace_expected(self, changes: Iterable[FileChange]) -> None:
        """Give each file its wanted content, or refuse them all if any holds neither that nor the expected one."""
        conflicts = []
        for name, expected, wanted in changes:
            path = self.paths.resolve_for_write(name, follow=False)
            current = self.get(path)
            if not _holds(current, expected):
                conflicts += [] if _holds(current, wanted) else [path]
            elif wanted is not None:
                kind = stat.S_IFMT(wanted.mode)
                mode = current.mode if current and stat.S_IFMT(current.mode) == kind else new_mode(kind)
                self.write(path, with_executable(mode, bool(wanted.mode & stat.S_IXUSR)), wanted.data)
            elif is_file(current):
                self.vacate(path)
        if conflicts:
            raise BridgeError("conflict", phrase("edit.not_as_expected", files=listed_paths(conflicts)))

    def vacate(self, path: str) -> None:
        """Remove a file as git does: with the folders that this leaves empty."""
        self.put(path, None)
        self._vacated.update(folders_above(path))

    def changes(self) -> list[Change]:
        """What must change on disk, the folders on the way included."""
        for path in [path for path, version in self._wanted.items() if version]:
            self._make_room(path)
        needed = all_folders_above(path for path, version in self._wanted.items() if version)
        for folder in sorted(self._vacated - needed, reverse=True):
            if is_folder(self.get(folder)) and not any(self._staying(folder)):
                self.put(folder, None)
        self.close()
        changes = (Change(path, self._found[path], wanted) for path, wanted in self._wanted.items())
        return [change for change in changes if not same(change.before, change.after)]

    def close(self) -> None:
        self._looker.close()

    def _make_room(self, path: str) -> None:
        if is_folder(self.found(path)) and is_file(self.get(path)):
            self._clear(path, path)
        if self.found(path) is not None:
            return
        for folder in folders_above(path):
            current = self.get(folder)
            if is_folder(current):
                return
            if current is not None:
                raise BridgeError("conflict", phrase("edit.not_a_folder", path=quoted(path), file=quoted(folder)))
            self.put(folder, Version.of(Content(new_mode(stat.S_IFDIR), b"")))

    def _clear(self, folder: str, file: str) -> None:
        """A file can take a folder's place only once nothing but empty folders is left in it."""
        for path in self._staying(folder):
            info = self.paths.lstat(path)
            if info is None or not stat.S_ISDIR(info.st_mode):
                raise BridgeError("not_a_file", phrase("edit.is_folder", path=quoted(file)))
            self._clear(path, file)
            self.put(path, None)

    def _staying(self, folder: str) -> Iterator[str]:
        with self.paths.folder(folder) as held:
            paths = [f"{folder}/{entry.name}" for entry in held.entries()]
        return (path for path in paths if self._wanted.get(path, True) is not None)

    def _read_again(self, path: str) -> bytes:
        with self.paths.open(path) as file:
            return file.read(MAX_FILE_BYTES)


def alters_file(change: Change) -> bool:
    return change.of_file and not same(change.before, change.after)


def listed_name(path: str) -> str:
    """As a list of changed files gives it. A repository's own files go by its `.git`."""
    return text.escape_invalid_bytes(re.sub(r"(?s)((?:^|/)\.git)/.*", r"\1", path))


def listed_paths(paths: Sequence[str]) -> str:
    return listed(paths, spell=quoted)


def _require_overwrite(path: str, old: bytes | None, revision: str | None, overwrite: bool) -> None:
    """A revision that is given must hold, even beside `overwrite`."""
    if revision and (old is None or revision != text.revision(old)):
        problem = "was deleted" if old is None else "has changed"
        raise BridgeError("conflict", f"{quoted(path)} {problem} since that revision. Read it again before writing.")
    if old is not None and not (revision or overwrite):
        raise BridgeError(
            "already_exists",
            f"{quoted(path)} already exists. Change it with apply_patch, or replace it by sending the `revision` "
            "that read_file gave, or `overwrite`: true.",
        )


def _holds(current: Version | None, content: Content | None) -> bool:
    if current is None or content is None or is_folder(current):
        return content is None and not is_file(current)
    return stat.S_IFMT(current.mode) == stat.S_IFMT(content.mode) and current.read() == content.data
