"""Links through which the owner could save a secret, as from `.env` to `conf/dev`. What they lead to is secret too."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from chatgpt_codex.state.json_file import JsonFile, JsonObject
from chatgpt_codex.workspace.fs.dependencies import is_installed, is_unsearched
from chatgpt_codex.workspace.fs.secrets import SecretRules, fold, is_git_data
from chatgpt_codex.workspace.fs.stat_key import read_one
from chatgpt_codex.workspace.git.repository import find_repository

EXPOSING_LINK = "is a name for secrets, so it can be a link only to another such name in the workspace"
_LINK_MODE = (0o120000).to_bytes(4, "big")
_MOST_NAMES = 32


class SecretLinks:
    """The links of one workspace that have a secret's name, or lead into a folder that is not searched for secrets.

    Each is remembered while its target exists, or removing the link would show what was saved through it.
    """

    def __init__(self, root: Path, path: Path | None) -> None:
        self._root, self._file = root, path and JsonFile(path, _parse)
        self._lock = threading.RLock()
        repository = find_repository(root)
        self._index = str(repository.git_dir / "index" if repository else root / ".git/index")
        self.known: frozenset[tuple[str, str]] = frozenset()
        """Each link with its target, both relative."""
        self._folded: dict[str, list[str]] = {}
        self._index_key, stored = self._file.read() if self._file else ("", frozenset())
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
        path = fold(relative) + "/"
        return any(path.startswith(f"{target}/") or f"{target}/".startswith(path) for target in self._folded)

    def follow(self, rules: SecretRules, links: Iterable[str]) -> None:
        """Take note of those that matter among the links at these relative paths."""
        with self._lock:
            found = {pair for link in links for pair in self._pairs(rules, link)} - self.known
            if not found:
                return
            # A new link may lie on the way of a known one.
            self._set(self.known | found)
            found = {pair for link, _ in self.known for pair in self._pairs(rules, link)}
            self._set(frozenset(pair for pair in self.known | found if any(map(self._exists, pair))))
            self._store()

    def follow_tracked(self, rules: SecretRules) -> None:
        """Those that git has checked out, so that a file tool need not search for them. Mostly this is one `stat`."""
        with self._lock:
            if (key := str(read_one(self._index))) == self._index_key:
                return
            with contextlib.suppress(OSError):
                if _LINK_MODE in Path(self._index).read_bytes():
                    from chatgpt_codex.workspace.git.run import Git

                    entries = (Git(self._root).attempt("ls-files", "--stage", "-z") or "").split("\0")
                    self.follow(rules, (entry.partition("\t")[2] for entry in entries if entry.startswith("120000")))
                    self._index_key = key
                    self._store()
            self._index_key = key

    def _pairs(self, rules: SecretRules, link: str) -> set[tuple[str, str]]:
        if is_git_data(link) or (is_unsearched(link) and not self.is_linked(link)):
            return set()
        try:
            path = os.path.join(self._root, link)
            places = {os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path))), os.path.realpath(path)}
        except OSError:
            return set()
        targets = [
            place.relative_to(self._root).as_posix() for place in map(Path, places) if self._root in place.parents
        ]
        matters = _secret_endings(rules, link) or self.is_linked(link)
        return {(link, target) for target in targets if matters or is_unsearched(target) or is_git_data(target)}

    def _exists(self, relative: str) -> bool:
        return os.path.lexists(self._root / relative)

    def _set(self, known: frozenset[tuple[str, str]]) -> None:
        folded: dict[str, list[str]] = {}
        for link, target in known:
            folded.setdefault(fold(target), []).append(fold(link))
        self.known, self._folded = known, folded

    def _store(self) -> None:
        # On a full disk they are known until the bridge ends.
        with contextlib.suppress(OSError):
            if self._file:
                links = [{"link": link, "target": target} for link, target in sorted(self.known)]
                self._file.update(index=self._index_key, links=links)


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
