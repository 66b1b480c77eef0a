"""A thread that is stopped in a system call: its memory, and what its paths mean in its own view of the disk.

All of this can change as soon as it is read. So it only says what the caller wants, and grants nothing.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import re
import stat
import struct
import sys

assert sys.platform == "linux"

from chatgpt_codex.commands.broker.kernel import hold
from chatgpt_codex.commands.broker.listener import StoppedCall

AT_FDCWD = -100
MAX_READ_BYTES = 1 << 16
_PATH_BYTES = 4096
_MAX_LINKS = 40
_OWN_PROCESS = ("/proc/self", "/proc/thread-self")
_VECTORS = struct.Struct("6Q")


class LeftToKernel(Exception):
    """The call is none of the broker's. It goes on, and the sandbox decides."""


class Memory:
    """Reads other processes' memory, for one thread."""

    def __init__(self) -> None:
        self._read = ctypes.CDLL(None).process_vm_readv
        self._read.argtypes = [ctypes.c_int, *[ctypes.c_size_t] * 5]
        self._buffer = ctypes.create_string_buffer(MAX_READ_BYTES + 1)
        self._vectors = ctypes.create_string_buffer(_VECTORS.size)
        self._addresses = ctypes.addressof(self._buffer), ctypes.addressof(self._vectors)

    def read(self, thread: int, address: int, size: int) -> bytes:
        """Less than `size` where the memory ends."""
        if address <= 0:
            return b""
        buffer, vectors = self._addresses
        first = min(size, mmap.PAGESIZE - address % mmap.PAGESIZE)
        _VECTORS.pack_into(self._vectors, 0, buffer, size, address, first, address + first, size - first)
        return ctypes.string_at(buffer, max(self._read(thread, vectors, 1, vectors + 16, 2, 0), 0))

    def works(self) -> bool:
        return bool(self.read(os.getpid(), self._addresses[0], 1))


class CallingThread:
    def __init__(self, call: StoppedCall, memory: Memory) -> None:
        self.call = call
        self.thread = thread = call.thread
        self.folders: dict[str, int] = {}
        self._memory = memory
        self._proc = f"/proc/{thread}"

    def data(self, address: int, size: int) -> bytes:
        data = self._memory.read(self.thread, address, size) if 0 < size <= MAX_READ_BYTES else b""
        if len(data) != size:
            raise LeftToKernel
        return data

    def text(self, address: int) -> str:
        text, ended, _ = self._memory.read(self.thread, address, _PATH_BYTES).partition(b"\0")
        if not ended:
            raise LeftToKernel
        return os.fsdecode(text)

    def link_of(self, descriptor: int) -> str:
        """The link under /proc to what a descriptor holds."""
        return f"{self._proc}/cwd" if descriptor == AT_FDCWD else f"{self._proc}/fd/{descriptor}"

    def can_write(self, descriptor: int) -> bool:
        """Whether a descriptor is open to write, which the mode of its link tells."""
        try:
            return descriptor >= 0 and bool(os.lstat(self.link_of(descriptor)).st_mode & stat.S_IWUSR)
        except OSError:
            return False

    def path_of(self, descriptor: int) -> str:
        """The present name of what a descriptor holds."""
        link = self.link_of(descriptor)
        try:
            path = os.readlink(link)
            if path[0] == "/" and os.path.samestat(os.stat(link), os.lstat(path)):
                return path
        except OSError:
            pass
        raise LeftToKernel

    def absolute(self, folder: int, path: str) -> str:
        if path.startswith("/"):
            return path
        if not path:
            raise LeftToKernel
        try:
            return f"{os.readlink(self.link_of(folder))}/{path}"
        except OSError:
            raise LeftToKernel from None

    def resolve(self, path: str, follow: bool) -> str:
        """An absolute path without links or dots. Its last name need not exist."""
        done, pending, links = "", [name for name in reversed(path.split("/")) if name], 0
        while pending:
            name = pending.pop()
            if name in (".", ".."):
                if not os.path.isdir(f"{self._proc}/root{done}/."):
                    raise LeftToKernel
                done = done if name == "." else done.rpartition("/")[0]
            elif f"{done}/{name}" in _OWN_PROCESS:
                if len(pending) < 2 or pending.pop() != "fd" or not pending[-1].isdecimal():
                    raise LeftToKernel
                done = self.path_of(int(pending.pop())).rstrip("/")
            elif (pending or follow) and (target := self._target(f"{done}/{name}", last=not pending)):
                if (links := links + 1) > _MAX_LINKS:
                    raise LeftToKernel
                done = "" if target[0] == "/" else done
                pending += filter(None, reversed(target.split("/")))
            else:
                done = f"{done}/{name}"
        return done

    def meets_link(self, path: str, follow: bool) -> bool:
        """For an absolute path. It is much quicker than `resolve`."""
        try:
            root = os.open(f"{self._proc}/root", os.O_PATH)
        except OSError:
            raise LeftToKernel from None
        try:
            os.close(hold(path[1:], 0 if follow else os.O_NOFOLLOW, root))
        except OSError as error:
            return error.errno != errno.ENOENT
        finally:
            os.close(root)
        return False

    def shares(self, folder: str) -> bool:
        """Whether it sees the same `folder`, as it does not while a sandbox is being built over that path."""
        try:
            return os.path.samefile(f"{self._proc}/root{folder}", folder)
        except OSError:
            return False

    def umask(self) -> int:
        return self.status(b"Umask", 8)

    def status(self, field: bytes, base: int = 10) -> int:
        match = re.search(rb"\n%b:\t(\d+)" % field, self._read("status"))
        if match is None:
            # It has been killed.
            raise LeftToKernel
        return int(match[1], base)

    def is_git(self) -> bool:
        """Any program can say so. It decides how a write is checked or recorded, never whether it is safe."""
        return self._read("comm").startswith((b"git\n", b"git-"))

    def is_copier(self) -> bool:
        """Whether it writes a new file through the descriptor that it was given, and then closes that."""
        return self._read("comm").startswith((b"cp\n", b"mv\n", b"tar\n", b"tee\n", b"python"))

    def git_folder(self) -> str | None:
        """Where it works, if it is git."""
        return os.readlink(self.link_of(AT_FDCWD)) if self.is_git() else None

    def _read(self, name: str) -> bytes:
        descriptor = os.open(f"{self._proc}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, 256)
        finally:
            os.close(descriptor)

    def _target(self, path: str, last: bool) -> str:
        try:
            return os.readlink(f"{self._proc}/root{path}")
        except OSError as error:
            if error.errno == errno.EINVAL or (last and error.errno == errno.ENOENT):
                return ""
            raise LeftToKernel from None
