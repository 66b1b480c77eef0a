"""Private files: written whole or not at all, under a lock that other processes honour."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from chatgpt_codex.deadline import seconds_left
from chatgpt_codex.errors import BridgeError

T = TypeVar("T")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0005, 0.01

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        return True

    _SHARING_ATTEMPTS = 100
else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    _SHARING_ATTEMPTS = 1


def _lock(descriptor: int) -> None:
    give_up, pause = time.monotonic() + (seconds_left() or math.inf), _SHORTEST_PAUSE
    while not _try_lock(descriptor):
        if time.monotonic() > give_up:
            raise BridgeError("busy", "Other work holds a lock that this call needs, so it gave up. Send it again.")
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)


def retry_on_sharing_violation(action: Callable[[], T]) -> T:
    """Run `action`, retrying for a moment where the OS refuses a file that another process holds open."""
    for _ in range(_SHARING_ATTEMPTS - 1):
        try:
            return action()
        except PermissionError:
            time.sleep(0.01)
    return action()


def sync_to_disk(descriptor: int, sync: Callable[[int], None] = os.fsync) -> None:
    """Make a file outlast a power cut. On macOS `fsync` stops at the drive's cache, which this empties whole."""
    if sys.platform == "darwin":
        # Some network and USB file systems do not have it.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    sync(descriptor)


def real_path(path: str | Path) -> Path:
    """With `~` expanded and every link followed."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)


@contextlib.contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Hold the lock `path` against other threads and processes; the OS frees it when its holder dies.

    A call waits for it until its deadline. Without `wait`, yields whether the lock was free.
    """
    descriptor = open_private(path, os.O_RDWR)
    try:
        if wait:
            _lock(descriptor)
        yield wait or _try_lock(descriptor)
    finally:
        os.close(descriptor)


def write_private(path: Path, data: bytes) -> None:
    """Replace `path` atomically and durably. Writers of one path must hold a lock, as they share a draft."""
    draft = path.with_name(path.name + ".draft")
    try:
        with open(open_private(draft, os.O_WRONLY | os.O_TRUNC), "wb") as file:
            file.write(data)
            file.flush()
            sync_to_disk(file.fileno())
        retry_on_sharing_violation(lambda: os.replace(draft, path))
    finally:
        draft.unlink(missing_ok=True)
