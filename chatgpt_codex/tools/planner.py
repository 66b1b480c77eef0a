"""The planner tools: hand a task to the local Codex, wait, decide its gates, and finish the run.

Listing the tools is part of start-up, so the planner itself is imported only when one is called.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Optional, TypedDict

from chatgpt_codex.codex.app_server.messages import Usage
from chatgpt_codex.codex.artifacts import Evidence, TextPage, find_artifact, read_page
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES, json_size, tail_of
from chatgpt_codex.planner.reports import (
    DIFF_ARTIFACT,
    FinishAction,
    GateReport,
    Profile,
    RunReport,
    RunResult,
    StepReport,
    Validation,
    ValidationResult,
)
from chatgpt_codex.state.config import format_time
from chatgpt_codex.state.database import unknown_id
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.tools.call import Call
from chatgpt_codex.tools.schema import Bounds
from chatgpt_codex.tools.tool import Delivery, tool

if TYPE_CHECKING:
    from chatgpt_codex.planner.models import Step
    from chatgpt_codex.tools.bridge import Bridge

_WAIT_SECONDS = 30
_RECENT_RUNS = 10
_RECENT_STEPS = 5
_LISTED_ARTIFACTS = 100
_LEAST_DIFF_BYTES = 1000

Instance = Annotated[Optional[str], "From list_instances; default: this chat's workspace."]
Wait = Annotated[float, "Longest wait for the step; the reply comes within 40 s.", Bounds(0)]
Message = Annotated[str, Bounds(most=100_000)]
Patterns = Annotated[Optional[list[Annotated[str, Bounds(1, 500)]]], Bounds(most=200)]
Offset = Annotated[int, "`next_offset` of the last page.", Bounds(0)]


def _owning_workspace(bridge: Bridge, arguments: Mapping[str, Any]) -> str | None:
    """The workspace of the id among the arguments. A name that now means another folder no longer owns its runs."""
    from chatgpt_codex.planner.store import RunStore

    store, run_id, step_id = RunStore(bridge.state.store), arguments.get("run_id"), arguments.get("step_id")
    # A model often sends an empty text for what it means to leave out.
    instance_id = arguments.get("instance_id") or None
    if "artifact_id" in arguments:
        step_id = find_artifact(bridge.state, arguments["artifact_id"]).subject
    if "gate_id" in arguments:
        step_id = store.gate(arguments["gate_id"]).step_id
    if step_id is not None:
        run_id = store.step(step_id).run_id
    if not run_id:
        return instance_id
    run = store.run(run_id)
    if not run.is_shared(bridge.state.config.read()) or instance_id not in (None, run.workspace):
        raise unknown_id()
    return run.workspace


class _Relayed(TypedDict, total=False):
    online: bool


class InstanceLine(_Relayed):
    instance_id: str


class Instances(TypedDict):
    instances: list[InstanceLine]


@tool(Effect.READ)
def list_instances(call: Call) -> Instances:
    """List the workspaces in which Codex can take tasks. Through a relay each is machine/workspace, with `online`."""
    return {"instances": [{"instance_id": name} for name in call.shared]}


class Readiness(TypedDict):
    instance_id: str
    ready: bool
    problems: list[str]
    isolation: Literal["worktree", "in_place"]
    max_parallel_runs: int
    runs: list[RunReport]


@tool(Effect.READ, locate=_owning_workspace)
def get_instance(call: Call, instance_id: Instance = None) -> Readiness:
    """Whether Codex can take a task in this workspace, what stands in the way if not, and the recent runs."""
    from chatgpt_codex.planner.checkout.worktree import can_isolate

    planner = call.bridge.planner
    problems = planner.problems(call.workspace)
    runs = [run for run in planner.store.runs(call.workspace_name, _RECENT_RUNS) if run.is_shared(call.config)]
    return {
        "instance_id": call.workspace_name,
        "ready": not problems,
        "problems": problems,
        "isolation": "worktree" if can_isolate(call.workspace.root) else "in_place",
        "max_parallel_runs": call.config.max_parallel_runs,
        "runs": [run.report(planner.store.steps(run.id)[-_RECENT_STEPS:]) for run in runs],
    }


class Started(TypedDict):
    run_id: str


@tool(Effect.WRITE, locate=_owning_workspace, destructive=False)
def start_run(call: Call, instance_id: Instance = None) -> Started:
    """Open a run: tasks that share one Codex thread and one copy of the project. submit_task also opens one."""
    return {"run_id": call.bridge.planner.start_run(call.workspace).id}


@tool(Effect.EXECUTE, locate=_owning_workspace)
def submit_task(
    call: Call,
    goal: Annotated[str, "The whole task, or what to review.", Bounds(1, 100_000)],
    instance_id: Instance = None,
    run_id: Annotated[Optional[str], "Continue this run; default: a new one."] = None,
    adapter_profile: Annotated[Profile, "codex-review changes nothing and returns findings."] = "codex",
    validations: Annotated[Optional[list[Validation]], "Commands that must then pass.", Bounds(most=20)] = None,
    allowed_paths: Annotated[Patterns, "Globs; changes elsewhere are undone and fail the step."] = None,
    forbidden_paths: Annotated[Patterns, "Globs that must not change."] = None,
    timeout_seconds: Annotated[int, "For Codex and the validations together.", Bounds(1, 86_400)] = 1800,
    wait_seconds: Wait = _WAIT_SECONDS,
    request_id: Annotated[str, "A repeat returns the first step.", Bounds(most=200)] = "",
) -> StepReport:
    """Hand a task to the local Codex, which works in a private copy of the project, then run the validations. Waits,
    and returns as wait_step. The workspace gets the result only through finish_run (without git: at once)."""
    from chatgpt_codex.planner.models import Task

    task = Task(goal, adapter_profile, validations or [], allowed_paths or [], forbidden_paths or [], timeout_seconds)
    request = (call.caller.credential, request_id) if request_id else ()
    step = call.bridge.planner.submit(call.workspace, run_id or None, task, call.author, request)
    return _wait(call, step.id, wait_seconds)


@tool(Effect.READ, locate=_owning_workspace)
def wait_step(call: Call, step_id: str, wait_seconds: Wait = _WAIT_SECONDS) -> StepReport:
    """Wait until a step ends or needs a decision. Returns its summary, changed files, validations and open gates, or
    what Codex is doing now. `next_step` says how to go on."""
    return _wait(call, step_id, wait_seconds)


class StepResult(StepReport):
    attempt: int
    created: str
    updated: str
    usage: Optional[Usage]
    diff: str
    diff_artifact_id: Optional[str]
    diff_next_offset: Optional[int]


@tool(Effect.READ, locate=_owning_workspace)
def get_step_result(call: Call, step_id: str) -> StepResult:
    """A step's report with its token usage and the start of its diff; get_artifact_content has the rest."""
    step, evidence = call.bridge.planner.store.step(step_id), Evidence(call.bridge.state, step_id)
    report = _report(call, step)
    diff = next((artifact for artifact in reversed(evidence.artifacts()) if artifact.name == DIFF_ARTIFACT), None)
    budget = max(CONTENT_BYTES - json_size(report), _LEAST_DIFF_BYTES)
    page = read_page(evidence.path(diff), 0, budget) if diff else TextPage(content="", size=0, next_offset=None)
    return {
        **report,
        "attempt": step.attempt,
        "created": format_time(step.created),
        "updated": format_time(step.updated),
        "usage": step.outcome.get("usage"),
        "diff": page["content"],
        "diff_artifact_id": diff.id if diff else None,
        "diff_next_offset": page["next_offset"],
    }


class Validations(TypedDict):
    validations: list[ValidationResult]


@tool(Effect.READ, locate=_owning_workspace)
def get_step_validations(call: Call, step_id: str) -> Validations:
    """Each validation that the bridge ran: exit code, time, the end of its output, and the artifact with all of it."""
    checks = call.bridge.planner.store.step(step_id).outcome.get("checks", [])
    if json_size(checks) > CONTENT_BYTES:
        share = (CONTENT_BYTES - json_size([{**check, "output": ""} for check in checks])) // len(checks)
        checks = [{**check, "output": tail_of(check["output"], max(share, 0))} for check in checks]
    return {"validations": checks}


@tool(Effect.READ, locate=_owning_workspace)
def get_step_logs(call: Call, step_id: str, offset: Offset = 0) -> TextPage:
    """A page of a step's events, one JSON object a line: Codex's commands and words, and what the bridge did."""
    return read_page(Evidence(call.bridge.state, step_id).log_path, offset)


class ArtifactLine(TypedDict):
    artifact_id: str
    name: str
    size: int
    sha256: str


class Artifacts(TypedDict):
    artifacts: list[ArtifactLine]
    next_offset: Optional[int]


@tool(Effect.READ, locate=_owning_workspace)
def list_step_artifacts(call: Call, step_id: str, offset: Offset = 0) -> Artifacts:
    """List a step's diff, validation outputs and result, with size and hash. The newest come first."""
    found, end = Evidence(call.bridge.state, step_id).artifacts()[::-1], offset + _LISTED_ARTIFACTS
    lines = [ArtifactLine(artifact_id=a.id, name=a.name, size=a.size, sha256=a.sha256) for a in found[offset:end]]
    return {"artifacts": lines, "next_offset": end if end < len(found) else None}


@tool(Effect.READ, locate=_owning_workspace)
def get_artifact_content(call: Call, artifact_id: str, offset: Offset = 0) -> TextPage:
    """A page of an artifact, as text."""
    artifact = find_artifact(call.bridge.state, artifact_id)
    return read_page(Evidence(call.bridge.state, artifact.subject).path(artifact), offset)


class Gates(TypedDict):
    gates: list[GateReport]


@tool(Effect.READ, locate=_owning_workspace)
def list_run_gates(call: Call, run_id: str) -> Gates:
    """List a run's gates, newest first, with what the user needs in order to decide."""
    return {"gates": [gate.report() for gate in reversed(call.bridge.planner.store.gates(run_id))]}


@tool(Effect.EXECUTE, locate=_owning_workspace)
def approve_gate(
    call: Call,
    gate_id: str,
    answer: Annotated[Message, "The user's answer, if the gate is a question."] = "",
    wait_seconds: Wait = _WAIT_SECONDS,
) -> StepReport:
    """Approve a gate that the user agreed to, and return as wait_step. A gate whose decider is `owner` can be approved
    only on the owner's machine."""
    return _wait(call, call.bridge.planner.decisions.approve(gate_id, "planner", answer).step_id, wait_seconds)


@tool(Effect.EXECUTE, locate=_owning_workspace)
def reject_gate(call: Call, gate_id: str, wait_seconds: Wait = _WAIT_SECONDS) -> StepReport:
    """Reject a gate, and return as wait_step. The step is cancelled and its changes are undone; after a request to
    leave the sandbox, Codex instead goes on without it."""
    return _wait(call, call.bridge.planner.decisions.reject(gate_id, "planner").step_id, wait_seconds)


@tool(Effect.EXECUTE, locate=_owning_workspace, delivery=Delivery.BUTTON)
def control_step(
    call: Call,
    step_id: str,
    action: Literal["steer", "cancel", "retry"],
    message: Annotated[Message, "What Codex is told, for steer or retry."] = "",
    wait_seconds: Wait = _WAIT_SECONDS,
) -> StepReport:
    """Steer a running step, cancel it (its work is kept), or retry a run's last step on the same thread. Returns as
    wait_step; only a retry waits."""
    planner = call.bridge.planner
    if action == "steer":
        if not message.strip():
            raise BridgeError("invalid_arguments", "Argument `message` is required for `steer`.")
        planner.scheduler.steer(step_id, message)
    elif action == "cancel":
        planner.scheduler.cancel(step_id)
    else:
        planner.retry(step_id, message)
    return _wait(call, step_id, wait_seconds if action == "retry" else 0)


@tool(Effect.WRITE, locate=_owning_workspace, delivery=Delivery.BUTTON)
def finish_run(call: Call, run_id: str, action: FinishAction) -> RunResult:
    """End a run. apply: write its changes to the workspace as one checkpoint for undo_changes; a conflict changes
    nothing. keep: commit them to a new branch. discard: drop them."""
    return call.bridge.planner.decisions.finish(run_id, action, call.author)


def _wait(call: Call, step_id: str, seconds: float) -> StepReport:
    return _report(call, call.bridge.planner.scheduler.wait(step_id, min(time.monotonic() + seconds, call.deadline)))


def _report(call: Call, step: Step) -> StepReport:
    report = step.report(call.bridge.planner.store.open_gates(step.id))
    if step.live:
        report["activity"] = call.bridge.planner.scheduler.activity(step.id)
    return report
