"""Helper programs run outside the sandbox, so one is never taken from a folder that a chat can write to."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from chatgpt_codex.state.home import State

_SUFFIXES = (".exe", ".cmd") if sys.platform == "win32" else ("",)
_CODEX = "codex.exe" if sys.platform == "win32" else "codex"
# Where Codex's package lies, seen from the folder of npm's, pnpm's or a project's launcher script.
_PACKAGES = ("..", "node_modules/@openai/codex", "../@openai/codex", "global/*/node_modules/@openai/codex")
# Where its binaries lie, seen from the package: nested, hoisted or bundled.
_VENDORS = ("node_modules/@openai/codex-*/vendor", "../codex-*/vendor", "vendor")
_distrusted: set[State] = set()

_BROWSERS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge")
_MAC_BROWSERS = ("Google Chrome", "Microsoft Edge", "Chromium")
_WINDOWS_BROWSERS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")


def trusted_path(state: State) -> list[str]:
    """PATH without its relative folders and those inside a workspace, such as an activated `.venv`."""
    return list(_path_outside(state.config.read().folders))


def find_program(state: State, name: str, elsewhere: Iterable[Path] = ()) -> str | None:
    """The program `name` on PATH, or else the first of `elsewhere` that exists."""
    return _find(name, state.config.read().folders, elsewhere)


def distrust_workspaces(state: State) -> None:
    """For the rest of this process, keep `find_outside` out of them too."""
    _distrusted.add(state)


def find_outside(folder: Path, name: str) -> str | None:
    """`find_program` for code that knows only the folder that it works in."""
    return _find(name, [folder, *(root for state in _distrusted for root in state.config.read().folders)])


def native_codex(launcher: Path) -> Path:
    """The binary behind npm's `codex`, which needs no Node. A program that wraps nothing we know is its own."""
    command = launcher.resolve()
    packages = (package.resolve() for pattern in _PACKAGES for package in command.parent.glob(pattern))
    for package in packages:
        if (package / "bin" / "codex.js").is_file():
            found = [path for vendor in _VENDORS for path in package.glob(f"{vendor}/*/bin/{_CODEX}")]
            # With binaries for several machines, only the wrapper knows which is ours.
            return found[0].resolve() if len(found) == 1 else command
    return command


def _path_outside(roots: Sequence[Path]) -> Iterator[str]:
    folders = filter(os.path.isabs, os.get_exec_path())
    return (folder for folder in folders if not any(map(Path(folder).resolve().is_relative_to, roots)))


def _find(name: str, roots: Sequence[Path], elsewhere: Iterable[Path] = ()) -> str | None:
    on_path = (Path(folder, name + suffix) for folder in _path_outside(roots) for suffix in _SUFFIXES)
    places = itertools.chain(on_path, elsewhere)
    return next((str(path) for path in places if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def find_browser(state: State) -> str | None:
    """Chrome, Edge or Chromium."""
    folders = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
    elsewhere = [Path(folder, name) for folder in folders for name in _WINDOWS_BROWSERS]
    elsewhere += [Path(f"/Applications/{name}.app/Contents/MacOS/{name}") for name in _MAC_BROWSERS]
    return next(filter(None, (find_program(state, name, elsewhere) for name in _BROWSERS)), None)
