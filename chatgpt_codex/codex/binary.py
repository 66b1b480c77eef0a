"""Finding the owner's Codex. Nothing here starts it."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase

CLIENT_NAME = "chatgpt-codex"
"""Codex records this as the originator of the threads that the bridge starts."""

_WINDOWS = sys.platform == "win32"
_NATIVE = "codex.exe" if _WINDOWS else "codex"
_COMMANDS = (_NATIVE, "codex.cmd") if _WINDOWS else (_NATIVE,)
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


def find_codex() -> Path | None:
    """The `codex` on PATH. Unlike `shutil.which`, never one from the current folder, which a chat can write to."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        for name in _COMMANDS:
            path = os.path.join(folder, name)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                return Path(path)
    return None


def require_codex() -> Codex:
    command = find_codex()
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
