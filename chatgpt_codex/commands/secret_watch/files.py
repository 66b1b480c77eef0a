"""Who wrote a workspace's secret files, and whether anyone has read them since, as told by their events.

An event does not name its process. But a job opens a file to write only through the broker, which announces it, and
the owner's saving closes a file as a writer. So an unannounced write is the owner's, and a reader may be the job.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterable, Mapping

assert sys.platform == "linux"

from chatgpt_codex.commands.sandbox.git_settings import is_git_config
from chatgpt_codex.workspace import file_events
from chatgpt_codex.workspace.file_events import CLOSE_READ, CLOSE_WRITE, CREATE, MODIFY, MOVED_TO, OPEN, UNSEEN
from chatgpt_codex.workspace.fs import SecretRules

_DRAFT_SECONDS = 2
"""How long a new file with an ordinary name may still be an editor's draft of a secret."""


class FileState:
    def __init__(self, written_at: float = 0) -> None:
        self.written_at = written_at
        """Just before the owner wrote what is not judged yet. Zero if there is no such thing."""
        self.was_read = False
        self.opens = 0
        self.writers = 0
        """How often jobs have it open to write."""
        self.shared_at = 0.0
        """Just before it was opened again while a job had it open to write. The job's close may then be the owner's."""
        self.is_owners = False


class SecretFileStates:
    def __init__(self, root: str, rules: SecretRules) -> None:
        self._prefix, self.rules = root + "/", {rules.fingerprint: rules}
        """Those of each job, as the owner may change them while one runs."""
        self._has_secret_name = functools.lru_cache(maxsize=4096)(self._find_secret_name)
        self.included: set[str] = set()
        """The files that git's configs include."""
        self.existing: set[str] = set()
        self.states: dict[str, FileState] = {}
        self.drafts: dict[str, FileState] = {}
        """The owner's new files with ordinary names, oldest first."""
        self.saved: set[str] = set()
        """What the owner has written, and is not judged yet."""
        self.authored: set[str] = set()
        """What jobs have finished writing, and is not on record yet."""
        self.lost: dict[str, float] = {}
        """What was saved, read and removed before it could be judged, and when it was saved."""
        self._moving: list[FileState] = []

    def forget(self) -> None:
        """No job runs."""
        for table in (self.states, self.drafts, self.saved, self.authored, self.lost, self._moving):
            table.clear()

    def add_rules(self, rules: SecretRules) -> None:
        """Also for known rules that have learnt of a link."""
        self.rules[rules.fingerprint] = rules
        self._has_secret_name.cache_clear()

    def state(self, path: str) -> FileState:
        return self.states.setdefault(path, FileState())

    def save(self, path: str, moment: float) -> None:
        state = self.state(path)
        state.written_at, state.is_owners = state.written_at or state.shared_at or moment, True
        # A job that closes it as a writer may have read it all the same.
        state.was_read, state.shared_at = state.was_read or bool(state.shared_at), 0
        self.saved.add(path)
        self.authored.discard(path)

    def list_only(self, events: Iterable[file_events.Event]) -> None:
        """While no job runs, only the names matter."""
        for mask, path in events:
            if mask & (file_events.DELETE | file_events.MOVED_FROM):
                self.existing.discard(path)
            elif mask & (CREATE | MOVED_TO | UNSEEN | file_events.CARRIED) and self.is_secret(path):
                self.existing.add(path)

    def apply(self, events: Iterable[file_events.Event], since: float, announced: Mapping[str, int]) -> None:
        """The events came after `since`. `announced` gives the kinds of them that a job caused on each path."""
        while self.drafts and self.drafts[(oldest := next(iter(self.drafts)))].written_at < since - _DRAFT_SECONDS:
            del self.drafts[oldest]
        for mask, path in events:
            if mask & (OPEN | CLOSE_READ):
                if state := self.states.get(path) or self.drafts.get(path) or self._if_secret(path):
                    _count(state, mask)
                    if mask & OPEN and state.writers and path not in announced:
                        state.shared_at = state.shared_at or since
            elif mask & file_events.OVERFLOW:
                self._compare(since)
            elif mask & (file_events.DELETE | file_events.MOVED_FROM):
                self._remove(path, moved=bool(mask & file_events.MOVED_FROM))
            elif mask & (MODIFY | CLOSE_WRITE):
                self._write(path, mask, since, announced.get(path, 0))
            else:
                self._add(path, mask, since, announced.get(path, 0))

    def is_secret(self, path: str) -> bool:
        """Whether it may hold a secret. A config does only if it has credentials."""
        return self._has_secret_name(path) or path in self.included or is_git_config(path, self._prefix)

    def _find_secret_name(self, path: str) -> bool:
        name = path.removeprefix(self._prefix)
        for rules in self.rules.values() if name != path else ():
            if rules.has_secret_name(name) and not (rules.is_private(name) or rules.is_package_file(name)):
                return True
        return False

    def _if_secret(self, path: str) -> FileState | None:
        return self.state(path) if path in self.existing else None

    def _compare(self, since: float) -> None:
        """Events were missed."""
        for path in self.existing:
            with contextlib.suppress(OSError):
                is_jobs = path in self.authored or self.state(path).writers
                if not is_jobs and os.lstat(path).st_ctime >= since - file_events.CLOCK_SLACK_SECONDS:
                    self.save(path, since)
                    self.states[path].was_read = True

    def _remove(self, path: str, moved: bool) -> None:
        state = self.states.pop(path, None) or self.drafts.pop(path, None)
        if state and moved:
            self._moving.append(state)
        elif state and state.was_read and path in self.saved and not is_git_config(path, self._prefix):
            self.lost[path] = state.written_at
        for table in (self.existing, self.saved, self.authored):
            table.discard(path)

    def _write(self, path: str, mask: int, since: float, announced: int) -> None:
        state = self._if_secret(path) or self.drafts.get(path)
        if state is None:
            return
        _count(state, mask)
        if state.writers and mask & CLOSE_WRITE:
            state.writers -= 1
            self.authored.update([] if state.is_owners else [path])
        elif path in self.existing and not state.writers and not mask & announced:
            self.save(path, since)

    def _add(self, path: str, mask: int, since: float, announced: int) -> None:
        is_jobs = bool(mask & announced)
        if mask & UNSEEN and path in self.states and not self.states[path].is_owners:
            return
        sources, self._moving = (self._moving, []) if mask & MOVED_TO else ([], self._moving)
        self._remove(path, moved=False)
        state = FileState(0 if is_jobs else min(filter(None, (since, *(source.written_at for source in sources)))))
        state.was_read = bool(mask & UNSEEN) or any(source.was_read and source.written_at for source in sources)
        state.opens = sum(source.opens for source in sources)
        state.writers = sum(source.writers for source in sources) * is_jobs
        if self.is_secret(path):
            self.existing.add(path)
            self.states[path] = state
            if is_jobs:
                self.authored.add(path)
            else:
                self.save(path, since)
        elif not is_jobs and mask & (CREATE | MOVED_TO) and (mask & CREATE or state.was_read):
            self.drafts[path] = state


def _count(state: FileState, mask: int) -> None:
    if mask & OPEN:
        # Whoever had closed it by now saw only what it held before.
        state.was_read &= bool(state.opens or state.written_at)
        state.opens += 1
    elif mask & (CLOSE_READ | CLOSE_WRITE):
        state.was_read |= bool(mask & CLOSE_READ)
        state.opens = max(state.opens - 1, 0)
