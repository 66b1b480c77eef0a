"""Removing a folder of the bridge's own, in which commands have worked."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from pathlib import Path

from chatgpt_codex.workspace.fs.directory import is_link


def remove_tree(path: Path) -> None:
    """For one that no command can reach any more. What a build made read-only goes too, and no link is followed."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
        for folder, folders, files in os.walk(path):
            links = set()
            # A file may be a hard link into a store, and only Windows needs it writable.
            for name in folders + files * (os.name == "nt"):
                with contextlib.suppress(OSError):
                    if is_link(os.lstat(entry := os.path.join(folder, name))):
                        links.add(name)
                    else:
                        os.chmod(entry, stat.S_IRWXU)
            folders[:] = set(folders) - links
        shutil.rmtree(path, ignore_errors=True)
