"""The plain values that callers hand to a workspace's history, and get from it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from chatgpt_codex.workspace.fs.content import Content


class Author(NamedTuple):
    id: str
    """The chat or credential, whose own latest change an undo takes back."""
    name: str
    """What the owner sees."""


OWNER = Author("", "owner")
"""At the terminal or the console. The latest change of anyone counts as theirs."""


class FileChange(NamedTuple):
    """None stands for no file."""

    path: str
    expected: Content | None
    wanted: Content | None


class EditResult(NamedTuple):
    checkpoint: str
    changed_files: list[str]
    notes: list[str]
    """Sentences for the caller, such as what cannot be undone."""


class Writer(Protocol):
    """The process that is about to write."""

    folders: dict[str, int]
    """Descriptors of folders that it writes in, by absolute path. They were reached through no link."""

    def git_folder(self) -> str | None:
        """Where it works, if it is git."""


class _Bridge:
    def __init__(self) -> None:
        self.folders: dict[str, int] = {}

    def git_folder(self) -> str | None:
        return None


BRIDGE: Writer = _Bridge()
"""The writer of a change that is saved whoever asked for it."""
NOTHING = contextlib.nullcontext()


class JobJournal:
    """What the broker tells of one job's writes, each by its absolute path, while it holds `lock`.

    A write is made inside the context that tells of it. This class records nothing.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def replacing(self, path: str, writer: Writer) -> contextlib.AbstractContextManager[None]:
        """The name comes, goes, or is given to another file."""
        return NOTHING

    def rewriting(self, path: str, writer: Writer) -> contextlib.AbstractContextManager[None]:
        """The file's content changes in place."""
        return NOTHING

    def altering(self, path: str, writer: Writer, only_times: bool) -> contextlib.AbstractContextManager[None]:
        """Its mode, owner, attributes or times change."""
        return NOTHING

    def moving(self, moves: Sequence[tuple[str, str]], writer: Writer) -> contextlib.AbstractContextManager[None]:
        """Each file gets a second name, and may lose its first."""
        return NOTHING

    def opened(self, path: str, descriptor: int, flags: int) -> None:
        """The job is about to be given the descriptor."""

    def catch_up(self) -> None:
        """Call it a few times a second while the job runs. It takes the lock itself."""


class Recording(NamedTuple):
    """The record of one command's changes, open while the command runs."""

    checkpoint: str
    finish: Callable[[], EditResult]
    """Call it once, from any thread, when the command has ended or has failed to start."""
    journal: JobJournal


class Checkpoint(NamedTuple):
    id: str
    time: float
    author: str
    label: str
    kind: str
    """`edit`, `command` or `undo`."""
    files: int
    undone: bool
    dropped: list[str]
    """Commits that it left without a name."""


class DiffPage(NamedTuple):
    since: str
    """Empty while there is no checkpoint."""
    diff: str
    next_offset: int | None
