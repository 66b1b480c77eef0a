"""Clearing a workspace's temp folder, which happens only while none of its jobs runs."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import time
import weakref
from pathlib import Path

from chatgpt_codex.process import start_thread
from chatgpt_codex.state.files import locked, open_private, private_folder
from chatgpt_codex.workspace.fs import remove_tree

_KEPT_SECONDS = 86400
_KEPT_BYTES = 1 << 30
_ALWAYS_KEPT_SECONDS = 3600
_SWEEP_SECONDS = 600
_swept: dict[Path, float] = {}


class TempUse:
    """A job's use of the folder, which lasts until it is released or dropped."""

    def __init__(self, temp: Path) -> None:
        self._temp = temp
        descriptor = open_private(lock := temp.with_name("tmp.lock"), os.O_RDWR)
        self._unlock = weakref.finalize(self, os.close, descriptor)
        os.utime(lock)
        self.since = os.fstat(descriptor).st_mtime
        """When it began, by the clock that files go by, which is coarser than `time.time`."""
        # Windows has no shared lock, and itself keeps a folder with an open file from being moved.
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_SH)

    def release(self) -> None:
        self._unlock()
        if time.monotonic() >= _swept.get(self._temp, 0):
            start_thread(sweep_temp, self._temp)


def sweep_temp(temp: Path) -> None:
    """Remove what has not changed for a day, and past a gibibyte the oldest of what has not for an hour."""
    with contextlib.suppress(OSError):
        with locked(temp.with_name("tmp.lock"), wait=False) as idle:
            if not idle:
                return
        _swept[temp] = time.monotonic() + _SWEEP_SECONDS
        trash, stale = temp.with_name("trash"), _stale(temp)
        # They are only moved under the lock, so that the next job does not wait for them to be deleted.
        with locked(temp.with_name("tmp.lock"), wait=False) as idle:
            for name in stale if idle else ():
                with contextlib.suppress(OSError):
                    os.rename(temp / name, private_folder(trash) / os.urandom(8).hex())
        remove_tree(trash)


def _stale(temp: Path) -> list[str]:
    # The sandbox mounts what lies under the real /tmp on a folder of the same name.
    names = [name for name in os.listdir(temp) if not os.path.lexists(f"/tmp/{name}")]
    stale, total = [], 0
    for age, size, name in sorted((*_age_and_size(str(temp / name)), name) for name in names):
        total += size
        if age > _KEPT_SECONDS or (total > _KEPT_BYTES and age > _ALWAYS_KEPT_SECONDS):
            stale.append(name)
    return stale


def _age_and_size(top: str) -> tuple[float, int]:
    """The age is that of the newest entry. An unpacked archive has old times, but the folder around it has not."""
    newest, size, pending = 0.0, 0, [top]
    while pending:
        with contextlib.suppress(OSError):
            info = os.lstat(path := pending.pop())
            newest, size = max(newest, info.st_mtime), size + info.st_size
            if stat.S_ISDIR(info.st_mode) and not getattr(info, "st_reparse_tag", 0):
                pending += (os.path.join(path, name) for name in os.listdir(path))
    return time.time() - newest, size
