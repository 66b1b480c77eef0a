"""The repository as one call may see it. Two rules keep secrets in, whatever the caller writes:

- A revision reaches git only on standard input, and only the id of a commit comes back. So content is always reached
  by a path, never by the id of a blob or a tree.
- Each file that git reports passes `View.shows` before its name, its content or a match in it is used.
"""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import listed
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.secrets import SecretRules, is_git_data
from chatgpt_codex.workspace.git.repository import Repository
from chatgpt_codex.workspace.git.run import ReadCommand

ID_DIGITS = 10
T = TypeVar("T")
R = TypeVar("R")

_MOST_PROCESSES = 4
_SPARE_SECONDS = 15
"""What work in parallel leaves of a call's time, for the commands that have begun."""
# A name, then a place in its reflog, then steps to an ancestor.
_REVISION = r"(?!-)[^\x00-\x20\x7f:~^?*\[\\{}]*(?:(?<=@)\{[\w .:+-]*\})?(?:[~^][0-9]*|\^\{(?:commit)?\})*"
_RAW_ENTRY = r":(\d+) (\d+) (\w+) (\w+) (?:[RC]\d*\0([^\0]*)|\w+)\0([^\0]*)\0"
# Paths that no checkout has: those of a forged index or tree, and of notes, which are named after object ids.
_NO_FILE = r"(?s)(?:.*/)?\.{0,2}(?:/.*)?|[0-9a-f/]{40,}"


class Span(NamedTuple):
    """One commit, or with `dots` a range of them."""

    left: str
    dots: str
    right: str

    def __str__(self) -> str:
        return self.left + self.dots + self.right


class RawEntry(NamedTuple):
    """A changed file in git's `--raw -z` output. An id of zeros stands for no file, or for the one on disk."""

    old_path: str
    path: str
    old_id: str
    id: str
    old_mode: str
    mode: str


class View(NamedTuple):
    run: ReadCommand
    repository: Repository
    paths: PathSandbox
    rules: SecretRules
    secret_blobs: frozenset[str]
    redact: Callable[[str], str]
    """The finished page passes it. So must any text before it is clipped, which could split a secret value."""
    deadline: float

    @property
    def prefix(self) -> str:
        """The workspace's path in the repository, with a slash. Empty at the top."""
        return self.repository.prefix(self.paths.root)

    def pathspec(self, path: str) -> tuple[str, ...]:
        """The last arguments of a command, which confine it to `path` or else to the workspace."""
        return ("--", path or ".") if path or self.prefix else ("--",)

    def shows(self, path: str, blob: str = "", folder: bool = False) -> bool:
        hidden = self.rules.is_hidden(path, folder) or is_git_data(path) or blob in self.secret_blobs
        return not hidden and not re.fullmatch(_NO_FILE, path)

    def shows_change(self, entry: RawEntry) -> bool:
        """A rename needs both its names: its diff holds lines of each file."""
        return self.shows(entry.old_path, entry.old_id) and self.shows(entry.path, entry.id)

    def require_known(self, path: str, commit: str = "HEAD") -> None:
        """A mistyped path or a pattern must not pass for a file without changes."""
        latest = ("rev-list", "--max-count=1", "--ignore-missing", commit, *self.pathspec(path))
        if path and not self.paths.lstat(path) and not self.run(*latest):
            raise self.paths.missing(path)

    def span(self, revision: str) -> Span:
        """The commits of `A`, `A..B`, `A...B` or `A B`. A side that is left out is HEAD."""
        found = re.fullmatch(r"(?s)(.*?)(\.\.\.?| +(?![^{]*\}))(.*)", revision)
        left, dots, right = found.groups() if found else ("", "", revision)
        ids = self._commit_ids([left or "HEAD", right or "HEAD"] if dots else [right or "HEAD"])
        return Span(ids[0], dots.strip() or "..", ids[1]) if dots else Span("", "", ids[0])

    def base_of(self, span: Span) -> str:
        """What a range's last commit is compared with."""
        if span.dots == "..":
            return span.left
        try:
            return self.run("merge-base", span.left, span.right).strip()
        except BridgeError as error:
            message = "No common ancestor was found; the clone may be shallow. Compare them directly, with two dots."
            raise BridgeError("not_found", message) from error

    @contextlib.contextmanager
    def in_parallel(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[Iterator[R]]:
        """The results in order. They end early, after at least one, when the call's time runs short."""

        def results(pending: list[Future[R]]) -> Iterator[R]:
            for future in pending:
                if future is not pending[0] and not wait([future], self.deadline - time.monotonic() - 1).done:
                    return
                yield future.result()
                if time.monotonic() > self.deadline - _SPARE_SECONDS:
                    return

        pool = ThreadPoolExecutor(min(_MOST_PROCESSES, os.cpu_count() or 1))
        try:
            yield results([pool.submit(work, item) for item in items])
        finally:
            pool.shutdown(cancel_futures=True)

    def head(self) -> str | None:
        """None before the first commit."""
        return self._look_up(["HEAD"])[0]

    def empty_tree(self) -> str:
        return self.run("hash-object", "-t", "tree", "--stdin").strip()

    def _commit_ids(self, names: list[str]) -> list[str]:
        for name in names:
            if not re.fullmatch(_REVISION, name):
                advice = "Give a branch, tag or commit such as HEAD~2, or a range such as main...HEAD, and no option."
                raise BridgeError("invalid_arguments", f"{quoted(name)} is not a revision. {advice}")
        ids = self._look_up(names)
        if None in ids:
            # The same words for a blob as for nothing, or a guess at a secret could be checked by its id.
            refs = ("refs/heads", "refs/remotes")
            known = self.run("for-each-ref", "--count=15", "--sort=-committerdate", "--format=%(refname:short)", *refs)
            hint = f"Branches: {listed(known.split())}." if known else "There is no branch with a commit yet."
            raise BridgeError("not_found", f"No commit is named {quoted(names[ids.index(None)])}. {hint}")
        return list(filter(None, ids))

    def _look_up(self, names: list[str]) -> list[str | None]:
        asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
        answers = self.run("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked).split("\n")[:-1]
        return [answer.partition(" ")[0] if answer.endswith(" commit") else None for answer in answers]


def raw_entries(output: str, start: int = 0) -> Iterator[tuple[RawEntry, int]]:
    """The entries from `start` on, each with the place where it ends."""
    pattern = re.compile(_RAW_ENTRY)
    while found := pattern.match(output, start):
        old_mode, mode, old_id, new_id, old_path, path = found.groups()
        start = found.end()
        yield RawEntry(old_path or path, path, old_id, new_id, old_mode, mode), start


def unquoted(line: str) -> str:
    """A line of git's with each name that it put in quotes as it really is."""

    def name(found: re.Match[str]) -> str:
        data = codecs.decode(found[1].encode(errors="surrogateescape"), "unicode_escape").encode("latin-1")
        return data.decode(errors="surrogateescape")

    return re.sub(r'"((?:[^"\\]|\\.)*)"', name, line) if '"' in line else line
