"""Requests: what clients have asked the owner to grant. What one asks for never changes, and it is decided once.

A request's id is no secret, as the model is given it. Only the owner's terminal, console or paired browser decides.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.audit_log import AuditEntry
from chatgpt_codex.state.config import APPROVAL_PAGE
from chatgpt_codex.state.grantable import SETTINGS, Kind, grantable, is_granted
from chatgpt_codex.state.home import State
from chatgpt_codex.state.membership import RELAYED
from chatgpt_codex.state.workspaces import name_for

Status = Literal["pending", "working", "approved", "denied", "failed", "expired"]
Choice = Literal["", "hour", "always", "once", "deny"]

REQUEST = "request"
"""What stands in place of a tool's name in the audit log."""
PENDING_MINUTES = 30
ANSWER_MINUTES = 5
"""How long a client that repeats its call gets the same answer, in place of asking again."""
MAX_PENDING = 20
MAX_PER_HOUR = 60
MAX_REASON = 300
_MAX_PER_COMMAND = 4
_KEPT_SECONDS = 24 * 3600
_TABLES = (
    """CREATE TABLE access_requests (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, credential TEXT NOT NULL,
        client TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
        cut_offs INTEGER NOT NULL, created REAL NOT NULL, expires REAL NOT NULL, state TEXT NOT NULL,
        choice TEXT NOT NULL, outcome TEXT NOT NULL, reported INTEGER NOT NULL)""",
)


class Asker(NamedTuple):
    """Who asks, and for which workspace."""

    workspace: str
    credential: str
    client: str
    """The name that the owner is shown."""


class AccessRequest(NamedTuple):
    """A stored request."""

    id: str
    workspace: str
    root: str
    """The folder that the workspace stood for."""
    credential: str
    client: str
    kind: Kind
    value: str
    reason: str
    detail: str
    """For `push` and `fetch`: the transfer, as JSON."""
    cut_offs: int
    created: float
    expires: float
    """When its present state ends: the wait for an answer, the work, the answer, or a grant for an hour."""
    state: Status = "pending"
    choice: Choice = ""
    outcome: str = ""
    """What git said, why it failed, or a new workspace's name."""
    reported: bool = False
    """Whether the client has been told how it ended."""


class Requests:
    """The stored requests."""

    def __init__(self, state: State) -> None:
        self._state = state
        state.store.require("requests", _TABLES)

    def open(self, asker: Asker, kind: Kind, value: str, reason: str = "", detail: str = "") -> AccessRequest:
        """The asker's standing request for this, or else a new one. `value` must be `grantable`."""
        config, now = self._state.config.read(), time.time()
        with self._state.store.transaction() as database:
            found = self.latest(asker, kind, value)
            if found and found.detail == detail and found.state in ("pending", "working", "denied"):
                return found
            if found and found.state == "pending":
                self.advance(found, "expired")
            self._require_room(asker, now)
            words = " ".join("".join(c if c.isprintable() else " " for c in reason).split())[:MAX_REASON]
            who = asker.workspace, config.workspaces.get(asker.workspace, ""), asker.credential, asker.client
            times = config.cut_offs, now, now + PENDING_MINUTES * 60
            request = AccessRequest(os.urandom(6).hex(), *who, kind, value, words, detail, *times)
            database.execute("DELETE FROM access_requests WHERE created < ?", (now - _KEPT_SECONDS,))
            database.execute(f"INSERT INTO access_requests VALUES ({', '.join('?' * len(request))})", request)
        self.log(request, asker.client)
        return request

    def latest(self, asker: Asker, kind: Kind, value: str) -> AccessRequest | None:
        """The asker's last request for this. A refusal is forgotten after `ANSWER_MINUTES`."""
        condition = "workspace = ? AND credential = ? AND kind = ? AND value = ?"
        found = self._select(condition, asker.workspace, asker.credential, kind, value)
        return None if not found or (found[-1].state == "denied" and found[-1].expires <= time.time()) else found[-1]

    def get(self, request_id: str) -> AccessRequest | None:
        return next(iter(self._select("id = ?", request_id)), None)

    def pending(self) -> list[AccessRequest]:
        stored = self._select("state = 'pending' AND expires > ?", time.time())
        return [request for request in stored if request.state == "pending"]

    def transfers(self, asker: Asker) -> list[AccessRequest]:
        """The asker's pushes and fetches that were answered, and are recent or not reported yet."""
        own = "workspace = ? AND credential = ? AND kind IN ('push', 'fetch') AND (expires > ? OR NOT reported)"
        found = self._select(own, asker.workspace, asker.credential, time.time())
        return [request for request in found if request.state not in ("pending", "expired")]

    def unreported_share(self, asker: Asker) -> AccessRequest | None:
        """The request by which the asker's workspace was shared for it, if it has not heard of that yet."""
        shared = "kind = 'workspace' AND state = 'approved' AND outcome = ? AND credential = ? AND NOT reported"
        return next(iter(self._select(shared, asker.workspace, asker.credential)), None)

    def advance(
        self, request: AccessRequest, to: Status, seconds: float = 0, choice: str = "", outcome: str = ""
    ) -> bool:
        """Move a request on from the state that it was read in. False if someone else did so first."""
        changed = self._state.store.execute(
            "UPDATE access_requests SET state = ?, expires = ?, choice = ?, outcome = ? WHERE id = ? AND state = ?",
            (to, time.time() + seconds, choice, outcome, request.id, request.state),
        )
        return changed == 1

    def mark_reported(self, request: AccessRequest) -> None:
        self._state.store.execute("UPDATE access_requests SET reported = 1 WHERE id = ?", (request.id,))

    def withdraw(self, credential: str) -> None:
        """End what a revoked client still waits for."""
        for request in self.pending():
            if request.credential == credential:
                self.advance(request, "expired")

    def url(self, request: AccessRequest) -> str:
        return f"{self._state.config.read().base_url}{APPROVAL_PAGE}?id={request.id}"

    def log(self, request: AccessRequest, actor: str) -> None:
        target = " ".join(filter(None, (request.id, request.kind, request.value, request.choice)))
        self._state.audit_log.record(AuditEntry(time.time(), actor, request.workspace, REQUEST, target, request.state))

    def _require_room(self, asker: Asker, now: float) -> None:
        count = "SELECT count(*) FROM access_requests WHERE credential = ? AND created > ?"
        waiting = [request.credential for request in self.pending()]
        if len(waiting) >= MAX_PENDING or waiting.count(asker.credential) >= MAX_PENDING // 2:
            raise BridgeError("rate_limited", "Too many requests are waiting. Ask the user to answer those first.")
        if self._state.store.rows(count, (asker.credential, now - 3600))[0][0] >= MAX_PER_HOUR:
            raise BridgeError("rate_limited", f"A client may make {MAX_PER_HOUR} requests an hour. Try again later.")

    def _select(self, condition: str, *values: object) -> list[AccessRequest]:
        rows = self._state.store.rows(f"SELECT * FROM access_requests WHERE {condition} ORDER BY rowid", values)
        return [self._as_of_now(AccessRequest(*row)) for row in rows]

    def _as_of_now(self, request: AccessRequest) -> AccessRequest:
        config, overdue = self._state.config.read(), request.expires <= time.time()
        cut_off = config.access != "open" or config.cut_offs != request.cut_offs
        moved = config.workspaces.get(request.workspace) != request.root
        if request.state == "pending" and (overdue or cut_off or moved):
            return request._replace(state="expired")
        if request.state == "working" and overdue:
            return request._replace(state="failed", outcome="It was interrupted, and may or may not have been done.")
        return request


class Offer(NamedTuple):
    """What a result carries when the sandbox held something back."""

    approval_url: str
    """Empty if none of it can be granted by a tap."""
    notes: list[str]


def offer(state: State, asker: Asker, held_back: Iterable[tuple[Kind, str]]) -> Offer:
    """Open or find a request for each thing that was held back. It never raises, and repeating it opens no more."""
    waiting, notes = [], []
    with contextlib.suppress(OSError, BridgeError):
        requests, allowed = Requests(state), state.permissions.read().of(asker.workspace)
        for kind, given in list(dict.fromkeys(held_back))[:_MAX_PER_COMMAND]:
            try:
                value = grantable(state, kind, given)
                request = None if is_granted(allowed, kind, value) else requests.open(asker, kind, value)
            except BridgeError as error:
                notes.append(f"The sandbox held back `{kind}`. {error.message}")
                continue
            named = f"`{kind}` {value}".rstrip()
            if request is None:
                notes.append(f"The owner has since allowed {named}. Run the command again.")
            elif request.state == "denied":
                notes.append(f"The sandbox held back {named}, which the owner has refused.")
            else:
                notes.append(f"The sandbox held back {named}.")
                waiting.append(request)
    if not waiting:
        return Offer("", notes)
    step = next_step(state, waiting[0]) if waiting[0].kind == "workspace" else "run the command again"
    return Offer(
        requests.url(waiting[0]), [*notes, f"Show the user approval_url, where they can allow it. Then {step}."]
    )


def next_step(state: State, request: AccessRequest) -> str:
    """What a client does once a pending request is allowed, so that it need not ask how that went."""
    if request.kind in SETTINGS:
        return "just go on"
    if request.kind == "workspace" and not request.credential.startswith(RELAYED):
        name = name_for(Path(request.value), state.config.read().workspaces)
        step = f"call workspace_status with `workspace`: `{name}`"
        return f"{step}, which switches to it once; until then, calls act on `{request.workspace}`"
    if request.kind == "workspace":
        return "call request_access for it with wait_seconds, for the outcome"
    return "workspace_status gives the outcome"
