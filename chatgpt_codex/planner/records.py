"""What the planner stores. A run is a line of steps on one Codex thread; a gate holds a step for a decision."""

from __future__ import annotations

import os
from typing import Literal, NamedTuple, TypedDict

from chatgpt_codex.planner.states import TRANSITIONS, WORKING, Cause, StepState

Profile = Literal["codex", "codex-review"]
RunState = Literal["open", "applied", "kept", "discarded"]
GateKind = Literal["question", "dependencies", "migrations", "wide_change", "sandbox"]
GateState = Literal["open", "approved", "rejected", "withdrawn"]
Decider = Literal["planner", "owner"]


def new_id(kind: str) -> str:
    return f"{kind}_{os.urandom(10).hex()}"


class Validation(TypedDict):
    name: str
    command: str


class Task(NamedTuple):
    goal: str
    profile: Profile
    validations: list[Validation]
    allowed_paths: list[str]
    forbidden_paths: list[str]
    timeout_seconds: int


class Verdict(TypedDict):
    name: str
    passed: bool


class Check(Verdict):
    """A validation that ran."""

    command: str
    exit_code: int
    seconds: float
    output: str
    """The end of the output; the artifact holds the rest."""
    artifact_id: str


class Finding(TypedDict):
    file: str
    line: int
    end_line: int
    title: str
    body: str


class Usage(TypedDict):
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int


class Outcome(TypedDict, total=False):
    """What is known of a step so far."""

    summary: str
    problem: str
    changed_files: list[str]
    warnings: list[str]
    checks: list[Check]
    findings: list[Finding]
    usage: Usage


class Run(NamedTuple):
    id: str
    workspace: str
    root: str
    """The workspace's folder when the run began."""
    created: float
    state: RunState = "open"
    worktree: str = ""
    """The folder that Codex works in. Empty before the first step starts, in place, and once the run is finished."""
    base: str = ""
    """The snapshot that the worktree began with."""
    thread_id: str = ""
    landed: str = ""
    """The checkpoint of an applied run, or the branch of a kept one."""


class Step(NamedTuple):
    id: str
    run_id: str
    created: float
    updated: float
    request: str
    """Recognises a resent `submit_task`."""
    task: Task
    outcome: Outcome
    marks: list[str]
    """Leads back to before the step: its first snapshot, or in place the checkpoint of each attempt."""
    cause: Cause = Cause.SUBMITTED
    attempt: int = 1
    note: str = ""
    """What Codex is told beside the goal: why it tries again, or the answer to its question."""

    @property
    def state(self) -> StepState:
        return TRANSITIONS[self.cause].target

    @property
    def live(self) -> bool:
        """Whether it is queued or has a process, so that only a running bridge can take it further."""
        return self.state in WORKING or self.cause is Cause.SANDBOX_REQUEST


class Gate(NamedTuple):
    id: str
    run_id: str
    step_id: str
    created: float
    kind: GateKind
    detail: str
    """What a human needs in order to decide."""
    state: GateState = "open"

    @property
    def decider(self) -> Decider:
        return "owner" if self.kind == "sandbox" else "planner"
