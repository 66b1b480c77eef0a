"""What a command may read outside its workspace: the system and the installed toolchains, less their credentials.

Only the owner's environment and folders are consulted. No path that passes through a workspace is, since a command
could plant a link there to whatever it would like to read.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.sandbox.access import Access, AccessRules, access_to, is_within
from chatgpt_codex.commands.sandbox.toolchains.caches import PNPM, SharedCaches, locate_caches, readable_parts
from chatgpt_codex.commands.sandbox.toolchains.link_tree import entries_in
from chatgpt_codex.commands.sandbox.toolchains.manager_settings import owner_path, writable_by_chats
from chatgpt_codex.commands.sandbox.toolchains.settings_copies import CREDENTIAL, certificate_files, settings_copies
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.state.programs import leads_into, trusted_path
from chatgpt_codex.workspace.fs import SecretRules
from chatgpt_codex.workspace.git import read_small

_FRESH_SECONDS = 60
_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /etc/resolv.conf /opt /snap /sys/devices/system /gnu/store
    /nix/store /nix/var/nix/profiles /run/current-system /home/linuxbrew/.linuxbrew
    /System/Library /System/Cryptexes /System/Volumes/Preboot /Library /Applications
    /private/var/db/timezone /private/var/db/dyld /private/var/db/xcode_select_link /private/var/select
"""
_PRIVATE_IN_SYSTEM = "/Library/Keychains /opt/homebrew/var /usr/local/var /home/linuxbrew/.linuxbrew/var"
_IN_HOME = """
    .pyenv .nvm .fnm .volta .bun .deno .rustup .cargo/bin .cargo/config.toml .asdf .rbenv .rvm .sdkman .ghcup .opam
    .dotnet .rye .pixi .virtualenvs miniconda3 anaconda3 miniforge3 mambaforge micromamba .linuxbrew
    .nix-profile .tool-versions .local/lib .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/python
    .local/share/uv/tools .local/share/mise .config/mise/config.toml .local/share/fnm .local/share/virtualenvs
    .local/share/pdm/python .local/share/mamba/envs Library/Python
"""
# Told where a toolchain really is, a manager writes no path through the private HOME into a project.
_NAMED_BY = {
    ".local/share/uv/python": "UV_PYTHON_INSTALL_DIR",
    ".local/share/mise": "MISE_DATA_DIR",
    ".pyenv": "PYENV_ROOT",
    ".rustup": "RUSTUP_HOME",
    ".asdf": "ASDF_DATA_DIR",
    ".rbenv": "RBENV_ROOT",
    ".volta": "VOLTA_HOME",
}
TOOLCHAIN_VARIABLES = """
    PYENV_ROOT NVM_DIR FNM_DIR VOLTA_HOME BUN_INSTALL DENO_INSTALL RUSTUP_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
    RBENV_ROOT SDKMAN_DIR GOROOT JAVA_HOME DOTNET_ROOT ANDROID_HOME CONDA_PREFIX MAMBA_ROOT_PREFIX HOMEBREW_PREFIX
    UV_PYTHON_INSTALL_DIR GEM_HOME PYTHONUSERBASE PLAYWRIGHT_BROWSERS_PATH SDKROOT DEVELOPER_DIR
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT
    CARGO_HTTP_CAINFO
""".split()  # noqa: SIM905
_PARTS_OF_PREFIX = ("bin", "lib", "lib64", "libexec", "include")
_SIGNS_OF_TOOLCHAIN = ("pyvenv.cfg", "conda-meta", "Cellar", "lib/node_modules", "lib/rustlib", "pkg/tool", "jmods")
_MAY_HOLD_CREDENTIALS = ("npmrc", "pip.conf", ".condarc", "condarc", "config.toml", "gitconfig", "environment")
_DEPTH_IN_ETC = 3


class Toolchains(NamedTuple):
    readable: dict[str, str]
    """Each path as programs name it, and where it really is."""
    hidden: tuple[str, ...]
    in_home: dict[str, str]
    """What programs look for under HOME, and where it is."""
    caches: dict[str, str]
    """The same for the packages that the owner has fetched."""
    pnpm_store: str
    """Where the owner's is or would be. Empty if they have no pnpm."""
    settings: dict[str, bytes]
    """The copies of the package managers' settings, by their names under HOME."""

    def shared(self, allowed: Allowed, rules: AccessRules) -> SharedCaches:
        remote = any(not re.match(r"localhost\b|127\.|\[::1\]", host) for host in allowed.hosts)
        homes = {variable: self.in_home[name] for name, variable in _NAMED_BY.items() if name in self.in_home}
        # Nothing can be mounted at a path that is missing from a read-only folder, or that a command can change.
        access, store = access_to(rules, self.caches.get(PNPM, self.pnpm_store)), self.pnpm_store
        mountable = access is Access.NONE or (access is Access.READ and PNPM in self.caches)
        fetches = allowed.network or allowed.packages or remote
        return SharedCaches(self.caches, fetches, store * mountable, homes)


def find_toolchains(state: State) -> Toolchains:
    roots = tuple(map(os.path.expanduser, state.config.read().workspaces.values()))
    return _find(state, roots, writable_by_chats(state), int(time.monotonic() / _FRESH_SECONDS))


def credentials_in(folder: str) -> Iterator[str]:
    """The secret files and folders at the top of `folder` and of its `etc`."""
    names = _secret_names()
    for entry in (*entries_in(folder), *entries_in(os.path.join(folder, "etc"))):
        named = names.is_hidden(f"{os.path.basename(folder)}/{entry.name}", entry.is_dir(follow_symlinks=False))
        if not entry.is_symlink() and (named or _holds_credential(entry.path)):
            yield entry.path


@functools.cache
def _secret_names() -> SecretRules:
    return SecretRules((), (), ())


@functools.lru_cache(maxsize=1)
def _find(state: State, roots: Sequence[str], writable: Sequence[str], _period: int) -> Toolchains:
    closed, writable = (list(map(os.path.realpath, paths)) for paths in ((*roots, str(state.home)), writable))
    opened = [folder for folder in writable if not leads_into(folder, closed)]

    def is_safe(path: str, real: str = "") -> bool:
        """Whether no chat can have chosen where it leads. A toolchain may lie in a folder that is open for writing."""
        left = [folder for folder in opened if not is_within(real or os.path.realpath(path), folder)]
        return not leads_into(path, [*closed, *left])

    # WSL puts Windows' own folders on PATH, and their programs would run outside the sandbox.
    folders = [folder for folder in trusted_path(state) if not re.match("/mnt/[a-z]/", folder) and is_safe(folder)]
    homes = _homes(folders)
    in_home, places = _locate(homes), locate_caches(homes, writable)
    parts = {name: readable_parts(name, place, roots) for name, place in places.items()}
    wanted = [*_SYSTEM.split(), *in_home.values(), *(path for paths in parts.values() for path in paths)]
    settings = settings_copies(is_safe)
    wanted += certificate_files(settings)
    wanted += [os.environ.get(name, "") for name in TOOLCHAIN_VARIABLES]
    for folder in folders:
        wanted += _installation(folder, homes)
        if not folder.startswith(("/usr/bin", "/usr/sbin", "/bin", "/sbin")):
            links = {entry.path: os.path.realpath(entry.path) for entry in entries_in(folder) if entry.is_symlink()}
            wanted += (
                path for link, real in links.items() if is_safe(link, real) for path in _behind(link, real, homes)
            )
    readable = {os.path.normpath(path): os.path.realpath(path) for path in dict.fromkeys(wanted) if os.path.isabs(path)}
    readable = {
        path: real
        for path, real in readable.items()
        if os.path.exists(real) and not _is_shared(real, homes) and not _holds_credential(real) and is_safe(path, real)
    }
    hidden = [*homes, *_PRIVATE_IN_SYSTEM.split(), *_owner_only(os.path.realpath("/etc"), _DEPTH_IN_ETC)]
    hidden += (path for folder in set(readable.values()) for path in credentials_in(folder))
    # The bridge itself copies from a cache, so no chat may be able to put a link there meanwhile.
    used = (name for name in parts if not readable.keys().isdisjoint(parts[name]))
    caches = {name: os.path.realpath(places[name]) for name in used if not leads_into(places[name], writable)}
    has_pnpm = PNPM in caches or any(os.path.exists(os.path.join(folder, "pnpm")) for folder in folders)
    store = places[PNPM] if PNPM in caches else os.path.realpath(places[PNPM]) * has_pnpm
    return Toolchains(readable, tuple(filter(os.path.exists, hidden)), in_home, caches, store, settings)


def _homes(folders: Sequence[str]) -> list[str]:
    """HOME may point elsewhere than where the toolchains were installed."""
    homes = [os.path.expanduser("~")]
    tops = {name.partition("/")[0] for name in _IN_HOME.split() if name.startswith(".")}
    homes += (str(place.parent) for folder in folders for place in Path(folder).parents if place.name in tops)
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):
            homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    system = _SYSTEM.split()
    return [home for home in dict.fromkeys(map(os.path.realpath, homes)) if home not in (os.sep, "/usr/sbin", *system)]


def _locate(homes: Sequence[str]) -> dict[str, str]:
    found = {}
    for name in _IN_HOME.split():
        if place := next(filter(os.path.exists, (owner_path(name, home) for home in homes)), None):
            found[name] = place
    return found


def _installation(folder: str, homes: Sequence[str]) -> list[str]:
    """A folder of programs with what they need: all that is above it only if that is plainly a toolchain."""
    prefix, name = os.path.split(os.path.normpath(folder))
    if name not in ("bin", "sbin", "condabin") or prefix in homes:
        return [folder]
    if any(os.path.exists(os.path.join(prefix, sign)) for sign in _SIGNS_OF_TOOLCHAIN) and not _is_shared(
        prefix, homes
    ):
        return [folder, prefix]
    return [folder, *(os.path.join(prefix, part) for part in _PARTS_OF_PREFIX)]


def _behind(link: str, target: str, homes: Sequence[str]) -> list[str]:
    """What a link on PATH needs."""
    if not os.path.isfile(target) or not os.access(target, os.X_OK):
        return []
    step = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
    before, packages, _ = target.partition("/node_modules/")
    folder = os.path.dirname(target)
    around = [before + packages] if packages else _installation(folder, homes) if folder.endswith("/bin") else []
    return [step, target, *around]


def _is_shared(folder: str, homes: Sequence[str]) -> bool:
    """Whether it holds much besides a toolchain."""
    general = os.path.basename(folder) in ("tmp", ".local", ".config", ".cache", "")
    return general or any(is_within(home, folder) for home in homes if folder not in ("/usr", "/opt"))


def _holds_credential(path: str) -> bool:
    return os.path.basename(path) in _MAY_HOLD_CREDENTIALS and CREDENTIAL.search(read_small(Path(path))) is not None


def _owner_only(folder: str, depth: int) -> Iterator[str]:
    """What this user can read and others cannot. For root that is every password and host key."""
    for entry in entries_in(folder):
        with contextlib.suppress(OSError):
            info = entry.stat(follow_symlinks=False)
            if not info.st_mode & stat.S_IROTH:
                filled = entries_in(entry.path) if entry.is_dir() else info.st_size
                yield from [entry.path] if filled and os.access(entry.path, os.R_OK) else []
            elif stat.S_ISDIR(info.st_mode) and depth > 1:
                yield from _owner_only(entry.path, depth - 1)
