"""Answering a `GitRequest`."""

from __future__ import annotations

import re
from collections.abc import Callable

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.secrets import SecretRules
from chatgpt_codex.workspace.fs.stat_key import stat_key
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes, split_lines
from chatgpt_codex.workspace.git.repository import Repository, find_repository
from chatgpt_codex.workspace.git.run import Git, ReadCommand
from chatgpt_codex.workspace.paging import Page, page
from chatgpt_codex.workspace.revisions import blame, diffs, files, log
from chatgpt_codex.workspace.revisions.request import GitRequest
from chatgpt_codex.workspace.revisions.view import View
from chatgpt_codex.workspace.status.git_state import GitStatus, git_state_text

# In SHA-1 and SHA-256.
_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


def _status(view: View, request: GitRequest) -> Page:
    status = GitStatus(view.paths.root)
    status.ask_all(view.run, view.repository, history=False, path=request.path)
    text = view.redact(git_state_text(status.state(view.repository, view.rules)))
    return page(split_lines(text + "\n"), request.offset, CONTENT_BYTES)


def _show(view: View, request: GitRequest) -> Page:
    return (files.show_file if request.path else diffs.show_commit)(view, request)


_ACTIONS = {
    "status": (_status, ("path",)),
    "diff": (diffs.diff, ("revision", "path")),
    "log": (log.log, ("revision", "path", "query")),
    "show": (_show, ("revision", "path", "start_line", "end_line")),
    "blame": (blame.blame, ("revision", "path", "start_line", "end_line")),
    "branches": (log.branches, ()),
}
"""What answers each action, and the arguments that it takes."""


class GitReader:
    """Reads one workspace's repository. Any thread may call."""

    def __init__(self, paths: PathSandbox) -> None:
        self._paths = paths
        self._git = Git(paths.root)
        self._secret_blobs: tuple[object, frozenset[str]] = (None, frozenset())

    def read(self, request: GitRequest, redact: Callable[[str], str], deadline: float) -> Page:
        request, rules = self._checked(request), self._paths.rules()
        repository = find_repository(self._paths.root)
        if repository is None:
            message = "This workspace is in no git repository. show_changes has what was changed through the bridge."
            raise BridgeError("not_a_repository", message)
        try:
            with self._git.reading(deadline) as run:
                view = View(
                    run, repository, self._paths, rules, self._secrets(run, repository, rules), redact, deadline
                )
                text, next_offset = _ACTIONS[request.action][0](view, request)
        except BridgeError as error:
            raise BridgeError(error.code, escape_invalid_bytes(redact(error.message)) + _advice(error)) from error
        return Page(redact(text), next_offset)

    def _checked(self, request: GitRequest) -> GitRequest:
        """With git's `REVISION:PATH` taken apart, and the path confined."""
        revision, path = request.revision.strip(), request.path
        if found := re.fullmatch(r"(?s)((?:[^:{]|\{[^{}]*\})+):(.*)", revision):
            if path not in ("", found[2]):
                raise BridgeError("invalid_arguments", "Name the file once: in `path`, with no colon in `revision`.")
            revision, path = found.groups()
        request = request._replace(revision=revision, path=self._paths.resolve(path) if path else "")
        for name in ("revision", "path", "query", "start_line", "end_line"):
            if getattr(request, name) and name not in _ACTIONS[request.action][1]:
                takers = ", ".join(action for action, (_, names) in _ACTIONS.items() if name in names)
                raise BridgeError("invalid_arguments", f"{request.action} takes no `{name}`. These do: {takers}.")
        if "\0" in request.query:
            raise BridgeError("invalid_arguments", "`query` cannot hold a NUL character.")
        return request

    def _secrets(self, run: ReadCommand, repository: Repository, rules: SecretRules) -> frozenset[str]:
        """The ids of the secret files that git tracks now, whose content is secret under any other name too."""
        key, known = (repository, rules, stat_key(str(repository.git_dir / "index"))), self._secret_blobs
        if known[0] != key:
            entries = (record.split("\t", 1) for record in run("ls-files", "--stage", "-z").split("\0")[:-1])
            blobs = frozenset(facts.split()[1] for facts, path in entries if rules.is_hidden(path))
            known = self._secret_blobs = key, blobs.difference(_EMPTY_BLOBS)
        return known[1]


def _advice(error: BridgeError) -> str:
    key = getattr(error.message, "key", "")
    if key in ("git.too_slow", "git.too_much"):
        return " Ask for less: a `path`, a shorter range or fewer lines."
    if key == "git.failed" and re.search("unable to read|bad file|bad object|Cannot read blob", error.message):
        return " A partial clone may lack that object, and read_git never fetches. Ask the user to run it in git once."
    return ""
