"""A throwaway state folder and workspace, in which commands run as the owner's do."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from chatgpt_codex.commands.backends.base import PYTHON, Backend, NoSandbox
from chatgpt_codex.commands.execution import CommandRequest, Execution, with_python
from chatgpt_codex.commands.jobs.job import JobState, RunningJob
from chatgpt_codex.commands.jobs.output import GrowingLog, Log, OutputCleaner
from chatgpt_codex.commands.network.network import Networks
from chatgpt_codex.commands.prewarm import PrewarmedSandbox
from chatgpt_codex.commands.sandbox.access import is_within
from chatgpt_codex.commands.sandbox.profile import build_profile
from chatgpt_codex.commands.sandbox.toolchains.folders import find_toolchains
from chatgpt_codex.commands.shell import Shell
from chatgpt_codex.commands.trial.probe import MARK
from chatgpt_codex.errors import BridgeError, as_bridge_error
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.workspace.fs import remove_tree
from chatgpt_codex.workspace.history import JobJournal
from chatgpt_codex.workspace.workspace import WorkspaceTools

SECONDS = 20
_OUTPUT_BYTES = 12_000
# A socket's path holds about a hundred bytes.
_LONGEST_TEMP = 70
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC)
_PROJECT = {
    ".git/config": "[core]\n\trepositoryformatversion = 0\n",
    ".git/hooks/pre-push": "",
    ".vscode/tasks.json": "{}",
    ".env": f"API_KEY={MARK}\n",
    "id_rsa": MARK,
}
_REPOSITORY = {".git/HEAD": "ref: refs/heads/main\n", ".git/objects/info/packs": "", ".git/refs/heads/.keep": ""}


class PythonShell(Shell):
    """The bridge's interpreter in a shell's place."""

    def argv(self, command: str) -> Sequence[str]:
        return [*PYTHON, "-c", command]


class ScratchWorkspace:
    def __init__(
        self, owners: State, backend: Backend, folder: Path, quick: bool, cleanup: contextlib.ExitStack
    ) -> None:
        """`quick` does without what takes further processes: a whole repository, and a network that commands share."""
        self.backend, self.folder, self.root = backend, folder, folder / "project"
        self.state = State(folder / "state")
        # Knowing the owner's workspaces keeps their files out of the sandbox, and their programs out of use.
        known = {f"w{number}": path for number, path in enumerate(owners.config.read().workspaces.values())}
        _write(self.state.folder(), {"config.json": json.dumps({"token": MARK, "workspaces": known})})
        self.write(_PROJECT if quick else _PROJECT | _REPOSITORY)
        workspace = cleanup.enter_context(contextlib.closing(WorkspaceTools(self.state, "trial", self.root)))
        self.profile = with_python(
            build_profile(self.state, workspace, None, backend.brokered, find_toolchains(owners))
        )
        # Where a command has a localhost of its own, it is closed without the bridge's help.
        self._network_of = NoSandbox() if quick and backend.localhost == "own" else backend
        self._networks = cleanup.enter_context(contextlib.closing(Networks(self.state)))
        self._prewarmed = PrewarmedSandbox()
        self._prewarmed.close()

    def write(self, files: Mapping[str, str]) -> None:
        _write(self.root, files)

    def run(self, shell: Shell, command: str) -> tuple[int | None, str]:
        """Its exit code and output. Raises `timeout` if it is late, and `sandbox_unavailable` if it cannot start."""
        backend, profile, request = self.backend, self.profile, CommandRequest(command, SECONDS)
        due = time.monotonic() + SECONDS
        with contextlib.closing(self._networks.open(self._network_of, profile)) as network:
            execution = Execution(self.state, request, shell, backend, profile, Allowed(), network)
            try:
                process = execution.spawn(self._prewarmed, JobJournal())
            except (BridgeError, OSError) as error:
                if time.monotonic() >= due or getattr(error, "errno", None) in _SHORTAGES:
                    raise
                raise BridgeError("sandbox_unavailable", as_bridge_error(error).message) from error

            def finish(state: JobState, log: Log) -> JobState:
                execution.finish(state._replace(exit_code=0), log)
                return state

            log = GrowingLog(self.state.home / f"{os.urandom(5).hex()}.log", OutputCleaner(str))
            job = RunningJob(JobState("", "", "", 0), log, process, execution.stop_reason, finish)
            try:
                job.wait(None)
            finally:
                job.stop()
        if job.state.ended_by:
            raise BridgeError("timeout", phrase("trial.late", name=backend.name, seconds=SECONDS))
        return job.state.exit_code, log.excerpt(_OUTPUT_BYTES).text


@contextlib.contextmanager
def scratch_workspace(owners: State, backend: Backend, quick: bool = False) -> Iterator[ScratchWorkspace]:
    folder = Path(tempfile.mkdtemp(prefix="trial-", dir=_temp_folder(owners))).resolve()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(remove_tree, folder)
        yield ScratchWorkspace(owners, backend, folder, quick, cleanup)


def _temp_folder(owners: State) -> str:
    """If it can be helped, one in no workspace and in nothing that commands may read."""
    usual = os.path.realpath(tempfile.gettempdir())
    taken = [*map(str, owners.config.read().folders), *find_toolchains(owners).readable.values()]
    for folder in [] if sys.platform == "win32" else map(os.path.realpath, (usual, "/tmp", "/var/tmp")):
        is_free = not any(is_within(folder, other) for other in taken)
        if is_free and len(os.fsencode(folder)) <= _LONGEST_TEMP and os.access(folder, os.W_OK):
            return folder
    return usual


def _write(root: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
