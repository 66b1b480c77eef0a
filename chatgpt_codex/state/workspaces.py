"""The shared folders, as `config.json` lists them: adding, removing and looking up."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state import permissions
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.files import real_path
from chatgpt_codex.state.home import State

NAME = re.compile(r"\w[\w.-]{0,63}")


def add(state: State, path: Path, name: str | None = None, activate: bool = False) -> str:
    """Share a folder, by default under its own name, and return the name. A folder is registered once."""
    root = _shareable(state, path)
    if name is not None:
        check_name(name)
    with state.config.edit() as raw:
        known = raw["workspaces"] = raw.get("workspaces") or {}
        existing = next((key for key, value in known.items() if real_path(value) == root), None)
        if existing is not None and name not in (None, existing):
            raise BridgeError("already_exists", phrase("state.folder_taken", path=root, name=existing))
        if existing is None and name in known:
            raise BridgeError("already_exists", phrase("state.name_taken", name=name, path=known[name]))
        name = existing or name or name_for(root, known)
        known[name] = str(root)
        if activate or raw.get("active_workspace") not in known:
            raw["active_workspace"] = name
    return name


def check_name(name: str) -> str:
    """A relay's teams, machines and tokens are named as workspaces are, so no name holds the `/` that joins them."""
    if not NAME.fullmatch(name):
        raise BridgeError("invalid_name", phrase("state.invalid_name", name=name))
    return name


def switch(state: State, name: str) -> None:
    with state.config.edit() as raw:
        root_of(state.config.read(), name)
        raw["active_workspace"] = name


def remove(state: State, name: str) -> None:
    with state.config.edit() as raw:
        root_of(state.config.read(), name)
        del raw["workspaces"][name]
        if raw.get("active_workspace") == name:
            raw["active_workspace"] = next(iter(raw["workspaces"]), "")
    permissions.reset(state.permissions, name)


def root_of(config: Config, name: str) -> Path:
    if name not in config.workspaces:
        known = ", ".join(config.workspaces) or "-"
        raise BridgeError("unknown_workspace", phrase("state.unknown_workspace", name=name, known=known))
    return real_path(config.workspaces[name])


def containing(config: Config, path: Path) -> str | None:
    """The innermost workspace that holds `path`."""
    path = path.expanduser().resolve()
    names = {real_path(value): name for name, value in config.workspaces.items()}
    return next((names[folder] for folder in (path, *path.parents) if folder in names), None)


def _shareable(state: State, path: Path) -> Path:
    root = path.expanduser().resolve()
    if not root.is_dir():
        raise BridgeError("not_found", phrase("state.no_folder", path=path))
    home = Path.home().resolve()
    if root == root.parent or any(
        folder.exists() and os.path.samefile(root, folder) for folder in (home, *home.parents)
    ):
        raise BridgeError("too_broad", phrase("state.too_broad", path=root))
    if root.is_relative_to(state.home):
        raise BridgeError("too_broad", phrase("state.is_state", path=root))
    return root


def name_for(root: Path, known: Mapping[str, str]) -> str:
    """The name that a folder has among the `known` workspaces, or else would be given."""
    stem = re.sub(r"[^\w.-]+", "-", root.name).strip(".-")[:56] or "project"
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if known.get(name, str(root)) == str(root))
