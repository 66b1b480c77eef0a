"""`config.json`: who may call, until when, and which folders are shared."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import real_path
from chatgpt_codex.state.json_file import FieldError, JsonObject

DEFAULT_PORT = 8766
APPROVAL_PAGE = "/approve"
_BASE_URL = re.compile(
    r"https?://(?:[\w.-]+|\[(?P<ipv6>[0-9A-Fa-f:]+)\])(?::(?P<port>\d{1,5}))?(?:/[\w.~/-]*)?", re.ASCII
)


class Config(NamedTuple):
    """The contents of `config.json`."""

    token: str
    workspaces: Mapping[str, str]
    active_workspace: str
    host: str
    port: int
    public_base_url: str
    """Without a trailing slash; empty while there is no public address."""
    access_expires_at: float | None
    revoked: bool
    cut_offs: int
    """How often access has ended. A paired browser or a request lasts only until the next time."""
    allowed_origins: tuple[str, ...]
    oauth_authorization_servers: tuple[str, ...]
    oauth_client_metadata: bool
    shell: str
    max_parallel_runs: int

    @property
    def folders(self) -> list[Path]:
        """Where the workspaces really are. One may have been moved, with a link left in its place."""
        return list(map(real_path, self.workspaces.values()))

    @property
    def local_url(self) -> str:
        host = reachable_host(self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def base_url(self) -> str:
        return self.public_base_url or self.local_url

    @property
    def access(self) -> str:
        """`open`, or why nobody may call: `unconfigured`, `revoked` or `expired`."""
        if not self.token:
            return "unconfigured"
        if self.revoked:
            return "revoked"
        return "expired" if self.access_expires_at is not None and self.access_expires_at <= time.time() else "open"

    def describe_access(self) -> str:
        if self.access == "open" and self.access_expires_at is not None:
            return phrase("state.access_until", time=format_time(self.access_expires_at))
        return phrase(f"state.access_{self.access}")

    def require_access(self) -> None:
        if self.access != "open":
            raise BridgeError(f"access_{self.access}", self.describe_access())


def parse_config(fields: JsonObject) -> Config:
    workspaces = fields.section("workspaces")
    for name in workspaces.raw:
        # An empty path would stand for whatever folder the bridge was started in.
        if not workspaces.text(name):
            raise FieldError(name, phrase("state.expect_folder"))
    port = fields.number("port", DEFAULT_PORT)
    if not 0 <= port <= 65535:
        raise FieldError("port", phrase("state.expect_port"))
    url = fields.text("public_base_url").rstrip("/")
    if url and not is_base_url(url):
        raise FieldError("public_base_url", phrase("state.expect_url"))
    return Config(
        token=fields.text("token"),
        workspaces={name: workspaces.text(name) for name in workspaces.raw},
        active_workspace=fields.text("active_workspace"),
        host=fields.text("host") or "127.0.0.1",
        port=port,
        public_base_url=url,
        access_expires_at=parse_time(fields, "access_expires_at"),
        revoked=fields.flag("revoked"),
        cut_offs=fields.number("cut_offs", 0),
        allowed_origins=fields.texts("allowed_origins"),
        oauth_authorization_servers=fields.texts("oauth_authorization_servers"),
        oauth_client_metadata=fields.flag("oauth_client_metadata", True),
        shell=fields.text("shell"),
        max_parallel_runs=max(1, fields.number("max_parallel_runs", 3)),
    )


def reachable_host(host: str) -> str:
    """Where this machine reaches a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def is_base_url(url: str) -> bool:
    found = _BASE_URL.fullmatch(url)
    if found and found["ipv6"]:
        import ipaddress

        try:
            ipaddress.IPv6Address(found["ipv6"])
        except ValueError:
            return False
    return found is not None and 0 < int(found["port"] or 1) <= 65535


def format_time(seconds: float) -> str:
    """ISO 8601 in UTC, as every stored or reported time is written."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def parse_time(fields: JsonObject, key: str) -> float | None:
    text = fields.text(key)
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return moment.astimezone(timezone.utc).timestamp()
    except (ValueError, OverflowError, OSError) as error:
        raise FieldError(key, phrase("state.expect_time")) from error
