"""Starting the bridge at login: a launchd agent, a systemd user unit or a Windows task. None needs an administrator."""

from __future__ import annotations

import abc
import getpass
import os
import plistlib
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import chatgpt_codex
from chatgpt_codex import owner_proxy
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase, spelling
from chatgpt_codex.state.files import real_path, write_private
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_program, trusted_path

NAME = "chatgpt-codex"
_STOP_SECONDS = 5
# What a login session lacks or sets differently. A proxy's URL may hold a password, so each definition is private.
_INHERITED = ("CODEX_HOME", "SHELL", "LANG", "SSL_CERT_FILE", "TUNNEL_TRANSPORT_PROTOCOL", *owner_proxy.VARIABLES)


def _environment(state: State, language: str) -> dict[str, str]:
    env = {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": os.pathsep.join(trusted_path(state)),
        "CHATGPT_CODEX_HOME": str(state.home),
        "CHATGPT_CODEX_LANG": language,
        spelling.VARIABLE: spelling.program(),
    }
    packages = Path(chatgpt_codex.__file__).resolve().parents[1]
    if packages.name not in ("site-packages", "dist-packages"):
        env["PYTHONPATH"] = str(packages)
    return env


class ServiceManager(abc.ABC):
    """The system's own way to start a program at login."""

    program: str

    def __init__(self, state: State) -> None:
        self._state = state

    @property
    @abc.abstractmethod
    def path(self) -> Path:
        """The file that defines the service."""

    @property
    def log(self) -> str:
        """Where its output is."""
        return str(self._state.home / "service.log")

    def can_install(self) -> bool:
        """Whether this system has the manager, and the service is not installed yet."""
        return find_program(self._state, self.program) is not None and not self.path.exists()

    def notes(self) -> list[str]:
        """What the owner must still do for the service to work."""
        return []

    def install(self, language: str, options: Sequence[str]) -> bool:
        """`options` go to `serve`. Returns whether it was started now, which it is not beside another bridge."""
        self._program()
        command = [sys.executable, "-m", "chatgpt_codex", "serve", "--config", str(self._state.config.path), *options]
        env = _environment(self._state, language)
        if self.path.exists():
            self._remove()
            deadline = time.monotonic() + _STOP_SECONDS
            while self._state.is_serving() and time.monotonic() < deadline:
                time.sleep(0.1)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._register(command, env)
        except BridgeError:
            self.path.unlink(missing_ok=True)
            raise
        if self._state.is_serving():
            return False
        self._start()
        return True

    def uninstall(self) -> bool:
        """Returns whether it was installed."""
        if not self.path.exists():
            return False
        self._remove()
        self.path.unlink()
        return True

    @abc.abstractmethod
    def _register(self, command: list[str], env: dict[str, str]) -> None: ...

    @abc.abstractmethod
    def _start(self) -> None: ...

    @abc.abstractmethod
    def _remove(self) -> None:
        """Stop it, and make the system forget it."""

    def _program(self) -> str:
        path = find_program(self._state, self.program)
        if path is None:
            raise BridgeError("program_missing", phrase("service.no_manager", program=self.program))
        return path

    def _run(self, *words: str, may_fail: bool = False) -> None:
        done = subprocess.run([self._program(), *words], input="", capture_output=True, text=True, errors="replace")
        if done.returncode and not may_fail:
            command, output = " ".join([self.program, *words]), (done.stderr or done.stdout).strip()
            raise BridgeError("service_failed", phrase("service.failed", command=command, output=output))


class _Launchd(ServiceManager):
    program = "launchctl"
    _GUARDED = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage", "/Volumes")

    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"

    def notes(self) -> list[str]:
        """macOS grants these folders to an app, and the terminal's grant does not pass to the service."""
        guarded = [real_path(Path.home() / name) for name in self._GUARDED]
        roots = self._state.config.read().folders
        python = os.path.realpath(sys.executable)
        return [phrase("service.privacy", path=r, python=python) for r in roots if any(map(r.is_relative_to, guarded))]

    def _register(self, command: list[str], env: dict[str, str]) -> None:
        agent = {
            "Label": NAME,
            "ProgramArguments": command,
            "EnvironmentVariables": env,
            "WorkingDirectory": str(self._state.home),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            # Otherwise launchd throttles the processor and the disk.
            "ProcessType": "Interactive",
            "StandardOutPath": self.log,
            "StandardErrorPath": self.log,
        }
        write_private(self.path, plistlib.dumps(agent))

    def _start(self) -> None:
        self._run("bootstrap", self._domain(), str(self.path))

    def _remove(self) -> None:
        self._run("bootout", f"{self._domain()}/{NAME}", may_fail=True)

    def _domain(self) -> str:
        return f"gui/{Path.home().stat().st_uid}"


class _Systemd(ServiceManager):
    program = "systemctl"
    _UNIT = f"{NAME}.service"

    @property
    def path(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", self._UNIT)

    @property
    def log(self) -> str:
        return f"journalctl --user -u {NAME}"

    def _register(self, command: list[str], env: dict[str, str]) -> None:
        lines = [
            "[Unit]",
            f"Description={NAME}",
            "[Service]",
            # The colon turns off the expansion of `$`.
            "ExecStart=:" + " ".join(map(_unit_word, command)),
            *(f"Environment={_unit_word(f'{name}={value}')}" for name, value in env.items()),
            "WorkingDirectory=" + str(self._state.home).replace("%", "%%"),
            # The bridge is stopped first, and ends its own children in order.
            "KillMode=mixed",
            "Restart=on-failure",
            "RestartSec=10",
            "[Install]",
            "WantedBy=default.target",
        ]
        write_private(self.path, os.fsencode("\n".join(lines) + "\n"))
        self._run("--user", "daemon-reload")
        self._run("--user", "enable", self._UNIT)

    def _start(self) -> None:
        self._run("--user", "start", self._UNIT)

    def _remove(self) -> None:
        self._run("--user", "disable", "--now", self._UNIT)


def _unit_word(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'


_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals><Principal id="Owner"><LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Owner">
    <Exec><Command>%SystemRoot%\\System32\\conhost.exe</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""
# A task can neither set variables nor keep output, and is not started again when it fails.
_TASK_SCRIPT = """import os, subprocess, time
with open({log!a}, "wb") as log:
    env = {{**os.environ, **{env!a}}}
    while subprocess.call({command!a}, cwd={home!a}, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log):
        time.sleep(10)
"""


class _WindowsTask(ServiceManager):
    program = "schtasks"

    @property
    def path(self) -> Path:
        return self._state.home / "service.xml"

    @property
    def _script(self) -> Path:
        return self._state.home / "service.py"

    def _register(self, command: list[str], env: dict[str, str]) -> None:
        script = _TASK_SCRIPT.format(log=self.log, env=env, command=command, home=str(self._state.home))
        write_private(self._script, script.encode("ascii"))
        # A console without a window, which the bridge's children share instead of each opening one.
        arguments = subprocess.list2cmdline(["--headless", sys.executable, str(self._script)])
        user = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))
        self.path.write_text(_TASK.format(user=escape(user), arguments=escape(arguments)), encoding="utf-16")
        self._run("/Create", "/F", "/TN", NAME, "/XML", str(self.path))

    def _start(self) -> None:
        self._run("/Run", "/TN", NAME)

    def _remove(self) -> None:
        self._run("/End", "/TN", NAME, may_fail=True)
        self._run("/Delete", "/F", "/TN", NAME, may_fail=True)
        self._script.unlink(missing_ok=True)


def service_manager(state: State, platform: str = sys.platform) -> ServiceManager:
    kinds: dict[str, type[ServiceManager]] = {"darwin": _Launchd, "win32": _WindowsTask}
    return kinds.get(platform, _Systemd)(state)
