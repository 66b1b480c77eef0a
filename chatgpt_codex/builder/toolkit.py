"""What the script runs on: Node, a pinned Playwright in the state folder, and a browser that is already installed."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import write_private
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_program

PLAYWRIGHT_VERSION = "1.66.1"
_PACKAGE = "playwright-core"
_INTEGRITY = "sha512-lP5efAl+gYWinAxY57w9Nmrx84KG5xTxwNkMp+wygEFVXHLLjSIoVqRqW0DgJlLcTdr4qOKjyiyMb3tLHxJBAg=="
_BROWSERS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge")
_MAC_BROWSERS = ("Google Chrome", "Microsoft Edge", "Chromium")
_WINDOWS_BROWSERS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")


def profile_path(state: State) -> Path:
    """In the state folder, which keeps its cookies from every tool."""
    return state.home / "builder" / "profile"


def require_node(state: State, program: str = "node") -> str:
    path = find_program(state, program)
    if path is None:
        raise BridgeError("program_missing", phrase("builder.no_node", program=program))
    return path


def require_browser(state: State, chosen: str) -> str:
    folders = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
    elsewhere = [Path(folder, name) for folder in folders for name in _WINDOWS_BROWSERS]
    elsewhere += [Path(f"/Applications/{name}.app/Contents/MacOS/{name}") for name in _MAC_BROWSERS]
    names, elsewhere = ([chosen], [Path(chosen).absolute()]) if chosen else (list(_BROWSERS), elsewhere)
    for name in names:
        if path := find_program(state, name, elsewhere):
            return path
    raise BridgeError(
        "program_missing", phrase("builder.bad_browser", path=chosen) if chosen else phrase("builder.no_browser")
    )


def find_playwright(state: State) -> Path | None:
    """The pinned version, in the state folder or where NODE_PATH says that Node's packages are."""
    folders = [str(state.home / "builder" / "node_modules"), *os.environ.get("NODE_PATH", "").split(os.pathsep)]
    for package in (Path(folder, _PACKAGE) for folder in folders if os.path.isabs(folder)):
        try:
            if json.loads((package / "package.json").read_bytes())["version"] == PLAYWRIGHT_VERSION:
                return package
        except (OSError, ValueError, KeyError):
            continue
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
