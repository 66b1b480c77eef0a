"""Where each hunk goes. Hunks are placed in order, by exact match, and only if there is exactly one way.

Placing every hunk as early as it can go, and then as late, bounds all the ways: there is one if the two agree.
Each pass goes over the file once.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from chatgpt_codex.workspace.patch.model import CONTEXT, REMOVED, Hunk

MAX_MISSES = 50
"""Each miss costs a pass over the file, so the search for further ones ends here."""
_MAX_CANDIDATES = 6


class Placed(NamedTuple):
    start: int
    hunk: Hunk


class Miss(NamedTuple):
    number: int
    hunk: Hunk
    candidates: list[int]
    """The lines where it could start: none, or several."""


class Haystack:
    """A file's lines, searchable for runs of whole lines."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self._text = _needle(lines)
        self._line = self._offset = 0
        """The last line looked up, and its offset. Searches move in small steps, so the next is counted from it."""

    def holds(self, run: list[str], start: int) -> bool:
        return 0 <= start <= len(self.lines) and self.lines[start : start + len(run)] == run

    def first(self, run: list[str], start: int = 0) -> int | None:
        """Where `run` first starts, at or after line `start`."""
        # A hunk often ends with a blank line that the file lacks. That must not cost a pass over the file.
        if len(run) > 1 and not run[-1] and run[-2] not in self._above_blanks:
            return None
        return self._line_at(self._text.find(_needle(run), self._offset_of(start)))

    def last(self, run: list[str], end: int) -> int | None:
        """Where `run` last starts, ending at or before line `end`."""
        return self._line_at(self._text.rfind(_needle(run), 0, self._offset_of(end) + 1))

    def holding(self, anchor: str) -> tuple[Haystack, list[str]]:
        """Where and how to look for an anchor. Its indentation counts only if some line has it exactly."""
        return (self, [anchor]) if anchor in self._distinct else (self.trimmed, [anchor.strip()])

    @functools.cached_property
    def trimmed(self) -> Haystack:
        return Haystack([line.strip() for line in self.lines])

    @functools.cached_property
    def _distinct(self) -> set[str]:
        return set(self.lines)

    @functools.cached_property
    def _above_blanks(self) -> set[str]:
        return {line for line, below in zip(self.lines, self.lines[1:]) if not below}

    def _offset_of(self, line: int) -> int:
        forward, back = self.lines[self._line : line], self.lines[line : self._line]
        self._offset += sum(map(len, forward)) - sum(map(len, back)) + line - self._line
        self._line = line
        return self._offset

    def _line_at(self, offset: int) -> int | None:
        if offset < 0:
            return None
        self._line += self._text.count("\n", self._offset, offset) - self._text.count("\n", offset, self._offset)
        self._offset = offset
        return self._line


def _needle(run: list[str]) -> str:
    return "\n".join(["", *run, ""])


class _Seeker:
    """Finds the places of one hunk."""

    def __init__(self, file: Haystack, number: int, hunk: Hunk) -> None:
        self.number, self.hunk, self.old = number, hunk, hunk.old
        self._file = file
        anchor = hunk.header.anchor
        self._anchors, self._anchor = file.holding(anchor) if anchor else (file, [])

    def earliest(self, cursor: int) -> int | None:
        """The first place at or after line `cursor`."""
        if not self.hunk.header.anchor:
            return self._first_from(cursor)
        anchor = self._anchors.first(self._anchor, cursor)
        return None if anchor is None else self._first_from(anchor + 1)

    def latest(self, limit: int) -> tuple[int, int]:
        """The last place that ends by line `limit`, and the line by which the hunk before must then end."""
        start = self._fixed_place()
        if start is None:
            start = self._file.last(self.old, limit)
        assert start is not None, "called only once an earliest place is known"
        if not self.hunk.header.anchor:
            return start, start
        anchor = self._anchors.last(self._anchor, start)
        assert anchor is not None
        first = self._first_from(anchor + 1)
        assert first is not None
        return first, anchor

    def places(self, cursor: int, latest: int) -> Iterator[int]:
        while (start := self.earliest(cursor)) is not None and start <= latest:
            yield start
            cursor = start + (not self.hunk.header.anchor)

    def _first_from(self, cursor: int) -> int | None:
        start = self._fixed_place()
        if start is None:
            return self._file.first(self.old, cursor)
        return start if start >= cursor and self._file.holds(self.old, start) else None

    def _fixed_place(self) -> int | None:
        if self.hunk.at_end or not self._file.lines:
            return len(self._file.lines) - len(self.old)
        return None if self.old else self.hunk.header.start


def place(file: Haystack, hunks: list[Hunk]) -> tuple[list[Placed], list[Miss]]:
    """The hunks in the file's order with their places, or else the ones that have no place or several."""
    seekers, misses = _place_early(file, hunks)
    if misses:
        return [], misses
    latest, limit = [], len(file.lines)
    for seeker in reversed(seekers):
        last, limit = seeker.latest(limit)
        latest.append(last)
    placed, cursor, drift = [], 0, 0
    for seeker, last in zip(seekers, reversed(latest)):
        start = seeker.earliest(cursor)
        assert start is not None
        claimed = seeker.hunk.header.start
        if start != last:
            # The line numbers decide, as they stand or shifted as far as the last hunk was. Near is not enough.
            named = () if claimed is None else {claimed, claimed + drift}
            chosen = [line for line in named if start <= line <= last and file.holds(seeker.old, line)]
            if len(chosen) == 1:
                start = chosen[0]
            elif len(misses) < MAX_MISSES:
                candidates = list(itertools.islice(seeker.places(cursor, last), _MAX_CANDIDATES))
                misses.append(Miss(seeker.number, seeker.hunk, candidates))
        drift = drift if claimed is None else start - claimed
        placed.append(Placed(start, seeker.hunk))
        cursor = start + len(seeker.old)
    return placed, misses


def _place_early(file: Haystack, hunks: list[Hunk]) -> tuple[list[_Seeker], list[Miss]]:
    seekers, appended, misses, cursor = [], [], [], 0
    for number, hunk in enumerate(hunks, 1):
        seeker = _Seeker(file, number, hunk)
        start = seeker.earliest(cursor)
        if start is None and hunk.lines[-1][:2] == (CONTEXT, ""):
            # The blank line may only have set this hunk off from the next.
            seeker = _Seeker(file, number, hunk._replace(lines=hunk.lines[:-1]))
            start = seeker.earliest(cursor)
        if not (seeker.old or hunk.header.anchor) and hunk.header.start is None:
            appended.append(_Seeker(file, number, seeker.hunk._replace(at_end=True)))
        elif start is not None:
            seekers.append(seeker)
            cursor = start + len(seeker.old)
        else:
            misses.append(Miss(number, hunk, []))
            if len(misses) == MAX_MISSES:
                break
    return seekers + appended, misses


def seems_applied(file: Haystack, hunk: Hunk) -> bool:
    """Whether the file holds what the hunk makes, and no longer what it takes away."""
    old, new = hunk.old, hunk.new
    takes_away = any(line.sign == REMOVED for line in hunk.lines)
    return file.first(new) is not None and not (takes_away and file.first(old) is not None)
