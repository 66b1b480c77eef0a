"""Who last changed each line of a file, or the lines that a range of commits replaces."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES, fitting, head_of, listed
from chatgpt_codex.workspace.fs.content import is_file, look
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.text import Lines, codec_of, escape_invalid_bytes
from chatgpt_codex.workspace.paging import Page, generated_test, page
from chatgpt_codex.workspace.patch.unified import quote
from chatgpt_codex.workspace.revisions.diffs import compare
from chatgpt_codex.workspace.revisions.files import blob_of, line_range, numbered_lines, page_of_lines, tree_entry
from chatgpt_codex.workspace.revisions.request import GitRequest
from chatgpt_codex.workspace.revisions.view import ID_DIGITS, Span, View, unquoted

_BLAME = ("blame", "--incremental", "--no-textconv", "--encoding=UTF-8")
_DESCRIPTION_CHARACTERS = 160
_FILE_BYTES = 4000
"""The most that one file takes in the blame of a range."""
_MOST_RANGES = 500
_LAST_SECOND = 2**34


class _Run(NamedTuple):
    """Lines that follow each other and come from one commit."""

    first: int
    last: int
    commit: str
    description: str


def blame(view: View, request: GitRequest) -> Page:
    """The file as it is on disk, unless a revision is given. `offset` counts its lines."""
    path, span = request.path, view.span(request.revision)
    if span.dots:
        return _blame_range(view, request, span)
    if not path:
        raise BridgeError("invalid_arguments", "blame needs `path`, a file, or a range such as main...HEAD.")
    if request.revision:
        entry = tree_entry(view, span.right, path)
        data, source = blob_of(view, entry) if entry.kind == "blob" else None, [span.right]
    elif version := look(view.paths, path):
        data, source = version.read() if is_file(version) else None, ["--contents", "-"]
    else:
        raise view.paths.missing(path)
    if not data or b"\0" in data:
        raise BridgeError("not_a_file", f"{quoted(path)} has no lines to blame. Give a text file, or use action=log.")
    lines = Lines(view.redact(codec_of(data).decode(data)))
    first, last = line_range(request, lines.count)
    # Git takes longer for each line, so it is asked for no more than a page can hold.
    numbered = list(numbered_lines(lines, first, last))
    numbered = numbered[: page(numbered, 0, CONTENT_BYTES).next_offset]
    wanted = f"-L{first},+{len(numbered)}"
    runs = _runs(view, view.run(*_BLAME, wanted, *source, "--", path, stdin=b"" if request.revision else data))
    return page_of_lines(request, quote(path), _under_commits(numbered, first, runs), first, last, lines.count)


def _blame_range(view: View, request: GitRequest, span: Span) -> Page:
    """`offset` counts files."""
    if request.start_line or request.end_line:
        raise BridgeError("invalid_arguments", "To blame chosen lines, give one commit and not a range.")
    base, is_generated = view.base_of(span), generated_test(view.paths)
    replaced = []
    for entry, text in compare(view, request.path, "diff-tree", "-r", "--unified=0", base, span.right).shown:
        hunks = re.findall(r"\n@@ -(\d+)(?:,([1-9]\d*))? ", text)[:_MOST_RANGES]
        if hunks and entry.old_mode.startswith("100") and (entry.path == request.path or not is_generated(entry.path)):
            replaced.append((entry.old_path, [f"-L{first},+{count or 1}" for first, count in hunks]))
    if not replaced:
        view.require_known(request.path)
        return Page("That range changes or removes no line.\n", None)

    def describe(file: tuple[str, list[str]]) -> str:
        commits: dict[str, list[str]] = {}
        for run in _runs(view, view.run(*_BLAME, *file[1], base, "--", file[0])):
            numbers = str(run.first) if run.first == run.last else f"{run.first}-{run.last}"
            commits.setdefault(run.commit + run.description, []).append(numbers)
        lines = (f"  {listed(numbers, 10)} @ {commit}\n" for commit, numbers in commits.items())
        text = escape_invalid_bytes("".join([quote(file[0]) + "\n", *lines]))
        shown = head_of(text, _FILE_BYTES)
        return text if shown == text else f"{shown}  [For the rest, blame this `path` at {base[:ID_DIGITS]}.]\n"

    heading = f"The lines of {base[:ID_DIGITS]} that the range changes or removes, and their last commits:\n"
    with view.in_parallel(describe, replaced[request.offset :]) as results:
        files = fitting(results, CONTENT_BYTES)
    done = request.offset + len(files)
    return Page(heading + "".join(files), done if done < len(replaced) else None)


def _runs(view: View, output: str) -> list[_Run]:
    """From `blame --incremental`, in the file's order. Git follows renames, also out of what may be shown."""
    runs, described, prefix = [], {}, view.prefix
    for commit, first, count, details, name in re.findall(r"(\w+) \d+ (\d+) (\d+)\n((?:.*\n)*?)filename (.*)", output):
        facts = dict(detail.partition(" ")[::2] for detail in view.redact(details).split("\n"))
        if "author" in facts:
            description = f" {_date(facts['author-time'], facts['author-tz'])} {facts['author']}: {facts['summary']}"
            described[commit] = description[:_DESCRIPTION_CHARACTERS]
        name = unquoted(name)
        if not commit.strip("0"):
            origin = ("Not committed", "")
        elif name.startswith(prefix) and view.shows(name.removeprefix(prefix)):
            origin = (commit[:ID_DIGITS], described[commit])
        else:
            origin = ("From a file that is not shared", "")
        runs.append(_Run(int(first), int(first) + int(count) - 1, *origin))
    return sorted(runs)


def _date(seconds: str, zone: str) -> str:
    """The author's own day."""
    found = re.fullmatch(r"([+-])(\d\d)(\d\d)", zone)
    shift = int(found[1] + "1") * (int(found[2]) * 3600 + int(found[3]) * 60) if found else 0
    return time.strftime("%Y-%m-%d", time.gmtime(min(max(int(seconds) + shift, 0), _LAST_SECOND)))


def _under_commits(numbered: list[str], first: int, runs: list[_Run]) -> Iterator[str]:
    """Each run of lines comes under its commit, which is described the first time."""
    seen, previous = set(), ""
    for run in runs:
        for line in numbered[run.first - first : run.last - first + 1]:
            heading = f"@ {run.commit}{'' if run.commit in seen else run.description}\n"
            yield line if run.commit == previous else heading + line
            seen.add(previous := run.commit)
