"""The system calls that change a path: the filter that stops them, and each as the one general call of its kind."""

from __future__ import annotations

import functools
import os
import platform
import sys
from collections.abc import Callable

assert sys.platform == "linux"

from chatgpt_codex.commands.backends import seccomp
from chatgpt_codex.commands.broker.caller import AT_FDCWD, CallingThread, LeftToKernel
from chatgpt_codex.commands.broker.operations import Operations
from chatgpt_codex.commands.broker.place import AT_EMPTY_PATH, AT_NO_FOLLOW, AT_REMOVE_FOLDER, PathArgument
from chatgpt_codex.commands.broker.staging import staged_descriptor

Handler = Callable[[Operations, CallingThread, "list[int]"], None]
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CREATING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_WHOLE_SECONDS, _MICROSECONDS, _NANOSECONDS = 0, 1000, 1
# io_uring_setup, setxattrat and removexattrat. Programs then use the older calls.
_MISSING = (425, 463, 466)


def _int(register: int) -> int:
    return (register + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


def _at(folder: int, address: int, flags: int = 0) -> PathArgument:
    return PathArgument(_int(folder), address, _int(flags))


def _path(address: int, flags: int = 0) -> PathArgument:
    return PathArgument(AT_FDCWD, address, flags)


def _link(address: int) -> PathArgument:
    return PathArgument(AT_FDCWD, address, AT_NO_FOLLOW)


def _held(caller: CallingThread, descriptor: int) -> PathArgument:
    """One that is open to write came from the broker or needs none, so its file is checked, saved and writable."""
    if caller.can_write(descriptor := _int(descriptor)):
        raise LeftToKernel
    return PathArgument(descriptor, 0, AT_EMPTY_PATH)


def _at_or_held(caller: CallingThread, folder: int, address: int, flags: int = 0) -> PathArgument:
    return _at(folder, address, flags) if address else _held(caller, folder)


# Each call's number on x86-64, and on the newer architectures, which lack the oldest calls.
_CALLS: dict[str, tuple[int, int | None, Handler]] = {
    "open": (2, None, lambda do, c, a: do.open(c, _path(a[0]), _int(a[1]), a[2])),
    "creat": (85, None, lambda do, c, a: do.open(c, _path(a[0]), _CREATING, a[1])),
    "openat": (257, 56, lambda do, c, a: do.open(c, _at(a[0], a[1]), _int(a[2]), a[3])),
    "openat2": (437, 437, lambda do, c, a: do.open_with_options(c, _at(a[0], a[1]), a[2])),
    "truncate": (76, 45, lambda do, c, a: do.truncate(c, _path(a[0]), a[1])),
    "mkdir": (83, None, lambda do, c, a: do.mkdir(c, _path(a[0]), a[1])),
    "mkdirat": (258, 34, lambda do, c, a: do.mkdir(c, _at(a[0], a[1]), a[2])),
    "mknod": (133, None, lambda do, c, a: do.mknod(c, _path(a[0]), a[1])),
    "mknodat": (259, 33, lambda do, c, a: do.mknod(c, _at(a[0], a[1]), a[2])),
    "symlink": (88, None, lambda do, c, a: do.symlink(c, a[0], _path(a[1]))),
    "symlinkat": (266, 36, lambda do, c, a: do.symlink(c, a[0], _at(a[1], a[2]))),
    "link": (86, None, lambda do, c, a: do.link(c, _path(a[0]), _path(a[1]))),
    "linkat": (265, 37, lambda do, c, a: do.link(c, _at(a[0], a[1], a[4]), _at(a[2], a[3]))),
    "bind": (49, 200, lambda do, c, a: do.bind(c, _int(a[0]), a[1], _int(a[2]))),
    "rmdir": (84, None, lambda do, c, a: do.remove(c, _path(a[0], AT_REMOVE_FOLDER))),
    "unlink": (87, None, lambda do, c, a: do.remove(c, _path(a[0]))),
    "unlinkat": (263, 35, lambda do, c, a: do.remove(c, _at(a[0], a[1], a[2]))),
    "rename": (82, None, lambda do, c, a: do.rename(c, _path(a[0]), _path(a[1]), 0)),
    "renameat": (264, 38, lambda do, c, a: do.rename(c, _at(a[0], a[1]), _at(a[2], a[3]), 0)),
    "renameat2": (316, 276, lambda do, c, a: do.rename(c, _at(a[0], a[1]), _at(a[2], a[3]), _int(a[4]))),
    "chmod": (90, None, lambda do, c, a: do.chmod(c, _path(a[0]), a[1])),
    "fchmod": (91, 52, lambda do, c, a: do.chmod(c, _held(c, a[0]), a[1])),
    "fchmodat": (268, 53, lambda do, c, a: do.chmod(c, _at(a[0], a[1]), a[2])),
    "fchmodat2": (452, 452, lambda do, c, a: do.chmod(c, _at(a[0], a[1], a[3]), a[2])),
    "chown": (92, None, lambda do, c, a: do.chown(c, _path(a[0]), a[1], a[2])),
    "lchown": (94, None, lambda do, c, a: do.chown(c, _link(a[0]), a[1], a[2])),
    "fchown": (93, 55, lambda do, c, a: do.chown(c, _held(c, a[0]), a[1], a[2])),
    "fchownat": (260, 54, lambda do, c, a: do.chown(c, _at(a[0], a[1], a[4]), a[2], a[3])),
    "utime": (132, None, lambda do, c, a: do.set_times(c, _path(a[0]), a[1], _WHOLE_SECONDS)),
    "utimes": (235, None, lambda do, c, a: do.set_times(c, _path(a[0]), a[1], _MICROSECONDS)),
    "futimesat": (261, None, lambda do, c, a: do.set_times(c, _at_or_held(c, a[0], a[1]), a[2], _MICROSECONDS)),
    "utimensat": (280, 88, lambda do, c, a: do.set_times(c, _at_or_held(c, a[0], a[1], a[3]), a[2], _NANOSECONDS)),
    "setxattr": (188, 5, lambda do, c, a: do.set_attribute(c, _path(a[0]), a[1], a[2], a[3], _int(a[4]))),
    "lsetxattr": (189, 6, lambda do, c, a: do.set_attribute(c, _link(a[0]), a[1], a[2], a[3], _int(a[4]))),
    "fsetxattr": (190, 7, lambda do, c, a: do.set_attribute(c, _held(c, a[0]), a[1], a[2], a[3], _int(a[4]))),
    "removexattr": (197, 14, lambda do, c, a: do.remove_attribute(c, _path(a[0]), a[1])),
    "lremovexattr": (198, 15, lambda do, c, a: do.remove_attribute(c, _link(a[0]), a[1])),
    "fremovexattr": (199, 16, lambda do, c, a: do.remove_attribute(c, _held(c, a[0]), a[1])),
    "access": (21, None, lambda do, c, a: do.access(c, _path(a[0]), a[1])),
    "faccessat": (269, 48, lambda do, c, a: do.access(c, _at(a[0], a[1]), a[2])),
    "faccessat2": (439, 439, lambda do, c, a: do.access(c, _at(a[0], a[1], a[3]), a[2])),
    "close": (3, 57, lambda do, c, a: do.close_staged(c)),
    "fstat": (5, 80, lambda do, c, a: do.stat_staged(c)),
    "newfstatat": (262, 79, lambda do, c, a: do.stat_staged(c)),
    "statx": (332, 291, lambda do, c, a: do.stat_staged(c)),
}
_ONLY_WITH_BITS = {
    "open": (1, _WRITING),
    "openat": (2, _WRITING),
    "access": (1, os.W_OK),
    "faccessat": (2, os.W_OK),
    "faccessat2": (2, os.W_OK),
}
_ONLY_ON_STAGED = ("close", "fstat", "newfstatat", "statx")


@functools.cache
def handlers() -> dict[int, Handler]:
    return {number: _CALLS[name][2] for name, number in _numbers().items()}


@functools.cache
def program(is_confined: bool) -> bytes:
    """The bridge's own sandbox refuses `openat2`. Stopping that call too would only slow bubblewrap, which uses it."""
    stop, allow = [seccomp.answer(seccomp.NOTIFY)], seccomp.answer(seccomp.ALLOW)
    rules = {number: [seccomp.answer(seccomp.MISSING)] for number in _MISSING}
    for name, number in _numbers().items():
        if name in _ONLY_WITH_BITS:
            index, bits = _ONLY_WITH_BITS[name]
            rules[number] = [seccomp.argument(index), *seccomp.when(bits, stop, seccomp.IF_ANY_BIT), allow]
        elif name in _ONLY_ON_STAGED:
            rules[number] = [seccomp.argument(0), *seccomp.when(staged_descriptor(), stop), allow]
        elif not (is_confined and name == "openat2"):
            rules[number] = stop
    return seccomp.assemble(rules)


def _numbers() -> dict[str, int]:
    numbers = {name: (old if platform.machine() == "x86_64" else new) for name, (old, new, _) in _CALLS.items()}
    return {name: number for name, number in numbers.items() if number is not None}
