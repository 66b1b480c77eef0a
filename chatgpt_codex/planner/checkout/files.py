"""The plain file work of a worktree: copying the project in, merging a change back, and removing the copy."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs import DirHandle, PathSandbox
from chatgpt_codex.workspace.git import Git
from chatgpt_codex.workspace.history import Content, FileChange

# The owner keeps working meanwhile.
_ABSENT = (FileNotFoundError, NotADirectoryError, PermissionError)


def copy_files(source: PathSandbox, paths: Iterable[str], target: Path) -> list[str]:
    """Copy files and links with their modes and times, through no link. Returns those that were there to copy."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(path.rpartition("/")[0], []).append(path)
    copied = []
    for parent, members in folders.items():
        with contextlib.suppress(*_ABSENT), source.folder(parent) as folder:
            (target / parent).mkdir(parents=True, exist_ok=True)
            for path in members:
                with contextlib.suppress(*_ABSENT):
                    if _copy(folder, path.rpartition("/")[2], f"{target}/{path}"):
                        copied.append(path)
    return copied


def _copy(folder: DirHandle, name: str, target: str) -> bool:
    info = folder.lstat(name)
    if stat.S_ISLNK(info.st_mode):
        os.symlink(folder.readlink(name), target)
        return True
    if not stat.S_ISREG(info.st_mode):
        return False
    with open(folder.open(name), "rb", buffering=0) as original, open(target, "xb") as copy:
        shutil.copyfileobj(original, copy)
    os.chmod(target, info.st_mode & 0o777)
    # Git reads a file again at every snapshot if it is no older than the index.
    os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))
    return True


def merged(change: FileChange, workspace: PathSandbox, scratch: Path) -> FileChange:
    """The change from the file as it is now, if the two sets of edits leave each other's lines alone.

    Otherwise the change as it came, which applying it then names as a conflict.
    """
    path, base, theirs = change.path, change.expected, change.wanted
    if base is None or theirs is None or not stat.S_ISREG(base.mode) or not stat.S_ISREG(theirs.mode):
        return change
    try:
        with workspace.open(path) as file:
            executable = os.fstat(file.fileno()).st_mode & stat.S_IXUSR
            ours = Content(0o100755 if executable else 0o100644, file.read())
    except OSError:
        return change
    mode = ours.mode if theirs.mode == base.mode else theirs.mode
    if ours.data in (base.data, theirs.data):
        return FileChange(path, ours, Content(mode, theirs.data))
    sides = [scratch / name for name in ("ours", "base", "theirs")]
    for side, content in zip(sides, (ours, base, theirs)):
        side.write_bytes(content.data)
    try:
        Git(workspace.root).run("merge-file", "--quiet", *map(str, sides))
    except BridgeError:
        return change
    return FileChange(path, ours, Content(mode, sides[0].read_bytes()))
