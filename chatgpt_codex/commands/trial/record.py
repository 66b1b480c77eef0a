"""`sandbox-trial.json`: which promises the last trial found broken, and on which system."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from chatgpt_codex import __version__
from chatgpt_codex.commands.backends.base import Backend
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.files import locked, write_private
from chatgpt_codex.state.home import State
from chatgpt_codex.state.json_file import JsonFile

_FILE = "sandbox-trial.json"
PROMISES = (
    *("writes", "reads", "metadata", "secrets", "state", "settings", "new-settings"),
    *("signals", "sockets", "network", "localhost"),
)
"""Each has the name of the gap that breaks it."""


class Promise(NamedTuple):
    name: str
    held: bool
    declared: bool
    """Whether the back end names it as a gap."""


def remembered(state: State, backend: Backend) -> tuple[str, ...] | None:
    """None if the back end has yet to be tried as it is now. A record that cannot be read counts as none."""
    with contextlib.suppress(BridgeError):
        record = JsonFile(state.home / _FILE, lambda fields: (fields.text("system"), fields.texts("broken")))
        system, broken = record.read()
        if system == _system(backend) and {*broken} <= {*PROMISES}:
            return broken
    return None


def remember(state: State, backend: Backend, promises: Sequence[Promise]) -> tuple[str, ...]:
    """Returns the broken promises that the back end does not declare."""
    broken = tuple(promise.name for promise in promises if not promise.held and not promise.declared)
    record = {"version": 1, "system": _system(backend), "broken": broken}
    # A full disk must not stop the command that could free it.
    with contextlib.suppress(OSError), locked(state.folder() / f"{_FILE}.lock"):
        write_private(state.home / _FILE, json.dumps(record, indent=2).encode() + b"\n")
    return broken


def _system(backend: Backend) -> str:
    """Changes with the version of the bridge, of Python, of the system and of the back end's program."""
    if sys.platform == "win32":
        system = str(sys.getwindowsversion().platform_version)
    else:
        system = " ".join(os.uname()[2:])
    parts = [__version__, sys.version.split()[0], system, backend.name + " brokered" * backend.brokered]
    with contextlib.suppress(OSError):
        info = os.stat(backend.program)
        parts.append(f"{backend.program} {info.st_size} {info.st_ctime_ns}")
    return "; ".join(parts)
