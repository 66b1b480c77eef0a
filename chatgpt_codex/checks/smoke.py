"""`api-smoke`: a real bridge on a throwaway workspace, every tool through both protocols, and what must be refused.

The planner's case runs the real Codex against a scripted model, which needs no login and spends no quota.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chatgpt_codex import http_client
from chatgpt_codex.checks import fake_model
from chatgpt_codex.checks.result import CheckResult, require
from chatgpt_codex.codex.install import find_codex
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.planner.states import WORKING
from chatgpt_codex.process import ProcessTree
from chatgpt_codex.state import channel, permissions, workspaces
from chatgpt_codex.state.home import State

_PROTOCOLS = ("actions", "mcp")
# Each opens a gate.
_GATED_FILES = ["migrations/1.sql", "requirements.txt"]
_SUMMARY = "Wrote both."
_TIMEOUT_SECONDS = 60
_PATCH = "*** Begin Patch\n*** Update File: src/app.py\n@@\n-    return 1\n+    return 2\n*** End Patch\n"
_STOP_SECONDS = 5


@dataclass(frozen=True)
class _Client:
    """Calls the throwaway bridge through one protocol, and remembers which tools it called."""

    protocol: str
    url: str
    token: str
    state: State
    project: Path
    called: set[str] = field(default_factory=set)

    def call(self, tool: str, /, **arguments: object) -> str:
        """The result as text: JSON from Actions, and what a model reads from MCP. A refusal is raised as it came."""
        path, payload = "/" + tool, arguments
        if self.protocol == "mcp":
            params = {"name": tool, "arguments": arguments}
            path, payload = "/mcp", {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
        answer = http_client.request(self.url + path, payload, {"Authorization": f"Bearer {self.token}"}, timeout=60)
        reply = answer.json()
        if "error" in reply:
            raise BridgeError(str(reply["error"]["code"]), reply["error"]["message"])
        text: str = reply["result"]["content"][0]["text"] if self.protocol == "mcp" else answer.body.decode()
        if self.protocol == "mcp" and reply["result"]["isError"]:
            code, _, message = text.partition(": ")
            raise BridgeError(code, message)
        self.called.add(tool)
        return text

    def json(self, tool: str, /, **arguments: object) -> Any:
        return json.loads(self.call(tool, **arguments))

    def expect(self, wanted: str, tool: str, /, **arguments: object) -> str:
        """Call a tool whose result must hold `wanted`."""
        text = self.call(tool, **arguments)
        require(wanted in text, f"{tool} did not answer with {wanted!r}: {text[:300]}")
        return text

    def expect_refusal(self, code: str, tool: str, /, **arguments: object) -> None:
        try:
            self.call(tool, **arguments)
        except BridgeError as error:
            require(error.code == code, f"{tool} failed with {error.code}, not {code}: {error.message}")
        else:
            raise BridgeError("check_failed", f"{tool} was not refused")


def smoke() -> list[CheckResult]:
    with ThreadPoolExecutor() as pool:
        return [result for results in pool.map(_run_cases, _PROTOCOLS) for result in results]


def _run_cases(protocol: str) -> list[CheckResult]:
    with contextlib.ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="chatgpt-codex-smoke-")).resolve()
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        state, env = State(scratch / "state"), {}
        cases = {"look": _look, "edit": _edit, "commands": _commands, "blocks": _blocks}
        if protocol == "mcp":
            cases["card"] = _card
        if find_codex(state):
            model = stack.enter_context(contextlib.closing(fake_model.ScriptedModel()))
            patch = "\n".join(f"*** Add File: {path}\n+planned" for path in _GATED_FILES)
            model.play(fake_model.patch(patch), fake_model.say(_SUMMARY))
            env, cases["planner"] = model.install(scratch / "codex-home"), _planner
        cases.update(coverage=_coverage, expiry=_expiry)
        client = stack.enter_context(_bridge(protocol, state, scratch / "smoke", env))
        return [_run_case(f"{protocol}: {name}", case, client) for name, case in cases.items()]


@contextlib.contextmanager
def _bridge(protocol: str, state: State, project: Path, env: Mapping[str, str]) -> Iterator[_Client]:
    (project / "src").mkdir(parents=True)
    (project / "src" / "app.py").write_bytes(b"def answer():\n    return 1\n")
    workspaces.add(state, project)
    token = channel.ensure_token(state)
    own = {"CHATGPT_CODEX_HOME": str(state.home), "PYTHONPATH": str(Path(__file__).parents[2])}
    argv = [sys.executable, "-m", "chatgpt_codex", "serve", "--port", "0", "--tunnel", "none"]
    tree = ProcessTree(argv, cwd=str(state.home), env={**os.environ, **env, **own})
    assert tree.process.stdout is not None
    try:
        line = tree.process.stdout.readline().decode(errors="replace")
        require("http://" in line, phrase("check.no_start", output=line.strip()))
        yield _Client(protocol, state.config.read().local_url, token, state, project)
    finally:
        tree.stop(_STOP_SECONDS)
        tree.process.stdout.close()


def _run_case(name: str, case: Callable[[_Client], None], client: _Client) -> CheckResult:
    started = time.monotonic()
    try:
        case(client)
    except (BridgeError, OSError) as error:
        return CheckResult(name, "failed", str(error))
    return CheckResult(name, "ok", f"{(time.monotonic() - started) * 1000:.0f} ms")


def _look(client: _Client) -> None:
    client.expect("app.py", "workspace_status")
    client.expect("app.py", "switch_workspace", name="smoke")
    client.expect("app.py", "list_files", pattern="**/*.py")
    client.expect("return 1", "read_file", path="src/app.py", symbol="answer")
    client.expect("src/app.py", "search_text", query="answer")
    _read_git(client)


def _read_git(client: _Client) -> None:
    """An empty repository is three entries, so making one needs no git."""
    for folder in ("objects", "refs"):
        (client.project / ".git" / folder).mkdir(parents=True)
    (client.project / ".git" / "HEAD").write_bytes(b"ref: refs/heads/main\n")
    try:
        client.expect("+def answer", "read_git", action="diff")
    except BridgeError as error:
        if error.code != "git_missing":
            raise
        client.called.add("read_git")
    finally:
        shutil.rmtree(client.project / ".git")


def _edit(client: _Client) -> None:
    source = client.project / "src" / "app.py"
    client.expect("notes.txt", "write_file", path="notes.txt", content="note\n")
    require((client.project / "notes.txt").read_bytes() == b"note\n", "write_file wrote something else")
    client.expect("src/app.py", "apply_patch", patch=_PATCH)
    require(b"return 2" in source.read_bytes(), "apply_patch did not change the file")
    client.expect("return 2", "show_changes")
    client.expect("src/app.py", "undo_changes")
    require(b"return 1" in source.read_bytes(), "undo_changes did not restore the file")


def _commands(client: _Client) -> None:
    try:
        client.call("exec_command", command="echo ready")
    except BridgeError as error:
        if error.code != "consent_required":
            raise
        # This machine has no full sandbox, which `doctor` reports. The consent ends with the throwaway state.
        permissions.authorize(client.state.permissions, None, {"unconfined": True})
    client.expect("smoke-output", "exec_command", command="echo smoke-output")
    wait = "ping -n 30 127.0.0.1" if sys.platform == "win32" else "sleep 30"
    job = re.search(r'(?:"job_id":"|\(job )([\w-]+)', client.call("exec_command", command=wait, wait_seconds=0))
    if job is None:
        raise BridgeError("check_failed", "exec_command named no job")
    client.expect("running", "read_job", job_id=job[1], wait_seconds=0)
    client.call("control_job", job_id=job[1], stop=True)
    # Refused before a browser is looked for, as the machine may have none.
    client.expect_refusal("invalid_arguments", "view_page", url="ftp://localhost")
    client.called.add("view_page")


def _card(client: _Client) -> None:
    client.expect("notes.txt +1 -0", "show_work")
    client.expect("notes.txt +1 -0", "refresh_work")
    client.expect("text/plain", "export_file", path="notes.txt")
    # Refused before any look-up: a real file needs a real chat.
    client.expect_refusal("invalid_arguments", "import_file", path="a", file={"download_url": "a", "file_id": "a"})


def _blocks(client: _Client) -> None:
    client.expect("/approve?id=", "request_access", kind="packages")
    replace(client, token="wrong").expect_refusal("unauthorized", "list_files")
    client.expect_refusal("outside_workspace", "read_file", path="../state/config.json")
    client.expect_refusal("outside_workspace", "write_file", path="../escaped.txt", content="")
    client.expect_refusal("command_refused", "exec_command", command="rm -rf src")


def _planner(client: _Client) -> None:
    """One validated step, of whose gates the first is approved and the second rejected, which undoes it."""
    client.expect('"smoke"', "list_instances")
    instance = client.json("get_instance", instance_id="smoke")
    require(instance["ready"], " ".join(instance["problems"]))
    run_id = client.json("start_run", instance_id="smoke")["run_id"]
    task = {"goal": "Plan.", "validations": [{"name": "echo", "command": "echo validated"}]}
    step_id = client.json("submit_task", run_id=run_id, timeout_seconds=_TIMEOUT_SECONDS, **task)["step_id"]
    while (step := client.json("wait_step", step_id=step_id))["state"] in WORKING:
        pass
    require((step["state"], step["changed_files"]) == ("needs_approval", _GATED_FILES), f"The task ended as {step}")

    client.expect("+planned", "get_step_result", step_id=step_id)
    client.expect(_SUMMARY, "get_step_logs", step_id=step_id)
    artifact_id = client.json("get_step_validations", step_id=step_id)["validations"][0]["artifact_id"]
    client.expect(artifact_id, "list_step_artifacts", step_id=step_id)
    client.expect("validated", "get_artifact_content", artifact_id=artifact_id)

    first, second = (gate["gate_id"] for gate in client.json("list_run_gates", run_id=run_id)["gates"])
    client.expect("needs_approval", "approve_gate", gate_id=first)
    client.expect("cancelled", "reject_gate", gate_id=second)
    require(not any((client.project / path).exists() for path in _GATED_FILES), "reject_gate left the step's files")
    client.expect("cancelled", "control_step", step_id=step_id, action="cancel")
    client.expect("discarded", "finish_run", run_id=run_id, action="discard")


def _coverage(client: _Client) -> None:
    listed = {path[1:] for path in http_client.request(client.url + "/openapi.json").json()["paths"]}
    require(listed <= client.called, phrase("check.no_case", tools=", ".join(sorted(listed - client.called))))


def _expiry(client: _Client) -> None:
    channel.limit(client.state, -1)
    client.expect_refusal("access_expired", "list_files")
