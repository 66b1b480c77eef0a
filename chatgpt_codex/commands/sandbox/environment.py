"""A command's environment. A variable is passed on only if it is a known setting, and never if it looks secret."""

from __future__ import annotations

import functools
import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from chatgpt_codex.commands.sandbox.git_steps import IN_SANDBOX
from chatgpt_codex.commands.sandbox.node_preload import node_options
from chatgpt_codex.commands.sandbox.profile import SandboxProfile
from chatgpt_codex.commands.sandbox.toolchains.caches import cache_variables, own_caches, update_views
from chatgpt_codex.commands.sandbox.toolchains.folders import TOOLCHAIN_VARIABLES
from chatgpt_codex.commands.sandbox.toolchains.settings_copies import without_login
from chatgpt_codex.workspace.redaction import SECRET_VARIABLE, URL_CREDENTIAL
from chatgpt_codex.workspace.status import virtual_environment

_WINDOWS = sys.platform == "win32"
_PASSED = re.compile(
    r"(?i)PATH|USER|LOGNAME|SHELL|LANG|LANGUAGE|TZ|CI|CC|CXX|AR|(?:C|CXX|CPP|LD|MAKE|RUST)FLAGS|CPATH|MANPATH"
    r"|(?:LD_|DYLD_)?LIBRARY_PATH|PKG_CONFIG_PATH|MACOSX_DEPLOYMENT_TARGET|GO(?:FLAGS|OS|ARCH|PROXY|TOOLCHAIN)"
    r"|GO(?:SUMDB|NOSUMDB|PRIVATE|NOPROXY)|YARN_(?:REGISTRY|NPM_REGISTRY_SERVER)|CARGO_REGISTRIES_\w+_INDEX"
    r"|UV_(?:FIND_LINKS|NATIVE_TLS|SYSTEM_CERTS)"
    r"|(?:HTTPS?|ALL|NO)_PROXY|NODE_(?:PATH|OPTIONS|ENV)|NPM_CONFIG_REGISTRY|GEM_PATH|GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL)"
    r"|GIT_(?:CONFIG|ATTR)_NOSYSTEM|GIT_LFS_SKIP_SMUDGE"
    r"|(?:LC_|PYTHON|PYENV_|PIP_|CONDA_|NVM_|RUSTUP_|RUST_|CMAKE_|COREPACK_|ASDF_|RBENV_|NIX_|CGO_)\w*|UV_\w*INDEX\w*"
    r"|SYSTEM(?:ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|OS|PROCESSOR_\w+|NUMBER_OF_PROCESSORS|(?:COMMON)?PROGRAM.+"
    r"|USER(?:NAME|PROFILE|DOMAIN)|HOME(?:DRIVE|PATH)|(?:LOCAL)?APPDATA|ALLUSERSPROFILE|PSMODULEPATH|INCLUDE|LIB|LIBPATH"
)
_PASSED_UNCONFINED = re.compile(r"HOME|TMPDIR|TEMP|TMP|XDG_\w+|CARGO_HOME|GOPATH|SSH_AUTH_SOCK|DOCKER_HOST|DISPLAY")
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER"), "cat"),
    # An editor that changes nothing: git keeps a merge's message, and refuses an empty one.
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PYTHONUNBUFFERED", "PIP_NO_INPUT", "GH_PROMPT_DISABLED"), "1"),
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "PYTHONIOENCODING": "utf-8",
    "npm_config_update_notifier": "false",
}
_CHANGE_OF_FOLDER = re.compile(r"""(?:^|[;&|(\n])\s*(?:cd|pushd)\s+(?:"([^"$`]+)"|'([^']+)'|([^\s;&|)$`"']+))""")
_POETRY_INSTALLS = re.compile(r"\bpoetry\s+(?:add|install|remove|sync|update)\b")
_MOST_CHANGES = 8


def command_environment(
    profile: SandboxProfile, cwd: Path | None = None, confined: bool = True, command: str = "", mounts: bool = False
) -> dict[str, str]:
    """Also updates the caches that `command` may use. An unconfined one keeps the owner's home and temp folders."""
    env = {**_inherited(confined), **_UNATTENDED}
    folders = list(dict.fromkeys(_project_folders(profile, cwd or profile.root, command)))
    if confined:
        env.update(_private_variables(profile, folders, command, mounts))
        if not _WINDOWS:
            update_views(profile.caches, profile.scratch.home, folders, command)
    if not _WINDOWS and not env.keys() & {"LANG", "LC_ALL", "LC_CTYPE"}:
        env["LANG"] = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
    venv = next((os.path.join(folder, name) for folder in folders if (name := virtual_environment(folder))), None)
    programs = [os.path.join(folder, "node_modules", ".bin") for folder in folders]
    if venv is not None:
        env["VIRTUAL_ENV"] = venv
        programs.insert(0, os.path.join(venv, "Scripts" if _WINDOWS else "bin"))
    # The last serves a `cd` that only the shell can work out.
    env["PATH"] = os.pathsep.join([*programs, env.get("PATH", os.defpath), os.path.join("node_modules", ".bin")])
    return env


def _private_variables(profile: SandboxProfile, folders: Sequence[str], command: str, mounts: bool) -> dict[str, str]:
    home, temp, caches = profile.scratch.home, profile.scratch.temp, profile.caches
    env = {**temp_variables(str(temp)), "HOME": str(home), "GIT_CONFIG_GLOBAL": profile.git_config, IN_SANDBOX: "1"}
    env.update(own_caches(home))
    if _WINDOWS:
        # There the managers find the owner's profile folder, which is readable, whatever HOME says.
        return env
    env |= {
        **{name: place for name, place in caches.toolchain_homes.items() if name not in os.environ},
        **cache_variables(caches, home, mounts),
        # Java takes its folders from the system, not from variables.
        "JAVA_TOOL_OPTIONS": f'-Duser.home="{home}"' + f' -Djava.io.tmpdir="{temp}"' * (not mounts),
        # A daemon would end with its command.
        "GRADLE_OPTS": "-Dorg.gradle.daemon=false",
    }
    if not any(os.path.exists(f"{folder}/node_modules/.yarn-state.yml") for folder in folders):
        # Without node_modules, Yarn has the project load its packages from the cache, which the owner must reach too.
        env["YARN_ENABLE_GLOBAL_CACHE"] = "false"
    if not mounts and (options := node_options(profile)):
        env["NODE_OPTIONS"] = " ".join([*options, _inherited(True).get("NODE_OPTIONS", "")])
    if caches.fetches and _POETRY_INSTALLS.search(command):
        # The owner's environment is read-only. Poetry makes one in the project, for both, if it does not find that.
        env.update(POETRY_VIRTUALENVS_IN_PROJECT="true", POETRY_VIRTUALENVS_PATH=f"{home}/.cache/no-environments")
    return env


def temp_variables(folder: str) -> dict[str, str]:
    """zsh's here-documents, and the cache of Apple's `git`, `make` and `python3`, do not go by TMPDIR."""
    named = {"TMPPREFIX": os.path.join(folder, "zsh"), "xcrun_db": os.path.join(folder, "xcrun_db")}
    return {**dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folder), **named}


def _project_folders(profile: SandboxProfile, cwd: Path, command: str) -> Iterator[str]:
    """Where the project's own programs may be installed: nearest first, from where the command first works."""
    places = [cwd]
    for change in itertools.islice(_CHANGE_OF_FOLDER.finditer(command), _MOST_CHANGES):
        tried = (Path(os.path.normpath(start / "".join(change.groups("")))) for start in (places[-1], cwd))
        places += [place for place in tried if place.is_relative_to(profile.root) and os.path.isdir(place)][:1]
    starts_elsewhere = len(places) > 1 and _CHANGE_OF_FOLDER.match(command)
    for place in places[1:] if starts_elsewhere else places:
        yield from map(str, (place, *place.parents)[: len(place.parts) - len(profile.root.parts) + 1])
    if profile.origin != profile.root:
        yield str(profile.origin)


@functools.cache
def _inherited(confined: bool) -> dict[str, str]:
    settings = {
        name: without_login(value) if re.search("(?i)INDEX|REGISTRY|GOPROXY", name) else value
        for name, value in os.environ.items()
        if (_PASSED.fullmatch(name) or name in TOOLCHAIN_VARIABLES) and not SECRET_VARIABLE.search(name)
    }
    if confined and not _WINDOWS:
        # The file that it names has a copy in the usual place.
        settings.pop("PIP_CONFIG_FILE", None)
    owners = {name: value for name, value in os.environ.items() if not confined and _PASSED_UNCONFINED.fullmatch(name)}
    return {name: value for name, value in {**settings, **owners}.items() if not URL_CREDENTIAL.search(value)}
