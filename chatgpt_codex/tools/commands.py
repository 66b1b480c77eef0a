"""The tools that run commands and follow them."""

import contextlib
import re
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Optional, TypedDict

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CALL_SECONDS, CONTENT_BYTES, fitting, json_size
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.tools.call import Call
from chatgpt_codex.tools.edit import NoteText
from chatgpt_codex.tools.schema import Bounds
from chatgpt_codex.tools.tool import Delivery, tool
from chatgpt_codex.workspace.history import locate_patch
from chatgpt_codex.workspace.patch import in_folder, split_command

if TYPE_CHECKING:
    from chatgpt_codex.commands.hints import HeldBack
    from chatgpt_codex.commands.jobs import Job
    from chatgpt_codex.tools.bridge import Bridge

_DIFF_BYTES = 10_000
_NAMES_BYTES = 4000
_LAST_WORDS_BYTES = 4000
"""Whoever stops a job has mostly read its output already."""
_ANSWER_SECONDS = 3
_MOST_CONFLICTS = 5
_CONFLICT = re.compile(r"(?m)^CONFLICT \(.+?\): Merge conflict in (.+)$")
_STOP_FIRST = "While this job runs, the same command only joins it. Stop it with control_job first."
_ENDINGS = {
    "timeout": "Ended at timeout_seconds",
    "stop": "Stopped",
    "revoked": "Stopped, as the owner ended access, or a permission that it ran with",
    "replaced": "Stopped",
    "shutdown": "Ended with the bridge",
}

WaitSeconds = Annotated[float, f"Up to {CALL_SECONDS}.", Bounds(0)]


class PublishedPort(TypedDict):
    port: int
    url: str


class _Extras(TypedDict, total=False):
    urls: list[PublishedPort]
    approval_url: str
    ended_by: str
    truncated: bool
    next_offset: int
    diff: str
    notes: list[str]


class JobResult(_Extras):
    job_id: str
    running: bool
    exit_code: Optional[int]
    output: str
    changed_files: list[str]
    checkpoint: str


def _job_text(result: JobResult) -> str:
    ending = _ENDINGS.get(result.get("ended_by", ""), f"Exit code {result['exit_code']}")
    lines = [f"{'Still running' if result['running'] else ending} (job {result['job_id']})"]
    lines += [result["output"].removesuffix("\n")] if result["output"] else []
    if "next_offset" in result:
        what = "For the rest" if result.get("truncated") else "To wait for the end: read_job. For the next output"
        lines.append(f"[{what}: read_job with offset={result['next_offset']}.]")
    if result["changed_files"]:
        lines.append(f"Changed: {', '.join(result['changed_files'])} (checkpoint {result['checkpoint']})")
    lines += [result["diff"].removesuffix("\n")] if result.get("diff") else []
    lines += [f"Port {one['port']} is open to the user at {one['url']}" for one in result.get("urls", ())]
    return "\n".join([*lines, *advice_lines(result)])


def advice_lines(result: Mapping[str, Any]) -> list[str]:
    link = [f"approval_url: {result['approval_url']}"] if "approval_url" in result else []
    return [*result.get("notes", ()), *link]


def ask_owner(call: Call, held_back: Sequence["HeldBack"]) -> tuple[str, list[str]]:
    """The link at which the owner can allow it, and notes. A caller who may only read opens no request."""
    if not held_back or not call.caller.scope.covers(Effect.WRITE):
        return "", []
    from chatgpt_codex.state.requests import offer

    return offer(call.bridge.state, call.asker, held_back)


def _workspace_of_job(bridge: "Bridge", arguments: Mapping[str, Any]) -> str:
    return bridge.executor.job(arguments["job_id"]).state.workspace


@tool(Effect.EXECUTE, text=_job_text)
def exec_command(
    call: Call,
    command: Annotated[str, Bounds(1)],
    cwd: str = "",
    patch: Annotated[Optional[str], "As for apply_patch. Applied first; if it fails, nothing runs."] = None,
    wait_seconds: WaitSeconds = 30,
    timeout_seconds: Annotated[float, Bounds(0.1, 86_400)] = 1800,
    interactive: Annotated[bool, "Give it a terminal, for control_job."] = False,
    request_id: Annotated[Optional[str], "A repeated id gets the first result.", Bounds(most=200)] = None,
    note: NoteText = "",
) -> JobResult:
    """Run a shell command in the sandbox; undo_changes restores the files it changes. With `patch`, one call edits,
    runs and returns the diff. After wait_seconds (for a server, give 5) it goes on as a job: see read_job.
    """
    from chatgpt_codex.commands.execution import CommandRequest

    cwd = call.workspace.paths.resolve(cwd) if cwd else ""
    command, patch = _with_patch(call, command, cwd, patch)
    order = CommandRequest(
        command=command,
        timeout_seconds=timeout_seconds,
        may_go_on=call.may_go_on,
        cwd=cwd,
        interactive=interactive,
        author=call.author,
        patch=patch,
        request_id=request_id,
        deadline=call.deadline,
    )
    job = call.bridge.executor.start(call.workspace, order)
    call.leave_note(note, job.state.checkpoint, job.state.job_id)
    if interactive:
        job.wait_for_prompt(_within_call(call, wait_seconds))
    else:
        job.wait(_within_call(call, wait_seconds))
    return _result(call, job, diff=call.workspace.history.diff(job.state.checkpoint, _DIFF_BYTES) if patch else None)


@tool(Effect.READ, text=_job_text, locate=_workspace_of_job)
def read_job(
    call: Call,
    job_id: str,
    wait_seconds: WaitSeconds = 30,
    offset: Annotated[Optional[int], "Read on from here, such as a next_offset.", Bounds(0)] = None,
) -> JobResult:
    """Wait for a job to end, and get its output's head and tail. With `offset`, wait only for output past it, and get
    one page.
    """
    job = call.bridge.executor.job(job_id)
    if offset is None:
        job.wait(_within_call(call, wait_seconds))
    else:
        job.wait_for_output(offset, _within_call(call, wait_seconds))
    return _result(call, job, offset)


@tool(Effect.EXECUTE, text=_job_text, locate=_workspace_of_job, delivery=Delivery.BUTTON)
def control_job(
    call: Call,
    job_id: str,
    input: Annotated[Optional[str], "A line to type. \\u0003 is Ctrl+C.", Bounds(most=4000)] = None,
    stop: bool = False,
) -> JobResult:
    """Send `input` to an interactive job and get its answer, or `stop` a job and all that it started."""
    if (input is not None) == stop:
        raise BridgeError("invalid_arguments", "Send either `input`, or `stop`: true.")
    job = call.bridge.executor.job(job_id)
    if input is None:
        job.end("stop")
        job.wait(_within_call(call, CALL_SECONDS))
        return _result(call, job, most=_LAST_WORDS_BYTES)
    offset = job.log.size
    call.bridge.executor.send(call.workspace, job, input)
    job.wait_for_output(offset, _ANSWER_SECONDS)
    return _result(call, job, offset)


def _with_patch(call: Call, command: str, cwd: str, patch: Optional[str]) -> tuple[str, Optional[str]]:
    """What to run, and the patch to apply first from the root, whether it came as `patch` or in the command."""
    typed = split_command(command)
    if typed is None:
        return command, locate_patch(call.workspace.paths, patch, cwd) if patch and cwd else patch
    if patch:
        raise BridgeError("invalid_arguments", "Send one patch: as `patch`, or in `command`, but not in both.")
    return typed.command, in_folder(cwd, typed.patch)


def _within_call(call: Call, seconds: float) -> float:
    return max(0, min(seconds, call.deadline - time.monotonic()))


def _conflicts(call: Call, job: "Job") -> Optional[str]:
    """The diff of the files that git left in conflict, which would otherwise be read next."""
    state = job.state
    if state.running or not state.changed_files or "git" not in state.command:
        return None
    named = dict.fromkeys(_CONFLICT.findall(job.log.excerpt(CONTENT_BYTES).text))
    paths = [path for path in named if path in state.changed_files][:_MOST_CONFLICTS]
    with contextlib.suppress(BridgeError):
        history = call.workspace.history
        pages = [history.changes(call.author, state.checkpoint, path, 0, _DIFF_BYTES // len(paths)) for path in paths]
        return "".join(page.diff for page in pages if page.next_offset is None) or None
    return None


def _result(
    call: Call, job: "Job", offset: Optional[int] = None, diff: Optional[str] = None, most: int = CONTENT_BYTES
) -> JobResult:
    state = job.state
    access = call.bridge.executor.access(state.job_id)
    approval_url, offered = ask_owner(call, access.held_back)
    names, notes = fitting(state.changed_files, _NAMES_BYTES), [*state.notes, *access.notes, *offered]
    if state.running and offered:
        notes.append(_STOP_FIRST)
    diff = _conflicts(call, job) if diff is None and offset is None else diff
    urls: list[PublishedPort] = [{"port": port, "url": url} for port, url in access.urls.items()]
    if len(names) < len(state.changed_files):
        notes.append(f"Only the first {len(names)} changed files are named; show_changes has them all.")
    budget = max(most - json_size([names, notes, diff, urls, approval_url]), _NAMES_BYTES)
    excerpt = job.log.excerpt(budget) if offset is None else job.log.page(offset, budget)
    result: JobResult = {
        "job_id": state.job_id,
        "running": state.running,
        "exit_code": state.exit_code,
        "output": excerpt.text,
        "changed_files": names,
        "checkpoint": state.checkpoint,
    }
    if state.ended_by:
        result["ended_by"] = state.ended_by
    if excerpt.next_offset is not None:
        result.update({"truncated": True, "next_offset": excerpt.next_offset})
    elif state.running:
        result["next_offset"] = excerpt.end
    if diff is not None:
        result["diff"] = diff
    if urls:
        result["urls"] = urls
    if approval_url:
        result["approval_url"] = approval_url
    if notes:
        result["notes"] = notes
    return result
