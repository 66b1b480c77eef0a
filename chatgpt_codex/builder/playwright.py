"""Finds Node, a browser and a pinned Playwright, and runs the script `drive.mjs` with them."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.builder.forms import FormAction, SeenRoute, redacted
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.process import ProcessTree
from chatgpt_codex.state.files import write_private
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_browser, find_program

PLAYWRIGHT_VERSION = "1.66.1"
_PACKAGE = "playwright-core"
_INTEGRITY = "sha512-lP5efAl+gYWinAxY57w9Nmrx84KG5xTxwNkMp+wygEFVXHLLjSIoVqRqW0DgJlLcTdr4qOKjyiyMb3tLHxJBAg=="
# With these, Playwright logs what it types.
_DEBUGGING = ("DEBUG", "DEBUG_FILE", "PWDEBUG")


def profile_path(state: State) -> Path:
    """In the state folder, which keeps its cookies from every tool."""
    return state.home / "builder" / "profile"


def require_node(state: State, program: str = "node") -> str:
    path = find_program(state, program)
    if path is None:
        raise BridgeError("program_missing", phrase("builder.no_node", program=program))
    return path


def require_browser(state: State, chosen: str) -> str:
    if path := find_program(state, chosen, [Path(chosen).absolute()]) if chosen else find_browser(state):
        return path
    message = phrase("builder.bad_browser", path=chosen) if chosen else phrase("builder.no_browser")
    raise BridgeError("program_missing", message)


def find_playwright(state: State) -> Path | None:
    """The pinned version, in the state folder or where NODE_PATH says that Node's packages are."""
    folders = [str(state.home / "builder" / "node_modules"), *os.environ.get("NODE_PATH", "").split(os.pathsep)]
    for package in (Path(folder, _PACKAGE) for folder in folders if os.path.isabs(folder)):
        with contextlib.suppress(OSError, ValueError, KeyError):
            if json.loads((package / "package.json").read_bytes())["version"] == PLAYWRIGHT_VERSION:
                return package
    return None


def install_playwright(state: State) -> Path:
    """npm checks the package against the pinned hash, and runs none of its scripts."""
    folder = state.folder("builder")
    manifest = {"dependencies": {_PACKAGE: PLAYWRIGHT_VERSION}}
    pinned = {"": manifest, f"node_modules/{_PACKAGE}": {"version": PLAYWRIGHT_VERSION, "integrity": _INTEGRITY}}
    write_private(folder / "package.json", json.dumps(manifest).encode())
    write_private(folder / "package-lock.json", json.dumps({"lockfileVersion": 3, "packages": pinned}).encode())
    command = [require_node(state, "npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
    done = subprocess.run(command, cwd=folder, input="", capture_output=True, encoding="utf-8", errors="replace")
    package = find_playwright(state)
    if done.returncode or package is None:
        raise BridgeError("install_failed", phrase("builder.install_failed", output=done.stderr.strip()[-1000:]))
    return package


class BrowserJob(NamedTuple):
    """What the script is to do."""

    url: str
    steps: list[FormAction]
    wait_seconds: float
    """For the human, each time that they are needed."""
    headless: bool
    stay: bool = False
    """Whether the window stays open after the last step."""
    sniff: bool = False


class BrowserEvent(NamedTuple):
    """What the script reports."""

    event: str
    """`login`, `waiting`, `exists`, `finished` or `route`."""
    step: int = 0
    url: str = ""
    route: SeenRoute | None = None


class BrowserScript:
    """A running `drive.mjs`. The job may hold the token, so it goes by pipe: never an argument, variable or file."""

    def __init__(self, state: State, job: BrowserJob, playwright: Path, browser: str) -> None:
        argv = [require_node(state), str(Path(__file__).with_name("drive.mjs"))]
        env = {name: value for name, value in os.environ.items() if name not in _DEBUGGING}
        self._tree = ProcessTree(argv, cwd=str(state.folder("builder")), env=env, stdin=subprocess.PIPE)
        assert self._tree.process.stdin and self._tree.process.stdout
        self._input, self._output = self._tree.process.stdin, self._tree.process.stdout
        paths = {"playwright": str(playwright), "browser": browser, "profile": str(profile_path(state))}
        self._send(json.dumps({**job._asdict(), **paths, "steps": [step._asdict() for step in job.steps]}))

    def events(self) -> Iterator[BrowserEvent]:
        other_output = b""
        for line in self._output:
            if not line.startswith(b'{"event"'):
                other_output += line
                continue
            raw = json.loads(line)
            if raw["event"] == "error":
                raise _failed(raw["message"])
            route = redacted(SeenRoute(**raw["route"])) if "route" in raw else None
            yield BrowserEvent(raw["event"], raw.get("step", 0), raw.get("url", ""), route)
        if self._tree.process.wait():
            raise _failed(other_output[-1000:].decode(errors="replace").strip())

    def done_by_hand(self) -> None:
        self._send("")

    def end(self) -> None:
        """Let the script close the browser in order, which saves the login."""
        with contextlib.suppress(OSError):
            self._input.close()

    def close(self) -> None:
        self.end()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._tree.process.wait(5)
        self._tree.stop()
        self._output.close()

    def _send(self, line: str) -> None:
        # If the script has ended, its output says why.
        with contextlib.suppress(OSError, ValueError):
            self._input.write(line.encode() + b"\n")
            self._input.flush()


def _failed(reason: str) -> BridgeError:
    return BridgeError("browser_failed", phrase("builder.failed", reason=reason))
