"""What the planner stores. A run is a line of steps on one Codex thread; a gate holds a step for a decision."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional, TypedDict

from chatgpt_codex.planner.states import TRANSITIONS, WORKING, Cause, StepState
from chatgpt_codex.state.config import Config

Profile = Literal["codex", "codex-review"]
RunState = Literal["open", "applied", "kept", "discarded"]
Ending = Literal["apply", "keep", "discard"]
GateKind = Literal["question", "dependencies", "migrations", "wide_change", "sandbox"]
GateState = Literal["open", "approved", "rejected", "withdrawn"]
Decider = Literal["planner", "owner"]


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
    priority: Optional[int]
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


class _Landed(TypedDict, total=False):
    checkpoint: str
    branch: str
    notes: list[str]


class Landing(_Landed):
    """How a run ended."""

    run_id: str
    state: RunState
    changed_files: list[str]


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
    landing: Landing | None = None

    def is_shared(self, config: Config) -> bool:
        return config.workspaces.get(self.workspace) == self.root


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
