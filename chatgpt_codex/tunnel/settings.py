"""`route.json`: the stable tunnel that the owner chose, and which `public_base_url` came from a tunnel.

Any other `public_base_url` is the owner's own. This file is written before the config, so that after a crash
a temporary address is still saved for what it is.
"""

from __future__ import annotations

from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state import channel
from chatgpt_codex.state.home import State
from chatgpt_codex.state.json_file import JsonFile, JsonObject


class Choice(NamedTuple):
    """A tunnel as the owner names it."""

    kind: str
    target: str = ""
    """The domain, tunnel id or ssh destination."""


QUICK_TUNNEL = Choice("cloudflare")
OWN_URL = Choice("url")
NO_TUNNEL = Choice("none")


class TunnelSettings(NamedTuple):
    """The contents of `route.json`."""

    choice: Choice | None = None
    stable_url: str = ""
    temporary_url: str = ""
    displaced_url: str = ""
    """What the config held before the temporary address."""
    last_address: str = ""
    """The address that a plugin may have been made with."""


class Endpoint(NamedTuple):
    """The addresses at which a client can reach the bridge."""

    public_url: str
    """Empty if there is none."""
    local_url: str
    temporary: bool
    openai_tunnel: str
    """The id of the OpenAI tunnel, when that is the only way in."""

    def require_url(self) -> str:
        if not self.public_url:
            raise BridgeError("no_public_url", phrase("tunnel.no_public_url"))
        return self.public_url


def load_settings(state: State) -> TunnelSettings:
    return _file(state).read()


def remember(state: State, choice: Choice, url: str) -> None:
    """Make `choice` the default tunnel, and `url`, if it has one, the public address."""
    if not url:
        forget(state)
    _file(state).update(kind=choice.kind, target=choice.target, stable_url=url)
    if url:
        channel.set_public_url(state, url)


def forget(state: State) -> None:
    """Drop the stable tunnel and its address."""
    if (saved := load_settings(state)).choice is not None:
        _replace_url(state, saved.stable_url, "")
        _file(state).update(kind="", target="", stable_url="")


def set_temporary_url(state: State, url: str) -> None:
    """Make a temporary address the public one, until `clear_temporary_url`."""
    clear_temporary_url(state)
    _file(state).update(temporary_url=url, displaced_url=state.config.read().public_base_url)
    channel.set_public_url(state, url)


def clear_temporary_url(state: State) -> None:
    if (saved := load_settings(state)).temporary_url:
        _replace_url(state, saved.temporary_url, saved.displaced_url)
        _file(state).update(temporary_url="", displaced_url="")


def drop_dead_address(state: State) -> None:
    """Clear the temporary address that a killed bridge left behind."""
    if load_settings(state).temporary_url and not state.is_serving():
        clear_temporary_url(state)


def set_last_address(state: State, address: str) -> None:
    _file(state).update(last_address=address)


def endpoint(state: State) -> Endpoint:
    drop_dead_address(state)
    saved, config = load_settings(state), state.config.read()
    url = config.public_base_url
    tunnel = saved.choice.target if not url and saved.choice and saved.choice.kind == "openai" else ""
    return Endpoint(url, config.local_url, bool(url) and url == saved.temporary_url, tunnel)


def _replace_url(state: State, old: str, new: str) -> None:
    """An address that the owner has set in the meantime stays."""
    if old and state.config.read().public_base_url == old:
        channel.set_public_url(state, new)


def _file(state: State) -> JsonFile[TunnelSettings]:
    def parse(fields: JsonObject) -> TunnelSettings:
        choice = fields.record(Choice(""))
        return fields.record(TunnelSettings(), choice=choice if choice.kind else None)

    return JsonFile(state.home / "route.json", parse)
