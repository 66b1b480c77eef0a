"""What a patch asks for, whichever format it came in."""

from __future__ import annotations

import enum
import hashlib
import posixpath
import re
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError

CONTEXT, REMOVED, ADDED = " ", "-", "+"
SIGNS = (CONTEXT, REMOVED, ADDED)

_RANGES = re.compile(r"@@ *-(\d{1,15})(?:,(\d{1,15}))? +\+\d+(?:,(\d{1,15}))? *(?:@@|$)")


class Line(NamedTuple):
    """One line of a hunk."""

    sign: str
    text: str
    ending: str | None = None
    """As a unified diff gives it, empty for a last line that has none. The Codex format gives no endings."""


class HunkHeader(NamedTuple):
    """What a hunk's `@@` lines say."""

    anchors: tuple[str, ...] = ()
    """Lines that lie above the hunk, each below the one before."""
    start: int | None = None
    """Where the hunk claims to begin, counting lines from 0."""
    counts: tuple[int, int] | None = None
    """How many old and new lines it claims to hold."""


class Hunk(NamedTuple):
    """A run of context, removed and added lines."""

    header: HunkHeader
    lines: list[Line]
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        return [line.text for line in self.lines if line.sign != ADDED]

    @property
    def new(self) -> list[str]:
        return [line.text for line in self.lines if line.sign != REMOVED]


class Action(enum.Enum):
    """What a patch does to a file."""

    ADD = enum.auto()
    DELETE = enum.auto()
    UPDATE = enum.auto()
    MOVE = enum.auto()
    COPY = enum.auto()


class BinaryPatch(NamedTuple):
    """The body of a git binary patch. A deletion may have none, and name the content only by its id."""

    is_delta: bool
    encoded: list[str]
    old_id: str
    """Git's id of the content that it was made against."""


class FilePatch(NamedTuple):
    """The part of a patch that is about one file."""

    action: Action
    path: str
    hunks: list[Hunk]
    destination: str = ""
    mode: int | None = None
    """Git's mode, where the patch sets one or is about a link itself."""
    binary: BinaryPatch | None = None
    from_git: bool = False
    folder: str = ""
    """Where a `cd` before the patch led. The paths already begin with it."""

    def under(self, folder: str) -> FilePatch:
        if not folder:
            return self
        return self._replace(
            path=posixpath.join(folder, self.path),
            destination=self.destination and posixpath.join(folder, self.destination),
            folder=posixpath.join(folder, self.folder),
        )


def fingerprint_of(files: list[FilePatch], encoding: str | None) -> str:
    """The same for two patches that ask for the same, whatever surrounds them."""
    digest = hashlib.sha256(ascii(encoding).encode())
    for file in files:
        digest.update(ascii((file.action.name, file.path, file[3:])).encode())
        for header, lines, at_end in file.hunks:
            digest.update(ascii((*header, at_end, *zip(*lines))).encode())
    return digest.hexdigest()


def with_no_newline(line: Line) -> Line:
    """Without a line feed after it, a carriage return is part of the line."""
    return Line(line.sign, line.text + (line.ending or "")[:-1], "")


def parse_header(line: str) -> HunkHeader:
    ranges = _RANGES.match(line)
    if ranges is None:
        anchor = line[2:].removeprefix(" ").removesuffix(" @@")
        return HunkHeader((anchor,) if anchor.strip(" \t.@") else ())
    first, old, new = int(ranges[1]), int(ranges[2] or 1), int(ranges[3] or 1)
    # An empty range names the line before it.
    return HunkHeader(start=max(first - 1, 0) if old else first, counts=(old, new))


def malformed(index: int, line: str, problem: str) -> BridgeError:
    return BridgeError(
        "invalid_patch", f"Line {index + 1} of the patch, `{line[:120]}`, {problem}. Nothing was changed."
    )
