"""The two jobs of a search, which run here or in a worker: counting matches, and showing some of them."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chatgpt_codex.workspace.finding.blocks import read_blocks
from chatgpt_codex.workspace.finding.query import Query
from chatgpt_codex.workspace.finding.shapes import Match
from chatgpt_codex.workspace.symbols import language_of
from chatgpt_codex.workspace.text import show
from chatgpt_codex.workspace.trail import Trail

LINE_CHARACTERS = 240
_LEAD_CHARACTERS = 80
_LOOK_BACK_BYTES = 256 << 10


class Source(NamedTuple):
    root: str
    encoding: str | None
    until: float
    """When to stop, by `time.time`: on macOS each process has a monotonic clock of its own."""


class Counted(NamedTuple):
    counts: list[dict[str, int]]
    """For each query, the number of matching lines in each file that has any."""
    unreadable: list[str]
    unfinished: int


class Page(NamedTuple):
    """Which matches of one file to show."""

    path: str
    skip: int
    take: int


def count(source: Source, queries: Sequence[Query], paths: Sequence[str]) -> Counted:
    counts: list[dict[str, int]] = [{} for _ in queries]
    tallies = [(query.matching_lines, tally) for query, tally in zip(queries, counts)]
    unreadable: list[str] = []
    with contextlib.closing(Trail(source.root)) as trail:
        for done, path in enumerate(paths):
            try:
                for block in read_blocks(trail, path, source.encoding):
                    if time.time() > source.until:
                        return Counted(counts, unreadable, len(paths) - done)
                    for matching_lines, tally in tallies:
                        if numbers := matching_lines(block):
                            tally[path] = tally.get(path, 0) + len(numbers)
            except OSError as error:
                unreadable.append(f"{show(path)} ({error.strerror})")
    return Counted(counts, unreadable, 0)


def display(source: Source, query: Query, pages: Sequence[Page], context: int) -> list[Match]:
    matches: list[Match] = []
    with contextlib.closing(Trail(source.root)) as trail:
        for path, skip, take in pages:
            blocks = read_blocks(trail, path, source.encoding)
            timely = itertools.takewhile(lambda _: time.time() < source.until, blocks)
            with contextlib.suppress(OSError):
                for excerpt, number in itertools.islice(_hits(timely, query), skip, skip + take):
                    matches.append(excerpt.match(path, number, query, context))
    return matches


def _hits(blocks: Iterator[bytes], query: Query) -> Iterator[tuple[_Excerpt, int]]:
    before, block, first_line = b"", next(blocks, b""), 1
    while block:
        after = next(blocks, b"")
        if numbers := query.matching_lines(block):
            yield from zip(itertools.repeat(_Excerpt(before, block, after, first_line)), numbers)
        if after:
            first_line += block.count(b"\n")
        before, block = block[-_LOOK_BACK_BYTES:], after


class _Excerpt:
    """A block between its neighbours, which hold the context of its first and last lines."""

    def __init__(self, before: bytes, block: bytes, after: bytes, first_line: int) -> None:
        self._text = (before + block + after[:_LOOK_BACK_BYTES]).decode(errors="surrogateescape")
        self._first_line = first_line
        self._number, self._start = 0, len(before.decode(errors="surrogateescape"))

    def match(self, path: str, number: int, query: Query, context: int) -> Match:
        """Ask for the block's lines in order."""
        text = self._text
        rest = text[self._start :].split("\n", number - self._number)[-1]
        start = self._start = len(text) - len(rest)
        self._number = number
        line, *after = _first_lines(rest, context + 1)
        column = query.column(line) if len(line) > LINE_CHARACTERS else 0
        match: Match = {"path": show(path), "line": self._first_line + number, "text": _clip(line, column)}
        if language_of(path):
            from chatgpt_codex.workspace.symbols.nearby import name_around

            if symbol := name_around(path, text, start):
                match["symbol"] = _clip(symbol)
        if context:
            before = text[:start].rsplit("\n", context + 1)[-context - 1 : -1]
            match["before"] = [_clip(line.removesuffix("\r")) for line in before]
            match["after"] = list(map(_clip, after))
        return match


def _first_lines(text: str, count: int) -> list[str]:
    lines = text.split("\n", count)
    return [line.removesuffix("\r") for line in (lines if lines[-1] else lines[:-1])[:count]]


def _clip(line: str, column: int = 0) -> str:
    if len(line) > LINE_CHARACTERS:
        start = max(min(column - _LEAD_CHARACTERS, len(line) - LINE_CHARACTERS), 0)
        end = start + LINE_CHARACTERS
        line = f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
    return show(line)
