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

_NOTE = "planned.txt"
_TIMEOUT_SECONDS = 60


@contextlib.contextmanager
def scripted_codex(scratch: Path) -> Iterator[dict[str, str]]:
    """The variables that give a bridge's Codex a private home, whose model plays what `planner_case` expects."""
    with contextlib.closing(scripted.ScriptedModel()) as model:
        model.play(
            scripted.ask("Shall I add a dependency?"),
            scripted.patch(f"*** Add File: {_NOTE}\n+planned"),
            scripted.say("Wrote the note."),
            scripted.patch("*** Add File: requirements.txt\n+unwanted"),
            scripted.say("Added a dependency."),
        )
        yield model.install(scratch / "codex-home")


def planner_case(client: SmokeClient) -> None:
    """A question and its answer, a validated change, a rejected one, and applying the run."""
    client.expect('"smoke"', "list_instances")
    instance = _call(client, "get_instance", instance_id="smoke")
    require(instance["ready"], " ".join(instance["problems"]))
    run_id = _call(client, "start_run", instance_id="smoke")["run_id"]
    task = {"run_id": run_id, "timeout_seconds": _TIMEOUT_SECONDS}
    checks = [{"name": "echo", "command": "echo validated"}]
    asked = _step(client, "needs_manual_attention", "submit_task", goal="Write a note.", validations=checks, **task)
    step_id = _step(client, "completed", "approve_gate", gate_id=asked["gates"][0]["gate_id"], answer="No")["step_id"]
    _read_evidence(client, step_id)
    gate_id = _step(client, "needs_approval", "submit_task", goal="Go on.", **task)["gates"][0]["gate_id"]
    client.expect(gate_id, "list_run_gates", run_id=run_id)
    rejected = _step(client, "cancelled", "reject_gate", gate_id=gate_id)
    _step(client, "completed", "control_step", step_id=rejected["step_id"], action="retry")
    landed = _call(client, "finish_run", run_id=run_id, action="apply")["changed_files"]
    require(landed == [_NOTE] and (client.project / _NOTE).is_file(), f"finish_run applied {landed}")


def _read_evidence(client: SmokeClient, step_id: str) -> None:
    client.expect("+planned", "get_step_result", step_id=step_id)
    client.expect("Wrote the note.", "get_step_logs", step_id=step_id)
    artifact_id = _call(client, "get_step_validations", step_id=step_id)["validations"][0]["artifact_id"]
    client.expect(artifact_id, "list_step_artifacts", step_id=step_id)
    client.expect("validated", "get_artifact_content", artifact_id=artifact_id)


def _step(client: SmokeClient, state: str, tool: str, **arguments: object) -> Any:
    """Call a tool and wait until its step is in `state`, with or without warnings."""
    step_id = _call(client, tool, **arguments)["step_id"]
    while (report := _call(client, "wait_step", step_id=step_id))["state"] in WORKING:
        pass
    require(report["state"].startswith(state), f"{tool} led to {report['state']}: {report.get('problem', '')}")
    return report


def _call(client: SmokeClient, tool: str, **arguments: object) -> Any:
    return json.loads(client.call(tool, **arguments))
