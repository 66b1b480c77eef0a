"""The messages between a relay and a machine, sent as plain HTTP over the machine's tunnel.

Joining gives a machine two secrets of its own: a `token`, which it shows to the relay, and a `key`, which the relay
shows to it. The relay sends neither the key nor a call until the other end of the connection has proved that it has
the key, and that this is its address.
"""

from __future__ import annotations

import base64
import functools
import hmac
import re
from typing import Annotated, Any, Literal, TypedDict

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import REPLY_BYTES, fit_json
from chatgpt_codex.server.messages import parse_json
from chatgpt_codex.state.workspaces import NAME
from chatgpt_codex.tools.call import Reply
from chatgpt_codex.tools.schema import Bounds, schema_of, validate
from chatgpt_codex.tools.tool import Image

# Paths on the relay.
JOIN = "/relay/v1/join"
ANNOUNCE = "/relay/v1/announce"
LEAVE = "/relay/v1/leave"
# Paths on a machine.
PROOF = "/relay/v1/proof"
CALL = "/relay/v1/call"
VISIT = "/relay/v1/visit"
MAX_SHARED = 100
HANDLE_LENGTH = 20
_MAX_IMAGES = 100
_PAYLOAD = b"payload "
_JSON_BYTES = 2 * REPLY_BYTES

ShortText = Annotated[str, Bounds(most=300)]


class JoinRequest(TypedDict):
    """A machine's request to join."""

    code: ShortText


class JoinReply(TypedDict):
    """The name and the secrets that the relay gives a new machine."""

    machine: ShortText
    team: ShortText
    token: ShortText
    key: ShortText


class Announcement(TypedDict):
    """Where a machine is and what it shares."""

    address: ShortText
    """Empty while the machine's tunnel is down."""
    workspaces: Annotated[list[ShortText], Bounds(most=MAX_SHARED)]


class Envelope(TypedDict):
    """All of a forwarded call but its arguments."""

    tool: ShortText
    workspace: ShortText
    credential: ShortText
    name: ShortText
    chat: ShortText
    scope: Literal["read", "write", "execute"]


_schema = functools.cache(schema_of)


def parse_message(kind: type, value: object) -> Any:
    """`value` as one of the messages above."""
    return validate(value, _schema(kind))


def bearer(secret: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"}


def proof(key: str, address: str, nonce: str) -> bytes:
    return hmac.new(key.encode(), f"{address} {nonce}".encode(), "sha256").hexdigest().encode()


def machine_handle(token_digest: str) -> str:
    """What stands for a machine in a link to the relay's approval page. It reveals no name."""
    return token_digest[:HANDLE_LENGTH]


def encode_reply(reply: Reply) -> bytes:
    """The result on one line and the payload and each image on others, so that the relay need never parse much JSON."""
    payload = [_PAYLOAD + base64.b64encode(reply.payload)] if reply.payload else []
    images = [image.mime_type.encode() + b" " + base64.b64encode(image.data) for image in reply.images]
    return b"\n".join([fit_json(reply.result), *payload, *images])


def decode_reply(status: int, body: bytes) -> tuple[object, tuple[Image, ...], bytes]:
    """The JSON, images and payload in an answer. A refusal is raised as it was sent; nonsense is a `ValueError`."""
    first, *lines = body.split(b"\n", _MAX_IMAGES)
    if len(first) > _JSON_BYTES:
        raise ValueError("the answer is too long")
    try:
        value = parse_json(first)
    except BridgeError as error:
        raise ValueError(f"the answer is not JSON (HTTP {status})") from error
    if status != 200:
        raise _refusal(value, status)
    payload = lines.pop(0).removeprefix(_PAYLOAD) if lines and lines[0].startswith(_PAYLOAD) else b""
    return value, tuple(map(_image, lines)), base64.b64decode(payload)


def _refusal(value: object, status: int) -> Exception:
    error = value.get("error") if isinstance(value, dict) else None
    code, message = (error.get("code"), error.get("message")) if isinstance(error, dict) else (None, None)
    if isinstance(code, str) and isinstance(message, str) and re.fullmatch(r"[a-z_]{1,40}", code):
        return BridgeError(code, message)
    return ValueError(f"HTTP {status}")


def _image(line: bytes) -> Image:
    mime_type, _, data = line.partition(b" ")
    if not re.fullmatch(rb"image/[a-z]{1,20}", mime_type):
        raise ValueError("an image is malformed")
    return Image(mime_type.decode(), base64.b64decode(data))


def team_name(text: str) -> str:
    """For a command line's option. The team that everything belongs to by default has no name."""
    if text and not NAME.fullmatch(text):
        raise ValueError(text)
    return text
