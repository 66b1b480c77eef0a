"""Helper programs run outside the sandbox, so one is never taken from a folder that a chat can write to."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from chatgpt_codex.state.home import State

_SUFFIXES = (".exe", ".cmd") if sys.platform == "win32" else ("",)


def trusted_path(state: State) -> list[str]:
    """PATH without its relative folders and those inside a workspace, such as an activated `.venv`."""
    roots = list(state.config.read().workspaces.values())
    folders = filter(os.path.isabs, os.get_exec_path())
    return [folder for folder in folders if not any(map(Path(folder).resolve().is_relative_to, roots))]


def find_program(state: State, name: str, elsewhere: Iterable[Path] = ()) -> str | None:
    """The program `name` on PATH, or else the first of `elsewhere` that exists."""
    on_path = [Path(folder, name + suffix) for folder in trusted_path(state) for suffix in _SUFFIXES]
    return next(
        (str(path) for path in (*on_path, *elsewhere) if os.path.isfile(path) and os.access(path, os.X_OK)), None
    )
