"""Putting a run's change on top of what happened to the same file in the workspace meanwhile."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.git import Git
from chatgpt_codex.workspace.history import Content, FileChange
from chatgpt_codex.workspace.paths import PathSandbox


def merged(change: FileChange, workspace: PathSandbox, scratch: Path) -> FileChange:
    """The change from the file as it is now, if the two sets of edits leave each other's lines alone.

    Otherwise the change as it came, which applying it then names as a conflict.
    """
    path, base, theirs = change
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
