"""What Codex is told."""

from __future__ import annotations

from chatgpt_codex.planner.records import Run, Step
from chatgpt_codex.planner.states import FAILURES, Cause

_KEPT_NOTE = 20_000
INSTRUCTIONS = (
    "A planner hands you tasks and reads only your last message, so end with a short account of what you did. "
    "Do not commit: your changes are collected from the files. "
    "If you cannot go on without a decision, ask with request_user_input."
)


def prompt_for(run: Run, step: Step) -> str:
    task = step.task
    parts = [task.goal, step.note]
    if task.profile == "codex-review":
        if run.isolated:
            parts.append("Unless told otherwise above, review the uncommitted changes, new files included.")
    else:
        for heading, lines in (
            ("Change only these paths; any other change is undone:", task.allowed_paths),
            ("Do not change these paths:", task.forbidden_paths),
            ("These commands must pass afterwards:", [validation["command"] for validation in task.validations]),
        ):
            if lines:
                parts.append("\n- ".join([heading, *lines]))
    return "\n\n".join(filter(None, parts))


def verdict_on(step: Step) -> str:
    """What Codex cannot know of how its last turn was judged."""
    if step.cause is Cause.REJECTED:
        return "Your last task was rejected, and its changes were undone."
    if step.state not in FAILURES:
        return ""
    failed = [check for check in step.outcome.get("checks", ()) if not check["passed"]]
    outputs = [f"$ {check['command']}\n{check['output']}" for check in failed]
    return "\n\n".join([f"Your last attempt did not succeed. {step.outcome.get('problem', '')}", *outputs])


def note_for_retry(step: Step, message: str) -> str:
    """An attempt that failed early may never have shown Codex its own note, so that is passed on."""
    return "\n\n".join(filter(None, (step.note[-_KEPT_NOTE:], verdict_on(step), message)))


def answer_to(question: str, answer: str) -> str:
    return f"You asked: {question}\n\nThe answer: {answer or 'Go ahead as you judge best.'}"
