"""`verify`: checks the public address as a client uses it, up to the first broken step.

The owner's token is sent last, and only to an address that has proved to be this bridge.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from chatgpt_codex.checks.result import CheckResult, require
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.register import is_loopback
from chatgpt_codex.server.application import RESOURCE_METADATA
from chatgpt_codex.state.home import State
from chatgpt_codex.state.tunnel_status import TunnelStatus, read_tunnel_status
from chatgpt_codex.tunnel import probe

_STARTING_SECONDS = 90
# The one read that a relay answers too, however many machines it has.
_READ = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"name": "list_instances", "arguments": {}}}
_ACCEPT = {"Accept": "application/json, text/event-stream"}


def verify(state: State, language: str, progress: Callable[[str], None]) -> list[CheckResult]:
    results = []
    for name, step in _Steps(state, _await_tunnel(state, language, progress)).in_order():
        try:
            results.append(CheckResult(name, "ok", step()))
        except BridgeError as error:
            broken = error.code if error.code in ("dns", "connect") else name
            return [*results, CheckResult(broken, "failed", error.message)]
    return results


def _await_tunnel(state: State, language: str, progress: Callable[[str], None]) -> TunnelStatus:
    """While a tunnel starts, its name must not be looked up."""
    deadline = time.monotonic() + _STARTING_SECONDS
    if read_tunnel_status(state).status == "starting":
        progress(phrase("verify.waiting"))
    while (tunnel := read_tunnel_status(state, language)).status == "starting" and time.monotonic() < deadline:
        time.sleep(0.25)
    return tunnel


class _Steps:
    """The steps of `verify`. Each returns what it saw, or raises what is wrong and its cure."""

    def __init__(self, state: State, tunnel: TunnelStatus) -> None:
        self._state = state
        self._tunnel_status = tunnel
        self._config = state.config.read()
        self._url = self._config.base_url

    def in_order(self) -> list[tuple[str, Callable[[], str]]]:
        return [
            ("bridge", self._bridge),
            ("route", self._tunnel),
            ("tls", self._tls),
            ("health", self._identity),
            ("schema", self._schema),
            ("discovery", self._discovery),
            ("challenge", self._challenge),
            ("read", self._read),
        ]

    def _bridge(self) -> str:
        require(self._state.is_serving(), phrase("verify.not_running"))
        probe.fetch(self._config.local_url + "/health")
        return self._config.local_url

    def _tunnel(self) -> str:
        tunnel = self._tunnel_status
        require(tunnel.status != "starting", phrase("verify.still_starting"))
        # With a public address, the steps that follow say more exactly what is wrong.
        require(tunnel.status != "down" or tunnel.address.startswith("http"), tunnel.detail)
        if self._config.public_base_url:
            return self._url
        require(tunnel.status == "up", phrase("verify.no_tunnel"))
        return phrase("verify.private_tunnel", kind=tunnel.kind, address=tunnel.address)

    def _tls(self) -> str:
        secure = self._url.startswith("https://")
        require(secure or is_loopback(self._url), phrase("verify.plain_http"))
        probe.fetch(self._url + "/health")
        return phrase("verify.trusted" if secure else "verify.loopback")

    def _identity(self) -> str:
        probe.require_same_bridge(self._url, self._config.local_url)
        return phrase("verify.this_bridge")

    def _schema(self) -> str:
        url = self._url + "/openapi.json"
        document = _fetch_json(url)
        require(document.get("servers") == [{"url": self._url}], phrase("verify.altered", url=url))
        return phrase("verify.operations", count=len(document.get("paths", ())))

    def _discovery(self) -> str:
        url = f"{self._url}{RESOURCE_METADATA}/mcp"
        resource = _fetch_json(url)
        issuer = (*self._config.oauth_authorization_servers, self._url)[0]
        issuers = resource.get("authorization_servers", ())
        unaltered = resource.get("resource") == self._url + "/mcp" and issuer in issuers
        require(unaltered, phrase("verify.altered", url=url))
        server = _issuer_metadata(issuer)
        usable = server.get("issuer") == issuer and "S256" in server.get("code_challenge_methods_supported", ())
        require(usable, phrase("verify.issuer", issuer=issuer))
        return phrase("verify.sign_in", issuer=issuer)

    def _challenge(self) -> str:
        response = probe.fetch(self._url + "/mcp", _READ, _ACCEPT)
        require(response.status != 200, phrase("verify.no_token_needed"))
        require(response.status == 401, probe.explain(self._url + "/mcp", response))
        require("resource_metadata=" in response.headers.get("www-authenticate", ""), phrase("verify.no_challenge"))
        return phrase("verify.challenged")

    def _read(self) -> str:
        self._config.require_access()
        reply = _fetch_json(self._url + "/mcp", _READ, {**_ACCEPT, "Authorization": f"Bearer {self._config.token}"})
        result = reply.get("result", {})
        require(result.get("isError") is False, phrase("verify.read_failed", reply=result.get("content", reply)))
        return phrase("verify.listed")


def _issuer_metadata(issuer: str) -> dict[str, Any]:
    """Where clients look: RFC 8414's place, which comes before the issuer's path, and then OpenID's."""
    parts = urlsplit(issuer.rstrip("/"))
    try:
        return _fetch_json(parts._replace(path="/.well-known/oauth-authorization-server" + parts.path).geturl())
    except BridgeError:
        return _fetch_json(parts.geturl() + "/.well-known/openid-configuration")


def _fetch_json(url: str, payload: object = None, headers: Mapping[str, str] | None = None) -> dict[str, Any]:
    response = probe.fetch(url, payload, headers)
    require(response.status != 401 or headers is None, phrase("verify.token_lost"))
    try:
        document = response.json()
    except ValueError:
        document = None
    if response.status != 200 or not isinstance(document, dict):
        raise BridgeError("check_failed", probe.explain(url, response))
    return document
