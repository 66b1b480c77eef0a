"""The one way the bridge runs git: it never executes a program that the repository names.

A sandboxed command may be rewriting a repository's settings at the very moment git reads them, so checking them first
is not enough. Git gets the real objects, refs and index, but reads its settings from a private copy of the
common folder, which holds only values that cannot name a program. Filters, Git LFS included, do not run.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.programs import find_outside
from chatgpt_codex.workspace.git.config import LIST_ARGUMENTS, Setting, format_settings, parse_settings
from chatgpt_codex.workspace.git.repository import (
    Repository,
    borrowed_part,
    find_repository,
    read_small,
    require_repository,
)

_HARMLESS = (
    r"^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|excludesfile"
    r"|sparsecheckout|sparsecheckoutcone|longpaths|trustctime|checkstat|sharedrepository|logallrefupdates)"
    r"|extensions\.(objectformat|refstorage)|index\.sparse|user\.(name|email)"
    r"|branch\..*\.(remote|merge)|remote\..*\.fetch)$"
)
_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "core.fsmonitor=",
    "core.quotePath=false",
    "color.ui=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
_SETTINGS_SECONDS = 10
# The first to honour GIT_CONFIG_GLOBAL, which keeps the owner's settings out.
_OLDEST = (2, 32)
_INHERITED = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# Git starts `git status` in each nested repository, under that one's own settings. It finds this script instead.
_NESTED_GIT = b'#!/bin/sh\ntest "$1" = status\n'
# Nothing of the owner's changes the form of the output, no object stands in for another, and a path is only a path.
_READING = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_LITERAL_PATHSPECS": "1",
}
_MAX_READ_BYTES = 64 << 20


class ReadCommand(Protocol):
    """Runs a git command that writes nothing, and gives its output decoded as file names are."""

    def __call__(self, *arguments: str, stdin: bytes = b"") -> str: ...


class Git:
    """Git in the folder `root`. Every failure is a `BridgeError`, and a command that takes `seconds` has hung.

    With `settings`, from `current_settings`, they are not read again for each command.
    """

    def __init__(self, root: Path, seconds: float = 120, settings: list[Setting] | None = None) -> None:
        self.root, self._seconds, self._settings = root, seconds, settings

    def run(self, *arguments: str, env: Mapping[str, str] = {}, stdin: bytes = b"") -> bytes:
        """The output of a git command, whose name comes first. Only `config` works outside a repository.

        Give `worktree add` `--no-checkout`, and `worktree remove` `--force`: both then skip the files.
        """
        # The sandbox guards what the settings name, so even an outdated git is asked for them.
        program = self._find() if arguments[0] == "config" else self.program()
        spawn = functools.partial(_spawn, program, self.root, arguments, stdin=stdin, seconds=self._seconds)
        if arguments[0] == "config" and find_repository(self.root) is None:
            return spawn({"GIT_DIR": os.devnull, **env})
        repository = require_repository(self.root)
        place = _place(repository)
        # Three commands need the real common folder. They read no file of the work tree, so they start no filter.
        if arguments[0] in ("config", "rev-parse"):
            return spawn({**place, **env})
        settings = self._checked_settings(program, repository, self._seconds)
        if arguments[0] == "worktree":
            return spawn({**place, **_hooks_off(settings), **env})
        with _safe_git_dir(repository, settings, copy_index=arguments[0] == "diff") as private:
            return spawn({**place, **private, **env})

    def run_private(self, git_dir: Path, work_tree: Path, *arguments: str, stdin: bytes = b"") -> bytes:
        """`run` in a repository that only the bridge can write, whose settings therefore need no check."""
        place = _place(Repository(work_tree, git_dir, git_dir))
        return _spawn(self.program(), self.root, arguments, place, stdin, self._seconds)

    def text(self, *arguments: str, env: Mapping[str, str] = {}, stdin: bytes = b"") -> str:
        """`run`, decoded as file names are, without the last line ending."""
        output = self.run(*arguments, env=env, stdin=stdin)
        return output.decode(errors="surrogateescape").removesuffix("\n")

    def attempt(self, *arguments: str) -> str | None:
        """`text`, or None where there is no git or no repository, or the command fails."""
        try:
            return self.text(*arguments)
        except BridgeError:
            return None

    @contextlib.contextmanager
    def reading(self, deadline: float) -> Iterator[ReadCommand]:
        """For several commands that end by `deadline`, from any thread. The private folder is made once.

        They use the real index, so use `diff-index` and never `diff`.
        """
        program, repository = self.program(), require_repository(self.root)
        settings = self._checked_settings(program, repository, deadline - time.monotonic())
        with _safe_git_dir(repository, settings, copy_index=False) as private:
            absent = os.path.join(private["GIT_COMMON_DIR"], "absent")
            env = {**_place(repository), **private, **_READING, "GIT_CONFIG_GLOBAL": absent}

            def run(*arguments: str, stdin: bytes = b"") -> str:
                # Given an index, diff-tree reads files on disk in place of their blobs, which is ten times slower.
                own = {**env, "GIT_INDEX_FILE": absent} if arguments[0] == "diff-tree" else env
                output = _spawn(program, self.root, arguments, own, stdin, deadline - time.monotonic(), _MAX_READ_BYTES)
                return output.decode(errors="surrogateescape")

            yield run

    def settings(self) -> list[Setting]:
        """All that holds in the folder, the owner's own included. None where git is missing or cannot read them."""
        try:
            return self.current_settings()
        except BridgeError:
            return []

    def current_settings(self) -> list[Setting]:
        """`settings`, or an error."""
        return parse_settings(Git(self.root, _SETTINGS_SECONDS).run(*LIST_ARGUMENTS))

    def program(self) -> str:
        return require_recent(self._find())

    def _find(self) -> str:
        program = find_outside(self.root, "git")
        if program is None:
            raise BridgeError("git_missing", phrase("git.missing"))
        return program

    def _checked_settings(self, program: str, repository: Repository, seconds: float) -> list[Setting]:
        if borrowed := borrowed_part(repository):
            raise BridgeError("git_failed", phrase("git.borrows", name=borrowed))
        place = _place(repository)
        return self._settings or parse_settings(_spawn(program, self.root, LIST_ARGUMENTS, place, b"", seconds))


@functools.cache
def require_recent(program: str) -> str:
    """`program`, unless it is an outdated git. A refusal is not cached, so an upgrade needs no restart."""
    said = _spawn(program, Path(program).parent, ["version"], {}, b"", _SETTINGS_SECONDS)
    found = re.search(rb"(\d+)\.(\d+)", said)
    if found and (int(found[1]), int(found[2])) < _OLDEST:
        needed = "{}.{}".format(*_OLDEST)
        raise BridgeError("git_outdated", phrase("git.outdated", found=found[0].decode(), needed=needed))
    return program


def _spawn(
    program: str,
    root: Path,
    arguments: Sequence[str],
    env: Mapping[str, str],
    stdin: bytes,
    seconds: float,
    most: int = -1,
) -> bytes:
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("GIT_") or name in _INHERITED}
    options = [part for setting in _OVERRIDES for part in ("-c", setting)]
    argv, deadline = [program, "--no-pager", *options, *arguments], time.monotonic() + seconds
    try:
        done = _capture(argv, root, {**inherited, **_ENVIRONMENT, **env}, stdin, seconds, most)
    except OSError as error:
        raise BridgeError("git_failed", phrase("git.failed", command=arguments[0], reason=error.strerror)) from error
    if len(done.stdout) == most:
        raise BridgeError("too_large", phrase("git.too_much", command=arguments[0], limit=most >> 20))
    if done.returncode and time.monotonic() >= deadline:
        raise BridgeError("git_failed", phrase("git.too_slow", command=arguments[0]))
    if done.returncode:
        # What a failed reading command has printed is not yet cleared of secret files.
        said = done.stderr or (done.stdout if most < 0 else b"")
        reason = said.decode(errors="replace").strip()[-2000:]
        raise BridgeError("git_failed", phrase("git.failed", command=arguments[0], reason=reason))
    return done.stdout


def _capture(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes, timeout: float, most: int
) -> subprocess.CompletedProcess[bytes]:
    """Run a program, and kill it after `timeout` seconds or `most` bytes of output. -1 is no limit."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        with subprocess.Popen(argv, cwd=cwd, env=env, stdin=given, stdout=subprocess.PIPE, stderr=errors) as process:
            assert process.stdout is not None
            timer = threading.Timer(timeout, process.kill)
            timer.daemon = True
            timer.start()
            try:
                output = process.stdout.read(most)
                if len(output) != most:
                    process.wait()
            finally:
                timer.cancel()
                process.kill()
        errors.seek(0)
        return subprocess.CompletedProcess(argv, process.returncode, output, errors.read())


def _place(repository: Repository) -> dict[str, str]:
    return {"GIT_DIR": str(repository.git_dir), "GIT_WORK_TREE": str(repository.top)}


@contextlib.contextmanager
def _safe_git_dir(repository: Repository, settings: list[Setting], copy_index: bool) -> Iterator[dict[str, str]]:
    """The environment that points git at a private common folder. Git looks for refs from GIT_DIR all the same."""
    common = repository.common_dir
    with tempfile.TemporaryDirectory(prefix="chatgpt-codex-git-") as name:
        folder = Path(name)
        (folder / "refs").mkdir()
        (folder / "info").mkdir()
        (folder / "config").write_bytes(format_settings(each for each in settings if re.match(_HARMLESS, each.key)))
        (folder / "info/exclude").write_bytes(read_small(common / "info/exclude"))
        (folder / "info/attributes").write_bytes(read_small(common / "info/attributes") + b"\n* -filter !diff !merge\n")
        (folder / "git").write_bytes(_NESTED_GIT)
        (folder / "git").chmod(0o700)
        env = {
            "GIT_COMMON_DIR": name,
            "GIT_EXEC_PATH": name,
            "GIT_OBJECT_DIRECTORY": str(common / "objects"),
            "GIT_SHALLOW_FILE": str(common / "shallow"),
        }
        # `git diff` refreshes the index even when optional locks are off.
        if copy_index and (repository.git_dir / "index").is_file():
            env["GIT_INDEX_FILE"] = str(shutil.copy2(repository.git_dir / "index", folder))
        yield env


def _hooks_off(settings: list[Setting]) -> dict[str, str]:
    """Git 2.54 takes hooks from its settings, and can switch them off only by name."""
    names = [each.key.removesuffix(".event") for each in settings if re.fullmatch(r"hook\..*\.event", each.key)]
    env = {"GIT_CONFIG_COUNT": str(len(names))}
    for number, name in enumerate(names):
        env.update({f"GIT_CONFIG_KEY_{number}": f"{name}.enabled", f"GIT_CONFIG_VALUE_{number}": "false"})
    return env
