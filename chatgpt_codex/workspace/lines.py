"""A text's lines by number, without a list of them: that would take several times the text's own memory."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator

from chatgpt_codex.workspace.text import split_lines

_BLOCK = 2048


class Lines:
    """Lines count from 0, and come with their endings."""

    def __init__(self, text: str) -> None:
        self.text = text
        feeds = (text.count("\n", start, start + _BLOCK) for start in range(0, len(text), _BLOCK))
        self._feeds_before = [0, *itertools.accumulate(feeds)]
        """How many line feeds lie before each block of the text, and before its end."""
        self.count = self._feeds_before[-1] + (text[-1:] not in ("", "\n"))

    def offset(self, number: int) -> int:
        """Where a line starts. Past the last one, that is the text's end."""
        if number <= 0:
            return 0
        if number >= self.count:
            return len(self.text)
        block = bisect.bisect_left(self._feeds_before, number) - 1
        piece = self.text[block * _BLOCK : (block + 1) * _BLOCK]
        return block * _BLOCK + len(piece) - len(piece.split("\n", number - self._feeds_before[block])[-1])

    def number(self, offset: int) -> int:
        """The line that holds an offset."""
        block = offset // _BLOCK
        return self._feeds_before[block] + self.text.count("\n", block * _BLOCK, offset)

    def between(self, start: int, end: int) -> list[str]:
        return split_lines(self.text[self.offset(start) : self.offset(end)])

    def batches(self) -> Iterator[list[str]]:
        """All the lines, without their line feeds, some at a time."""
        for start in range(0, self.count, _BLOCK):
            yield self.text[self.offset(start) : self.offset(start + _BLOCK)].removesuffix("\n").split("\n")
