"""What a visit to the approval page sees and does, as plain values, so that a relay can carry them.

The link proves nothing, and neither does a bearer token. An unpaired browser learns nothing of any request.
"""

import hmac
import time
from collections.abc import Callable
from typing import Annotated, Literal, TypedDict

from chatgpt_codex.approvals.decisions import choices, decide
from chatgpt_codex.approvals.facts import RequestFacts, facts_of
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.oauth.browsers import Browsers, Visitor
from chatgpt_codex.oauth.pairing import SIGN_IN, CodeForms
from chatgpt_codex.state.audit_log import AuditEntry
from chatgpt_codex.state.home import State
from chatgpt_codex.state.requests import AccessRequest, Requests
from chatgpt_codex.tools.schema import Bounds

FIELD_LENGTH = 300
_PATIENCE_SECONDS = 2

Standing = Literal["paired", "unpaired", "wrong_code", "rate_limited", "stale"]
Field = Annotated[str, Bounds(most=FIELD_LENGTH)]


class Visit(TypedDict):
    """A browser's request for the page, or its answer to one of the two forms."""

    id: Field
    posted: bool
    source: Field
    agent: Field
    secret: Field
    key: Field
    code: Field
    nonce: Field
    choice: Field
    token: Field


class PageView(TypedDict):
    """What to show."""

    standing: Standing
    new_secret: str
    token: str
    """What the form must send back."""
    shown: list[RequestFacts]
    """The request that the link names, if there is one."""
    waiting: list[RequestFacts]
    """The other open requests, without their commits and files."""


class ApprovalEndpoint:
    """Pairs browsers, shows them requests, and takes their decisions."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._browsers = Browsers(state)
        self._requests = Requests(state)
        self._forms: CodeForms[str] = CodeForms(state.store)

    def answer(self, visit: Visit, audience: str, concerns: Callable[[AccessRequest], bool]) -> PageView:
        """`audience` is the address that the browser is at, and `concerns` chooses the requests that it may see."""
        self._state.config.read().require_access()
        visitor = Visitor(visit["secret"], visit["key"], visit["agent"])
        if visit["posted"] and not visit["choice"]:
            return self._pair(visit, visitor, audience)
        browser = self._browsers.find(visitor, audience)
        if browser is None or (visit["posted"] and not browser.holds_key(visitor)):
            self._state.audit_log.show_unauthenticated(visit["source"], _entry(visitor, "asked"))
            return _view("unpaired")
        token = hmac.new(visitor.secret.encode(), visit["id"].encode(), "sha256").hexdigest()
        request = self._requests.get(visit["id"])
        request = request if request and concerns(request) else None
        if visit["posted"] and request is not None:
            is_own_form = hmac.compare_digest(visit["token"].encode(), token.encode())
            if not is_own_form or visit["choice"] not in choices(request.kind):
                return _view("stale")
            self._browsers.mark_used(browser)
            decide(self._state, request, visit["choice"], browser.name, _PATIENCE_SECONDS)
            request = self._requests.get(request.id)
        others = [each for each in self._requests.pending() if concerns(each) and each.id != visit["id"]]
        return {
            **_view("paired"),
            "token": token,
            "shown": [facts_of(self._state, request)] if request else [],
            "waiting": [{**facts_of(self._state, each), "commits": [], "files": []} for each in others],
        }

    def _pair(self, visit: Visit, visitor: Visitor, audience: str) -> PageView:
        def pair(team: str) -> str:
            if team:
                raise BridgeError("permission_denied", "A code for a relay's team is no proof of being the owner.")
            self._state.audit_log.record(_entry(visitor, "ok"))
            return self._browsers.pair(visitor, audience)

        try:
            secret = self._forms.submit(visit["nonce"] or visit["source"], visit["nonce"], visit["code"], pair)
        except BridgeError as error:
            self._state.audit_log.show_unauthenticated(visit["source"], _entry(visitor, "wrong_code"))
            return _view("rate_limited" if error.code == "rate_limited" else "wrong_code")
        return {**_view("paired"), "new_secret": secret}


def _view(standing: Standing) -> PageView:
    return {"standing": standing, "new_secret": "", "token": "", "shown": [], "waiting": []}


def _entry(visitor: Visitor, outcome: str) -> AuditEntry:
    return AuditEntry(time.time(), visitor.name, "", SIGN_IN, "approval page", outcome)
