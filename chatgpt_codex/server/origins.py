"""`Host` and `Origin`. Tunnels arrive from loopback, so the peer's address proves nothing and is not consulted."""

from __future__ import annotations

import re

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.oauth.site import CHAT_HOSTS, LOOPBACK_HOSTS
from chatgpt_codex.server.messages import Headers, Request, Response
from chatgpt_codex.state.config import Config

_CHAT_ORIGINS = tuple(f"https://{host}" for host in CHAT_HOSTS)
_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::\d{1,5})?")
_ADDRESS = re.compile(r"[0-9.]+|\[.*\]")


def host_name(authority: str) -> str:
    """The name in `name[:port]`, or nothing if it is malformed."""
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1] if match else ""


def check_host(request: Request, config: Config) -> None:
    name = host_name(request.headers.get("host", ""))
    if name in LOOPBACK_HOSTS or (name and name in (config.host.lower(), host_name(_authority(config.base_url)))):
        return
    # A numeric address cannot be rebound by DNS.
    if config.host in ("0.0.0.0", "::") and _ADDRESS.fullmatch(name):
        return
    raise BridgeError("forbidden_host", "This host name is not the bridge's. Its owner must set `public_base_url`.")


def check_origin(request: Request, config: Config) -> None:
    origin = request.headers.get("origin")
    if origin is None or origin in _CHAT_ORIGINS or origin in config.allowed_origins:
        return
    own = f"{config.base_url.partition('://')[0]}://{_authority(config.base_url)}"
    if origin.lower() != own.lower() and host_name(origin.partition("://")[2]) not in LOOPBACK_HOSTS:
        raise BridgeError("forbidden_origin", "This origin is not allowed. The owner can add it to `allowed_origins`.")


def cors_headers(origin: str) -> Headers:
    return (
        ("Access-Control-Allow-Origin", origin),
        ("Access-Control-Expose-Headers", "WWW-Authenticate"),
        ("Vary", "Origin"),
    )


def preflight(request: Request) -> Response:
    return Response(204).with_headers(
        ("Access-Control-Allow-Methods", "GET, POST, OPTIONS"),
        ("Access-Control-Allow-Headers", request.headers.get("access-control-request-headers", "Authorization")),
        ("Access-Control-Max-Age", "600"),
    )


def _authority(url: str) -> str:
    return url.partition("://")[2].partition("/")[0]
