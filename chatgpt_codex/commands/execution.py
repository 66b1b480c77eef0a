"""What a caller asks to have run, and one run of it: how it starts, what ends it early, and what its result says."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.backends.base import PYTHON, Backend, ProcessSpec
from chatgpt_codex.commands.broker import open_writes
from chatgpt_codex.commands.hints import (
    HeldBack,
    Hint,
    file_hints,
    offline_hints,
    tracked_copy_hints,
    transfer_hints,
    worded,
)
from chatgpt_codex.commands.jobs.job import JobState
from chatgpt_codex.commands.jobs.output import Log
from chatgpt_codex.commands.jobs.streams import Source, Streams, on_terminal, open_streams
from chatgpt_codex.commands.network.network import JobNetwork
from chatgpt_codex.commands.prewarm import WAITING_SHELL, PrewarmedSandbox, Spawned
from chatgpt_codex.commands.sandbox.access import Access, access_to
from chatgpt_codex.commands.sandbox.environment import command_environment
from chatgpt_codex.commands.sandbox.owner_git import git_notes
from chatgpt_codex.commands.sandbox.profile import SandboxProfile
from chatgpt_codex.commands.sandbox.temp_files import TempUse
from chatgpt_codex.commands.sandbox.toolchains.caches import UV_IS_OFFLINE
from chatgpt_codex.commands.sandbox.unsaved import find_unsaved
from chatgpt_codex.commands.sandbox.write_rules import WriteRules
from chatgpt_codex.commands.secret_watch import SecretWatch
from chatgpt_codex.commands.shell import Shell
from chatgpt_codex.commands.writes import DIRECT, Writes
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.process import ProcessTree
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.workspace.history import Author, JobJournal

_SEARCHED_BYTES = 12_000
_BROWSER_BYTES = 4 << 20
_BUILT_IN = ("network", "unconfined", "tool_settings", "secrets", "folders", "writable_folders")
"""The permissions that a sandbox is built with, and so cannot lose."""


class CommandRequest(NamedTuple):
    command: str
    timeout_seconds: float
    may_go_on: Callable[[], bool] = lambda: True
    cwd: str = ""
    """Relative to the workspace, and already checked."""
    interactive: bool = False
    author: Author | None = None
    """Whose checkpoint it makes, and whose resent calls join it. Without an author there is neither."""
    patch: str | None = None
    request_id: str | None = None
    deadline: float = math.inf
    """On the monotonic clock: when the call that brought it must be answered."""
    journal: JobJournal | None = None
    """For one without an author, whose caller records it."""

    def fingerprint(self, workspace: str) -> str:
        """Equal for a call and its resending."""
        parts = [workspace, self.author and self.author.id, self.request_id, self.command, self.cwd, self.patch]
        return hashlib.sha256(json.dumps([*parts, self.interactive]).encode()).hexdigest()

    @property
    def request_key(self) -> str | None:
        return f"{self.author.id}\n{self.request_id}" if self.author and self.request_id else None


class DriverScript(NamedTuple):
    """A Python script of the bridge's that drives a browser."""

    source: bytes
    argument: str
    installed: str
    """The browser's folder."""
    deadline: float


class JobAccess(NamedTuple):
    """What a job serves, and what the sandbox kept from it."""

    urls: Mapping[int, str] = {}
    """The owner's link to each port that it listens on."""
    held_back: Sequence[HeldBack] = ()
    notes: Sequence[str] = ()
    """Those of a running job. An ended one has them in its state."""


class Execution:
    def __init__(
        self,
        state: State,
        request: CommandRequest,
        shell: Shell,
        backend: Backend,
        profile: SandboxProfile,
        allowed: Allowed,
        network: JobNetwork,
    ) -> None:
        """`allowed` was read before `profile` was drawn up."""
        self._allowed, self._network = allowed, network
        self._hints: list[Hint] = []
        self._ended_grant = ""
        self._state, self._request, self._shell, self._backend, self._profile = state, request, shell, backend, profile
        self._cwd = profile.root / request.cwd
        self._rules = WriteRules(profile)
        self._writes, self._journal = DIRECT, JobJournal()
        self._secrets = SecretWatch(backend, profile)
        self._expiry = 0.0
        self._temp = TempUse(profile.scratch.temp)

    def spawn(self, prewarmed: PrewarmedSandbox, journal: JobJournal) -> tuple[ProcessTree, Streams]:
        request, shell, backend, profile = self._request, self._shell, self._backend, self._profile
        if not self._cwd.is_dir():
            raise BridgeError("not_found", f"`cwd` must be a folder, and `{request.cwd}` is none.")
        argv = shell.argv(request.command)
        env = command_environment(profile, self._cwd, backend.confines, request.command, backend.mounts)
        spec = self._network.enter(ProcessSpec(argv, env, str(self._cwd)))
        # These differ for each job, so a sandbox that is built ahead gets them with its command.
        variables = self._network.variables(env, self._allowed.packages)
        own = spec._replace(env={**env, **variables})
        self._expiry, self._journal = time.monotonic() + request.timeout_seconds, journal

        def serve(writes: Writes) -> None:
            writes.serve(self._rules, announced)
            self._writes = writes

        with self._secrets.starting(journal) as announced:
            if request.interactive:
                spawned = _spawn(backend, own._replace(argv=on_terminal(argv)), with_python(profile), "terminal", serve)
            elif (view := self._secrets.view(spec)) is None:
                spawned = _spawn(backend, own, profile, "null", serve)
            else:
                view = view, self._network.localhost
                spawned = prewarmed.take(view, argv, variables, serve) or _spawn(backend, own, profile, "null", serve)
                prewarmed.prepare(
                    view, lambda: _spawn(backend, spec._replace(argv=WAITING_SHELL), profile, "pipe", None)
                )
            self._secrets.attach(spawned.tree)
        self._network.published.pid = spawned.tree.process.pid
        return spawned.tree, spawned.streams

    def access(self) -> JobAccess:
        network = self._network
        # Elsewhere, looking for servers starts a program.
        network.published.refresh(at_once=sys.platform == "linux")
        network.refresh()
        hints = [*network.hints, *self._hints]
        held_back = [*_grants(hints), *self._rules.held_back, *self._secrets.held_back()]
        return JobAccess(network.published.urls, held_back, [] if network.closed else worded(self._profile, hints))

    def stop_reason(self, only_secrets: bool) -> str:
        if (reason := self._secrets.stop_reason()) or only_secrets:
            return reason
        self._journal.catch_up()
        if time.monotonic() >= self._expiry:
            return "timeout"
        if not self._request.may_go_on():
            return "revoked"
        with contextlib.suppress(BridgeError):
            self._ended_grant = self._ended_grant or _lost(self._allowed, self._state, self._profile.workspace)
        if self._ended_grant:
            return "revoked"
        self._network.refresh()
        return ""

    def finish(self, job: JobState, log: Log) -> list[str]:
        """For a job whose tree is gone. Returns the notes for its result."""
        self._writes.stop()
        self._rules.close()
        self._temp.release()
        profile, backend = self._profile, self._backend
        notes = worded(profile, [*self._rules.refusals.items()])
        if self._ended_grant:
            notes.append(f"Sandbox: it was started with a grant of `{self._ended_grant}` that has ended.")
        if backend.confines:
            notes += git_notes(profile.root, job.started_at)
            unsaved = find_unsaved(profile.scratch.home, self._request.command, self._temp.since)
            self._hints += (Hint(work.problem, "", work.grant) for work in unsaved)
        if backend.confines and not backend.brokered:
            with contextlib.suppress(OSError, BridgeError):
                profile.note_new_repositories()
        if backend.mounts:
            notes += tracked_copy_hints(profile, self._request.command)
        notes += self._secrets.finish()
        # A later part of the line may have hidden the failure.
        may_have_failed = job.exit_code or any(joint in self._request.command for joint in "|;\n")
        self._network.close(bool(may_have_failed))
        if backend.confines and may_have_failed and log.size:
            output = log.excerpt(_SEARCHED_BYTES).text
            if transfers := transfer_hints(self._request.command, output):
                self._network.forget_hosts()
                self._hints += transfers
            elif not profile.network and not self._network.proxy:
                self._hints += offline_hints(output)
            if not profile.caches.fetches and UV_IS_OFFLINE.search(output):
                self._hints.append(
                    Hint("uv needs a package that the owner has not fetched", "--allow packages", ("packages", ""))
                )
            self._hints += file_hints(self._state, backend, profile, self._cwd, output)
        return list(dict.fromkeys([*notes, *worded(profile, self._network.hints), *worded(profile, self._hints)]))


def run_browser(
    script: DriverScript, backend: Backend, profile: SandboxProfile, network: JobNetwork
) -> tuple[bytes, JobAccess]:
    """Its output. It is confined as a command is, but is no job, and no broker writes for it."""
    env = command_environment(profile, None, backend.confines, "", backend.mounts)
    argv = [*PYTHON, profile.scratch.give("script", script.source), script.argument]
    spec = ProcessSpec(argv, {**env, **network.variables(env, False)}, str(profile.root), is_browser=True)
    secrets = SecretWatch(backend, profile)
    with secrets.starting(JobJournal()):
        tree, streams, _ = _spawn(backend, network.enter(spec), with_python(profile, script.installed), "null", None)
        secrets.attach(tree)
    timer = threading.Timer(script.deadline - time.monotonic(), tree.stop)
    timer.start()
    temp = TempUse(profile.scratch.temp)
    try:
        with open(streams.output, "rb") as pipe:
            output = pipe.read(_BROWSER_BYTES)
    finally:
        timer.cancel()
        tree.stop()
        is_exposed, notes = secrets.stop_reason(), secrets.finish()
        temp.release()
    network.close(may_have_failed=True)
    if is_exposed:
        raise BridgeError("conflict", notes[0])
    return output, JobAccess({}, _grants(network.hints), worded(profile, network.hints))


def _grants(hints: Sequence[Hint]) -> list[HeldBack]:
    return [hint.grant for hint in hints if hint.grant]


def _lost(earlier: Allowed, state: State, workspace: str) -> str:
    """The name of a permission that held `earlier`, and no longer does."""
    now = state.permissions.read().of(workspace)
    for name in _BUILT_IN:
        had, has = getattr(earlier, name), getattr(now, name)
        if had > has if isinstance(had, bool) else set(had) - set(has):
            return name
    return ""


def _spawn(
    backend: Backend, spec: ProcessSpec, profile: SandboxProfile, source: Source, serve: Callable[[Writes], None] | None
) -> Spawned:
    writes = open_writes(backend.brokered)
    spec, profile = SecretWatch.gate(backend, spec, profile)
    if serve:
        serve(writes)
    with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as on_failure:
        spec = backend.wrap(spec, profile, cleanup)
        streams = open_streams(source, cleanup)
        on_failure.callback(streams.close)
        tree = writes.start(
            lambda: ProcessTree(
                spec.argv,
                cwd=spec.cwd,
                env=spec.env,
                stdin=streams.child_input,
                stdout=streams.child_output,
                pass_fds=spec.pass_fds,
                contained=backend.contained,
            )
        )
        SecretWatch.release(tree, profile)
        on_failure.pop_all()
    tree.lower_priority()
    return Spawned(tree, streams, writes)


def with_python(profile: SandboxProfile, *programs: str) -> SandboxProfile:
    """The bridge's interpreter sets a terminal up, or drives a browser, from inside the sandbox."""
    needed = (PYTHON[0], os.path.realpath(Path(sys.base_prefix, "lib")), *programs)
    missing = {path: Access.READ for path in needed if access_to(profile.rules, path) is Access.NONE}
    return profile._replace(rules={**profile.rules, **missing})
