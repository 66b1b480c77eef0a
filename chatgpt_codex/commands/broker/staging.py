"""Files that a command may write only with certain content: git's config, pointers and steps, and tool settings.

The command never holds the real file. What it wrote elsewhere is checked, and a fresh copy is put in place.
"""

from __future__ import annotations

import functools
import os
import resource
import stat
import sys
from typing import NamedTuple

assert sys.platform == "linux"

from chatgpt_codex.commands.broker.caller import CallingThread
from chatgpt_codex.commands.broker.place import Finder, Place
from chatgpt_codex.commands.sandbox.git_settings import GIT_CONFIGS
from chatgpt_codex.commands.sandbox.git_steps import with_guards
from chatgpt_codex.commands.sandbox.submodules import without_new_work_tree
from chatgpt_codex.commands.sandbox.write_rules import MAX_CHECKED_BYTES, WriteRules
from chatgpt_codex.workspace.git import with_credentials
from chatgpt_codex.workspace.history import JobJournal


@functools.cache
def staged_descriptor() -> int:
    """The number under which git gets a staged file, so that the filter can stop its `close`."""
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1 << 16) - 1


class _Staged(NamedTuple):
    path: str
    mode: int
    content: int
    """The descriptor of a file in memory."""


class Staging:
    def __init__(self, finder: Finder, rules: WriteRules, journal: JobJournal) -> None:
        self._finder, self._rules, self._journal = finder, rules, journal
        self._staged: dict[int, _Staged] = {}
        """By thread."""

    def open(self, caller: CallingThread, place: Place, flags: int, mode: int) -> None:
        """Answer an `open` with a file in memory."""
        for thread in [t for t in self._staged if t == caller.thread or not os.path.exists(f"/proc/{t}")]:
            os.close(self._staged.pop(thread).content)
        staged = self._staged[caller.thread] = _Staged(place.path, place.mode or mode, os.memfd_create("staged"))
        caller.call.give(os.dup(staged.content), flags, staged_descriptor(), answer=True)

    def finish(self, caller: CallingThread) -> None:
        """The caller has written the file."""
        if caller.thread not in self._staged:
            return
        path, mode, content = self._staged.pop(caller.thread)
        with open(content, "rb"):
            data = os.pread(content, MAX_CHECKED_BYTES + 1, 0)
        place = self._finder.at(path)
        self._put(caller, place, data, mode)
        caller.call.give(place.open(os.O_RDONLY), os.O_CLOEXEC, staged_descriptor())

    def replace(self, caller: CallingThread, old: Place, new: Place) -> None:
        """In place of a rename, as of `config.lock` to `config`."""
        assert old.info
        self._rules.check_change(old.path, old.info)
        self._put(caller, new, old.read(MAX_CHECKED_BYTES + 1), old.mode)
        with self._journal.replacing(old.path, caller):
            os.unlink(old.name, dir_fd=old.folder)

    def before_head(self, caller: CallingThread, place: Place) -> None:
        """A file named `HEAD` makes its folder a bare repository, and what lies beside it git's settings."""
        if self._rules.makes_repository(place.path) and (not place.info or stat.S_ISDIR(place.mode)):
            for name in GIT_CONFIGS:
                config = self._finder.at(place.path[: -len(place.name)] + name)
                if stat.S_ISREG(config.mode):
                    self._put(caller, config, config.read(MAX_CHECKED_BYTES + 1), config.mode, is_new=True)

    def close(self) -> None:
        while self._staged:
            os.close(self._staged.popitem()[1].content)

    def _put(self, caller: CallingThread, place: Place, data: bytes, mode: int, is_new: bool = False) -> None:
        old = place.read(MAX_CHECKED_BYTES) if stat.S_ISREG(place.mode) and not is_new else b""
        if self._rules.is_git_config(place.path):
            data = without_new_work_tree(place.path, old, with_credentials(old, data))
        elif self._rules.is_git_steps(place.path):
            data = with_guards(old, data)
        self._rules.check_content(place.path, old, data)
        with self._journal.rewriting(place.path, caller):
            place.put(lambda file: file.write(data), mode)
