"""`api-smoke`'s planner case: the real Codex against a scripted model, which needs no login and spends no quota."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chatgpt_codex.checks.smoke_client import SmokeClient, require
from chatgpt_codex.codex import scripted
from chatgpt_codex.planner.states import WORKING

# Each opens a gate.
_FILES = ["migrations/1.sql", "requirements.txt"]
_SUMMARY = "Wrote both."
_TIMEOUT_SECONDS = 60


@contextlib.contextmanager
def scripted_codex(scratch: Path) -> Iterator[dict[str, str]]:
    """The variables that give a bridge's Codex a private home, whose model plays what `planner_case` expects."""
    with contextlib.closing(scripted.ScriptedModel()) as model:
        model.play(
            scripted.patch("\n".join(f"*** Add File: {path}\n+planned" for path in _FILES)), scripted.say(_SUMMARY)
        )
        yield model.install(scratch / "codex-home")


def planner_case(client: SmokeClient) -> None:
    """One validated step, of whose gates the first is approved and the second rejected, which undoes it."""
    client.expect('"smoke"', "list_instances")
    instance = _call(client, "get_instance", instance_id="smoke")
    require(instance["ready"], " ".join(instance["problems"]))
    run_id = _call(client, "start_run", instance_id="smoke")["run_id"]
    step = _run_task(client, run_id)
    _read_evidence(client, step["step_id"])
    first, second = (gate["gate_id"] for gate in _call(client, "list_run_gates", run_id=run_id)["gates"])
    client.expect("needs_approval", "approve_gate", gate_id=first)
    client.expect("cancelled", "reject_gate", gate_id=second)
    require(not any((client.project / path).exists() for path in _FILES), "reject_gate left the step's files")
    client.expect("cancelled", "control_step", step_id=step["step_id"], action="cancel")
    client.expect("discarded", "finish_run", run_id=run_id, action="discard")


def _run_task(client: SmokeClient, run_id: str) -> Any:
    task = {"goal": "Plan.", "validations": [{"name": "echo", "command": "echo validated"}]}
    step_id = _call(client, "submit_task", run_id=run_id, timeout_seconds=_TIMEOUT_SECONDS, **task)["step_id"]
    while (step := _call(client, "wait_step", step_id=step_id))["state"] in WORKING:
        pass
    require((step["state"], step["changed_files"]) == ("needs_approval", _FILES), f"The task ended as {step}")
    return step


def _read_evidence(client: SmokeClient, step_id: str) -> None:
    client.expect("+planned", "get_step_result", step_id=step_id)
    client.expect(_SUMMARY, "get_step_logs", step_id=step_id)
    artifact_id = _call(client, "get_step_validations", step_id=step_id)["validations"][0]["artifact_id"]
    client.expect(artifact_id, "list_step_artifacts", step_id=step_id)
    client.expect("validated", "get_artifact_content", artifact_id=artifact_id)


def _call(client: SmokeClient, tool: str, **arguments: object) -> Any:
    return json.loads(client.call(tool, **arguments))
