"""Diffs in git's form, of saved content against what is on disk now, in time close to linear whatever they hold.

Lines that occur once on each side tie two texts together. The gaps between them get Myers' search, with a limit on
its work; past that a gap is compared line by line, which may give a longer diff but still a right one. Long texts
are first cut at such lines, so that only the parts that differ are ever split into lines.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.content import Change, Version, is_file, look, same, same_data
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.secrets import SecretRules, is_git_data
from chatgpt_codex.workspace.fs.text import (
    Codec,
    Lines,
    codec_of,
    escape_invalid_bytes,
    is_binary,
    shared_ends,
    split_lines,
)
from chatgpt_codex.workspace.paging import FileDiff
from chatgpt_codex.workspace.patch.unified import NO_FILE, quote

_CONTEXT = 3
_WORK_PER_LINE = 4
_LEAST_WORK = 5000
_MOST_EDITS = 300
_LONG_TEXT = 1 << 18
_CUTS = (8, 7, 9, 6, 10, 5, 11)
"""Where to try cutting a long text, in sixteenths of it."""


class _Edit(NamedTuple):
    """The old lines `old_start:old_end` become the new lines `new_start:new_end`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def hunks(old_text: str, new_text: str) -> Iterator[str]:
    """The lines of a unified diff below the file's names, with their endings."""
    old, new = Lines(old_text), Lines(new_text)
    group: list[_Edit] = []
    for edit in _edits(old_text, new_text):
        if group and edit.old_start - group[-1].old_end > 2 * _CONTEXT:
            yield from _hunk(old, new, group)
            group = []
        group.append(edit)
    if group:
        yield from _hunk(old, new, group)


def _hunk(old: Lines, new: Lines, edits: list[_Edit]) -> Iterator[str]:
    first, last = edits[0], edits[-1]
    above, below = min(_CONTEXT, first.old_start), min(_CONTEXT, old.count - last.old_end)
    old_range = _range(first.old_start - above, last.old_end + below)
    yield f"@@ -{old_range} +{_range(first.new_start - above, last.new_end + below)} @@\n"
    cursor = first.old_start - above
    for edit in edits:
        yield from _signed(" ", old.between(cursor, edit.old_start))
        yield from _signed("-", old.between(edit.old_start, edit.old_end))
        yield from _signed("+", new.between(edit.new_start, edit.new_end))
        cursor = edit.old_end
    yield from _signed(" ", old.between(cursor, cursor + below))


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n"


def _edits(old: str, new: str) -> Iterator[_Edit]:
    pending = [(old, new, 0, 0)]
    while pending:
        # Two runs of whole lines, and the lines that they start at.
        old, new, old_line, new_line = pending.pop()
        shared, old, new = _differing(old, new)
        old_line, new_line = old_line + shared, new_line + shared
        if cut := _cut(old, new):
            i, j = cut
            pending.append((old[i:], new[j:], old_line + old.count("\n", 0, i), new_line + new.count("\n", 0, j)))
            pending.append((old[:i], new[:j], old_line, new_line))
        else:
            yield from _line_edits(split_lines(old), split_lines(new), old_line, new_line)


def _line_edits(old: list[str], new: list[str], old_line: int, new_line: int) -> Iterator[_Edit]:
    i = j = 0
    for next_i, next_j in itertools.chain(_matches(old, new), [(len(old), len(new))]):
        if (i, j) != (next_i, next_j):
            yield _Edit(old_line + i, old_line + next_i, new_line + j, new_line + next_j)
        i, j = next_i + 1, next_j + 1


def _differing(old: str, new: str) -> tuple[int, str, str]:
    """How many lines the two share at the start, and both without those and the lines they share at the end."""
    head, tail = shared_ends(old, new)
    head = old.rfind("\n", 0, head) + 1
    feed = old.find("\n", len(old) - tail)
    tail = 0 if feed < 0 else len(old) - feed - 1
    return old.count("\n", 0, head), old[head : len(old) - tail], new[head : len(new) - tail]


def _cut(old: str, new: str) -> tuple[int, int] | None:
    """The offsets of a line near the middle of a long text that occurs once on each side."""
    for sixteenths in _CUTS if len(old) > _LONG_TEXT else ():
        start = old.find("\n", len(old) * sixteenths // 16, len(old) * 3 // 4)
        line = old[start : old.find("\n", start + 1) + 1]
        if line and old.count(line) == 1 == new.count(line):
            return start + 1, new.index(line) + 1
    return None


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    i = j = 0
    for pin_i, pin_j in [*_unique_common_lines(old, new), (len(old), len(new))]:
        if i < pin_i and j < pin_j:
            yield from ((i + x, j + y) for x, y in _search(old[i:pin_i], new[j:pin_j]))
        if pin_i < len(old):
            yield pin_i, pin_j
        i, j = pin_i + 1, pin_j + 1


def _unique_common_lines(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in the same order on both sides, of lines that occur once on each."""
    in_old, in_new = collections.Counter(old), collections.Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []
    ranked = []
    for i, line in enumerate(old):
        if line in places:
            rank = bisect.bisect(ends, places[line])
            ends[rank : rank + 1] = [places[line]]
            ranked.append((rank, i))
    pins: list[tuple[int, int]] = []
    for rank, i in reversed(ranked):
        if rank == len(ends) - len(pins) - 1:
            pins.append((i, places[old[i]]))
    return pins[::-1]


def _search(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The matching lines of a shortest edit script, or if that is too much work, those that kept their place."""
    work = _LEAST_WORK + _WORK_PER_LINE * (len(old) + len(new))
    # For each number of edits and each diagonal x - y: where its run of matches starts and ends, and whence it came.
    rounds = [{1: (0, 0, 0)}]
    while work > 0 and len(rounds) <= _MOST_EDITS:
        last, reached, edits = rounds[-1], {}, len(rounds) - 1
        for diagonal in range(-edits, edits + 1, 2):
            down = diagonal == -edits or (diagonal != edits and last[diagonal - 1][1] < last[diagonal + 1][1])
            source = diagonal + 1 if down else diagonal - 1
            start = x = last[source][1] + (not down)
            while x < len(old) and x - diagonal < len(new) and old[x] == new[x - diagonal]:
                x += 1
            work -= 1 + x - start
            reached[diagonal] = (start, x, source)
            if x >= len(old) and x - diagonal >= len(new):
                return _trace([*rounds[1:], reached], diagonal)
        rounds.append(reached)
    return [(i, i) for i, pair in enumerate(zip(old, new)) if pair[0] == pair[1]]


def _trace(rounds: list[dict[int, tuple[int, int, int]]], diagonal: int) -> list[tuple[int, int]]:
    matches: list[tuple[int, int]] = []
    for reached in reversed(rounds):
        start, end, source = reached[diagonal]
        matches.extend((x, x - diagonal) for x in reversed(range(start, end)))
        diagonal = source
    return matches[::-1]


def files_since(paths: PathSandbox, changes: Iterable[Change]) -> list[FileDiff]:
    """Each file is read and compared only when its diff is asked for."""
    rules = paths.rules()
    return [file_since(paths, path, before) for path, before, _ in changes if is_shown(rules, path)]


def file_since(paths: PathSandbox, path: str, before: Version | None) -> FileDiff:
    """The diff of one file, from `before` to what is on disk."""

    def read() -> str:
        try:
            current = look(paths, path)
        except (BridgeError, PermissionError):
            return f"{quote(path)} is now too large, or cannot be read.\n"
        return "".join(lines_between(path, before, current))

    return FileDiff(path, read)


def is_shown(rules: SecretRules, path: str) -> bool:
    """Git's own data may hold the passwords of its remotes."""
    return not rules.is_hidden(path) and not is_git_data(path)


def lines_between(path: str, before: Version | None, after: Version | None) -> Iterator[str]:
    old, new = (version if is_file(version) else None for version in (before, after))
    if old and new and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
        yield from _file(path, old, None)
        yield from _file(path, None, new)
    elif not same(old, new):
        yield from _file(path, old, new)


def _file(path: str, old: Version | None, new: Version | None) -> Iterator[str]:
    old_name, new_name = quote("a/" + path), quote("b/" + path)
    yield f"diff --git {old_name} {new_name}\n"
    if old and new and old.mode != new.mode:
        yield from (f"old mode {old.mode:o}\n", f"new mode {new.mode:o}\n")
    elif old and not new:
        yield f"deleted file mode {_git_mode(old.mode)}\n"
    elif new and not old:
        yield f"new file mode {_git_mode(new.mode)}\n"
    if same_data(old, new):
        return
    old_text, new_text = _text(old), _text(new)
    old_name, new_name = old_name if old else NO_FILE, new_name if new else NO_FILE
    if old_text is None or new_text is None:
        yield f"Binary files {old_name} and {new_name} differ\n"
    elif old_text or new_text:
        yield from (f"--- {old_name}\n", f"+++ {new_name}\n")
        yield from map(escape_invalid_bytes, hunks(old_text, new_text))


def _git_mode(mode: int) -> str:
    return "120000" if stat.S_ISLNK(mode) else "100755" if mode & stat.S_IXUSR else "100644"


def _text(version: Version | None) -> str | None:
    """None for a binary file. The BOM stays, as in a diff by git: losing or gaining it is a change."""
    data = version.read() if version else b""
    return None if is_binary(data) or (version and version.is_reference) else Codec(codec_of(data).name).decode(data)
