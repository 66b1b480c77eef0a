"""One HTTP request for the approval page, on a bridge or a relay. Nothing but a form from the page itself decides."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import urlencode

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.parameters import parse_form
from chatgpt_codex.server.approval.endpoint import FIELD_LENGTH, PageView, Visit
from chatgpt_codex.server.approval.page import ApprovalPage
from chatgpt_codex.server.messages import Request, Response
from chatgpt_codex.server.pages import BrowserCookie, html_response, is_from_own_page, language, read_form

_PROBLEMS = {
    "unpaired": ("permission_denied", "approval.unpaired"),
    "wrong_code": ("permission_denied", "oauth.wrong_code"),
    "rate_limited": ("rate_limited", "oauth.too_many_attempts"),
}


def serve_page(request: Request, base_url: str, answer: Callable[[Visit], PageView], machine: str = "") -> Response:
    """On a relay, `machine` is the handle of the one that answers."""
    posted, cookie = request.method == "POST", BrowserCookie(base_url, machine)
    if posted and not is_from_own_page(request, base_url):
        raise BridgeError("forbidden_origin", phrase("approval.foreign", url=base_url))
    form = {name: value[:FIELD_LENGTH] for name, value in read_form(request).items()} if posted else {}
    wanted, visitor = parse_form(request.query).get("id", "")[:FIELD_LENGTH], cookie.visitor(request, form)
    view = answer(
        Visit(
            id=wanted,
            posted=posted,
            source=request.source,
            agent=visitor.agent,
            secret=visitor.secret,
            key=visitor.key,
            code=form.get("code", ""),
            nonce=form.get("nonce", ""),
            choice=form.get("choice", ""),
            token=form.get("token", ""),
        )
    )

    def link(request_id: str) -> str:
        return "?" + urlencode({name: value for name, value in (("id", request_id), ("machine", machine)) if value})

    page, standing = ApprovalPage(language(request), base_url), view["standing"]
    if standing == "stale":
        raise BridgeError("permission_denied", phrase("approval.stale"))
    if standing == "paired" and posted:
        return cookie.redirect(link(wanted), view["new_secret"])
    if standing == "paired":
        response = html_response(page.requests(view, link, bool(wanted)))
    else:
        code, key = _PROBLEMS[standing]
        problem = BridgeError(code, phrase(key)) if posted else None
        response = html_response(page.pairing(problem.message if problem else "", bool(machine)), problem)
    # A page that opened this one keeps no hold on it.
    return response.with_headers(("Cross-Origin-Opener-Policy", "same-origin"))
