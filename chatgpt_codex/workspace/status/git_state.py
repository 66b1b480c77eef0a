"""The state of a project's repository, for `workspace_status` and `read_git`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.content import all_folders_above, folders_above
from chatgpt_codex.workspace.fs.secrets import SecretRules
from chatgpt_codex.workspace.fs.stat_key import stat_key
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes
from chatgpt_codex.workspace.git.repository import Repository, find_repository, read_small
from chatgpt_codex.workspace.git.run import Git, ReadCommand
from chatgpt_codex.workspace.status.results import GitState, Upstream

_MOST_PATHSPECS = 50
_SECONDS = 10
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
_LOG = ("log", "-5", "--format=%h %<(72,trunc)%s", "--encoding=UTF-8", "--ignore-missing", "HEAD", "--")
_HEADING = (
    r"## (?:No commits yet on )?(.*?)(?:\.\.\.([^ ]+)(?: \[(?:(gone)|(?:ahead (\d+))?,? ?(?:behind (\d+))?)\])?)?"
)
_UNMERGED = frozenset(("DD", "AU", "UD", "UA", "DU", "AA", "UU"))
_OPERATIONS = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class GitStatus:
    """A project's `GitState`, with the first `most` files. Git is asked again only about what has changed."""

    def __init__(self, root: Path, most: int | None = None) -> None:
        self._root = root
        self._most = most
        self._git = Git(root)
        """It keeps the settings under which all files were last judged."""
        self._key: object = None
        self._dirty: dict[tuple[str, bool], str] = {}
        """Status letters, by path and whether it is untracked: after `git rm --cached` a file has both entries."""
        self._commits: list[str] = []
        self._branch = ""
        self._upstream: Upstream | None = None

    def read(self, rules: SecretRules, edited: Collection[str] | None) -> GitState | None:
        """`edited` names the files whose contents changed since the last call. None: more than that may have."""
        repository = find_repository(self._root)
        known, self._key = self._key, None
        if repository is None:
            return None
        key, deadline = _repository_key(repository, self._upstream), time.monotonic() + _SECONDS
        try:
            if key != known or edited is None or len(edited) > _MOST_PATHSPECS:
                self._git = Git(self._root, settings=Git(self._root).current_settings())
                with self._git.reading(deadline) as run:
                    self.ask_all(run, repository, history=key != known)
            elif edited:
                with self._git.reading(deadline) as run:
                    self._ask_about(run, repository, edited)
        except BridgeError as error:
            return {"branch": "", "dirty": [], "dirty_count": 0, "commits": [], "problem": error.message[:300]}
        self._key = key
        return self.state(repository, rules)

    def ask_all(self, run: ReadCommand, repository: Repository, history: bool, path: str = "") -> None:
        heading, _, listed = run(*_STATUS, "--branch", "--untracked-files=normal", "--", path or ".").partition("\0")
        self._branch, self._upstream = _parse_heading(escape_invalid_bytes(heading))
        self._dirty = self._parse(repository, listed)
        if history:
            log = run(*_LOG, *(() if self._root == repository.top else (".",)))
            self._commits = [escape_invalid_bytes(line.rstrip()) for line in log.split("\n") if line]

    def state(self, repository: Repository, rules: SecretRules) -> GitState:
        visible = [key for key in self._dirty if not rules.is_hidden(key[0].rstrip("/"), key[0].endswith("/"))]
        visible.sort(key=lambda key: key[::-1])
        dirty = [f"{self._dirty[key]} {_shown(key[0])}" for key in visible[: self._most]]
        state: GitState = {
            "branch": self._branch,
            "dirty": dirty,
            "dirty_count": len(visible),
            "commits": self._commits,
        }
        if self._upstream:
            state["upstream"] = self._upstream
        if operation := _operation(repository.git_dir):
            state["operation"] = operation
        if conflicts := [key[0] for key in visible if self._dirty[key] in _UNMERGED]:
            state["conflicts"], state["conflict_count"] = list(map(_shown, conflicts[: self._most])), len(conflicts)
        return state

    def uncommitted(self, paths: list[str]) -> list[str]:
        """Those that differ from HEAD, as of the last `read`. If git could not tell, all of them."""
        if self._key is None:
            return paths
        dirty = {path for path, _ in self._dirty}
        # Git names a new folder in place of its files, and says nothing of those in a submodule.
        whole = {f for f in all_folders_above(paths) if f + "/" in dirty or os.path.exists(f"{self._root}/{f}/.git")}
        return [path for path in paths if "" in dirty or path in dirty or not whole.isdisjoint(folders_above(path))]

    def _ask_about(self, run: ReadCommand, repository: Repository, edited: Collection[str]) -> None:
        listed = run(*_STATUS, "--untracked-files=no", "--", *edited)
        for path in edited:
            self._dirty.pop((path, False), None)
        self._dirty.update(self._parse(repository, listed))

    def _parse(self, repository: Repository, listed: str) -> dict[tuple[str, bool], str]:
        start, entries = len("XY " + repository.prefix(self._root)), filter(None, listed.split("\0"))
        return {(entry[start:], entry[0] == "?"): entry[:2] for entry in entries}


def git_state_text(git: GitState | None) -> str:
    if git is None or "problem" in git:
        return git["problem"] if git else "no repository"
    lines = [f"{git['branch']}, {git['dirty_count'] or 'nothing'} changed"]
    if upstream := git.get("upstream"):
        distance = "gone" if upstream["ahead"] is None else f"{upstream['ahead']} ahead, {upstream['behind']} behind"
        lines.append(f"Upstream {upstream['name']}, as last fetched: {distance}")
    if "operation" in git:
        lines.append(f"In progress: {git['operation']}")
    if "conflicts" in git:
        lines.append(f"Conflicts ({git['conflict_count']}): {', '.join(git['conflicts'])}")
    lines += git["dirty"]
    if unlisted := git["dirty_count"] - len(git["dirty"]):
        lines.append(f"+{unlisted} more, which read_git's status lists")
    return "\n".join([*lines, "Commits:", *git["commits"]] if git["commits"] else lines)


def _shown(path: str) -> str:
    return escape_invalid_bytes(path)[:200].replace("\n", "\\n") or "./"


def _parse_heading(heading: str) -> tuple[str, Upstream | None]:
    found = re.fullmatch(_HEADING, heading, re.DOTALL)
    branch, name, gone, ahead, behind = found.groups() if found else (heading, "", "", "", "")
    if gone:
        return branch, {"name": name, "ahead": None, "behind": None}
    return branch, {"name": name, "ahead": int(ahead or 0), "behind": int(behind or 0)} if name else None


def _operation(git_dir: Path) -> str | None:
    marker = next((name for name in _OPERATIONS if (git_dir / name).exists()), None)
    if marker is None or _OPERATIONS[marker] != "rebase":
        return marker and _OPERATIONS[marker]
    # A command can link these files to any other, so only what has the expected form is shown.
    names = ("head-name", *(("msgnum", "end") if marker == "rebase-merge" else ("next", "last")))
    facts = " ".join(read_small(git_dir / marker / name).decode(errors="replace").strip() for name in names)
    found = re.fullmatch(r"refs/heads/(\S{1,200}) (\d{1,6}) (\d{1,6})", facts)
    return "rebase of {}, step {} of {}".format(*found.groups()) if found else "rebase"


def _repository_key(repository: Repository, upstream: Upstream | None) -> object:
    """Differs whenever git's own files could make it answer differently."""
    own, common = repository.git_dir, repository.common_dir
    head = read_small(own / "HEAD")
    branch = head.decode(errors="replace").strip().removeprefix("ref: ").replace("\0", "")
    followed = [f"refs/{kind}{upstream['name']}" for kind in ("", "remotes/", "heads/")] if upstream else []
    shared = ("packed-refs", "reftable/tables.list", "config", "info/exclude", "info/attributes", "shallow")
    files = (own / "index", own / "reftable/tables.list", *(common / name for name in (branch, *followed, *shared)))
    return repository, head, [stat_key(str(path)) for path in files]
