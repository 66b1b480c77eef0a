"""Diffs of the uncommitted work, of a range and of one commit."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES
from chatgpt_codex.workspace.history.diff import file_since
from chatgpt_codex.workspace.paging import FileDiff, Page, page_of_files
from chatgpt_codex.workspace.patch.unified import quote
from chatgpt_codex.workspace.revisions.log import commit_lines
from chatgpt_codex.workspace.revisions.request import GitRequest
from chatgpt_codex.workspace.revisions.view import ID_DIGITS, RawEntry, Span, View, raw_entries, unquoted

_OPTIONS = (
    *("--raw", "-z", "--patch", "--find-renames", "--relative", "--diff-filter=u"),
    *("--no-ext-diff", "--no-textconv", "--submodule=short", "--ignore-submodules=dirty"),
)
_STAGED = ("--staged", "--cached")
_LISTED_COMMITS = 40
_NEW_FILE_BYTES = 1 << 20
"""The largest untracked file that is read without being named."""
_COMMIT = "--format=%P%ncommit %H%d%nAuthor: %an <%ae>%nDate: %ai%n%n%w(0,4,4)%B"


class Comparison(NamedTuple):
    """The changed files that may be shown, each with its diff, and how many others there are."""

    shown: list[tuple[RawEntry, str]]
    withheld: int


def diff(view: View, request: GitRequest) -> Page:
    revision = request.revision
    if revision in ("", *_STAGED):
        base, title = view.head() or view.empty_tree(), "Staged changes" if revision else "Uncommitted changes"
    else:
        span = view.span(revision)
        if span.dots:
            return _range(view, request, span)
        base, title = span.right, f"Changes from {span.right[:ID_DIGITS]} to the files on disk"
    staged = revision in _STAGED
    with ThreadPoolExecutor(1) as pool:
        # Each of the two walks the whole tree.
        new = None if staged else pool.submit(_untracked, view, request.path)
        changes = compare(view, request.path, "diff-index", *(["--cached"] if staged else []), base)
        return _page(view, request, f"{title}:\n", changes, new.result() if new else [])


def show_commit(view: View, request: GitRequest) -> Page:
    """Its message, and its diff from its first parent."""
    span = view.span(request.revision)
    if span.dots:
        return _range(view, request, span)
    commit, short = span.right, span.right[:ID_DIGITS]
    listed, _, message = view.run("log", "-1", "--encoding=UTF-8", _COMMIT, commit, "--").partition("\n")
    parents = listed.split()
    changes = compare(view, "", "diff-tree", "-r", parents[0] if parents else view.empty_tree(), commit)
    if view.prefix and not changes.shown and not changes.withheld:
        return Page(f"{short} changes no file in this workspace.\n", None)
    heading = message.rstrip() + "\n\n"
    if len(parents) > 1:
        heading += f"A merge of {', '.join(each[:ID_DIGITS] for each in parents)}, compared with the first.\n"
    if parents and len(changes.shown) > 1:
        heading += f"For one `path` of it, use action=diff with revision={short}^..{short}.\n"
    return _page(view, request, heading, changes)


def _range(view: View, request: GitRequest, span: Span) -> Page:
    base = view.base_of(span)
    changes = compare(view, request.path, "diff-tree", "-r", base, span.right)
    commits = commit_lines(view, span._replace(dots=".."), request.path, 0, _LISTED_COMMITS + 1)
    if len(commits) > _LISTED_COMMITS:
        commits[-1] = "and more, which action=log lists\n"
    heading = "".join(["Commits:\n", *commits, "\n"]) if commits else ""
    heading += f"Changes from {base[:ID_DIGITS]} to {span.right[:ID_DIGITS]}:\n"
    return _page(view, request, heading, changes)


def _page(view: View, request: GitRequest, heading: str, changes: Comparison, new: Sequence[FileDiff] = ()) -> Page:
    files = [FileDiff(entry.path, functools.partial(view.redact, text)) for entry, text in changes.shown] + [*new]
    if changes.withheld:
        heading += f"Secret files, or copies of them, left out: {changes.withheld}.\n"
    elif not files:
        view.require_known(request.path)
        heading += "None.\n"
    return page_of_files(view.paths, files, request.path, request.offset, CONTENT_BYTES, view.redact(heading))


def compare(view: View, path: str, command: str, *arguments: str) -> Comparison:
    output = view.run(command, *_OPTIONS, *arguments, *view.pathspec(path))
    listed = list(raw_entries(output))
    # Each part of the patch is tied to its entry by its first line. Odd names can give two entries the same line.
    entries: dict[str, RawEntry | None] = {}
    for entry, _ in listed:
        header = f"diff --git a/{entry.old_path} b/{entry.path}"
        entries[header] = entry if header not in entries and _may_show(view, entry) else None
    texts: dict[str, str] = {}
    patch = output[listed[-1][1] + 1 :] if listed else ""
    for part in patch.removeprefix("diff --git ").removesuffix("\n").split("\ndiff --git ") if patch else ():
        header = "diff --git " + unquoted(part[: part.find("\n")])
        texts[header] = f"{texts.get(header, '')}diff --git {part}\n"
    shown = [(known, text) for header, text in texts.items() if (known := entries.get(header))]
    return Comparison(shown, len(texts) - len(shown))


def _may_show(view: View, entry: RawEntry) -> bool:
    if entry.mode.startswith("100") and not entry.id.strip("0"):
        # Git read it from the disk, where a name in the index may be another spelling of a secret's.
        try:
            view.paths.resolve(entry.path)
        except BridgeError:
            return False
    return view.shows_change(entry)


def _untracked(view: View, named: str) -> list[FileDiff]:
    """They are read as every file tool reads, and not by git."""

    def read(path: str) -> str:
        info = view.paths.lstat(path)
        if info and info.st_size > _NEW_FILE_BYTES and path != named:
            return f"New, of {info.st_size} bytes, not shown unless given as `path`: {quote(path)}\n"
        return view.redact(file_since(view.paths, path, None).read())

    listed = view.run("ls-files", "--others", "--exclude-standard", "-z", *view.pathspec(named)).split("\0")
    return [FileDiff(path, functools.partial(read, path)) for path in listed if view.shows(path)]
