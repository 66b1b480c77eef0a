"""Finding the owner's Codex. Nothing here starts it."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_program

CLIENT_NAME = "chatgpt-codex"
"""Codex records this as the originator of the threads that the bridge starts."""

_NATIVE = "codex.exe" if sys.platform == "win32" else "codex"
# Where the package lies, seen from the folder of npm's, pnpm's or a project's launcher script.
_PACKAGES = ("..", "node_modules/@openai/codex", "../@openai/codex", "global/*/node_modules/@openai/codex")
# Where its binaries lie, seen from the package: nested, hoisted or bundled.
_VENDORS = ("node_modules/@openai/codex-*/vendor", "../codex-*/vendor", "vendor")


class Codex(NamedTuple):
    command: Path
    """What runs when the owner types `codex`."""
    native: Path
    """The binary behind it, which needs no Node; the command itself if it wraps nothing that we know."""

    @property
    def vendor(self) -> Path:
        """What a confined thread must be able to read, as Codex starts itself again inside its sandbox."""
        folder = self.native.parent.parent
        return folder if (folder / "codex-package.json").is_file() else self.native


def find_codex(state: State) -> Path | None:
    """The `codex` on PATH, but never one inside a workspace, where a chat could have put it."""
    found = find_program(state, "codex")
    return Path(found) if found else None


def require_codex(state: State) -> Codex:
    command = find_codex(state)
    if command is None:
        raise BridgeError("codex_missing", phrase("codex.missing"))
    return Codex(command, _native(command.resolve()))


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def _native(command: Path) -> Path:
    packages = (package.resolve() for pattern in _PACKAGES for package in command.parent.glob(pattern))
    for package in packages:
        if (package / "bin" / "codex.js").is_file():
            found = [path for vendor in _VENDORS for path in package.glob(f"{vendor}/*/bin/{_NATIVE}")]
            # With binaries for several machines, only the wrapper knows which is ours.
            return found[0].resolve() if len(found) == 1 else command
    return command
