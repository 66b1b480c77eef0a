"""One file at a revision."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES
from chatgpt_codex.workspace.fs.content import MAX_FILE_BYTES
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.text import Lines, codec_of, is_binary
from chatgpt_codex.workspace.paging import Page, page
from chatgpt_codex.workspace.patch.unified import quote
from chatgpt_codex.workspace.revisions.request import GitRequest
from chatgpt_codex.workspace.revisions.view import ID_DIGITS, View

_LINK_MODE = "120000"
_SHORTEST_LINE = len("1|\n")
_HEADING_BYTES = 1000


class TreeEntry(NamedTuple):
    mode: str
    kind: str
    id: str
    size: str
    path: str


def show_file(view: View, request: GitRequest) -> Page:
    """A file's lines, or a folder's names. `offset` counts those."""
    span = view.span(request.revision)
    if span.dots:
        raise BridgeError("invalid_arguments", "With `path`, show takes one commit. For a range, use action=diff.")
    commit = span.right
    entry = tree_entry(view, commit, request.path)
    title = f"{quote(request.path)} at {commit[:ID_DIGITS]}"
    if entry.kind == "tree":
        inside = _list_tree(view, commit, request.path + "/")
        shown = (each for each in inside if view.shows(each.path, each.id, each.kind == "tree"))
        names = (quote(each.path) + ("\n" if each.kind == "blob" else "/\n") for each in shown)
        return page(names, request.offset, CONTENT_BYTES)
    if entry.kind != "blob":
        return Page(f"{title} is a submodule, at its commit {entry.id[:ID_DIGITS]}.\n", None)
    data = blob_of(view, entry)
    if is_binary(data):
        return Page(f"{title} is binary, {len(data)} bytes.\n", None)
    lines = Lines(view.redact(codec_of(data).decode(data)))
    if not lines.count:
        return Page(f"{title} is empty.\n", None)
    first, last = line_range(request, lines.count)
    title += ", a link" if entry.mode == _LINK_MODE else ""
    return page_of_lines(request, title, numbered_lines(lines, first, last), first, last, lines.count)


def _list_tree(view: View, commit: str, path: str) -> list[TreeEntry]:
    records = (record.split("\t", 1) for record in view.run("ls-tree", "-l", "-z", commit, "--", path).split("\0")[:-1])
    return [TreeEntry._make([*facts.split(), name]) for facts, name in records]


def tree_entry(view: View, commit: str, path: str) -> TreeEntry:
    entry = next((each for each in _list_tree(view, commit, path) if each.path == path), None)
    if entry is None:
        hint = "action=log with that `path` lists the commits that have it."
        raise BridgeError("not_found", f"{quoted(path)} is not in {commit[:ID_DIGITS]}. {hint}")
    if not view.shows(path, entry.id, entry.kind == "tree"):
        raise BridgeError("secret_file", f"In {commit[:ID_DIGITS]}, {quoted(path)} is a secret file or a copy of one.")
    return entry


def blob_of(view: View, entry: TreeEntry) -> bytes:
    if entry.size.isdigit() and int(entry.size) > MAX_FILE_BYTES:
        raise BridgeError("too_large", f"{quoted(entry.path)} is over {MAX_FILE_BYTES >> 20} MB in that commit.")
    return view.run("cat-file", "blob", entry.id).encode(errors="surrogateescape")


def line_range(request: GitRequest, total: int) -> tuple[int, int]:
    """From 1 and inclusive. As in read_file, a negative number counts from the end."""
    first, last = (n if n > 0 else total + 1 + n for n in (request.start_line or 1, request.end_line or total))
    first, last = max(first, 1) + request.offset, min(last, total)
    if first > last:
        raise BridgeError("invalid_arguments", f"No line is in that range. {quoted(request.path)} has {total}.")
    return first, last


def numbered_lines(lines: Lines, first: int, last: int) -> Iterator[str]:
    taken = lines.between(first - 1, min(last, first + CONTENT_BYTES // _SHORTEST_LINE))
    for number, line in enumerate(taken, first):
        yield f"{number}|" + line.removesuffix("\n").removesuffix("\r") + "\n"


def page_of_lines(request: GitRequest, title: str, items: Iterable[str], first: int, last: int, total: int) -> Page:
    """`items` has one for each line from `first` on."""
    items = list(items)
    text, cut = page(items, 0, CONTENT_BYTES - _HEADING_BYTES)
    count = cut or len(items)
    heading, _ = page([f"{title}, lines {first}-{first + count - 1} of {total}:\n"], 0, CONTENT_BYTES)
    return Page(heading + text, request.offset + count if first + count <= last else None)
