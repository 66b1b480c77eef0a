"""What a client must be told in order to reach the bridge."""

from __future__ import annotations

from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.tunnel import memory


class Endpoint(NamedTuple):
    public_url: str
    """Empty if there is none."""
    temporary: bool
    openai_tunnel: str
    """The id of the OpenAI tunnel, when that is the only way in."""

    def require_url(self) -> str:
        if not self.public_url:
            raise BridgeError("no_public_url", phrase("route.no_public_url"))
        return self.public_url


def endpoint(state: State) -> Endpoint:
    memory.drop_dead_address(state)
    known, url = memory.recall(state), state.config.read().public_base_url
    tunnel = known.choice.target if not url and known.choice and known.choice.kind == "openai" else ""
    return Endpoint(url, bool(url) and url == known.temporary_url, tunnel)
