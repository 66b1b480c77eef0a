"""A writable view of a folder that commands can only read: real folders, links to what never changes, and copies.

Commands write the view, so every step in it goes by descriptor and follows no link. POSIX only.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_DEEPEST = 16


class ViewRules(NamedTuple):
    """Patterns of paths inside the folder. Any other small file is copied, as a manager may write it in place."""

    linked: str
    left_out: str = ""
    largest_copy: float = 1 << 20
    """A larger file is linked."""
    rewritten: str = ""
    """The name of a file that marks a folder whose files are all written in place, and so are all copied."""


@contextlib.contextmanager
def made_folder(parent: int | str, names: Sequence[str]) -> Iterator[int]:
    """A descriptor of the folder that `names` lead to. A link on the way is replaced by a folder."""
    flags = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0) | getattr(os, "O_NOFOLLOW", 0)
    folder = os.open(parent, flags) if isinstance(parent, str) else os.dup(parent)
    try:
        for name in names:
            try:
                inner = os.open(name, flags, dir_fd=folder)
            except OSError:
                if link_target(folder, name):
                    os.unlink(name, dir_fd=folder)
                os.mkdir(name, dir_fd=folder)
                inner = os.open(name, flags, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def link_target(folder: int, name: str) -> str:
    """Empty if `name` is no link."""
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return ""


def update_view(source: str, view: int, rules: ViewRules, end: float, above: str = "") -> None:
    """Add what is new in `source`, and drop the links to what has left it. What commands added stays.

    It stops at `end` on the monotonic clock, and the next call goes on from there.
    """
    if time.monotonic() > end:
        return
    theirs, ours = ({entry.name: entry for entry in entries_in(folder)} for folder in (source, view))
    if rules.rewritten in theirs:
        rules = rules._replace(linked="", largest_copy=math.inf)
    for name in ours.keys() - theirs.keys():
        with contextlib.suppress(OSError):
            if ours[name].is_symlink() and link_target(view, name) == f"{source}/{name}":
                os.unlink(name, dir_fd=view)
            elif ours[name].is_dir(follow_symlinks=False) and _may_hold_links(rules, above + name):
                with made_folder(view, [name]) as inner:
                    update_view(f"{source}/{name}", inner, rules, end, f"{above}{name}/")
    for name, entry in theirs.items():
        path, own = above + name, ours.get(name)
        with contextlib.suppress(OSError):
            if re.fullmatch(rules.left_out, path):
                continue
            if entry.is_symlink() or re.fullmatch(rules.linked, path):
                if own is None:
                    os.symlink(entry.path, name, dir_fd=view)
            elif entry.is_dir():
                with made_folder(view, [name]) as inner:
                    update_view(entry.path, inner, rules, end, path + "/")
            elif entry.is_file() and (own is None or own.stat(follow_symlinks=False).st_mtime < entry.stat().st_mtime):
                _copy(entry, view, rules.largest_copy)


def _may_hold_links(rules: ViewRules, path: str) -> bool:
    return path.count("/") < _DEEPEST and not re.fullmatch(rules.linked, path)


def _copy(entry: os.DirEntry[str], view: int, largest: float) -> None:
    info, draft = entry.stat(), f".{os.urandom(8).hex()}"
    if info.st_size > largest:
        os.symlink(entry.path, draft, dir_fd=view)
    else:
        made = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, info.st_mode & 0o777 | 0o600, dir_fd=view)
        with open(made, "wb") as copy, open(entry.path, "rb") as original:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.utime(copy.fileno(), ns=(info.st_atime_ns, info.st_mtime_ns))
    os.rename(draft, entry.name, src_dir_fd=view, dst_dir_fd=view)


def entries_in(folder: str | int) -> list[os.DirEntry[str]]:
    """Empty if it cannot be read."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
