"""Ignore files, read exactly as git reads them, and the folders that are skipped even where none names them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from chatgpt_codex.workspace.globs import translate

IGNORE_FILE = ".gitignore"
DEPENDENCY_FOLDERS = frozenset(
    {
        *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo"),
        *(".parcel-cache", ".venv", ".tox", ".nox", ".eggs", "__pypackages__", "__pycache__", ".mypy_cache"),
        *(".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints", ".gradle", ".terraform"),
        *(".dart_tool", "site-packages"),
    }
)
DEPENDENCY_MARKERS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
"""What gives away an environment or a cache of any name."""

_WILDCARDS = frozenset("*?[\\")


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
