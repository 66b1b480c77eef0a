"""Whether an edit leaves a Python or JSON file unparsable. Nothing is run."""

from __future__ import annotations

import collections
import functools
import json
import re
import stat
import symtable
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from chatgpt_codex.workspace.fs.content import Change, Version
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.text import codec_of, shared_ends

MOST_NOTES = 10
_MAX_BYTES = 4 << 20
_BYTES_PER_EDIT = 1 << 20
"""Once so much is parsed, no further file is. Parsing a file takes several times as long as writing it."""
_REMEMBERED = 500
_PYTHON = (".py", ".pyi", ".pyw")
_NAME = "edited-by-chatgpt-codex"
_DEFINITION = re.compile(rb"\n( *)(?:def|class|async def) ")
_STATEMENT = re.compile(rb"\n( *)(?:def |class |async def |@)")

# The parser would print its warnings about the project's code on the owner's terminal.
warnings.filterwarnings("ignore", module=_NAME)


class SyntaxCheck:
    """Parsing a whole module costs more than all else in a patch, so of a module known to be sound only the
    definitions around the edit are parsed. If they do not parse alone, the whole module decides."""

    def __init__(self) -> None:
        self._sound: collections.deque[str] = collections.deque(maxlen=_REMEMBERED)

    def notes(self, changes: Sequence[Change], encoding: str | None) -> list[str]:
        notes, room, unchecked = list[str](), _BYTES_PER_EDIT, 0
        for path, before, after in changes:
            if after and path.endswith((*_PYTHON, ".json")) and (data := _source(after)) is not None:
                if room <= 0 or len(notes) == MOST_NOTES:
                    unchecked += 1
                elif note := self._note(path, before, after, encoding):
                    notes.append(note)
                room -= len(data)
        return notes + [f"Python or JSON files whose syntax was not checked: {unchecked}."] * bool(unchecked)

    def _note(self, path: str, before: Version | None, after: Version, encoding: str | None) -> str | None:
        data, is_python = after.read(), path.endswith(_PYTHON)
        problem_of = _python_problem if is_python else functools.partial(_json_problem, encoding=encoding)
        known = is_python and before and before.digest in self._sound and before.read()
        problem = None if known and not problem_of(_around_edit(known, data)) else problem_of(data)
        if problem is None:
            self._sound += [after.digest] * is_python
            return None
        language = f"Python {sys.version_info[0]}.{sys.version_info[1]}" if is_python else "JSON"
        # JSON with comments, or a newer Python, is not the edit's fault, and must not be "repaired".
        old = before and _source(before)
        already = " It did not before this edit either." if old and problem_of(old) else ""
        return f"{quoted(path)} was saved, but does not parse as {language}: {problem}.{already}"


def _source(version: Version) -> bytes | None:
    data = version.read()
    return data if stat.S_ISREG(version.mode) and len(data) <= _MAX_BYTES else None


def _python_problem(source: bytes) -> str | None:
    try:
        # This builds no tree of objects and no code, so it is the quickest way to the parser. It takes bytes too.
        symtable.symtable(source, _NAME, "exec")  # type: ignore[arg-type]
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _json_problem(data: bytes, encoding: str | None) -> str | None:
    try:
        json.loads(codec_of(data, encoding).decode(data), parse_int=len, parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not allowed")


def _around_edit(old: bytes, new: bytes) -> bytes:
    """A module made of the new text from the last untouched definition above the edit to the first below it."""
    head, tail = shared_ends(old, new)
    above = [*_DEFINITION.finditer(new, 0, head)][-1:]
    start, indent = (above[0].start(), above[0][1]) if above else (0, b"")
    below = next((found for found in _STATEMENT.finditer(new, len(new) - tail) if found[1] in (indent, b"")), None)
    text = new[start:] if below is None else new[start : below.end(1)] + b"def _(): pass"
    return b"class _:" + text if indent else text
