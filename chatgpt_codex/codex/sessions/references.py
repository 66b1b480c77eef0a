"""Expanding the files and commits that a query names into a little context. What names nothing stays a word."""

from __future__ import annotations

import io
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.limits import abridged
from chatgpt_codex.workspace.fs import SNIFF_BYTES, PathSandbox, codec_of, is_binary
from chatgpt_codex.workspace.git import Git

_MAX_REFERENCES = 8
_ONE_CHARACTERS = 4000
_ALL_CHARACTERS = 12_000
_AROUND_LINES = 10
_MAX_LINES = 200
_FILE = re.compile(
    r"""(?P<at>@)?(?:"(?P<quoted>[^"\n]+)"|(?P<path>(?:[A-Za-z]:)?[^\s@:#"'`,;，。；：]+))"""
    r"(?:(?::|#L)(?P<start>\d{1,9})(?:-L?(?P<end>\d{1,9}))?)?"
)
_COMMIT = re.compile(r"(?a)(?<![\w/.-])(?:[0-9a-f]{7,40}|HEAD(?:~\d*|\^+)?)(?![\w/-])")


class Reference(NamedTuple):
    """Something that a query names, with the text that it adds to the prompt."""

    kind: str
    """`file`, `commit`, `run`, `step` or `failure`."""
    label: str
    text: str = ""
    problem: str = ""
    """Why there is no text."""


def file_references(query: str, paths: PathSandbox, here: Path) -> Iterator[Reference]:
    """`@path`, `path:10`, `path:10-20` and `path#L10-L20`, seen from `here` or else from the project's root."""
    for found in _FILE.finditer(query):
        if found["at"] or found["start"]:
            name = found["quoted"] or found["path"].lstrip("(").rstrip(".!?)")
            path = next((folder / name for folder in (here, paths.root) if os.path.isfile(folder / name)), None)
            if path:
                yield _file(paths, str(path), name, found["start"], found["end"])


def commit_references(query: str, paths: PathSandbox) -> Iterator[Reference]:
    for name in list(dict.fromkeys(_COMMIT.findall(query)))[:_MAX_REFERENCES]:
        summary = Git(paths.root).attempt("show", "--stat=100", "--format=%H%n%an, %as%n%n%B", name + "^{commit}", "--")
        if summary is not None:
            yield Reference("commit", name, summary)


def compact(references: Sequence[Reference]) -> list[Reference]:
    """Each once, and cut to fit a prompt."""
    distinct = list(dict.fromkeys(references))
    kept = distinct[:_MAX_REFERENCES]
    room = min(_ONE_CHARACTERS, _ALL_CHARACTERS // max(len(kept), 1))
    too_many = phrase("codex_cli.too_many_references", limit=_MAX_REFERENCES)
    return [
        *(reference._replace(text=_cut(reference.text, room)) for reference in kept),
        *(reference._replace(text="", problem=too_many) for reference in distinct[_MAX_REFERENCES:]),
    ]


def _file(paths: PathSandbox, path: str, name: str, start: str | None, end: str | None) -> Reference:
    first, last = int(start or 1), int(end or start or _MAX_LINES)
    label = name + (f":{start}" if start else "") + (f"-{end}" if end else "")
    margin = _AROUND_LINES if start and not end else 0
    try:
        lines = _lines(paths, path, max(first - margin, 1), last + margin)
    except BridgeError as error:
        return Reference("file", label, problem=error.message)
    if not lines or max(lines) < first:
        return Reference("file", label, problem=phrase("codex_cli.no_such_lines"))
    text = "\n".join(f"{number}: {line}" for number, line in lines.items())
    cut = len(lines) == _MAX_LINES and (not start or max(lines) < last)
    return Reference("file", label, text + ("\n[Read the file for any further lines.]" if cut else ""))


def _lines(paths: PathSandbox, path: str, first: int, last: int) -> dict[int, str]:
    with paths.open(paths.resolve(path)) as file:
        head = file.read(SNIFF_BYTES)
        if is_binary(head):
            raise BridgeError("binary_file", phrase("codex_cli.binary_file"))
        codec = codec_of(head)
        file.seek(len(codec.bom))
        numbered = enumerate(io.TextIOWrapper(file, codec.name, "backslashreplace", newline="\n"), 1)
        wanted = itertools.islice(numbered, first - 1, min(last, first + _MAX_LINES - 1))
        return {number: line.rstrip("\r\n") for number, line in wanted}


def _cut(text: str, room: int) -> str:
    # The text becomes an argument of Codex, which can hold neither a NUL nor half a surrogate pair.
    return abridged(text.replace("\0", "\\0").encode(errors="backslashreplace").decode(), room)
