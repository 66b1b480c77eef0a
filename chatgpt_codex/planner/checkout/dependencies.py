"""A project's virtual environments and `node_modules` as its worktree sees them.

Linking such a folder whole would test the original's code, since an editable install or an npm workspace points back
into the project. So the worktree gets a skeleton: installed packages are links to the originals, and whatever names
the project's folder is rewritten to name the worktree. POSIX only, as tasks are refused on Windows.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from chatgpt_codex.workspace.fs import PathSandbox

_SKELETON = re.compile(r"bin|lib(?:64)?|(?:python|pypy)[\d.]+t?|site-packages|\.bin|@.+")
# Tools write to these, which they could not do through a link.
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
_POINTERS = re.compile(r".*\.(?:pth|egg-link)|(?:__editable__|_editable_impl_).*\.py|[Aa]ctivate.*")


class DependencyLinker:
    """Builds the skeleton of a dependency folder in a worktree."""

    def __init__(self, project: PathSandbox, worktree: Path) -> None:
        self._project, self._worktree = project, worktree
        self._root = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(os.fsencode(project.root)))

    def link(self, relative: str) -> None:
        original, copy = self._project.root / relative, self._worktree / relative
        copy.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink():
            copy.symlink_to(original.resolve())
            return
        copy.mkdir()
        for entry in original.iterdir():
            inner = f"{relative}/{entry.name}"
            if entry.name not in _CACHES and not self._project.is_hidden(inner, entry.is_dir()):
                self._link_entry(inner, entry, copy / entry.name)

    def _link_entry(self, relative: str, original: Path, copy: Path) -> None:
        if original.is_symlink():
            copy.symlink_to(os.fsdecode(self._redirect(os.readlink(os.fsencode(original)))))
        elif original.is_dir() and _SKELETON.fullmatch(original.name):
            self.link(relative)
        elif original.is_file() and (text := self._text_with_paths(relative)):
            copy.write_bytes(self._redirect(text))
            shutil.copymode(original, copy)
        else:
            copy.symlink_to(original)

    def _text_with_paths(self, relative: str) -> bytes:
        """The content of a script or an import pointer; nothing for any other file."""
        with self._project.open(relative) as file:
            start = file.read(2)
            return start + file.read() if start == b"#!" or _POINTERS.fullmatch(relative.rpartition("/")[2]) else b""

    def _redirect(self, text: bytes) -> bytes:
        return self._root.sub(lambda _: os.fsencode(self._worktree), text)
