"""Finding a folder's git repository without running git.

A command can write a `.git` file or a `commondir` that points anywhere, so a pointer counts only where git itself
would have made it.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase

SMALL_BYTES = 1 << 20


class Repository(NamedTuple):
    top: Path
    """The root of the work tree."""
    git_dir: Path
    common_dir: Path
    """Differs from `git_dir` in a linked work tree."""

    def prefix(self, folder: Path) -> str:
        """The path of a folder in the work tree, with a slash. Empty at the top."""
        return "".join(name + "/" for name in folder.relative_to(self.top).parts)


def find_repository(folder: Path) -> Repository | None:
    """`folder` holds no links."""
    top = folder
    while not os.path.lexists(f"{top}/.git"):
        if top == (top := top.parent):
            return None
    marker = top / ".git"
    if not os.path.islink(marker) and os.path.isfile(f"{marker}/HEAD") and not os.path.lexists(f"{marker}/commondir"):
        return Repository(top, marker, marker)
    git_dir = Path(os.path.realpath(marker)) if marker.is_dir() else _pointer(marker, "gitdir: ")
    if git_dir is None or not os.path.isfile(git_dir / "HEAD"):
        return None
    if os.path.lexists(git_dir / "commondir"):
        common_dir = git_dir.parent.parent
        linked = _pointer(git_dir / "commondir") == common_dir and _pointer(git_dir / "gitdir") == marker
        return Repository(top, git_dir, common_dir) if linked and git_dir.parent.name == "worktrees" else None
    inside = git_dir.is_relative_to(top)
    submodule = any(git_dir.is_relative_to(outer / ".git" / "modules") for outer in top.parents)
    return Repository(top, git_dir, git_dir) if inside or submodule else None


def require_repository(folder: Path) -> Repository:
    repository = find_repository(folder)
    if repository is None:
        raise BridgeError("not_a_repository", phrase("git.no_repository"))
    return repository


def borrowed_part(repository: Repository) -> str | None:
    """A part of the repository that lies elsewhere, through which git would read another project's history."""
    objects = repository.common_dir / "objects"
    if read_small(objects / "info/alternates").strip():
        return "objects/info/alternates"
    for folder in {repository.git_dir, repository.common_dir, objects, objects / "pack", objects / "info"}:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink() and entry.name not in ("hooks", "lfs"):
                    return os.path.relpath(entry.path, repository.common_dir).replace(os.sep, "/")
    return None


def read_small(path: Path) -> bytes:
    """The start of one of git's own files; nothing if it is missing, or no regular file."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(SMALL_BYTES)
    except OSError:
        return b""


def _pointer(path: Path, prefix: str = "") -> Path | None:
    text = read_small(path).decode(errors="replace").rstrip("\r\n")
    if not text or not text.startswith(prefix) or "\0" in text:
        return None
    return Path(os.path.realpath(path.parent / text.removeprefix(prefix)))
