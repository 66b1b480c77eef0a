"""One workspace's monitor: it covers each secret that the owner saves, in the sandbox of every job that runs there.

A cover takes about a millisecond. A job that may have read the file by then is killed.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import select
import signal
import stat
import sys
import threading
import time
from collections.abc import Iterator, Mapping

assert sys.platform == "linux"

from chatgpt_codex.commands.sandbox.git_settings import is_git_config
from chatgpt_codex.commands.sandbox.profile import COVER_SAVED, SandboxProfile
from chatgpt_codex.commands.secret_watch.files import SecretFileStates
from chatgpt_codex.commands.secret_watch.job import WatchedJob
from chatgpt_codex.process import start_thread
from chatgpt_codex.workspace.file_events import OPEN, FolderEvents
from chatgpt_codex.workspace.fs import SecretRules, read_one
from chatgpt_codex.workspace.git import SMALL_BYTES

_KEPT_MONITORS = 8
_WAKE_MILLISECONDS = 50
_BATCH_SECONDS, _BUSY_BATCH_SECONDS = 0.001, 0.01
_FEW_EVENTS = 6
_IN_FLIGHT_SECONDS = 0.01
"""How long an `open` that found the file just before its cover may take to finish."""
_RENAME_SECONDS = 0.1
"""How long output waits for a draft that has been read to get its real name."""
_CLOSING_TRIES = 10
_FILES_AT_ONCE = 100
_MONITORS: dict[str, Monitor] = {}
_MONITORS_LOCK = threading.Lock()


def watch_job(job: WatchedJob) -> Monitor:
    """Call it before the job starts."""
    root = str(job.profile.root)
    with _MONITORS_LOCK:
        monitor = _MONITORS[root] = _MONITORS.pop(root) if root in _MONITORS else Monitor(job.profile)
        monitor.add(job)
        for other in list(_MONITORS)[:-_KEPT_MONITORS]:
            if not _MONITORS[other].jobs:
                _MONITORS.pop(other).close()
    return monitor


class Monitor:
    def __init__(self, profile: SandboxProfile) -> None:
        self._root, self._given = str(profile.root), str(profile.scratch.given)
        self._start_over(profile.secret_rules)
        self._lock = threading.RLock()
        self.jobs: list[WatchedJob] = []
        self._held: dict[str, int] = {}
        """The saved files that were opened here. Closing one before it is covered would look like a reader."""
        self._has_thread = False
        self._event_count = 0
        """Since the thread last woke."""

    def add(self, job: WatchedJob) -> None:
        profile = job.profile
        with self._lock:
            if self.jobs:
                self._files.add_rules(profile.secret_rules)
                self._files.existing.update(filter(self.is_secret, (*profile.covers, *profile.shown)))
                self._drain()
            else:
                if [profile.secret_rules] != list(self._files.rules.values()):
                    self._events.queue.close()
                    self._start_over(profile.secret_rules)
                self._files.list_only(self._events.drain())
            for top in filter(None, (self._root, profile.git_folder, self._given)):
                self._files.list_only(self._events.add(top))
            self._files.included.update(f"{self._root}/{name}" for name in profile.included)
            self._files.existing.update(self._files.included)
            # What the owner saved since the profile was drawn up.
            for path in self._files.existing - job.covered:
                state = self._files.states.get(path)
                if (state and state.writers) or profile.is_hidden(path) or (profile.brokered and not job.minds(path)):
                    continue
                if not os.path.lexists(path):
                    self._files.existing = self._files.existing - {path}
                elif profile.shown.get(path) != read_one(path) and not os.path.islink(path):
                    self._files.save(path, time.time())
            self.jobs.append(job)
            COVER_SAVED[self._root] = self.catch_up
            if not self._has_thread:
                self._has_thread = True
                start_thread(self._run, self._events)

    def remove(self, job: WatchedJob) -> None:
        with self._lock:
            self.catch_up()
            self.jobs.remove(job)
            if not self.jobs:
                del COVER_SAVED[self._root]
                self._files.forget()
                while self._held:
                    os.close(self._held.popitem()[1])

    def close(self) -> None:
        with self._lock:
            self._events.queue.close()

    def catch_up(self, thorough: bool = True) -> bool:
        """Deal with all that has happened so far. False if that must wait for a sandbox that is being built."""
        with self._lock:
            if not self.jobs:
                return True
            self._drain(thorough=thorough)
            files = self._files
            if files.saved and not all(job.is_ready() for job in self.jobs):
                return False
            while files.saved:
                self._judge([files.saved.pop() for _ in range(min(len(files.saved), _FILES_AT_ONCE))])
            while files.lost:
                path, since = files.lost.popitem()
                for job in self.jobs:
                    job.may_have_read(path, since)
            if files.authored:
                self._record_authored()
            return True

    def clear_output(self) -> None:
        """Return once every job that may have read a secret by now is known."""
        with self._lock:
            self._drain()
            drafts = self._files.drafts.items()
            read = [d.written_at for path, d in drafts if (d.was_read or d.opens) and not self._is_jobs(path)]
            read += [state.shared_at for state in self._files.states.values() if state.writers]
        time.sleep(min(max(max(read, default=0) + _RENAME_SECONDS - time.time(), 0), _RENAME_SECONDS))
        while not self.catch_up():
            time.sleep(_BATCH_SECONDS)

    def is_secret(self, path: str) -> bool:
        return self._files.is_secret(path)

    def is_owners(self, path: str) -> bool:
        """Whether the owner has saved it while these jobs ran."""
        state = self._files.states.get(path)
        return state is not None and state.is_owners and not self._is_config(path)

    @contextlib.contextmanager
    def announcing(self, announced: Mapping[str, int]) -> Iterator[None]:
        """For a job's write, with the kinds of event that it causes on each path."""
        with self._lock:
            self.catch_up(thorough=False)
            try:
                yield
            except OSError:
                announced = {}
                raise
            finally:
                # Git's config is stored with its credentials, whoever writes it.
                own = {p: kinds for p, kinds in announced.items() if p.endswith(".lock") or not self._is_config(p)}
                self._drain(own, thorough=False)
            if self._files.saved:
                self.catch_up(thorough=False)

    def opened(self, path: str, flags: int) -> None:
        """A job is about to get a descriptor from the broker."""
        may_read = flags & os.O_RDWR and not flags & os.O_EXCL
        if not may_read and not self.is_secret(path):
            return
        with self._lock:
            if flags & os.O_RDWR:
                self._drain(thorough=False)
            if draft := self._files.drafts.get(path):
                draft.was_read |= bool(flags & os.O_RDWR)
            elif self.is_secret(path) and flags & os.O_ACCMODE:
                if self.is_owners(path):
                    raise PermissionError(errno.EACCES, "")
                self._files.state(path).writers += 1

    def _start_over(self, rules: SecretRules) -> None:
        self._files = SecretFileStates(self._root, rules)
        self._events = FolderEvents(self._root, rules, lambda: self._files.add_rules(rules))

    def _run(self, events: FolderEvents) -> None:
        waiting = select.poll()
        waiting.register(events.queue.descriptor, select.POLLIN)
        while True:
            waiting.poll(_WAKE_MILLISECONDS)
            with self._lock:
                if not self.jobs:
                    self._has_thread = False
                    return
                if events is not self._events:
                    start_thread(self._run, self._events)
                    return
                self.catch_up(thorough=False)
                is_busy, self._event_count = self._event_count > _FEW_EVENTS, 0
            # Waking for each event of a busy job would slow its broker.
            time.sleep(_BUSY_BATCH_SECONDS if is_busy else _BATCH_SECONDS)

    def _drain(self, announced: Mapping[str, int] = {}, thorough: bool = True) -> None:
        since = self._events.drained_at
        if events := self._events.drain(thorough):
            copies = [(mask, path) for mask, path in events if path.startswith(self._given)]
            for job in self.jobs if copies else ():
                job.opened_copies.update(path for mask, path in copies if mask & OPEN)
            self._files.apply([e for e in events if not e[1].startswith(self._given)], since, announced)
            self._event_count += len(events)

    def _is_jobs(self, path: str) -> bool:
        return any(path in job.written for job in self.jobs)

    def _is_config(self, path: str) -> bool:
        return is_git_config(path, self._root)

    def _judge(self, paths: list[str]) -> None:
        """Cover the saved files, and only then ask who had read them, and whether that matters."""
        states = {path: self._files.states[path] for path in paths}
        contents = {path: content for path in paths if (content := self._read(path)) is not None}
        inodes = {path: _identity(os.fstat(self._held[path])) for path in contents}
        uncovered = {job: job.cover(contents) for job in self.jobs}
        if any(paths and job.is_running() for job, paths in uncovered.items()):
            time.sleep(_IN_FLIGHT_SECONDS)
        held = {job: job.holding({inodes[path] for path in paths}) for job, paths in uncovered.items() if paths}
        if held:
            self._drain()
        for job in self.jobs:
            for path in job.covered.intersection(contents):
                # More may have been written by now, and read.
                content = os.pread(self._held[path], SMALL_BYTES, 0)
                holds = inodes[path] in held.get(job, ())
                if (
                    not job.show_if_public(path, content)
                    and path in uncovered[job]
                    and (states[path].was_read or holds)
                ):
                    job.may_have_read(path, states[path].written_at, holds)
        for path, state in states.items():
            if path not in self._files.saved or any(path in job.covered for job in self.jobs):
                state.written_at, state.was_read = 0, False
            if path in self._held and not self._is_config(path):
                os.close(self._held.pop(path))

    def _read(self, path: str) -> bytes | None:
        """None unless it is a regular file that can be read."""
        try:
            if not stat.S_ISREG((info := os.lstat(path)).st_mode):
                return None
            if path in self._held and not os.path.samestat(info, os.fstat(self._held[path])):
                os.close(self._held.pop(path))
            if path not in self._held:
                self._held[path] = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            return os.pread(self._held[path], SMALL_BYTES, 0)
        except OSError:
            return None

    def _record_authored(self) -> None:
        files = self._files
        paths = [path for path in files.authored if not files.state(path).writers and not self._is_config(path)]
        files.authored.clear()
        for path in paths:
            state, content = files.state(path), self._read(path)
            if content is None:
                continue
            inode = _identity(os.fstat(self._held[path]))
            # If a job still writes it, the writer who closed it was the owner.
            is_shared = any(job.holding({inode}, to_write=True) for job in self.jobs)
            is_open = is_shared or _has_writer(self._held[path])
            self._drain()
            if is_shared:
                files.save(path, self._events.drained_at)
            elif is_open:
                files.authored.update([path] * (not state.is_owners))
            elif files.states.get(path) is state and not state.is_owners:
                state.shared_at = 0
                self.jobs[0].profile.authored.add(content)
                os.close(self._held.pop(path))
        if files.saved:
            self.catch_up()


def _has_writer(descriptor: int) -> bool:
    """After a moment for one who is just closing the file. Without a writer, each close has its event by now."""
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
    for _ in range(_CLOSING_TRIES):
        try:
            # The kernel grants this lease only on a file without writers.
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except BlockingIOError:
            time.sleep(_BATCH_SECONDS)
            continue
        except OSError:
            pass
        return False
    return True


def _identity(info: os.stat_result) -> tuple[int, int]:
    return info.st_dev, info.st_ino
