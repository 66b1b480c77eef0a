"""Ids of stored records. They cannot be guessed, and a wrong one reads the same as one that is not the caller's."""

from __future__ import annotations

import os

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase


def new_id(kind: str) -> str:
    return f"{kind}_{os.urandom(10).hex()}"


def unknown_id() -> BridgeError:
    return BridgeError("not_found", phrase("runs.unknown_id"))
