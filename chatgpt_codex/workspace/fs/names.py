"""File names: which ones this system can hold, how the disk spells one, and how a message shows one."""

from __future__ import annotations

import functools
import os
import re
import sys
import unicodedata

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.directory import is_link
from chatgpt_codex.workspace.fs.secrets import fold
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes

_DEVICE = r"(?i)(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]) *(?:\..*)?"


def quoted(path: str) -> str:
    """A path as an error message names it."""
    return f"`{escape_invalid_bytes(path[:200]) or '.'}`"


def find_name(folder: str, name: str) -> tuple[str, os.stat_result | None]:
    """A name as the disk spells it, and what is there."""
    _check_name(name)
    try:
        info = os.lstat(folder + os.sep + name)
        return on_disk(folder, name), info
    except FileNotFoundError:
        other = _look_alike(folder, name)
        return (name, None) if other in (None, name) else find_name(folder, other)
    except OSError:
        return name, None


def is_bare_device(relative: str) -> bool:
    """Whether it ends in a name such as `nul`, which nobody means as a file, and Windows could never delete."""
    name = relative.rpartition("/")[2]
    return "." not in name and re.fullmatch(_DEVICE, name) is not None


def _look_alike(folder: str, name: str) -> str | None:
    """The one name in `folder` that looks just like the missing `name`, or that `show` writes that way."""
    if name.isascii() and " " not in name and "\\x" not in name:
        return None
    try:
        names = os.listdir(folder)
    except OSError:
        return None
    wanted = _looks(name)
    found = [other for other in names if not other.isascii() and _looks(other) == wanted]
    return found[0] if len(found) == 1 else None


def _looks(name: str) -> str:
    composed = unicodedata.normalize("NFC", escape_invalid_bytes(name))
    return "".join(" " if unicodedata.category(letter) == "Zs" else letter for letter in composed)


if sys.platform == "win32":

    def _check_name(name: str) -> None:
        """Refuse a name that Windows would take for a device, a stream or another file."""
        if re.fullmatch(_DEVICE, name):
            problem = "is a Windows device name"
        elif re.search(r'[<>:"|?*\x00-\x1f]', name):
            problem = 'holds a control character or one of <>:"|?*'
        elif name.endswith((".", " ")):
            problem = "ends in a dot or a space"
        else:
            return
        raise BridgeError("invalid_path", f"The name {quoted(name)} {problem}. Use another name.")

    def on_disk(folder: str, name: str) -> str:
        """The stored spelling of an existing name, whatever its letter case or 8.3 form."""
        path = os.path.join(folder, name)
        return name if is_link(os.lstat(path)) else os.path.basename(os.path.realpath(path))

else:

    def _check_name(name: str) -> None:
        """Refuse a name that the file system's encoding cannot hold."""
        try:
            os.fsencode(name)
        except UnicodeEncodeError as error:
            raise BridgeError("invalid_path", f"This system's locale cannot spell {quoted(name)}.") from error

    def on_disk(folder: str, name: str) -> str:
        """The stored spelling of an existing name, on a file system that ignores letter case."""
        other = name.swapcase()
        if other == name or not os.access(f"{folder}/{other}", os.F_OK):
            return name
        info = os.lstat(f"{folder}/{name}")
        return _stored(folder, name, info.st_ino, info.st_ctime_ns)

    @functools.lru_cache(maxsize=1024)
    def _stored(folder: str, name: str, *identity: int) -> str:
        """`identity` changes with a rename, so that no answer outlives one."""
        names, wanted = os.listdir(folder), fold(name)
        return name if name in names else next((other for other in names if fold(other) == wanted), name)
