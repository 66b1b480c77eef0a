"""The secret files, tool settings and repositories that a command must be kept from.

What was protected once stays so for as long as it exists. The inventory alone would not do: a command could close a
folder, or make it look like installed packages, so that the next scan overlooks the secrets in it.

A file with a secret's name is shown only while it holds what is readable anyway, or what a chat wrote.
Being tracked is not enough, as a command can put any name in the index.
"""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import posixpath
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.sandbox.access import mode_of, reopen
from chatgpt_codex.commands.sandbox.private_folders import PrivateFolders
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.json_file import JsonFile, JsonObject
from chatgpt_codex.workspace.fs import PathSandbox, is_passed_over, is_unsearched, open_dir, read_one
from chatgpt_codex.workspace.git import SMALL_BYTES, Git, Repository, read_small
from chatgpt_codex.workspace.inventory import ProtectedPaths, read_entries
from chatgpt_codex.workspace.workspace import WorkspaceTools

_FILES_JUDGED_SINGLY = 200
_TEMPLATES = (".env.example", ".env.sample", ".env.template", ".env.dist")


class KnownPaths(NamedTuple):
    guarded: ProtectedPaths
    made: tuple[str, ...]
    """The repositories that appeared while a command ran, such as a build's downloads."""


def find_protected(workspace: WorkspaceTools, scratch: PrivateFolders, root: Path, running: bool = False) -> KnownPaths:
    """Under `root`: the workspace's folder, or a work tree, which as a copy of it holds the same names."""
    document = JsonFile(scratch.temp.with_name("guarded.json"), _parse)
    known = document.read()
    guarded = _with_overlooked(workspace, known.guarded)
    new = set(guarded.repositories) - set(known.guarded.repositories) if running else set()
    found = KnownPaths(guarded, tuple(name for name in guarded.repositories if name in new or name in known.made))
    if found != known:
        # A full disk must not stop the command that could free it.
        with contextlib.suppress(OSError), document.edit() as raw:
            raw.update(guarded._asdict(), made=found.made)
    return (
        found if root == workspace.root else KnownPaths(ProtectedPaths(*(_existing(root, set(n)) for n in guarded)), ())
    )


def remember_secrets(scratch: PrivateFolders, names: Sequence[str]) -> None:
    """For secrets that a command is about to move, perhaps to where no scan looks."""
    with JsonFile(scratch.temp.with_name("guarded.json"), _parse).edit() as raw:
        raw["secrets"] = sorted({*raw.get("secrets", ()), *names})


def _parse(fields: JsonObject) -> KnownPaths:
    return KnownPaths(ProtectedPaths(*map(fields.texts, ProtectedPaths._fields)), fields.texts("made"))


def _with_overlooked(workspace: WorkspaceTools, known: ProtectedPaths) -> ProtectedPaths:
    root, rules, found = workspace.root, workspace.paths.rules(), workspace.inventory.protected()
    linked = _linked_secrets(workspace.paths)
    if set(found.repositories) - {".git"}:
        # A nested repository's config may include a file with credentials.
        workspace.paths.credentials.watch(found.repositories)
    found = found if workspace.paths.rules() is rules else workspace.inventory.protected()
    found = found._replace(secrets=tuple({*found.secrets, *linked}))
    # Looking for each one also opens the way to it again.
    still = (_existing(root, set(names)) for names in known)
    lost = ProtectedPaths(*(tuple(set(old) - set(new)) for old, new in zip(still, found)))
    secrets = tuple(name for name in lost.secrets if workspace.paths.is_hidden(name, os.path.isdir(root / name)))
    return ProtectedPaths(*(tuple(sorted(old + new)) for old, new in zip(lost._replace(secrets=secrets), found)))


def _linked_secrets(paths: PathSandbox) -> list[str]:
    """Those that links lead to, where the inventory does not look."""
    rules = paths.rules()
    assert rules.links
    rules.links.follow(rules, [link for link, _ in rules.links.known])
    targets = [target for _, target in rules.links.known if is_passed_over(target)]
    found = [
        name for name in _existing(paths.root, set(targets)) if rules.is_hidden(name, os.path.isdir(paths.root / name))
    ]
    pending = list(set(targets).difference(found))
    for folder in pending:
        with contextlib.suppress(OSError):
            if _reach(paths.root, folder):
                with paths.folder(folder) as handle:
                    entries = read_entries(handle, f"{folder}/", rules)
                found += entries.protected.secrets
                pending += (f"{folder}/{name}" for name in entries.folders if not is_unsearched(name))
    return found


def _existing(root: Path, names: set[str]) -> tuple[str, ...]:
    folders = {folder for folder in {name.rpartition("/")[0] for name in names} if _reach(root, folder)}
    return tuple(name for name in sorted(names) if name.rpartition("/")[0] in folders and mode_of(f"{root}/{name}"))


def _reach(root: Path, folder: str) -> bool:
    above = itertools.accumulate([str(root), *filter(None, folder.split("/"))], os.path.join)
    return all(stat.S_ISDIR(mode_of(path)) and reopen(path) for path in above)


class SecretFiles(NamedTuple):
    """Each path is relative to the root."""

    hidden: list[str]
    shown: dict[str, object]
    """Each with its stat key from before it was read."""
    untracked: list[str]
    """Those that git must not pick up, even where they are shown."""
    tracked_copies: dict[str, bytes]
    """For a hidden file that git tracks, the version that git holds."""


def judge_secrets(paths: PathSandbox, root: Path, repository: Repository | None, tops: Sequence[str]) -> SecretFiles:
    """`tops` are the secret files and folders under `root`, which is the workspace or a work tree of it."""
    files = {top: list(itertools.islice(_files_in(root, top), _FILES_JUDGED_SINGLY)) for top in tops}
    names = tuple(itertools.chain(*files.values()))
    held = _held_by_git(root, names, read_one(f"{repository.git_dir}/index")) if repository and names else {}
    folders = {folder for folder, name in map(posixpath.split, names) if name.startswith(".env")}
    templates = (template for folder in folders for template in templates_beside(os.path.join(root, folder)))
    public, rules = set(map(plain, (*held.values(), *templates))) - {b""}, paths.rules()
    has_authored, keys = not paths.authored.is_empty(), dict[str, object]()

    def is_shown(name: str) -> bool:
        if not (public or has_authored or name in held):
            return not rules.is_hidden(name)
        keys[name] = read_one(f"{root}/{name}")
        if not rules.is_hidden(name):
            return True
        content = read_small(root / name)
        unchanged = name in held and plain(content) == plain(held[name])
        return len(content) < SMALL_BYTES and (unchanged or plain(content) in public or paths.authored.holds(content))

    hidden, shown = [], []
    for top, inside in files.items():
        kept = list(itertools.filterfalse(is_shown, inside))
        # A folder is hidden whole unless git would then take files of its own for deleted.
        whole = len(inside) == _FILES_JUDGED_SINGLY or (kept == inside and held.keys().isdisjoint(inside))
        hidden += [top] if whole else kept
        shown += [] if whole else sorted(set(inside) - set(kept))
    untracked = [*hidden, *(name for name in names if name not in held and rules.is_hidden(name))]
    tracked = {name: held[name] for name in hidden if name in held}
    return SecretFiles(hidden, {name: keys.get(name) for name in shown}, sorted(set(untracked)), tracked)


def _files_in(root: Path, top: str) -> Iterator[str]:
    if not os.path.isdir(f"{root}/{top}"):
        return iter([top])
    paths = (root / top).rglob("*")
    return (path.relative_to(root).as_posix() for path in paths if not path.is_symlink() and not path.is_dir())


@functools.lru_cache(maxsize=16)
def _held_by_git(root: Path, secrets: Sequence[str], _index: object) -> dict[str, bytes]:
    names = [name for name in secrets if name.isprintable()]
    try:
        answer = io.BytesIO(Git(root).run("cat-file", "--batch", stdin="".join(f":0:./{n}\n" for n in names).encode()))
    except BridgeError:
        return {}
    held = {}
    for name in names:
        if header := re.fullmatch(rb"[0-9a-f]+ \w+ (\d+)\n", answer.readline()):
            held[name] = answer.read(int(header[1]) + 1)[:-1]
    return held


def templates_beside(folder: str) -> list[bytes]:
    """Opened through no link, as a command could name one like a template and point it at a secret."""
    found = []
    for name in _TEMPLATES:
        with contextlib.suppress(OSError), open_dir(folder, ()) as handle:
            if stat.S_ISREG(handle.lstat(name).st_mode):
                with open(handle.open(name), "rb") as file:
                    found.append(file.read(SMALL_BYTES))
    return found


def plain(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")
