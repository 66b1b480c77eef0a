"""The entries of a `read_file` reply, each cut to its share. What is cut off is always named, with how to go on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Optional, TypedDict

from chatgpt_codex.limits import CONTENT_BYTES, fitting, json_size
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes
from chatgpt_codex.workspace.symbols.symbol import Symbol

_OUTLINE_SHARE = 0.25


class ReadError(TypedDict):
    """Why one request of several failed."""

    code: str
    message: str


class _FileContent(TypedDict):
    path: str
    content: str
    total_lines: Optional[int]
    next_line: Annotated[Optional[int], "The line to go on from; null at the end of the file."]
    revision: Optional[str]


class FileContent(_FileContent, total=False):
    """One entry of the reply: some lines, a file that is not text, or an error."""

    start_line: int
    next_column: Annotated[int, "Where to go on inside `next_line`, as `start_column`."]
    truncated: Annotated[bool, "Less was returned than was asked for."]
    symbol: str
    outline: list[str]
    type: Annotated[str, "The media type of a file that is not text."]
    size: int
    note: str
    error: ReadError


def empty_entry(path: str) -> FileContent:
    return {"path": path, "content": "", "total_lines": None, "next_line": None, "revision": None}


class Passage:
    """An entry, and the text that it would hold if there were room."""

    def __init__(
        self, entry: FileContent, text: str = "", column: int = 1, symbols: Callable[[], list[Symbol]] = list
    ) -> None:
        self.entry = entry
        self._text = text
        self._column = column
        self._symbols = symbols
        self._line = entry.get("start_line", 1)
        self.want = self._cost(len(text))
        self.pictures: Mapping[int, str] = {}
        """Those of the whole file, by line."""

    def fill(self, room: int) -> None:
        entry = self.entry
        if self.want <= room:
            entry["content"] = escape_invalid_bytes(self._text)
            return
        if outline := outline_within(self._symbols(), int(room * _OUTLINE_SHARE)):
            entry["outline"] = outline
            room -= json_size(outline)
        text = self._text[: self._longest(room)]
        text = text[: text.rfind("\n") + 1] or text
        entry["content"], entry["truncated"] = escape_invalid_bytes(text), True
        entry["next_line"] = self._line + text.count("\n")
        if not text.endswith("\n"):
            entry["next_column"] = self._column + len(text)

    def _longest(self, room: int) -> int:
        fits, too_long = 0, len(self._text)
        while too_long - fits > 1:
            middle = (fits + too_long) // 2
            fits, too_long = (middle, too_long) if self._cost(middle) <= room else (fits, middle)
        return fits

    def _cost(self, length: int) -> int:
        """As JSON, with the number that a model reads before each line."""
        text = escape_invalid_bytes(self._text[:length])
        breaks = text.count("\n")
        return json_size(text) + breaks * (len(str(self._line + breaks)) + 1) if text else 0


def share_out(passages: Sequence[Passage], overhead: int) -> list[FileContent]:
    """Short passages are whole, and the long ones split the rest evenly."""
    room = CONTENT_BYTES - overhead
    for served, passage in enumerate(sorted(passages, key=lambda passage: passage.want)):
        share = min(passage.want, room // (len(passages) - served))
        passage.fill(share)
        room -= share
    return [passage.entry for passage in passages]


def outline_within(symbols: Sequence[Symbol], room: int) -> list[str]:
    """As many levels of an outline as fit; failing that, the start of the outermost."""
    lines: list[str] = []
    for depth in (2, 1, 0):
        lines = [escape_invalid_bytes(f"{s.start}-{s.end} {s.kind} {s.name}") for s in symbols if s.depth <= depth]
        if json_size(lines) <= room:
            return lines
    shown = fitting(lines, room - 1)
    return [*shown[:-1], f"and {len(lines) - len(shown) + 1} more"] if shown else []
