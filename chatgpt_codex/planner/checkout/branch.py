"""The commits that a run adds to the project's repository."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.planner.checkout.snapshots import is_file, join_paths, split_paths
from chatgpt_codex.planner.models import Run
from chatgpt_codex.workspace.fs import PathSandbox
from chatgpt_codex.workspace.git import Git, require_repository

_SUBJECT_LENGTH = 72
_FALLBACK_IDENTITY = {"NAME": "chatgpt-codex", "EMAIL": "chatgpt-codex@localhost"}


def empty_commit(git: Git) -> str:
    """A commit that no branch names. A worktree needs one, also where nothing is committed yet."""
    return git.text("commit-tree", git.text("mktree"), env=_fallback_identity(git), stdin=b"Start\n")


class Branch:
    """The branch that a run is kept on. It is built through an index of its own, and nothing is checked out."""

    def __init__(self, git: Git, run: Run, copy: PathSandbox, index: Path) -> None:
        self._git, self._run, self._copy = git, run, copy
        self._prefix = require_repository(git.root).prefix(git.root)
        top = (copy.root, *copy.root.parents)[self._prefix.count("/")]
        self._env = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(top), **_fallback_identity(git)}

    def create(self, uncommitted: Sequence[str], changed: Sequence[str], goals: Sequence[str]) -> str:
        """The run's files get a commit of their own, after one for the owner's other uncommitted work."""
        if filtered := self._filtered(changed):
            raise BridgeError("conflict", phrase("runs.filtered", paths=", ".join(sorted(filtered))))
        self._git.run("read-tree", self._run.head, env=self._env)
        if nested := self._in_submodules(changed):
            raise BridgeError("conflict", phrase("runs.in_submodule", paths=", ".join(nested)))
        commit = self._run.head
        if earlier := sorted(set(uncommitted) - self._filtered(uncommitted)):
            commit = self._commit(commit, earlier, "Uncommitted work from before the run")
        subject = " ".join(" ".join(goals[:1]).split())[:_SUBJECT_LENGTH]
        commit = self._commit(commit, changed, "\n\n".join(dict.fromkeys([subject, *goals])))
        name = f"chatgpt-codex/{self._run.id}"
        self._git.run("update-ref", f"refs/heads/{name}", commit)
        return name

    def _filtered(self, paths: Sequence[str]) -> set[str]:
        """The files that Git LFS or git-crypt would convert. The bridge runs no filter, so it must not commit them."""
        listed = join_paths(self._prefix + path for path in paths)
        # `Git` blanks every filter attribute in its safe copy of the git folder. Reading one runs nothing.
        env = {**self._env, "GIT_COMMON_DIR": self._git.text("rev-parse", "--git-common-dir")}
        fields = split_paths(self._git.run("check-attr", "-z", "--stdin", "filter", env=env, stdin=listed))
        named = (path for path, value in zip(fields[::3], fields[2::3]) if value not in ("unspecified", "unset"))
        return {path.removeprefix(self._prefix) for path in named}

    def _in_submodules(self, paths: Sequence[str]) -> list[str]:
        entries = split_paths(self._git.run("ls-tree", "-r", "-z", self._run.head))
        submodules = tuple(entry.partition("\t")[2] + "/" for entry in entries if entry.startswith("160000"))
        return [path for path in paths if path.startswith(submodules)]

    def _commit(self, parent: str, paths: Sequence[str], message: str) -> str:
        present = {path for path in paths if is_file(self._copy, path)}
        for option, group in (("--force-remove", set(paths) - present), ("--add", present)):
            listed = join_paths(self._prefix + path for path in group)
            self._git.run("update-index", option, "-z", "--stdin", env=self._env, stdin=listed)
        tree = self._git.text("write-tree", env=self._env)
        text = message.replace("\0", "").encode() + b"\n"
        return self._git.text("commit-tree", tree, "-p", parent, env=self._env, stdin=text)


def _fallback_identity(git: Git) -> dict[str, str]:
    """The author and committer, as far as the owner has set none."""
    unset = [field for field in _FALLBACK_IDENTITY if not git.attempt("config", f"user.{field.lower()}")]
    return {f"GIT_{role}_{field}": _FALLBACK_IDENTITY[field] for role in ("AUTHOR", "COMMITTER") for field in unset}
