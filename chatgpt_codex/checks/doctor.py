"""`doctor`: the local side. `verify` walks the public route."""

from __future__ import annotations

import contextlib
import platform
import sqlite3
import sys
from collections.abc import Iterator

from chatgpt_codex.checks.finding import Finding
from chatgpt_codex.codex.binary import find_codex
from chatgpt_codex.commands.executor import CommandExecutor, Description
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.server.listener import Listener
from chatgpt_codex.server.messages import Response
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_program
from chatgpt_codex.tools.bridge import Bridge
from chatgpt_codex.tunnel import memory, probe
from chatgpt_codex.tunnel.providers import route_for


def doctor(state: State) -> Iterator[Finding]:
    yield Finding("python", "ok", f"{platform.python_version()}, SQLite {sqlite3.sqlite_version}, {sys.platform}")
    try:
        config = state.config.read()
        state.permissions.read()
    except BridgeError as error:
        yield Finding("config", "failed", error.message)
        return
    yield Finding("config", "ok", str(state.config.path))
    yield _state_folder(state)
    yield Finding("access", "ok" if config.access == "open" else "note", config.describe_access())
    yield _listener(state, config)
    for name, path in config.workspaces.items():
        try:
            sandbox = sandbox_of(state, name)
        except BridgeError as error:
            yield Finding(f"workspace {name}", "failed", error.message)
        else:
            yield Finding(f"workspace {name}", "ok", path)
            yield Finding(f"sandbox {name}", "note" if sandbox.waiting else "ok", sandbox.summary)
    yield _route(state)
    yield _program("git", find_program(state, "git"), phrase("check.no_git"))
    yield _program("codex", find_codex(state), phrase("codex.missing"))


def sandbox_of(state: State, workspace: str) -> Description:
    with contextlib.closing(Bridge(state)) as bridge:
        return CommandExecutor(state).describe(bridge.workspace(state.config.read(), workspace))


def _state_folder(state: State) -> Finding:
    if sys.platform != "win32" and state.home.exists():
        for path in (state.home, state.config.path):
            if path.exists() and path.stat().st_mode & 0o077:
                return Finding("state", "failed", phrase("check.not_private", path=path))
    if state.store.path.exists():
        try:
            verdict = state.store.rows("PRAGMA quick_check(1)")[0][0]
        except BridgeError as error:
            return Finding("state", "failed", error.message)
        except sqlite3.DatabaseError as error:
            verdict = error
        if verdict != "ok":
            return Finding("state", "failed", phrase("state.damaged", file=state.store.path.name, reason=verdict))
    return Finding("state", "ok", str(state.home))


def _listener(state: State, config: Config) -> Finding:
    try:
        if state.is_serving():
            probe.fetch(config.local_url + "/health")
            return Finding("bridge", "ok", phrase("check.running", url=config.local_url))
        Listener(config.host, config.port, lambda _: Response(204)).server_close()
    except BridgeError as error:
        return Finding("bridge", "failed" if state.is_serving() else "note", error.message)
    return Finding("bridge", "note", phrase("check.not_running"))


def _route(state: State) -> Finding:
    choice = memory.usual_choice(state)
    if choice == memory.OWN_URL:
        return Finding("route", "ok", state.config.read().public_base_url)
    try:
        return Finding("route", "ok", route_for(state, choice).require())
    except BridgeError as error:
        return Finding("route", "note", error.message)


def _program(name: str, path: object, without: str) -> Finding:
    return Finding(name, "ok", str(path)) if path else Finding(name, "note", without)
