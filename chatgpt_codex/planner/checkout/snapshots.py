"""Byte-exact snapshots of a worktree, in a git repository that only the bridge can reach.

It converts nothing, whatever the project's attributes say, and takes in no secret file. It borrows the objects that
the project already has, and adds none to it.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.workspace.fs import DEPENDENCY_FOLDERS, PathSandbox
from chatgpt_codex.workspace.git import Git, Repository, Setting, format_settings, read_small
from chatgpt_codex.workspace.history import Content, FileChange
from chatgpt_codex.workspace.inventory import Inventory

_ATTRIBUTES = b"* -text -ident -filter -working-tree-encoding !eol !diff\n"
# What running a project leaves behind, even where nobody thought to ignore it.
_NEVER_TRACKED = (*(f"{name}/" for name in sorted(DEPENDENCY_FOLDERS)), ".DS_Store")
STATUS = ("status", "-z", "--no-renames")
_COMPARE = ("diff-index", "--cached", "--no-renames", "--raw", "-z")
_DIFFERENCE = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0")


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split_paths(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def is_file(paths: PathSandbox, path: str) -> bool:
    """Whether git can store what is there, reached through no link."""
    info = paths.lstat(path)
    return info is not None and (stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode))


class _Entry(NamedTuple):
    """A file in a snapshot. The mode is 0 where there is none."""

    mode: int
    blob: str


_Differences = dict[str, tuple[_Entry, _Entry]]


class Snapshots:
    """The snapshots of one worktree. The latest is the repository's index; `save` names it by the id of a git tree."""

    def __init__(self, project: Git, folder: Path, copy: PathSandbox) -> None:
        self._project, self._folder, self._copy = project, folder, copy

    def create(self, repository: Repository, head: str, files: Iterable[str], ignored: Iterable[str]) -> str:
        """Save the first snapshot, of exactly `files`. Nothing new in an `ignored` folder ever counts."""
        own = [
            *_NEVER_TRACKED,
            *("/" + "".join(c if c.isalnum() or c == "/" else "\\" + c for c in path) for path in ignored),
        ]
        excludes = read_small(repository.common_dir / "info/exclude") + os.fsencode("\n".join(["", *own, ""]))
        for name in ("refs", "info", "objects/info"):
            (self._folder / name).mkdir(parents=True)
        (self._folder / "HEAD").write_bytes(b"ref: refs/heads/none\n")
        (self._folder / "config").write_bytes(format_settings(self._settings(head)))
        (self._folder / "info/attributes").write_bytes(_ATTRIBUTES)
        (self._folder / "info/exclude").write_bytes(excludes)
        (self._folder / "objects/info/alternates").write_bytes(os.fsencode(repository.common_dir / "objects") + b"\n")
        self._update(files, "--add")
        return self.save()

    def take(self) -> list[str]:
        """Take a snapshot, and return the secret files that were made or changed and are not in it."""
        # One caller at a time gets here, so a lock can only be what a killed git left.
        (self._folder / "index.lock").unlink(missing_ok=True)
        touched = self._touched()
        left_out = set(filter(self._copy.rules().is_hidden, touched))
        present = {path for path in touched - left_out if is_file(self._copy, path)}
        self._update(touched - left_out - present, "--force-remove")
        self._update(sorted(present), "--add", "--replace")
        return sorted(left_out)

    def save(self) -> str:
        return self._git("write-tree").decode().strip()

    def paths_changed(self, since: str) -> list[str]:
        """Takes a snapshot."""
        self.take()
        return list(self._visible(self._compare(since)[0]))

    def changes(self, since: str) -> list[FileChange]:
        """The files that differ in the latest snapshot, with their content before and after."""
        found = self._visible(self._compare(since)[0])
        names = "".join(f"{entry.blob}\n" for pair in found.values() for entry in pair if entry.mode)
        output = io.BytesIO(self._git("cat-file", "--batch", stdin=names.encode()))

        def read(entry: _Entry) -> Content | None:
            if not entry.mode:
                return None
            size = int(output.readline().split()[2])
            return Content(entry.mode, output.read(size + 1)[:size])

        return [FileChange(path, read(before), read(after)) for path, (before, after) in found.items()]

    def diff(self, since: str) -> tuple[list[str], bytes]:
        """The files that differ in the latest snapshot, and the patch."""
        found, patch = self._compare(since, "--patch")
        files = self._visible(found)
        if hidden := [f":(exclude,literal){path}" for path in found if path not in files]:
            patch = self._compare(since, "--patch", "--", *hidden)[1]
        return list(files), patch

    def restore(self, tree: str, paths: Sequence[str] | None = None) -> None:
        """Make `paths` in the worktree, by default all, what they were in `tree`.

        Restoring an ignore file can bring new files to light, which nothing has checked. They go too.
        """
        changed = set(self.paths_changed(tree))
        settled = set() if paths is None else changed - set(paths)
        while pending := changed - settled:
            literal = join_paths(f":(literal){path}" for path in sorted(pending))
            options = ("--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
            self._git("restore", f"--source={tree}", *options, stdin=literal)
            settled |= pending
            changed = set(self.paths_changed(tree))

    def _settings(self, head: str) -> list[Setting]:
        """What `git init` would find out, for the hash that gave `head`."""
        flags = {
            "core.filemode": os.name == "posix" and not (self._folder / "HEAD").stat().st_mode & stat.S_IXUSR,
            "core.symlinks": os.name == "posix",
            "core.ignorecase": (self._folder / "head").exists(),
            "core.precomposeunicode": True,
        }
        sha256 = [Setting("core.repositoryformatversion", "1"), Setting("extensions.objectformat", "sha256")]
        return [Setting(key, str(flag)) for key, flag in flags.items()] + sha256 * (len(head) == 64)

    def _touched(self) -> set[str]:
        """The files that are new, gone or not as in the latest snapshot."""
        lines = split_paths(self._git(*STATUS, "--porcelain", "--untracked-files=all", "--ignore-submodules=all"))
        listed = [line[3:] for line in lines if line[1] != " "]
        # Git names only the folder of a nested repository, as a project generator may make.
        if nested := tuple(path for path in listed if path.endswith("/")):
            with contextlib.closing(Inventory(self._copy)) as inventory:
                listed += [path for path in inventory.listing().paths if path.startswith(nested)]
        return {path for path in listed if not path.endswith("/")}

    def _compare(self, since: str, *options: str) -> tuple[_Differences, bytes]:
        """How the latest snapshot differs from a saved one, and what `options` make git print after that."""
        output, found, end = self._git(*_COMPARE, since, *options), {}, 0
        while match := _DIFFERENCE.match(output, end):
            old_mode, new_mode, old_blob, new_blob, path = map(os.fsdecode, match.groups())
            found[path], end = (_Entry(int(old_mode, 8), old_blob), _Entry(int(new_mode, 8), new_blob)), match.end()
        return found, output[end + 1 :]

    def _visible(self, found: _Differences) -> _Differences:
        """The owner may have declared a file secret since it was copied."""
        rules = self._copy.rules()
        return {path: pair for path, pair in found.items() if not rules.is_hidden(path)}

    def _update(self, paths: Iterable[str], *options: str) -> None:
        if listed := join_paths(paths):
            self._git("update-index", *options, "-z", "--stdin", stdin=listed)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self._project.run_private(self._folder, self._copy.root, *arguments, stdin=stdin)
