"""The writes that the broker makes for a caller. Each is checked, saved, made and answered."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import socket
import stat
import struct
import sys
import time
from collections.abc import Callable, Iterator

assert sys.platform == "linux"

from chatgpt_codex.commands.broker.caller import AT_FDCWD, MAX_READ_BYTES, CallingThread, LeftToKernel
from chatgpt_codex.commands.broker.kernel import system_call
from chatgpt_codex.commands.broker.listener import StoppedCall
from chatgpt_codex.commands.broker.place import (
    AT_EMPTY_PATH,
    AT_FOLLOW,
    AT_NO_FOLLOW,
    AT_REMOVE_FOLDER,
    Finder,
    PathArgument,
    Place,
)
from chatgpt_codex.commands.broker.staging import Staging
from chatgpt_codex.commands.sandbox.write_rules import WriteRules
from chatgpt_codex.process import start_thread
from chatgpt_codex.workspace.fs import own_umask
from chatgpt_codex.workspace.history import JobJournal

_NO_REPLACE, _EXCHANGE = 1, 2
_LONGEST_SOCKET_PATH = 107
_FIFO_RETRY_SECONDS = 0.005


class Operations:
    """One job's. Each answers its call, or raises `LeftToKernel`, or the `OSError` to answer it with."""

    def __init__(self, rules: WriteRules, journal: JobJournal) -> None:
        self.journal = journal
        self._rules = rules
        self._finder = Finder(rules)
        self._staging = Staging(self._finder, rules, journal)
        self._umask = own_umask()

    def perform(self, handle: Callable[[Operations, CallingThread, list[int]], None], caller: CallingThread) -> None:
        try:
            handle(self, caller, caller.call.arguments)
        finally:
            self._finder.release()

    def close(self) -> None:
        self._staging.close()

    def open(self, caller: CallingThread, target: PathArgument, flags: int, mode: int) -> None:
        text, exclusive = caller.text(target.address), flags & os.O_CREAT and flags & os.O_EXCL
        if flags & os.O_PATH or text == os.devnull:
            raise LeftToKernel
        place = self._finder.named(caller, target.folder, text, follow=not (exclusive or flags & os.O_NOFOLLOW))
        kind, mode = stat.S_IFMT(place.mode), mode & 0o7777
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            caller.call.give(place.open(flags, mode & ~caller.umask()), flags, answer=True)
        elif text.endswith("/") or not _writes(flags, exists=bool(kind)):
            raise LeftToKernel
        elif kind == stat.S_IFIFO:
            with contextlib.ExitStack() as stack:
                stack.callback(os.close, listener := os.dup(caller.call.listener))
                stack.callback(os.close, fifo := place.open(os.O_PATH))
                start_thread(_open_fifo, caller.call._replace(listener=listener), fifo, flags, stack.pop_all())
        elif kind not in (0, stat.S_IFREG):
            raise LeftToKernel
        elif self._is_staged(caller, place, flags):
            self._staging.open(caller, place, flags, mode & ~caller.umask())
        else:
            descriptor = self._open_file(caller, place, flags, mode)
            self.journal.opened(place.path, descriptor, flags)
            # A program cannot start while any process has it open to write, so this one must have let go by then.
            if (place.mode or mode) & 0o111:
                caller.call.answer(caller.call.give(descriptor, flags))
            else:
                caller.call.give(descriptor, flags, answer=True)

    def open_with_options(self, caller: CallingThread, target: PathArgument, address: int) -> None:
        """Codex's bubblewrap needs `openat2` to read. A program that would write with it is told to use `openat`."""
        if not int.from_bytes(caller.data(address, 8), sys.byteorder) & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
            raise LeftToKernel
        self._finder.named(caller, target.folder, caller.text(target.address), follow=True)
        raise OSError(errno.ENOSYS, "")

    def close_staged(self, caller: CallingThread) -> None:
        self._staging.finish(caller)
        raise LeftToKernel

    def stat_staged(self, caller: CallingThread) -> None:
        """Git asks for a file's times after it has written it, to keep them in the index. Others ask before."""
        if caller.is_git():
            self._staging.finish(caller)
        raise LeftToKernel

    def truncate(self, caller: CallingThread, target: PathArgument, length: int) -> None:
        place = self._finder.existing(caller, target)
        if not stat.S_ISREG(place.mode):
            raise OSError(errno.EISDIR if stat.S_ISDIR(place.mode) else errno.EINVAL, "")
        with open(self._open_file(caller, place, os.O_WRONLY, 0), "wb") as file, self._rewriting(caller, place):
            self.journal.opened(place.path, file.fileno(), os.O_WRONLY)
            file.truncate(length)
        caller.call.answer()

    def chmod(self, caller: CallingThread, target: PathArgument, mode: int) -> None:
        with self._altering(caller, target) as path:
            os.chmod(path, mode & 0o7777)

    def chown(self, caller: CallingThread, target: PathArgument, user: int, group: int) -> None:
        with self._altering(caller, target) as path:
            system_call("fchownat", AT_FDCWD, os.fsencode(path), user, group, 0)

    def set_times(self, caller: CallingThread, target: PathArgument, address: int, unit: int) -> None:
        """`unit` is that of each time's fraction, in nanoseconds: 0 where it has none."""
        with self._altering(caller, target, only_times=True) as path:
            system_call("utimensat", AT_FDCWD, os.fsencode(path), _times(caller, address, unit) if address else None, 0)

    def set_attribute(
        self, caller: CallingThread, target: PathArgument, name: int, address: int, size: int, flags: int
    ) -> None:
        with self._altering(caller, target) as path:
            if not 0 <= size <= MAX_READ_BYTES:
                raise OSError(errno.E2BIG, "")
            os.setxattr(path, caller.text(name), caller.data(address, size), flags)

    def remove_attribute(self, caller: CallingThread, target: PathArgument, name: int) -> None:
        with self._altering(caller, target) as path:
            os.removexattr(path, caller.text(name))

    def access(self, caller: CallingThread, target: PathArgument, mode: int) -> None:
        """The sandbox's mount would say that nothing is writable."""
        place = self._finder.existing(caller, target)
        allowed = self._rules.may_change(place.path, place.mode) and os.access(
            place.hold(), mode & 7, effective_ids=True
        )
        caller.call.answer(error=0 if allowed else errno.EACCES)

    def mkdir(self, caller: CallingThread, target: PathArgument, mode: int) -> None:
        place = self._finder.entry(caller, target)
        with self._making(caller, place, stat.S_IFDIR, mode) as masked:
            os.mkdir(place.spelt, masked, dir_fd=place.folder)
        caller.call.answer()

    def mknod(self, caller: CallingThread, target: PathArgument, mode: int) -> None:
        place, kind = self._finder.entry(caller, target), stat.S_IFMT(mode & 0xFFFF) or stat.S_IFREG
        if kind in (stat.S_IFCHR, stat.S_IFBLK):
            raise OSError(errno.EPERM, "")
        with self._making(caller, place, kind, mode) as masked:
            os.mknod(place.spelt, kind | masked, dir_fd=place.folder)
        caller.call.answer()

    def symlink(self, caller: CallingThread, address: int, target: PathArgument) -> None:
        text, place = caller.text(address), self._finder.entry(caller, target)
        self._rules.check_symlink(place.path, text)
        # By such a link, which leads nowhere, `git init` learns whether links work.
        is_probe = text == "testing" and len(place.name) == len("tXXXXXX") and place.name.startswith("t")
        with self._making(caller, place, stat.S_IFREG if is_probe else stat.S_IFLNK):
            os.symlink(text, place.spelt, dir_fd=place.folder)
        caller.call.answer()

    def bind(self, caller: CallingThread, descriptor: int, address: int, size: int) -> None:
        given = caller.data(address, size)
        name = os.fsdecode(given[2:].partition(b"\0")[0])
        if int.from_bytes(given[:2], sys.byteorder) != socket.AF_UNIX:
            raise LeftToKernel
        place = self._finder.named(caller, AT_FDCWD, name, follow=False)
        if place.info:
            raise OSError(errno.EADDRINUSE, "")
        with self._making(caller, place, stat.S_IFSOCK, 0o777), contextlib.ExitStack() as stack:
            stack.callback(os.close, process := os.pidfd_open(caller.status(b"Tgid")))
            stack.callback(os.close, theirs := system_call("pidfd_getfd", process, descriptor, 0))
            # A socket keeps the name that it was bound by, and its owner may hand that to a client.
            is_short = len(os.fsencode(place.path)) <= _LONGEST_SOCKET_PATH
            bound = given[:2] + os.fsencode(place.path if is_short else f"/proc/self/fd/{place.folder}/{place.name}")
            system_call("bind", theirs, bound, len(bound))
        caller.call.answer()

    def link(self, caller: CallingThread, source: PathArgument, target: PathArgument) -> None:
        with contextlib.ExitStack() as stack:
            if path := _unnamed_file(caller, source, stack):
                new, mode = self._finder.entry(caller, target), stat.S_IFREG
            else:
                flags = source.flags & AT_EMPTY_PATH | (0 if source.flags & AT_FOLLOW else AT_NO_FOLLOW)
                find, source = self._finder, source._replace(flags=flags)
                old, new = _both(lambda: find.existing(caller, source), lambda: find.entry(caller, target))
                assert old.info
                self._rules.check_link(old.path, old.info, new.path)
                stack.enter_context(self.journal.moving([(old.path, new.path)], caller))
                path, mode = old.hold(), old.mode
            with self._making(caller, new, stat.S_IFMT(mode)):
                os.link(path, new.spelt, dst_dir_fd=new.folder)
        caller.call.answer()

    def remove(self, caller: CallingThread, target: PathArgument) -> None:
        place = self._finder.entry(caller, target)
        self._rules.check_remove(place.path, place.info or os.lstat(place.name, dir_fd=place.folder), caller.is_git)
        with self.journal.replacing(place.path, caller):
            (os.rmdir if target.flags & AT_REMOVE_FOLDER else os.unlink)(place.spelt, dir_fd=place.folder)
        caller.call.answer()

    def rename(self, caller: CallingThread, source: PathArgument, target: PathArgument, flags: int) -> None:
        old, new = _both(lambda: self._finder.entry(caller, source), lambda: self._finder.entry(caller, target))
        if old.info is None or flags & ~(_NO_REPLACE | _EXCHANGE):
            raise OSError(errno.EINVAL if old.info else errno.ENOENT, "")
        if new.info and flags & _NO_REPLACE:
            raise OSError(errno.EEXIST, "")
        if (
            not flags
            and stat.S_ISREG(old.mode)
            and (self._rules.is_git_config(new.path) or self._rules.is_git_steps(new.path))
        ):
            self._staging.replace(caller, old, new)
        else:
            moves = self._moves(caller, old, new)
            if new.info and flags & _EXCHANGE:
                moves += self._moves(caller, new, old)
            elif new.info:
                self._rules.check_remove(new.path, new.info, caller.is_git)
            with self.journal.moving(moves, caller):
                system_call("renameat2", old.folder, os.fsencode(old.spelt), new.folder, os.fsencode(new.spelt), flags)
        caller.call.answer()

    def _is_staged(self, caller: CallingThread, place: Place, flags: int) -> bool:
        if flags & os.O_EXCL and self._rules.is_git_config(place.path):
            return caller.is_git() or caller.is_copier()
        if not (self._rules.is_staged(place.path) and (flags & os.O_TRUNC or not place.info)):
            return False
        return caller.is_git() or (self._rules.is_git_steps(place.path) and caller.is_copier())

    def _moves(self, caller: CallingThread, old: Place, new: Place) -> list[tuple[str, str]]:
        moves = []
        for suffix, info in old.subtree():
            self._rules.check_move(old.path, new.path, suffix, info)
            moves.append((old.path + suffix, new.path + suffix))
        if not stat.S_ISDIR(old.mode):
            self._staging.before_head(caller, new)
        return moves

    def _open_file(self, caller: CallingThread, place: Place, flags: int, mode: int) -> int:
        try:
            if place.info is None:
                with self._making(caller, place, stat.S_IFREG, mode) as masked:
                    return place.open(flags | os.O_EXCL, masked)
        except FileExistsError:
            # Someone outside has just made it.
            place.look()
            if flags & os.O_EXCL or place.info is None:
                raise
        with self._rewriting(caller, place):
            # The broker must not wait, as it would for a file that someone holds a lease on.
            descriptor = place.open(flags & ~os.O_CREAT | os.O_NONBLOCK)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)
        return descriptor

    @contextlib.contextmanager
    def _making(self, caller: CallingThread, place: Place, kind: int, mode: int | None = None) -> Iterator[int]:
        """Gives the mode to make it with."""
        if place.info:
            raise OSError(errno.EEXIST, "")
        self._rules.check_make(place.path, kind, caller.is_git)
        if kind != stat.S_IFDIR:
            self._staging.before_head(caller, place)
        # With the bridge's own umask, the kernel does as it would for the caller, also under a default ACL.
        umask = self._umask if mode is None else caller.umask()
        masked = (mode or 0) & 0o7777 & (-1 if umask == self._umask else ~umask)
        with self.journal.replacing(place.path, caller):
            yield masked
            if umask != self._umask:
                place.look()
                os.chmod(place.hold(), place.mode & 0o7000 | masked & 0o777)

    def _rewriting(self, caller: CallingThread, place: Place) -> contextlib.AbstractContextManager[None]:
        assert place.info
        self._rules.check_change(place.path, place.info)
        self._keep_from_other_names(place)
        return self.journal.rewriting(place.path, caller)

    @contextlib.contextmanager
    def _altering(self, caller: CallingThread, target: PathArgument, only_times: bool = False) -> Iterator[str]:
        """For a change to all but a file's content. Gives the path to make it by."""
        place = self._finder.existing(caller, target)
        assert place.info
        self._rules.check_alter(place.path, place.info)
        if not only_times:
            self._keep_from_other_names(place)
        with self.journal.altering(place.path, caller, only_times):
            yield place.hold()
        caller.call.answer()

    def _keep_from_other_names(self, place: Place) -> None:
        if place.info and self._rules.is_shared(place.path, place.info):
            place.unlink_from_others()


def _writes(flags: int, exists: bool) -> bool:
    """Whether an `open` would succeed and could change the file."""
    if not exists:
        return bool(flags & os.O_CREAT)
    return bool(flags & (os.O_ACCMODE | os.O_TRUNC)) and not (flags & os.O_CREAT and flags & os.O_EXCL)


def _both(*ends: Callable[[], Place]) -> list[Place]:
    """What goes to or comes from elsewhere must be copied, as between two disks, so that each file is checked."""
    places = []
    for find in ends:
        with contextlib.suppress(LeftToKernel):
            places.append(find())
    if len(places) < len(ends):
        raise OSError(errno.EXDEV, "") if places else LeftToKernel
    return places


def _open_fifo(call: StoppedCall, fifo: int, flags: int, held: contextlib.ExitStack) -> None:
    """Wait for a reader for as long as the caller does."""
    with held, contextlib.suppress(FileNotFoundError):
        while True:
            try:
                descriptor = os.open(f"/proc/self/fd/{fifo}", flags & os.O_ACCMODE | os.O_NONBLOCK)
                fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)
                call.answer(call.give(descriptor, flags))
                return
            except OSError as error:
                if error.errno != errno.ENXIO or flags & os.O_NONBLOCK:
                    call.answer(error=error.errno or errno.EIO)
                    return
            call.require_waiting()
            time.sleep(_FIFO_RETRY_SECONDS)


def _unnamed_file(caller: CallingThread, source: PathArgument, stack: contextlib.ExitStack) -> str | None:
    """A path to the file, if `source` is the descriptor of one from `O_TMPFILE`. The kernel links no other such."""
    text = caller.text(source.address)
    folder, _, number = text.rpartition("/")
    if source.flags & AT_FOLLOW and folder in ("/proc/self/fd", "/dev/fd") and number.isdecimal():
        link = caller.link_of(int(number))
    elif source.flags & AT_EMPTY_PATH and not text:
        link = caller.link_of(source.folder)
    else:
        return None
    stack.callback(os.close, held := os.open(link, os.O_PATH))
    return None if os.fstat(held).st_nlink else f"/proc/self/fd/{held}"


def _times(caller: CallingThread, address: int, unit: int) -> bytes:
    if not unit:
        read, written = struct.unpack("2q", caller.data(address, 16))
        return struct.pack("4q", read, 0, written, 0)
    read, read_part, written, written_part = struct.unpack("4q", caller.data(address, 32))
    if max(abs(read_part), abs(written_part)) * unit >= 1 << 30:
        raise OSError(errno.EINVAL, "")
    return struct.pack("4q", read, read_part * unit, written, written_part * unit)
