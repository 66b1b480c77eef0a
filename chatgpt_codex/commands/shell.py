"""Which shell runs a command, and how it is handed the command whole."""

from __future__ import annotations

import base64
import os
import sys
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_program

_WINDOWS = sys.platform == "win32"
# What one argument, or on Windows the whole command line, can carry.
_LONGEST = 30_000 if _WINDOWS else 120_000
_LONGEST_FOR_CMD = 8000
_LONGEST_FOR_POWERSHELL = 20_000
# The command is a script of its own, so it may start with `using`, and `Out-Default` prints its last table before
# `exit`. Windows PowerShell takes any redirected stderr for a failure, so there the program's exit code decides.
# This holds no double quote, which a command line would mangle.
_POWERSHELL_SCRIPT = (
    "$ProgressPreference = 'SilentlyContinue'; "
    "$OutputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false; "
    "$BridgeCommand = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{}')); "
    "try {{ [void][ScriptBlock]::Create($BridgeCommand) }} "
    "catch {{ [Console]::Error.WriteLine($_.Exception.GetBaseException().Message); exit 1 }}; "
    ". ([ScriptBlock]::Create($BridgeCommand + [char]10 + '$BridgeFailed = -not $?')) | Out-Default; "
    "if (-not $BridgeFailed) {{ exit 0 }}; "
    "if ($LASTEXITCODE) {{ exit $LASTEXITCODE }}; "
    "exit [int]($Error[0].FullyQualifiedErrorId -notlike 'NativeCommandError*')"
)


class Shell(NamedTuple):
    path: str

    @property
    def name(self) -> str:
        return PureWindowsPath(self.path).name.lower().removesuffix(".exe")

    @property
    def is_posix(self) -> bool:
        return self.name not in ("cmd", "powershell", "pwsh")

    def argv(self, command: str) -> Sequence[str]:
        """For cmd.exe this is one string, as it has quoting rules of its own."""
        if "\0" in command:
            raise BridgeError("invalid_arguments", "`command` holds a NUL character, which no shell can take.")
        if self.name == "cmd":
            if "\n" in command.strip():
                raise BridgeError("invalid_arguments", "cmd.exe runs only one line. Join the commands with `&&`.")
            return f'"{self.path}" /d /s /c "chcp 65001 >nul 2>&1 & {_within(command.strip(), _LONGEST_FOR_CMD)}"'
        if self.is_posix:
            return [self.path, "-c", _within(command, _LONGEST)]
        script = _POWERSHELL_SCRIPT.format(
            base64.b64encode(_within(command, _LONGEST_FOR_POWERSHELL).encode()).decode()
        )
        # Windows PowerShell's default policy refuses npm's `.ps1` launchers, and under `-EncodedCommand` it writes
        # errors as XML.
        return [self.path, "-NoLogo", "-NoProfile", "-ExecutionPolicy", "Bypass", "-Command", script]


def find_shell(state: State, configured: str) -> Shell:
    """The shell that `config.json` names, or else the owner's usual kind."""
    for candidate in [os.path.expanduser(configured)] if configured else _usual_shells():
        name = candidate.removesuffix(".exe") if _WINDOWS else candidate
        # It runs inside the sandbox, so one that is given by its full path may lie in a workspace.
        path = find_program(state, name, [Path(candidate)] * os.path.isabs(candidate))
        if path is not None:
            return Shell(path)
    raise BridgeError("shell_missing", phrase("sandbox.no_shell", shell=configured or "sh"))


def _usual_shells() -> list[str]:
    if _WINDOWS:
        system = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
        powershell = os.path.join(system, "WindowsPowerShell", "v1.0")
        # Without its modules PowerShell is a stub that runs nothing.
        builtin = [os.path.join(powershell, "powershell.exe")] * os.path.isdir(os.path.join(powershell, "Modules"))
        return ["pwsh", *builtin, os.path.join(system, "cmd.exe")]
    login = os.environ.get("SHELL", "")
    return [login] * (os.path.basename(login) in ("bash", "zsh")) + ["/bin/bash", "bash", "zsh", "/bin/sh"]


def _within(command: str, limit: int) -> str:
    if len(command.encode()) > limit:
        raise BridgeError("too_large", f"This shell takes at most {limit} bytes. Write a script, and run that.")
    return command
