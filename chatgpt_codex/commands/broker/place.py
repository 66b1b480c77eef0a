"""Where a stopped call wants to write: a name in a folder that is held, and was reached through no link.

A write that is made there lands on the very path that was checked, whatever the caller changes meanwhile.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

assert sys.platform == "linux"

from chatgpt_codex.commands.broker.caller import CallingThread, LeftToKernel
from chatgpt_codex.commands.broker.kernel import hold
from chatgpt_codex.commands.sandbox.write_rules import WriteRules

AT_NO_FOLLOW, AT_REMOVE_FOLDER, AT_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000


class PathArgument(NamedTuple):
    """A path as a system call gives it."""

    folder: int
    """The caller's descriptor that a relative path starts from."""
    address: int
    flags: int


class Place:
    """Its descriptors are added to `held`, whose owner closes them."""

    def __init__(self, path: str, held: list[int], slash: bool = False) -> None:
        self.path = path
        self.above, _, self.name = path.rpartition("/")
        self.spelt = self.name + "/" * slash
        """As the caller ended it. Only for calls that never follow a link there."""
        self._held = held
        self.folder = hold(self.above or "/", os.O_DIRECTORY)
        held.append(self.folder)
        self.look()

    def look(self) -> None:
        exists = os.access(self.name, os.F_OK, dir_fd=self.folder, effective_ids=True, follow_symlinks=False)
        self.info = os.lstat(self.name, dir_fd=self.folder) if exists else None
        self.mode = self.info.st_mode if self.info else 0

    def open(self, flags: int, mode: int = 0) -> int:
        return os.open(self.name, flags | os.O_NOFOLLOW | os.O_NOCTTY, mode, dir_fd=self.folder)

    def hold(self) -> str:
        """A path to what is there, be it a link, for calls that would follow one."""
        self._held.append(self.open(os.O_PATH))
        return f"/proc/self/fd/{self._held[-1]}"

    def read(self, limit: int) -> bytes:
        with open(self.open(os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(limit)

    def put(self, write: Callable[[BinaryIO], object], mode: int) -> None:
        """Put a new file there, to which no command has a descriptor or another name."""
        temp = f".chatgpt-codex-{os.urandom(6).hex()}.tmp"
        descriptor = os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.folder)
        try:
            with open(descriptor, "wb") as file:
                write(file)
                os.fchmod(descriptor, mode & 0o777)
            os.replace(temp, self.name, src_dir_fd=self.folder, dst_dir_fd=self.folder)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(temp, dir_fd=self.folder)
            raise
        self.look()

    def unlink_from_others(self) -> None:
        """Make a hard-linked file a copy."""
        assert self.info
        times = self.info.st_atime_ns, self.info.st_mtime_ns
        with open(self.open(os.O_RDONLY | os.O_NONBLOCK), "rb") as shared:
            self.put(lambda file: shutil.copyfileobj(shared, file), self.mode)
        os.utime(self.hold(), ns=times)

    def subtree(self) -> Iterator[tuple[str, os.stat_result]]:
        """Itself and all below it, each by what follows its path."""
        assert self.info
        pending = [("", self.info)]
        while pending:
            suffix, info = pending.pop()
            yield suffix, info
            if stat.S_ISDIR(info.st_mode):
                with os.scandir(self.path + suffix) as entries:
                    pending += [(f"{suffix}/{entry.name}", entry.stat(follow_symlinks=False)) for entry in entries]


class Finder:
    """Finds the places that one job's calls name. Any that is not the broker's raises `LeftToKernel`."""

    def __init__(self, rules: WriteRules) -> None:
        self._rules = rules
        self._held: list[int] = []
        self._shared: set[str] = set()
        """The brokered folders that the job has been found to see."""

    def release(self) -> None:
        """Let go of all places found so far."""
        while self._held:
            os.close(self._held.pop())

    def entry(self, caller: CallingThread, target: PathArgument) -> Place:
        """For a call that makes or removes a name."""
        text = caller.text(target.address)
        if text.rstrip("/").rpartition("/")[2] in (".", ".."):
            raise LeftToKernel
        return self.named(caller, target.folder, text, follow=False)

    def existing(self, caller: CallingThread, target: PathArgument) -> Place:
        """For a call that acts on a file, which it may give by a descriptor."""
        text = caller.text(target.address) if target.address else ""
        if not text and target.flags & AT_EMPTY_PATH:
            place = self.at(caller.path_of(target.folder))
            caller.call.require_waiting()
        else:
            place = self.named(caller, target.folder, text, not target.flags & AT_NO_FOLLOW or text.endswith("/"))
        if place.info is None or (text.endswith("/") and not stat.S_ISDIR(place.mode)):
            raise OSError(errno.ENOTDIR if place.info else errno.ENOENT, "")
        return place

    def named(self, caller: CallingThread, folder: int, text: str, follow: bool) -> Place:
        path, slash = caller.absolute(folder, text).replace("/./", "/").rstrip("/"), text.endswith("/")
        place = self._if_plain(caller, path, slash, follow)
        if place is None or (follow and stat.S_ISLNK(place.mode)):
            place = self.at(caller.resolve(path, follow), slash)
        if text[0] != "/" and (top := self._rules.top_of(place.path)) not in self._shared:
            if not caller.shares(top):
                raise LeftToKernel
            self._shared.add(top)
        caller.call.require_waiting()
        caller.folders[place.above] = place.folder
        return place

    def at(self, path: str, slash: bool = False) -> Place:
        """`path` holds no links or dots."""
        if not self._rules.top_of(path):
            raise LeftToKernel
        self._rules.check_visible(path)
        return Place(path, self._held, slash)

    def _if_plain(self, caller: CallingThread, path: str, slash: bool, follow: bool) -> Place | None:
        """Most paths hold no links or dots, and need no resolving."""
        if "//" in path or "/./" in f"{path}/" or "/../" in f"{path}/":
            return None
        try:
            return self.at(path, slash)
        except LeftToKernel:
            if caller.meets_link(path, follow):
                return None
            raise
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            return None
