"""Dynamic client registration (RFC 7591) that stores nothing: a client's id spells out its metadata.

So strangers can neither fill the disk nor push the owner's client out of a full table. The id needs no signature,
since making one up achieves exactly what registering does.
"""

from __future__ import annotations

import base64
import secrets
import time

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.client import Client, parse_client
from chatgpt_codex.oauth.metadata import GRANT_TYPES

MAX_CLIENT_ID = 2000
_PREFIX = "cgc1-"


def register(metadata: object) -> dict[str, object]:
    client = parse_client("", metadata)
    # Neither a name nor a URI can hold a line break.
    lines = "\n".join([secrets.token_urlsafe(6), client.name, *client.redirect_uris])
    client_id = _PREFIX + base64.urlsafe_b64encode(lines.encode()).decode().rstrip("=")
    if len(client_id) > MAX_CLIENT_ID:
        raise BridgeError("invalid_client_metadata", "Register fewer or shorter `redirect_uris`.")
    return {
        "client_id": client_id,
        "client_id_issued_at": int(time.time()),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": "none",
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    }


def registered_client(client_id: str) -> Client:
    unknown = BridgeError("invalid_client", phrase("oauth.unknown_client"))
    if not client_id.startswith(_PREFIX):
        raise unknown
    try:
        _, name, *uris = base64.urlsafe_b64decode(client_id[len(_PREFIX) :] + "==").decode().split("\n")
    except ValueError as error:
        raise unknown from error
    return parse_client(client_id, {"client_name": name, "redirect_uris": uris})
