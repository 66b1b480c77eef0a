"""The check on every path that a caller gives: none leaves the workspace, or reaches what is secret or protected.

There are two steps. `resolve` and `resolve_for_write` turn a caller's path into a *relative* one: checked, free of
links, spelt as on disk, with `/`, and "" for the root. `open`, `lstat` and `folder` then reach a relative path
without following any link, so one that is swapped in between the steps makes the call fail.
"""

from __future__ import annotations

import contextlib
import copy
import errno
import functools
import hashlib
import os
import posixpath
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.files import retry_on_sharing_violation
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.workspace.fs.authored import MAX_AUTHORED_BYTES, AuthoredContent
from chatgpt_codex.workspace.fs.directory import DirHandle, is_link, open_dir
from chatgpt_codex.workspace.fs.names import find_name, is_bare_device, quoted
from chatgpt_codex.workspace.fs.secret_links import EXPOSING_LINK, SecretLinks, exposes_secrets
from chatgpt_codex.workspace.fs.secrets import TOOL_SETTINGS, SecretRules, fold, is_git_data, is_tool_setting
from chatgpt_codex.workspace.fs.settings import is_bare_repository_setting
from chatgpt_codex.workspace.git.credentials import GitCredentials
from chatgpt_codex.workspace.git.repository import find_repository

MAX_PATH_CHARACTERS = 4096

_DRIVE_OR_SHARE = r"[A-Za-z]:[\\/]|\\"
_MAX_LINKS = 40
_LINKABLE = {
    top: {top, *(setting for setting in TOOL_SETTINGS if setting.startswith(top + "/"))}
    for top in (".git", *(setting.partition("/")[0] for setting in TOOL_SETTINGS))
}


def outside(path: str) -> BridgeError:
    message = f"{quoted(path)} leads outside the workspace. Use a path inside it, relative to its root."
    return BridgeError("outside_workspace", message)


def check_path(path: str) -> None:
    if len(path) > MAX_PATH_CHARACTERS:
        raise BridgeError("invalid_path", f"A path may have at most {MAX_PATH_CHARACTERS} characters.")
    if "\0" in path:
        raise BridgeError("invalid_path", "A path cannot hold a NUL character.")
    if path.startswith(("~/", "~\\")) or (sys.platform != "win32" and re.match(_DRIVE_OR_SHARE, path)):
        raise outside(path)


class PathSandbox:
    def __init__(
        self,
        root: Path,
        private_paths: Sequence[Path],
        allowed: Callable[[], Allowed],
        inner: Callable[[], Mapping[str, Allowed]] = dict,
        state_home: Path | None = None,
    ) -> None:
        """`inner` gives the workspaces inside this one, by relative folder. What they hide or deny holds here too."""
        self.root = root
        self._root = str(root)
        self._allowed, self._inner = allowed, inner
        record = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
        self.authored = AuthoredContent((state_home or Path(os.devnull)) / "authored-1" / record)
        self._links = SecretLinks(root, state_home and state_home / "links" / f"{record}.json")
        prefix = fold(root.as_posix()) + "/"
        self._private = [
            "/".join(path.parts[len(root.parts) :])
            for path in private_paths
            if fold(path.as_posix()).startswith(prefix)
        ]
        self._find, self._linked_settings = find_name, self._find_linked_settings
        self.rewriting = threading.Lock()
        """Held while a file is rewritten in place, as a hard-linked one is, and while one is read for a caller."""
        self._rules: tuple[object, SecretRules] | None = None
        self.credentials = GitCredentials(root)

    @classmethod
    def of(cls, state: State, name: str, root: Path) -> PathSandbox:
        """For the workspace `name`, under the owner's live permissions."""

        def allowed(workspace: str = name) -> Allowed:
            return state.permissions.read().of(workspace)

        def inner() -> dict[str, Allowed]:
            folders = _inner_folders(root, tuple(state.config.read().workspaces.items()))
            return {folder: allowed(workspace) for workspace, folder in folders}

        return cls(root, state.private_paths, allowed, inner, state.home)

    def for_one_edit(self) -> PathSandbox:
        """A copy that asks once for the rules and for each name on disk, as an edit may name thousands of files."""
        once = copy.copy(self)
        once._allowed, once._inner = functools.cache(self._allowed), functools.cache(self._inner)
        once._find, once._linked_settings = functools.cache(find_name), functools.cache(self._linked_settings)
        once.rules = functools.cache(self.rules)  # type: ignore[method-assign]
        return once

    def rules(self) -> SecretRules:
        """The live rules: the same object until the owner or a link changes them. In a loop, ask once."""
        allowed, known = self._allowed(), self._rules
        inner = [(folder, its.secrets, its.hidden) for folder, its in self._inner().items() if its.hidden]
        included = [name for name, holds in self.credentials.included().items() if holds and not is_git_data(name)]
        patterns = (allowed.secrets, allowed.hidden, inner, included)
        if known is None or known[0] != (patterns, self._links.known):
            known = (patterns, self._links.known), SecretRules(self._private, *patterns, self.root, self._links)
            self._rules = known
        self._links.follow_likely(known[1])
        return known[1]

    def is_hidden(self, relative: str, folder: bool = False) -> bool:
        return self.rules().is_hidden(relative, folder)

    def resolve(self, path: str) -> str:
        """The relative path to read for a caller's `path`, which need not exist."""
        relative = self._trace(path, follow=True)[-1]
        name = fold(relative).rpartition("/")[2]
        if is_git_data(relative) and (name.startswith("config") or self.credentials.included().get(relative)):
            raise BridgeError("secret_file", f"{quoted(path)} may hold the passwords of git's remotes.")
        return relative

    def resolve_for_write(self, path: str, follow: bool = True) -> str:
        """The relative path to write. Without `follow`, a link at the end is itself meant, as to delete or move it."""
        places = self._trace(path, follow, may_be_new=True)
        for relative in (*places, *self._protected_names_of(places[-1])):
            self.require_writable(relative)
        if is_bare_device(places[-1]) and self.lstat(places[-1]) is None:
            raise BridgeError("invalid_path", f"{quoted(path)} is a Windows device name. Use another name.")
        return places[-1]

    def require_writable(self, relative: str) -> None:
        if not relative:
            raise BridgeError("invalid_path", "That is the workspace's root. Name a file inside it.")
        if is_git_data(relative) or is_bare_repository_setting(relative, os.path.join(self._root, relative)):
            message = f"{quoted(relative)} is git's own data, which file tools never write. Run a git command instead."
            raise BridgeError("protected_path", message)
        if is_tool_setting(relative) and not self._allowed().tool_settings:
            raise BridgeError(
                "protected_path",
                f"{quoted(relative)} can make another tool on this machine run code. Only the owner can allow "
                "writing it, with `chatgpt-codex authorize --allow tool-settings`.",
            )
        self._require_inner_rules_kept(relative)

    def require_safe_link(self, relative: str, text: str) -> None:
        self.resolve(posixpath.join(posixpath.dirname(relative), text or "\0"))
        if exposes_secrets(self.rules(), self.root, relative, text):
            raise BridgeError("secret_file", f"{quoted(relative)} {EXPOSING_LINK}. Write a file there instead.")

    def read_only_folders(self) -> list[str]:
        """The workspaces inside this one that deny writing, where this one allows it."""
        return [folder for folder, its in self._inner().items() if not its.write and self._allowed().write]

    def _require_inner_rules_kept(self, relative: str) -> None:
        """Moving a workspace, or a folder above it, would take its files out from under its rules."""
        path = fold(relative) + "/"
        for folder, its in self._inner().items():
            prefix, allowed = fold(folder) + "/", self._allowed()
            read_only = allowed.write and not its.write
            if read_only and path.startswith(prefix):
                message = f"{quoted(relative)} belongs to a read-only workspace. Only the owner can change that."
                raise BridgeError("protected_path", message)
            if prefix.startswith(path) and (read_only or set(its.hidden) - set(allowed.hidden)):
                message = f"{quoted(relative)} holds a workspace with rules of its own, so it must stay where it is."
                raise BridgeError("protected_path", message)

    def folder(self, relative: str) -> contextlib.AbstractContextManager[DirHandle]:
        """Hold a folder for work on the names in it. Raises `OSError`."""
        return open_dir(self._root, relative.split("/") if relative else ())

    @contextlib.contextmanager
    def parent(self, relative: str) -> Iterator[tuple[DirHandle, str]]:
        """Hold the folder of `relative`, and give its name there. Raises `OSError`."""
        *names, name = relative.split("/")
        with open_dir(self._root, names) as folder:
            yield folder, name

    def lstat(self, relative: str) -> os.stat_result | None:
        """None when nothing is there. Raises `OSError` otherwise."""
        try:
            with self.parent(relative) as (folder, name):
                return folder.lstat(name)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, relative: str) -> BinaryIO:
        """A regular file, unbuffered, to read. Raises `OSError`, which `explain` words for a caller."""
        with self.parent(relative) as (folder, name):
            _require_regular(folder.lstat(name))
            descriptor = retry_on_sharing_violation(lambda: folder.open(name))
        try:
            _require_regular(os.fstat(descriptor))
        except OSError:
            os.close(descriptor)
            raise
        return open(descriptor, "rb", buffering=0)

    def explain(self, relative: str, error: OSError) -> BridgeError:
        if isinstance(error, (FileNotFoundError, NotADirectoryError)):
            return self.missing(relative)
        if isinstance(error, IsADirectoryError):
            return BridgeError("not_a_file", f"{quoted(relative)} is a folder. Use list_files to see inside it.")
        return BridgeError("unreadable", f"{quoted(relative)} cannot be opened: {error.strerror}.")

    def missing(self, relative: str) -> BridgeError:
        """The error for a path that does not exist, naming the nearest ones that do."""
        from chatgpt_codex.workspace.fs.suggest import nearest_paths

        nearest = ", ".join(map(quoted, nearest_paths(self, relative)))
        hint = f"Nearest: {nearest}." if nearest else "Find it with list_files."
        return BridgeError("not_found", f"{quoted(relative)} does not exist. {hint}")

    def _protected_names_of(self, relative: str) -> Iterator[str]:
        """What `relative` is called through a `.git` or a setting that points to somewhere else in the workspace."""
        for name, target in self._linked_settings().items():
            if (location := self.root / relative).is_relative_to(target):
                yield "/".join((name, *location.relative_to(target).parts))

    def _find_linked_settings(self) -> dict[str, str]:
        root = self._root + os.sep
        present = [name for top, names in _LINKABLE.items() if os.path.lexists(root + top) for name in names]
        targets = {name: os.path.realpath(root + name) for name in present if os.path.islink(root + name)}
        if ".git" in present and os.path.isfile(root + ".git") and (repository := find_repository(self.root)):
            targets[".git"] = str(repository.git_dir)
        return targets

    def _is_authored(self, relative: str) -> bool:
        try:
            with self.open(relative) as file:
                return self.authored.holds(file.read(MAX_AUTHORED_BYTES))
        except OSError:
            return False

    def _trace(self, path: str, follow: bool, may_be_new: bool = False) -> list[str]:
        """Where `path` is as each link on the way is met, and lastly where it ends. None of them is hidden."""
        check_path(path)
        rules = self.rules()
        places: list[str] = []
        done: list[str] = []
        pending = self._names(path, path)[::-1]
        info = None
        while pending:
            name = pending.pop()
            if name == "..":
                if not done:
                    raise outside(path)
                done.pop()
                continue
            folder = os.sep.join((self._root, *done))
            name, info = self._find(folder, name)
            if "\\" in name and info is None:
                pending += self._names(name.replace("\\", "/"), path)[::-1]
            elif info is not None and is_link(info) and (follow or pending):
                places.append("/".join((*done, name, *reversed(pending))))
                _require_visible(rules, places[-1], path, folder=bool(pending))
                target = _link_target(folder, name, path, len(places))
                done = [] if os.path.isabs(target) else done
                pending += self._names(target, path)[::-1]
            else:
                done.append(name)
        places.append("/".join(done))
        last, is_folder = places[-1], info is not None and stat.S_ISDIR(info.st_mode)
        if rules.is_hidden(last, is_folder):
            is_new = may_be_new and info is None and not rules.is_hidden(last.rpartition("/")[0], folder=True)
            if rules.is_private(last) or not (is_new or self._is_authored(last)):
                _require_visible(rules, last, path, is_folder)
        return places

    def _names(self, text: str, path: str) -> list[str]:
        """The names in `text`: from the root if it is absolute."""
        names = text.replace(os.sep, "/").split("/")
        if not text or (names[0] and not os.path.splitdrive(text)[0]):
            return [name for name in names if name not in ("", ".")]
        given = Path(text)
        if given.is_relative_to(self.root):
            return list(given.parts[len(self.root.parts) :])
        # The root may go by another name, as /tmp does on macOS. A share is never probed: that would call its host.
        if given.drive.lower() == self.root.drive.lower():
            for ancestor in reversed((given, *given.parents)):
                try:
                    if ancestor.samefile(self.root):
                        return list(given.parts[len(ancestor.parts) :])
                except OSError:
                    break
        raise outside(path)


@functools.lru_cache(maxsize=64)
def _inner_folders(root: Path, workspaces: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    folders = ((name, Path(folder).expanduser().resolve()) for name, folder in workspaces)
    return [(name, folder.relative_to(root).as_posix()) for name, folder in folders if root in folder.parents]


def _link_target(folder: str, name: str, path: str, links: int) -> str:
    if links > _MAX_LINKS:
        raise BridgeError("invalid_path", f"{quoted(path)} is a loop of links.")
    try:
        target = os.readlink(folder + os.sep + name)
    except OSError as error:
        raise BridgeError("conflict", f"{quoted(path)} changed during the call. Send the call again.") from error
    return target.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")


def _require_visible(rules: SecretRules, relative: str, path: str, folder: bool) -> None:
    if rules.is_private(relative):
        raise BridgeError("protected_path", f"{quoted(path)} is the bridge's own state, which no tool can reach.")
    if rules.is_hidden(relative, folder):
        raise BridgeError(
            "secret_file",
            f"{quoted(path)} is a secret file. Only the owner can open it: ask with request_access (`kind`: `secret`), "
            "or they run `chatgpt-codex authorize --secret PATTERN`.",
        )


def _require_regular(info: os.stat_result) -> None:
    if stat.S_ISDIR(info.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(info.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
