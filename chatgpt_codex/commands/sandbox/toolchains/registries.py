"""What `packages` admits: the registries that the owner's package managers use, and their download hosts.

The managers run outside the sandbox, so nothing that a chat can write has a say: not their folder, their programs,
their variables or their settings.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from chatgpt_codex.commands.sandbox.toolchains.download_hosts import Address, address_of, download_addresses
from chatgpt_codex.commands.sandbox.toolchains.manager_settings import owner_settings, writable_by_chats
from chatgpt_codex.commands.sandbox.toolchains.package_managers import (
    MANAGERS,
    Manager,
    Protocol,
    Question,
    wrapper_gradles,
)
from chatgpt_codex.process import start_thread
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_program, leads_into, trusted_path

_LONGEST_WAIT = 25
_RETRY_SECONDS = 30
_QUIET = {
    "COLUMNS": "1000",
    "NO_COLOR": "1",
    "COREPACK_ENABLE_NETWORK": "0",
    "GOTOOLCHAIN": "local",
    "RUSTUP_AUTO_INSTALL": "0",
    "UV_PYTHON_DOWNLOADS": "never",
    "npm_config_update_notifier": "false",
}
# After `pip install -e`, Python would import from the project. This runs first, and then the system's own one.
_SITE_CUSTOMIZE = """
import os, sys
def is_closed(path):
    return any(os.path.join(form(path), "").startswith({closed}) for form in (os.path.abspath, os.path.realpath))
sys.path[:] = [path for path in sys.path if not is_closed(path)]
del sys.modules["sitecustomize"]
import sitecustomize
"""
_lock = threading.Lock()


def is_package_host(state: State, host: str, port: int) -> bool:
    """The first call asks the managers, and so does the first after their settings change or one is installed.

    While no answer so far names the host, each registry is asked for its download hosts. A test of that gives the
    bridge a PATH whose only managers use the test's own mirror.
    """
    writable = tuple(map(os.path.realpath, writable_by_chats(state)))
    settings = owner_settings()
    # An owner may share the folder that their dotfiles link to.
    steered = {name for file in settings if leads_into(file.path, writable) for name in file.managers.split()}
    programs = tuple(
        (manager, program)
        for manager in MANAGERS
        if steered.isdisjoint(manager.programs) and (program := _find(state, manager, writable))
    )
    with _lock:
        survey = _survey(state, writable, programs, tuple(settings))
    return survey.finds((host.lower().strip("[]").rstrip("."), port))


class _Survey:
    """The answers so far. Each manager and each registry is asked on a thread of its own."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._changed = threading.Condition()
        self._addresses: set[Address] = set()
        self._due: dict[tuple[Protocol, str], float] = {}
        """When each registry is to be asked for its download hosts."""
        self._awaited = 0

    def ask_manager(self, protocol: Protocol, ask: Callable[[], list[str]]) -> None:
        with self._changed:
            self._awaited += 1
        start_thread(self._hear_manager, protocol, ask)

    def finds(self, address: Address) -> bool:
        def is_settled() -> bool:
            if address not in self._addresses:
                self._ask_registries()
            return address in self._addresses or not self._awaited

        with self._changed:
            self._changed.wait_for(is_settled, _LONGEST_WAIT)
            return address in self._addresses

    def _hear_manager(self, protocol: Protocol, ask: Callable[[], list[str]]) -> None:
        urls: list[str] = []
        try:
            urls = ask()
        finally:
            with self._changed:
                for url in urls:
                    if address := address_of(url):
                        self._addresses.add(address)
                        self._due.setdefault((protocol, url.rstrip("/")), 0)
                self._awaited -= 1
                self._changed.notify_all()

    def _ask_registries(self) -> None:
        for registry, due in self._due.items():
            if due <= time.monotonic():
                self._due[registry] = float("inf")
                # One that has failed before is not waited for, so that refusals stay quick while it is down.
                self._awaited += not due
                start_thread(self._hear_registry, registry, not due)

    def _hear_registry(self, registry: tuple[Protocol, str], awaited: bool) -> None:
        try:
            for address in download_addresses(*registry, self._env):
                with self._changed:
                    self._addresses.add(address)
                    self._changed.notify_all()
        except OSError:
            with self._changed:
                self._due[registry] = time.monotonic() + _RETRY_SECONDS
        finally:
            with self._changed:
                self._awaited -= awaited
                self._changed.notify_all()


@functools.lru_cache(maxsize=1)
def _survey(
    state: State, writable: Sequence[str], programs: Sequence[tuple[Manager, str]], _settings: object
) -> _Survey:
    # Managers look for a project in every folder above their own.
    place = next((p for p in (str(state.folder()), tempfile.gettempdir()) if not leads_into(p, writable)), None)
    env = {name: value for name, value in os.environ.items() if not _names_any(value, writable)}
    env.update(_QUIET, PATH=os.pathsep.join(path for path in trusted_path(state) if not leads_into(path, writable)))

    def ask(manager: Manager, program: str) -> list[str]:
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(prefix="registries-", dir=place) as folder:
            closed = tuple(os.path.join(path, "") for path in (*writable, os.path.realpath(folder)))
            Path(folder, "sitecustomize.py").write_text(_SITE_CUSTOMIZE.format(closed=ascii(closed)))
            modules = os.pathsep.join(filter(None, (folder, env.get("PYTHONPATH"))))
            return manager.ask(Question(program, Path(folder), {**env, "PYTHONPATH": modules}))
        return []

    survey = _Survey(env)
    for manager, program in programs if place else ():
        survey.ask_manager(manager.protocol, functools.partial(ask, manager, program))
    return survey


def _find(state: State, manager: Manager, writable: Sequence[str]) -> str | None:
    elsewhere = list(map(Path, wrapper_gradles())) if "gradle" in manager.programs else []
    found = (find_program(state, name, elsewhere) for name in manager.programs)
    return next((path for path in found if path and not leads_into(path, writable)), None)


def _names_any(value: str, folders: Sequence[str]) -> bool:
    """Whether a variable's value holds a path in one of `folders`."""
    paths = re.split(f"[{os.pathsep}=,]| (?=-|/)", value)
    return any(os.path.isabs(path) and leads_into(path, folders) for path in paths)
