"""The HTTP side of the public pages: their headers, their forms, and a paired browser's cookie."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import language_of, phrase
from chatgpt_codex.oauth.parameters import Parameters, parse_form
from chatgpt_codex.server.messages import Request, Response, status_of

if TYPE_CHECKING:
    from chatgpt_codex.oauth.browsers import Visitor

BODY_BYTES = 16 << 10
SECRET = re.compile(r"[\w-]{1,100}", re.ASCII)
_COOKIE_SECONDS = 400 * 24 * 3600


def language(request: Request) -> str:
    return language_of(request.headers.get("accept-language", ""))


def read_form(request: Request) -> Parameters:
    return parse_form(request.read(BODY_BYTES).decode(errors="replace"))


def html_response(page: str, problem: BridgeError | None = None) -> Response:
    from chatgpt_codex.oauth.page import content_policy

    return Response(
        status_of(problem) if problem else 200, page.encode(errors="replace"), "text/html; charset=utf-8"
    ).with_headers(
        ("Content-Security-Policy", content_policy()),
        ("X-Frame-Options", "DENY"),
        # `no-referrer` would turn the form's `Origin` into `null`.
        ("Referrer-Policy", "same-origin"),
    )


def error_page(title: str, note: str, request: Request, error: BridgeError) -> Response:
    """`title` and `note` are catalogue keys."""
    from chatgpt_codex.oauth.page import PublicPage

    return html_response(PublicPage(language(request), "").refusal(phrase(title), error.message, phrase(note)), error)


def is_from_own_page(request: Request, base_url: str) -> bool:
    """False where a browser says that another origin sent it, be that a chat, a sibling subdomain or a local port."""
    parts = urlsplit(base_url.lower())
    own = f"{parts.scheme}://{parts.netloc}".removesuffix(":443" if parts.scheme == "https" else ":80")
    site = request.headers.get("sec-fetch-site", "same-origin")
    return request.headers.get("origin", own).lower() == own and site in ("same-origin", "none")


class BrowserCookie:
    """The cookie of a browser that is paired at `base_url`. On a relay, each machine has its own `suffix`.

    With `__Host-`, no sibling subdomain of a tunnel can set it. `Lax` lets it follow a link that is tapped in a chat.
    """

    def __init__(self, base_url: str, suffix: str = "") -> None:
        self._secure = base_url.startswith("https://")
        self._name = f"{'__Host-' * self._secure}cgc-browser-{urlsplit(base_url).port or ''}{suffix}".rstrip("-")

    def visitor(self, request: Request, form: Parameters) -> Visitor:
        from chatgpt_codex.oauth.browsers import Visitor

        pairs = (part.strip().partition("=") for part in re.split("[;,]", request.headers.get("cookie", "")))
        secret = next((value for name, _, value in pairs if name == self._name and SECRET.fullmatch(value)), "")
        return Visitor(secret, form.get("key", "")[:200], request.headers.get("user-agent", "")[:300])

    def redirect(self, location: str, secret: str) -> Response:
        """A redirect that also sets the cookie, if there is a new `secret`."""
        cookie = f"{self._name}={secret}; Path=/; Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Lax"
        headers = [("Set-Cookie", cookie + "; Secure" * self._secure)] if secret else []
        return Response(303).with_headers(("Location", location), *headers)
