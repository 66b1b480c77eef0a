"""The owner's package caches, which commands read, and the private ones in which they add to them.

Most private caches are a view of the owner's (`link_tree.py`), brought up to date before a command that may use it.
Gradle and conda read a second cache by themselves. The stores of npm and pnpm hold too many files for a view, so
commands read the owner's while they cannot fetch, and fill their own when they can.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.sandbox.toolchains.link_tree import ViewRules, made_folder, update_view
from chatgpt_codex.commands.sandbox.toolchains.manager_settings import PNPM_STORE, owner_path
from chatgpt_codex.commands.sandbox.toolchains.uv_archives import update_archives
from chatgpt_codex.state.programs import leads_into
from chatgpt_codex.workspace.git import read_small

UV_IS_OFFLINE = re.compile(r"network\s+was\s+disabled|Network\s+connectivity\s+is\s+disabled")
"""What uv says of a package that no cache holds. It then dials nothing, so the proxy cannot tell."""

_LONGEST_UPDATE = 10
_FRESH_SECONDS = 600
_CACHES = "Library/Caches" if sys.platform == "darwin" else ".cache"
_PNPM_HOME = "Library/pnpm" if sys.platform == "darwin" else ".local/share/pnpm"
_UV = ".cache/uv"
_TOP = ViewRules(r"[^.][^/]*")


class _View(NamedTuple):
    programs: str
    """The commands that use it."""
    markers: str
    """Files of a project that may use it from a script."""
    rules: ViewRules


_CARGO = ("cargo maturin", "Cargo.toml")
_GRADLE = ("gradle gradlew", "gradlew settings.gradle settings.gradle.kts")
_MAVEN = ("mvn mvnw", "pom.xml")
_POETRY = ("poetry", "poetry.lock")
_VIEWS = {
    ".cargo/registry": _View(*_CARGO, ViewRules(r".*\.crate|index/.*/objects/\w+/.+", "src")),
    ".cargo/git": _View(*_CARGO, ViewRules(r"checkouts/[^/]+/[^/]+|db/[^/]+/objects/\w+/.+", r".*/FETCH_HEAD")),
    "go/pkg/mod": _View("go", "go.mod go.work", ViewRules(r".*\.(?:zip|mod)", r"(?!cache$|cache/download).*|.*\.lock")),
    ".m2/repository": _View(
        *_MAVEN,
        ViewRules(r"(?!.*-SNAPSHOT/).*\.(?:jar|pom)", r".*\.(?:sha1|md5)", rewritten="maven-metadata-local.xml"),
    ),
    ".m2/wrapper/dists": _View(*_MAVEN, ViewRules(r"[^/]+/[^/]+")),
    ".gradle/wrapper/dists": _View(*_GRADLE, ViewRules(r"[^/]+/[^/]+/[^/]+(?<!\.lck)(?<!\.ok)")),
    ".gradle/jdks": _View(*_GRADLE, ViewRules(r"[^/]+(?<!\.lock)")),
    ".nuget/packages": _View("dotnet", "", ViewRules(r"[^/]+/[^/]+")),
    _UV: _View(
        "uv uvx",
        "uv.lock",
        ViewRules(
            r"simple-.*\.rkyv",
            r"(?!wheels|simple|flat|sdists).*|sdists-v\d+/(?:path|editable)|sdists-.*/src|.*\.lock",
        ),
    ),
    f"{_CACHES}/pypoetry/artifacts": _View(*_POETRY, ViewRules(r".*\.(?:whl|gz|zip)")),
    f"{_CACHES}/pypoetry/cache": _View(*_POETRY, ViewRules("", r".*\.lock")),
    f"{_CACHES}/pypoetry/virtualenvs": _View(*_POETRY, ViewRules(r"(?!envs\.toml).+")),
    ".conda/envs": _View("conda mamba micromamba", "environment.yml", _TOP),
    ".cache/pre-commit": _View("pre-commit git", ".pre-commit-config.yaml", ViewRules("repo.*", r"(?!repo|db\.db$).*")),
    f"{_CACHES}/{'Yarn' if sys.platform == 'darwin' else 'yarn'}": _View(
        "yarn", "yarn.lock", ViewRules(r"v\d+/npm-[^/]+", r".*\.tmp")
    ),
    ".yarn/berry/cache": _View("yarn", ".yarnrc.yml", _TOP),
    ".yarn/berry/metadata": _View("yarn", ".yarnrc.yml", ViewRules(r".*\.json")),
    f"{_CACHES}/pnpm": _View("pnpm", "pnpm-lock.yaml", ViewRules(r".*\.jsonl?", r"(?!metadata|v\d).*")),
    ".cache/node/corepack": _View("corepack pnpm yarn", "package.json", ViewRules(r"v\d+/[^/]+/[^/]+")),
    f"{_CACHES}/ms-playwright": _View(
        "playwright pytest", "package.json", ViewRules(r".+-\d+", r"(?!.+-\d+$).*|mcp.*")
    ),
}
_NPM = (".npm/_cacache/content-v2", ".npm/_cacache/index-v5")
PNPM = f"{_PNPM_HOME}/store"
_GRADLE_MODULES = ".gradle/caches/modules-2"
_CONDA = tuple(
    f"{root}/pkgs"
    for root in ".conda .mamba .local/share/mamba micromamba miniconda3 anaconda3 miniforge3 mambaforge".split()  # noqa: SIM905
)
# A variable that moves a cache, or a setting that does, and what it names.
_MOVED_BY = {
    "GOMODCACHE": "go/pkg/mod",
    "UV_CACHE_DIR": ".cache/uv",
    "PRE_COMMIT_HOME": ".cache/pre-commit",
    "POETRY_CACHE_DIR": f"{_CACHES}/pypoetry",
    "COREPACK_HOME": ".cache/node/corepack",
    "NPM_CONFIG_CACHE": ".npm",
    "npm_config_cache": ".npm",
    "PNPM_HOME": _PNPM_HOME,
    "MAMBA_ROOT_PREFIX": "micromamba",
}
_MOVED_IN = {
    PNPM: ((".npmrc", ".config/pnpm/rc", "Library/Preferences/pnpm/rc"), rb"(?m)^store-dir\s*=\s*(\S.*?)\s*$"),
    ".m2/repository": ((".m2/settings.xml",), rb"<localRepository>\s*([^<]+?)\s*<"),
}
_due: dict[tuple[Path, str], tuple[float, float]] = {}
"""For each view, when a command that names its manager next updates it, and when any command in its project does."""


class SharedCaches(NamedTuple):
    found: Mapping[str, str] = {}
    """By its usual name under HOME, where each of the owner's caches really is."""
    fetches: bool = False
    """Whether commands may reach a registry."""
    pnpm_store: str = ""
    """Where the owner's pnpm has its store, or would make it."""
    toolchain_homes: Mapping[str, str] = {}
    """Variables such as PYENV_ROOT, for the toolchains that the owner has in their usual places."""


def locate_caches(homes: Sequence[str], writable: Sequence[str]) -> dict[str, str]:
    """Where each cache is, or would be. A setting in a folder that is `writable` by chats does not count."""
    found = {}
    for name in (*_VIEWS, *_NPM, PNPM, _GRADLE_MODULES, *_CONDA):
        places = [*_moved(name, writable), *(owner_path(name, home) for home in homes or [os.sep])]
        # Where Yarn 1 keeps root's.
        places += [f"/usr/local/share/{name}"] * (name == ".cache/yarn")
        found[name] = next(filter(os.path.isdir, places), places[0])
    return found


def readable_parts(name: str, place: str, roots: Sequence[str]) -> list[str]:
    """pre-commit also keeps the unstaged changes of every project. Each of its hooks costs a mount."""
    if name != ".cache/pre-commit":
        return [place]
    used = any(os.path.exists(os.path.join(root, _VIEWS[name].markers)) for root in roots)
    return glob.glob(glob.escape(place) + "/repo*") if used else []


def _moved(name: str, writable: Sequence[str]) -> Iterator[str]:
    files, setting = _MOVED_IN.get(name, ((), b""))
    for file in (owner_path(file, os.path.expanduser("~")) for file in files):
        if not leads_into(file, writable) and (found := re.search(setting, read_small(Path(file)))):
            place = os.path.expanduser(os.fsdecode(found[1]).replace("${user.home}", "~"))
            yield from [place] * os.path.isdir(place)
    for variable, folder in _MOVED_BY.items():
        if f"{name}/".startswith(folder + "/") and os.path.isabs(place := os.environ.get(variable, "")):
            yield os.path.normpath(place + name[len(folder) :])


def update_views(caches: SharedCaches, home: Path, folders: Sequence[str], command: str) -> None:
    """For `command`, which runs in the first of a project's `folders`."""
    end = time.monotonic() + _LONGEST_UPDATE
    words = set(re.findall(r"[\w-]+", command))
    for name, source in caches.found.items():
        if (view := _VIEWS.get(name)) is None:
            continue
        started = time.monotonic()
        # A command may have deleted it.
        if (home, name) in _due and not os.path.isdir(f"{home}/{name}"):
            _due.pop((home, name), None)
        if_named, if_marked = _due.get((home, name), (0, 0))
        named = started >= if_named and not words.isdisjoint(view.programs.split())
        markers = (f"{folder}/{marker}" for folder in folders for marker in view.markers.split())
        if named or (started >= if_marked and any(map(os.path.exists, markers))):
            with contextlib.suppress(OSError), made_folder(str(home), name.split("/")) as folder:
                update_view(source, folder, view.rules, end)
                if name == _UV:
                    update_archives(source, folder, folders, command, home.with_name("tmp"), end)
            if (now := time.monotonic()) <= end:
                # So updates take at most a tenth of the time, however large the cache.
                _due[home, name] = (now + (now - started) * 10, now + _FRESH_SECONDS)


def cache_links(found: Mapping[str, str]) -> dict[str, str]:
    """The links in HOME that make up npm's read-only cache."""
    return {name.replace(".npm", ".npm-shared"): found[name] for name in _NPM if name in found}


def own_caches(home: Path) -> dict[str, str]:
    names = {
        "PIP_CACHE_DIR": ".cache/pip",
        "UV_CACHE_DIR": _UV,
        "GOCACHE": ".cache/go-build",
        "npm_config_cache": ".npm",
        # On macOS these two would ask the system for the owner's cache folder.
        **dict.fromkeys(("CLANG_MODULE_CACHE_PATH", "SWIFTPM_MODULECACHE_OVERRIDE"), ".cache/clang"),
    }
    return {variable: str(home / name) for variable, name in names.items()}


def cache_variables(caches: SharedCaches, home: Path, mounts: bool) -> dict[str, str]:
    """`mounts` says that `store_mounts` are made."""
    found = caches.found
    env = {
        # Cargo compiles a crate again when its source has another path, so the owner's build files are left alone.
        "CARGO_BUILD_BUILD_DIR": "{cargo-cache-home}/build/{workspace-path-hash}",
        "COREPACK_HOME": f"{home}/.cache/node/corepack",
        "CONDA_PKGS_DIRS": ",".join([f"{home}/.cache/conda", *(found[name] for name in _CONDA if name in found)]),
        # Neither a cache nor a link to one may end up in the project.
        "UV_LINK_MODE": "copy",
        # pnpm starts over in a project that was installed from a store of another path.
        PNPM_STORE: str(own_store(home)),
    }
    if caches.pnpm_store and (mounts or _reads_pnpm_store(caches)):
        env[PNPM_STORE] = caches.pnpm_store
    if sys.platform == "linux":
        env["XDG_CACHE_HOME"] = f"{home}/.cache"
    if _GRADLE_MODULES in found:
        env["GRADLE_RO_DEP_CACHE"] = os.path.dirname(found[_GRADLE_MODULES])
    if not caches.fetches:
        env.update(UV_OFFLINE="1", npm_config_prefer_offline="true")
        if _NPM[0] in found:
            env["npm_config_cache"] = f"{home}/.npm-shared"
    return env


def store_mounts(caches: SharedCaches, home: Path) -> dict[str, str]:
    """The private folders that appear at a path of the owner's, by that path."""
    if not caches.pnpm_store or _reads_pnpm_store(caches):
        return {}
    return {caches.found.get(PNPM, caches.pnpm_store): str(own_store(home))}


def _reads_pnpm_store(caches: SharedCaches) -> bool:
    return not caches.fetches and PNPM in caches.found


def own_store(home: Path) -> Path:
    """Outside HOME, as a command must not be able to replace what is mounted."""
    return home.with_name("pnpm-store")
