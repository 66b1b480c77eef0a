"""The connector: a machine's requests to its relay. The owner's token takes no part in them.

`connector.json` changes first and the relay is told after, so ending access never waits for the network.
"""

from __future__ import annotations

import contextlib

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.register import is_loopback
from chatgpt_codex.relay import protocol
from chatgpt_codex.state.config import is_base_url
from chatgpt_codex.state.files import locked
from chatgpt_codex.state.home import State
from chatgpt_codex.state.membership import Membership
from chatgpt_codex.state.tunnel_status import machine_address, read_tunnel_status
from chatgpt_codex.state.workspaces import check_name, root_of


class Connector:
    """Joins and leaves a relay, and tells it what this machine shares."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._file = state.membership

    def membership(self) -> Membership:
        membership = self._file.read()
        if not membership.relay:
            raise BridgeError("not_joined", phrase("connector.not_joined"))
        return membership

    def join(self, join_string: str) -> None:
        """Join a relay in place of any other. Nothing is shared with it yet."""
        code, _, relay = join_string.strip().partition("@")
        if not code or not is_base_url(relay):
            raise BridgeError("invalid_join", phrase("connector.not_a_join_string"))
        if not relay.startswith("https://") and not is_loopback(relay):
            raise BridgeError("invalid_join", phrase("connector.needs_https", relay=relay))
        before = self._file.read()
        reply = protocol.parse_message(protocol.JoinReply, _post(relay, protocol.JOIN, protocol.JoinRequest(code=code)))
        with self._file.edit() as raw:
            raw.update(reply, relay=relay, address="", folders={})
        if before.relay:
            with contextlib.suppress(BridgeError):
                _post(before.relay, protocol.LEAVE, {}, before.token)

    def leave(self) -> bool:
        """Forget the relay's key, and say whether the relay could be told."""
        membership = self.membership()
        with self._file.edit() as raw:
            for name in Membership._fields:
                raw.pop(name, None)
        try:
            _post(membership.relay, protocol.LEAVE, {}, membership.token)
        except BridgeError as error:
            return error.code == "unauthorized"
        return True

    def share(self, workspace: str) -> None:
        config = self._state.config.read()
        root_of(config, workspace)
        with self._file.edit() as raw:
            names = {*self.membership().shared(config), check_name(workspace)}
            if len(names) > protocol.MAX_SHARED:
                raise BridgeError("too_large", phrase("connector.too_many", most=protocol.MAX_SHARED))
            raw["folders"] = {name: config.workspaces[name] for name in sorted(names)}

    def unshare(self, workspace: str) -> None:
        with self._file.edit() as raw:
            if workspace not in self.membership().folders:
                raise BridgeError("not_found", phrase("connector.not_shared", name=workspace))
            del raw["folders"][workspace]

    def announce(self) -> Membership:
        """Tell the relay where this machine is and what it shares."""
        self.membership()
        # The bridge and a command may both announce; the older message must not arrive last.
        with locked(self._state.home / "announce.lock"):
            with self._file.edit() as raw:
                membership, address = self.membership(), self._address()
                raw["address"] = address
            message = protocol.Announcement(address=address, workspaces=membership.shared(self._state.config.read()))
            _post(membership.relay, protocol.ANNOUNCE, message, membership.token)
        return self.membership()

    def _address(self) -> str:
        """A bridge whose default tunnel cannot start serves locally, as one with no tunnel does."""
        tunnel = read_tunnel_status(self._state)
        local = tunnel.temporary and tunnel.status == "down" and not tunnel.address
        return self._state.config.read().local_url if local else machine_address(self._state)


def _post(relay: str, path: str, message: object, token: str = "") -> object:
    from chatgpt_codex import http_client

    try:
        answer = http_client.request(relay + path, message, protocol.bearer(token) if token else None)
        return protocol.decode_reply(answer.status, answer.body)[0]
    except (OSError, ValueError) as error:
        raise BridgeError("relay_unreachable", phrase("connector.unreachable", relay=relay, reason=error)) from error
    except BridgeError as error:
        if error.code != "unauthorized":
            raise
        raise BridgeError(error.code, phrase("connector.revoked" if token else "connector.join_refused")) from error
