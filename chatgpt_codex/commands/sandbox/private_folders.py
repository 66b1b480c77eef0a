"""A workspace's private folders, which last from one command to the next.

Commands write `home` and `temp`, so the bridge reads no file there and follows no link in them.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.sandbox.temp_files import sweep_temp
from chatgpt_codex.commands.sandbox.toolchains.caches import cache_links, own_store
from chatgpt_codex.commands.sandbox.toolchains.folders import Toolchains
from chatgpt_codex.commands.sandbox.toolchains.link_tree import link_target, made_folder
from chatgpt_codex.process import start_thread
from chatgpt_codex.state.home import State
from chatgpt_codex.workspace.fs import remove_tree

_UNUSED_SECONDS = 30 * 86400
_linked: dict[PrivateFolders, dict[str, str]] = {}


class PrivateFolders(NamedTuple):
    home: Path
    """Holds the caches, and links to the owner's toolchains."""
    temp: Path
    given: Path
    """What the bridge writes for commands to read."""

    def give(self, name: str, data: bytes) -> str:
        """The path of a file that holds `data`. It is named by its content, so no running job sees one change."""
        path = os.path.join(self.given, f"{name}-{hashlib.sha256(data).hexdigest()[:16]}")
        if not os.path.exists(path):
            draft = self.given / os.urandom(8).hex()
            draft.write_bytes(data)
            draft.chmod(0o600)
            draft.replace(path)
        return path

    def give_program(self, name: str, script: bytes) -> str:
        """A folder for PATH that holds only the program `name`."""
        program = self.give(name, script)
        os.chmod(program, 0o700)
        folder = Path(program + "-bin")
        with contextlib.suppress(FileExistsError):
            folder.mkdir(exist_ok=True)
            (folder / name).symlink_to(program)
        return str(folder)


def prepare_private_folders(state: State, workspace: Path, toolchains: Toolchains) -> PrivateFolders:
    scratch = _layout(state.home, workspace)
    if not all(map(os.path.isdir, scratch)):
        _make.cache_clear()
    _make(state, scratch, int(time.time() / 3600))
    # On Windows commands keep the owner's profile folder.
    if sys.platform != "win32":
        links = _links(scratch, toolchains)
        if _linked.get(scratch) != links or not all(os.path.lexists(f"{scratch.home}/{name}") for name in links):
            for name in {*_linked.get(scratch, ()), *links}:
                with contextlib.suppress(OSError):
                    _link(scratch.home, name.split("/"), links.get(name))
            _linked[scratch] = links
    return scratch


@functools.cache
def _layout(state_home: Path, workspace: Path) -> PrivateFolders:
    base = state_home / "scratch" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
    return PrivateFolders(base / "home", base / "tmp", base / "given")


@functools.lru_cache(maxsize=64)
def _make(state: State, scratch: PrivateFolders, _hour: int) -> None:
    base = scratch.home.parent
    for folder in (*scratch, own_store(scratch.home)):
        state.folder(*folder.relative_to(state.home).parts)
    os.utime(base)
    start_thread(_sweep, base)


def _sweep(base: Path) -> None:
    """Clears the other workspaces' folders. The released version kept a second HOME."""
    with contextlib.suppress(OSError):
        remove_tree(base / "home-online")
        for other in base.parent.iterdir():
            if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                remove_tree(other)
            elif other != base and (other / "tmp.lock").exists():
                sweep_temp(other / "tmp")


def _links(scratch: PrivateFolders, toolchains: Toolchains) -> dict[str, str]:
    copies = {name: scratch.give("settings", data) for name, data in toolchains.settings.items()}
    return {**toolchains.in_home, **cache_links(toolchains.caches), **copies}


def _link(home: Path, names: list[str], target: str | None) -> None:
    """A file that a command put in the link's place stays."""
    with made_folder(str(home), names[:-1]) as folder:
        if (present := link_target(folder, names[-1])) and present != target:
            os.unlink(names[-1], dir_fd=folder)
        if target:
            os.symlink(target, names[-1], dir_fd=folder)
