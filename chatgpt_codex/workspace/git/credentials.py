"""Credentials in git's settings: finding them, and a copy of a config file that holds none.

They are found in the file's text, without running git, so those in comments count too.
"""

from __future__ import annotations

import base64
import contextlib
import itertools
import os
import re
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from chatgpt_codex.workspace.git.config import owner_config_files
from chatgpt_codex.workspace.git.repository import SMALL_BYTES, find_repository

# In each, the last group that matched is the credential. A user name of 20 characters or more is taken for a token.
_CREDENTIAL = r"""(?imx)
    (?<!ssh):// ([^/\s:@"]{20,} (?::[^/\s]*)?) @
  | (?: :// | ^[ \t]*proxy[ \t]*=[ \t]*"?(?!\w+://) ) [^/\s:]* : ([^/\s]+) @
  | extraheader [ \t]*=[ \t]* "? [\w-]+ : [ \t]* (?:(?:basic|bearer|token)[ \t]+)?
    ((?=\S) (?:\\\r?\n|\\.|[^\r\n"\\])* [^\s"\\])
  | ^[ \t\#;]* (?:\[[^]\n]*\][ \t]*)? [\w-]* SECRET_KEY (?=(?:"[ \t]*)?[^\s"$`])
    ((?: [ \t]* (?: "(?:\\\r?\n|\\.|[^\r\n"\\])*"? | \\\r?\n | \\. | [^\s"\\\#;] ) )+)
  | SECRET_KEY (?:\\?["'])? ([^\s"'\\;&$`][^\s"'\\;]*)
""".replace("SECRET_KEY", r"(?:token|(?<!ask)pass|password|passwd|secret|api[_-]?key) [ \t]*=[ \t]*")
_LINE = r"(?:\\\r?\n|[^\n])+"
_ADDRESS = r'(?i)(\s*(?:push)?url\s*=\s*"?)(\w+://[^/\s"]+)(.*)'
_INCLUDE_SECTION = r"(?im)^[ \t]*\[include.*(?:\n(?![ \t]*\[).*)*"
_INCLUDED = r'(?i)\bpath[ \t]*=[ \t]*"?((?=\S)[^"\r\n\0]*[^"\s\0])'
_MOST_FILES = 2000


def without_credentials(config: bytes) -> bytes | None:
    """The file with a numbered placeholder for each credential; None if it holds none."""
    lines = _masked_lines(os.fsdecode(config))
    if not lines:
        return None
    return os.fsencode(re.sub(_LINE, lambda line: lines.get(line[0], line[0]), os.fsdecode(config)))


def with_credentials(old: bytes, new: bytes) -> bytes:
    """What to store for `new`, an edited copy of `without_credentials(old)`. Judge the result, not `new`.

    A credential returns only to a line that is unchanged, or to an address on its own host. So moving a placeholder
    neither reveals a credential nor sends it elsewhere.
    """
    lines = {masked: line for line, masked in _masked_lines(os.fsdecode(old)).items()}
    pairs = ((re.fullmatch(_ADDRESS, masked), re.fullmatch(_ADDRESS, line)) for masked, line in lines.items())
    hosts = {masked[2]: line[2] for masked, line in pairs if masked and line}

    def restore(line: re.Match[str]) -> str:
        address = None if line[0] in lines else re.fullmatch(_ADDRESS, line[0])
        return address[1] + hosts.get(address[2], address[2]) + address[3] if address else lines.get(line[0], line[0])

    return os.fsencode(re.sub(_LINE, restore, os.fsdecode(new)))


def holds_credential(text: str) -> bool:
    return re.search(_CREDENTIAL, text) is not None


def _masked_lines(text: str) -> dict[str, str]:
    numbers: dict[str, int] = {}

    def mask(found: re.Match[str]) -> str:
        start, end = (place - found.start() for place in found.span(found.lastindex or 0))
        return f"{found[0][:start]}secret-{numbers.setdefault(found[0], len(numbers) + 1)}{found[0][end:]}"

    return {line: re.sub(_CREDENTIAL, mask, line) for line in re.findall(_LINE, text) if holds_credential(line)}


class GitCredentials:
    """The credentials in the settings of a folder's repositories and of its owner. One that was removed stays known."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._files: dict[str, object] = {}
        self._open: dict[str, BinaryIO] = {}
        self._found: frozenset[str] = frozenset()
        self._included: list[str] = []
        self._holding: dict[str, bool] = {}
        self.watch(())

    def watch(self, repositories: Iterable[str]) -> None:
        """Look from now on at the folder's own repository, and at those whose `.git` has these relative paths."""
        files = {*owner_config_files(), self._root / ".git/config"}
        for top in {self._root, *((self._root / marker).parent for marker in repositories)}:
            if repository := find_repository(top):
                files.update(_config_files(str(repository.common_dir)))
        with self._lock:
            self._files = {**dict.fromkeys(map(str, files)), **self._files}

    def read(self) -> frozenset[str]:
        """Each in every form in which git may print it. It costs one `stat` a file while none has changed."""
        with self._lock:
            pending = list(self._files)
            for file in pending:
                version = _version(file)
                if version != self._files.get(file):
                    self._files[file], text = version, self._read(file)
                    self._found = self._found.union(*map(_forms, re.finditer(_CREDENTIAL, text)))
                    names = re.findall(_INCLUDED, "\n".join(re.findall(_INCLUDE_SECTION, text)))
                    included = (Path(file).parent / os.path.expanduser(name) for name in names)
                    more = [*itertools.islice(map(os.path.realpath, included), max(_MOST_FILES - len(pending), 0))]
                    pending += more
                    self._files = {**dict.fromkeys(more), **self._files}
                    self._included = sorted({*self._included, *more})
                    self._holding[file] = holds_credential(text)
            return self._found

    def included(self) -> dict[str, bool]:
        """The files in the folder that a config includes, by relative path, and whether each holds a credential."""
        self.read()
        inside = (Path(file) for file in self._included if file.startswith(f"{self._root}{os.sep}"))
        return {file.relative_to(self._root).as_posix(): self._holding.get(str(file), False) for file in inside}

    def _read(self, file: str) -> str:
        """On Linux one with credentials stays open. Its closing would look as if a running job had read it."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if held := self._open.pop(file, None):
                stack.enter_context(held)
            if os.path.isfile(file):
                if not (held and os.path.samestat(os.fstat(held.fileno()), os.stat(file))):
                    stack.close()
                    held = stack.enter_context(open(file, "rb", buffering=0))
                held.seek(0)
                text = os.fsdecode(held.read(SMALL_BYTES))
                if sys.platform == "linux" and holds_credential(text):
                    self._open[file] = held
                    weakref.finalize(self, stack.pop_all().close)
                return text
        return ""


def _config_files(git_dir: str) -> Iterator[Path]:
    """Of a repository, its work trees and its submodules, checked out or not."""
    yield Path(git_dir, "config")
    for folder, folders, files in os.walk(git_dir):
        yield from (Path(folder, name) for name in files if name in ("config", "config.worktree"))
        if "HEAD" in files:
            folders[:] = [name for name in folders if name in ("modules", "worktrees")]


def _version(file: str) -> object:
    try:
        info = os.stat(file)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _forms(found: re.Match[str]) -> set[str]:
    """A password also comes as `:password@`, which can be told from ordinary text however short it is."""
    from urllib.parse import quote, unquote

    value = found[found.lastindex or 0]
    forms = {value}
    if found[1] or found[2]:
        user, _, password = re.sub(r'(?i)\A(?:://|\s*proxy\s*=\s*"?)', "", found[0][:-1]).partition(":")
        forms |= {password, f":{password}@"} if password else set()
        forms |= {user} if found[1] else set()
        forms.add(base64.b64encode(os.fsencode(unquote(f"{user}:{password}"))).decode().rstrip("="))
    elif found[3]:
        with contextlib.suppress(ValueError):
            forms.add(base64.b64decode(value, validate=True).decode().partition(":")[2])
    elif found[4]:
        forms.add(re.sub(r'\\\r?\n|\\(.)|"', r"\1", value))
    plain = set(map(unquote, forms))
    return forms | plain | {quote(os.fsencode(form), safe="") for form in plain}
