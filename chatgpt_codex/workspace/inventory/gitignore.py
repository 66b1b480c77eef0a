"""Which files are ignored: git's rules, read exactly as git reads them, and the dependency folders, which are
skipped even where no rule names them.
"""

from __future__ import annotations

import bisect
import enum
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.workspace.fs.dependencies import DEPENDENCY_FOLDERS
from chatgpt_codex.workspace.fs.directory import DirHandle
from chatgpt_codex.workspace.fs.globs import translate
from chatgpt_codex.workspace.fs.stat_key import StatKey, stat_key
from chatgpt_codex.workspace.git.config import owner_config_files, owner_ignore_file
from chatgpt_codex.workspace.git.repository import find_repository, read_small
from chatgpt_codex.workspace.git.run import Git
from chatgpt_codex.workspace.inventory.entries import DirEntries

IGNORE_FILE = ".gitignore"
DEPENDENCY_MARKERS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
"""What gives away an environment or a cache of any name."""

_WILDCARDS = frozenset("*?[\\")
_FALSE = ("false", "no", "off", "0", "")
_LARGEST_IGNORE_FILE = 16 << 20


class _Pattern(NamedTuple):
    text: str
    negated: bool
    folders_only: bool


class IgnoreFile:
    """The patterns of one file. Among those that match a path, the last decides."""

    def __init__(self, data: bytes, ignore_case: bool, below: str = "", above: str = "") -> None:
        """The file's folder is `below` in the workspace, or the way from it down to the workspace is `above`."""
        self.source = (data, ignore_case, below, above)
        self._ignore_case, self._below, self._above = ignore_case, len(below), above
        patterns = _parse(data.lower() if ignore_case else data)
        self.is_empty = not patterns
        self._negated = [pattern.negated for pattern in patterns]
        ranked = list(enumerate(patterns))
        self._folders = _Matcher(ranked, ignore_case)
        self._files = _Matcher([item for item in ranked if not item[1].folders_only], ignore_case)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IgnoreFile) and self.source == other.source

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether the file ignores `path`, or None if it does not mention it."""
        path = self._above + path[self._below :]
        if self._ignore_case or not path.isascii():
            # git matches bytes, and folds the case of ASCII only.
            raw = os.fsencode(path)
            path = (raw.lower() if self._ignore_case else raw).decode("latin-1")
        rank = (self._folders if is_folder else self._files).last_match(path)
        return None if rank < 0 else not self._negated[rank]


def verdict(files: Sequence[IgnoreFile], path: str, is_folder: bool) -> bool | None:
    """What the first of `files` to mention `path` says of it."""
    for file in files:
        found = file.verdict(path, is_folder)
        if found is not None:
            return found
    return None


def _parse(data: bytes) -> list[_Pattern]:
    patterns = []
    for raw in data.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split("\n"):
        line = _without_trailing_spaces(raw.removesuffix("\r").partition("\0")[0])
        text = line.removeprefix("!").removesuffix("/")
        if text and line[0] != "#":
            patterns.append(_Pattern(text, line[0] == "!", line[-1] == "/"))
    return patterns


def _without_trailing_spaces(line: str) -> str:
    bare = line.rstrip(" ")
    escapes_a_space = (len(bare) - len(bare.rstrip("\\"))) % 2
    return line[: len(bare) + escapes_a_space]


class _Matcher:
    """Most patterns are a name or `*` and an ending, which need no regex."""

    def __init__(self, ranked: list[tuple[int, _Pattern]], ignore_case: bool) -> None:
        self._names: dict[str, int] = {}
        self._endings: dict[str, int] = {}
        on_names, on_paths = [], []
        for rank, (text, _, _) in ranked:
            if "/" in text:
                on_paths.append((rank, text.removeprefix("/")))
            elif _WILDCARDS.isdisjoint(text):
                self._names[text] = rank
            elif text[0] == "*" and _WILDCARDS.isdisjoint(text[1:]):
                self._endings[text[1:]] = rank
            else:
                on_names.append((rank, text))
        self._any_ending = tuple(self._endings)
        self._on_names, self._on_paths = _compile(on_names, ignore_case), _compile(on_paths, ignore_case)

    def last_match(self, path: str) -> int:
        name = path.rpartition("/")[2]
        rank = self._names.get(name, -1)
        if name.endswith(self._any_ending):
            rank = max(rank, *(own for ending, own in self._endings.items() if name.endswith(ending)))
        for match in (self._on_names.fullmatch(name), self._on_paths.fullmatch(path)):
            if match and match.lastgroup:
                rank = max(rank, int(match.lastgroup[1:]))
        return rank


def _compile(ranked: list[tuple[int, str]], ignore_case: bool) -> re.Pattern[str]:
    choices = "|".join(rf"{translate(text)}\Z(?P<r{rank}>)" for rank, text in reversed(ranked))
    return re.compile(choices, re.DOTALL | re.ASCII | (re.IGNORECASE if ignore_case else 0))


class IgnoreSettings:
    """What decides which files git ignores, apart from the `.gitignore` files inside the workspace.

    There is one for the workspace, with or without a repository, and one for each repository nested in it at `prefix`.
    """

    def __init__(self, root: Path, prefix: str) -> None:
        self._folder, self._prefix = root / prefix, prefix
        self._git = Git(self._folder)
        self._sources: dict[str, StatKey | None] = {}
        self._index = ""
        self._index_key: StatKey | None = None
        self._tracked: list[str] | None = None
        self._is_tracked: dict[str, bool] = {}
        self.ignore_case = False
        self.ignore_files: tuple[IgnoreFile, ...] = ()
        """Those above the folder, then `info/exclude`, then the owner's global one."""
        self._load()

    def tracks(self, path: str) -> bool:
        """Whether git tracks `path`, or anything inside it. Asked only about what is ignored."""
        if path not in self._is_tracked:
            self._is_tracked[path] = self._look_up(path)
        return self._is_tracked[path]

    def refresh(self) -> bool:
        """Catch up with the disk, and say whether any earlier verdict may now be wrong."""
        before = (self.ignore_case, self.ignore_files)
        if any(stat_key(path, follow_links=True) != known for path, known in self._sources.items()):
            self._load()
        changed = before != (self.ignore_case, self.ignore_files)
        if self._is_tracked and stat_key(self._index, follow_links=True) != self._index_key:
            self._tracked = None
            changed |= any(self._look_up(path) != answer for path, answer in self._is_tracked.items())
        if changed:
            self._is_tracked = {}
            self._tracked = None
        return changed

    def _look_up(self, path: str) -> bool:
        if self._tracked is None:
            self._index_key = stat_key(self._index, follow_links=True)
            listed = self._git.attempt("ls-files", "-z") if self._index_key else None
            self._tracked = sorted(f"{name}/" for name in (listed or "").split("\0"))
        wanted = path[len(self._prefix) :] + "/"
        place = bisect.bisect_left(self._tracked, wanted)
        return place < len(self._tracked) and self._tracked[place].startswith(wanted)

    def _load(self) -> None:
        self._sources = {}
        for folder in (self._folder, *self._folder.parents):
            marker = folder / ".git"
            # A finished repository's own folder changes with every git command, which is of no concern here.
            self._depend_on(marker / "config" if os.path.isfile(marker / "HEAD") else marker)
            if os.path.lexists(marker):
                break
        repository = find_repository(self._folder)
        self._index = str(repository.git_dir / "index") if repository else ""
        top = repository.top if repository else self._folder
        excludes = [self._read_settings(top)]
        if repository:
            self._depend_on(repository.common_dir / "config")
            excludes.insert(0, repository.common_dir / "info/exclude")
        self.ignore_files = self._from_above(top, excludes)

    def _read_settings(self, top: Path) -> Path:
        """Set `ignore_case`, and give the global ignore file."""
        for path in owner_config_files():
            self._depend_on(path)
        settings = self._git.settings()
        for file in {setting.file for setting in settings} - {""}:
            self._depend_on(top / file)
        values = {setting.key: setting.value for setting in settings}
        self.ignore_case = values.get("core.ignorecase", "").lower() not in _FALSE
        return top / owner_ignore_file(settings)

    def _from_above(self, top: Path, excludes: list[Path]) -> tuple[IgnoreFile, ...]:
        """The ignore files on the way down from `top`. A folder that they ignore was shared for its own sake."""
        names = self._folder.relative_to(top).parts
        found = [(self._read(path), 0) for path in excludes]
        for depth in range(len(names)):
            found.insert(0, (self._read(top.joinpath(*names[:depth], IGNORE_FILE)), depth))
            so_far = [IgnoreFile(data, self.ignore_case, below=_prefix(names[:level])) for data, level in found]
            if verdict(so_far, "/".join(names[: depth + 1]), True):
                found = [(found[-1][0], len(names))]
                break
        files = (IgnoreFile(data, self.ignore_case, self._prefix, _prefix(names[level:])) for data, level in found)
        return tuple(file for file in files if not file.is_empty)

    def _read(self, path: Path) -> bytes:
        self._depend_on(path)
        return read_small(path)

    def _depend_on(self, path: Path) -> None:
        """Call this before reading `path`."""
        if str(path) not in self._sources:
            self._sources[str(path)] = stat_key(str(path), follow_links=True)


def _prefix(names: tuple[str, ...]) -> str:
    return "".join(f"{name}/" for name in names)


class IgnoredKind(enum.Enum):
    """What an ignored entry is."""

    FILE = enum.auto()
    FOLDER = enum.auto()
    DEPENDENCIES = enum.auto()


class IgnoreScope(NamedTuple):
    """The ignore rules in force in one folder."""

    settings: IgnoreSettings
    ignore_files: tuple[IgnoreFile, ...]
    """The nearest first."""
    excluded: bool = False
    """The folder is ignored, so nothing in it counts but what git tracks."""

    def entering(self, folder: DirHandle, prefix: str, entries: DirEntries) -> IgnoreScope:
        """With the folder's own ignore file added."""
        if self.excluded or IGNORE_FILE not in entries.files:
            return self
        try:
            with open(folder.open(IGNORE_FILE), "rb") as file:
                data = file.read(_LARGEST_IGNORE_FILE) or b""
        except OSError:
            return self
        return self._replace(ignore_files=(IgnoreFile(data, self.settings.ignore_case, prefix), *self.ignore_files))


class Classified(NamedTuple):
    """A folder's entries, divided into the project's and the ignored."""

    files: list[str]
    folders: dict[str, IgnoreScope]
    ignored: dict[str, IgnoredKind]


def apply_ignore_rules(scope: IgnoreScope, prefix: str, entries: DirEntries) -> Classified:
    environment = bool(prefix) and not DEPENDENCY_MARKERS.isdisjoint(entries.files + entries.folders)
    files, folders, left_out = entries.files, {}, {}
    if environment or scope.excluded or scope.ignore_files:
        for name in files:
            ignored = environment or scope.excluded or verdict(scope.ignore_files, prefix + name, False)
            if ignored and not scope.settings.tracks(prefix + name):
                left_out[name] = IgnoredKind.FILE
        files = [name for name in files if name not in left_out]
    for name in entries.folders:
        ignored = environment or scope.excluded or verdict(scope.ignore_files, prefix + name, True)
        if ignored and scope.settings.tracks(prefix + name):
            folders[name] = scope._replace(excluded=True)
        elif ignored is not False and (environment or name in DEPENDENCY_FOLDERS):
            left_out[name] = IgnoredKind.DEPENDENCIES
        elif ignored:
            left_out[name] = IgnoredKind.FOLDER
        else:
            folders[name] = scope
    return Classified(files, folders, left_out)
