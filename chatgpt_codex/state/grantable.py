"""What a client may ask the owner for. Whatever would undo the sandbox is refused here, so no tap can grant it.

A value is checked when it is asked for and again when it is granted, as a link may have been swapped in meanwhile.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import urlsplit

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import real_path
from chatgpt_codex.state.home import State
from chatgpt_codex.state.hosts import LOCALHOST, Host, parse_host
from chatgpt_codex.state.json_file import JsonFile
from chatgpt_codex.state.permissions import Allowed

Kind = Literal["packages", "host", "network", "secret", "folder", "workspace", "push", "fetch"]

SETTINGS = {"packages": "packages", "network": "network", "host": "hosts", "secret": "secrets", "folder": "folders"}
"""The field of `Allowed` that each kind of permission sets. The other kinds are carried out once."""
MAX_VALUE = 400
_SYSTEM = ("/proc", "/sys", "/dev", "/run", "/var", "/etc", "/boot", "/private", "/System", "/Library")
_PROGRAMS = ("/usr", "/opt", "/bin", "/sbin", "/lib", "/lib64", "/nix", "/snap", "/Applications")
_WINDOWS_PROGRAMS = ("SystemRoot", "ProgramFiles", "ProgramFiles(x86)", "ProgramData")
# Browsers keep their cookies in these, and other programs their keys.
_SETTINGS_IN_HOME = ("library", "appdata", "snap")


def grantable(state: State, kind: Kind, value: str) -> str:
    """`value` as it would be granted."""
    if kind in ("packages", "network"):
        return ""
    if not value and kind in ("push", "fetch"):
        return value
    if not value or len(value) > MAX_VALUE or not value.isprintable():
        raise BridgeError("invalid_arguments", phrase("grant.invalid_value", kind=kind, most=MAX_VALUE))
    if kind == "host":
        return str(_host(state, value))
    if kind == "secret":
        return _secret(value)
    return str(_folder(state, value, kind == "workspace")) if kind in ("folder", "workspace") else value


def list_entry(kind: Kind, value: str) -> str:
    """What granting a value adds to its list in `Allowed`; for a switch, nothing."""
    return f"/{value}" if kind == "secret" else value


def is_granted(allowed: Allowed, kind: Kind, value: str) -> bool:
    """Whether a permission with a `grantable` value is in force."""
    if kind == "host":
        return allowed.network or parse_host(value).is_among(allowed.hosts)
    if kind == "secret":
        return list_entry(kind, value) in allowed.secrets
    if kind == "folder":
        return value in (*allowed.folders, *allowed.writable_folders)
    return kind in ("network", "packages") and (allowed.network or (kind == "packages" and allowed.packages))


def own_ports(state: State) -> set[int]:
    """The ports of the bridge and its console, which no command may reach."""
    console = JsonFile(state.console_path, lambda fields: fields.number("port", 0)).read()
    return {state.config.read().port, console} - {0}


def _host(state: State, value: str) -> Host:
    host, config = parse_host(value), state.config.read()
    address, public = host.address, urlsplit(config.base_url)
    own = (address or host.name == LOCALHOST) and host.port in own_ports(state)
    public_port = public.port or (443 if public.scheme == "https" else 80)
    if own or (host.name == public.hostname and public_port in host.ports):
        raise _local("own_port", value)
    if host.name.startswith("*"):
        raise _local("wildcard", value)
    if address and (address.is_link_local or address.is_multicast or address.is_unspecified or address.is_reserved):
        raise _local("special_address", value)
    return host


def _secret(value: str) -> str:
    # It becomes a pattern, in which a full-width star is a star.
    path, wildcard = PurePosixPath(value), re.search(r"[][*?{}\\]", unicodedata.normalize("NFKC", value))
    if path.is_absolute() or not path.parts or ".." in path.parts or wildcard:
        raise BridgeError("invalid_arguments", phrase("grant.invalid_secret"))
    return str(path)


def _folder(state: State, value: str, writable: bool) -> Path:
    given = Path(os.path.expanduser(value))
    # Windows sends the owner's credentials to a network path that is merely looked at.
    if not given.is_absolute() or re.match(r"[/\\]{2}", value):
        raise BridgeError("invalid_arguments", phrase("grant.invalid_folder"))
    folder = real_path(given)
    problem = _problem_reading(state, folder) or (writable and _problem_writing(state, folder))
    if problem:
        raise _local(problem, value)
    if not str(folder).isprintable() or len(str(folder)) > MAX_VALUE:
        raise BridgeError("invalid_arguments", phrase("grant.invalid_folder"))
    if not folder.is_dir() and (not writable or os.path.lexists(folder)):
        raise BridgeError("not_found", phrase("state.no_folder", path=value))
    return folder


def _problem_reading(state: State, folder: Path) -> str:
    home, temp = real_path(Path.home()), real_path(tempfile.gettempdir())
    in_home = _within(folder, home)
    names = [name.casefold() for name in folder.parts[len(home.parts) if in_home else 1 :]]
    another_home = not in_home and any(name in ("home", "users") for name in names[-2:])
    if _within(home, folder) or _within(temp, folder) or os.path.ismount(folder) or another_home:
        return "too_broad"
    if any(_overlap(folder, path) for path in state.private_paths):
        return "state"
    hidden = any(name.startswith(".") or name == "appdata" for name in names)
    linked = any(_overlap(target, folder) for target in _linked_settings(home))
    if hidden or linked or (in_home and names[0] in _SETTINGS_IN_HOME):
        return "settings"
    system = not in_home and not _within(folder, temp) and any(_within(folder, Path(path)) for path in _SYSTEM)
    sockets = filter(None, map(os.environ.get, ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")))
    return "system" if system or any(_overlap(folder, real_path(path)) for path in sockets) else ""


def _problem_writing(state: State, folder: Path) -> str:
    programs = [*_PROGRAMS, *map(os.environ.get, _WINDOWS_PROGRAMS), *os.get_exec_path()]
    programs += [sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(__file__))]
    if any(_overlap(folder, real_path(path)) for path in programs if path and os.path.isabs(path)):
        return "programs"
    # The same files under a second name would escape the first one's permissions.
    shared = state.config.read().folders
    return "nested" if any(root != folder and _overlap(folder, root) for root in shared) else ""


def _linked_settings(home: Path) -> Iterator[Path]:
    """Where the owner's dotfiles really are."""
    for pattern in (".*", ".config/*", ".ssh/*"):
        with contextlib.suppress(OSError):
            yield from (real_path(path) for path in home.glob(pattern) if path.is_symlink())


def _within(path: Path, folder: Path) -> bool:
    """Letter case aside, as many file systems ignore it."""
    return Path(str(path).casefold()).is_relative_to(str(folder).casefold())


def _overlap(one: Path, other: Path) -> bool:
    return _within(one, other) or _within(other, one)


def _local(problem: str, value: str) -> BridgeError:
    return BridgeError("permission_denied", phrase("grant.local", value=value, why=phrase(f"grant.why_{problem}")))
