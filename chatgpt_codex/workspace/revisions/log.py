"""Lists of commits and of branches."""

from __future__ import annotations

import re
from collections.abc import Iterator

from chatgpt_codex.limits import CONTENT_BYTES, listed
from chatgpt_codex.workspace.paging import Page, page
from chatgpt_codex.workspace.patch.unified import quote
from chatgpt_codex.workspace.revisions.request import GitRequest
from chatgpt_codex.workspace.revisions.view import ID_DIGITS, Span, View, raw_entries

_PAGE_COMMITS = 50
_LINE_CHARACTERS = 200
_FORMAT = ("--encoding=UTF-8", "--date=short", "--format=%H %ad %an: %s%x00")
_SEARCH = ("--stdin", "--root", "-r", "--raw", "-z", "--find-renames", "--relative", "--no-textconv", *_FORMAT)
_SEARCHED_COMMITS = 50_000
_BATCH_COMMITS = 400
_LISTED_TAGS = 15


def log(view: View, request: GitRequest) -> Page:
    """`offset` counts commits."""
    span = view.span(request.revision)
    if request.query:
        return _search(view, request, span)
    lines = commit_lines(view, span, request.path, request.offset, _PAGE_COMMITS + 1)
    if not lines:
        view.require_known(request.path, span.right)
    text, cut = page(lines[:_PAGE_COMMITS], 0, CONTENT_BYTES)
    shown = cut or _PAGE_COMMITS
    return Page(text or "No commits.\n", request.offset + shown if len(lines) > shown else None)


def commit_lines(view: View, span: Span, path: str, skip: int, count: int) -> list[str]:
    output = view.run("log", *_FORMAT, f"--skip={skip}", f"--max-count={count}", str(span), *view.pathspec(path))
    return [_commit_line(view, record) + "\n" for record in output.split("\0\n")[:-1]]


def branches(view: View, request: GitRequest) -> Page:
    """Local ones first, and the latest first. Below a repository's top, a subject may be about something else."""
    fields = "%(HEAD) %(refname:lstrip=2) %(objectname:short) %(committerdate:short)"
    fields += "%(if)%(upstream)%(then) [%(upstream:short)%(if)%(upstream:track)%(then): %(end)"
    fields += "%(upstream:track,nobracket)]%(end)" + ("" if view.prefix else " %(subject)")
    latest_first = ("for-each-ref", "--sort=-creatordate")
    output = view.run(*latest_first, f"--format=%(refname) {fields}", "refs/heads", "refs/remotes")
    records = [record.partition(" ")[::2] for record in view.redact(output).split("\n")[:-1]]
    local, remote = (
        [line[:_LINE_CHARACTERS] + "\n" for name, line in records if name.startswith(kind)]
        for kind in ("refs/heads/", "refs/remotes/")
    )
    tags = view.run(*latest_first, f"--count={_LISTED_TAGS}", "--format=%(refname:lstrip=2)", "refs/tags")
    lines = [*local, *([f"Latest tags: {', '.join(tags.split())}\n"] if tags else []), *remote]
    return page(lines or ["No branch has a commit yet.\n"], request.offset, CONTENT_BYTES)


def _commit_line(view: View, record: str) -> str:
    commit, _, rest = view.redact(record).partition(" ")
    return f"{commit[:ID_DIGITS]} {rest[:_LINE_CHARACTERS]}"


def _search(view: View, request: GitRequest, span: Span) -> Page:
    """The commits that change how often `query` occurs in a file, as `git log -S` finds them.

    `offset` counts the commits searched and not those found, so that it tells nothing of a match in a secret file.
    """
    limits = (f"--skip={request.offset}", f"--max-count={_SEARCHED_COMMITS}")
    commits = view.run("rev-list", "--no-merges", *limits, str(span), *view.pathspec(request.path)).split()
    if not commits:
        view.require_known(request.path, span.right)
    batches = [commits[start : start + _BATCH_COMMITS] for start in range(0, len(commits), _BATCH_COMMITS)]
    found: list[tuple[str, str]] = []
    searched = 0
    with view.in_parallel(lambda batch: list(_matches(view, request, batch)), batches) as results:
        for batch, matches in zip(batches, results):
            found += matches
            searched += len(batch)
            if len(found) > _PAGE_COMMITS:
                break
    text, cut = page((line for _, line in found[:_PAGE_COMMITS]), 0, CONTENT_BYTES)
    if len(found) > (shown := cut or _PAGE_COMMITS):
        searched = commits.index(found[shown][0])
    more = searched < len(commits) or searched == _SEARCHED_COMMITS
    nothing = f"None of {searched} commits adds or removes that text.\n"
    return Page(text or nothing, request.offset + searched if more else None)


def _matches(view: View, request: GitRequest, commits: list[str]) -> Iterator[tuple[str, str]]:
    asked = "".join(commit + "\n" for commit in commits).encode()
    output = view.run("diff-tree", *_SEARCH, f"-S{request.query}", *view.pathspec(request.path), stdin=asked)
    start, heading = 0, re.compile(r"([^\0]*)\0\0\n")
    while commit := heading.match(output, start):
        entries = list(raw_entries(output, commit.end()))
        start = entries[-1][1] if entries else commit.end()
        if files := [quote(entry.path) for entry, _ in entries if view.shows_change(entry)]:
            yield commit[1].partition(" ")[0], f"{_commit_line(view, commit[1])} [{listed(files, 5)}]\n"
