"""Helper programs run outside the sandbox, so one is never taken from a folder that a chat can write to."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from chatgpt_codex.state.home import State

_SUFFIXES = (".exe", ".cmd") if sys.platform == "win32" else ("",)
_CODEX = "codex.exe" if sys.platform == "win32" else "codex"
# Where Codex's package lies, seen from the folder of npm's, pnpm's or a project's launcher script.
_PACKAGES = ("..", "node_modules/@openai/codex", "../@openai/codex", "global/*/node_modules/@openai/codex")
# Where its binaries lie, seen from the package: nested, hoisted or bundled.
_VENDORS = ("node_modules/@openai/codex-*/vendor", "../codex-*/vendor", "vendor")
_MOST_LINKS = 40
_distrusted: set[State] = set()

_BROWSERS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge")
_MAC_BROWSERS = ("Google Chrome", "Microsoft Edge", "Chromium")
_WINDOWS_BROWSERS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")


def trusted_path(state: State) -> list[str]:
    """PATH without its relative folders and those that lead into a workspace, such as an activated `.venv`."""
    roots = state.config.read().folders
    return [folder for folder in os.get_exec_path() if os.path.isabs(folder) and not leads_into(folder, roots)]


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


def leads_into(path: str, folders: Iterable[str | Path]) -> bool:
    """Whether the way to `path`, through every link on it, enters one of `folders`, whose writer can then steer it."""
    closed = tuple(os.path.join(os.path.normcase(folder), "") for folder in folders)
    reached, pending, links = "", list(Path(path).absolute().parts), 0
    while pending and links <= _MOST_LINKS:
        place = os.path.normpath(os.path.join(reached, pending.pop(0)))
        if os.path.join(os.path.normcase(place), "").startswith(closed):
            return True
        try:
            pending[:0], links = Path(os.readlink(place).removeprefix("\\\\?\\")).parts, links + 1
        except (OSError, ValueError):
            reached = place
    # Windows has short names, which only the real path spells out.
    real = os.path.realpath(reached) if os.name == "nt" else reached
    return links > _MOST_LINKS or os.path.join(os.path.normcase(real), "").startswith(closed)


def _find(name: str, roots: Sequence[Path], elsewhere: Iterable[Path] = ()) -> str | None:
    on_path = (Path(folder, name + end) for folder in filter(os.path.isabs, os.get_exec_path()) for end in _SUFFIXES)
    outside = (path for path in on_path if os.path.isfile(path) and not leads_into(str(path), roots))
    places = itertools.chain(outside, filter(os.path.isfile, elsewhere))
    return next((str(path) for path in places if os.access(path, os.X_OK)), None)


def find_browser(state: State) -> str | None:
    """Chrome, Edge or Chromium."""
    folders = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
    elsewhere = [Path(folder, name) for folder in folders for name in _WINDOWS_BROWSERS]
    elsewhere += [Path(f"/Applications/{name}.app/Contents/MacOS/{name}") for name in _MAC_BROWSERS]
    return next(filter(None, (find_program(state, name, elsewhere) for name in _BROWSERS)), None)
