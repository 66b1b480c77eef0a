"""The two paths at which a bridge answers its relay. What serves them is loaded when the relay first calls."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from chatgpt_codex.server.application import Route
from chatgpt_codex.state.home import State
from chatgpt_codex.tools.bridge import Bridge

if TYPE_CHECKING:
    from chatgpt_codex.relay.receiver import Receiver

PROOF = "/relay/v1/proof"
CALL = "/relay/v1/call"


def machine_routes(state: State, bridge: Bridge) -> dict[str, Route]:
    @functools.cache
    def receiver() -> Receiver:
        from chatgpt_codex.relay.receiver import Receiver

        return Receiver(state, bridge)

    return {
        PROOF: Route(("GET",), lambda request, _: receiver().prove(request)),
        CALL: Route(("POST",), lambda request, config: receiver().call(request, config)),
    }
