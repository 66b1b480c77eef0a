"""The tool that asks the owner for what the sandbox holds back."""

import contextlib
import time
from typing import Annotated, Literal, Optional, TypedDict

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import head_of
from chatgpt_codex.state.grantable import MAX_VALUE, SETTINGS, Kind, grantable, is_granted
from chatgpt_codex.state.membership import RELAYED
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.state.requests import AccessRequest, Requests, next_step
from chatgpt_codex.state.workspaces import root_of
from chatgpt_codex.tools.call import Call
from chatgpt_codex.tools.schema import Bounds
from chatgpt_codex.tools.tool import tool

_POLL_SECONDS = 0.1
_TRANSFER_WAIT_SECONDS = 10
_MOST_OUTCOMES, _OUTCOME_BYTES = 2, 800
_NOTES = {
    "working": "The owner allowed it, and it is under way. To wait, call request_access with wait_seconds.",
    "denied": "The owner refused. Do not ask again unless they say so.",
    "expired": "The request ended with no answer. Ask again if it is still needed.",
    "failed": "The owner allowed it, but it failed: {outcome}",
    "hour": "Allowed for an hour, for commands that start from now on.",
    "always": "Allowed, for commands that start from now on.",
    "once": "Done. {outcome}",
}


class AccessResult(TypedDict):
    approval_id: str
    approval_url: str
    state: Literal["pending", "approved", "denied", "failed", "expired"]
    note: str


def _access_text(result: AccessResult) -> str:
    link = f"\napproval_url: {result['approval_url']}" if result["state"] == "pending" else ""
    return f"{result['state']}. {result['note']}{link}"


@tool(Effect.WRITE, text=_access_text, destructive=False)
def request_access(
    call: Call,
    kind: Kind,
    value: Annotated[
        str,
        "host: HOST[:PORT]. secret: a file. folder (to read), workspace (to share or make): a full path. "
        "push, fetch: REMOTE BRANCH.",
        Bounds(most=MAX_VALUE),
    ] = "",
    reason: str = "",
    wait_seconds: Annotated[float, Bounds(0)] = 0,
) -> AccessResult:
    """Ask the owner for what the sandbox holds back, or to git push or fetch, which commands cannot. Show them
    approval_url. A repeat with wait_seconds waits for the answer.
    """
    state = call.bridge.state
    requests, value = Requests(state), grantable(state, kind, value.strip())
    request = requests.latest(call.asker, kind, value)
    if request is None or not _is_news(call, request):
        if held := _already_held(call, kind, value):
            return {"approval_id": "", "approval_url": "", "state": "approved", "note": held}
        request = _ask(call, kind, value, reason)
    request = _answered(call, request, wait_seconds)
    return {
        "approval_id": request.id,
        "approval_url": requests.url(request),
        "state": "pending" if request.state == "working" else request.state,
        "note": _note(call, request),
    }


def transfer_outcomes(call: Call) -> list[str]:
    """How the caller's last pushes and fetches ended. A tool that only reads gives them without a confirmation."""
    with contextlib.suppress(OSError):
        requests = Requests(call.bridge.state).transfers(call.asker)[-_MOST_OUTCOMES:]
        ended = (_answered(call, request, _TRANSFER_WAIT_SECONDS) for request in requests)
        return [
            head_of(f"{each.kind} {each.value}".rstrip() + f": {_note(call, each)}", _OUTCOME_BYTES) for each in ended
        ]
    return []


def enter_if_just_shared(call: Call) -> bool:
    """Move the chat to the workspace that it names, if the owner has just shared that at its request."""
    with contextlib.suppress(OSError):
        requests = Requests(call.bridge.state)
        if not call.caller.credential.startswith(RELAYED) and (request := requests.unreported_share(call.asker)):
            call.bridge.chats.switch(call.caller, call.workspace_name, call.config.active_workspace)
            requests.mark_reported(request)
            return True
    return False


def _answered(call: Call, request: AccessRequest, seconds: float) -> AccessRequest:
    """The request once it has ended, or as it stands after `seconds`."""
    requests, deadline = Requests(call.bridge.state), min(time.monotonic() + seconds, call.deadline)
    while request.state in ("pending", "working") and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        request = requests.get(request.id) or request
    if request.state not in ("pending", "working"):
        requests.mark_reported(request)
    return request


def _note(call: Call, request: AccessRequest) -> str:
    if request.state == "pending":
        return f"Show the user approval_url. Once they have allowed it, {next_step(call.bridge.state, request)}."
    if (request.state, request.kind) == ("approved", "workspace"):
        return _shared_note(call, request.outcome)
    return _NOTES[request.choice if request.state == "approved" else request.state].format(outcome=request.outcome)


def _shared_note(call: Call, name: str) -> str:
    state = call.bridge.state
    if call.caller.credential.startswith(RELAYED):
        membership = state.membership.read()
        if name not in membership.shared(state.config.read()):
            return (
                f"It is a workspace now. The relay gets it once the owner runs `chatgpt-codex connector share {name}`."
            )
        name = f"{membership.machine}/{name}"
    return f"Shared as `{name}`. Call switch_workspace to work there."


def _is_news(call: Call, request: AccessRequest) -> bool:
    """Whether the caller has yet to hear what came of its last request, so that this call is no new one."""
    if request.state == "approved" and request.kind in SETTINGS:
        return is_granted(call.allowed, request.kind, request.value)
    if request.state in ("approved", "failed") and not request.reported and request.expires > time.time():
        from chatgpt_codex.approvals.transfers import is_overtaken

        return not is_overtaken(call.bridge.state, request)
    return request.state == "working"


def _already_held(call: Call, kind: Kind, value: str) -> Optional[str]:
    if kind == "workspace":
        name = next((name for name in call.shared if str(root_of(call.config, name)) == value), None)
        return name and _shared_note(call, name)
    if kind in SETTINGS and is_granted(call.allowed, kind, value):
        return "It is already allowed."
    if kind == "secret":
        rules = call.workspace.paths.rules()
        if rules.is_private(value):
            raise BridgeError("permission_denied", "That is the bridge's own state, which nothing opens.")
        if not rules.is_hidden(value, (call.workspace.root / value).is_dir()):
            raise BridgeError("invalid_arguments", f"`{value}` is not withheld. Name the secret file itself.")
    return None


def _ask(call: Call, kind: Kind, value: str, reason: str) -> AccessRequest:
    if kind not in ("push", "fetch"):
        return Requests(call.bridge.state).open(call.asker, kind, value, reason)
    from chatgpt_codex.approvals.transfers import ask_to_transfer

    return ask_to_transfer(call.bridge.state, call.asker, kind, value, reason)
