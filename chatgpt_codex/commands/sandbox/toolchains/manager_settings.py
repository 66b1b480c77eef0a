"""The owner's settings for their package managers."""

from __future__ import annotations

import contextlib
import glob
import os
from typing import NamedTuple

from chatgpt_codex.state.home import State

PNPM_STORE = "pnpm_config_store_dir"
"""pnpm reads it from version 11, and older ones through their `rc`."""
# By manager: where it looks under HOME, and the variable that names another file.
_FILES = (
    ("pip", ".config/pip/pip.conf", "PIP_CONFIG_FILE"),
    ("pip", ".pip/pip.conf", ""),
    ("pip", "Library/Application Support/pip/pip.conf", ""),
    ("uv", ".config/uv/uv.toml", "UV_CONFIG_FILE"),
    ("poetry", ".config/pypoetry/config.toml", ""),
    ("poetry", "Library/Application Support/pypoetry/config.toml", ""),
    ("conda micromamba", ".condarc", "CONDARC"),
    ("conda micromamba", ".config/conda/.condarc", ""),
    ("micromamba", ".mambarc", "MAMBARC"),
    ("npm pnpm yarn", ".npmrc", "NPM_CONFIG_USERCONFIG"),
    ("pnpm", ".config/pnpm/rc", ""),
    ("pnpm", "Library/Preferences/pnpm/rc", ""),
    ("yarn", ".yarnrc", ""),
    ("yarn", ".yarnrc.yml", ""),
    ("cargo", ".cargo/config.toml", ""),
    ("cargo", ".cargo/config", ""),
    ("go", ".config/go/env", "GOENV"),
    ("go", "Library/Application Support/go/env", ""),
    ("mvn", ".m2/settings.xml", ""),
    ("mvn", ".m2/toolchains.xml", ""),
    ("gradle", ".gradle/gradle.properties", ""),
    ("gradle", ".gradle/init.gradle", ""),
    ("gradle", ".gradle/init.gradle.kts", ""),
    ("gradle", ".gradle/init.d/*", ""),
    ("gem", ".gemrc", ""),
    ("gem", ".bundle/config", ""),
)
_MOVED_BY = {
    ".cargo": "CARGO_HOME",
    ".gradle": "GRADLE_USER_HOME",
    ".config": "XDG_CONFIG_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".local/share": "XDG_DATA_HOME",
    "go": "GOPATH",
}


class ManagerSettings(NamedTuple):
    managers: str
    name: str
    """Where it is looked for under HOME."""
    path: str
    version: tuple[int, int]


def owner_path(name: str, home: str) -> str:
    """Where the owner keeps what programs look for at `name` under HOME."""
    for top, variable in _MOVED_BY.items():
        moved = os.environ.get(variable, "").partition(os.pathsep)[0] if name.startswith(top + "/") else ""
        if os.path.isabs(moved):
            return os.path.normpath(moved + name[len(top) :])
    return os.path.join(home, name)


def writable_by_chats(state: State) -> tuple[str, ...]:
    """The workspaces, the folders that are opened for writing, and the commands' private ones."""
    workspaces, permissions = state.config.read().workspaces, state.permissions.read()
    opened = (folder for name in workspaces for folder in permissions.of(name).writable_folders)
    return (*map(os.path.expanduser, workspaces.values()), *opened, str(state.home / "scratch"))


def owner_settings() -> list[ManagerSettings]:
    """The files that exist."""
    found, home = [], os.path.expanduser("~")
    for managers, name, variable in _FILES:
        place = os.environ.get(variable) or owner_path(name, home)
        for path in sorted(glob.glob(glob.escape(place[:-1]) + "*")) if name.endswith("*") else [place]:
            with contextlib.suppress(OSError):
                info = os.stat(path)
                own_name = name.replace("*", os.path.basename(path))
                found.append(ManagerSettings(managers, own_name, path, (info.st_mtime_ns, info.st_size)))
    return found
