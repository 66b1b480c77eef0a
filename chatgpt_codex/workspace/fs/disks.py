"""Telling this machine's own disks from shares, on Linux."""

from __future__ import annotations

import ctypes
import os
import sys

assert sys.platform == "linux"

_LIBC = ctypes.CDLL(None)
_STATFS = ctypes.c_ulong * 32
_LOCAL_FILE_SYSTEMS = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0x2FC12FC1: "zfs",
    0xF2F52010: "f2fs",
    0xCA451A4E: "bcachefs",
    0x01021994: "tmpfs",
    0x794C7630: "overlay",
}


def is_local(path: str) -> bool | None:
    """False for NFS, SMB, FUSE, and WSL's and Docker's shared folders. None if `path` is out of reach."""
    status = _STATFS()
    return None if _LIBC.statfs(os.fsencode(path), status) else status[0] & 0xFFFFFFFF in _LOCAL_FILE_SYSTEMS
