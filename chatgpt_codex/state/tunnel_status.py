"""`route-health.json`: how the running bridge's tunnel is doing, for any process to read."""

from __future__ import annotations

import time
from typing import NamedTuple

from chatgpt_codex.i18n import LANGUAGES, localize
from chatgpt_codex.state.config import format_time
from chatgpt_codex.state.home import State
from chatgpt_codex.state.json_file import JsonFile, JsonObject


class TunnelStatus(NamedTuple):
    """The state of the tunnel, as its supervisor last wrote it."""

    status: str = "off"
    """`off` (no tunnel), `starting`, `up` (its last check passed) or `down`."""
    kind: str = ""
    """A key of `tunnel.providers.TUNNELS`."""
    address: str = ""
    """A base URL, which for `ssh` is on the far host; for `openai` the tunnel's id. Empty while there is none."""
    temporary: bool = False
    detail: str = ""
    """Why it is not up."""
    since: str = ""


def read_tunnel_status(state: State, language: str = "en") -> TunnelStatus:
    return _file(state, language).read() if state.is_serving() else TunnelStatus()


def machine_address(state: State) -> str:
    """Where a relay can reach this bridge; empty while the tunnel has no address to give."""
    current = read_tunnel_status(state)
    if current.status == "off" or current.kind == "openai":
        return state.config.read().base_url
    # Looking a new name up too early makes the relay's resolver remember that it does not exist.
    return "" if current.status == "starting" else current.address


def write_tunnel_status(state: State, current: TunnelStatus) -> None:
    detail = {language: localize(current.detail, language) for language in LANGUAGES}
    _file(state).update(**{**current._asdict(), "detail": detail, "since": format_time(time.time())})


def clear_tunnel_status(state: State) -> None:
    _file(state).path.unlink(missing_ok=True)


def _file(state: State, language: str = "en") -> JsonFile[TunnelStatus]:
    def parse(fields: JsonObject) -> TunnelStatus:
        return fields.record(TunnelStatus(), detail=fields.section("detail").text(language))

    return JsonFile(state.home / "route-health.json", parse)
