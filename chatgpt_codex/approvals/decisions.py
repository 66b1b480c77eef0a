"""The owner's decision on a request. Whoever calls this has made sure that it is the owner's."""

from __future__ import annotations

from pathlib import Path

from chatgpt_codex.approvals.transfers import TRANSFER_SECONDS, make_transfer
from chatgpt_codex.errors import BridgeError, as_bridge_error
from chatgpt_codex.i18n import phrase
from chatgpt_codex.process import start_thread
from chatgpt_codex.state import permissions, workspaces
from chatgpt_codex.state.grantable import SETTINGS, Kind, grantable, list_entry
from chatgpt_codex.state.home import State
from chatgpt_codex.state.requests import ANSWER_MINUTES, AccessRequest, Choice, Requests

HOUR = 3600
_GRANT_SECONDS = 3


def choices(kind: Kind) -> tuple[Choice, ...]:
    """The ways to answer, the usual one first."""
    return ("hour", "always", "deny") if kind in SETTINGS else ("once", "deny")


def decide(state: State, request: AccessRequest, answer: str, actor: str, patience: float | None = None) -> bool:
    """Take a decision and carry it out; false if the request was no longer waiting.

    A transfer that takes longer than `patience` goes on in the background.
    """
    choice = next((choice for choice in choices(request.kind) if choice == answer), None)
    if choice is None:
        raise BridgeError("invalid_arguments", phrase("approval.no_such_choice", kind=request.kind))
    requests = Requests(state)
    # If this process dies, the request can be made again after that long.
    seconds = TRANSFER_SECONDS + 60 if request.detail else _GRANT_SECONDS
    if request.state != "pending" or not requests.advance(request, "working", seconds, choice):
        return False
    work = start_thread(_finish, state, request._replace(state="working", choice=choice), actor)
    work.join(patience if request.detail else None)
    return True


def _finish(state: State, request: AccessRequest, actor: str) -> None:
    requests, denied = Requests(state), request.choice == "deny"
    try:
        ended = request._replace(
            state="denied" if denied else "approved", outcome="" if denied else _grant(state, request)
        )
    except (BridgeError, OSError) as error:
        ended = request._replace(state="failed", outcome=as_bridge_error(error).message)
    seconds = HOUR if request.choice == "hour" or ended.state == "failed" else ANSWER_MINUTES * 60
    requests.advance(request, ended.state, seconds, request.choice, ended.outcome)
    requests.log(ended, actor)


def _grant(state: State, request: AccessRequest) -> str:
    kind, value = request.kind, request.value
    if request.detail:
        return make_transfer(state, request)
    if grantable(state, kind, value) != value:
        raise BridgeError("conflict", "The path now leads somewhere else than when it was asked for.")
    if kind == "workspace":
        Path(value).mkdir(parents=True, exist_ok=True)
        return workspaces.add(state, Path(value))
    name, entry = SETTINGS[kind], list_entry(kind, value)
    if request.choice == "hour":
        permissions.authorize_for(state.permissions, HOUR, request.workspace, name, entry)
    elif entry:
        permissions.authorize(state.permissions, request.workspace, additions={name: [entry]})
    else:
        permissions.authorize(state.permissions, request.workspace, {name: True})
    return ""
