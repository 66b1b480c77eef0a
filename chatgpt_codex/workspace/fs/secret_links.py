"""Links through which the owner could save a secret, as from `.env` to `conf/dev`. What they lead to is secret too."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.json_file import JsonFile, JsonObject
from chatgpt_codex.workspace.fs.dependencies import UNSEARCHED_FOLDERS, is_installed, is_unsearched
from chatgpt_codex.workspace.fs.secrets import SecretRules, fold, is_git_data
from chatgpt_codex.workspace.fs.stat_key import read_one
from chatgpt_codex.workspace.git.repository import find_repository

EXPOSING_LINK = "is a name for secrets, so it can be a link only to another such name in the workspace"
_LINK_MODE = (0o120000).to_bytes(4, "big")
_STAT_BYTES = 24
"""In an entry of git's index, the times and the inode come before the mode."""
_MOST_NAMES = 32


class SecretLinks:
    """The links of one workspace that give a file a secret's name, or lead where nothing searches for secrets.

    Each is remembered while its target exists, or removing the link would show what was saved through it.
    """

    def __init__(self, root: Path, path: Path | None) -> None:
        self._root, self._file = root, path and JsonFile(path, _parse)
        self._lock = threading.RLock()
        repository = find_repository(root)
        self._index = str(repository.git_dir / "index" if repository else root / ".git/index")
        self.known: frozenset[tuple[str, str]] = frozenset()
        """Each link with its target, both relative."""
        self._stat_keys: dict[str, object] = {}
        self._tracked, stored = self._file.read() if self._file else ("", frozenset())
        self._set(stored)

    def other_names(self, path: str) -> list[str]:
        """What a folded path is called through the links."""
        names = [path]
        for name in names if self._folded else ():
            target = name
            while target and len(names) < _MOST_NAMES:
                names += (link + name[len(target) :] for link in self._folded.get(target, ()))
                target = target.rpartition("/")[0]
        return names[1:]

    def is_linked(self, relative: str) -> bool:
        """Whether it lies in a target, or on the way to one."""
        return bool(self.known) and (fold(relative) in self._ways or self._lies_in_target(relative))

    def follow(self, rules: SecretRules, links: Iterable[str]) -> None:
        """Take note of those that matter among the links at these relative paths."""
        with self._lock:
            if found := {(link, target) for link in links for target in self._targets(rules, link)} - self.known:
                self._store(self.known | found)

    def follow_likely(self, rules: SecretRules) -> None:
        """Those at the top and in git's index, so that a file tool need not search. Mostly this is two `stat`s."""
        if not self._file:
            return
        with self._lock:
            with contextlib.suppress(OSError):
                if self._has_changed(str(self._root)):
                    with os.scandir(self._root) as entries:
                        self.follow(rules, [e.name for e in entries if e.is_symlink()])
            with contextlib.suppress(OSError):
                if self._has_changed(self._index) and os.path.isfile(self._index):
                    self._follow_tracked(rules, Path(self._index).read_bytes())

    def _has_changed(self, path: str) -> bool:
        old, self._stat_keys[path] = self._stat_keys.get(path), read_one(path)
        return old != self._stat_keys[path]

    def _follow_tracked(self, rules: SecretRules, index: bytes) -> None:
        stats = b"".join(index[mode.start() - _STAT_BYTES : mode.end()] for mode in re.finditer(_LINK_MODE, index))
        if stats and (digest := hashlib.sha256(stats).hexdigest()) != self._tracked:
            from chatgpt_codex.workspace.git.run import Git

            if (listed := Git(self._root).attempt("ls-files", "--stage", "-z")) is not None:
                self.follow(rules, (e.partition("\t")[2] for e in listed.split("\0") if e.startswith("120000")))
                self._tracked = digest
                self._store(self.known)

    def _targets(self, rules: SecretRules, link: str) -> list[str]:
        """Where it leads, first and last, unless what is saved there would be hidden anyway."""
        if is_git_data(link) or (is_unsearched(link) and not self.is_linked(link)):
            return []
        path, ends, is_on_way = os.path.join(self._root, link), _secret_endings(rules, link), fold(link) in self._ways
        try:
            first = os.path.join(os.path.dirname(path), os.readlink(path))
            if not (ends or is_on_way or is_passed_over(first.replace(os.sep, "/"))):
                return []
            places = map(Path, {os.path.normpath(first), os.path.realpath(path)})
        except (OSError, ValueError, RecursionError):
            # It is no link, or starts a longer chain than any system follows.
            return []
        return [
            target
            for target in (place.relative_to(self._root).as_posix() for place in places if self._root in place.parents)
            if is_on_way
            or (is_passed_over(target) and not self._lies_in_target(target))
            or not all(rules.has_secret_name(target + end) for end in ends)
        ]

    def _lies_in_target(self, relative: str) -> bool:
        """The packages that are installed inside a target do not."""
        while fold(relative) not in self._folded:
            relative, _, name = relative.rpartition("/")
            if not relative or name in UNSEARCHED_FOLDERS:
                return False
        return True

    def _set(self, known: frozenset[tuple[str, str]]) -> None:
        folded: dict[str, list[str]] = {}
        ways: set[str] = set()
        for link, target in known:
            folded.setdefault(way := fold(target), []).append(fold(link))
            while way and way not in ways:
                ways.add(way)
                way = way.rpartition("/")[0]
        self._folded, self._ways, self.known = folded, ways, known

    def _store(self, known: frozenset[tuple[str, str]]) -> None:
        """With those that another process has stored. On a full disk they are known until the bridge ends."""
        with contextlib.suppress(OSError, BridgeError):
            if self._file:
                with self._file.edit() as raw:
                    known |= self._file.read()[1]
                    known = frozenset(p for p in known if any(os.path.lexists(f"{self._root}/{end}") for end in p))
                    raw.update(index=self._tracked, links=[{"link": p[0], "target": p[1]} for p in sorted(known)])
        if known != self.known:
            self._set(known)


def is_passed_over(relative: str) -> bool:
    """Whether the search for secrets would not reach it by itself."""
    return is_unsearched(relative) or is_git_data(relative)


def exposes_secrets(rules: SecretRules, root: Path, relative: str, text: str) -> bool:
    """Whether a chat may not make a link at `relative` that holds `text`, as it would hide an ordinary file or none.

    A link at its end is not followed, as it could be changed.
    """
    ends = _secret_endings(rules, relative)
    if not ends or is_installed(relative):
        return False
    folder, name = os.path.split(os.path.join(root, os.path.dirname(relative), text.rstrip("/")))
    target = Path(os.path.realpath(folder), name)
    # A `..` after a name leads elsewhere once that name is a link.
    if ".." in text.lstrip("./").split("/") or name in ("", ".", "..") or root not in target.parents:
        return True
    there = target.relative_to(root).as_posix()
    return is_installed(there) or not all(rules.has_secret_name(there + end) for end in ends)


def _secret_endings(rules: SecretRules, link: str) -> list[str]:
    """An ending that is secret in any folder, as `credentials.toml` is, says nothing about this link."""
    is_secret = rules.has_secret_name
    return [end for end in rules.path_endings if is_secret(link + end) and not is_secret("any" + end)]


def _parse(fields: JsonObject) -> tuple[str, frozenset[tuple[str, str]]]:
    return fields.text("index"), frozenset(
        (each.text("link"), each.text("target")) for each in fields.sections("links")
    )
