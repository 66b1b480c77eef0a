"""A job's writes, announced to its monitor, and taken away again if the job may have read a secret."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

assert sys.platform == "linux"

from chatgpt_codex.commands.secret_watch.job import WatchedJob
from chatgpt_codex.commands.secret_watch.monitor import Monitor
from chatgpt_codex.state.files import private_folder
from chatgpt_codex.workspace import file_events
from chatgpt_codex.workspace.history import BRIDGE, JobJournal, Writer

_WRITE = file_events.CREATE | file_events.MODIFY


class AnnouncedWrites(JobJournal):
    """Stands between the broker and the job's journal."""

    def __init__(self, journal: JobJournal, monitor: Monitor, job: WatchedJob) -> None:
        self.lock = journal.lock
        self._journal, self._monitor, self._job = journal, monitor, job
        self._written = job.written

    def replacing(self, path: str, writer: Writer) -> contextlib.AbstractContextManager[None]:
        profile = self._job.profile
        self._written.add(path)
        is_checked = self._monitor.is_owners(path) and not profile.is_output(path.removeprefix(f"{profile.root}/"))
        return self._announced({path: _WRITE}, [path] * is_checked, self._journal.replacing(path, writer))

    def rewriting(self, path: str, writer: Writer) -> contextlib.AbstractContextManager[None]:
        return self._announced({path: _WRITE}, [path], self._journal.rewriting(path, writer))

    def altering(self, path: str, writer: Writer, only_times: bool) -> contextlib.AbstractContextManager[None]:
        return self._announced({path: file_events.MODIFY}, [], self._journal.altering(path, writer, only_times))

    def moving(self, moves: Sequence[tuple[str, str]], writer: Writer) -> contextlib.AbstractContextManager[None]:
        monitor, profile = self._monitor, self._job.profile
        arriving = file_events.CREATE | file_events.MOVED_TO | file_events.CARRIED | file_events.UNSEEN
        # The owner's secret stays theirs when its folder moves.
        is_owners = {
            old: monitor.is_secret(old) and (monitor.is_owners(old) or profile.is_hidden(old)) for old, _ in moves
        }
        kinds = {new: 0 if is_owners[old] else arriving for old, new in moves}
        self._written.update(new for old, new in moves if old in self._written)
        checked = moves[0] if len(moves) == 1 else []
        return self._announced(kinds, checked, self._journal.moving(moves, writer))

    def opened(self, path: str, descriptor: int, flags: int) -> None:
        try:
            self._monitor.opened(path, flags)
        except PermissionError:
            os.close(descriptor)
            raise
        self._written.add(path)
        self._journal.opened(path, descriptor, flags)

    def take_away(self, since: float, keeping: Path) -> list[str]:
        """Move what the job wrote from then on to `keeping`, which no tool can reach. Gives the workspace's files."""
        profile, taken = self._job.profile, []
        since -= file_events.CLOCK_SLACK_SECONDS
        for path in sorted(self._written):
            with self.lock, contextlib.suppress(FileNotFoundError, NotADirectoryError):
                info = os.lstat(path)
                is_jobs = os.path.realpath(path) == path and not self._monitor.is_owners(path)
                if is_jobs and not stat.S_ISDIR(info.st_mode) and info.st_ctime >= since:
                    taken.append(path.removeprefix(f"{profile.root}/"))
                    target = keeping / taken[-1].lstrip("/")
                    private_folder(target.parent)
                    with self._journal.replacing(path, BRIDGE):
                        shutil.move(path, target)
        return taken

    def _announced(
        self, kinds: Mapping[str, int], checked: Sequence[str], saving: contextlib.AbstractContextManager[None]
    ) -> contextlib.AbstractContextManager[None]:
        """Most writes need not wait for the monitor, as they can be taken away. That would damage a repository."""
        if self._job.exposed or any(".git/" in path or self._monitor.is_secret(path) for path in (*kinds, *checked)):
            return self._checked(kinds, checked, saving)
        return saving

    @contextlib.contextmanager
    def _checked(
        self, kinds: Mapping[str, int], checked: Sequence[str], saving: contextlib.AbstractContextManager[None]
    ) -> Iterator[None]:
        with saving, self._monitor.announcing(kinds):
            if self._job.exposed or any(map(self._monitor.is_owners, checked)):
                raise PermissionError(errno.EACCES, "")
            yield


def clear_private_folders(job: WatchedJob) -> None:
    """Delete each entry of the temp folder and HOME in which anything has changed since the job's exposure."""
    profile, since = job.profile, job.exposed_at - file_events.CLOCK_SLACK_SECONDS
    # Sandboxes mount what lies under the real /tmp on these.
    mounted = {str(profile.scratch.temp / path.split("/")[2]) for path in profile.rules if path.startswith("/tmp/")}
    for entry in (*os.scandir(profile.scratch.temp), *os.scandir(profile.scratch.home)):
        with contextlib.suppress(FileNotFoundError):
            if entry.path in mounted or not any(info.st_ctime >= since for info in _opened_tree(entry.path)):
                continue
            if entry.is_dir(follow_symlinks=False):
                list(_opened_tree(entry.path))
                shutil.rmtree(entry.path, ignore_errors=True)
            else:
                os.unlink(entry.path)


def _opened_tree(top: str) -> Iterator[os.stat_result]:
    """Of itself and all below it. A folder that a command closed is opened."""
    pending = [top]
    for path in pending:
        with contextlib.suppress(FileNotFoundError):
            yield (info := os.lstat(path))
            if stat.S_ISDIR(info.st_mode):
                if info.st_mode & 0o700 != 0o700:
                    os.chmod(path, 0o700)
                pending += [entry.path for entry in os.scandir(path)]
