"""Which files with a secret's name are kept from commands: all but those that hold only what is readable anyway.

Being tracked is not enough to be shown, as a command can put any name in the index.
"""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.access import stamp
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.git import Git
from chatgpt_codex.workspace.paths import PathSandbox
from chatgpt_codex.workspace.repository import SMALL_BYTES, Repository, read_small

_FILES_JUDGED_SINGLY = 200
_TEMPLATES = (".env.example", ".env.sample", ".env.template", ".env.dist")


class SecretFiles(NamedTuple):
    """Each path is relative to the root."""

    hidden: list[str]
    untracked: list[str]
    """Those that git must not pick up, even where they are shown."""
    stand_ins: dict[str, bytes]
    """For a hidden file that git tracks, the version that git holds."""


def judge_secrets(paths: PathSandbox, root: Path, repository: Repository | None, tops: Sequence[str]) -> SecretFiles:
    """`tops` are the secret files and folders under `root`, which is the workspace or a work tree of it."""
    files = {top: list(itertools.islice(_files_in(root, top), _FILES_JUDGED_SINGLY)) for top in tops}
    names = tuple(itertools.chain(*files.values()))
    held = _held_by_git(root, names, stamp(repository.git_dir / "index")) if repository and names else {}
    public = {*map(_plain, held.values()), *_templates(paths, names)} - {b""}

    def is_shown(name: str) -> bool:
        if not paths.is_hidden(name):
            return True
        content = read_small(root / name) if public or name in held else b""
        unchanged = name in held and _plain(content) == _plain(held[name])
        return len(content) < SMALL_BYTES and (unchanged or _plain(content) in public)

    hidden = []
    for top, inside in files.items():
        kept = list(itertools.filterfalse(is_shown, inside))
        # A folder is hidden whole unless git would then take files of its own for deleted.
        whole = len(inside) == _FILES_JUDGED_SINGLY or (kept == inside and held.keys().isdisjoint(inside))
        hidden += [top] if whole else kept
    untracked = [*hidden, *(name for name in names if name not in held and paths.is_hidden(name))]
    return SecretFiles(hidden, sorted(set(untracked)), {name: held[name] for name in hidden if name in held})


def _files_in(root: Path, top: str) -> Iterator[str]:
    paths = (root / top).rglob("*") if (root / top).is_dir() else [root / top]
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


def _templates(paths: PathSandbox, secrets: Sequence[str]) -> Iterator[bytes]:
    """Opened through no link, as a command could name one like a template and point it at a secret."""
    folders = {folder for folder, name in map(posixpath.split, secrets) if name.startswith(".env")}
    for name in itertools.starmap(posixpath.join, itertools.product(folders, _TEMPLATES)):
        if not paths.is_hidden(name):
            with contextlib.suppress(OSError, BridgeError), paths.open(name) as file:
                yield _plain(file.read(SMALL_BYTES))


def _plain(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")
