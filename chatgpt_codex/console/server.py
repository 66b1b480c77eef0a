"""The console's HTTP server. It shares no port and no credential with the bridge's.

Whoever can read the state folder gets in, which no tool, command or web page can: `console.json` holds the port and
a secret. The browser is handed a one-time ticket, because a link shows in the list of processes and in the browser's
history.

An open page outlasts a restart. It keeps the secret in memory only, and sends a key that it derives from the secret
and the salt of this start. So a program that takes the port while we are away learns nothing that will work later.
"""

from __future__ import annotations

import contextlib
import hmac
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex import http_client
from chatgpt_codex.console.call import ConsoleCall
from chatgpt_codex.errors import BridgeError, as_bridge_error
from chatgpt_codex.i18n import LANGUAGES, catalogue, language_of, localize
from chatgpt_codex.server.listener import Handler, Listener
from chatgpt_codex.server.messages import Request, Response, json_response
from chatgpt_codex.server.resources import PAGE_FOLDER
from chatgpt_codex.state.home import State
from chatgpt_codex.state.json_file import FieldError, JsonFile, JsonObject
from chatgpt_codex.tools.bridge import Bridge

_TICKET_SECONDS = 300
_HANDOVER_SECONDS = 5
_RETRY_SECONDS = 0.05
_MAX_BODY_BYTES = 4 << 20
_MAX_CONNECTIONS = 20
_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("access", "activity", "changes", "connection", "console", "parts", "runs", "screen")
_FILES = {
    "/": _PAGE / "index.html",
    "/console.css": _PAGE / "console.css",
    **{f"/{name}.js": _PAGE / f"{name}.js" for name in _SCRIPTS},
    **{f"/{name}": PAGE_FOLDER / name for name in ("diff.css", "diff.js")},
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = (
    "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


class ConsoleAddress(NamedTuple):
    """Where a console listens, and its credentials."""

    port: int = 0
    secret: str = ""
    """It lasts as long as the port stays ours."""
    salt: str = ""
    """Public, and new at each start. Empty once the console has stopped."""

    @property
    def key(self) -> str:
        return hmac.new(self.secret.encode(), self.salt.encode(), "sha256").hexdigest()

    def link(self, language: str) -> str:
        """A link that opens the console once. An `OSError` if it has gone, even if its port has been taken."""
        url = f"http://127.0.0.1:{self.port}"
        answer = http_client.request(url + "/api/ticket", {}, {"Authorization": f"Bearer {self.key}"})
        try:
            return f"{url}/#ticket={answer.json()['ticket']}&lang={language}"
        except (ValueError, KeyError, TypeError) as error:
            raise ConnectionError("no console answers there") from error


def address_file(state: State) -> JsonFile[ConsoleAddress]:
    """Where the console which started last has published its address."""
    return JsonFile(state.console_path, lambda fields: fields.record(ConsoleAddress()))


@contextlib.contextmanager
def running_console(bridge: Bridge, serving: bool) -> Iterator[ConsoleAddress]:
    """Take the place of the last console. One that is still running leaves when it sees that it is not published."""
    file, app = address_file(bridge.state), _ConsoleApp(bridge, serving)
    last = file.read()
    file.update(salt="")
    listener = _listen_again(last, app.handle) or Listener("127.0.0.1", 0, app.handle, _MAX_CONNECTIONS)
    secret = last.secret if last.secret and listener.port == last.port else secrets.token_urlsafe(32)
    app.address = ConsoleAddress(listener.port, secret, secrets.token_urlsafe(16))
    with listener.running():
        file.update(**app.address._asdict())
        try:
            yield app.address
        finally:
            with contextlib.suppress(BridgeError, OSError), file.edit() as raw:
                if raw.get("salt") == app.address.salt:
                    raw["salt"] = ""


def _listen_again(last: ConsoleAddress, handle: Handler) -> Listener | None:
    give_up = time.monotonic() + _HANDOVER_SECONDS * bool(last.salt)
    while 0 < last.port < 1 << 16:
        with contextlib.suppress(BridgeError):
            return Listener("127.0.0.1", last.port, handle, _MAX_CONNECTIONS)
        if time.monotonic() > give_up:
            break
        time.sleep(_RETRY_SECONDS)
    return None


class _ConsoleApp:
    address: ConsoleAddress

    def __init__(self, bridge: Bridge, serving: bool) -> None:
        self._bridge, self._serving = bridge, serving
        self._tickets: dict[str, float] = {}
        """When each unused ticket expires."""

    def handle(self, request: Request) -> Response:
        _require_local(request)
        if request.path in _FILES:
            path = _FILES[request.path]
            kind = f"{_TYPES[path.suffix]}; charset=utf-8"
            return Response(200, path.read_bytes(), kind, (("Content-Security-Policy", _POLICY),))
        if request.path == "/texts.json":
            return json_response({each: {**catalogue(each, "page"), **_diff_texts(each)} for each in LANGUAGES})
        if request.path == "/salt.json":
            return json_response({"salt": self.address.salt})
        has_key = request.method == "POST" and hmac.compare_digest(request.bearer.encode(), self.address.key.encode())
        if request.path == "/api/enter" and (has_key or self._tickets.pop(request.bearer, 0) > time.monotonic()):
            return json_response({"key": self.address.key, "secret": self.address.secret})
        if not has_key:
            raise BridgeError("unauthorized", "Open this page with `chatgpt-codex console`.")
        if request.path == "/api/ticket":
            ticket = secrets.token_urlsafe(24)
            self._tickets[ticket] = time.monotonic() + _TICKET_SECONDS
            return json_response({"ticket": ticket})
        return json_response(self._act(request.path.removeprefix("/api/"), request.json(_MAX_BODY_BYTES)))

    def _act(self, name: str, body: object) -> object:
        from chatgpt_codex.console.api import ACTIONS

        if name not in ACTIONS or not isinstance(body, dict):
            raise BridgeError("not_found", "The console has no such action.")
        language = language_of(str(body.get("language")))
        try:
            return ACTIONS[name](ConsoleCall(self._bridge, self._serving, JsonObject(body))) or {}
        except FieldError as error:
            raise BridgeError("invalid_arguments", f"`{error.key}` must be {error.expected}.") from error
        except (BridgeError, OSError) as error:
            failure = as_bridge_error(error)
            raise BridgeError(failure.code, localize(failure.message, language)) from error


def _diff_texts(language: str) -> dict[str, str]:
    return {f"diff.{key}": text for key, text in catalogue(language, "diff").items()}


def _require_local(request: Request) -> None:
    """Refuse a rebound DNS name, a proxy or tunnel, and every other site's page."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] != "127.0.0.1" or "x-forwarded-for" in request.headers:
        raise BridgeError("forbidden_host", "The console answers only at 127.0.0.1.")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        raise BridgeError("forbidden_origin", "The console answers only its own page.")
