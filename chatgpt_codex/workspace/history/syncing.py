"""Makes many files outlast a power cut, with as few waits for the disk as the system allows."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

from chatgpt_codex.state.files import sync_to_disk

_SYNC_EACH_UP_TO = 64
"""A sync of the whole file system also waits for what other programs have written."""


@contextlib.contextmanager
def syncing(count: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each of about `count` descriptors. All are durable once the block has ended."""
    disks: dict[int, tuple[int, bool]] = {}

    def sync(descriptor: int) -> None:
        device = os.fstat(descriptor).st_dev
        if device not in disks:
            disks[device] = os.dup(descriptor), _syncs_whole(descriptor)
            stack.callback(os.close, disks[device][0])
        if not disks[device][1]:
            os.fsync(descriptor)

    with contextlib.ExitStack() as stack:
        # On macOS `fsync` stops at the drive's cache. Emptying that is slow, and once does for all the files.
        yield sync if sys.platform == "darwin" or (sys.platform == "linux" and count > _SYNC_EACH_UP_TO) else os.fsync
        for descriptor, whole in disks.values():
            if whole:
                _sync_whole(descriptor)
            sync_to_disk(descriptor)


def _syncs_whole(descriptor: int) -> bool:
    """A share may pass on only the sync of a single file."""
    if sys.platform == "linux":
        from chatgpt_codex.workspace.fs.disks import is_local

        return bool(is_local(f"/proc/self/fd/{descriptor}"))
    return False


def _sync_whole(descriptor: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
