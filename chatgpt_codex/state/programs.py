"""Helper programs run outside the sandbox, so one is never taken from a folder that a chat can write to."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from chatgpt_codex.state.home import State

_SUFFIXES = (".exe", ".cmd") if sys.platform == "win32" else ("",)
_distrusted: set[State] = set()


def trusted_path(state: State) -> list[str]:
    """PATH without its relative folders and those inside a workspace, such as an activated `.venv`."""
    return list(_path_outside(_roots(state)))


def find_program(state: State, name: str, elsewhere: Iterable[Path] = ()) -> str | None:
    """The program `name` on PATH, or else the first of `elsewhere` that exists."""
    return _find(name, _roots(state), elsewhere)


def distrust_workspaces(state: State) -> None:
    """For the rest of this process, keep `find_outside` out of them too."""
    _distrusted.add(state)


def find_outside(folder: Path, name: str) -> str | None:
    """`find_program` for code that knows only the folder that it works in."""
    return _find(name, [folder, *(root for state in _distrusted for root in _roots(state))])


def _roots(state: State) -> list[Path]:
    return list(map(Path, state.config.read().workspaces.values()))


def _path_outside(roots: Sequence[Path]) -> Iterator[str]:
    folders = filter(os.path.isabs, os.get_exec_path())
    return (folder for folder in folders if not any(map(Path(folder).resolve().is_relative_to, roots)))


def _find(name: str, roots: Sequence[Path], elsewhere: Iterable[Path] = ()) -> str | None:
    on_path = (Path(folder, name + suffix) for folder in _path_outside(roots) for suffix in _SUFFIXES)
    places = itertools.chain(on_path, elsewhere)
    return next((str(path) for path in places if os.path.isfile(path) and os.access(path, os.X_OK)), None)
