"""A workspace's repository, and the real address of a remote that a request names."""

from __future__ import annotations

import contextlib
import getpass
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.files import real_path, sync_to_disk
from chatgpt_codex.state.home import State
from chatgpt_codex.state.workspaces import root_of
from chatgpt_codex.workspace.fs import open_dir
from chatgpt_codex.workspace.git import Git, find_repository

_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_HOST = r"(?P<host>[A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:]+\])"
_PATH = r"[\w~./%+-]"
# Stricter than git, so that the host which the owner reads is the host which git contacts.
_ADDRESSES = (
    re.compile(rf"https?://(?P<login>[\w.~%:+-]+@)?{_HOST}(?::\d+)?(?P<path>/{_PATH}*)", re.ASCII),
    re.compile(rf"ssh://(?:(?P<user>\w[\w.-]*)@)?{_HOST}(?::\d+)?(?P<path>/{_PATH}+)", re.ASCII),
    re.compile(rf"(?:(?P<user>\w[\w.-]*)@)?{_HOST}:(?!-|//)(?P<path>{_PATH}+)", re.ASCII),
)
_MAX_ADDRESS = 400


class Commit(NamedTuple):
    """A commit, as the owner is shown it."""

    id: str
    author: str
    subject: str


class Transfer(NamedTuple):
    """A push or a fetch, fixed when it is asked for."""

    remote: str
    """Empty for a push to an address that has no name."""
    url: str
    """It may hold a password, so show `address`."""
    ref: str
    """The remote's branch or tag; for a fetch it may be `refs/heads/*`."""
    tip: str = ""
    commits: tuple[Commit, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        return self.without_login(self.url)

    @property
    def host(self) -> str:
        return next(found["host"] for pattern in _ADDRESSES if (found := pattern.fullmatch(self.url)))

    def without_login(self, text: str) -> str:
        found = _ADDRESSES[0].fullmatch(self.url)
        return text.replace(found["login"], "") if found and found["login"] else text


class GitProject:
    """The repository at a workspace's root. Its settings and refs are data: a command may have written them."""

    def __init__(self, state: State, workspace: str) -> None:
        self.state, self.workspace = state, workspace
        root = root_of(state.config.read(), workspace)
        repository = find_repository(root)
        if repository is None or repository.top != root:
            raise BridgeError("not_a_repository", "The workspace's folder is not the top of a git repository.")
        self.repository, self.git = repository, Git(root)
        self.settings = self.git.settings()
        listed = self.git.run(
            "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes", "refs/tags"
        )
        words = list(map(os.fsdecode, listed.split()))
        self.refs = dict(zip(words[::2], words[1::2]))

    def setting(self, key: str) -> str:
        return next((each.value for each in reversed(self.settings) if each.key == key), "")

    def branch(self) -> str:
        return (self.git.attempt("symbolic-ref", "HEAD") or "").removeprefix("refs/heads/")

    def remotes(self) -> list[str]:
        found = (re.fullmatch(r"remote\.(.*)\.url", each.key) for each in self.settings)
        return list(dict.fromkeys(match[1] for match in found if match and _NAME.fullmatch(match[1])))

    def transfer(self, value: str, pushing: bool) -> Transfer:
        """The remote in `[REMOTE [BRANCH]]`, with the branch as it was given in `ref`."""
        words, remotes = value.split(), self.remotes()
        if len(words) > 2:
            raise BridgeError("invalid_arguments", "`value` is REMOTE BRANCH, such as `origin main`, with no options.")
        usual = self.setting(f"branch.{self.branch()}.remote") or (remotes[0] if len(remotes) == 1 else "origin")
        remote, branch = words[0] if words else usual, "".join(words[1:])
        if remote in remotes:
            own = pushing and self.setting(f"remote.{remote}.pushurl")
            url = own or next(each.value for each in self.settings if each.key == f"remote.{remote}.url")
            return Transfer(remote, self._checked(self._rewritten(url, pushing and not own)), branch)
        if pushing and ":" in remote:
            return Transfer("", self._checked(self._rewritten(remote, pushing)), branch)
        known = ", ".join(remotes) or "none"
        raise BridgeError("not_found", f"No remote is named `{remote}` (known: {known}). `value` is REMOTE BRANCH.")

    def require_ref(self, ref: str) -> str:
        if not ref.isprintable() or "*" in ref or self.git.attempt("check-ref-format", ref) is None:
            raise BridgeError("invalid_arguments", f"{ref[:80]!a} cannot name a branch.")
        return ref

    def store_refs(self, refs: Mapping[str, str]) -> None:
        if self.setting("extensions.refstorage") == "reftable":
            self.git.run("update-ref", "--stdin", stdin=os.fsencode("".join(f"update {n} {refs[n]}\n" for n in refs)))
            return
        for name, target in refs.items():
            with self._new_file(name) as file:
                file.write(f"{target}\n".encode())

    def store_pack(self, pack: Path, name: str) -> None:
        for suffix in (".pack", ".idx"):
            with (
                self._new_file(f"objects/pack/pack-{name}{suffix}") as file,
                pack.with_suffix(suffix).open("rb") as data,
            ):
                shutil.copyfileobj(data, file)

    @contextlib.contextmanager
    def _new_file(self, relative: str) -> Iterator[BinaryIO]:
        """Replace a file as git would, but through no link: git follows those that a command leaves among its refs."""
        *names, name = relative.split("/")
        root, lock = str(self.repository.common_dir), name + ".lock"
        for depth, missing in enumerate(names):
            with open_dir(root, names[:depth]) as folder, contextlib.suppress(FileExistsError):
                folder.mkdir(missing)
        with open_dir(root, names) as folder, contextlib.ExitStack() as undo:
            with open(folder.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
                undo.callback(folder.unlink, lock)
                yield file
                file.flush()
                sync_to_disk(file.fileno())
            folder.replace(lock, name)
            undo.pop_all()

    def _rewritten(self, url: str, pushing: bool) -> str:
        for rule in ("pushinsteadof", "insteadof") if pushing else ("insteadof",):
            rules = [each for each in self.settings if re.fullmatch(rf"url\..*\.{rule}", each.key)]
            best = max((r for r in rules if url.startswith(r.value)), key=lambda r: len(r.value), default=None)
            if best is not None:
                return best.key[len("url.") : -len(rule) - 1] + url[len(best.value) :]
        return url

    def _checked(self, url: str) -> str:
        found = next(filter(None, (pattern.fullmatch(url) for pattern in _ADDRESSES)), None)
        if found is None or len(url) > _MAX_ADDRESS or len(found["host"]) == 1:
            raise BridgeError("permission_denied", "Only a remote with a plain ssh or http(s) address can be reached.")
        as_owner = found.groupdict().get("user", "") in (None, getpass.getuser())
        if as_owner and self._is_writable(unquote(found["path"])):
            raise BridgeError("permission_denied", "That remote's folder is one that commands can write to.")
        return url

    def _is_writable(self, remote_path: str) -> bool:
        """The host may be this machine, where the remote's hooks would run outside the sandbox."""
        path = Path.home() / os.path.expanduser(re.sub("^/~", "~", remote_path))
        permissions, config = self.state.permissions.read(), self.state.config.read()
        opened = [folder for name in config.workspaces for folder in permissions.of(name).writable_folders]
        folders = [*map(real_path, opened), *config.folders, self.state.home]
        places = {real_path(place) for place in (path, Path(f"{path}.git"), *path.parents)}
        return any(place.is_relative_to(folder) for place in places for folder in folders)
