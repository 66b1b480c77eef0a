"""The system calls that `os` lacks."""

from __future__ import annotations

import ctypes
import os
import struct
import sys

assert sys.platform == "linux"

from chatgpt_codex.commands.backends.seccomp import call_number

_SYSTEM_CALL = ctypes.CDLL(None, use_errno=True).syscall
_NO_LINKS = 0x04
_HOW = struct.Struct("3Q")
_CAPABILITY_HEADER, _FILE_OWNER_CAPABILITIES = struct.pack("Ii", 0x20080522, 0), 1 << 1 | 1 << 3


def system_call(name: str, *arguments: int | bytes | None) -> int:
    result: int = _SYSTEM_CALL(call_number(name), *[ctypes.c_long(a) if type(a) is int else a for a in arguments])
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def hold(path: str, flags: int, folder: int = -1) -> int:
    """A descriptor that names what is at `path`. A link on the way is an `ELOOP`."""
    how = _HOW.pack(flags | os.O_PATH | os.O_CLOEXEC, 0, _NO_LINKS)
    return system_call("openat2", folder, os.fsencode(path), how, _HOW.size)


def drop_capabilities() -> None:
    """Leave the calling thread what a command has: for root, enough to work in a project that another user owns."""
    held = ctypes.create_string_buffer(24)
    _SYSTEM_CALL(call_number("capget"), _CAPABILITY_HEADER, held)
    kept = struct.unpack_from("I", held)[0] & _FILE_OWNER_CAPABILITIES
    system_call("capset", _CAPABILITY_HEADER, struct.pack("6I", kept, kept, 0, 0, 0, 0))
