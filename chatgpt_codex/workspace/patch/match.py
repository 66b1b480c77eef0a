"""Placing hunks in a file.

Hunks are placed in order, by exact match, and only if there is exactly one way. Placing every hunk as early as it can
go, and then as late, bounds all the ways: there is one if the two agree. Each pass goes over the file once.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from chatgpt_codex.workspace.fs.text import Lines, shared_start
from chatgpt_codex.workspace.patch.model import CONTEXT, REMOVED, Hunk

MAX_MISSES = 50
"""Each miss costs a pass over the file, so the search for further ones ends here."""
_MAX_CANDIDATES = 6
# Not a bracket or a comment, nor what Rust and C++ write in a block at the depth of its first line.
_STATEMENT = r"([ \t]*)(?!where\b|(?:public|private|protected)[\w ]*:\s*$)\w"


class PlacedHunk(NamedTuple):
    """A hunk, and the line at which it starts."""

    start: int
    hunk: Hunk


class Miss(NamedTuple):
    """A hunk that has no place, or several."""

    number: int
    hunk: Hunk
    candidates: list[int]
    """The lines where it could start: none, or several."""
    outside: str = ""
    """The anchor whose block ends above the hunk's only match."""


class Haystack:
    """A file's lines, searchable for runs of whole lines."""

    def __init__(self, text: str) -> None:
        """In `text` a line feed alone ends a line."""
        # With a line feed on both sides of every line, a search for text is a search for whole lines.
        self._text = f"\n{text}\n" if text[-1:] not in ("", "\n") else "\n" + text
        self._index = Lines(self._text)
        self.count = self._index.count - 1

    def __iter__(self) -> Iterator[str]:
        return itertools.islice(itertools.chain.from_iterable(self._index.batches()), 1, None)

    def between(self, start: int, end: int) -> list[str]:
        return [line[:-1] for line in self._index.between(start + 1, end + 1)]

    def holds(self, run: list[str], start: int) -> bool:
        return 0 <= start <= self.count and self._text.startswith(_needle(run), self._offset_of(start))

    def first(self, run: list[str], start: int = 0) -> int | None:
        """Where `run` first starts, at or after line `start`."""
        return self._line_at(self._text.find(_needle(run), self._offset_of(start))) if start <= self.count else None

    def last(self, run: list[str], end: int) -> int | None:
        """Where `run` last starts, ending at or before line `end`."""
        return self._line_at(self._text.rfind(_needle(run), 0, self._offset_of(end) + 1))

    def named_by(self, anchor: str) -> list[str]:
        """The trimmed line that an anchor is, or else a few of those that it begins, up to the end of a word."""
        anchor, lines = anchor.strip(), self._sorted
        later = map(lines.__getitem__, range(bisect.bisect_left(lines, anchor), len(lines)))
        begun = itertools.takewhile(lambda line: line.startswith(anchor), later)
        whole_words = (line for line in begun if not re.fullmatch(r"\w\w", line[len(anchor) - 1 : len(anchor) + 1]))
        named = list(itertools.islice(whole_words, _MAX_CANDIDATES))
        return [anchor] if anchor in named else named

    @functools.cached_property
    def _sorted(self) -> list[str]:
        return sorted(set(self.trimmed))

    @functools.cached_property
    def trimmed(self) -> Haystack:
        return Haystack("".join("\n".join(map(str.strip, batch)) + "\n" for batch in self._index.batches())[1:])

    @functools.cached_property
    def above_blanks(self) -> set[str]:
        return {line for line, below in zip(self, itertools.islice(self, 1, None)) if not below}

    @functools.cached_property
    def block_ends(self) -> dict[int, int]:
        """For each statement with deeper ones under it, the next that is no deeper."""
        ends: dict[int, int] = {}
        above: list[tuple[int, int]] = []  # The depth and line of the last statement, and of those that hold it.
        for number, found in enumerate(map(re.compile(_STATEMENT).match, self)):
            if found:
                kept = bisect.bisect_left(above, (found.end(1), 0))
                ends.update((first, number) for _, first in above[kept:-1])
                above[kept:] = [(found.end(1), number)]
        return ends

    def _offset_of(self, line: int) -> int:
        """Of the line feed before a line."""
        return self._index.offset(line + 1) - 1

    def _line_at(self, offset: int) -> int | None:
        return None if offset < 0 else self._index.number(offset)


def _needle(run: list[str]) -> str:
    return "\n".join(["", *run, ""])


class _Anchor(NamedTuple):
    """A line to look for, in the file as it stands or with its lines trimmed."""

    lines: Haystack
    text: str


def _anchors_of(file: Haystack, hunk: Hunk, exact: set[str]) -> list[_Anchor]:
    """Indentation counts only for the outermost, and only if it is among the `exact` ones, which some line has."""
    anchors = []
    for depth, text in enumerate(hunk.header.anchors):
        named = file.named_by(text) if depth or text not in exact else []
        anchors.append(_Anchor(file.trimmed, named[0]) if len(named) == 1 else _Anchor(file, text))
    # An anchor that the hunk repeats as its first line is that line, and not one above it.
    if anchors and hunk.old and anchors[-1].text.strip() == hunk.old[0].strip():
        anchors.pop()
    return anchors


class _HunkFinder:
    """Finds the places of one hunk."""

    def __init__(self, file: Haystack, number: int, hunk: Hunk, anchors: list[_Anchor], goes_on: bool = False) -> None:
        self.number, self.hunk, self.old, self.anchors = number, hunk, hunk.old, anchors
        self._file = file
        self.goes_on = goes_on
        """Whether the anchors of the hunk before hold for this one too, so that its first match is meant."""

    def earliest(self, cursor: int) -> int | None:
        """The first place at or after line `cursor`."""
        for lines, text in self.anchors:
            anchor = lines.first([text], cursor)
            if anchor is None:
                return None
            cursor = anchor + 1
        return self._first_from(cursor)

    def latest(self, limit: int) -> tuple[int, int]:
        """The last place that ends by line `limit`, and the line by which the hunk before must then end."""
        top = self._fixed_place()
        if top is None:
            top = self._file.last(self.old, limit)
        assert top is not None, "called only once an earliest place is known"
        for lines, text in reversed(self.anchors):
            top = lines.last([text], top)
            assert top is not None
        start = self.earliest(top) if self.anchors else top
        assert start is not None
        return start, top

    def places(self, cursor: int, latest: int) -> Iterator[int]:
        while (start := self.earliest(cursor)) is not None and start <= latest:
            yield start
            cursor = start + (not self.anchors)

    def _first_from(self, cursor: int) -> int | None:
        start, old = self._fixed_place(), self.old
        if start is not None:
            return start if start >= cursor and self._file.holds(old, start) else None
        # A hunk often ends with a blank line that the file lacks. That must not cost each a pass over the file.
        if len(old) > 1 and not old[-1] and old[-2] not in self._file.above_blanks:
            return None
        return self._file.first(old, cursor)

    def _fixed_place(self) -> int | None:
        if self.hunk.at_end or not self._file.count:
            return self._file.count - len(self.old)
        return None if self.old else self.hunk.header.start


def place(file: Haystack, hunks: list[Hunk]) -> tuple[list[PlacedHunk], list[Miss]]:
    """The hunks in the file's order with their places, or else the ones that have no place or several."""
    if stated := _as_stated(file, hunks):
        return stated, []
    texts = {text for hunk in hunks for text in hunk.header.anchors}
    exact = texts.intersection(file) if texts else texts
    anchors = [_anchors_of(file, hunk, exact) for hunk in hunks]
    finders, misses = _place_early(file, hunks, anchors)
    if misses:
        return [], misses
    latest, limit = [], file.count
    for finder in reversed(finders):
        last, limit = finder.latest(limit)
        latest.append(last)
    placed, cursor, drift = [], 0, 0
    for finder, last in zip(finders, reversed(latest)):
        start = finder.earliest(cursor)
        assert start is not None
        claimed = finder.hunk.header.start
        if start != last and not finder.goes_on:
            # The line numbers decide, as they stand or shifted as far as the last hunk was. Near is not enough.
            named = () if claimed is None else {claimed, claimed + drift}
            chosen = [line for line in named if start <= line <= last and file.holds(finder.old, line)]
            if len(chosen) == 1:
                start = chosen[0]
            elif len(misses) < MAX_MISSES:
                candidates = list(itertools.islice(finder.places(cursor, last), _MAX_CANDIDATES))
                misses.append(Miss(finder.number, finder.hunk, candidates))
        elif (
            len(finder.hunk.header.anchors) > 1
            and len(misses) < MAX_MISSES
            and (outside := _ended_anchor(file, anchors[finder.number - 1], start))
        ):
            misses.append(Miss(finder.number, finder.hunk, [], outside))
        drift = drift if claimed is None else start - claimed
        placed.append(PlacedHunk(start, finder.hunk))
        cursor = start + len(finder.old)
    return placed, misses


def _as_stated(file: Haystack, hunks: list[Hunk]) -> list[PlacedHunk]:
    """The hunks at their line numbers, if all of those are right. No search could then give another answer."""
    placed, cursor = [], 0
    for hunk in hunks:
        start, old = hunk.header.start, hunk.old
        if start is None or start < cursor or not file.holds(old, start) or hunk.at_end:
            return []
        placed.append(PlacedHunk(start, hunk))
        cursor = start + len(old)
    return placed


def _ended_anchor(file: Haystack, anchors: list[_Anchor], start: int) -> str:
    """The one of stacked anchors whose block ends before the next anchor, or before the hunk at line `start`."""
    for lines, text in reversed(anchors):
        top = lines.last([text], start) or 0
        if top in file.block_ends and file.block_ends[top] <= start:
            return text
        start = top
    return ""


def _place_early(
    file: Haystack, hunks: list[Hunk], anchors: list[list[_Anchor]]
) -> tuple[list[_HunkFinder], list[Miss]]:
    finders: list[_HunkFinder] = []
    appended, misses, cursor, above = [], [], 0, list[_Anchor]()
    for number, hunk in enumerate(hunks, 1):
        whole = _HunkFinder(file, number, hunk, anchors[number - 1])
        previous = cursor - len(finders[-1].old) if finders else 0
        for finder in _readings(file, whole, shared_start(above, whole.anchors), previous):
            if (start := finder.earliest(cursor)) is not None:
                break
        above = whole.anchors
        if names_no_place(finder.hunk):
            last = finders[-1] if finders and finders[-1].number == number - 1 and not hunk.at_end else None
            if last and last.old == last.hunk.new:
                # A hunk that changes nothing is there to say where the next one goes.
                joined = last.hunk._replace(lines=last.hunk.lines + finder.hunk.lines)
                finders[-1] = _HunkFinder(file, last.number, joined, last.anchors)
            else:
                appended.append(_HunkFinder(file, number, finder.hunk._replace(at_end=True), []))
        elif start is not None:
            finders.append(finder)
            cursor = start + len(finder.old)
        else:
            misses.append(Miss(number, hunk, []))
            if len(misses) == MAX_MISSES:
                break
    return finders + appended, misses


def _readings(file: Haystack, whole: _HunkFinder, shared: int, previous: int) -> Iterator[_HunkFinder]:
    """The hunk as it stands; then as going on below the anchors that it shares with the hunk at line `previous`."""
    finders, hunk = [whole], whole.hunk
    if hunk.lines[-1][:2] == (CONTEXT, ""):
        # The blank line may only have set this hunk off from the next.
        finders.append(_HunkFinder(file, whole.number, hunk._replace(lines=hunk.lines[:-1]), whole.anchors))
    yield from finders
    for finder in finders if shared else ():
        own = finder.anchors[shared:]
        if (own or finder.old) and (finder.earliest(0) or 0) >= previous:
            yield _HunkFinder(file, finder.number, finder.hunk, own, goes_on=True)


def names_no_place(hunk: Hunk) -> bool:
    return not (hunk.old or hunk.header.anchors) and hunk.header.start is None


def seems_applied(file: Haystack, hunk: Hunk) -> bool:
    """Whether the file holds what the hunk makes, and no longer what it takes away."""
    old, new = hunk.old, hunk.new
    takes_away = any(line.sign == REMOVED for line in hunk.lines)
    return file.first(new) is not None and not (takes_away and file.first(old) is not None)
